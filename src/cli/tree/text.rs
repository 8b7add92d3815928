//! The tree as text.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::api::Effect as BlockerEffect;
use crate::cli::terminal::Page;
use crate::commands::tree::{Evidence, OwnerState, Tree};
use crate::graph::{Name, Tie, holds_data};
use crate::model::text::{count, shell_word};
use crate::model::{GroupKind, Object};
use crate::plan::wave_name;
use crate::preview::{Cause, Consequence, Departure, Effect};

/// More siblings of one kind than this are counted, and only the first few are named.
const SIBLINGS_NAMED: usize = 5;
const SIBLINGS_SAMPLED: usize = 3;
/// No branch is drawn deeper.
const DEPTH: usize = 12;
/// The most rows under `remains`, `breaks` or `hangs`.
const ROWS_SHOWN: usize = 100;
/// How many of the kinds that could not be read are named.
const UNREAD_SHOWN: usize = 8;

pub fn page(tree: &Tree) -> Page {
    let mut children: HashMap<&str, Vec<&Departure>> = HashMap::new();
    for departure in tree.preview.going.iter().filter(|departure| !is_part_of_a_service(departure)) {
        let parent = departure.parent.as_ref().map(|parent| &*parent.uid);
        children.entry(parent.unwrap_or_default()).or_default().push(departure);
    }
    let mut text = Text { tree, children, page: Page::default() };
    text.heading();
    text.waves();
    text.goes();
    text.stays();
    text.effects();
    text.troubles();
    text.page
}

/// Kubernetes makes these for every Service, and only the JSON lists them.
fn is_part_of_a_service(departure: &Departure) -> bool {
    let is_a_slice = departure.object.kind.id.is("discovery.k8s.io", "EndpointSlice");
    departure.cause == Cause::Tie(Tie::Service) || (is_a_slice && departure.cause == Cause::Tie(Tie::OwnerReference))
}

struct Text<'a> {
    tree: &'a Tree,
    /// By the parent's UID, which is empty for what is deleted.
    children: HashMap<&'a str, Vec<&'a Departure>>,
    page: Page,
}

impl<'a> Text<'a> {
    fn heading(&mut self) {
        let tree = self.tree;
        if let Some(release) = &tree.release {
            self.page.line(format!("Helm release {} in {}: {}", release.name, release.namespace, tree.summary));
            self.page.line(format!("  {}", tree.advice));
            return;
        }
        self.page.line(format!("{} ({}): {}", tree.owner.reference(), tree.uid, tree.summary));
        for ownership in &tree.owned_by {
            let owner = &ownership.owner;
            self.page.line(match ownership.by {
                Evidence::OwnerReference => format!("  It belongs to {owner}, by an ownerReference."),
                Evidence::Policy => format!("  It belongs to {owner}, by {}.", ownership.through),
                Evidence::Tool => format!("  It belongs to the {owner}."),
            });
        }
        let standing = match tree.state {
            OwnerState::Alive => "alive",
            OwnerState::Terminating => "terminating",
            OwnerState::WaitingForFinalizer => "terminating, and waiting for another finalizer",
            OwnerState::Delayed => "terminating, and delayed",
            OwnerState::Paused => "terminating, and paused",
            OwnerState::Released => "released",
            OwnerState::Gone => "gone",
        };
        let subject = if self.is_an_owner() { "The owner" } else { "It" };
        self.page.line(format!("  {subject} is {standing}. {}", tree.advice));
        if tree.state == OwnerState::Alive
            && let Some(deadline) = tree.expires_at
        {
            self.page.line(format!("  Its deadline is {deadline:.0}."));
        }
        if let Some(hold) = &tree.expiry_hold {
            self.page.line(format!("  {hold}"));
        }
    }

    fn is_an_owner(&self) -> bool {
        self.tree.policy.is_some() || self.tree.phase.is_some() || !self.tree.plan.waves.is_empty()
    }

