//! One lock and one condition, which all of a device's fences, semaphores, events and queries share.

use crate::icd::error::Result;
use ash::vk;
use parking_lot::{Condvar, Mutex};
use std::time::{Duration, Instant};

/// Wakes the threads that wait for anything on a device.
#[derive(Default)]
pub struct Signals {
    lost: Mutex<bool>,
    changed: Condvar,
}

impl Signals {
    /// Call it after a change that someone may be waiting for.
    pub fn notify(&self) {
        let _guard = self.lost.lock();
        self.changed.notify_all();
    }

    /// Ends every wait, now and later, with `ERROR_DEVICE_LOST`.
    pub fn lose_device(&self) {
        *self.lost.lock() = true;
        self.changed.notify_all();
    }

    pub fn check(&self) -> Result {
        if *self.lost.lock() { Err(vk::Result::ERROR_DEVICE_LOST.into()) } else { Ok(()) }
    }

    /// Gives `SUCCESS` once `ready`, or `TIMEOUT`.
    pub fn wait(&self, nanoseconds: u64, ready: impl Fn() -> bool) -> Result<vk::Result> {
        let deadline = Instant::now().checked_add(Duration::from_nanos(nanoseconds));
        let mut lost = self.lost.lock();
        loop {
            if *lost {
                return Err(vk::Result::ERROR_DEVICE_LOST.into());
            }
            if ready() {
                return Ok(vk::Result::SUCCESS);
            }
            match deadline {
                Some(deadline) if Instant::now() >= deadline => return Ok(vk::Result::TIMEOUT),
                Some(deadline) => drop(self.changed.wait_until(&mut lost, deadline)),
                None => self.changed.wait(&mut lost),
            }
        }
    }

    pub fn wait_for(&self, ready: impl Fn() -> bool) -> Result {
        self.wait(u64::MAX, ready).map(drop)
    }
}
