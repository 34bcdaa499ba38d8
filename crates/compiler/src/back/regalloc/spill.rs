//! Moves values to private memory where the registers do not hold them all.
//!
//! A value is spilled everywhere: it is stored where it is defined, and loaded before each use into a new register, so
//! the code stays in SSA form. Uses share a load if they are close together, or if a register is free between them.
//! A constant is rematerialised instead (Briggs, Cooper and Torczon, "Rematerialization", 1992), though only if it is a
//! single `mov`. A spilled phi becomes stores in its predecessors. Values whose lives do not meet share a slot.

use super::headroom::Headroom;
use super::register_file::HALF_REGISTERS;
use super::spill_choice;
use crate::back::liveness::Ranges;
use crate::back::mir::{Class, Field, InstId, Mir, Ref, Reg, Role};
use crate::shader::Overflow;
use neep_isa::{Instruction, Opcode, Operand, Type};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

const SLOT_BYTES: u32 = 4;
/// The bytes that the immediate of `ldp` and `stp` reaches.
const DIRECT_BYTES: u32 = 4096;
/// Up to one part in so many of the registers is kept free for reloads.
const MOST_ROOM_SHARE: i32 = 6;
/// The instructions over which one load serves several uses.
const REUSE_DISTANCE: usize = 4;
/// The pieces beyond the margin that no copy is kept in.
const COPY_MARGIN: i32 = 4;
/// The instructions over which one base serves the slots past `DIRECT_BYTES`.
const BASE_DISTANCE: usize = 64;

/// How far one round of spilling goes.
#[derive(Clone, Copy)]
pub struct SpillPlan {
    /// The 16-bit pieces that are left for the spill code, and for gaps between vectors.
    pub margin: i32,
    /// More is spilled, so that the reloads can go out in batches.
    pub batches_reloads: bool,
    /// Free registers keep spilled values between uses. No later round could take those registers back.
    pub keeps_copies: bool,
}

impl SpillPlan {
    /// A plan that further rounds can follow.
    pub fn cautious(margin: i32) -> Self {
        Self { margin, batches_reloads: true, keeps_copies: false }
    }

    /// The pieces of `capacity` that may stay in registers. The more is spilled, the more it pays to keep free.
    fn budget(self, capacity: i32, pressure: i32) -> i32 {
        let budget = capacity - self.margin;
        let room = if self.batches_reloads { (pressure - budget).min(budget / MOST_ROOM_SHARE) } else { 0 };
        budget - room.max(0)
    }
}

/// Where a value is kept between its uses.
#[derive(Clone, Copy)]
enum Storage {
    Register,
    /// At this address.
    Slot(u32),
    /// Nowhere: this instruction makes it from nothing.
    Rematerialized(InstId),
}

/// What the spill code is meant to do, for the checker to hold it to.
#[derive(Clone, Default)]
pub struct SpillLog {
    /// Each load and store, with the value that its slot holds.
    pub accesses: Vec<(InstId, Reg)>,
    /// The slots of phis that a predecessor leaves alone, because any value will do: the block, the slot and the phi.
    pub undefined: Vec<(u32, u32, Reg)>,
}

/// What lasts from one round of spilling to the next.
#[derive(Clone)]
pub struct Spiller {
    /// The end of the private memory in use.
    pub bytes: u32,
    /// The values that have got a slot.
    pub count: u32,
    /// The pressure when it first had to be cut.
    pub overflow: Option<Overflow>,
    pub log: SpillLog,
    /// The register that holds address 0 for the whole shader. It is the first that spilling makes, and neither it nor
    /// any later one is spilled.
    zero: Option<Reg>,
}

/// A register that holds a spilled value, or the base of far slots, for a short while.
#[derive(Clone, Copy)]
struct Temporary {
    reg: Reg,
    block: usize,
    /// Where in the block it was made.
    index: usize,
    /// The position up to which it has a register.
    held_until: u32,
}

/// The slot through which a value reaches a spilled phi.
#[derive(Clone, Copy)]
struct PhiSlot {
    phi: Reg,
    slot: u32,
}

/// What spilled phis add to one block.
#[derive(Clone, Default)]
struct PhiCode {
    /// The phis to move to their own slots, at its start.
    entering: Vec<PhiSlot>,
    /// The arguments to store before its end.
    leaving: Vec<(Reg, PhiSlot)>,
}

