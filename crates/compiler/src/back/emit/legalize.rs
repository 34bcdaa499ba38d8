//! Adds the nops and sync flags that the hazards need, as instructions are appended in their final order.
//!
//! The hardware has no interlocks, so the legaliser keeps a scoreboard of what is still under way. The rules are those
//! of docs/hazards.md. The usual method iterates over loops to a fixed point, but here one pass is enough: a forward
//! edge hands its scoreboard to its target, and a backward edge first settles whatever the loop's start did not expect.

use super::delays::{Delays, InFlight, Read};
use super::pending::Pending;
use super::pieces::PieceSet;
use super::{repeat, widen};
use crate::back::mir::{Arrival, PhysReg};
use neep_hw::gpu::Latencies;
use neep_isa::{Flags, Instruction, LINE, Opcode};
use smallvec::SmallVec;

const BOTH_FLAGS: Flags = Flags::SS.union(Flags::SY);
/// The most that `(nopN)` can say (H6).
const MOST_FOLDED_NOPS: u8 = 3;

/// The hazards that are open on the way to a place in the code.
#[derive(Clone, Default)]
pub struct Scoreboard {
    pending: Pending,
    in_flight: SmallVec<[InFlight; 8]>,
    due: Flags,
}

/// What the start of a loop was legalised for.
pub struct LoopEntry {
    pending: Pending,
    /// The reads of its first slots, each with its delay less the slots before it.
    reads: Vec<Read>,
    /// The slots that it is sure to take before it reads anything else.
    slots: i32,
}

pub struct Legalizer {
    pub code: Vec<Instruction>,
    pending: Pending,
    delays: Delays,
    /// What the next instruction must wait for in any case (H14).
    due: Flags,
    /// Every instruction waits for all that came before it.
    syncs_all: bool,
    pub joins_repeats: bool,
    /// What writes a shared register runs on the scalar ALU, and counts towards no delay.
    pub is_scalar: bool,
    /// The alias table of the next instruction.
    pub aliases: Vec<Instruction>,
    /// The address of the latest label. What lies before it may not be what ran last, so it takes no nops or flags.
    last_label: usize,
    /// The last instruction is plain ALU work.
    follows_alu: bool,
    /// Parked fibers may resume at the next instruction (H16).
    needs_jp: bool,
    /// Of the loop whose first section is being appended.
    loop_entry: Option<LoopEntry>,
}

/// Whether an instruction counts towards the delays of others.
fn takes_slots(opcode: Opcode) -> bool {
    opcode.category() < 4 && !matches!(opcode, Opcode::Jump | Opcode::Br | Opcode::Braa | Opcode::Brao)
}

impl Legalizer {
    pub fn new(latencies: &Latencies, syncs_all: bool, capacity: usize) -> Self {
        Self {
            code: Vec::with_capacity(capacity),
            pending: Pending::default(),
            delays: Delays::new(latencies, capacity),
            due: Flags::empty(),
            syncs_all,
            joins_repeats: false,
            is_scalar: false,
            aliases: Vec::new(),
            last_label: 0,
            follows_alu: false,
            needs_jp: false,
            loop_entry: None,
        }
    }

    /// Notes a register that a texture prefetch writes.
    pub fn prefetch(&mut self, reg: PhysReg) {
        self.pending.guard_by_sy(reg);
    }

    /// Hands the open hazards to the target of a forward branch.
    pub fn leave_for(&mut self, target: &mut Scoreboard) {
        target.pending.merge(&self.pending);
        target.in_flight.extend(self.delays.in_flight());
        target.due |= self.due;
    }

    /// The shared registers that are pending. They belong to the wave, whichever fibers it runs next.
    pub fn pending_shared(&self) -> PieceSet {
        self.pending.shared_results()
    }

    pub fn resume_with(&mut self, shared: PieceSet) {
        self.pending.guard_by_ss(&shared);
    }

