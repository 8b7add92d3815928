use std::fs;

use crate::support::*;

#[test]
fn a_mistyped_kind_or_context_lists_the_near_matches() {
    let w = world();
    assert_contains(&w.tether("tree confgmap/a").failure(), &["no kind \"confgmap\"", "Did you mean configmaps"]);
    assert_contains(&w.tether("audit --owner-kind deploymnts.apps").failure(), &["Did you mean deployments.apps"]);
    assert_contains(&w.tether("audit --context sandbx").failure(), &["no context \"sandbx\"", "Did you mean sandbox?"]);
    assert_contains(&w.tether("tree settings").exits(2).stderr, &["KIND/NAME"]);
}

#[test]
fn kubeconfigs_are_merged_and_read_as_people_save_them() {
    let w = world();
    let home = w.namespace();
    w.create(config_map(&home, "here"));
    let folder = w.sandbox.directory().join(unique("kube"));
    fs::create_dir_all(folder.join("certs")).unwrap();
    fs::write(folder.join("certs/ca.crt"), w.sandbox.authority()).unwrap();
    let nowhere = format!("https://127.0.0.1:{}", free_port().unwrap());
    let server = w.sandbox.url();
    let clusters = format!(
        "\u{feff}apiVersion: v1\nkind: Config\ncurrent-context: down\nclusters:\n\
         - {{name: down, cluster: {{server: '{nowhere}'}}}}\n\
         - {{name: up, cluster: {{server: '{server}', certificate-authority: certs/ca.crt}}}}\n\
         contexts:\n- {{name: down, context: {{cluster: down, user: sandbox}}}}\n\
         - {{name: up, context: {{cluster: up, user: sandbox, namespace: {home}}}}}\n"
    );
    fs::write(folder.join("clusters"), clusters.replace('\n', "\r\n")).unwrap();
    let list = std::env::join_paths([folder.join("absent"), folder.join("clusters"), w.kubeconfig.clone()]).unwrap();
    let tether = |args: &str| {
        let mut command = w.command(TETHER, args);
        command.env("KUBECONFIG", &list);
        run(command, "")
    };

    assert_contains(&tether("tree cm/here --context up").ok(), &[&format!("ConfigMap/{home}/here")]);
    let error = tether("tree cm/here").failure();
    assert_contains(&error, &[&nowhere, "--context"]);
    assert_eq!(error.lines().count(), 1);
    let broken = w.file("broken", "users:\n- name: a\n  user: {token: hunter2\n");
    let error = tether(&format!("audit --kubeconfig {}", broken.display())).failure();
    assert!(error.contains("cannot read the kubeconfig") && !error.contains("hunter2"), "{error}");
}

#[test]
fn as_a_plugin_and_with_completions() {
    let w = world();
    let folder = w.sandbox.directory().join(unique("bin"));
    fs::create_dir(&folder).unwrap();
    std::os::unix::fs::symlink(TETHER, folder.join("kubectl-tether")).unwrap();
    let kubectl = |args: &str| {
        let mut command = w.command(program("kubectl"), args);
        command.env("PATH", &folder);
        run(command, "").ok()
    };
    assert_contains(&kubectl("tether --help"), &["Usage: kubectl tether"]);
    assert_contains(&kubectl("tether tree ns/default"), &["Namespace//default"]);

    let script = run(offline("completions bash"), "").ok();
    let ask = "COMP_WORDS=(tether sweep --older); COMP_CWORD=2; _tether tether --older sweep; echo $COMPREPLY";
    assert_eq!(run(std::process::Command::new("bash"), format!("{script}\n{ask}")).ok(), "--older-than\n");
}

#[test]
fn a_reader_that_has_gone_neither_ends_the_work_nor_hides_its_failure() {
    let w = templates_world();
    let home = w.namespace();
    let unserved = |name| {
        template(json!([]), [object("example.com/v1", "Absent", "", "a")]).with(json!({"metadata": {"name": name}}))
    };
    let file = w.file("templates.yaml", format!("{}\n---\n{}", unserved("a"), unserved("b")));
    let unread = |command: String| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        w.command(TETHER, command).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code()
    };
    assert_eq!(unread(format!("register -n {home} -f {}", file.display())), Some(0));
    assert!(w.exists(&object(API, "Template", &home, "b")));
    assert_eq!(unread(format!("new b -n {home} --template b --wait")), Some(1));
}
