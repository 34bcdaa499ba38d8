//! Live ranges: where each register is live, over the instructions in their final order.
//!
//! They are built in one backward pass, as in Wimmer and Franz, "Linear Scan Register Allocation on SSA Form" (2010).
//! We start each block from its exact live-out set, and so need no special case for loops.
//!
//! Each block has a position for its phis, one for each instruction, and one for its exit. A range holds the positions
//! after which the register is live, so a result may take the register of an operand that dies there.
//!
//! A register also has a *shadow*: the positions at which an instruction that has issued may still read or write it
//! (H10, H12). Another value can be put there, but that costs a sync flag.

use super::live_out::LiveOut;
use crate::back::mir::{Arrival, Class, FLAGS, Mir, Reg, SS, SY};
use neep_isa::{Flags, Opcode};
use smallvec::SmallVec;
use std::ops::Range;

const NONE: u32 = u32::MAX;
/// The positions for which a shadow is assumed to last if no flag lifts it.
const LONGEST_SHADOW: u32 = 48;

/// Registers whose shadows one flag will lift.
type Shadowed = SmallVec<[Reg; 32]>;

/// A part of a register's range, in a list that rises.
#[derive(Clone, Copy)]
struct Segment {
    start: u32,
    end: u32,
    next: u32,
}

/// What is known of one register.
#[derive(Clone)]
struct Life {
    /// Most ranges have no other segment. It starts at `NONE` while there is none.
    first: Segment,
    shadow: Range<u32>,
    is_live_out: bool,
}

pub struct Ranges {
    lives: Vec<Life>,
    later_segments: Vec<Segment>,
    /// The registers in the order of their definitions.
    pub defined: Vec<Reg>,
    /// The results of atomics that nothing reads, in the same order.
    unread: Vec<Reg>,
    /// The positions of the instructions whose results `(ss)` guards.
    ss_results: Vec<u32>,
    /// The position of each block's exit.
    pub exits: Vec<u32>,
}

/// The first and the last position of a loop.
#[derive(Clone, Copy)]
struct LoopExtent {
    first: u32,
    last: u32,
}

/// Makes a coarse range reach a use that lies inside `loops`, the outermost first.
fn extend_to_use(span: &mut Range<u32>, position: u32, loops: &[LoopExtent]) {
    // A value from outside a loop must survive all of it.
    let around_definition = loops.partition_point(|extent| extent.first <= span.start);
    let end = loops.get(around_definition).map_or(position, |entered| entered.last + 1);
    span.end = span.end.max(end);
}

impl Ranges {
    fn empty(mir: &Mir) -> Self {
        let mut exits = Vec::with_capacity(mir.blocks.len());
        let mut phis = 0;
        for block in &mir.blocks {
            let exit = phis + block.insts.len() as u32 + 1;
            exits.push(exit);
            phis = exit + 1;
        }
        let regs = mir.reg_count();
        let unborn = Life { first: Segment { start: NONE, end: NONE, next: NONE }, shadow: 0..0, is_live_out: false };
        Self {
            lives: vec![unborn; regs],
            later_segments: Vec::new(),
            defined: Vec::with_capacity(regs),
            unread: Vec::new(),
            ss_results: Vec::new(),
            exits,
        }
    }

    /// The position of a block's phis.
    pub fn block_start(&self, mir: &Mir, block: usize) -> u32 {
        self.exits[block] - mir.blocks[block].insts.len() as u32 - 1
    }

    pub fn new(mir: &Mir, live: &LiveOut) -> Self {
        let mut this = Self::empty(mir);
        for (index, block) in mir.blocks.iter().enumerate().rev() {
            let start = this.block_start(mir, index);
            let exit = this.exits[index];
            // Each register is taken to be live from the block's start, until its definition cuts that short.
            live.for_each(index, |reg| {
                this.cover(reg, start..exit + 1);
                this.lives[reg.index()].is_live_out = true;
            });
            for (&id, position) in block.insts.iter().zip(start + 1..exit).rev() {
                for def in mir.defs(id) {
                    this.define(def.reg, position);
                }
                let end = if mir[id].is_early_clobber() { position + 1 } else { position };
                for used in mir.uses(id) {
                    this.cover(used.reg, start..end);
                }
            }
            for phi in &block.phis {
                this.define(phi.dst, start);
            }
        }
        this.defined.reverse();
        this.cast_shadows(mir);
        this
    }

