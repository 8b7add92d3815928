//! The cluster in the terms of the manual. Nothing here comes from the program.

use crate::clock::Ms;

/// Stands for a UID. Each new object gets the next.
pub type Id = usize;

pub const DELAY: Ms = 4000;
pub const GRACE: Ms = 3000;
pub const SWEEP_INTERVAL: Ms = 5000;
pub const SWEEP_LIMIT: usize = 3;
/// The settings of a policy that expires, and what `tether extend` asks for.
pub const LIFETIME: Ms = 9000;
pub const NOTICE: Ms = 3000;
pub const EXTENSION: Ms = 12_000;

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
    RoleBinding,
    PersistentVolumeClaim,
    Pod,
}

/// Each has a policy of its own.
pub const OWNER_KINDS: [Kind; 3] = [Kind::Tenant, Kind::Team, Kind::Namespace];

impl Kind {
    pub fn is_custom(self) -> bool {
        matches!(self, Self::Tenant | Self::Team | Self::Widget)
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Team | Self::Namespace)
    }

    pub fn cannot_be_made_again(self) -> bool {
        matches!(self, Self::Namespace | Self::PersistentVolumeClaim)
    }

    /// Whether `sweep --findings` takes it only with `--include-data`.
    pub fn may_hold_data(self) -> bool {
        self.is_custom() || matches!(self, Self::Namespace | Self::Secret | Self::PersistentVolumeClaim)
    }
}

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
    /// It grants `Role`.
    Binding,
    Claim,
    /// It is ready, and has mounted `Claim`.
    Pod,
    /// Helm's record of a release.
    Release,
    ReleaseInPreview,
}

pub const NAMES: [Name; 17] = {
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
        Binding,
        Claim,
        Pod,
        Release,
        ReleaseInPreview,
    ]
};
pub const OWNERS: &[Name] = NAMES.split_at(5).0;
pub const RELEASES: &[Name] = NAMES.split_at(15).1;
/// Those that are neither owners nor Helm's records.
pub const PLAIN: &[Name] = NAMES.split_at(15).0.split_at(5).1;

impl Name {
    pub fn kind(self) -> Kind {
        match self {
            Self::TenantA | Self::TenantInWork => Kind::Tenant,
            Self::Team => Kind::Team,
            Self::Work | Self::Preview => Kind::Namespace,
            Self::Widget | Self::WidgetInWork => Kind::Widget,
            Self::ConfigMap | Self::ConfigMapInWork => Kind::ConfigMap,
            Self::Secret | Self::SecretInPreview | Self::Release | Self::ReleaseInPreview => Kind::Secret,
            Self::Role => Kind::Role,
            Self::Binding => Kind::RoleBinding,
            Self::Claim => Kind::PersistentVolumeClaim,
            Self::Pod => Kind::Pod,
        }
    }

    /// Its Namespace, unless that is one that is always there.
    pub fn home(self) -> Option<Name> {
        match self {
            Self::TenantInWork | Self::WidgetInWork | Self::ConfigMapInWork => Some(Self::Work),
            Self::SecretInPreview | Self::ReleaseInPreview => Some(Self::Preview),
            _ => None,
        }
    }

    pub fn can_own(self) -> bool {
        OWNERS.contains(&self)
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
    pub id: Id,
    pub controls: bool,
}

/// Who created an object, as its managedFields show it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Author {
    #[default]
    Operator,
    Person,
    /// `kubectl expose`, which copies the labels of another object.
    Expose,
}

/// Who wrote Helm's mark on an object, as its managedFields show it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writer {
    Helm,
    /// The object has no managedFields.
    Unrecorded,
    Kubectl,
    /// Helm did, and another tool has applied the object since.
    TakenOver,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HelmMark {
    pub release: Name,
    pub writer: Writer,
}

/// The value of an owner's annotation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expires {
    At(Ms),
    Never,
    Unreadable,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Thing {
    pub id: Id,
    pub created: Ms,
    pub deleted: Option<Ms>,
    pub author: Author,
    /// It has kube-tether's finalizer.
    pub finalized: bool,
    /// It has another controller's.
    pub held: bool,
    /// Admission does not let kube-tether delete it.
    pub locked: bool,
    /// The UID in each policy's label.
    pub labels: [Option<Id>; OWNER_KINDS.len()],
    /// The owner that it names by name.
    pub names: Option<Name>,
    pub helm: Option<HelmMark>,
    pub stamp: Stamp,
    /// Which of the keep marks it has.
    pub keep: Option<usize>,
    pub parent: Option<Parent>,
    pub replica: bool,
    /// Which Velero restore made it.
    pub restore: Option<u8>,
    pub adopted: bool,
    /// It matches the selector of its kind's policy.
    pub selected: bool,
    pub keep_dependents: bool,
    pub expires: Option<Expires>,
    pub skip_delay: bool,
    pub delete_contents: bool,
}