    fn waves(&mut self) {
        let tree = self.tree;
        if tree.plan.waves.is_empty() && self.is_an_owner() {
            let is_complete = tree.unreadable.is_empty();
            self.page.line(if is_complete { "  no dependents" } else { "  no dependent is among what could be read" });
        }
        for (wave, dependents) in &tree.plan.waves {
            self.page.line(format!("  wave {wave}{} ({})", wave_name(*wave), count(dependents.len(), "object")));
            let mut dependents: Vec<&Arc<Object>> = dependents.iter().collect();
            dependents.sort_by_cached_key(|dependent| dependent.reference());
            for dependent in dependents {
                self.page.row(&[&format!("    {}", dependent.reference()), &self.remarks(dependent)]);
                if self.is_in_a_wave(dependent) {
                    self.branch(&self.children_of(dependent), "    ", 0);
                }
            }
        }
    }

    /// Whether `object` goes as a dependent of the owner itself.
    fn is_in_a_wave(&self, object: &Object) -> bool {
        let Some(departure) = self.tree.preview.going.get(object) else { return false };
        let is_the_owners = departure.parent.as_ref().is_some_and(|parent| parent.uid == self.tree.uid);
        is_the_owners && matches!(departure.cause, Cause::Wave(_))
    }

    fn children_of(&self, parent: &Object) -> Vec<&'a Departure> {
        self.children.get(&*parent.uid).cloned().unwrap_or_default()
    }

    fn goes(&mut self) {
        let top = if self.tree.release.is_some() { "" } else { &*self.tree.uid };
        let mut departures = self.children.get(top).cloned().unwrap_or_default();
        departures.retain(|departure| !self.is_in_a_wave(&departure.object));
        if departures.is_empty() {
            return;
        }
        let size = self.size_of(&departures);
        self.page.line(format!("  goes ({size})"));
        self.branch(&departures, "  ", 0);
    }

    /// `12 objects`, with all below them, and how many of them hold data.
    fn size_of(&self, departures: &[&'a Departure]) -> String {
        let mut pending = departures.to_vec();
        let mut objects = 0;
        let mut with_data = 0;
        while let Some(departure) = pending.pop() {
            objects += 1;
            with_data += usize::from(holds_data(&departure.object.kind.id));
            pending.extend(self.children_of(&departure.object));
        }
        let objects = count(objects, "object");
        if with_data == 0 { objects } else { format!("{objects}, {with_data} with DATA") }
    }

    fn branch(&mut self, siblings: &[&'a Departure], indent: &str, depth: usize) {
        if depth == DEPTH && !siblings.is_empty() {
            self.page.line(format!("{indent}└─ {}", self.size_of(siblings)));
            return;
        }
        let mut by_kind: BTreeMap<&GroupKind, Vec<&Departure>> = BTreeMap::new();
        for sibling in siblings {
            by_kind.entry(&sibling.object.kind.id).or_default().push(sibling);
        }
        let mut left = siblings.len();
        for (kind, mut of_kind) in by_kind {
            of_kind.sort_by_key(|it| (it.object.marks.keep.is_none(), &it.object.namespace, &it.object.name));
            let named = if of_kind.len() > SIBLINGS_NAMED { SIBLINGS_SAMPLED } else { of_kind.len() };
            let (named, counted) = of_kind.split_at(named);
            for departure in named {
                left -= 1;
                let (fork, trunk) = if left == 0 { ("└─", "   ") } else { ("├─", "│  ") };
                let object = &departure.object;
                self.page.row(&[&format!("{indent}{fork} {}", object.reference()), &self.remarks(object)]);
                self.branch(&self.children_of(object), &format!("{indent}{trunk}"), depth + 1);
            }
            if !counted.is_empty() {
                left -= counted.len();
                let fork = if left == 0 { "└─" } else { "├─" };
                let size = self.size_of(counted);
                self.page.line(format!("{indent}{fork} {} more of kind {kind} ({size})", counted.len()));
            }
        }
    }

    fn remarks(&self, object: &Object) -> String {
        let mut remarks = Vec::new();
        if holds_data(&object.kind.id) {
            remarks.push("DATA".to_owned());
        }
        if let Some(mark) = object.marks.keep {
            remarks.push(format!("goes in spite of {mark}"));
        }
        let mut blockers = self.tree.blockers.iter().filter(|blocker| blocker.reason.effect() != BlockerEffect::Waits);
        match blockers.find(|blocker| blocker.object == object.reference()) {
            Some(blocker) => remarks.push(format!("blocked: {:?}", blocker.reason)),
            None if !object.is_terminating() => {}
            None if object.finalizers.is_empty() => remarks.push("terminating".to_owned()),
            None => remarks.push(format!("terminating: {}", object.finalizers.join(", "))),
        }
        remarks.join("; ")
    }

    fn stays(&mut self) {
        let tree = self.tree;
        if !tree.plan.stays.is_empty() {
            self.page.line(format!("  stays ({})", count(tree.plan.stays.len(), "object")));
            self.page.sorted(tree.plan.stays.iter().map(|(object, role)| (object.reference(), role.explanation())));
        }
        if !tree.missing.is_empty() {
            self.page.line(format!("  missing ({})", count(tree.missing.len(), "object")));
            self.page.sorted(tree.missing.iter().map(|missing| (missing.reference.clone(), missing.reason.clone())));
        }
    }

    /// What the plan and the blockers have said is not said again.
    fn effects(&mut self) {
        let tree = self.tree;
        let planned: HashSet<Name> = tree.plan.objects().map(|object| Name::of(object)).collect();
        let is_said = |consequence: &Consequence| match consequence.effect {
            Effect::Remains => planned.contains(&consequence.object),
            Effect::Hangs => tree.blockers.iter().any(|blocker| blocker.object == consequence.object.to_string()),
            Effect::Goes | Effect::Breaks => false,
        };
        for (effect, title) in [(Effect::Remains, "remains"), (Effect::Breaks, "breaks"), (Effect::Hangs, "hangs")] {
            let rows: Vec<_> =
                tree.preview.consequences.iter().filter(|it| it.effect == effect && !is_said(it)).collect();
            if !rows.is_empty() {
                self.page.line(format!("  {title} ({})", count(rows.len(), "object")));
            }
            // One reason often holds for many objects.
            let shown = &rows[..rows.len().min(ROWS_SHOWN)];
            for alike in shown.chunk_by(|one, next| one.why == next.why) {
                for Consequence { object, .. } in alike {
                    self.page.row(&[&format!("    {object}"), if holds_data(&object.kind) { "DATA" } else { "" }]);
                }
                self.page.line(format!("      {}", alike[0].why));
            }
            if rows.len() > ROWS_SHOWN {
                self.page.line(format!("    and {} more, which -o json lists", rows.len() - ROWS_SHOWN));
            }
        }
        if tree.release.is_none()
            && let Some(release) = tree.preview.going.releases().first()
        {
            let command = format!("tether tree --helm {} -n {}", shell_word(&release.name), release.namespace);
            self.page.line(format!("  A chart's crds/ carry no mark, and remain too. `{command}` names them."));
        }
    }

    fn troubles(&mut self) {
        let tree = self.tree;
        let blockers = tree.blockers.iter().map(|blocker| format!("{:?}: {}", blocker.reason, blocker.message));
        for (title, lines) in [("blockers", blockers.collect()), ("warnings", tree.events.clone())] {
            if !lines.is_empty() {
                self.page.line(format!("  {title}"));
            }
            for line in lines {
                self.page.line(format!("    {line}"));
            }
        }
        if tree.unreadable.is_empty() {
            return;
        }
        self.page.line(match &tree.only_in[..] {
            [] => "  This view is partial.".to_owned(),
            [home] => format!("  This view is partial. It has what this user may read in the namespace {home}."),
            all => {
                format!("  This view is partial. It has what this user may read in the namespaces {}.", all.join(", "))
            }
        });
        let (named, rest) = tree.unreadable.split_at(tree.unreadable.len().min(UNREAD_SHOWN));
        let mut line = format!("  could not be read: {}", named.join(", "));
        if !rest.is_empty() {
            line += &format!(" and {} more, which -o json lists", rest.len());
        }
        self.page.line(line);
    }
}
