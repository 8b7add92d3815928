//! `tether tree`

mod watch;

use anyhow::Context;
use serde_json::{Value, json};

use super::Global;
use super::terminal::{Output, Page, emit};
use super::tuning::{Grace, Scope};
use crate::api::{Effect, Record};
use crate::cluster::{Failure, record_kind};
use crate::collect::Collector;
use crate::commands::naming::{Name, Owner, Place};
use crate::commands::tree::{Standing, Tree};
use crate::document::to_json;
use crate::model::Object;

/// How many of the kinds that could not be read are named in the text.
const UNREAD_SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// The owner, as KIND/NAME
    owner: Name,
    /// Show the progress until the owner and its dependents are gone
    #[arg(short, long, conflicts_with = "output")]
    watch: bool,
    /// The format
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    grace: Grace,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let (collector, unread) = args.scope.reader(global).await?;
    let (mut unread, namespace): (Vec<String>, _) =
        (unread.into_iter().map(|(kind, _)| kind).collect(), global.namespace(&collector.cluster));
    let place = args.owner.place(&collector, &namespace)?;
    let Some(object) = place.get(&collector).await? else {
        let tree = of_the_last_record(&collector, &place, &args).await?;
        print(&tree, args.output)?;
        // That is the end that `--watch` waits for.
        anyhow::ensure!(
            !args.watch || tree.plan.waves.is_empty(),
            "the owner is gone, but its dependents are not; `tether audit` says why"
        );
        return Ok(());
    };
    let owner = match Owner::of(&collector, object.clone()).await {
        Err(error) if matches!(error.downcast_ref(), Some(Failure::Forbidden(_))) => {
            unread.push(record_kind().id.to_string());
            Owner::new(&collector, object, None, &[])
        }
        owner => owner?,
    };
    let tree = Tree::of(&collector, &owner, unread, &namespace).await?;
    print(&tree, args.output)?;
    if args.watch { watch::follow(&collector, &owner, tree.plan).await } else { Ok(()) }
}

async fn of_the_last_record(collector: &Collector, place: &Place, args: &Args) -> anyhow::Result<Tree> {
    let records = collector
        .all_records()
        .await
        .with_context(|| format!("{}, and the records cannot be listed", place.not_found()))?;
    let namesakes: Vec<&Record> =
        records.values().filter(|record| record.owner.reference() == place.reference()).collect();
    let last = namesakes
        .iter()
        .filter(|record| record.is_evidence())
        .max_by_key(|record| (record.created, record.status.ended_at));
    Ok(Tree::of_record(collector, last.ok_or_else(|| place.not_found())?, &namesakes, args.grace.orphan_grace).await?)
}

fn print(tree: &Tree, output: Output) -> std::io::Result<()> {
    match output {
        Output::Text => text(tree).print(),
        Output::Json => emit((to_json(&json(tree)) + "\n").as_bytes()),
    }
}

fn state(tree: &Tree, object: &Object) -> String {
    let blocker = tree
        .blockers
        .iter()
        .find(|blocker| blocker.object == object.reference() && blocker.reason.effect() != Effect::Waits);
    match (blocker, &*object.finalizers) {
        (Some(blocker), _) => format!("blocked: {:?}", blocker.reason),
        _ if !object.is_terminating() => String::new(),
        (_, []) => "terminating".into(),
        (_, finalizers) => format!("terminating: {}", finalizers.join(", ")),
    }
}

fn text(tree: &Tree) -> Page {
    let standing = match tree.standing {
        Standing::Alive => "alive",
        Standing::Terminating => "terminating",
        Standing::WaitingForFinalizer => "terminating, and waiting for another finalizer",
        Standing::Delayed => "terminating, and delayed",
        Standing::Paused => "terminating, and paused",
        Standing::Released => "released",
        Standing::Gone => "gone",
    };
    let mut page = Page::default();
    page.line(format!("{} ({}): {}", tree.owner.reference(), tree.rules.owner, tree.summary));
    page.line(format!("  The owner is {standing}. {}", tree.advice));
    if tree.plan.waves.is_empty() {
        page.line(if tree.unreadable.is_empty() {
            "  no dependents"
        } else {
            "  nothing was found in what could be read"
        });
    }
    page.plan(&tree.plan, |object| state(tree, object));
    let blockers = tree.blockers.iter().map(|blocker| format!("{:?}: {}", blocker.reason, blocker.message));
    for (title, lines) in [("blockers", blockers.collect()), ("warnings", tree.events.clone())] {
        if !lines.is_empty() {
            page.line(format!("  {title}"));
        }
        lines.iter().for_each(|line| _ = page.line(format!("    {line}")));
    }
    if !tree.unreadable.is_empty() {
        let (named, rest) = tree.unreadable.split_at(tree.unreadable.len().min(UNREAD_SHOWN));
        let rest =
            if rest.is_empty() { String::new() } else { format!(" and {} more, which -o json lists", rest.len()) };
        let only_in =
            tree.only_in.as_ref().map(|home| format!(" It has what this user may read in the namespace {home}."));
        page.line(format!("  This view is partial.{}", only_in.unwrap_or_default()));
        page.line(format!("  could not be read: {}{rest}", named.join(", ")));
    }
    page
}

fn json(tree: &Tree) -> Value {
    let row = |object: &Object, more: Value| {
        let mut row = json!({
            "ref": object.reference(), "apiVersion": object.kind.api_version(), "kind": object.kind.id.kind,
            "namespace": object.namespace, "name": object.name, "uid": object.uid,
            "terminating": object.is_terminating(), "finalizers": object.finalizers,
        });
        more.as_object().into_iter().flatten().for_each(|(key, value)| row[key] = value.clone());
        row
    };
    let by_reference = |mut rows: Vec<Value>| {
        rows.sort_by_cached_key(|row| (row["wave"].as_i64(), row["ref"].to_string()));
        rows
    };
    let waves = tree
        .plan
        .waves
        .iter()
        .flat_map(|(wave, objects)| objects.iter().map(move |object| row(object, json!({"wave": wave}))));
    let stays = tree.plan.stays.iter().map(|(object, role)| row(object, json!({"reason": role.explanation()})));
    let blockers = tree.blockers.iter().map(|b| json!({"reason": b.reason, "object": b.object, "message": b.message}));
    json!({
        "owner": tree.owner, "ownerUid": tree.rules.owner, "state": tree.standing, "message": tree.advice, "until": tree.until,
        "phase": tree.phase, "policy": tree.policy,
        "dependents": by_reference(waves.collect()), "stays": by_reference(stays.collect()),
        "blockers": blockers.collect::<Vec<_>>(), "warnings": tree.events,
        "complete": tree.unreadable.is_empty(), "unreadable": tree.unreadable,
    })
}
