//! A running service, and a command that has ended.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use super::*;

/// Arguments: a string that is split at spaces, or a list that is taken as it is.
pub trait Words {
    fn words(self) -> Vec<String>;
}

impl Words for &str {
    fn words(self) -> Vec<String> {
        self.split_whitespace().map(str::to_owned).collect()
    }
}

impl Words for String {
    fn words(self) -> Vec<String> {
        self.as_str().words()
    }
}

impl<T: ToString> Words for Vec<T> {
    fn words(self) -> Vec<String> {
        self.iter().map(T::to_string).collect()
    }
}

impl<T: ToString, const N: usize> Words for [T; N] {
    fn words(self) -> Vec<String> {
        Vec::from(self).words()
    }
}

#[derive(Debug)]
pub struct Output {
    /// -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Standard output, of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    /// Standard error, of a command that must have failed with code 1.
    #[track_caller]
    pub fn failure(self) -> String {
        self.exits(1).stderr
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "the exit code, after:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Runs a command to its end with `input` on standard input, and kills it after three minutes.
pub fn run(mut command: Command, input: impl AsRef<[u8]>) -> Output {
    use tokio::io::AsyncWriteExt;
    let shown = format!("{command:?}");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = block_on(async {
        let mut child = tokio::process::Command::from(command).kill_on_drop(true).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let write = async move { stdin.write_all(input.as_ref()).await };
        tokio::time::timeout(Duration::from_secs(180), async { tokio::join!(write, child.wait_with_output()).1 }).await
    });
    let output = output.unwrap_or_else(|_| panic!("{shown} did not end")).unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Output { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// A `tether` command that has no cluster to reach.
pub fn offline(args: impl Words) -> Command {
    let mut command = Command::new(TETHER);
    command.args(args.words()).env("KUBECONFIG", "/nonexistent").env_remove("KUBERNETES_SERVICE_HOST");
    command
}

/// Checks that `text` has every one of `parts` in it.
#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// A process, which is killed when this is dropped.
pub struct Process {
    child: Child,
    pub(super) log: PathBuf,
    /// Where a service listens.
    pub address: String,
}

impl Process {
    /// Starts `command` with both of its outputs going to `log`.
    pub fn start(mut command: Command, log: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&log).unwrap();
        show_on_failure(&log);
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Self { child, log, address: String::new() }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// `kill -9`.
    pub fn kill(self) {}

    /// SIGTERM, and the exit code that follows.
    pub fn stop(&mut self) -> i32 {
        self.signal(Signal::TERM);
        self.wait_exit()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// The exit code, or -1 after a signal.
    #[track_caller]
    pub fn wait_exit(&mut self) -> i32 {
        eventually("the process to end", || self.child.try_wait().unwrap()).code().unwrap_or(-1)
    }

    #[track_caller]
    pub fn wait_ready(&mut self) {
        eventually("/readyz", || {
            assert!(self.is_running(), "the service ended before it was ready");
            self.http("/readyz").is_some_and(|(code, _)| code == 200)
        });
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_log(&self, text: &str) {
        eventually(&format!("{text:?} in the log"), || self.log().contains(text));
    }

    /// The status and the body of a GET of the service, if it answers.
    pub fn http(&self, path: &str) -> Option<(u16, String)> {
        let mut stream = TcpStream::connect(&self.address).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(10))).ok()?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.address).as_bytes()).ok()?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).ok()?;
        Some((reply.split(' ').nth(1)?.parse().ok()?, reply.split_once("\r\n\r\n")?.1.to_owned()))
    }

    /// The sum of the samples of `name` whose labels hold `labels`: `metric("x_total", r#"outcome="deleted""#)`.
    pub fn metric(&self, name: &str, labels: &str) -> f64 {
        let (_, page) = self.http("/metrics").expect("no answer from /metrics");
        let samples = page.lines().filter(|line| line.split(['{', ' ']).next() == Some(name) && line.contains(labels));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    pub fn usage(&self) -> Usage {
        Usage::of(self.pid())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a process has used so far, from Linux's /proc.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub rss_mib: f64,
    pub peak_rss_mib: f64,
    pub cpu: Duration,
}

impl Usage {
    pub fn of(pid: u32) -> Self {
        let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
        let status = read("status");
        let stat = read("stat");
        let mib = |key| {
            let kib = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
            kib.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
        };
        // User and system time, in hundredths of a second.
        let ticks = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2).map(|n| n.parse::<u64>().unwrap());
        Self { rss_mib: mib("VmRSS:"), peak_rss_mib: mib("VmHWM:"), cpu: ms(ticks.sum::<u64>() * 10) }
    }
}
