//! How often the histories got to each situation.

macro_rules! counts {
    ($($name:ident = $text:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Count { $($name,)* }
        const TEXTS: &[&str] = &[$($text,)*];
    };
}

counts! {
    Histories = "histories",
    Deletes = "deletes",
    DeletesByName = "deletes by name",
    DeletesByAReusedName = "deletes by a name that an earlier owner had",
    DeletesByHelmsMark = "deletes by a policy that reads Helm's mark",
    DeletesOfStragglers = "deletes of what came after its owner's end",
    DeletesOfNamespaces = "deletes of Namespaces",
    DeletesOfRestored = "deletes of restored objects",
    DeletesAfterADelay = "deletes after a delay",
    DeletesBySweep = "deletes by the periodic sweep",
    DeletesByManualSweep = "deletes by `tether sweep`",
    DeletesByUid = "deletes by `tether sweep --uid`",
    DeletesOfUnknown = "deletes by `tether sweep --unknown`",
    DeletesOfAbandoned = "deletes by `tether sweep --findings` of what Helm left",
    DeletesOfDeadBindings = "deletes by `tether sweep --findings` of a dead binding",
    DeletesUnderAWrongClock = "deletes under a wrong clock",
    Expiries = "owners that expired",
    Extensions = "extensions by `tether extend`",
    HeldByTheLimit = "owners that the sweep's limit held back",
    Unlabellings = "labels taken off kept objects",
    Conclusions = "cleanups that ended",
    Cycles = "dependents left terminating in a cycle",
    Releases = "releases by a person",
    ReleasesByPolicy = "finalizers taken off without a cleanup",
    ExpiredRecords = "records that expired",
    Waiting = "owners that gave a true reason to wait",
    Ambushes = "writes held up while the history went on",
    Conflicts = "writes that met a changed object",
    CrashesInACleanup = "crashes during a cleanup",
    FailedRequests = "failed requests",
}

#[derive(Clone, Copy, Default)]
pub struct Counts([u64; TEXTS.len()]);

impl Counts {
    pub fn one(&mut self, what: Count) {
        self.0[what as usize] += 1;
    }

    pub fn add(&mut self, more: &Self) {
        self.0.iter_mut().zip(more.0).for_each(|(count, more)| *count += more);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
        TEXTS.iter().copied().zip(self.0)
    }
}
