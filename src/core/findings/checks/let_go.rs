//! An object still names the owner of a policy, which kept it or released it and is gone. It is a `Leftover`.

use crate::facts::{Facts, Sighting};
use crate::findings::{
    Candidates, Check, Class, Context, Finding, Group, Owner, Reason, Refusal, Remedy, Source, Subject, owners,
};

pub const CHECK: Check = Check { candidates: Candidates::Nominated, judge };

#[derive(Debug, thiserror::Error)]
enum Why {
    #[error("Its owner is gone, and it is kept. No later owner of that name will delete it.")]
    Kept,
    #[error("Its owner released it, and is gone. No later owner of that name will delete it.")]
    Released,
}

impl Reason for Why {
    fn class(&self) -> Class {
        Class::Leftover
    }
}

fn judge(subject: &Subject, context: &Context, facts: &Facts) -> Option<Finding> {
    let object = &subject.object;
    let let_go = context.let_go.get(&object.uid)?;
    let name = &let_go.owner;
    let is_gone = matches!(facts.object(name.id(), &name.namespace, &name.name, None), Ok(Sighting::Absent));
    if !is_gone || !owners::has_no_owner(object, context, facts) {
        return None;
    }
    let title = format!("Owner {}: gone, and these stayed on purpose", name.reference());
    let group = Group::new("leftover", &name.name, &[&name.reference()], title);
    let finding = if let_go.is_kept {
        Finding::new(object, Why::Kept, group, Remedy::ByHand(Refusal::Kept))
    } else {
        Finding::new(object, Why::Released, group, Remedy::Sweep)
    };
    let owner = Owner::Object { name: Some(name.clone()), uid: let_go.owner_uid.to_string() };
    Some(Finding { source: Source::TETHER, owner: Some(owner), ..finding })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::OwnerName;
    use crate::findings::cases::LetGo;
    use crate::findings::fixtures::*;

    #[test]
    fn what_was_released_is_left_over_while_nobody_has_it() {
        let judged = |cluster: Holding, marks: &[&str], is_kept| {
            let secret = subject("Secret/a/b", marks);
            let owner = OwnerName::of(&object("Namespace//acme", &[]));
            let let_go = [(secret.object.uid.clone(), LetGo { owner, owner_uid: "1".into(), is_kept })].into();
            words(found_in(Context { let_go, ..context() }, &cluster, &secret))
        };
        assert_eq!(judged(deployed(), &[], false), "Leftover, swept");
        assert_eq!(judged(deployed(), &[], true), "Leftover");
        assert_eq!(judged(deployed(), &HELM, false), "nothing");
        assert_eq!(judged(deployed().with("Namespace//acme", &[]), &[], false), "nothing");
    }
}
