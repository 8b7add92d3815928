//! Bounds how many owners are worked on at once, so that a backlog costs little memory and delays no newcomer.
//!
//! An owner holds a place only while it works. Whenever it waits, it gives the place back, and then queues again.
//!
//! | Lane | Whom it takes | In what order |
//! |---|---|---|
//! | `Prompt` | any owner that has a rank | the highest rank first |
//! | `Starting` | owners whose work begins | first come, first served |
//! | `Resuming` | owners whose wait has ended | first come, first served |
//!
//! The last two are the *backlog*. In the queues for requests and for deletes, all of it counts as one caller.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use tokio::sync::{Notify, oneshot};

/// When an owner last came to need work. Without one, it never takes a prompt place.
pub type Rank = Option<Timestamp>;

/// Tells an owner's rank at present.
pub type Ranking = Arc<dyn Fn() -> Rank + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    Prompt,
    Starting,
    Resuming,
}

impl Lane {
    /// Those who work at the same time share their lists, so fewer places would cost the API server more.
    fn places(self) -> usize {
        match self {
            Self::Prompt => 32,
            Self::Starting => 480,
            Self::Resuming => 256,
        }
    }
}

/// The lane in which an owner queues, and its number there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Ticket {
    is_resuming: bool,
    number: u64,
}

struct Waiter {
    rank: Rank,
    admit: oneshot::Sender<Lane>,
}

#[derive(Default)]
struct Queue {
    issued: u64,
    waiting: BTreeMap<Ticket, Waiter>,
    by_rank: BTreeSet<(Timestamp, Ticket)>,
    /// For each lane.
    holders: [HashSet<Ticket>; 3],
}

impl Queue {
    fn enter(&mut self, ticket: Ticket, waiter: Waiter) {
        if let Some(rank) = waiter.rank {
            self.by_rank.insert((rank, ticket));
        }
        self.waiting.insert(ticket, waiter);
    }

    fn leave(&mut self, ticket: Ticket) -> Option<Waiter> {
        let waiter = self.waiting.remove(&ticket)?;
        if let Some(rank) = waiter.rank {
            self.by_rank.remove(&(rank, ticket));
        }
        Some(waiter)
    }

    fn next_for(&self, lane: Lane) -> Option<Ticket> {
        if lane == Lane::Prompt {
            return self.by_rank.last().map(|(_, ticket)| *ticket);
        }
        let is_resuming = lane == Lane::Resuming;
        let of_the_lane = Ticket { is_resuming, number: 0 }..Ticket { is_resuming, number: u64::MAX };
        self.waiting.range(of_the_lane).next().map(|(ticket, _)| *ticket)
    }

