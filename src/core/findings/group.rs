//! A group is what a person consents to: what one owner left, or one broken object.

use sha2::{Digest, Sha256};

use super::Owner;
use crate::model::Object;
use crate::model::text::hex;
use crate::other_tools::ToolMark;

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// The same in every audit of the same owner, or of the same object. People keep it in files and scripts.
    pub id: String,
    pub title: String,
    /// Whether the title names the only object in it.
    pub is_alone: bool,
    /// Whether the title gives the whole reason.
    pub explains: bool,
    /// The ID of the group of the same owner, with which a report shows this one.
    pub beside: Option<String>,
}

impl Group {
    /// The ID begins with `prefix` and `name`, and differs for each `identity`.
    pub fn new(prefix: &str, name: &str, identity: &[&str], title: String) -> Self {
        Self { id: id(prefix, name, identity), title, is_alone: false, explains: false, beside: None }
    }

    /// `state` says what has become of the owner in `mark`.
    pub fn of_mark(prefix: &str, mark: &ToolMark, state: &str) -> Self {
        let owner = &mark.owner;
        let identity = [mark.tool().id, &owner.kind.to_string(), &owner.namespace, &owner.detail];
        Self::new(prefix, &owner.name, &identity, format!("{mark}: {state}"))
    }

    /// `state` says what is wrong with `object`. `owner` is whose it is or was.
    pub fn of_object(prefix: &str, object: &Object, owner: Option<&ToolMark>, state: &str) -> Self {
        let mut name = format!("{} {}", object.kind.id.kind, object.name);
        if !object.namespace.is_empty() {
            name += &format!(" in {}", object.namespace);
        }
        if let Some(owner) = owner {
            name += &format!(", of the {owner}");
        }
        Self { is_alone: true, ..Self::new(prefix, &object.name, &[&object.uid], format!("{name}: {state}")) }
    }

    /// Its ID is the owner's UID, where that is known.
    pub fn of_owner(owner: &Owner) -> Self {
        let mut id = owner.uid().to_owned();
        let mut title = format!("Owner {owner}");
        if id.is_empty() {
            id = owner.to_string();
        } else if matches!(owner, Owner::Object { name: Some(_), .. }) {
            title += &format!(" ({id})");
        }
        Self { id, title, is_alone: false, explains: false, beside: None }
    }

    /// For what came back from a sweep's backup of this `time`. The consent that took it once does not cover it.
    pub(super) fn restored(self, time: &str) -> Self {
        let id = format!("{}-{}", self.id, hex(&Sha256::digest(time)[..2]));
        Self { id, title: format!("{}, back from a sweep's backup", self.title), ..self }
    }
}

/// One shell word that people can recognise, whatever is in `name`.
fn id(prefix: &str, name: &str, identity: &[&str]) -> String {
    let digest = Sha256::digest([&[name], identity].concat().join("\0"));
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let short: String = words.join("-").chars().take(24).collect();
    format!("{prefix}-{}-{}", short.trim_end_matches('-'), hex(&digest[..4]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_those_of_saved_audits() {
        let binding =
            Object::new(crate::model::Kind::namespace().into(), "", "dead", "b2ff0724-611e-495d-8c83-278e45997889");
        assert_eq!(Group::of_object("dead", &binding, None, "").id, "dead-dead-4720cc0c");
    }

    #[test]
    fn an_id_is_one_plain_word() {
        let one = id("dead", "a'; $(rm) \u{1b}é", &[]);
        let other = id("dead", "a rm", &[]);
        assert!(one.starts_with("dead-a-rm-") && other.starts_with("dead-a-rm-"));
        assert_ne!(one, other);
    }
}
