//! Where each register is live, over the instructions in their final order.
//!
//! Each block has a position for its phis, one for each instruction, and one for its exit. A range holds the positions
//! after which the register is live, so a result may take the register of an operand that dies there.

use super::live::LiveOut;
use super::mir::{Arrival, Mir, Reg};
use std::ops::Range;

const NONE: u32 = u32::MAX;
/// How long a source is assumed to be held by an instruction that nothing waits for.
const LINGER: u32 = 48;

#[derive(Clone, Copy)]
struct Segment {
    start: u32,
    end: u32,
    next: u32,
}

pub struct Ranges {
    segments: Vec<Segment>,
    heads: Vec<u32>,
    /// Where writing each register would first need a flag (H10, H12), though the value is dead.
    shadows: Vec<Range<u32>>,
    /// The registers in the order of their definitions.
    pub defined: Vec<Reg>,
    /// The position of each block's exit.
    pub exits: Vec<u32>,
}

impl Ranges {
    fn empty(mir: &Mir) -> Self {
        let regs = mir.classes.len();
        let mut end = 0;
        let exits = mir.blocks.iter().map(|block| {
            end += block.insts.len() as u32 + 2;
            end - 1
        });
        Self {
            segments: Vec::with_capacity(regs + 16),
            heads: vec![NONE; regs],
            shadows: vec![0..0; regs],
            defined: Vec::with_capacity(regs),
            exits: exits.collect(),
        }
    }

    /// One range for each register, which covers all of its true ones and needs no liveness: from its definition to its
    /// last use, or to the end of the outermost loop that has that use but not the definition.
    pub fn coarse(mir: &Mir) -> Self {
        let mut this = Self::empty(mir);
        let mut spans: Vec<Range<u32>> = vec![0..0; mir.classes.len()];
        // The first and the last position of each loop around the block, outermost first.
        let mut loops: Vec<(u32, u32)> = Vec::new();
        for (index, block) in mir.blocks.iter().enumerate() {
            let exit = this.exits[index];
            let start = exit - block.insts.len() as u32 - 1;
            while loops.pop_if(|&mut (_, last)| last < start).is_some() {}
            let latch = block.predecessors.iter().map(|&from| from as usize).filter(|&from| from >= index).max();
            loops.extend(latch.map(|latch| (start, this.exits[latch])));
            let extend = |span: &mut Range<u32>, end: u32| {
                let entered = loops.get(loops.partition_point(|&(first, _)| first <= span.start));
                span.end = span.end.max(entered.map_or(end, |&(_, last)| last + 1));
            };
            for phi in &block.phis {
                spans[phi.dst.index()] = start..start + 1;
                this.defined.push(phi.dst);
            }
            for (&id, position) in block.insts.iter().zip(start + 1..) {
                mir.uses(id).iter().for_each(|used| extend(&mut spans[used.reg.index()], position));
                for def in mir.defs(id).iter().filter(|def| !def.reg.is_fixed()) {
                    spans[def.reg.index()] = position..position + 1;
                    this.defined.push(def.reg);
                }
            }
            let phis = block.exit.successors().iter().flat_map(|&target| &mir.blocks[target as usize].phis);
            phis.filter_map(|phi| phi.arg_from(index)).for_each(|arg| extend(&mut spans[arg.index()], exit + 1));
        }
        for reg in this.defined.clone() {
            this.cover(reg, spans[reg.index()].start, spans[reg.index()].end);
        }
        this
    }

    pub fn new(mir: &Mir, live: &LiveOut) -> Self {
        let mut this = Self::empty(mir);
        for (index, block) in mir.blocks.iter().enumerate().rev() {
            let exit = this.exits[index];
            let start = exit - block.insts.len() as u32 - 1;
            live.of(index).iter().for_each(|&reg| this.cover(reg, start, exit + 1));
            for (&id, position) in block.insts.iter().zip(start + 1..exit).rev() {
                mir.defs(id).iter().for_each(|def| this.define(def.reg, start, position));
                let end = position + u32::from(mir[id].writes_early());
                mir.uses(id).iter().for_each(|used| this.cover(used.reg, start, end));
            }
            block.phis.iter().for_each(|phi| this.define(phi.dst, start, start));
        }
        this.defined.reverse();
        this.cast_shadows(mir);
        this
    }