    /// One segment for each register, which covers all of its true ones and needs no liveness: from its definition to
    /// its last use, or to the end of the outermost loop that has that use but not the definition.
    pub fn coarse(mir: &Mir) -> Self {
        let mut this = Self::empty(mir);
        let mut spans: Vec<Range<u32>> = vec![0..0; mir.reg_count()];
        let mut defined = Vec::with_capacity(mir.reg_count());
        let mut loops: Vec<LoopExtent> = Vec::new();
        for (index, block) in mir.blocks.iter().enumerate() {
            let start = this.block_start(mir, index);
            while loops.last().is_some_and(|innermost| innermost.last < start) {
                loops.pop();
            }
            if let Some(latch) = block.latch(index) {
                loops.push(LoopExtent { first: start, last: this.exits[latch] });
            }
            for phi in &block.phis {
                spans[phi.dst.index()] = start..start + 1;
                defined.push(phi.dst);
            }
            for (&id, position) in block.insts.iter().zip(start + 1..) {
                for used in mir.uses(id) {
                    extend_to_use(&mut spans[used.reg.index()], position, &loops);
                }
                for def in mir.defs(id).iter().filter(|def| !def.reg.is_fixed()) {
                    spans[def.reg.index()] = position..position + 1;
                    defined.push(def.reg);
                }
            }
            let phis = block.exit.successors().iter().flat_map(|&target| &mir.blocks[target as usize].phis);
            for arg in phis.filter_map(|phi| phi.arg_from(index)) {
                extend_to_use(&mut spans[arg.index()], this.exits[index] + 1, &loops);
            }
        }
        for &reg in &defined {
            this.cover(reg, spans[reg.index()].clone());
        }
        this.defined = defined;
        this
    }

    /// Adds positions to a register's range. They start no later than any that it has.
    #[inline(always)]
    fn cover(&mut self, reg: Reg, Range { start, end }: Range<u32>) {
        let first = &mut self.lives[reg.index()].first;
        if first.start <= end {
            debug_assert!(start <= first.start, "ranges are built backwards");
            first.start = start;
            first.end = first.end.max(end);
        } else if !reg.is_fixed() {
            let later = std::mem::replace(first, Segment { start, end, next: NONE });
            if later.start != NONE {
                first.next = self.later_segments.len() as u32;
                self.later_segments.push(later);
            }
        }
    }

    #[inline(always)]
    fn define(&mut self, reg: Reg, position: u32) {
        if reg.is_fixed() {
            return;
        }
        // Even a result that nothing reads is live for one position.
        let first = &mut self.lives[reg.index()].first;
        if first.start <= position + 1 {
            first.start = position;
            first.end = first.end.max(position + 1);
        } else {
            self.cover(reg, position..position + 1);
        }
        self.defined.push(reg);
    }

