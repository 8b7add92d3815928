//! `tether process` against `oc process --local`, its growth with the size of a template, how soon it refuses what
//! is past a limit, and its memory for the worst that is not. Times are those of whole processes. It fails if a target is missed.
//!
//!     TETHER_TEMPLATE_CORPUS=FOLDER cargo bench --bench process

#![allow(clippy::unwrap_used)]

#[path = "../tests/corpus/mod.rs"]
mod corpus;

use std::io::Read;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

const HEAD: &str = "apiVersion: template.openshift.io/v1\nkind: Template\n";
/// The worst inputs run under this `ulimit -d`, past which an allocation fails.
const MEMORY_CAP_MIB: usize = 768;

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
    let Some(samples) = corpus::samples(scratch) else {
        println!("not measured: real templates against oc (set TETHER_TEMPLATE_CORPUS)");
        return true;
    };
    let mut ours = 0.0;
    let mut theirs = 0.0;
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

fn object(content: &str) -> String {
    format!("objects: [{{kind: A, a: {content}}}]\n")
}

fn parameter(value: &str) -> String {
    format!("parameters: [{{name: A, value: '{value}'}}]\n")
}

fn nested(depth: usize, items: &str) -> String {
    format!("{}{items}{}", "[".repeat(depth), "]".repeat(depth))
}

fn refusals(scratch: &Path) -> bool {
    let level = |n: usize| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1);
    let value = "x".repeat(4 << 20);
    let uses = "${A}".repeat(1 << 20);
    let cases = [
        ("a file of 100 MiB", "#".repeat(100 << 20)),
        ("nesting of a million", format!("a: {}", "[".repeat(1_000_000))),
        ("15 MiB of tiny maps", format!("objects:\n{}", "- a: 1\n".repeat((15 << 20) / 7))),
        ("15 MiB of scalars, 120 deep", object(&nested(120, &"0,".repeat(15 << 19)))),
        ("a ${{VALUE}} of 15 MiB", parameter(&format!("[{}0]", r#"{"":0},"#.repeat(2 << 20))) + &object("'${{A}}'")),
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

/// The peak resident memory and the size of the output, both in MiB, if the run succeeds under the cap.
fn under_the_cap(path: &Path, form: &str) -> Option<[f64; 2]> {
    let script = format!(r#"ulimit -d {} && exec "$@""#, MEMORY_CAP_MIB << 10);
    let mut command = Command::new("sh");
    command.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_tether"), "process", form, "-f"]).arg(path);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let status = format!("/proc/{}/status", child.id());
    let mut out = child.stdout.take().unwrap();
    // The output comes last, and is too large for the pipe, so the process is still there when its peak is read.
    let mut peak = 0.0f64;
    let mut printed = 0;
    for share in std::iter::successors(Some(1), |share| Some((share * 2).min(1 << 20))) {
        let read = std::io::copy(&mut out.by_ref().take(share), &mut std::io::sink()).unwrap();
        let status = std::fs::read_to_string(&status).unwrap_or_default();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        (peak, printed) = (peak.max(kib.unwrap_or(0.0) / 1024.0), printed + read);
        if read == 0 {
            break;
        }
    }
    child.wait().unwrap().success().then_some([peak, printed as f64 / f64::from(1 << 20)])
}

fn worst_inputs(scratch: &Path) -> bool {
    let maps = ("{a: ".repeat(100) + "b" + &"}".repeat(100) + ",").repeat(2_490);
    let keys = String::from_iter((0..740_000).map(|n| format!("{n:x}k: v,")));
    let anchors = String::from_iter((0..249_000).map(|n| format!("&a{n} [[[v]]],")));
    let rows = String::from_iter((0..20_000).map(|n| format!("- {{name: P{n}}}\n")));
    // Aliases, generated values and their uses each add nearly 64 MiB.
    let everything = format!(
        "parameters: [{{name: A, generate: expression, from: '{}'}}]\n{}",
        "[a]{255}".repeat(255_000),
        object(&format!("[&x {}, {} '${{A}}', {maps} {{{keys}}}]", "x".repeat(1 << 20), "*x,".repeat(63))),
    );
    let cases = [
        ("249,000 maps and 740,000 keys", object(&format!("[{maps} {{{keys}}}]")), "-ojson"),
        ("999,000 scalars, 120 deep", object(&nested(120, &"v,".repeat(999_000))), "-oyaml"),
        ("4 million lines, 120 deep", object(&nested(120, &format!(r#""{}""#, r"v\n".repeat(4 << 20)))), "-oyaml"),
        ("249,000 anchors", object(&format!("[{anchors}]")), "-ojson"),
        (
            "a ${{VALUE}} of 80,000 maps",
            parameter(&format!("[{}0]", r#"{"":0},"#.repeat(80_000))) + &object("'${{A}}'"),
            "-ojson",
        ),
        (
            "20,000 parameters and a description of 1 MiB",
            format!("parameters:\n- {{name: A, description: {}}}\n{rows}", "x".repeat(1 << 20)),
            "--parameters",
        ),
        ("every limit at once", everything, "-ojson"),
    ];
    println!("the worst inputs below the limits (target: each succeeds under a cap of {MEMORY_CAP_MIB} MiB)");
    let path = scratch.join("template.yaml");
    let results = cases.map(|(name, body, form)| {
        std::fs::write(&path, format!("{HEAD}{body}")).unwrap();
        let result = under_the_cap(&path, form);
        match result {
            Some([peak, printed]) => println!("  {name}: {peak:.0} MiB, and {printed:.0} MiB of output"),
            None => println!("  {name}: FAILED"),
        }
        result
    });
    results.iter().all(Option::is_some)
}

fn main() -> ExitCode {
    let scratch = tempfile::tempdir().unwrap();
    let met = [against_oc, growth, refusals, worst_inputs].map(|measure| measure(scratch.path()));
    if met == [true; 4] { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