    fn cover(&mut self, reg: Reg, start: u32, end: u32) {
        let head = self.heads[reg.index()];
        match self.segments.get_mut(head as usize) {
            Some(segment) if segment.start <= end => (segment.start, segment.end) = (start, segment.end.max(end)),
            _ if reg.is_fixed() => {}
            _ => {
                self.heads[reg.index()] = self.segments.len() as u32;
                self.segments.push(Segment { start, end, next: head });
            }
        }
    }

    fn define(&mut self, reg: Reg, block_start: u32, position: u32) {
        if !reg.is_fixed() {
            self.cover(reg, block_start, position + 1);
            self.segments[self.heads[reg.index()] as usize].start = position;
            self.defined.push(reg);
        }
    }

    /// Follows the flags that the code will have, and ends each shadow at the one that lifts it.
    fn cast_shadows(&mut self, mir: &Mir) {
        let mut pending: Vec<[u32; 2]> = vec![[0; 2]; mir.classes.len()];
        let mut epochs = [0; 2];
        let mut shadowed: [Vec<Reg>; 2] = Default::default();
        mir.prefetched.iter().for_each(|reg| pending[reg.index()][1] = 1);
        for (block, &exit) in mir.blocks.iter().zip(&self.exits) {
            for (&id, position) in block.insts.iter().zip(exit - block.insts.len() as u32..) {
                for flag in 0..2 {
                    if mir.uses(id).iter().any(|used| pending[used.reg.index()][flag] > epochs[flag]) {
                        epochs[flag] += 1;
                        for reg in shadowed[flag..].iter_mut().flat_map(|regs| regs.drain(..)) {
                            self.shadows[reg.index()].end = self.shadows[reg.index()].end.min(position);
                        }
                    }
                }
                if mir[id].reads_late() {
                    let flag = usize::from(mir[id].arrival == Arrival::OnSy);
                    mir.defs(id).iter().for_each(|def| pending[def.reg.index()][flag] = epochs[flag] + 1);
                    let end = (position + LINGER).min(self.exits[self.exits.len() - 1]);
                    mir.defs(id)
                        .iter()
                        .chain(mir.uses(id))
                        .for_each(|it| self.shadows[it.reg.index()] = position + 1..end);
                    shadowed[flag].extend(mir.uses(id).iter().map(|used| used.reg));
                }
            }
        }
    }

    /// In rising order.
    pub fn of(&self, reg: Reg) -> impl Iterator<Item = Range<u32>> {
        let first = self.segments.get(self.heads[reg.index()] as usize);
        std::iter::successors(first, |segment| self.segments.get(segment.next as usize)).map(|it| it.start..it.end)
    }

    pub fn shadow(&self, reg: Reg) -> Range<u32> {
        self.shadows[reg.index()].clone()
    }

    pub fn length(&self, reg: Reg) -> u32 {
        self.of(reg).map(|range| range.len() as u32).sum()
    }

    /// The most 16-bit pieces that are live at one position.
    pub fn peak_pressure(&self, mir: &Mir) -> i32 {
        let mut changes = vec![0; self.positions() as usize + 1];
        for &reg in &self.defined {
            for range in self.of(reg) {
                changes[range.start as usize] += mir.class(reg).size();
                changes[range.end as usize] -= mir.class(reg).size();
            }
        }
        let pressures = changes.iter().scan(0, |pressure, change| {
            *pressure += change;
            Some(*pressure)
        });
        pressures.max().unwrap_or(0)
    }

    pub fn positions(&self) -> u32 {
        self.exits[self.exits.len() - 1] + 1
    }
}