    fn fill_free_places(&mut self) {
        for lane in [Lane::Prompt, Lane::Starting, Lane::Resuming] {
            while self.holders[lane as usize].len() < lane.places()
                && let Some(ticket) = self.next_for(lane)
                && let Some(waiter) = self.leave(ticket)
            {
                self.holders[lane as usize].insert(ticket);
                let _ = waiter.admit.send(lane);
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Places(Arc<Mutex<Queue>>);

/// A place, or the claim to one. Dropping it gives up either.
pub struct Place {
    places: Places,
    ticket: Ticket,
    lane: Option<Lane>,
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut queue = self.places.queue();
        queue.leave(self.ticket);
        for holders in &mut queue.holders {
            holders.remove(&self.ticket);
        }
        queue.fill_free_places();
    }
}

/// What the task of an owner knows of its place.
struct Tenure {
    places: Places,
    ranking: Ranking,
    place: RefCell<Option<Place>>,
}

tokio::task_local! {
    static TENURE: Tenure;
}

impl Places {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn claim(&self, is_resuming: bool, rank: Rank) -> (Place, oneshot::Receiver<Lane>) {
        let (admit, admitted) = oneshot::channel();
        let mut queue = self.queue();
        queue.issued += 1;
        let ticket = Ticket { is_resuming, number: queue.issued };
        queue.enter(ticket, Waiter { rank, admit });
        queue.fill_free_places();
        (Place { places: self.clone(), ticket, lane: None }, admitted)
    }

    /// Waits for a place in which to begin. `changed` is notified when the owner's rank may have changed.
    pub async fn take(&self, ranking: &Ranking, changed: &Notify) -> Place {
        let (mut place, mut admitted) = self.claim(false, ranking());
        loop {
            tokio::select! {
                biased;
                lane = &mut admitted => {
                    place.lane = lane.ok();
                    return place;
                }
                () = changed.notified() => place.set_rank(ranking()),
            }
        }
    }
}

impl Place {
    fn set_rank(&self, rank: Rank) {
        let mut queue = self.places.queue();
        if let Some(waiter) = queue.leave(self.ticket) {
            queue.enter(self.ticket, Waiter { rank, ..waiter });
            queue.fill_free_places();
        }
    }

    /// Holds the place while `work` runs, except in the waits that `work` passes to [`without_a_place`].
    pub fn during<F: Future>(self, ranking: Ranking, work: F) -> impl Future<Output = F::Output> {
        let tenure = Tenure { places: self.places.clone(), ranking, place: RefCell::new(Some(self)) };
        TENURE.scope(tenure, work)
    }
}

/// Gives this task's place back for as long as `wait` takes, and then queues for another. A task that has nothing to do
/// with places, such as a command's, only waits.
pub async fn without_a_place<T>(wait: impl Future<Output = T>) -> T {
    let _ = TENURE.try_with(|tenure| tenure.place.take());
    let output = wait.await;
    if let Ok((mut place, admitted)) = TENURE.try_with(|tenure| tenure.places.claim(true, (tenure.ranking)())) {
        place.lane = admitted.await.ok();
        TENURE.with(|tenure| tenure.place.replace(Some(place)));
    }
    output
}

/// Stands in front of a first-come, first-served queue, and lets only one caller of the backlog into it at a time.
#[derive(Default)]
pub struct BacklogGate(tokio::sync::Mutex<()>);

impl BacklogGate {
    /// `queueing` ends when the caller has reached the head of the queue.
    pub async fn pass<T>(&self, queueing: impl Future<Output = T>) -> T {
        let lane = TENURE.try_with(|tenure| tenure.place.borrow().as_ref().and_then(|place| place.lane));
        let is_backlog = lane.is_ok_and(|lane| lane != Some(Lane::Prompt));
        let _gate = if is_backlog { Some(self.0.lock().await) } else { None };
        queueing.await
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    type Claim = (Place, oneshot::Receiver<Lane>);

    fn rank(second: i64) -> Rank {
        Timestamp::from_second(second).ok()
    }

    fn lane_of(claim: &mut Claim) -> Option<Lane> {
        claim.1.try_recv().ok()
    }

    /// Takes every prompt place, and every place for starting, in that order.
    fn crowd(places: &Places) -> Vec<Claim> {
        (0..Lane::Prompt.places() + Lane::Starting.places()).map(|_| places.claim(false, rank(0))).collect()
    }

    #[test]
    fn a_prompt_place_goes_to_the_newest_and_any_other_to_the_first() {
        let places = Places::default();
        let mut holders = crowd(&places);
        let mut waiting = [rank(1), rank(3), rank(2), None].map(|rank| places.claim(false, rank));
        assert_eq!(waiting.each_mut().map(lane_of), [None; 4]);

        holders.remove(0);
        holders.pop();
        assert_eq!(waiting.each_mut().map(lane_of), [Some(Lane::Starting), Some(Lane::Prompt), None, None]);

        holders.drain(..2);
        assert_eq!(waiting[2..].iter_mut().map(lane_of).collect::<Vec<_>>(), [Some(Lane::Prompt), None]);
        waiting[3].0.set_rank(rank(4));
        assert_eq!(lane_of(&mut waiting[3]), Some(Lane::Prompt));
    }

    #[test]
    fn one_who_gives_up_its_claim_takes_no_place_along() {
        let places = Places::default();
        let mut holders = crowd(&places);
        drop(places.claim(false, None));
        let mut next = places.claim(false, None);
        holders.pop();
        assert_eq!(lane_of(&mut next), Some(Lane::Starting));
    }

    #[tokio::test]
    async fn an_owner_that_waits_holds_no_place_and_resumes_before_the_backlog_has_begun() {
        let places = Places::default();
        let ranking: Ranking = Arc::new(|| None);
        let mut holders = crowd(&places);
        holders.pop();
        let place = places.take(&ranking, &Notify::new()).await;
        let mut backlog = [(); 2].map(|()| places.claim(false, None));
        let (end_the_wait, wait) = oneshot::channel::<()>();
        let mut work = Box::pin(place.during(ranking, without_a_place(wait)));

        assert!(work.as_mut().now_or_never().is_none());
        assert_eq!(backlog.each_mut().map(lane_of), [Some(Lane::Starting), None]);
        drop(end_the_wait);
        assert!(work.now_or_never().is_some());
    }
}
