//! `tether process` against `oc process --local`, its growth with the size of a template, and how soon it refuses
//! what is past a limit. Every figure is the wall time of whole processes. It fails if a target is missed.
//!
//!     TETHER_TEMPLATE_CORPUS=FOLDER cargo bench --bench process

#![allow(clippy::unwrap_used)]

#[path = "../tests/corpus/mod.rs"]
mod corpus;

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

const HEAD: &str = "apiVersion: template.openshift.io/v1\nkind: Template\n";

fn seconds(command: &mut Command, succeeds: bool) -> f64 {
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    assert_eq!(status.code(), Some(i32::from(!succeeds)), "{command:?}");
    start.elapsed().as_secs_f64()
}

/// The median of three runs.
fn time(scratch: &Path, body: &str, succeeds: bool) -> f64 {
    let path = scratch.join("template.yaml");
    std::fs::write(&path, format!("{HEAD}{body}")).unwrap();
    let mut runs = [(); 3].map(|()| seconds(corpus::tether().arg("-f").arg(&path), succeeds));
    runs.sort_by(f64::total_cmp);
    runs[1]
}

fn against_oc(scratch: &Path) -> bool {
    let Some(samples) = corpus::samples(scratch) else { return true };
    let (mut ours, mut theirs) = (0.0, 0.0);
    for sample in &samples {
        let given = || sample.required.iter();
        ours += seconds(corpus::tether().arg("-f").arg(&sample.path).args(given()), true);
        theirs += seconds(corpus::oc().arg("-f").arg(&sample.path_for_oc).args(given()), true);
    }
    let generating = samples.iter().filter(|sample| !sample.generated.is_empty()).count();
    println!("{} templates, {generating} of them with generated values", samples.len());
    println!("  tether {ours:.2} s, oc {theirs:.2} s: {:.1} times as fast (target: 5)", theirs / ours);
    theirs / ours >= 5.0
}

fn growth(scratch: &Path) -> bool {
    println!("objects, each with a parameter of its own");
    let each = [1_000, 4_000, 16_000, 64_000].map(|count| {
        let parameter = |n| format!("- {{name: P{n}, generate: expression, from: '[a-z]{{8}}'}}\n");
        let object = |n| format!("- apiVersion: v1\n  kind: ConfigMap\n  metadata:\n    name: c-${{P{n}}}\n");
        let (parameters, objects): (String, String) = (0..count).map(|n| (parameter(n), object(n))).unzip();
        let total = time(scratch, &format!("labels: {{a: b}}\nparameters:\n{parameters}objects:\n{objects}"), true);
        println!("  {count:>6}: {total:.3} s, {:.1} µs each", total * 1e6 / f64::from(count));
        total / f64::from(count)
    });
    println!("  the cost of one, at the largest size over the smallest: {:.2} (target: below 2)", each[3] / each[0]);
    each[3] / each[0] < 2.0
}

fn refusals(scratch: &Path) -> bool {
    let level = |n: usize| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1);
    let (value, uses) = ("x".repeat(4 << 20), "${A}".repeat(1 << 20));
    let cases = [
        ("a file of 100 MiB", "#".repeat(100 << 20)),
        ("nesting of a million", format!("a: {}", "[".repeat(1_000_000))),
        ("an alias bomb", format!("a0: &a0 x\n{}", String::from_iter((0..100).map(level)))),
        ("an expansion to 4 TiB", format!("parameters: [{{name: A, value: {value}}}]\nobjects: [{{kind: '{uses}'}}]")),
    ];
    println!("refusals (target: below 1 s)");
    let times = cases.map(|(name, body)| {
        let took = time(scratch, &body, false);
        println!("  {name}: {took:.3} s");
        took
    });
    times.iter().all(|took| *took < 1.0)
}

fn main() -> ExitCode {
    let scratch = tempfile::tempdir().unwrap();
    let met = [against_oc, growth, refusals].map(|measure| measure(scratch.path()));
    if met == [true; 3] { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
