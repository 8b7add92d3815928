//! `tether process`, as a user runs it. The comparisons with `oc` need it on the PATH.

#![allow(clippy::unwrap_used)]

mod corpus;

use std::process::Command;

use serde_json::{Value, json};

const HEAD: &str = "apiVersion: template.openshift.io/v1\nkind: Template\n";

struct Outcome {
    code: i32,
    out: String,
    err: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), out, err }
    }

    fn json(&self) -> Value {
        assert_eq!(self.code, 0, "{}", self.err);
        serde_json::from_str(&self.out).unwrap()
    }

    #[track_caller]
    fn fails(&self, code: i32, words: &[&str]) {
        assert_eq!((self.code, &*self.out), (code, ""), "{}", self.err);
        assert!(words.iter().all(|word| self.err.contains(word)), "{words:?} in {}", self.err);
    }
}

/// Runs `program` on `t.yaml`, with `input` as both `p.env` and standard input.
fn run(mut program: Command, template: &str, input: &str, arguments: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.yaml"), template).unwrap();
    std::fs::write(folder.path().join("p.env"), input).unwrap();
    let input = std::fs::File::open(folder.path().join("p.env")).unwrap();
    Outcome::of(program.current_dir(&folder).args(["-f", "t.yaml"]).args(arguments).stdin(input))
}

fn process(body: &str, arguments: &[&str]) -> Outcome {
    run(corpus::tether(), &format!("{HEAD}{body}"), "", arguments)
}

#[test]
#[ignore = "needs a folder of templates in TETHER_TEMPLATE_CORPUS"]
fn real_templates_give_what_oc_gives() {
    let scratch = tempfile::tempdir().unwrap();
    let samples = corpus::samples(scratch.path()).expect("TETHER_TEMPLATE_CORPUS is not set");
    for sample in &samples {
        let given = || sample.required.iter().chain(&sample.generated);
        let ours = Outcome::of(corpus::tether().arg("-f").arg(&sample.path).args(given())).json();
        let theirs = Outcome::of(corpus::oc().arg("-f").arg(&sample.path_for_oc).args(given())).json();
        assert_eq!(ours, theirs, "{:?}", sample.path);
        let generating = Outcome::of(corpus::tether().arg("-f").arg(&sample.path).args(&sample.required)).json();
        assert_eq!(generating["items"].as_array().map(Vec::len), ours["items"].as_array().map(Vec::len));
    }
    eprintln!("compared {} templates", samples.len());
}

const CORNERS: &str = r#"
labels: {app: "${A}", "key-${A}": template, both: template}
parameters:
- {name: A, value: a}
- {name: COUNT, value: "3"}
- {name: NOTHING, value: "null"}
- {name: MAP, value: '{"x": [1.0, null, "${A}"]}'}
- {name: NESTED, value: "${A}"}
- {name: TWICE, value: first}
- {name: TWICE, value: last}
- {name: CLEARED, generate: expression, from: "[a-z]{8}"}
- {name: FILED}
objects:
- apiVersion: v1
  kind: Route
  metadata: {name: literal, namespace: dropped, labels: {app: object, own: object, empty: null}}
  json: ["${{COUNT}}", "${{MAP}}", "${{A}}", "x${{COUNT}}", "${{OTHER}}"]
  text: ["${NESTED}", "$${A}", "${OTHER}", "${TWICE}", "${CLEARED}", "${FILED}", null]
  gone: ${{NOTHING}}
  ${A}: key
  scalars: [y, No, oN, ~, 0644, 0o17, 089, -0x1F, 0b11, 1_000, 1e3, .5, 1:30, 2001-01-01, !!binary aGk=, !!float 1, =]
  keys: {1: a, yes: b, 1.50: c, again: 1, again: 2}
  base: &base {a: 2, b: 2}
  merged: {a: 1, <<: [*base, {b: 3, c: 3}], c: 4}
  awkward: ["on", "0644", "1e3", "a: b", " x", "", "two\n lines\n", "\tx\n", "x\n\n", "\u0085\u2028é😀", "<<", "- x"]
