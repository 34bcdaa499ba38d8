//! Fences, and the binary sync objects that hold them.

use crate::handles::Handles;
use parking_lot::{Condvar, Mutex};
use rustix::io::{Errno, Result};
use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// The end of a submit. Submits end in the order they were made, so a fence is just the submit's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fence(pub u32);

impl Fence {
    /// It comes before the first submit.
    pub const SIGNALLED: Fence = Fence(0);
}

/// How to wait for sync objects.
#[derive(Clone, Copy)]
pub struct Wait {
    /// For all of them, rather than any.
    pub all: bool,
    /// One that holds no fence is waited for until it does, rather than refused.
    pub for_submit: bool,
    /// A time of the monotonic clock.
    pub deadline: Duration,
}

#[derive(Default)]
pub struct Syncobjs {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    objects: Handles<Option<Fence>>,
    reached: Fence,
}

impl Syncobjs {
    pub fn create(&self, fence: Option<Fence>) -> u32 {
        self.state.lock().objects.insert(fence)
    }

    pub fn destroy(&self, handle: u32) -> Result<()> {
        self.state.lock().objects.remove(handle).map(drop)
    }

    /// The fence that an object holds, if any.
    pub fn fence(&self, handle: u32) -> Result<Option<Fence>> {
        self.state.lock().objects.get(handle).copied()
    }

    /// Gives each object a fence, or with `None` resets it. If a handle is bad, no object changes.
    pub fn replace(&self, handles: &[u32], fence: Option<Fence>) -> Result<()> {
        let mut state = self.state.lock();
        for &handle in handles {
            state.objects.get(handle)?;
        }
        for &handle in handles {
            *state.objects.get_mut(handle)? = fence;
        }
        self.changed.notify_all();
        Ok(())
    }

    /// Gives the index of the first object that is signalled.
    pub fn wait(&self, handles: &[u32], wait: Wait) -> Result<usize> {
        if handles.is_empty() {
            return Err(Errno::INVAL);
        }
        // The wait is for the first fence that each object is seen to hold, whatever becomes of the object then.
        let mut fences = vec![None; handles.len()];
        self.wait_until(wait.deadline, |state| {
            for (fence, &handle) in fences.iter_mut().zip(handles).filter(|(fence, _)| fence.is_none()) {
                *fence = *state.objects.get(handle)?;
            }
            if !wait.for_submit && fences.contains(&None) {
                return Err(Errno::INVAL);
            }
            let is_signalled = |fence: &Option<Fence>| fence.is_some_and(|fence| fence <= state.reached);
            let satisfied = !wait.all || fences.iter().all(is_signalled);
            Ok(fences.iter().position(is_signalled).filter(|_| satisfied))
        })
    }

    pub fn wait_for_fence(&self, fence: Fence, deadline: Duration) -> Result<()> {
        self.wait_until(deadline, |state| Ok((fence <= state.reached).then_some(())))
    }

    /// Signals a fence, and so all before it.
    pub(crate) fn reach(&self, fence: Fence) {
        self.state.lock().reached = fence;
        self.changed.notify_all();
    }

    fn wait_until<T>(&self, deadline: Duration, mut outcome: impl FnMut(&State) -> Result<Option<T>>) -> Result<T> {
        let mut state = self.state.lock();
        loop {
            if let Some(value) = outcome(&state)? {
                return Ok(value);
            }
            let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
            if now >= deadline {
                return Err(Errno::TIME);
            }
            self.changed.wait_for(&mut state, deadline - now);
        }
    }
}
