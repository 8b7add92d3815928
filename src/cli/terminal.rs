//! What commands print and ask. Names and messages come from the cluster, so every line is made printable here.

use std::cell::RefCell;
use std::io::{IsTerminal, Write};

use anyhow::bail;
use tabwriter::TabWriter;

use super::Exit;
use crate::model::Object;
use crate::model::text::{count, printable};
use crate::plan::{Plan, wave_name};

tokio::task_local! {
    /// Takes the place of the terminal for a command that runs inside another program.
    pub static CAPTURED: RefCell<Captured>;
}

#[derive(Default)]
pub struct Captured {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Lines of text, in which neighbouring rows line up.
#[derive(Default, PartialEq)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, text: impl AsRef<str>) -> &mut Self {
        self.row(&[text.as_ref()])
    }

    pub fn row(&mut self, cells: &[&str]) -> &mut Self {
        let cells: Vec<String> = cells.iter().map(|cell| printable(cell)).collect();
        self.0.extend([cells.join("\t").trim_end(), "\n"]);
        self
    }

    /// The dependents by wave, then what stays. `state` is shown beside each dependent.
    pub fn plan(&mut self, plan: &Plan, state: impl Fn(&Object) -> String) -> &mut Self {
        for (wave, objects) in &plan.waves {
            self.line(format!("  wave {wave}{} ({})", wave_name(*wave), count(objects.len(), "object")));
            self.sorted(objects.iter().map(|object| (object.reference(), state(object))));
        }
        if !plan.stays.is_empty() {
            self.line(format!("  stays ({})", count(plan.stays.len(), "object")));
            self.sorted(plan.stays.iter().map(|(object, role)| (object.reference(), role.explanation())));
        }
        self
    }

    /// Indented rows of a name and a remark.
    pub fn sorted(&mut self, rows: impl Iterator<Item = (String, String)>) -> &mut Self {
        let mut rows: Vec<_> = rows.collect();
        rows.sort();
        for (name, remark) in rows {
            self.row(&[&format!("    {name}"), &remark]);
        }
        self
    }

    pub fn print(&self) -> std::io::Result<()> {
        let mut aligned = TabWriter::new(Vec::new());
        aligned.write_all(self.0.as_bytes())?;
        emit(&aligned.into_inner().map_err(std::io::Error::other)?)
    }
}

/// Writes to standard output. A reader that has gone, such as `head`, must not end a command halfway through its work.
pub fn emit(bytes: &[u8]) -> std::io::Result<()> {
    if CAPTURED.try_with(|captured| captured.borrow_mut().stdout.extend(bytes)).is_ok() {
        return Ok(());
    }
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn say(text: impl AsRef<str>) -> std::io::Result<()> {
    Page::default().line(text).print()
}

pub fn warn(text: impl AsRef<str>) {
    complain(&format!("warning: {}\n", printable(text.as_ref())));
}

/// Writes to standard error, if it can be written.
pub fn complain(text: &str) {
    if CAPTURED.try_with(|captured| captured.borrow_mut().stderr.extend(text.as_bytes())).is_err() {
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Consent {
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Consent {
    pub fn will_ask(&self) -> bool {
        !self.yes && !self.dry_run
    }

    /// Whether to carry out the plan that has just been shown.
    pub async fn is_given(&self, question: &str) -> anyhow::Result<bool> {
        if self.dry_run {
            say("Dry run: nothing was changed.")?;
            return Ok(false);
        }
        if self.yes {
            return Ok(true);
        }
        if !std::io::stdin().is_terminal() {
            bail!("nothing was changed, because there is no terminal to ask on; pass --yes to go ahead, or --dry-run");
        }
        if !ask(question).await? {
            say("Nothing was changed.")?;
            return Err(Exit(1).into());
        }
        Ok(true)
    }
}

/// Asks on the terminal. Anything but yes is no.
pub async fn ask(question: &str) -> anyhow::Result<bool> {
    write!(std::io::stderr(), "{} [y/N] ", printable(question))?;
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await?.transpose()?;
    Ok(answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}