- {apiVersion: v1, kind: ConfigMap, metadata: {name: kept, namespace: "${A}"}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: json, namespace: "${{A}}"}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: typo, namespace: { A }}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: number, namespace: 12}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: none, namespace: null}}
"#;

#[test]
fn the_corners_are_as_in_oc_and_oc_reads_our_yaml_back() {
    let template = format!("{HEAD}{CORNERS}");
    let file = "# note\r\nexport FILED=\"x y\" # note\r\nCOUNT: 5\r\n";
    let arguments = ["-p", "CLEARED=", "COUNT=4", "--param-file", "-", "-l", "both=flag,more=flag"];
    let expected = run(corpus::oc(), &template, file, &arguments).json();
    assert_eq!(run(corpus::tether(), &template, file, &arguments).json(), expected);

    let yaml = run(corpus::tether(), &template, file, &[&arguments[..], &["-o", "yaml"]].concat()).out;
    let objects = yaml.replace("apiVersion: v1\nitems:", "objects:").replace("\nkind: List\n", "\n");
    assert_eq!(run(corpus::oc(), &format!("{HEAD}{objects}"), "", &[]).json()["items"][0], expected["items"][0]);
}

#[test]
fn a_literal_namespace_is_dropped_with_a_warning() {
    let outcome = process(CORNERS, &[]);
    let namespaces: Vec<_> =
        (0..3).map(|item| outcome.json()["items"][item]["metadata"]["namespace"].clone()).collect();
    assert_eq!(namespaces, [Value::Null, json!("a"), Value::Null]);
    assert!(outcome.err.contains(r#"warning: Route literal: its literal namespace "dropped" is dropped"#));
    assert!(
        outcome.err.contains("ConfigMap typo: its namespace is a map, and is dropped; a parameter is written as $")
    );
    assert_eq!(outcome.err.lines().count(), 4, "{}", outcome.err);
}

#[test]
fn a_value_for_a_parameter_that_is_declared_twice_counts_with_a_warning() {
    let outcome = process(CORNERS, &["TWICE=given"]);
    assert_eq!(outcome.json()["items"][0]["text"][3], "given");
    assert!(outcome.err.contains("the parameter TWICE is declared more than once"), "{}", outcome.err);
}

#[test]
fn no_output_holds_what_a_terminal_would_act_on() {
    let template = r#"parameters: [{name: A, value: "é\u009b\u202e"}]
objects: [{kind: A, a: "${A}"}]"#;
    for form in ["-ojson", "-oyaml", "--parameters"] {
        let out = process(template, &[form]).out;
        assert!(out.contains('é') && !out.contains(['\u{9b}', '\u{202e}']), "{out:?}");
    }
}

const LOGIN: &str = r#"
parameters:
- {name: USER, required: true, description: "Who\nlogs in"}
- {name: HOST, required: true}
- {name: PASSWORD, generate: expression, from: "[a-f0-9]{32}"}
objects:
- {apiVersion: v1, kind: Secret, stringData: {login: "${USER}@${HOST}", password: "${PASSWORD}"}}
"#;

#[test]
fn each_run_generates_another_value() {
    let password = || process(LOGIN, &["USER=u", "HOST=h"]).json()["items"][0]["stringData"]["password"].take();
    assert!(regex::Regex::new("^[a-f0-9]{32}$").unwrap().is_match(password().as_str().unwrap()));
    assert_ne!(password(), password());
}

#[test]
fn parameters_are_listed() {
    let table = process(LOGIN, &["--parameters"]).out;
    let rows: Vec<String> = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[1..], ["USER Who logs in yes", "HOST yes", "PASSWORD expression [a-f0-9]{32} no"]);
}

#[test]
fn a_long_description_widens_no_other_row() {
    let long = "x".repeat(100_000);
    let table = process(&format!("parameters: [{{name: A, description: {long}}}, {{name: B}}]"), &["--parameters"]).out;
    let rows: Vec<&str> = table.lines().collect();
    assert!(rows[1].contains(&long));
    assert_eq!(rows[2].find("no"), rows[0].find("REQUIRED"));
    assert!(rows[2].len() < 80);
}

#[test]
fn wrong_parameters_are_named() {
    process(LOGIN, &[]).fails(1, &["HOST, USER", "-p NAME=VALUE"]);
    process(LOGIN, &["USER=u", "HOST="]).fails(1, &["no value: HOST;"]);
    process(LOGIN, &["USER=u", "HOST=h", "PASWORD=x"]).fails(1, &["PASWORD", "Did you mean PASSWORD?"]);
    process(LOGIN, &["USER=u", "HOST=h", "PASWORD=x", "--ignore-unknown-parameters"]).json();
    process(LOGIN, &["-p", "USER=u", "-p", "USER=v"]).fails(1, &["USER is given more than once"]);
    process(LOGIN, &["-p", "USER"]).fails(2, &["NAME=VALUE"]);
    process(LOGIN, &["-l", "a=b c"]).fails(2, &["not a valid label value"]);
    process(LOGIN, &["--param-file", "none.env"]).fails(1, &["cannot read none.env"]);
    process("parameters: [{name: PORT, value: 0644}]", &[]).fails(1, &["t.yaml", "PORT", "quotes"]);
    process("parameters: [{name: P, generate: expression, from: '[a-z]+'}]", &[]).fails(1, &["P: cannot generate"]);
}

#[test]
fn a_syntax_error_gives_the_file_and_the_line() {
    process("objects:\n- kind: A\n  name: a: b\n", &[]).fails(1, &["t.yaml: line 5: "]);
    let template = format!("{HEAD}{LOGIN}");
    run(corpus::tether(), &template, "USER=u\nHOST\n", &["--param-file", "p.env"]).fails(1, &["p.env: line 2: "]);
}

#[test]
fn nothing_is_left_out_in_silence() {
    let second = "objects: [{kind: A}]\nparamters: []\n---\nkind: ConfigMap\n---\napiVersion: v1\nkind: Template\n";
    let outcome = process(second, &[]);
    assert_eq!(outcome.json()["items"][0]["kind"], "A");
    for warning in ["Did you mean parameters?", "\"ConfigMap\" is left out", "only the first"] {
        assert!(outcome.err.contains(warning), "{}", outcome.err);
    }
    run(corpus::tether(), "kind: Deployment", "", &[]).fails(1, &["no `kind: Template`", "Deployment"]);
    run(corpus::tether(), "", "", &[]).fails(1, &["it is empty"]);
}

#[test]
fn each_limit_is_named() {
    process(&"#".repeat(16 << 20), &[]).fails(1, &["t.yaml", "16 MiB"]);
    process(&format!("objects: {}{}", "[".repeat(128), "]".repeat(128)), &[]).fails(1, &["128 levels"]);
    for many in [format!("[{}0]", "0,".repeat(1_000_000)), format!("objects:\n{}", "- {}\n".repeat(250_000))] {
        run(corpus::tether(), &many, "", &[]).fails(1, &["t.yaml", "1000000 values", "250000 maps"]);
    }
    run(corpus::tether(), HEAD, &"A=\n".repeat(250_001), &["--param-file", "p.env"]).fails(1, &["250000 assignments"]);
    let level = |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(9));
    process(&format!("a0: &a0 x\n{}", String::from_iter((0..30).map(level))), &[]).fails(1, &["aliases", "64 MiB"]);
    let using = |value: &str, uses: &str| {
        process(&format!("parameters: [{{name: A, value: '{value}'}}]\nobjects: [{{kind: A, a: [{uses}]}}]"), &[])
    };
    using(&"x".repeat(1 << 16), &format!("'{}'", "${A}".repeat(1025))).fails(1, &["64 MiB"]);
    using(&format!("[{}0]", "0,".repeat(10_000)), &"'${{A}}',".repeat(1000)).fails(1, &["64 MiB"]);
    for depth in [125, 1000] {
        using(&("[".repeat(depth) + &"]".repeat(depth)), "'${{A}}'").fails(1, &["128 levels"]);
    }
}