    /// Adds the hazards that branches bring to this place.
    pub fn arrive_with(&mut self, brought: &Scoreboard) {
        self.pending.merge(&brought.pending);
        brought.in_flight.iter().for_each(|&write| self.delays.write(write));
        self.due |= brought.due;
    }

    /// Drops all hazards, since nothing falls into the next instruction.
    pub fn forget_hazards(&mut self) {
        self.pending = Pending::default();
        self.delays.elapse(self.delays.longest);
        self.due = Flags::empty();
    }

    /// Gives the next instruction these flags, whether it needs them or not.
    pub fn require(&mut self, flags: Flags) {
        self.due |= flags;
    }

    pub fn require_both_flags(&mut self) {
        self.due = BOTH_FLAGS;
    }

    /// Marks a place that a branch leads to, and whether parked fibers may resume there.
    pub fn label(&mut self, may_resume: bool) {
        self.last_label = self.code.len();
        self.needs_jp |= may_resume;
    }

    pub fn begin_loop_entry(&mut self) {
        debug_assert!(self.loop_entry.is_none(), "an entry ends with its section");
        self.loop_entry = Some(LoopEntry { pending: self.pending, reads: Vec::new(), slots: 0 });
    }

    pub fn end_loop_entry(&mut self) -> Option<LoopEntry> {
        self.loop_entry.take()
    }

    /// Makes the next instruction, a backward branch, leave nothing open that the loop's start could meet.
    pub fn prepare_back_edge(&mut self, entry: &LoopEntry) {
        let for_known_reads = self.delays.nops_for(&entry.reads);
        // Past its first section the loop may read anything, but only after the slots that this section takes.
        let for_later_reads = self.delays.nops_to_settle() - entry.slots;
        self.pad(for_known_reads.max(for_later_reads));
        self.due |= self.pending.flags_to_reach(&entry.pending);
    }

    /// Lets the slots pass that these reads need.
    pub fn pad_for(&mut self, reads: &[Read]) {
        self.pad(self.delays.nops_for(reads));
    }

    /// Appends an instruction as it is.
    #[inline]
    pub fn push(&mut self, mut code: Instruction) {
        if self.needs_jp {
            code.flags |= Flags::JP;
            self.needs_jp = false;
        }
        self.follows_alu = false;
        self.code.push(code);
    }

    /// Appends an instruction after the nops that it needs, and with its flags.
    pub fn issue(&mut self, mut code: Instruction, arrival: Arrival, reads: &[Read], writes: &[PhysReg]) {
        let (flags, nops) = if self.syncs_all {
            (BOTH_FLAGS, self.delays.nops_to_settle())
        } else {
            (self.pending.flags_for(self.due, arrival, reads, writes), self.delays.nops_for(reads))
        };
        let category = code.opcode.category();
        if category == 4 && flags.is_empty() && self.join_special_function(&code, nops) {
            self.note_loop_reads(reads);
            return self.record_guarded(&code, arrival, reads, writes);
        }
        code.flags |= flags;
        // Only cat0 to cat4 have an `(ss)` bit (H13).
        if flags.contains(Flags::SS) && category >= 5 {
            code.flags -= Flags::SS;
            self.pad_with_ss(nops);
        } else {
            self.pad(nops);
        }
        if !flags.is_empty() {
            self.pending.release(flags);
        }
        self.note_loop_reads(reads);
        if !self.aliases.is_empty() {
            self.push_aliases();
        }
        // Both flags are due after a barrier or a fence (H14).
        self.due = if category == 7 && code.opcode != Opcode::AliasRt { BOTH_FLAGS } else { Flags::empty() };
        let has_joined = if self.joins_repeats
            && flags.is_empty()
            && let Some(last) = self.code[self.last_label..].last_mut()
        {
            repeat::join(last, &code) || widen::join(last, &code)
        } else {
            false
        };
        if !has_joined {
            self.push(code);
        }
        self.follows_alu = arrival == Arrival::Counted && code.opcode.is_alu();
        let runs_on_scalar_alu = arrival == Arrival::Scalar || (self.is_scalar && code.dst.is_shared());
        if takes_slots(code.opcode) && !runs_on_scalar_alu {
            self.elapse(code.slots() as i32);
        }
        if arrival == Arrival::Counted {
            // The last of several results is written in the last slot (H5).
            writes.iter().rev().zip(0..).for_each(|(&reg, age)| self.delays.write(InFlight { reg, age }));
        } else {
            self.record_guarded(&code, arrival, reads, writes);
        }
    }

