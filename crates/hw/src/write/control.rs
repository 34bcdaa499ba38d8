//! The command processor's own work: calls, draw states, conditions, waits, caches, and moves among registers and memory.

use super::{Packets, Stream, split};
use crate::bits::Bits;
use crate::packets::*;
use crate::registers::a7xx::SetUpdate;
use crate::registers::geometry::{FetchMode, VFD_MODE_CNTL, VFD_RENDER_MODE, VPC_SO_OVERRIDE};
use crate::registers::render::RB_DBG_ECO_CNTL;
use crate::registers::shader::{SP_UPDATE_CNTL, Update};
use crate::registers::{Address, Register};

/// The cycles from one look at polled memory to the next.
const POLL_CYCLES: u32 = 16;

/// Packets that run at the next draw in one of their modes.
#[derive(Clone, Copy, Default)]
pub struct StateGroup {
    /// Groups run in the order of their numbers.
    pub number: u32,
    pub modes: Modes,
    pub stream: Stream,
}

/// The ways on which written data may still be.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Caches {
    /// Colour targets in system memory, and the 2D engine's.
    pub color: bool,
    pub depth: bool,
    /// Shaders and stream-out.
    pub unified: bool,
    /// The command processor's stores.
    pub posted: bool,
}

impl Caches {
    pub const ALL: Caches = Caches { color: true, depth: true, unified: true, posted: true };
}

impl Modes {
    pub const ALL: Modes = Modes { binning: true, gmem: true, sysmem: true };
    pub const BINNING: Modes = Modes { binning: true, gmem: false, sysmem: false };
    pub const RENDERING: Modes = Modes { binning: false, gmem: true, sysmem: true };
}

impl Packets {
    /// What a submit cannot expect from the one before, which may have been another program's.
    pub fn initialize(&mut self) {
        if self.is_a7xx() {
            let one_processor = ThreadControl { renderer: true, binner: false, never_bins_ahead: true };
            self.command(Opcode::ThreadControl, &[one_processor.pack()]);
        }
        self.invalidate_caches();
        self.set(
            SP_UPDATE_CNTL,
            Update { stages: !0, compute_storage: true, graphics_storage: true, ..Update::default() },
        );
        self.wait_for_idle();
        self.set_values(self.gpu.setup().initial);
        self.set(RB_DBG_ECO_CNTL, self.gpu.setup().errata);
        self.set(VFD_MODE_CNTL, FetchMode { offsets_vertex_id: true, offsets_instance_id: true });
        self.set(VFD_RENDER_MODE, false);
        self.set(VPC_SO_OVERRIDE, true);
        self.place_caches(false);
        self.disable_draw_states();
    }

    pub fn call(&mut self, stream: Stream) {
        self.command_of(Opcode::IndirectBuffer, &[&split(stream.address), &[stream.dwords]]);
    }

    pub fn begin_phase(&mut self, phase: Phase) {
        let uses_gmem = matches!(phase, Phase::Bin | Phase::AfterDraws | Phase::Stores);
        self.command(Opcode::SetMarker, &[Marker { mode: phase.pack(), uses_gmem, is_no_mode: false }.pack()]);
    }

    /// An empty group is disabled.
    #[inline]
    pub fn set_draw_states(&mut self, groups: &[StateGroup]) {
        self.header(Opcode::SetDrawState, 3 * groups.len() as u32);
        for &StateGroup { number, modes, stream: Stream { address, dwords } } in groups {
            let flags = DrawStateFlags { dwords, disable: dwords == 0, modes, group: number, ..Default::default() };
            let [low, high] = split(address);
            self.dwords.extend([flags.pack(), low, high]);
        }
    }

    /// A group that is set after this runs again, even if it is the one that ran last.
    pub fn disable_draw_states(&mut self) {
        self.command(Opcode::SetDrawState, &[DrawStateFlags { disable_all: true, ..Default::default() }.pack(), 0, 0]);
    }

    pub fn only_in(&mut self, modes: Modes, body: impl FnOnce(&mut Packets)) {
        let condition = Condition { predicate: 0, modes, kind: ConditionKind::RenderMode };
        self.skippable(Opcode::CondRegExec, &[condition.pack()], body);
    }

    /// `body` runs if the register's lowest bit is set.
    pub fn only_if_set(&mut self, register: Register<u32>, body: impl FnOnce(&mut Packets)) {
        let test = RegisterTest { register: self.offset(register), bit: 0, predicate: 0, sets_by_mask: false };
        self.command(Opcode::RegTest, &[test.pack()]);
        let condition = Condition { predicate: 0, modes: Modes::default(), kind: ConditionKind::Predicate };
        self.skippable(Opcode::CondRegExec, &[condition.pack()], body);
    }

    /// `body` runs unless the dword at `flag` is 0. The one at `small` must be 0 or 1.
    pub fn only_if_nonzero(&mut self, flag: u64, small: u64, body: impl FnOnce(&mut Packets)) {
        let ([flag_low, flag_high], [small_low, small_high]) = (split(flag), split(small));
        self.skippable(Opcode::CondExec, &[flag_low, flag_high, small_low, small_high, 2], body);
    }

    pub fn event(&mut self, event: Event) {
        self.command(Opcode::EventWrite, &[self.event_word(event, false)]);
    }

    fn event_word(&self, event: Event, stores: bool) -> u32 {
        match self.is_a7xx() {
            true => EventWrite7 { stores, ..event.into() }.pack(),
            false => EventWrite { event, stores_timestamp: false }.pack(),
        }
    }