    /// Predicts the sync flags that the code will have, and ends each shadow at the one that lifts it.
    fn cast_shadows(&mut self, mir: &Mir) {
        let last_position = self.positions() - 1;
        // For each flag: the waits so far, and how many there must have been before each register can be read.
        let mut waits = [0u32; 2];
        let mut waits_needed = vec![[0u32; 2]; mir.reg_count()];
        // For each flag: the results and the sources whose shadows it will lift.
        let mut results: [Shadowed; 2] = Default::default();
        let mut sources: [Shadowed; 2] = Default::default();
        // Some of those lists are not empty.
        let mut is_under_way = false;
        for reg in &mir.prefetched {
            waits_needed[reg.index()][SY] = 1;
        }
        for (index, block) in mir.blocks.iter().enumerate() {
            for (&id, position) in block.insts.iter().zip(self.block_start(mir, index) + 1..) {
                let inst = &mir[id];
                // A wait for a prefetch counts even if it lifts no shadow.
                let may_wait = is_under_way || (waits[SY] == 0 && !mir.prefetched.is_empty());
                if may_wait {
                    let mut flags = inst.early_wait;
                    for used in mir.uses(id).iter().filter(|_| inst.arrival != Arrival::Scalar) {
                        let needed = waits_needed[used.reg.index()];
                        flags |= if needed[SS] > waits[SS] { FLAGS[SS] } else { Flags::empty() };
                        flags |= if needed[SY] > waits[SY] { FLAGS[SY] } else { Flags::empty() };
                    }
                    for flag in [SS, SY].into_iter().filter(|&flag| flags.contains(FLAGS[flag])) {
                        waits[flag] += 1;
                        self.lift_shadows(&mut results[flag], position);
                        // `(ss)` releases all sources, and `(sy)` only those of its own instructions (H12).
                        self.lift_shadows(&mut sources[SY], position);
                        self.lift_shadows(&mut sources[flag], position);
                        is_under_way = results.iter().chain(&sources).any(|regs| !regs.is_empty());
                    }
                }
                let Some(flag) = inst.arrival.flag() else { continue };
                is_under_way |= !(mir.defs(id).is_empty() && mir.uses(id).is_empty());
                let end = last_position.min(position + LONGEST_SHADOW);
                for def in mir.defs(id) {
                    waits_needed[def.reg.index()][flag] = waits[flag] + 1;
                    self.lives[def.reg.index()].shadow = position + 1..end;
                    results[flag].push(def.reg);
                }
                if flag == SS && !mir.defs(id).is_empty() {
                    self.ss_results.push(position);
                }
                let result = mir.defs(id).first().filter(|_| matches!(inst.opcode, Opcode::AtomicB | Opcode::AtomicG));
                if let Some(result) = result.filter(|result| self.length(result.reg) == 1) {
                    self.unread.push(result.reg);
                }
                for used in mir.uses(id) {
                    let shadow = &mut self.lives[used.reg.index()].shadow;
                    // After an earlier reader, not even this instruction's own result may go there.
                    let start = if shadow.contains(&position) { position } else { position + 1 };
                    *shadow = start..end;
                    sources[flag].push(used.reg);
                }
            }
        }
    }

    #[inline(never)]
    fn lift_shadows(&mut self, regs: &mut Shadowed, position: u32) {
        while let Some(reg) = regs.pop() {
            let shadow = &mut self.lives[reg.index()].shadow;
            shadow.end = shadow.end.min(position);
        }
    }

    /// The segments of a register's range, in rising order.
    pub fn of(&self, reg: Reg) -> impl Iterator<Item = Range<u32>> {
        let first = Some(&self.lives[reg.index()].first).filter(|first| first.start != NONE);
        let segments = std::iter::successors(first, |segment| self.later_segments.get(segment.next as usize));
        segments.map(|segment| segment.start..segment.end)
    }

    /// Whether a register dies in the block that defines it.
    pub fn is_local(&self, reg: Reg) -> bool {
        !self.lives[reg.index()].is_live_out
    }

    pub fn shadow(&self, reg: Reg) -> Range<u32> {
        self.lives[reg.index()].shadow.clone()
    }

    /// Whether a flag at this position would wait for an atomic that nothing else waits for.
    pub fn has_unread_result_under_way(&self, position: u32) -> bool {
        let issued = self.unread.partition_point(|&reg| self.lives[reg.index()].first.start < position);
        self.unread[..issued].last().is_some_and(|&reg| self.shadow(reg).contains(&position))
    }

    /// The positions that lie between this one and the latest instruction whose result `(ss)` guards.
    pub fn distance_to_ss_result(&self, position: u32) -> Option<u32> {
        let earlier = self.ss_results.partition_point(|&it| it < position);
        self.ss_results[..earlier].last().map(|latest| position - latest - 1)
    }

    /// The number of positions at which a register is live.
    pub fn length(&self, reg: Reg) -> u32 {
        self.of(reg).map(|range| range.len() as u32).sum()
    }

