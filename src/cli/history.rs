//! `tether history`

use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use serde_json::json;

use super::Global;
use super::terminal::{Output, Page, emit};
use super::tuning::{Scope, require_installation};
use crate::collect::{Collector, Limits};
use crate::commands::history::{self, Entry, Filter, History};
use crate::commands::naming::Name;
use crate::document::to_json;
use crate::model::is_uid;
use crate::model::text::count;

#[derive(clap::Args)]
pub struct Args {
    /// Only this owner, as KIND/NAME or a UID, and with the names of its objects
    #[arg(value_parser = owner)]
    owner: Option<Which>,
    /// Only the owners that this object went with or was kept by, as in ConfigMap/a/ledger
    #[arg(long, value_name = "REF")]
    object: Option<Name>,
    /// Only what has ended within this time, such as 2h, or since this time, such as 2026-03-01T12:00:00Z
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<Since>,
    /// The format
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Clone)]
enum Which {
    Uid(String),
    Name(Name),
}

fn owner(text: &str) -> Result<Which, &'static str> {
    if is_uid(text) { Ok(Which::Uid(text.to_owned())) } else { text.parse().map(Which::Name) }
}

#[derive(Clone, Copy)]
enum Since {
    Ago(Duration),
    Time(Timestamp),
}

impl Since {
    fn time(self, now: Timestamp) -> Timestamp {
        match self {
            Self::Ago(ago) => now.checked_sub(ago).unwrap_or(Timestamp::MIN),
            Self::Time(time) => time,
        }
    }
}

fn since(text: &str) -> Result<Since, &'static str> {
    if let Ok(ago) = humantime::parse_duration(text) {
        return Ok(Since::Ago(ago));
    }
    text.parse().map(Since::Time).map_err(|_| "write a duration such as 2h, or a time such as 2026-03-01T12:00:00Z")
}

/// The REF that `name` stands for. Only a kind that is no longer served takes a look at the records.
async fn reference(name: &Name, collector: &Collector, namespace: &str) -> anyhow::Result<String> {
    if let Ok(place) = name.place(collector, namespace) {
        return Ok(place.reference());
    }
    let former = history::owner_kinds(&collector.cluster).await.context("cannot list the records")?;
    name.reference(collector, namespace, former.into_iter())
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let collector = Collector::new(global.connect().await?, Scope::default().settings(Limits::DEFAULT)).await?;
    require_installation(&collector)?;
    let namespace = global.namespace(&collector.cluster);
    let owner = match &args.owner {
        Some(Which::Name(name)) => Some(reference(name, &collector, &namespace).await?),
        Some(Which::Uid(uid)) => Some(uid.clone()),
        None => None,
    };
    let object = match &args.object {
        Some(name) => Some(reference(name, &collector, &namespace).await?),
        None => None,
    };
    let filter = Filter {
        owner: owner.as_deref(),
        object: object.as_deref(),
        namespace: global.namespace.as_deref(),
        since: args.since.map(|since| since.time(collector.cluster.now())),
    };
    let History { entries, perhaps } =
        history::read(&collector.cluster, &filter).await.context("cannot list the records")?;
    if args.output == Output::Json {
        let complete = perhaps.is_empty() && entries.iter().all(|entry| entry.complete);
        let unsure: Vec<_> =
            perhaps.iter().map(|entry| json!({"owner": entry.owner, "ownerUid": entry.owner_uid})).collect();
        let whole = json!({"complete": complete, "records": entries, "perhaps": unsure});
        return Ok(emit((to_json(&whole) + "\n").as_bytes())?);
    }
    let mut page = Page::default();
    entries.iter().for_each(|entry| show(&mut page, entry, owner.is_some(), object.as_deref()));
    if entries.is_empty() {
        let what = object.as_ref().or(owner.as_ref()).map_or("a cleanup".into(), |name| name.clone());
        page.line(format!("No record tells of {what}. A record stays for a day after its owner, or for --record-ttl."));
    }
    for entry in &perhaps {
        page.line(format!(
            "It may have gone with {} ({}), whose record is incomplete.",
            entry.owner.reference(),
            entry.owner_uid
        ));
    }
    Ok(page.print()?)
}

fn show(page: &mut Page, entry: &Entry, with_names: bool, object: Option<&str>) {
    let when = entry.ended_at.map_or("not ended".into(), |ended| format!("{ended:.0}"));
    let why = match &*entry.cause {
        "OwnerDeleted" => ", because the owner was deleted",
        "Expired" => ", because the owner had expired",
        "Sweep" => ", by the sweep, because the owner had vanished",
        "ManualSweep" => ", by `tether sweep`",
        "ReleasedByPerson" => " by `tether release`",
        "ReleasedByPolicy" => ", because no policy enforced its cleanup",
        _ => "",
    };
    page.line(format!("{when}  {} ({}): {:?}{why}", entry.owner.reference(), entry.owner_uid, entry.phase));
    let kinds: Vec<String> = entry.kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    let kinds = if kinds.is_empty() { String::new() } else { format!(": {}", kinds.join(", ")) };
    let lists = [
        ("deleted", entry.deleted, kinds, &entry.deleted_objects),
        ("kept", entry.kept, String::new(), &entry.kept_objects),
    ];
    for (verb, number, detail, names) in lists.into_iter().filter(|(_, number, ..)| *number > 0) {
        page.line(format!("  {verb} {}{detail}", count(number.try_into().unwrap_or_default(), "object")));
        let names = names.iter().filter(|name| object.map_or(with_names, |object| *name == object));
        page.sorted(names.map(|name| (name.clone(), String::new())));
    }
    if !entry.left.is_empty() {
        page.line(format!("  left {}", count(entry.left.len(), "object")));
        let shown = entry.left.iter().filter(|left| object.is_none_or(|object| left.object == object));
        page.sorted(shown.map(|left| (left.object.clone(), left.why.clone())));
    }
    entry.gaps.iter().for_each(|gap| _ = page.line(format!("  incomplete: {gap}")));
}
