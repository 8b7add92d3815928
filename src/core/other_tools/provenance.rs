//! Whether another tool's mark may permit a delete: that tool wrote it, and nobody has taken the object over since.
//!
//! Charts write Helm's marks themselves, people and hubs copy objects, and tools adopt what others installed. A mark that
//! is distrusted still forbids a delete while its owner lives.

use std::fmt;

use super::{Owner, TOOLS, Tool, ToolMark, argo, helm, possible_marks};
use crate::model::text::clip;
use crate::model::{Object, OwnerLink, Writer};

/// Why a mark permits no delete.
#[derive(Clone, Debug, PartialEq)]
pub enum Distrust {
    /// `manager` is `None` if managedFields name no writer of the key.
    WrittenByAnother {
        tool: &'static str,
        key: String,
        manager: Option<String>,
    },
    TakenOver {
        tool: &'static str,
        manager: String,
    },
}

impl fmt::Display for Distrust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrittenByAnother { tool, key, manager: Some(manager) } => {
                write!(f, "{} wrote its mark {key}, and {tool} did not", clip(manager, 80))
            }
            Self::WrittenByAnother { tool, key, manager: None } => {
                write!(f, "its managedFields do not show that {tool} wrote its mark {key}")
            }
            Self::TakenOver { tool, manager } => write!(f, "{} has taken it over from {tool}", clip(manager, 80)),
        }
    }
}

/// The one of `marks`, which are all of `object`'s, whose gone owner would permit a delete. Of several it is the one that
/// was written last. `None` if no mark is decisive.
pub fn trusted_mark<'a>(object: &Object, marks: &'a [ToolMark]) -> Option<Result<&'a ToolMark, Distrust>> {
    let mut best: Option<(&ToolMark, usize)> = None;
    let mut distrust = None;
    for mark in marks.iter().filter(|mark| mark.is_decisive) {
        match check(object, mark.tool(), &keys_of(object, mark), marks) {
            Ok(order) if best.is_none_or(|(_, best)| order > best) => best = Some((mark, order)),
            Ok(_) => {}
            Err(why) => distrust = distrust.or(Some(why)),
        }
    }
    best.map(|(mark, _)| Ok(mark)).or(distrust.map(Err))
}

/// Why the name that `link` reads from `object` permits no delete, if it is part of a tool's mark.
pub fn distrust_of_link(object: &Object, link: &OwnerLink) -> Option<Distrust> {
    TOOLS.iter().find_map(|tool| {
        let keys: Vec<&str> = tool.keys.iter().copied().filter(|key| link.reads(key)).collect();
        if keys.is_empty() {
            return None;
        }
        check(object, tool, &keys, &possible_marks(object)).err()
    })
}

/// Whether Helm, Argo CD or Flux wrote `key`. They write what was declared, and pass no label on as a controller does.
pub fn was_deployed(object: &Object, key: &str) -> bool {
    object.writers.of_key(key).any(|writer| {
        helm::is_a_manager(writer) || writer.manager.starts_with("argocd") || &*writer.manager == "kustomize-controller"
    })
}

/// The Helm release of which `object` is a record, if it is one.
pub fn release_of_record(object: &Object) -> Option<ToolMark> {
    let is_a_store = object.kind.id.is("", "Secret") || object.kind.id.is("", "ConfigMap");
    if !is_a_store || object.labels.get("owner") != Some("helm") {
        return None;
    }
    let release = Owner::new("", "release", &object.namespace, object.labels.get("name")?)?;
    let tool = TOOLS.iter().position(|tool| tool.id == helm::HELM.id)?;
    Some(ToolMark { tool, owner: release, is_decisive: true })
}

fn keys_of<'a>(object: &'a Object, mark: &ToolMark) -> Vec<&'a str> {
    if argo::TrackingLabels::gave(mark) {
        return argo::tracking_keys(object, &mark.owner);
    }
    let is_present = |key: &&str| object.labels.get(key).or(object.annotations.get(key)).is_some();
    mark.keys().iter().copied().filter(is_present).collect()
}

/// Returns the place of the mark's last writer in the order of all writers.
fn check(object: &Object, tool: &'static Tool, keys: &[&str], marks: &[ToolMark]) -> Result<usize, Distrust> {
    if object.writers.are_unknown() {
        return Ok(0);
    }
    let authors = authors(object, tool, keys)?;
    let is_own = |writer: &Writer| authors.iter().any(|author| are_one_tool(author, writer));
    let last_write = object.writers.iter().filter(|writer| is_own(writer)).map(|writer| writer.order).max();
    let last_write = last_write.unwrap_or_default();
    // Times have whole seconds, so a write in the same second may have come later.
    let later = object.writers.iter().filter(|writer| writer.order >= last_write && !is_own(writer));
    for taker in later.filter(|writer| takes_over(writer, &authors)) {
        if !left_a_valid_mark(object, taker, marks) {
            return Err(Distrust::TakenOver { tool: tool.name, manager: taker.manager.to_string() });
        }
    }
    Ok(last_write)
}

