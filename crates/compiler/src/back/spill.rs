//! Moves values to private memory where the registers do not hold them all.
//!
//! A sweep over the ranges gives up, wherever the pressure is too high, the value that frees the most for each access.
//! It is stored where it is defined and loaded where it is used. A constant is made again instead.

use super::mir::{Class, Effects, Field, InstId, Mir, Ref, Reg, Role};
use super::ranges::Ranges;
use crate::ir::Space;
use crate::shader::Overflow;
use neep_isa::{Instruction, Opcode, Operand, Type};
use std::collections::BinaryHeap;

/// The bytes that the immediate of `ldp` and `stp` reaches.
const DIRECT_BYTES: u32 = 4096;
/// The instructions over which one load serves several uses.
const REUSE_DISTANCE: usize = 4;
/// The instructions over which one base serves the slots past `DIRECT_BYTES`.
const BASE_DISTANCE: usize = 64;

#[derive(Clone, Copy)]
enum Home {
    Register,
    Memory(u32),
    /// The instruction that makes it from nothing.
    Remade(InstId),
}

pub struct Spiller {
    /// The end of the private memory in use.
    pub bytes: u32,
    pub count: u32,
    /// The pressure when it first had to be cut.
    pub overflow: Option<Overflow>,
    zero: Option<Reg>,
    /// The latest base of far slots in this block: its register, its value and its place.
    base: Option<(Reg, u32, usize)>,
    /// What spilling has made itself, from this register on, stays in registers.
    first_own: usize,
    homes: Vec<Home>,
    /// For each value: its latest copy in a register, and that copy's block and place.
    copies: Vec<Option<(Reg, usize, usize)>>,
    insts: Vec<InstId>,
    line: u32,
}

/// The values to give up so that the rest stay within `budget` 16-bit pieces.
fn choose(mir: &Mir, ranges: &Ranges, budget: i32, is_candidate: impl Fn(Reg) -> bool) -> Vec<Reg> {
    let mut costs = vec![0u32; mir.classes.len()];
    for block in &mir.blocks {
        let weight = 1 << (3 * block.loop_depth.min(4));
        let refs = block.insts.iter().flat_map(|&id| mir.defs(id).iter().chain(mir.uses(id))).map(|it| it.reg);
        let phis = block.phis.iter().flat_map(|phi| phi.args.iter().flat_map(|&(_, arg)| [arg, phi.dst]));
        refs.chain(phis).for_each(|reg| costs[reg.index()] = costs[reg.index()].saturating_add(weight));
    }
    let mut events: Vec<(u32, bool, Reg)> = Vec::with_capacity(2 * ranges.defined.len());
    let mut gains = vec![0u64; mir.classes.len()];
    for &reg in ranges.defined.iter().filter(|&&reg| mir.class(reg).size() > 0) {
        events.extend(ranges.of(reg).flat_map(|range| [(range.start, true, reg), (range.end, false, reg)]));
        if is_candidate(reg) {
            gains[reg.index()] = (u64::from(ranges.length(reg) - 1) << 20) / u64::from(costs[reg.index()].max(1));
        }
    }
    events.sort_unstable();
    let (mut is_live, mut is_chosen) = (vec![false; mir.classes.len()], vec![false; mir.classes.len()]);
    let (mut candidates, mut chosen, mut pressure) = (BinaryHeap::new(), Vec::new(), 0);
    for moment in events.chunk_by(|first, second| first.0 == second.0) {
        for &(_, starts, reg) in moment.iter().filter(|(.., reg)| !is_chosen[reg.index()]) {
            is_live[reg.index()] = starts;
            pressure += mir.class(reg).size() * if starts { 1 } else { -1 };
            candidates.extend((starts && gains[reg.index()] > 0).then_some((gains[reg.index()], reg)));
        }
        while pressure > budget
            && let Some((_, reg)) = candidates.pop()
        {
            if std::mem::take(&mut is_live[reg.index()]) {
                is_chosen[reg.index()] = true;
                pressure -= mir.class(reg).size();
                chosen.push(reg);
            }
        }
    }
    chosen
}

impl Spiller {
    pub fn new(private_bytes: u32) -> Self {
        let (homes, copies, insts) = (Vec::new(), Vec::new(), Vec::new());
        let (bytes, first_own) = (private_bytes, usize::MAX);
        Self { bytes, count: 0, overflow: None, zero: None, base: None, first_own, homes, copies, insts, line: 0 }
    }