    /// Makes a special function a repetition of the last instruction, whose earlier ones then stand in for `nops`.
    fn join_special_function(&mut self, code: &Instruction, nops: i32) -> bool {
        let Some(last) = self.code[self.last_label..].last_mut().filter(|_| self.joins_repeats) else { return false };
        nops <= i32::from(last.repeat) + 1 && repeat::join(last, code)
    }

    /// Only reads this near the start of a loop can meet a result of its last iteration.
    #[inline]
    fn note_loop_reads(&mut self, reads: &[Read]) {
        if let Some(entry) = &mut self.loop_entry
            && entry.slots < self.delays.longest
        {
            entry.reads.extend(reads.iter().map(|read| Read { delay: read.delay - entry.slots, ..*read }));
        }
    }

    /// Notes what an instruction leaves open whose results a flag guards.
    fn record_guarded(&mut self, code: &Instruction, arrival: Arrival, reads: &[Read], writes: &[PhysReg]) {
        self.pending.record(arrival, reads, writes);
        if arrival != Arrival::Scalar {
            writes.iter().for_each(|&reg| self.delays.cancel(reg));
        }
        if code.opcode == Opcode::Ldc && code.dst.is_shared() {
            // `ldc.u` needs both flags (H8, H9).
            writes.iter().for_each(|&reg| self.pending.guard_by_sy(reg));
        }
        if code.opcode == Opcode::RayIntersection {
            // Only `(sy)` releases its sources (H12), as it does results.
            reads.iter().for_each(|read| self.pending.guard_by_sy(read.reg));
        }
    }

    /// A table and its instruction must lie in one line (H24).
    fn push_aliases(&mut self) {
        // After a barrier, the flags must come before the table (H14). `(ss)` has found a place there already.
        if self.due == BOTH_FLAGS
            && let Some(last) = self.code.last_mut()
        {
            last.flags |= Flags::SY;
        }
        while self.code.len() % LINE + self.aliases.len() >= LINE {
            self.push(Instruction::nop(1));
        }
        for entry in std::mem::take(&mut self.aliases) {
            self.push(entry);
        }
    }

    fn elapse(&mut self, slots: i32) {
        self.delays.elapse(slots);
        if let Some(entry) = &mut self.loop_entry {
            entry.slots += slots;
        }
    }

    /// Lets slots pass, as far as it can through the `(nopN)` of the last instruction.
    #[inline]
    fn pad(&mut self, nops: i32) {
        if nops <= 0 {
            return;
        }
        debug_assert!(nops <= self.delays.longest);
        self.elapse(nops);
        let mut remaining = nops as u8;
        if let Some(last) = self.code[self.last_label..].last_mut()
            && matches!(last.opcode.category(), 2 | 3)
            && last.repeat == 0
        {
            let folded = remaining.min(MOST_FOLDED_NOPS - last.nops);
            last.nops += folded;
            remaining -= folded;
        }
        if remaining > 0 {
            self.push(Instruction::nop(remaining));
        }
        self.follows_alu = false;
    }

