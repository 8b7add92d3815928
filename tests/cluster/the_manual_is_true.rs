use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect();
    paths.sort();
    paths.extend(["README.md", "CONTRIBUTING.md", "SECURITY.md"].map(|name| root().join(name)));
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn page(name: &str) -> String {
    fs::read_to_string(root().join("docs").join(name)).unwrap()
}

/// A `bash` block, and the `output` block right after it if there is one.
static EXAMPLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)```bash\n(?<script>.*?)```\n(\n```output\n(?<shown>.*?)```\n)?").unwrap());

/// The lines of `output`, without what differs from run to run, or from one kubectl to the next.
fn lines(output: &str) -> BTreeSet<String> {
    let uid = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
    let time = r"\d{4}-\d\d-\d\dT[\d:.]+Z";
    let age = r"\b(\d+[smh])+\b";
    let varies = Regex::new(&[uid, time, age, r" from \S+ namespace"].join("|")).unwrap();
    varies.replace_all(output, "").lines().map(|line| line.words().join(" ")).collect()
}

/// Runs the examples of one page in one shell and a folder of their own, and returns what each printed.
fn run_examples(w: &World, page: &Path, text: &str) -> Vec<String> {
    const END: &str = "<end of an example>";
    let programs = [PathBuf::from(TETHER), program("kubectl"), program("helm")];
    let folders = programs.iter().map(|program| program.parent().unwrap());
    let path = std::env::join_paths(folders.chain(["/usr/bin", "/bin"].map(Path::new))).unwrap();
    let mut script = "exec 2>&1; trap 'echo \"failed: $BASH_COMMAND\"' ERR\n".to_owned();
    script.extend(EXAMPLE.captures_iter(text).map(|example| format!("{}echo '{END}'\n", &example["script"])));
    let folder = tempfile::tempdir().unwrap();
    let mut bash = w.command("bash", ["-eu", "-o", "pipefail", "-c", &script]);
    bash.env("PATH", path).current_dir(folder.path());
    let output = run(bash, "");
    assert_eq!(output.code, 0, "{}:\n{}", page.display(), output.stdout);
    output.stdout.split(&format!("{END}\n")).map(str::to_owned).collect()
}

/// Every line that the manual shows as output must be printed. With `TETHER_REGENERATE`, it is brought up to date.
#[test]
fn its_examples_run() {
    let w = World::full();
    let _services = (w.run("--leader-elect"), w.account(TEMPLATES).serve("instantiate"));
    let mut compared = 0;
    let mut untrue = String::new();
    for (page, text) in pages() {
        let examples = EXAMPLE.captures_iter(&text).zip(run_examples(&w, &page, &text));
        let outputs: Vec<_> =
            examples.filter_map(|(example, printed)| Some((example.name("shown")?, printed))).collect();
        compared += outputs.len();
        let wrong = outputs
            .iter()
            .filter(|(shown, printed)| shown.is_empty() || !lines(shown.as_str()).is_subset(&lines(printed)));
        let wrong: String = wrong
            .map(|(shown, printed)| format!("{} shows\n{}but it prints\n{printed}\n", page.display(), shown.as_str()))
            .collect();
        if wrong.is_empty() || std::env::var_os("TETHER_REGENERATE").is_none() {
            untrue += &wrong;
        } else {
            // All of a page, so that an owner has one UID throughout.
            let mut mended = text.clone();
            outputs.iter().rev().for_each(|(shown, printed)| mended.replace_range(shown.range(), printed));
            fs::write(&page, mended).unwrap();
        }
    }
    assert!(untrue.is_empty(), "{untrue}If that is right, run this test with TETHER_REGENERATE=1");
    assert!(compared >= 10, "only {compared} outputs were found");
    assert!(!w.exists(&cluster_role("shop-reader")), "the README's example left its dependent");
}

#[test]
fn it_names_every_blocker_reason_and_keep_mark() {
    let crd =
        world().get(&object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "tethers.kube-tether.dev"));
    let status = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
    let reasons = status["properties"]["blockers"]["items"]["properties"]["reason"]["enum"].as_array().unwrap();
    for reason in reasons {
        assert_contains(&page("runbook.md"), &[&format!("### {}\n", reason.as_str().unwrap())]);
    }
    for mark in kube_tether::internals::KEEP_MARKS {
        assert_contains(&page("keeping.md"), &[&format!("`{mark}`")]);
    }
}

#[test]
fn its_links_lead_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(target.exists() && (section.is_empty() || has_section()), "{}: {link}", page.display());
        }
    }
}

#[test]
fn it_names_every_command_and_the_collectors_defaults() {
    let manual = page("commands.md");
    let help = run(offline("--help"), "").ok();
    let commands = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    for command in commands
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
    {
        assert_contains(&manual, &[&format!("`tether {command}")]);
    }
    let help = run(offline("run --help"), "").ok();
    let rows =
        manual.lines().filter_map(|line| line.strip_prefix("| `--")).map(|row| row.split('|').collect::<Vec<_>>());
    for row in rows {
        let flag = row[0].split([' ', '`']).next().unwrap();
        let default = row[1].trim();
        let described = help.split(" --").find(|part| part.starts_with(flag)).unwrap_or_else(|| panic!("no --{flag}"));
        if !["", "none", "off"].contains(&default) {
            assert_contains(
                &described.split_whitespace().collect::<Vec<_>>().join(" "),
                &[&format!("[default: {default}]")],
            );
        }
    }
}