    pub fn has_run(&self) -> bool {
        self.zero.is_some()
    }

    /// Both are in 16-bit pieces.
    pub fn note_overflow(&mut self, pressure: i32, budget: i32) {
        if pressure > budget {
            let overflow = Overflow { live: (pressure as u32).div_ceil(2), room: budget.max(0) as u32 / 2 };
            self.overflow.get_or_insert(overflow);
        }
    }

    pub fn spill(&mut self, mir: &mut Mir, ranges: &Ranges, budget: i32) {
        self.first_own = self.first_own.min(mir.classes.len());
        self.homes = vec![Home::Register; mir.classes.len()];
        self.copies = vec![None; mir.classes.len()];
        let mut constants = vec![None; mir.classes.len()];
        for &id in mir.blocks.iter().flat_map(|block| &block.insts) {
            if mir[id].code.opcode == Opcode::Mov && mir.uses(id).is_empty() {
                constants[mir.defs(id)[0].reg.index()] = Some(id);
            }
        }
        for reg in choose(mir, ranges, budget, |reg| reg.index() < self.first_own) {
            self.count += u32::from(constants[reg.index()].is_none());
            self.homes[reg.index()] =
                constants[reg.index()].map_or_else(|| Home::Memory(self.new_slot()), Home::Remade);
        }
        if self.zero.is_none() {
            let zero = mir.new_reg(Class::Full);
            self.zero = Some(zero);
            self.load_literal(mir, zero, 0);
            mir.blocks[0].insts.append(&mut self.insts);
        }
        // What each block stores for its successors' phis: the value, and the slot.
        let mut leaving: Vec<Vec<(Reg, u32)>> = vec![Vec::new(); mir.blocks.len()];
        let entering: Vec<_> = (0..mir.blocks.len()).map(|block| self.remove_phis(mir, block, &mut leaving)).collect();
        for (block, (entering, leaving)) in entering.into_iter().zip(leaving).enumerate() {
            self.rewrite(mir, block, &entering, &leaving);
        }
    }

    fn new_slot(&mut self) -> u32 {
        self.bytes = self.bytes.next_multiple_of(4) + 4;
        self.bytes - 4
    }

    fn home(&self, reg: Reg) -> Home {
        self.homes.get(reg.index()).copied().unwrap_or(Home::Register)
    }

    /// Gives the phis of a loop that are in memory, each with the slot through which its next value comes. The value
    /// that it replaces may still be needed when that is stored.
    fn remove_phis(&mut self, mir: &mut Mir, block: usize, leaving: &mut [Vec<(Reg, u32)>]) -> Vec<(Reg, u32)> {
        let is_header = mir.blocks[block].predecessors.iter().any(|&from| from as usize >= block);
        let mut entering = Vec::new();
        mir.blocks[block].phis.retain(|phi| {
            let Home::Memory(home) = self.home(phi.dst) else { return true };
            let slot = if is_header { self.new_slot() } else { home };
            phi.args.iter().for_each(|&(from, arg)| leaving[from as usize].push((arg, slot)));
            entering.extend(is_header.then_some((phi.dst, slot)));
            false
        });
        entering
    }