    /// An event that stores a dword once it has happened.
    pub fn event_storing(&mut self, event: Event, address: u64, value: u32) {
        let event = self.event_word(event, true);
        self.command_of(Opcode::EventWrite, &[&[event], &split(address), &[value]]);
    }

    /// On the a6xx a clean must store a dword. `sink` takes it.
    pub fn clean_caches(&mut self, dirty: Caches, sink: u64) {
        let cleans = [
            (dirty.color, Event::CcuCleanColor),
            (dirty.depth, Event::CcuCleanDepth),
            (dirty.unified, Event::CacheClean),
        ];
        for (_, event) in cleans.into_iter().filter(|&(is_dirty, _)| is_dirty) {
            self.event_storing(event, sink, 0);
        }
        if dirty.posted {
            self.wait_for_stores();
        }
    }

    /// The caches must be clean. It includes those of descriptors.
    pub fn invalidate_caches(&mut self) {
        self.event(Event::CcuInvalidateColor);
        self.event(Event::CcuInvalidateDepth);
        self.event(Event::CacheInvalidate);
        if self.is_a7xx() {
            self.command(Opcode::CcheInvalidate, &[]);
        }
        self.forget_descriptors(true, true);
    }

    #[inline]
    pub(super) fn forget_descriptors(&mut self, compute: bool, graphics: bool) {
        let [compute_sets, graphics_sets] = [compute, graphics].map(|all| if all { !0 } else { 0 });
        match self.is_a7xx() {
            true => self.set(SP_UPDATE_CNTL.viewed_as(), SetUpdate { compute_sets, graphics_sets }),
            false => self.set(SP_UPDATE_CNTL, Update { compute_sets, graphics_sets, ..Update::default() }),
        }
    }

    pub fn wait_for_idle(&mut self) {
        self.command(Opcode::WaitForIdle, &[]);
    }

    /// Keeps the command processor from reading ahead of what it executes.
    pub fn stop_prefetching(&mut self) {
        self.command(Opcode::WaitForMe, &[]);
    }

    pub fn wait_for_stores(&mut self) {
        self.command(Opcode::WaitMemWrites, &[]);
    }

    /// Waits until the dword at `address` compares so with `reference`.
    pub fn wait_until(&mut self, address: u64, comparison: Comparison, reference: u32) {
        let poll = Poll { comparison, signed: false, polled: Polled::Memory, writes_memory: false };
        self.command_of(Opcode::WaitRegMem, &[&[poll.pack()], &split(address), &[reference, !0, POLL_CYCLES]]);
    }

    /// Sets `target` to `value` if `tested` has reached `limit`.
    pub fn set_if_reached(&mut self, tested: Register<u32>, limit: u32, target: Register<u32>, value: u32) {
        let comparison = Comparison::GreaterOrEqual;
        let poll = Poll { comparison, signed: false, polled: Polled::Register, writes_memory: false };
        let payload = [poll.pack(), self.offset(tested), 0, limit, !0, self.offset(target), 0, value];
        self.command(Opcode::CondWrite5, &payload);
    }

    pub fn store(&mut self, address: u64, dwords: &[u32]) {
        self.command_of(Opcode::MemWrite, &[&split(address), dwords]);
    }

    /// Copies a dword, or with `wide` two.
    pub fn copy_number(&mut self, to: u64, from: u64, wide: bool) {
        let sum = Sum { negated: 0, wide, waits_for_stores: false };
        self.command_of(Opcode::MemToMem, &[&[sum.pack()], &split(to), &split(from)]);
    }

    pub fn copy_dwords(&mut self, to: u64, from: u64, count: u32) {
        self.command_of(Opcode::Memcpy, &[&[count], &split(from), &split(to)]);
    }

    /// Adds `end` − `begin` to `total`. All are addresses of 64-bit numbers.
    pub fn add_difference(&mut self, total: u64, end: u64, begin: u64) {
        let sum = Sum { negated: 0b100, wide: true, waits_for_stores: true };
        self.command_of(Opcode::MemToMem, &[&[sum.pack()], &split(total), &split(total), &split(end), &split(begin)]);
    }

    /// Stores `count` consecutive counters of 64 bits.
    pub fn store_counters(&mut self, address: u64, first: Register<Address>, count: u32) {
        self.store_registers(address, self.offset(first), 2 * count);
    }

    pub fn store_register(&mut self, address: u64, register: Register<u32>) {
        self.store_registers(address, self.offset(register), 1);
    }

    fn store_registers(&mut self, address: u64, register: u32, count: u32) {
        let source = RegistersToMemory { register, count, wide_address: true, accumulates: false };
        self.command_of(Opcode::RegToMem, &[&[source.pack()], &split(address)]);
    }

    pub fn load_register(&mut self, register: Register<u32>, address: u64, times_four: bool) {
        let target =
            MemoryToRegisters { register: self.offset(register), count: 1, times_four, waits_for_caches: true };
        self.command_of(Opcode::MemToReg, &[&[target.pack()], &split(address)]);
    }

    pub fn add_to_register(&mut self, register: Register<u32>, addend: u32) {
        let modify = Modify { register: self.offset(register), adds: true, ..Modify::default() };
        self.command(Opcode::RegRmw, &[modify.pack(), !0, addend]);
    }

    pub fn shift_register_right(&mut self, register: Register<u32>, bits: u32) {
        let modify = Modify { register: self.offset(register), rotation: (32 - bits) % 32, ..Modify::default() };
        self.command(Opcode::RegRmw, &[modify.pack(), !0 << bits, 0]);
    }
}
