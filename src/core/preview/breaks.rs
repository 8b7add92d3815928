//! What stays, and refers to something that goes.

use std::collections::HashSet;

use super::{Consequence, Departure, Effect, Going, Scene, and_more, is_workload};
use crate::graph::{Name, Reference, Use};
use crate::model::Object;

/// What an object suffers without what it needs, if it suffers.
fn harm(usage: Use) -> Option<&'static str> {
    Some(match usage {
        Use::Webhook => "the API server will refuse every request that its webhook matches",
        Use::Api => "discovery will fail, and no Namespace will finish terminating",
        Use::Conversion => "its objects will be unreadable where they need a conversion",
        Use::OptionalWebhook => "its webhook will be silently off",
        Use::AdmissionPolicy => "it will silently check nothing",
        Use::Subject => "whoever can create that account again will get its rights",
        Use::Role => "it will grant nothing, and then whatever a later role of that name holds",
        Use::Mount => "no new Pod will start, and the data may be lost",
        Use::Volume => "it will be without its storage",
        Use::Account => "its token will stop working, and no new Pod will start",
        Use::Config => "no new container will start",
        Use::Backend => "its requests will fail",
        Use::Certificate => "it will have no certificate to serve",
        Use::Class => "nothing new will be made or served for it",
        Use::ScaleTarget => "it will have nothing to scale",
        Use::Node => "the volume will stay attached to a Node that is gone",
        // A volume without its claim remains.
        Use::Claim | Use::OptionalConfig => return None,
    })
}

impl Scene {
    /// The worst first.
    pub(super) fn breaks(&self, going: &Going) -> impl Iterator<Item = Consequence> {
        let mut broken = Vec::new();
        for object in self.graph.objects().filter(|object| !going.has(object) && !is_intermediate(object)) {
            let mut losses = Vec::new();
            for Reference { usage, to } in self.graph.references(object) {
                if let (Some(harm), Some(loss)) = (harm(*usage), self.loss_of(to, going)) {
                    losses.push((*usage, harm, to, loss));
                }
            }
            let Some((usage, harm, to, loss)) = losses.first() else { continue };
            let lost: HashSet<&Name> = losses.iter().map(|(_, _, to, _)| *to).collect();
            let mut what = to.to_string();
            if !to.is(&loss.object) {
                what = format!("{}, which serves {to}", loss.object.reference());
            }
            let why = format!("{harm}: it loses {}", and_more(what, lost.len()));
            broken.push((*usage, Consequence::new(object, Effect::Breaks, why)));
        }
        broken.sort_by(|(one_use, one), (other_use, other)| (one_use, &one.object).cmp(&(other_use, &other.object)));
        broken.into_iter().map(|(_, consequence)| consequence)
    }

    /// What goes and leaves `name` useless: that object, or the last workload behind that Service.
    pub(super) fn loss_of<'a>(&self, name: &Name, going: &'a Going) -> Option<&'a Departure> {
        if let Some(departure) = going.named(name) {
            return Some(departure);
        }
        let selector = self.selectors.get(name)?;
        let servers = self.workloads.values().filter(|workload| workload.serves(&name.namespace, selector));
        let servers: Vec<&Object> = servers.map(|workload| &*workload.object).collect();
        if servers.iter().any(|server| !going.has(server)) {
            return None;
        }
        let topmost = servers.into_iter().min_by_key(|server| (server.controller().is_some(), &server.name))?;
        going.get(topmost)
    }
}

/// A Deployment's ReplicaSets say nothing that it and its Pods do not, and the old ones are not in use.
fn is_intermediate(object: &Object) -> bool {
    is_workload(&object.kind.id) && !object.kind.id.is("", "Pod") && object.controller().is_some()
}
