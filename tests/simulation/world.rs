//! The cluster in the terms of the manual. Nothing here comes from the core.

/// Simulated time.
pub type Ms = u64;
/// Stands for a UID. Each new object gets the next.
pub type Id = usize;
/// The most objects in one history, so that a set of them fits a `u64`.
pub const IDS: usize = 64;

pub const DELAY: Ms = 4000;
pub const GRACE: Ms = 3000;

/// The first three can be owners, and each has a policy of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Tenant,
    Team,
    Namespace,
    /// A custom resource, which goes in an early wave.
    Widget,
    ConfigMap,
    Secret,
    /// It grants more than the collector has, which can therefore delete it but not change it.
    Role,
}

pub const KINDS: [Kind; 7] =
    [Kind::Tenant, Kind::Team, Kind::Namespace, Kind::Widget, Kind::ConfigMap, Kind::Secret, Kind::Role];

/// A name. There are few, so that each is used again and again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Name {
    TenantA,
    TenantInWork,
    Team,
    Work,
    Preview,
    Widget,
    WidgetInWork,
    ConfigMap,
    ConfigMapInWork,
    Secret,
    SecretInPreview,
    Role,
}

/// The names of owners come first.
pub const NAMES: [Name; 12] = {
    use Name::*;
    [
        TenantA,
        TenantInWork,
        Team,
        Work,
        Preview,
        Widget,
        WidgetInWork,
        ConfigMap,
        ConfigMapInWork,
        Secret,
        SecretInPreview,
        Role,
    ]
};
pub const OWNERS: usize = 5;

impl Name {
    pub fn kind(self) -> Kind {
        match self {
            Self::TenantA | Self::TenantInWork => Kind::Tenant,
            Self::Team => Kind::Team,
            Self::Work | Self::Preview => Kind::Namespace,
            Self::Widget | Self::WidgetInWork => Kind::Widget,
            Self::ConfigMap | Self::ConfigMapInWork => Kind::ConfigMap,
            Self::Secret | Self::SecretInPreview => Kind::Secret,
            Self::Role => Kind::Role,
        }
    }

    /// Its Namespace, unless that is one that is always there.
    pub fn home(self) -> Option<Name> {
        match self {
            Self::TenantInWork | Self::WidgetInWork | Self::ConfigMapInWork => Some(Self::Work),
            Self::SecretInPreview => Some(Self::Preview),
            _ => None,
        }
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self.kind(), Kind::Team | Kind::Namespace)
    }

    pub fn can_own(self) -> bool {
        (self as usize) < OWNERS
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stamp {
    #[default]
    None,
    Own,
    Foreign,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parent {
    pub name: Name,
    pub id: u8,
    pub controls: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Thing {
    pub id: u8,
    pub version: u32,
    pub created: Ms,
    pub deleted: Option<Ms>,
    /// It has kube-tether's finalizer.
    pub finalized: bool,
    /// It has another controller's.
    pub held: bool,
    /// Admission does not let the collector delete it.
    pub locked: bool,
    /// The UID in each policy's label.
    pub labels: [Option<u8>; 3],
    /// The owner that it names by name.
    pub names: Option<Name>,
    pub stamp: Stamp,
    /// Which of the keep marks it has.
    pub keep: Option<u8>,
    pub parent: Option<Parent>,
    pub replica: bool,
    /// Which Velero restore made it.
    pub restore: Option<u8>,
    pub adopted: bool,
    /// It matches the selector of its kind's policy.
    pub selected: bool,
    pub keep_dependents: bool,
    pub skip_delay: bool,
    pub delete_contents: bool,
}

impl Thing {
    pub fn id(&self) -> Id {
        self.id.into()
    }

    pub fn is_terminating(&self) -> bool {
        self.deleted.is_some()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Policy {
    pub is_deleted: bool,
    pub reports: bool,
    pub delays: bool,
    pub needs_stamp: bool,
    pub ignores_names: bool,
    pub starts_at_once: bool,
    pub is_unguarded: bool,
}

impl Policy {
    pub fn is_enforced(&self) -> bool {
        !self.is_deleted && !self.reports
    }
}

#[derive(Clone, Copy, Default)]
pub struct World {
    pub things: [Option<Thing>; NAMES.len()],
    pub policies: [Policy; 3],
    pub is_paused: bool,
    /// A Safeguard protects the Namespace `Work`.
    pub protects_work: bool,
}

impl World {
    pub fn get(&self, name: Name) -> Option<&Thing> {
        self.things[name as usize].as_ref()
    }

    pub fn find(&self, name: Name, id: impl Into<Id>) -> Option<&Thing> {
        self.get(name).filter(|thing| thing.id() == id.into())
    }

    pub fn all(&self) -> impl Iterator<Item = (Name, &Thing)> {
        NAMES.into_iter().filter_map(|name| Some((name, self.get(name)?)))
    }

    pub fn contents(&self, namespace: Name) -> impl Iterator<Item = (Name, &Thing)> {
        self.all().filter(move |(name, _)| name.home() == Some(namespace))
    }

    pub fn policy(&self, owner: Name) -> &Policy {
        &self.policies[owner.kind() as usize]
    }

    pub fn protects(&self, name: Name) -> bool {
        self.protects_work && name == Name::Work
    }

    /// Whether a policy makes an owner of it.
    pub fn governs(&self, name: Name, thing: &Thing) -> bool {
        name.can_own() && thing.selected && !self.policy(name).is_deleted && !self.protects(name)
    }
}