/// One round of inserting spill code.
struct Rewriter<'a> {
    spiller: &'a mut Spiller,
    mir: &'a mut Mir,
    zero: Reg,
    /// For each value: where it is kept, and its latest copy in a register.
    storage: Vec<Storage>,
    copies: Vec<Option<Temporary>>,
    /// Only if copies are kept.
    headroom: Option<Headroom>,
    /// The latest base of far slots, with its value.
    base: Option<(Temporary, u32)>,
    /// The block that is being rewritten, and its new instructions.
    block: usize,
    insts: Vec<InstId>,
    /// The first of the blocks up to this one, of which each is reached only from the one before.
    run_start: usize,
    /// Of the old instruction that is being rewritten.
    position: u32,
    line: u32,
}

fn add_literal(mir: &mut Mir, dst: Reg, bits: u32, line: u32) -> InstId {
    let code = Instruction::convert(Type::U32, Operand::full(0), Type::U32, Operand::immediate(bits as i32));
    mir.add(code, &[Ref::dst(dst)], &[], line)
}

/// Whether a phi is live in the block `from`, at or after the place where that block stores its next value, `arg`.
fn outlives_store(mir: &Mir, ranges: &Ranges, phi: Reg, from: u32, arg: Reg) -> bool {
    let exit = ranges.exits[from as usize];
    let block_start = ranges.block_start(mir, from as usize);
    let definition = ranges.of(arg).next().map(|range| range.start);
    let store = definition.filter(|position| (block_start..exit).contains(position)).unwrap_or(exit);
    ranges.of(phi).any(|range| range.start <= exit && range.end > store)
}

impl Spiller {
    /// Slots come after the `private_bytes` that the shader's own variables take.
    pub fn new(private_bytes: u32) -> Self {
        Self { bytes: private_bytes, count: 0, overflow: None, log: SpillLog::default(), zero: None }
    }

    pub fn has_run(&self) -> bool {
        self.zero.is_some()
    }

    /// Keeps the first pressure that exceeds its budget, for reports. Both are in 16-bit pieces.
    pub fn note_overflow(&mut self, pressure: i32, budget: i32) {
        if pressure > budget && self.overflow.is_none() {
            self.overflow = Some(Overflow { live: (pressure as u32).div_ceil(2), room: budget.max(0) as u32 / 2 });
        }
    }

    /// Spills values until the rest leave as much of `capacity` 16-bit pieces free as the plan asks.
    pub fn spill(&mut self, mir: &mut Mir, ranges: &Ranges, capacity: i32, plan: SpillPlan) {
        let budget = plan.budget(capacity, ranges.peak_pressure(mir, Class::is_per_fiber));

        // The halves get the margin that the whole file has.
        let half_pressure = ranges.peak_pressure(mir, |class| class == Class::Half);
        let half_budget = plan.budget(HALF_REGISTERS, half_pressure).max(0);
        let chosen =
            spill_choice::choose(mir, ranges, budget, half_budget, |reg| self.zero.is_none_or(|zero| reg < zero));
        let storage = self.assign_storage(mir, ranges, chosen);
        let stays = |reg: Reg| matches!(storage[reg.index()], Storage::Register);
        let headroom =
            plan.keeps_copies.then(|| Headroom::new(mir, ranges, capacity - plan.margin - COPY_MARGIN, stays));
        let block_starts: Vec<u32> = (0..mir.blocks.len()).map(|block| ranges.block_start(mir, block)).collect();
        // `ldp` and `stp` always take a base register, and it must be there before the inputs are stored.
        let zero = *self.zero.get_or_insert_with(|| {
            let zero = mir.new_reg(Class::Full);
            let id = add_literal(mir, zero, 0, 0);
            mir.blocks[Mir::INPUTS].insts.push(id);
            zero
        });
        let copies = vec![None; storage.len()];
        let mut rewriter = Rewriter {
            spiller: self,
            mir,
            zero,
            storage,
            copies,
            headroom,
            base: None,
            block: 0,
            run_start: 0,
            position: 0,
            insts: Vec::new(),
            line: 0,
        };
        let phi_codes = rewriter.remove_spilled_phis(ranges);
        rewriter.forget_unread_slots(&phi_codes);
        for (block, phi_code) in phi_codes.iter().enumerate() {
            rewriter.enter(block, block_starts[block]);
            rewriter.rewrite_block(phi_code);
        }
    }

