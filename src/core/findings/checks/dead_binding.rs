//! A binding has lost its role, or all of its subjects.

use crate::facts::Facts;
use crate::findings::dead::{self, Verdict};
use crate::findings::{Candidates, Check, Dead, Subject};
use crate::graph::{Use, items, text};
use crate::model::RBAC;

pub const CHECK: Check = Check {
    candidates: Candidates::Kinds {
        kinds: &[(RBAC, "RoleBinding"), (RBAC, "ClusterRoleBinding")],
        fields: &["/roleRef", "/subjects"],
    },
    judge: |subject, context, facts| dead::finding(subject, binding(subject, facts), context, facts),
};

/// One proof outweighs a doubt about the other.
fn binding(binding: &Subject, facts: &Facts) -> Verdict {
    match (without_role(binding, facts), without_accounts(binding, facts)) {
        (Ok(Some(dead)), _) | (_, Ok(Some(dead))) => Ok(Some(dead)),
        (Err(why), _) | (_, Err(why)) => Err(why),
        (Ok(None), Ok(None)) => Ok(None),
    }
}

fn without_role(binding: &Subject, facts: &Facts) -> Verdict {
    let missing = dead::absent(&dead::named(binding, Use::Role), facts)?;
    Ok(Dead::without(
        missing,
        "the binding grants nothing now, and will grant whatever a later role of that name holds.",
    ))
}

/// A User or a Group cannot be checked.
fn without_accounts(binding: &Subject, facts: &Facts) -> Verdict {
    let body = binding.body.parse();
    if items(&body["subjects"]).iter().any(|subject| subject["kind"] != "ServiceAccount") {
        return Ok(None);
    }
    let missing = dead::all_absent(dead::named(binding, Use::Subject), facts)?;
    let role = &body["roleRef"];
    let harm = format!(
        "whoever can create such an account gets the rights of the {} {}. An account that is only impersonated need not exist.",
        text(&role["kind"]),
        text(&role["name"])
    );
    Ok(Dead::without(missing, &harm))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::findings::fixtures::*;

    fn cluster() -> Holding {
        let roles = Holding::default().with(&format!("Role.{RBAC}/a/up"), &[]);
        roles.with(&format!("ClusterRole.{RBAC}//view"), &[]).with("ServiceAccount/a/up", &[])
    }

    fn bound(role: &str, subjects: Value) -> Subject {
        let (kind, name) = role.split_once('/').unwrap();
        let body = json!({"roleRef": {"kind": kind, "name": name}, "subjects": subjects});
        whole(&format!("RoleBinding.{RBAC}/a/b"), &[], body)
    }

    #[test]
    fn a_binding_is_dead_without_its_role_or_without_all_of_its_accounts() {
        let account = |name: &str| json!({"kind": "ServiceAccount", "name": name});
        let dead = "DeadReference, swept";
        for (binding, expected) in [
            (bound("Role/up", json!([account("up"), account("down")])), "nothing"),
            (bound("ClusterRole/view", json!([{"kind": "User", "name": "ann"}, account("down")])), "nothing"),
            (bound("ClusterRole/view", json!([])), "nothing"),
            (bound("ClusterRole/up", json!([account("up")])), dead),
            (bound("Role/up", json!([account("down"), account("gone")])), dead),
            (bound("Role/up", json!([{"kind": "ServiceAccount", "namespace": "other", "name": "up"}])), dead),
        ] {
            assert_eq!(verdict(&cluster(), &binding), expected, "{:?}", binding.body);
        }
        let unused = bound("Role/up", json!([account("down")]));
        assert_eq!(verdict(&cluster().refusing("ServiceAccount"), &unused), "Unverified");
        assert_eq!(verdict(&cluster().refusing("Role"), &unused), dead);
    }
}
