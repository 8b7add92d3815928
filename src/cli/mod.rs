//! The command line: one file per command, each with its `Args` and its `run`.
//!
//! Exit codes: 0 success, 1 failure, 2 wrong usage, 130 interrupted, 143 terminated. `audit --fail` adds 3 and 4.

mod adopt;
mod advice;
mod audit;
mod broker;
mod completions;
#[cfg(feature = "sandbox")]
mod demo;
mod doctor;
mod extend;
mod global;
mod history;
#[cfg(feature = "sandbox")]
pub mod in_process;
mod instantiate;
mod interrupt;
mod manifests;
mod new;
mod pause;
mod process;
mod register;
mod release;
mod removal;
mod run;
mod search;
mod sweep;
mod sweep_findings;
mod switches;
mod template_input;
mod terminal;
mod tree;
mod tuning;
mod uninstall;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use global::Global;

use crate::model::text::printable;

/// A Kubernetes garbage collector for what ownerReferences cannot own: objects in other namespaces and at cluster
/// scope.
#[derive(Parser)]
#[command(name = "tether", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// See kube-tether at work on a throwaway control plane
    #[cfg(feature = "sandbox")]
    Demo(demo::Args),
    /// Print everything to install, for kubectl apply
    Manifests(manifests::Args),
    /// Run the collector
    Run(run::Args),
    /// Show what deleting an object or a Helm release would do: what goes, remains, breaks or hangs; it only reads
    Tree(tree::Args),
    /// Find what has leaked: abandoned objects, dead references and stuck deletions; it only reads
    Audit(audit::Args),
    /// Delete the dependents of owners that are gone, or what an audit has found
    Sweep(sweep::Args),
    /// Make objects the dependents of an owner
    Adopt(adopt::Args),
    /// Let go of an owner's dependents, and take its finalizer off
    Release(release::Args),
    /// Move the deadline of an owner that expires
    Extend(extend::Args),
    /// Stop all deletes, until `resume`
    Pause(pause::Args),
    /// End a pause
    Resume(pause::ResumeArgs),
    /// Show what was deleted, when and why
    History(history::Args),
    /// Check the installation, its permissions and every kind
    Doctor(doctor::Args),
    /// Stop the controllers and take every finalizer off, deleting no dependent
    Uninstall(uninstall::Args),
    /// Print the objects of an OpenShift template, without a cluster
    Process(process::Args),
    /// Create a template's objects as one instance, which removes them all when it is deleted
    New(new::Args),
    /// Store a template in the cluster, for `new --template` and the broker's catalog
    Register(register::Args),
    /// Run the controller that creates the objects of TemplateInstances
    Instantiate(instantiate::Args),
    /// Offer Templates as services, over the Open Service Broker API
    Broker(broker::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    /// Whether the command runs until it is told to stop, and so logs what it does.
    fn is_service(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Instantiate(_) | Self::Broker(_))
            || matches!(self, Self::Audit(args) if args.is_service())
    }

    /// Whether the command answers Ctrl-C itself, because it has something to put away first.
    fn handles_signals(&self) -> bool {
        self.is_service() || matches!(self, Self::New(_))
    }

    async fn run(self, global: &Global) -> anyhow::Result<()> {
        match self {
            #[cfg(feature = "sandbox")]
            Self::Demo(args) => demo::run(&args).await,
            Self::Manifests(args) => manifests::run(args, global),
            Self::Run(args) => run::run(args, global).await,
            Self::Tree(args) => tree::run(args, global).await,
            Self::Audit(args) => audit::run(args, global).await,
            Self::Sweep(args) => sweep::run(args, global).await,
            Self::Adopt(args) => adopt::run(args, global).await,
            Self::Release(args) => release::run(args, global).await,
            Self::Extend(args) => extend::run(args, global).await,
            Self::Pause(args) => pause::run(args, global).await,
            Self::Resume(args) => pause::run_resume(args, global).await,
            Self::History(args) => history::run(args, global).await,
            Self::Doctor(args) => doctor::run(args, global).await,
            Self::Uninstall(args) => uninstall::run(args, global).await,
            Self::Process(args) => process::run(&args).await,
            Self::New(args) => new::run(&args, global).await,
            Self::Register(args) => register::run(&args, global).await,
            Self::Instantiate(args) => instantiate::run(&args, global).await,
            Self::Broker(args) => broker::run(args, global).await,
            Self::Completions(args) => completions::run(&args),
        }
    }
}

/// An error that ends the program with this code, after the command has said all there is to say.
#[derive(Debug, thiserror::Error)]
#[error("exit code {0}")]
struct Exit(u8);

/// An error in how the command was called, which ends the program with code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// The parser, under the name that the program was called by: `tether`, or `kubectl tether` as a plugin.
fn parser() -> clap::Command {
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let plugin = program.file_stem().is_some_and(|stem| stem == "kubectl-tether");
    Cli::command().bin_name(if plugin { "kubectl tether" } else { "tether" })
}

fn parse() -> Result<Cli, clap::Error> {
    let parser = parser();
    let words = switches::spell_out(&parser, std::env::args_os())?;
    Cli::from_arg_matches(&parser.try_get_matches_from(words)?)
}

pub fn main() -> ExitCode {
    let Cli { command, global } = parse().unwrap_or_else(|error| error.exit());
    global.start_logging(command.is_service());
    allow_many_sockets();
    match execute(command, &global) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => ExitCode::from(report(&error)),
    }
}

/// Behind a gateway that speaks only HTTP/1.1 each watch is a socket, and the usual soft limit is 1,024.
fn allow_many_sockets() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// One thread is enough for work that mostly waits for the API server, and it keeps the heap in one arena.
fn execute(command: Command, global: &Global) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        if command.handles_signals() {
            return command.run(global).await;
        }
        interrupt::interruptible(command.run(global)).await
    });
    // A thread may still be waiting for standard input.
    runtime.shutdown_background();
    result
}

fn report(error: &anyhow::Error) -> u8 {
    if let Some(Exit(code)) = error.downcast_ref() {
        return *code;
    }
    if error.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == std::io::ErrorKind::BrokenPipe) {
        return 0;
    }
    let lines: Vec<String> = format!("{error:#}").lines().map(printable).collect();
    terminal::complain(&format!("error: {}\n", lines.join("\n")));
    if error.is::<Usage>() { 2 } else { 1 }
}
