//! The official releases of Kubernetes and etcd for Linux, fetched with curl or wget and checked against pinned sums.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256, Sha512};

use super::programs::{on_path, succeed};

/// Release, architecture, and the SHA-512 of its server archive, from Kubernetes' CHANGELOG files.
#[rustfmt::skip]
const KUBERNETES: [(&str, &str, &str); 4] = [
    ("1.30.13", "amd64", "b4e7d52a49328bc634f00f0787c14cc7e93c6ae0238b938798268c1eab1cb371fc6993981be0274ed0fbfb48161de4625b3c187c032db02ece584e1728b7d3dd"),
    ("1.30.13", "arm64", "a060344fe712590792c9054c5e91e723140ed7b37dd3268648e75cd101845105c49c8386e32162787c2b7a4566428d56536e309eec46119cc8d6c7c88cad90ee"),
    ("1.34.3", "amd64", "6dacc62cf3def4873c680bd308fa88eb0ee857e4ca4e19723921172f7e6d4f7f774ea7742d59fa051807856896affb4fe86e55fc2612e2c3f729e5e10cde3200"),
    ("1.34.3", "arm64", "788e89509219b22e08ec436bc4ba39ccf47237b78253bdb26b1d2287c22d2edabacb8f2102d657fd259e3c7d2d2b671ba33ca60383beabd480873bcc30773d7b"),
];

/// Release, architecture, and the SHA-256 of its archive, from Kubespray's checksums.yml.
const ETCD: [(&str, &str, &str); 2] = [
    ("3.5.24", "amd64", "042497e2ddcee06f22e5d486d81f58affa26b53ee423e2a6aaca3d3ea98c8191"),
    ("3.5.24", "arm64", "efc01f6b3fbef0f000cb53bcad4845c116d7fdd8769ca39d9c40d2fe4d2e509f"),
];

/// A gzipped tar archive with programs in it.
pub struct Release {
    url: String,
    /// SHA-256 or SHA-512, in hexadecimal.
    checksum: String,
    /// Where in the archive the programs are.
    folder: String,
    programs: &'static [&'static str],
}

fn pinned(table: &[(&'static str, &'static str, &'static str)], series: &str) -> Option<[&'static str; 3]> {
    let machine = match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => "amd64",
        ("linux", "aarch64") => "arm64",
        _ => return None,
    };
    table.iter().find(|(release, arch, _)| release.starts_with(series) && *arch == machine).map(|row| (*row).into())
}

impl Release {
    /// The servers and kubectl of a `series` such as 1.34, if there is a release for this machine.
    pub fn kubernetes(series: &str) -> Option<Self> {
        pinned(&KUBERNETES, series).map(|[release, arch, checksum]| Self {
            url: format!("https://dl.k8s.io/v{release}/kubernetes-server-linux-{arch}.tar.gz"),
            checksum: checksum.to_owned(),
            folder: "kubernetes/server/bin".to_owned(),
            programs: &["kube-apiserver", "kube-controller-manager", "kubectl"],
        })
    }

    pub fn etcd() -> Option<Self> {
        pinned(&ETCD, "").map(|[release, arch, checksum]| {
            let folder = format!("etcd-v{release}-linux-{arch}");
            let url = format!("https://github.com/etcd-io/etcd/releases/download/v{release}/{folder}.tar.gz");
            Self { url, checksum: checksum.to_owned(), folder, programs: &["etcd"] }
        })
    }

    /// Puts the programs in `directory/bin`. Nothing is unpacked before the checksum has matched.
    pub fn install(&self, directory: &Path) -> anyhow::Result<()> {
        let archive = directory.join("download.tar.gz");
        let bin = directory.join("bin");
        fs::create_dir_all(&bin)?;
        self.download(&archive)?;
        let found = if self.checksum.len() == 64 { digest::<Sha256>(&archive) } else { digest::<Sha512>(&archive) }?;
        ensure!(found == self.checksum, "{} has the checksum {found}, not {}", self.url, self.checksum);

        let mut tar = Command::new(on_path("tar").context("tar is not on PATH")?);
        tar.arg("-xzf").arg(&archive).arg("-C").arg(&bin);
        tar.arg(format!("--strip-components={}", self.folder.split('/').count()));
        succeed(tar.args(self.programs.iter().map(|program| format!("{}/{program}", self.folder))))?;
        Ok(fs::remove_file(archive)?)
    }

    fn download(&self, file: &Path) -> anyhow::Result<()> {
        let clients = [
            ("curl", "--fail --silent --show-error --location --connect-timeout 30 --speed-time 60 --output"),
            ("wget", "--no-verbose --timeout=60 --tries=2 -O"),
        ];
        let client = clients.into_iter().find_map(|(name, flags)| Some((on_path(name)?, flags)));
        let (client, flags) = client.context("neither curl nor wget is on PATH")?;
        eprintln!("Downloading {}, once.", self.url);
        succeed(Command::new(client).args(flags.split(' ')).arg(file).arg(&self.url))
    }
}

fn digest<D: Digest>(path: &Path) -> anyhow::Result<String> {
    let mut file = File::open(path)?;
    let mut hash = D::new();
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..length]);
    }
    Ok(crate::model::text::hex(&hash.finalize()))
}

#[cfg(test)]
mod tests {
    use axum::routing::get;

    use super::*;

    #[test]
    fn only_an_archive_with_the_pinned_checksum_is_unpacked() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        let archive = scratch.path().join("a.tar.gz");
        fs::create_dir_all(root.join("server/bin")).unwrap();
        for name in ["etcd", "other"] {
            fs::write(root.join("server/bin").join(name), name).unwrap();
        }
        succeed(Command::new("tar").current_dir(root).args(["-czf", "a.tar.gz", "server"])).unwrap();

        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let routes = axum::Router::new()
            .route("/release", get(axum::response::Redirect::to("/storage")))
            .route("/storage", get(fs::read(&archive).unwrap()));
        runtime.spawn(axum::serve(listener, routes).into_future());

        let install = |path: &str, checksum: String| {
            let directory = tempfile::tempdir().unwrap();
            let url = format!("http://{address}/{path}");
            let result =
                Release { url, checksum, folder: "server/bin".into(), programs: &["etcd"] }.install(directory.path());
            let programs = fs::read_dir(directory.path().join("bin")).unwrap();
            let programs: Vec<String> =
                programs.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
            (result.err().map(|error| error.to_string()).unwrap_or_default(), programs)
        };
        for checksum in [digest::<Sha256>(&archive), digest::<Sha512>(&archive)] {
            assert_eq!(install("release", checksum.unwrap()), (String::new(), vec!["etcd".to_owned()]));
        }
        for (path, cause) in [("release", "has the checksum"), ("missing", "404")] {
            let (error, programs) = install(path, "0".repeat(64));
            assert!(error.contains(cause) && programs.is_empty(), "{error}");
        }
    }

    #[test]
    fn a_digest_is_written_as_it_is_published() {
        assert!(digest::<Sha256>(Path::new("/dev/null")).unwrap().starts_with("e3b0c44298fc1c149afbf4c8996fb924"));
    }
}
