//! `tether tree`

mod text;
mod watch;

use anyhow::Context;
use serde_json::{Value, json};

use super::terminal::{Output, emit, warn};
use super::tuning::{Grace, Scope};
use super::{Exit, Global};
use crate::api::Record;
use crate::cluster::{Failure, record_kind};
use crate::collect::Collector;
use crate::commands::naming::{Name, Owner, Place};
use crate::commands::tree::Tree;
use crate::document::to_json;
use crate::model::Object;
use crate::preview::Effect;

#[derive(clap::Args)]
pub struct Args {
    /// Any object, as KIND/NAME
    #[arg(required_unless_present = "helm", conflicts_with = "helm")]
    object: Option<Name>,
    /// Preview `helm uninstall` of this release. It reads the release's record, and prints no value from it
    #[arg(long, value_name = "RELEASE")]
    helm: Option<String>,
    /// Exit with 3 if any object has one of these effects, or else with 4 if the view is partial
    #[arg(long, value_name = "EFFECT", value_enum, value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    /// Show the progress until the owner and its dependents are gone
    #[arg(short, long, conflicts_with_all = ["output", "helm", "fail_on"])]
    watch: bool,
    /// The format
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    grace: Grace,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Remains,
    Breaks,
    Hangs,
}

impl FailOn {
    fn effect(self) -> Effect {
        match self {
            Self::Remains => Effect::Remains,
            Self::Breaks => Effect::Breaks,
            Self::Hangs => Effect::Hangs,
        }
    }
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let (collector, unread) = args.scope.reader(global).await?;
    let mut unread: Vec<String> = unread.into_iter().map(|(kind, _)| kind).collect();
    let namespace = global.namespace(&collector.cluster);
    let Some(name) = &args.object else {
        let release = args.helm.as_deref().unwrap_or_default();
        return conclude(&Tree::of_release(&collector, release, unread, &namespace).await?, &args);
    };
    let place = name.place(&collector, &namespace)?;
    let Some(object) = place.get(&collector).await? else {
        let tree = of_the_last_record(&collector, &place, &args).await?;
        conclude(&tree, &args)?;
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
    let tree = Tree::of(&collector, &owner, unread, &namespace).await;
    conclude(&tree, &args)?;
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

/// Prints the tree, and fails as `--fail-on` says.
fn conclude(tree: &Tree, args: &Args) -> anyhow::Result<()> {
    match args.output {
        Output::Text => text::page(tree).print()?,
        Output::Json => emit((to_json(&json(tree)) + "\n").as_bytes())?,
    }
    let is_found = |wanted: &FailOn| tree.preview.consequences.iter().any(|found| found.effect == wanted.effect());
    if args.fail_on.iter().any(is_found) {
        return Err(Exit(3).into());
    }
    if !args.fail_on.is_empty() && !tree.unreadable.is_empty() {
        warn("some kinds could not be read, so --fail-on may have missed something");
        return Err(Exit(4).into());
    }
    Ok(())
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
    let effects = tree.preview.consequences.iter();
    let effects = effects.map(|it| json!({"object": it.object.to_string(), "effect": it.effect, "why": it.why}));
    let release = tree.release.as_ref().map(|release| {
        json!({"name": release.name, "namespace": release.namespace, "revision": release.revision, "status": release.status})
    });
    json!({
        "owner": tree.owner, "ownerUid": tree.uid, "state": tree.state, "message": tree.advice, "until": tree.until,
        "phase": tree.phase, "policy": tree.policy, "expiresAt": tree.expires_at,
        "dependents": by_reference(waves.collect()), "stays": by_reference(stays.collect()),
        "blockers": blockers.collect::<Vec<_>>(), "warnings": tree.events,
        "ownedBy": tree.owned_by, "release": release, "effects": effects.collect::<Vec<_>>(), "missing": tree.missing,
        "complete": tree.unreadable.is_empty(), "unreadable": tree.unreadable,
    })
}