/// The managers of `tool` that wrote `keys`, provided that each key has one.
fn authors<'a>(object: &'a Object, tool: &'static Tool, keys: &[&str]) -> Result<Vec<&'a Writer>, Distrust> {
    let mut authors = Vec::new();
    for key in keys {
        let before = authors.len();
        authors.extend(object.writers.of_key(key).filter(|writer| (tool.is_a_manager)(writer)));
        if authors.len() == before {
            let manager = object.writers.of_key(key).next().map(|writer| writer.manager.to_string());
            return Err(Distrust::WrittenByAnother { tool: tool.name, key: (*key).to_owned(), manager });
        }
    }
    Ok(authors)
}

fn takes_over(writer: &Writer, authors: &[&Writer]) -> bool {
    if &*writer.manager == "clusterrole-aggregation-controller" {
        return false;
    }
    let shares_a_field = authors.iter().any(|author| writer.shares_a_field_with(author));
    writer.wrote_last_applied() || (writer.is_apply && (writer.wrote_a_label() || shares_a_field))
}

fn left_a_valid_mark(object: &Object, taker: &Writer, marks: &[ToolMark]) -> bool {
    marks.iter().filter(|mark| mark.is_decisive).any(|mark| {
        let authors = authors(object, mark.tool(), &keys_of(object, mark)).unwrap_or_default();
        authors.iter().any(|author| are_one_tool(author, taker))
    })
}

/// A tool's managers begin with the same word, as `argocd` and `argocd-controller` do.
fn are_one_tool(one: &Writer, other: &Writer) -> bool {
    let first_word = |writer: &Writer| {
        writer.manager.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default().to_ascii_lowercase()
    };
    first_word(one) == first_word(other) || (helm::is_a_manager(one) && helm::is_a_manager(other))
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{object, written};
    use super::super::marks;
    use super::*;

    const HELM: [&str; 3] =
        ["app.kubernetes.io/managed-by=Helm", "@meta.helm.sh/release-name=web", "@meta.helm.sh/release-namespace=shop"];
    const TRACKED: &str = "@argocd.argoproj.io/tracking-id=app:/ConfigMap:ns/x";
    const APPLIED: &str = "@kubectl.kubernetes.io/last-applied-configuration={}";

    /// The trusted tool, or why there is none, after these writes in this order.
    fn verdict(writes: &[(&str, &[&str])]) -> String {
        let words: Vec<&str> = writes.iter().flat_map(|(_, words)| words.iter().copied()).collect();
        let object = written(object("ConfigMap/ns/x", &words), writes);
        match trusted_mark(&object, &marks(&object)).unwrap() {
            Ok(mark) => mark.tool().id.to_owned(),
            Err(Distrust::WrittenByAnother { .. }) => "copied".to_owned(),
            Err(Distrust::TakenOver { .. }) => "taken".to_owned(),
        }
    }

    #[test]
    fn only_the_tool_itself_makes_its_mark() {
        for manager in ["helm", "terraform-provider-helm_v3", "pulumi-kubernetes-1a", "fleetagent", "Helm"] {
            assert_eq!(verdict(&[(manager, &HELM)]), "helm", "{manager}");
        }
        for manager in ["kubectl-client-side-apply", "karmada-controller-manager", "argocd-controller"] {
            assert_eq!(verdict(&[(manager, &HELM)]), "copied", "{manager}");
        }
        assert_eq!(verdict(&[("helm", &HELM[..2]), ("kubectl-annotate", &HELM[2..])]), "copied");
        assert_eq!(verdict(&[("anything", &[TRACKED])]), "argocd");
        assert_eq!(verdict(&[("kubectl-create", &[TRACKED])]), "copied");
        assert_eq!(verdict(&[("kubectl-client-side-apply", &["applyset.kubernetes.io/part-of=a"])]), "applyset");
        let unmanaged = object("ConfigMap/ns/x", &HELM);
        assert!(trusted_mark(&unmanaged, &marks(&unmanaged)).unwrap().is_ok());
    }

    #[test]
    fn a_later_apply_of_another_tool_takes_the_object_over() {
        assert_eq!(verdict(&[("helm", &HELM), ("kubectl-client-side-apply", &[APPLIED])]), "taken");
        assert_eq!(verdict(&[("helm", &HELM), ("apply:newcomer", &["tier=web"])]), "taken");
        assert_eq!(verdict(&[("kubectl-client-side-apply", &[APPLIED]), ("helm", &HELM)]), "helm");
        assert_eq!(verdict(&[("helm", &HELM), ("kubectl-label", &["tier=web"])]), "helm");
        assert_eq!(verdict(&[("helm", &HELM), ("apply:reloader", &["@reloaded=1"])]), "helm");
        assert_eq!(verdict(&[("argocd", &[TRACKED]), ("argocd-controller", &[APPLIED])]), "argocd");
    }

    #[test]
    fn the_valid_mark_of_the_taker_decides() {
        let by_argo: (&str, &[&str]) = ("argocd-controller", &[TRACKED, APPLIED]);
        assert_eq!(verdict(&[("helm", &HELM), by_argo]), "argocd");
        assert_eq!(verdict(&[("helm", &HELM), by_argo, ("apply:newcomer", &["tier=web"])]), "taken");
    }
}