    fn rewrite(&mut self, mir: &mut Mir, block: usize, entering: &[(Reg, u32)], leaving: &[(Reg, u32)]) {
        self.base = None;
        for &(phi, slot) in entering {
            let moved = mir.new_reg(mir.class(phi));
            self.access(mir, Opcode::Ldp, moved, slot);
            self.store(mir, phi, moved, block);
        }
        let mut unstored: Vec<Reg> = Vec::new();
        for id in std::mem::take(&mut mir.blocks[block].insts) {
            self.line = mir[id].line;
            for index in 0..mir.uses(id).len() {
                let (used, next) = (mir.uses(id)[index], mir.uses(id).get(index + 1));
                let is_alone = !used.continues && !next.is_some_and(|next| next.continues) && used.field != Field::Dst;
                mir.uses_mut(id)[index].reg = self.load(mir, used.reg, block, is_alone);
            }
            if !mir.defs(id).first().is_some_and(|def| matches!(self.home(def.reg), Home::Remade(_))) {
                self.insts.push(id);
            }
            unstored.extend(mir.defs(id).iter().map(|def| def.reg));
            // The stores of inputs wait for the instruction after, which makes their address.
            if mir[id].role != Role::Inputs {
                unstored.drain(..).for_each(|reg| self.store(mir, reg, reg, block));
            }
        }
        for &(value, slot) in leaving {
            let reg = self.load(mir, value, block, true);
            self.access(mir, Opcode::Stp, reg, slot);
        }
        let exit = mir.blocks[block].exit;
        for target in exit.successors().iter().map(|&target| target as usize) {
            let mut phis = std::mem::take(&mut mir.blocks[target].phis);
            for phi in &mut phis {
                if let Some(position) = phi.position_of(block) {
                    phi.args[position].1 = self.load(mir, phi.args[position].1, block, false);
                }
            }
            mir.blocks[target].phis = phis;
        }
        mir.blocks[block].insts = std::mem::take(&mut self.insts);
    }

    fn store(&mut self, mir: &mut Mir, value: Reg, reg: Reg, block: usize) {
        if let Home::Memory(slot) = self.home(value) {
            self.copies[value.index()] = Some((reg, block, self.insts.len()));
            self.access(mir, Opcode::Stp, reg, slot);
        }
    }

    /// A register that holds the value. Other uses may have it too only if `shares`.
    fn load(&mut self, mir: &mut Mir, value: Reg, block: usize, shares: bool) -> Reg {
        let home = self.home(value);
        if matches!(home, Home::Register) {
            return value;
        }
        let is_near =
            |&(_, there, place): &(Reg, usize, usize)| there == block && self.insts.len() - place <= REUSE_DISTANCE;
        if let Some((reg, ..)) = self.copies[value.index()].filter(|copy| shares && is_near(copy)) {
            return reg;
        }
        let reg = mir.new_reg(mir.class(value));
        match home {
            Home::Memory(slot) => self.access(mir, Opcode::Ldp, reg, slot),
            Home::Remade(id) => self.insts.push(mir.add(mir[id].code, &[Ref::dst(reg)], &[], self.line)),
            Home::Register => {}
        }
        if shares {
            self.copies[value.index()] = Some((reg, block, self.insts.len()));
        }
        reg
    }

    fn load_literal(&mut self, mir: &mut Mir, dst: Reg, bits: u32) {
        let code = Instruction::convert(Type::U32, Operand::full(0), Type::U32, Operand::immediate(bits as i32));
        self.insts.push(mir.add(code, &[Ref::dst(dst)], &[], self.line));
    }

    /// A register that holds this multiple of `DIRECT_BYTES`.
    fn base_of(&mut self, mir: &mut Mir, start: u32) -> Reg {
        let near = self.base.filter(|&(_, value, place)| value == start && self.insts.len() - place <= BASE_DISTANCE);
        self.zero.filter(|_| start == 0).or(near.map(|(reg, ..)| reg)).unwrap_or_else(|| {
            let reg = mir.new_reg(Class::Full);
            self.base = Some((reg, start, self.insts.len()));
            self.load_literal(mir, reg, start);
            reg
        })
    }

    fn access(&mut self, mir: &mut Mir, opcode: Opcode, reg: Reg, slot: u32) {
        let base = self.base_of(mir, slot - slot % DIRECT_BYTES);
        let is_half = mir.class(reg) == Class::Half;
        let mut code = Instruction::with_operands(opcode, Operand::NONE, &[Operand::full(0)]);
        (code.ty, code.offset) = (if is_half { Type::U16 } else { Type::U32 }, (slot % DIRECT_BYTES) as i32);
        let (id, effects) = if opcode == Opcode::Ldp {
            code.dst = Operand::register(0, is_half);
            (mir.add(code, &[Ref::dst(reg)], &[Ref::src(base, 0)], self.line), Effects::read(Space::Private.class()))
        } else {
            code.src[Instruction::DATA] = Operand::register(0, is_half);
            let uses = [Ref::src(base, 0), Ref::src(reg, Instruction::DATA)];
            (mir.add(code, &[], &uses, self.line), Effects::write(Space::Private.class()))
        };
        mir[id].effects = effects;
        self.insts.push(id);
    }
}
