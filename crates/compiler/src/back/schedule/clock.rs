//! The hardware's timing, as far as the scheduler follows it: delay slots, and the two sync flags.
//!
//! A flag waits for everything of its class that is under way. So a new producer delays the readers of earlier ones,
//! unless the flag comes before it. Where that would cost nothing, the clock remembers the place, and puts the flag
//! there if a reader turns up.

use crate::back::mir::{InstId, SS, SY};

/// When a register can be read, or an instruction's operands can.
#[derive(Clone, Copy, Default)]
pub struct Availability {
    /// The first slot, for ALU results.
    pub slot: u32,
    /// For each flag, the number of the latest producer that must have been waited for.
    pub producers: [u32; 2],
}

/// The time that is lost before an instruction issues: first nops, and then a stall.
#[derive(Clone, Copy, Default)]
pub struct Delay {
    pub nops: u32,
    pub stall: u32,
}

impl Delay {
    pub fn total(self) -> u32 {
        self.nops + self.stall
    }

    /// Whether an instruction with this delay can go first without holding up one with the other.
    pub fn fits_in(self, other: Delay) -> bool {
        // A stall counts for nothing towards the nops that are still due.
        self.total() < other.total() && (other.nops <= self.nops + 1 || self.stall <= other.stall)
    }
}

/// What one flag guards. Its producers are numbered from 1.
#[derive(Clone, Copy, Default)]
pub struct Queue {
    issued: u32,
    /// The latest that a flag has covered.
    awaited: u32,
    /// The latest that a flag on `free_place` would cover. It is never before `awaited`.
    arrived: u32,
    free_place: Option<InstId>,
    /// The slots that a wait would take now.
    pub stall: u32,
    /// The longest critical path that starts with a result which is under way.
    pub height: u32,
}

impl Queue {
    fn await_all(&mut self) {
        *self = Self { issued: self.issued, awaited: self.issued, arrived: self.issued, ..Self::default() };
    }
}

/// It carries over from block to block.
#[derive(Default)]
pub struct Clock {
    pub slot: u32,
    pub queues: [Queue; 2],
    /// The instructions that are to wait before they have to, each with its flag.
    pub early_waits: Vec<(InstId, usize)>,
}

impl Clock {
    /// Whether no flag would wait for anything.
    pub fn is_quiet(&self) -> bool {
        self.queues.iter().all(|queue| queue.stall == 0)
    }

    pub fn nops_for(&self, operands: &Availability) -> u32 {
        operands.slot.saturating_sub(self.slot)
    }

    pub fn delay(&self, operands: &Availability) -> Delay {
        let nops = self.nops_for(operands);
        // This is the scheduler's innermost loop, so it multiplies where it could branch.
        let stall = |flag: usize| {
            let queue = &self.queues[flag];
            u32::from(operands.producers[flag] > queue.arrived) * queue.stall.saturating_sub(nops)
        };
        Delay { nops, stall: stall(SS).max(stall(SY)) }
    }

    /// A flag in another block may not lie on the way to its reader.
    pub fn start_block(&mut self) {
        for queue in &mut self.queues {
            queue.arrived = queue.awaited;
            queue.free_place = None;
            queue.height = 0;
        }
    }

    pub fn await_all(&mut self) {
        self.queues.iter_mut().for_each(Queue::await_all);
    }

    /// Moves on to the slot in which an instruction with these operands issues, and gives how far that is.
    pub fn wait_for(&mut self, operands: &Availability) -> Delay {
        let mut stall = 0;
        let nops = self.nops_for(operands);
        self.slot += nops;
        for (flag, queue) in self.queues.iter_mut().enumerate() {
            queue.stall = queue.stall.saturating_sub(nops);
            let needed = operands.producers[flag];
            if needed > queue.arrived {
                stall = stall.max(queue.stall);
                queue.await_all();
            } else if needed > queue.awaited {
                queue.awaited = queue.arrived;
                self.early_waits.extend(queue.free_place.map(|place| (place, flag)));
            }
        }
        Delay { nops, stall }
    }

    /// Moves past an instruction. Only if it `takes_slot` does it count towards the delays of others.
    pub fn step(&mut self, takes_slot: bool) {
        self.slot += u32::from(takes_slot);
        for queue in &mut self.queues {
            queue.stall = queue.stall.saturating_sub(1);
        }
    }

    /// Notes the instruction that has just issued as a producer, whose readers have a critical path of `height`.
    pub fn produce(&mut self, id: Option<InstId>, flag: usize, latency: u32, height: u32) -> Availability {
        let queue = &mut self.queues[flag];
        if queue.stall == 0 && queue.issued > queue.arrived && id.is_some() {
            queue.arrived = queue.issued;
            queue.free_place = id;
            queue.height = 0;
        }
        queue.issued += 1;
        queue.stall = queue.stall.max(latency);
        queue.height = queue.height.max(height);
        let mut results = Availability::default();
        results.producers[flag] = queue.issued;
        results
    }
}