    /// The most 16-bit pieces of some classes that are live at one position.
    pub fn peak_pressure(&self, mir: &Mir, counts: impl Fn(Class) -> bool) -> i32 {
        self.pressures(mir, |reg| counts(mir.class(reg))).into_iter().fold(0, i32::max)
    }

    /// For each position, the 16-bit pieces of some registers that are live there.
    pub fn pressures(&self, mir: &Mir, counts: impl Fn(Reg) -> bool) -> Vec<i32> {
        let mut changes = vec![0; self.positions() as usize + 1];
        for &reg in self.defined.iter().filter(|&&reg| counts(reg)) {
            for range in self.of(reg) {
                changes[range.start as usize] += mir.size(reg);
                changes[range.end as usize] -= mir.size(reg);
            }
        }
        let mut pressure = 0;
        for change in &mut changes {
            pressure += *change;
            *change = pressure;
        }
        debug_assert_eq!(pressure, 0, "every range ends");
        changes
    }

    /// The number of positions in the shader.
    pub fn positions(&self) -> u32 {
        self.exits[self.exits.len() - 1] + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::mir::build::{Builder, SwappingLoop};

    fn ranges(mir: &Mir) -> Ranges {
        Ranges::new(mir, &LiveOut::new(mir))
    }

    fn positions(ranges: &Ranges, reg: Reg) -> Vec<u32> {
        ranges.of(reg).flatten().collect()
    }

    #[test]
    fn an_operand_dies_where_the_result_is_born() {
        let mut builder = Builder::new(1);
        let operand = builder.compute(&[]);
        let unread = builder.compute(&[operand]);
        let mir = builder.finish();
        let ranges = ranges(&mir);
        let exit = ranges.exits[Mir::MAIN];
        assert_eq!(positions(&ranges, operand), [exit - 2]);
        assert_eq!(positions(&ranges, unread), [exit - 1]);
        assert_eq!(ranges.peak_pressure(&mir, Class::is_per_fiber), 2);
    }

    #[test]
    fn coarse_ranges_cover_the_exact_ones() {
        let SwappingLoop { mir, invariant, .. } = SwappingLoop::new();
        let exact = ranges(&mir);
        let coarse = Ranges::coarse(&mir);
        assert_eq!(positions(&exact, invariant).last(), Some(&exact.exits[3]));
        for &reg in &exact.defined {
            let covered = positions(&coarse, reg);
            assert!(positions(&exact, reg).iter().all(|position| covered.contains(position)), "{reg:?}");
        }
    }

    #[test]
    fn the_address_of_a_load_is_shadowed_until_its_result_is_read() {
        let mut builder = Builder::new(1);
        let address = builder.compute(&[]);
        let loaded = builder.load(address);
        builder.compute(&[]);
        builder.compute(&[loaded]);
        let ranges = ranges(&builder.finish());
        let exit = ranges.exits[Mir::MAIN];
        assert_eq!(ranges.shadow(address), exit - 2..exit - 1);
        assert_eq!(ranges.shadow(loaded), exit - 2..exit - 1);
    }

    #[test]
    fn a_flag_is_measured_from_the_latest_result_that_it_waits_for() {
        let mut builder = Builder::new(1);
        let operand = builder.compute(&[]);
        builder.special_function(operand);
        builder.compute(&[]);
        builder.compute(&[]);
        let ranges = ranges(&builder.finish());
        let exit = ranges.exits[Mir::MAIN];
        let distances = [exit - 3, exit - 2, exit - 1].map(|position| ranges.distance_to_ss_result(position));
        assert_eq!(distances, [None, Some(0), Some(1)]);
    }

    #[test]
    fn a_second_load_from_one_address_stands_in_the_shadow_of_the_first() {
        let mut builder = Builder::new(1);
        let address = builder.compute(&[]);
        let loaded = [builder.load(address), builder.load(address)];
        builder.compute(&loaded);
        let ranges = ranges(&builder.finish());
        let exit = ranges.exits[Mir::MAIN];
        assert_eq!(ranges.shadow(address), exit - 2..exit - 1);
    }
}