impl Thing {
    pub fn is_terminating(&self) -> bool {
        self.deleted.is_some()
    }

    /// Who created it, if it has managedFields.
    pub fn known_author(&self) -> Option<Author> {
        if self.helm.is_some_and(|mark| mark.writer == Writer::Unrecorded) { None } else { Some(self.author) }
    }

    /// The release that it is of, if Helm's mark on it can be trusted.
    pub fn trusted_release(&self) -> Option<Name> {
        let mark = self.helm?;
        if matches!(mark.writer, Writer::Helm | Writer::Unrecorded) { Some(mark.release) } else { None }
    }

    /// Controllers copy other tools' keep marks to their children.
    pub fn is_surely_kept(&self) -> bool {
        self.keep.is_some() && !self.has_a_controller()
    }

    /// Whether it has no mark and no tie at all, beside those that name an owner.
    pub fn is_plain(&self) -> bool {
        let Self { id, created, labels, names, helm, author, stamp, .. } = *self;
        let is_an_original = author != Author::Expose && stamp != Stamp::Foreign;
        is_an_original && *self == Self { id, created, labels, names, helm, author, stamp, ..Self::default() }
    }

    pub fn has_a_controller(&self) -> bool {
        self.parent.is_some_and(|parent| parent.controls)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Policy {
    pub is_deleted: bool,
    pub reports: bool,
    pub delays: bool,
    pub needs_stamp: bool,
    pub ignores_names: bool,
    pub starts_at_once: bool,
    pub expires: bool,
    /// Its status says that an admission rule guards its marks.
    pub is_guarded: bool,
}

impl Policy {
    pub fn is_enforced(&self) -> bool {
        !self.is_deleted && !self.reports
    }
}

#[derive(Clone, Copy, Default)]
pub struct World {
    pub things: [Option<Thing>; NAMES.len()],
    pub policies: [Policy; OWNER_KINDS.len()],
    /// A second policy for the Namespaces reads Helm's mark. It is deleted and turned to `Report` with the first.
    pub reads_helm: bool,
    pub helm_is_guarded: bool,
    pub is_paused: bool,
    /// A Safeguard protects the Namespace `Work`.
    pub protects_work: bool,
    /// Someone has deleted the admission rule that guards the policies' marks.
    pub lacks_the_rule: bool,
}

impl World {
    pub fn get(&self, name: Name) -> Option<&Thing> {
        self.things[name as usize].as_ref()
    }

    pub fn find(&self, name: Name, id: Id) -> Option<&Thing> {
        self.get(name).filter(|thing| thing.id == id)
    }

    pub fn all(&self) -> impl Iterator<Item = (Name, &Thing)> {
        NAMES.into_iter().filter_map(|name| Some((name, self.get(name)?)))
    }

    pub fn contents(&self, namespace: Name) -> impl Iterator<Item = (Name, &Thing)> {
        self.all().filter(move |(name, _)| name.home() == Some(namespace))
    }

    /// What hangs from the object by ownerReferences, and is not terminating yet.
    pub fn descendants(&self, ancestor: &Thing) -> Vec<(Name, &Thing)> {
        let mut found = Vec::new();
        let mut parents = vec![ancestor.id];
        while let Some(id) = parents.pop() {
            for (name, child) in self.all() {
                if child.parent.is_some_and(|to| to.id == id) && child.id != ancestor.id && !child.is_terminating() {
                    found.push((name, child));
                    parents.push(child.id);
                }
            }
        }
        found
    }

    /// The owner that the Helm policy reads from the object's mark, whoever wrote that.
    pub fn named_by_helm(&self, thing: &Thing) -> Option<Name> {
        if self.reads_helm { thing.helm?.release.home() } else { None }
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

    /// The default label needs no guard, so only a mapping does under the Tenants' policy.
    pub fn lacks_its_guard(&self, owner: Name) -> bool {
        let policy = self.policy(owner);
        let needs_none = owner.kind() == Kind::Tenant && policy.ignores_names;
        !policy.is_guarded && !needs_none
    }

    pub fn lacks_any_guard(&self, owner: Name) -> bool {
        self.lacks_its_guard(owner) || (self.reads_helm && !self.helm_is_guarded && owner.kind() == Kind::Namespace)
    }
}
