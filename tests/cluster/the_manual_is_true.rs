use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect();
    paths.sort();
    paths.push(root().join("README.md"));
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn its_examples_run() {
    let w = World::bare();
    let _services = (w.run(""), w.account(TEMPLATES).serve("instantiate"));
    let programs = [PathBuf::from(TETHER), program("kubectl")].map(|program| program.parent().unwrap().to_owned());
    let path = std::env::join_paths(programs.into_iter().chain(["/usr/bin".into(), "/bin".into()])).unwrap();
    let mut blocks = 0;
    for (_, text) in pages() {
        let script: Vec<&str> = text.split("```bash\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
        blocks += script.len();
        let mut bash = w.command("bash", ["-eux", "-o", "pipefail", "-c", &script.concat()]);
        bash.env("PATH", &path);
        run(bash, "").ok();
    }
    assert!(blocks >= 8, "only {blocks} examples were found");
    assert!(!w.exists(&cluster_role("shop")), "the README's example left its dependent");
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
    let manual = fs::read_to_string(root().join("docs/commands.md")).unwrap();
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
        let (flag, default) = (row[0].split([' ', '`']).next().unwrap(), row[1].trim());
        let described = help.split(" --").find(|part| part.starts_with(flag)).unwrap_or_else(|| panic!("no --{flag}"));
        if !["", "none", "off"].contains(&default) {
            assert_contains(
                &described.split_whitespace().collect::<Vec<_>>().join(" "),
                &[&format!("[default: {default}]")],
            );
        }
    }
}
