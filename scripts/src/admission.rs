//! A bound on runs at work, and on the queue behind them, shared fairly among tenants and then users.
//!
//! A free turn goes to whoever has the fewest. The last quarter of the turns, and of the places, is kept for those who
//! hold only a few, so that one who floods the host doesn't make another wait for a run to end.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use sluicegate_gate::records::Owner;
use tokio::sync::{Semaphore, oneshot};

use crate::error::{Cause, Result};

#[derive(Clone)]
pub struct Admission {
    who: &'static str,
    state: Arc<Mutex<State>>,
    waking: Arc<Semaphore>,
}

/// A place in the queue, and later a turn. Dropping it frees both.
pub struct Ticket {
    state: Arc<Mutex<State>>,
    number: u64,
}

#[derive(Default)]
struct State {
    most: Load,
    total: Load,
    tenants: HashMap<Option<String>, Load>,
    users: HashMap<Owner, Load>,
    /// Oldest first.
    tickets: BTreeMap<u64, Holder>,
    last_number: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Load {
    places: usize,
    turns: usize,
}

struct Holder {
    owner: Owner,
    holds: Load,
    /// Set while it waits for a turn.
    waiting: Option<oneshot::Sender<()>>,
}

const PLACE: Load = Load { places: 1, turns: 0 };
const TURN: Load = Load { places: 1, turns: 1 };

impl Admission {
    pub fn new(who: &'static str, at_once: usize, queued: usize) -> Self {
        let state = State { most: Load { places: at_once + queued, turns: at_once }, ..State::default() };
        Self { who, state: Arc::new(Mutex::new(state)), waking: Arc::new(Semaphore::new(1)) }
    }

    /// For a new run, which is refused when the queue has no room for its owner.
    pub fn ticket(&self, owner: Owner) -> Result<Ticket> {
        let mut state = self.state.lock();
        if !state.has_room(&owner, |load| load.places) {
            let Load { places, turns } = state.most;
            return Err(Cause::Busy { who: self.who, at_once: turns, queued: places - turns }.error());
        }
        Ok(Ticket { state: self.state.clone(), number: state.add(owner, PLACE) })
    }

    /// For a parked run, which has been admitted once and so waits instead. The ticket has its turn.
    pub async fn readmit(&self, owner: Owner) -> Ticket {
        // One at a time, so that runs which wake together don't fill the queue and make the host busy.
        let _waking = self.waking.acquire().await;
        let number = self.state.lock().add(owner, Load::default());
        let mut ticket = Ticket { state: self.state.clone(), number };
        ticket.wait_for_turn().await;
        ticket
    }

    /// Whether it has more runs, at work or queued, than a quarter of the turns. Its workers then give way to others.
    pub fn is_flooding(&self, owner: &Owner) -> bool {
        let state = self.state.lock();
        state.held_by(owner).places > state.most.turns.div_ceil(4)
    }

    /// How many are at work, and how many wait.
    pub fn load(&self) -> (u64, u64) {
        let Load { places, turns } = self.state.lock().total;
        (turns as u64, (places - turns) as u64)
    }
}

impl Ticket {
    /// A run that waits gives up its turn, or a few open questions would hold up every conversation.
    /// It goes on afterwards even if no turn is free, so only the places bound how many are alive.
    pub fn set_working(&mut self, working: bool) {
        let mut state = self.state.lock();
        if !working {
            state.set(self.number, PLACE);
            state.give_turns();
        } else if state.has_room(&state.tickets[&self.number].owner, |load| load.turns) {
            state.set(self.number, TURN);
        }
    }

    pub async fn wait_for_turn(&mut self) {
        let (sender, turn) = oneshot::channel();
        {
            let mut state = self.state.lock();
            state.tickets.entry(self.number).and_modify(|holder| holder.waiting = Some(sender));
            state.give_turns();
        }
        turn.await.ok();
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.set(self.number, Load::default());
        state.tickets.remove(&self.number);
        state.give_turns();
    }
}

impl State {
    fn add(&mut self, owner: Owner, holds: Load) -> u64 {
        self.last_number += 1;
        self.tickets.insert(self.last_number, Holder { owner, holds: Load::default(), waiting: None });
        self.set(self.last_number, holds);
        self.last_number
    }

