//! The image's own files do the collector's work, when they are run as the shipped Deployment would run them.
//!
//! The image is made around the tests' binary, unless `TETHER_IMAGE` names the archive of a release.

use std::fs;
use std::path::Path;

use super::*;

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Unpacks the image into `root`, and returns its configuration.
fn unpack(w: &World, archive: &Path, root: &Path) -> Value {
    let tar = |flags: &str, file: &Path, folder: &Path| {
        fs::create_dir_all(folder).unwrap();
        run(w.command("tar", [flags, file.to_str().unwrap(), "-C", folder.to_str().unwrap()]), "").ok()
    };
    let layout = root.with_file_name("layout");
    tar("-xf", archive, &layout);
    let blob = |descriptor: &Value| {
        let path = layout.join("blobs").join(descriptor.text("/digest").replace(':', "/"));
        let sum = run(w.command("sha256sum", [path.display()]), "").ok();
        assert_eq!(descriptor["digest"], format!("sha256:{}", &sum[..64]));
        assert_eq!(descriptor["size"], fs::metadata(&path).unwrap().len());
        path
    };
    let manifest = read_json(&blob(&read_json(&layout.join("index.json"))["manifests"][0]));
    for layer in manifest.items("/layers") {
        // OpenShift picks the user, so everything must be open to all.
        for line in tar("-xvvf", &blob(layer), root).lines() {
            assert!(
                ["drwxr-xr-x 0/0", "-rwxr-xr-x 0/0", "-rw-r--r-- 0/0"].iter().any(|mode| line.starts_with(mode)),
                "{line}"
            );
        }
    }
    read_json(&blob(&manifest["config"]))["config"].take()
}

fn put(root: &Path, path: &str, contents: impl AsRef<[u8]>) {
    let path = root.join(path.trim_start_matches('/'));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

#[test]
#[ignore = "needs the right to create a user namespace"]
fn the_image_collects_an_owner_as_a_pod_would() {
    let w = stage();
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("root");
    let config = match std::env::var_os("TETHER_IMAGE") {
        Some(archive) => unpack(&w, &std::path::absolute(archive).unwrap(), &root),
        None => {
            let mut release = w.command(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/release"), ["image", TETHER]);
            let dist = folder.path().join("dist");
            release.env("DIST", &dist);
            run(release, "").ok();
            unpack(&w, &fs::read_dir(dist).unwrap().next().unwrap().unwrap().path(), &root)
        }
    };

    let pod = w.get(&object("apps/v1", "Deployment", "kube-tether", COLLECTOR))["spec"]["template"]["spec"].take();
    let container = &pod["containers"][0];
    let (user, group) = config.text("/User").split_once(':').unwrap();
    assert!(pod["securityContext"]["runAsNonRoot"] == true && user.parse::<u32>().unwrap() > 0);
    assert!(container["securityContext"]["readOnlyRootFilesystem"] == true && container["command"].is_null());
    let Credentials::Token(token) = w.account(pod.text("/serviceAccountName")).credentials else { panic!("no token") };
    for (file, text) in [("token", token), ("ca.crt", w.sandbox.authority()), ("namespace", "kube-tether".into())] {
        put(&root, &format!("/var/run/secrets/kubernetes.io/serviceaccount/{file}"), text);
    }

    let words = |list: &[Value]| list.iter().map(|word| word.as_str().unwrap().to_owned()).collect::<Vec<_>>();
    let listen = format!("0.0.0.0:{}", container["ports"][0]["containerPort"]);
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let arguments = words(container.items("/args")).into_iter().map(|word| word.replace(&listen, &address));
    let enter = r#"root=$0 user=$1 group=$2 unshare=$(command -v unshare); shift 2
        mkdir "$root/dev"; touch "$root/dev/random" "$root/dev/urandom"
        mount --bind -o ro "$root" "$root"
        for device in /dev/random /dev/urandom; do mount --bind $device "$root$device"; done
        exec env -i $ENVIRONMENT "$unshare" --map-user="$user" --map-group="$group" --root="$root" "$@""#;
    let mut command = w.command("unshare", ["--map-root-user", "--mount", "sh", "-ec", enter]);
    command.arg(&root).args([user, group]).args(words(config.items("/Entrypoint"))).args(arguments);
    let port = w.sandbox.url().rsplit(':').next().unwrap().to_owned();
    // A name, so that the binary must resolve one with nothing but the image and the kubelet's hosts file.
    put(&root, "/etc/hosts", "127.0.0.1 localhost\n");
    let environment = words(config.items("/Env")).join(" ");
    command
        .env("ENVIRONMENT", format!("{environment} KUBERNETES_SERVICE_HOST=localhost KUBERNETES_SERVICE_PORT={port}"));
    let mut collector = Process::start(command, w.file("pod.log", ""));
    collector.address = address;
    collector.wait_ready();

    let inside = PathBuf::from(format!("/proc/{}", collector.pid()));
    let refusal = fs::write(inside.join("root/written"), "").unwrap_err();
    assert_eq!(refusal.kind(), std::io::ErrorKind::ReadOnlyFilesystem);
    assert!(fs::read_to_string(inside.join("uid_map")).unwrap().trim_start().starts_with(user));
    assert_contains(&fs::read_to_string(inside.join("status")).unwrap(), &["CapEff:\t0000000000000000"]);
    assert_eq!(collector.http(container.text("/livenessProbe/httpGet/path")).unwrap().0, 200);

    let owner = w.owner("default");
    let dependents = [w.dependent(&owner), w.give(&owner, cluster_role(&unique("role")))];
    w.collect(&owner);
    w.assert_gone(&dependents);
    assert_eq!(collector.stop(), 0);
}