    /// As `pad`, but also waits with `(ss)`: on the last instruction if that is safe, and otherwise on a nop.
    fn pad_with_ss(&mut self, nops: i32) {
        if nops == 0
            && self.follows_alu
            && let Some(last) = self.code[self.last_label..].last_mut()
        {
            last.flags |= Flags::SS;
            return;
        }
        // The nop that carries the flag is one of the slots.
        self.pad(nops - 1);
        self.push(Instruction { flags: Flags::SS, ..Instruction::nop(1) });
        self.elapse(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use neep_hw::gpu::A660;

    fn legalizer(syncs_all: bool) -> Legalizer {
        Legalizer::new(&A660.latencies, syncs_all, 0)
    }

    fn full(number: u32) -> PhysReg {
        PhysReg::new(number, false)
    }

    /// Gives the nops that went before it, and its flags.
    fn issue(out: &mut Legalizer, opcode: Opcode, dst: PhysReg, src: PhysReg) -> (u32, Flags) {
        let slots = |out: &Legalizer| out.code.iter().map(Instruction::slots).sum::<u32>();
        let delay = if opcode.is_alu() { A660.latencies.alu_to_alu } else { A660.latencies.alu_to_other };
        let before = slots(out);
        let read = Read { reg: src, delay: delay.into() };
        out.issue(Instruction::new(opcode), Arrival::of(opcode, false), &[read], &[dst]);
        (slots(out) - before - 1, out.code[out.code.len() - 1].flags)
    }

    #[test]
    fn an_alu_result_is_delayed_by_its_reader_and_its_width() {
        let after_add = |opcode, src| {
            let mut out = legalizer(false);
            issue(&mut out, Opcode::AddU, full(1), full(0));
            issue(&mut out, opcode, full(9), src).0
        };
        assert_eq!(after_add(Opcode::AddU, full(2)), 0);
        assert_eq!(after_add(Opcode::AddU, full(1)), 3);
        assert_eq!(after_add(Opcode::Rcp, full(1)), 6);
        assert_eq!(after_add(Opcode::AddU, PhysReg::new(3, true)), 6);
    }

    #[test]
    fn a_flag_guards_results_and_sources_once() {
        let mut out = legalizer(false);
        issue(&mut out, Opcode::Ldg, full(1), full(0));
        issue(&mut out, Opcode::Rcp, full(3), full(2));
        assert_eq!(issue(&mut out, Opcode::AddU, full(4), full(1)), (0, Flags::SY));
        assert_eq!(issue(&mut out, Opcode::AddU, full(5), full(1)), (0, Flags::empty()));
        assert_eq!(issue(&mut out, Opcode::AddU, full(2), full(1)), (0, Flags::SS));
    }

    #[test]
    fn a_load_waits_for_ss_through_a_nop() {
        let mut out = legalizer(false);
        issue(&mut out, Opcode::Rcp, full(1), full(0));
        assert_eq!(issue(&mut out, Opcode::Ldg, full(2), full(1)), (1, Flags::empty()));
        assert_eq!(out.code[1].flags, Flags::SS);
    }

    #[test]
    fn a_back_edge_settles_what_the_loop_starts_with() {
        let mut out = legalizer(false);
        out.begin_loop_entry();
        issue(&mut out, Opcode::Ldg, full(1), full(0));
        issue(&mut out, Opcode::AddU, full(2), full(3));
        let entry = out.end_loop_entry().unwrap();
        out.prepare_back_edge(&entry);
        out.issue(Instruction::new(Opcode::Jump), Arrival::Counted, &[], &[]);
        // The loop's own slot counts towards the six that any reader may need.
        assert_eq!(out.code[1].slots() + out.code[2].slots(), 1 + 5);
        assert_eq!(out.code[3].flags, BOTH_FLAGS);
    }

    #[test]
    fn sync_all_waits_without_a_dependency() {
        let mut out = legalizer(true);
        issue(&mut out, Opcode::AddU, full(1), full(0));
        assert_eq!(issue(&mut out, Opcode::AddU, full(3), full(2)), (6, BOTH_FLAGS));
    }
}