    fn set(&mut self, number: u64, holds: Load) {
        let Some(holder) = self.tickets.get_mut(&number) else { return };
        let held = std::mem::replace(&mut holder.holds, holds);
        let change = |load: &mut Load| {
            load.places = load.places + holds.places - held.places;
            load.turns = load.turns + holds.turns - held.turns;
            load.places == 0
        };
        change(&mut self.total);
        if change(self.tenants.entry(holder.owner.tenant.clone()).or_default()) {
            self.tenants.remove(&holder.owner.tenant);
        }
        if change(self.users.entry(holder.owner.clone()).or_default()) {
            self.users.remove(&holder.owner);
        }
    }

    fn give_turns(&mut self) {
        while self.total.turns < self.most.turns {
            let has_place = |holder: &Holder| holder.holds.places > 0 || self.total.places < self.most.places;
            let ready = self.tickets.iter().filter(|(_, holder)| {
                holder.waiting.is_some() && has_place(holder) && self.has_room(&holder.owner, |load| load.turns)
            });
            let Some((&number, _)) = ready.min_by_key(|(_, holder)| self.loads(&holder.owner).map(|it| it.turns))
            else {
                return;
            };
            self.set(number, TURN);
            self.tickets.get_mut(&number).and_then(|holder| holder.waiting.take()).map(|sender| sender.send(()));
        }
    }

    /// What its tenant holds, and what it does.
    fn loads(&self, owner: &Owner) -> [Load; 2] {
        [self.tenants.get(&owner.tenant), self.users.get(owner)].map(|load| load.copied().unwrap_or_default())
    }

    fn held_by(&self, owner: &Owner) -> Load {
        let [tenant, user] = self.loads(owner);
        match owner {
            Owner { tenant: Some(_), .. } => tenant,
            Owner { user: Some(_), .. } => user,
            // There is nobody to be fair to.
            Owner { .. } => Load::default(),
        }
    }

    fn has_room(&self, owner: &Owner, count: fn(Load) -> usize) -> bool {
        let kept = count(self.most) / 4;
        count(self.total) + if count(self.held_by(owner)) < kept.div_ceil(2) { 0 } else { kept } < count(self.most)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn owner(tenant: &str, user: &str) -> Owner {
        Owner { tenant: Some(tenant.into()), user: Some(user.into()) }
    }

    fn waiting(admission: &Admission, owner: Owner) -> Ticket {
        let mut ticket = admission.ticket(owner).unwrap();
        ticket.wait_for_turn().now_or_never();
        ticket
    }

    fn has_turn(ticket: &Ticket) -> bool {
        ticket.state.lock().tickets[&ticket.number].holds == TURN
    }

    #[test]
    fn a_flood_leaves_another_tenant_a_place_and_a_turn() {
        let admission = Admission::new("The host", 8, 8);
        let flood: Vec<_> = (0..12).map(|_| waiting(&admission, owner("a", "x"))).collect();
        assert_eq!(flood.iter().filter(|ticket| has_turn(ticket)).count(), 6);
        assert!(admission.ticket(owner("a", "y")).is_err());
        let other = waiting(&admission, owner("b", "x"));
        assert!(has_turn(&other));
        assert_eq!([owner("a", "y"), owner("b", "x")].map(|owner| admission.is_flooding(&owner)), [true, false]);
    }

    #[test]
    fn a_free_turn_goes_to_the_tenant_and_then_the_user_with_the_fewest() {
        let admission = Admission::new("The host", 3, 20);
        let mut working: Vec<_> = (0..3).map(|_| waiting(&admission, owner("a", "x"))).collect();
        let queued =
            [("a", "x"), ("a", "y"), ("b", "x")].map(|(tenant, user)| waiting(&admission, owner(tenant, user)));
        working.pop();
        assert_eq!(queued.each_ref().map(has_turn), [false, false, true]);
        working.pop();
        assert_eq!(queued.each_ref().map(has_turn), [false, true, true]);
    }
}