    fn assign_storage(&mut self, mir: &Mir, ranges: &Ranges, mut chosen: Vec<Reg>) -> Vec<Storage> {
        let mut constants = vec![None; mir.reg_count()];
        for id in mir.placed_insts() {
            if mir[id].opcode == Opcode::Mov && mir.uses(id).is_empty() {
                constants[mir.defs(id)[0].reg.index()] = Some(id);
            }
        }
        let mut storage = vec![Storage::Register; mir.reg_count()];
        let mut is_phi = vec![false; mir.reg_count()];
        for phi in mir.blocks.iter().flat_map(|block| &block.phis) {
            is_phi[phi.dst.index()] = true;
        }
        let start_of = |reg: Reg| ranges.of(reg).next().map_or(0, |range| range.start);
        chosen.sort_by_key(|&reg| start_of(reg));
        // Each slot after the position from which it is free, the earliest on top.
        let mut slots: BinaryHeap<Reverse<(u32, u32)>> = BinaryHeap::new();
        for reg in chosen {
            if let Some(id) = constants[reg.index()] {
                storage[reg.index()] = Storage::Rematerialized(id);
                continue;
            }
            // A phi's slot is written in its predecessors, before its life begins.
            let may_reuse =
                !is_phi[reg.index()] && slots.peek().is_some_and(|Reverse((free, _))| *free <= start_of(reg));
            let reused = if may_reuse { slots.pop() } else { None };
            let slot = reused.map_or_else(|| self.new_slot(), |Reverse((_, slot))| slot);
            if !is_phi[reg.index()] {
                slots.extend(ranges.of(reg).last().map(|range| Reverse((range.end, slot))));
            }
            storage[reg.index()] = Storage::Slot(slot);
            self.count += 1;
        }
        storage
    }

    fn new_slot(&mut self) -> u32 {
        let slot = self.bytes.next_multiple_of(SLOT_BYTES);
        self.bytes = slot + SLOT_BYTES;
        slot
    }
}

