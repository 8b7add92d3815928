//! Programs that the sandbox does not know, fetched once into the same cache.

use std::path::{Path, PathBuf};
use std::process::Command;

use kube_tether::sandbox::programs::{cached, succeed};
use sha2::{Digest, Sha256};

use crate::CHECKOUT;

/// The last version, from which an upgrade is tested.
const PREVIOUS: &str = "0256983";

/// Runs a script in `folder`, which it creates.
fn script(folder: &Path, script: &str, arguments: &[&str]) -> anyhow::Result<()> {
    std::fs::create_dir_all(folder)?;
    succeed(Command::new("bash").args(["-ec", script, "bash"]).args(arguments).current_dir(folder))
}

/// A root folder with containerd, runc, the CNI plugins and nft. Installing their packages would start services.
pub fn container_runtime() -> PathBuf {
    let unpack = "apt-get download containerd runc containernetworking-plugins nftables libnftables1 libnftnl11 \
                      libmnl0 libxtables12 libjansson4 libedit2 libseccomp2
                  for package in *.deb; do dpkg-deb --extract $package root; rm $package; done
                  ln -s root/usr/bin bin";
    let containerd = cached("container-runtime", "containerd", |folder| script(folder, unpack, &[])).unwrap();
    containerd.ancestors().nth(2).unwrap().join("root")
}

/// The `python` of a virtual environment with the example operator's requirements.
pub fn python() -> PathBuf {
    let requirements = format!("{CHECKOUT}/tests/real/kopf/requirements.txt");
    let digest = Sha256::digest(std::fs::read(&requirements).unwrap());
    let name = format!("kopf-{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2]);
    let install = r#"python3 -m venv .; bin/pip install --quiet --requirement "$1""#;
    cached(&name, "python", |folder| script(folder, install, &[&requirements])).unwrap()
}

/// `tether` of the last version. It is built from this repository's history, unless `TETHER_PREVIOUS_BINARY` names it.
pub fn previous_binary() -> PathBuf {
    if let Some(path) = std::env::var_os("TETHER_PREVIOUS_BINARY") {
        return std::path::absolute(path).unwrap();
    }
    let build = r#"mkdir source; git -C "$1" archive "$2" | tar -x -C source
                   cargo install --quiet --locked --debug --path source --target-dir source/target --root .
                   rm -r source"#;
    cached(&format!("tether-{PREVIOUS}"), "tether", |folder| script(folder, build, &[CHECKOUT, PREVIOUS])).unwrap()
}

/// Unpacks the chart of the last version below `folder`.
pub fn previous_chart(folder: &Path) -> PathBuf {
    script(folder, r#"git -C "$1" archive "$2" deploy/chart | tar -x"#, &[CHECKOUT, PREVIOUS]).unwrap();
    folder.join("deploy/chart")
}