impl Rewriter<'_> {
    fn storage(&self, reg: Reg) -> Storage {
        self.storage.get(reg.index()).copied().unwrap_or(Storage::Register)
    }

    /// Gives the code that each block needs in their place.
    fn remove_spilled_phis(&mut self, ranges: &Ranges) -> Vec<PhiCode> {
        let mut code = vec![PhiCode::default(); self.mir.blocks.len()];
        for block in 0..self.mir.blocks.len() {
            for phi in std::mem::take(&mut self.mir.blocks[block].phis) {
                let Storage::Slot(own_slot) = self.storage(phi.dst) else {
                    self.mir.blocks[block].phis.push(phi);
                    continue;
                };
                // If a loop still needs the current value when it stores the next, that goes through a second slot.
                let mut back_edges = phi.args.iter().filter(|&&(from, _)| from as usize >= block);
                let is_overtaken = back_edges.any(|&(from, arg)| outlives_store(self.mir, ranges, phi.dst, from, arg));
                let slot = if is_overtaken { self.spiller.new_slot() } else { own_slot };
                let target = PhiSlot { phi: phi.dst, slot };
                if is_overtaken {
                    code[block].entering.push(target);
                }
                for &from in &self.mir.blocks[block].predecessors {
                    if phi.arg_from(from as usize).is_none() {
                        self.spiller.log.undefined.push((from, slot, phi.dst));
                    }
                }
                for &(from, arg) in &phi.args {
                    code[from as usize].leaving.push((arg, target));
                }
            }
        }
        code
    }

    /// A value that only passes to spilled phis, from the block that computes it, needs no slot of its own.
    fn forget_unread_slots(&mut self, phi_codes: &[PhiCode]) {
        let mir = &*self.mir;
        // For each value that is never reloaded, the block that computes it.
        let mut homes: Vec<Option<usize>> = vec![None; mir.reg_count()];
        for (index, block) in mir.blocks.iter().enumerate() {
            for def in block.insts.iter().flat_map(|&id| mir.defs(id)) {
                homes[def.reg.index()] = Some(index);
            }
        }
        for (index, (block, phi_code)) in mir.blocks.iter().zip(phi_codes).enumerate() {
            let operands = block.insts.iter().flat_map(|&id| mir.uses(id)).map(|used| used.reg);
            let phi_args = block.phis.iter().flat_map(|phi| &phi.args).map(|&(_, arg)| arg);
            operands.chain(phi_args).for_each(|reg| homes[reg.index()] = None);
            for &(arg, _) in &phi_code.leaving {
                homes[arg.index()].take_if(|home| *home != index);
            }
        }
        for (storage, home) in self.storage.iter_mut().zip(homes) {
            if matches!(storage, Storage::Slot(_)) && home.is_some() {
                *storage = Storage::Register;
            }
        }
    }

    fn enter(&mut self, block: usize, position: u32) {
        let continues_run = block > Mir::MAIN && self.mir.blocks[block].predecessors[..] == [self.block as u32];
        if !continues_run {
            self.run_start = block;
        }
        self.block = block;
        self.position = position;
    }

    fn rewrite_block(&mut self, phi_code: &PhiCode) {
        let block = self.block;
        for &PhiSlot { phi, slot } in &phi_code.entering {
            let reg = self.mir.new_reg(self.mir.class(phi));
            self.emit_load(phi, reg, slot);
            self.store_if_spilled(phi, reg);
        }
        // An argument that the block computes is stored at once. It may be a reload, which cannot be spilled again.
        let mut leaving: BTreeMap<Reg, Vec<PhiSlot>> = BTreeMap::new();
        for &(arg, target) in &phi_code.leaving {
            leaving.entry(arg).or_default().push(target);
        }
        let mut unstored: Vec<Reg> = Vec::new();
        for id in std::mem::take(&mut self.mir.blocks[block].insts) {
            self.line = self.mir[id].line;
            self.position += 1;
            self.reload_uses(id);
            let defs = self.mir.defs(id);
            // A constant that is made at each use is not made here.
            if !defs.first().is_some_and(|def| matches!(self.storage(def.reg), Storage::Rematerialized(_))) {
                self.insts.push(id);
            }
            unstored.extend(defs.iter().map(|def| def.reg));
            // The stores of inputs wait for the instruction after, which makes their address.
            if self.mir[id].role != Role::Inputs {
                for reg in unstored.drain(..) {
                    self.store_if_spilled(reg, reg);
                    self.store_argument(reg, &leaving.remove(&reg).unwrap_or_default());
                }
            }
        }
        debug_assert!(unstored.is_empty());
        for (arg, targets) in leaving {
            self.store_argument(arg, &targets);
        }
        self.reload_phi_args();
        self.mir.blocks[block].insts = std::mem::take(&mut self.insts);
    }

    fn store_argument(&mut self, arg: Reg, targets: &[PhiSlot]) {
        for &PhiSlot { phi, slot } in targets {
            let reg = self.reload(arg, true);
            self.emit_store(phi, reg, slot);
        }
    }

    fn reload_uses(&mut self, id: InstId) {
        for index in 0..self.mir.uses(id).len() {
            let uses = self.mir.uses(id);
            let used = uses[index];
            // A register that must lie in a certain place serves that use alone.
            let is_in_vector = used.continues || uses.get(index + 1).is_some_and(|next| next.continues);
            let may_share = !is_in_vector && used.field != Field::Dst;
            let reg = self.reload(used.reg, may_share);
            self.mir.replace_use(id, index, reg);
        }
    }

    /// Loads the spilled values that the block passes to phis in registers.
    fn reload_phi_args(&mut self) {
        let exit = self.mir.blocks[self.block].exit;
        for &target in exit.successors() {
            let mut phis = std::mem::take(&mut self.mir.blocks[target as usize].phis);
            for phi in &mut phis {
                if let Some(position) = phi.position_of(self.block) {
                    let (_, arg) = &mut phi.args[position];
                    *arg = self.reload(*arg, false);
                }
            }
            self.mir.blocks[target as usize].phis = phis;
        }
    }

    fn temporary(&self, reg: Reg) -> Temporary {
        Temporary { reg, block: self.block, index: self.insts.len(), held_until: self.position }
    }

    fn is_within(&self, temporary: Temporary, distance: usize) -> bool {
        temporary.block == self.block && self.insts.len() - temporary.index <= distance
    }

    /// `reg` has just got `value`.
    fn store_if_spilled(&mut self, value: Reg, reg: Reg) {
        if let Storage::Slot(slot) = self.storage(value) {
            // A use that follows closely reads the register and not the slot.
            self.copies[value.index()] = Some(self.temporary(reg));
            self.emit_store(value, reg, slot);
        }
    }

    /// A register that holds the value. Other uses may have it too only if it `may_share`.
    fn reload(&mut self, value: Reg, may_share: bool) -> Reg {
        let storage = self.storage(value);
        if matches!(storage, Storage::Register) {
            return value;
        }
        if may_share
            && let Some(copy) = self.copies[value.index()]
            && self.is_within(copy, REUSE_DISTANCE)
        {
            return copy.reg;
        }
        if let Some(copy) = self.keep_copy(value) {
            return if may_share { copy } else { self.duplicate(copy) };
        }
        let reg = self.mir.new_reg(self.mir.class(value));
        match storage {
            Storage::Slot(slot) => self.emit_load(value, reg, slot),
            Storage::Rematerialized(original) => {
                let id = self.mir.add(*self.mir.code(original), &[Ref::dst(reg)], &[], self.line);
                self.insts.push(id);
            }
            Storage::Register => unreachable!("it needs no reload"),
        }
        if may_share {
            self.copies[value.index()] = Some(self.temporary(reg));
        }
        reg
    }

    /// The latest copy of a value that has a slot, if its register can be held until here.
    fn keep_copy(&mut self, value: Reg) -> Option<Reg> {
        let has_slot = matches!(self.storage(value), Storage::Slot(_));
        let copy = self.copies[value.index()].as_mut().filter(|copy| has_slot && copy.block >= self.run_start)?;
        let is_held = self.headroom.as_mut()?.take(copy.held_until..self.position, self.mir.size(value));
        is_held.then(|| {
            copy.held_until = self.position;
            copy.reg
        })
    }

    fn duplicate(&mut self, original: Reg) -> Reg {
        let reg = self.mir.new_reg(self.mir.class(original));
        self.insts.push(self.mir.add_copy(reg, original, self.line));
        reg
    }

    /// A register that holds `address`, a multiple of `DIRECT_BYTES`.
    fn base_register(&mut self, address: u32) -> Reg {
        if address == 0 {
            return self.zero;
        }
        if let Some((base, value)) = self.base
            && value == address
            && self.is_within(base, BASE_DISTANCE)
        {
            return base.reg;
        }
        let reg = self.mir.new_reg(Class::Full);
        self.base = Some((self.temporary(reg), address));
        self.insts.push(add_literal(self.mir, reg, address, self.line));
        reg
    }

    /// An access to a slot that still lacks its data operand, and the use of its base.
    fn address(&mut self, opcode: Opcode, class: Class, slot: u32) -> (Instruction, Ref) {
        let offset = slot % DIRECT_BYTES;
        let base = self.base_register(slot - offset);
        let mut code = Instruction::with_operands(opcode, Operand::NONE, &[Operand::full(0)]);
        code.ty = class.bits_type();
        code.offset = offset as i32;
        (code, Ref::src(base, 0))
    }

    fn emit_load(&mut self, value: Reg, reg: Reg, slot: u32) {
        let class = self.mir.class(reg);
        let (mut code, base) = self.address(Opcode::Ldp, class, slot);
        code.dst = Operand::register(0, class == Class::Half);
        let id = self.mir.add(code, &[Ref::dst(reg)], &[base], self.line);
        self.push_access(id, value, slot);
    }

    fn emit_store(&mut self, value: Reg, reg: Reg, slot: u32) {
        let class = self.mir.class(reg);
        let (mut code, base) = self.address(Opcode::Stp, class, slot);
        code.src[Instruction::DATA] = Operand::register(0, class == Class::Half);
        let id = self.mir.add(code, &[], &[base, Ref::src(reg, Instruction::DATA)], self.line);
        self.push_access(id, value, slot);
    }

    fn push_access(&mut self, id: InstId, value: Reg, slot: u32) {
        self.mir.mark_spill_access(slot / SLOT_BYTES);
        self.insts.push(id);
        self.spiller.log.accesses.push((id, value));
    }
}
