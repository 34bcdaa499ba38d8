//! The machine IR: ir3 instructions over virtual registers, in SSA form.
//!
//! Every register is a scalar. A vector operand is a run of references that must get consecutive registers.
//! Instructions and their references lie in arenas, and a block lists the ids of its own.

mod block;
#[cfg(test)]
pub mod build;
mod inst;
pub mod print;
mod reg;

pub use block::{Exit, MachineBlock, Phi, PredicateTest, Test};
pub use inst::{Arrival, Effects, FLAGS, Inst, InstId, OperandSummary, Role, SS, SY};
pub use reg::{Alias, Class, Field, PIECES_PER_VEC4, PhysReg, Ref, Refs, Reg, component_mask, vectors};

use neep_hw::Gpu;
use neep_hw::gpu::Latencies;
use neep_isa::{Flags, Instruction, Opcode, Operand};
use rustc_hash::FxHashMap;

/// One shader. Its blocks are the inputs, the preamble, the shader's own in program order, and an empty one that ends
/// it.
#[derive(Clone)]
pub struct Mir {
    pub gpu: &'static Gpu,
    pub insts: Vec<Inst>,
    codes: Vec<Instruction>,
    refs: Vec<Ref>,
    /// The class of each register.
    pub classes: Vec<Class>,
    pub blocks: Vec<MachineBlock>,
    /// What texture prefetches write.
    pub prefetched: Vec<Reg>,
    /// For the id of a texture instruction, what fills the gaps of its vectors, in order.
    pub aliases: FxHashMap<u32, Vec<Alias>>,
    /// For each instruction up to the last of the spill code: the number of the slot that it loads or stores, if any.
    spill_slots: Vec<Option<u32>>,
    /// What the scalar ALU writes, in rising order.
    pub scalars: Vec<Reg>,
    /// The preamble uses a descriptor that need only be valid if some fiber runs.
    pub preamble_may_fault: bool,
    pub has_barrier: bool,
    /// Some reference [reads a half](Ref::reads_half) of a full register.
    pub reads_packed_halves: bool,
}

impl Mir {
    pub const INPUTS: usize = 0;
    pub const PREAMBLE: usize = 1;
    pub const MAIN: usize = 2;

    /// Makes empty blocks for a shader that has `blocks` of its own and about `capacity` instructions.
    pub fn new(gpu: &'static Gpu, blocks: usize, capacity: usize) -> Self {
        let mut classes = Vec::with_capacity(capacity);
        classes.resize(Reg::FIXED, Class::Fixed);
        Self {
            gpu,
            insts: Vec::with_capacity(capacity),
            codes: Vec::with_capacity(capacity),
            refs: Vec::with_capacity(3 * capacity),
            classes,
            blocks: vec![MachineBlock::default(); Self::MAIN + blocks + 1],
            prefetched: Vec::new(),
            aliases: FxHashMap::default(),
            spill_slots: Vec::new(),
            scalars: Vec::new(),
            preamble_may_fault: false,
            has_barrier: false,
            reads_packed_halves: false,
        }
    }

    pub fn new_reg(&mut self, class: Class) -> Reg {
        let reg = Reg(self.classes.len() as u32);
        self.classes.push(class);
        reg
    }

    /// A shared register for a result of the scalar ALU.
    pub fn new_scalar(&mut self) -> Reg {
        let reg = self.new_reg(Class::Shared);
        self.scalars.push(reg);
        reg
    }

    pub fn is_scalar(&self, reg: Reg) -> bool {
        self.scalars.binary_search(&reg).is_ok()
    }

    pub fn reg_count(&self) -> usize {
        self.classes.len()
    }

    /// The definitions and uses of all instructions.
    pub fn ref_count(&self) -> usize {
        self.refs.len()
    }

    pub fn class(&self, reg: Reg) -> Class {
        self.classes[reg.index()]
    }

    /// What a register adds to the pressure, in 16-bit pieces.
    pub fn size(&self, reg: Reg) -> i32 {
        self.class(reg).size()
    }

    /// Makes an instruction that is in no block yet.
    #[inline]
    pub fn add(&mut self, code: Instruction, defs: &[Ref], uses: &[Ref], line: u32) -> InstId {
        let first_def = self.refs.len() as u32;
        let first_use = first_def + defs.len() as u32;
        let operands = self.add_refs(code.opcode, defs, uses);
        let arrival = match defs.first().filter(|def| self.class(def.reg) == Class::Shared) {
            Some(shared) if self.is_scalar(shared.reg) => Arrival::Scalar,
            shared => Arrival::of(code.opcode, shared.is_some()),
        };
        self.has_barrier |= code.opcode == Opcode::Bar;
        let id = InstId(self.insts.len() as u32);
        self.codes.push(code);
        self.insts.push(Inst {
            opcode: code.opcode,
            only_moves: code.opcode == Opcode::Mov && code.ty == code.source_type,
            role: Role::Code,
            arrival,
            effects: Effects::NONE,
            early_wait: Flags::empty(),
            line,
            operands,
            first_def,
            first_use,
            end: first_use + uses.len() as u32,
        });
        id
    }

    #[inline(always)]
    fn add_refs(&mut self, opcode: Opcode, defs: &[Ref], uses: &[Ref]) -> OperandSummary {
        debug_assert!(defs.first().is_none_or(|def| !def.continues), "a vector continues from nothing");
        debug_assert!(uses.first().is_none_or(|used| !used.continues), "a vector continues from nothing");
        let Self { gpu, refs, classes, .. } = self;
        let size_of = |part: &Ref| classes[part.reg.index()].size() as u8;
        let mut summary = OperandSummary::default();
        for def in defs {
            let size = size_of(def);
            refs.push(Ref { size, ..*def });
            summary.result_size += u16::from(size);
            summary.fixed_writes |= def.reg.bit();
            summary.is_constrained |= def.is_constrained();
        }
        let delays = ReadDelays::of(opcode, &gpu.latencies);
        for used in uses {
            let mut delay = if used.field == Field::Src(2) { delays.third_source } else { delays.others };
            if used.reg.is_fixed() | used.reads_half {
                delay = gpu.latencies.alu_to_other;
                summary.fixed_reads |= used.reg.bit();
            }
            refs.push(Ref { size: size_of(used), delay, ..*used });
            summary.is_constrained |= used.is_constrained() | (used.field == Field::Dst);
        }
        summary
    }

    /// Makes the instruction that defines what the hardware preloads.
    pub fn add_inputs(&mut self, defs: &[Ref]) -> InstId {
        let id = self.add(Instruction::new(Opcode::Nop), defs, &[], 0);
        self[id].role = Role::Inputs;
        id
    }

    /// Makes the instruction that uses what the hardware takes at the end. That needs no delay (H7).
    pub fn add_outputs(&mut self, uses: &[Ref], line: u32) -> InstId {
        let id = self.add(Instruction::new(Opcode::Nop), &[], uses, line);
        self[id].role = Role::Outputs;
        let first_use = self[id].first_use as usize;
        self.refs[first_use..].iter_mut().for_each(|used| used.delay = 0);
        id
    }

    pub fn add_copy(&mut self, dst: Reg, src: Reg, line: u32) -> InstId {
        debug_assert_eq!(self.class(dst).bits_type(), self.class(src).bits_type(), "a copy keeps the width");
        let ty = self.class(dst).bits_type();
        let register = Operand::full(0);
        self.add(Instruction::convert(ty, register, ty, register), &[Ref::dst(dst)], &[Ref::src(src, 0)], line)
    }

    /// Makes an instruction that computes the one result of `original` again.
    pub fn add_repetition(&mut self, original: InstId, dst: Reg) -> InstId {
        let uses: Refs = self.uses(original).into();
        self.add(*self.code(original), &[Ref::dst(dst)], &uses, self[original].line)
    }

    /// Whether an instruction computes one per-fiber register from its operands alone, so that it can run wherever
    /// those are.
    pub fn is_pure_arithmetic(&self, id: InstId) -> bool {
        let inst = &self[id];
        inst.opcode.is_alu()
            && inst.effects == Effects::NONE
            && matches!(self.defs(id), [def] if self.class(def.reg).is_per_fiber())
            && !self.uses(id).iter().any(|used| used.reg.is_fixed())
    }

    /// The register numbers of its operands are not filled in.
    pub fn code(&self, id: InstId) -> &Instruction {
        &self.codes[id.index()]
    }

    /// Its opcode and its types must stay as they are.
    pub fn code_mut(&mut self, id: InstId) -> &mut Instruction {
        &mut self.codes[id.index()]
    }

    /// The destination and the source, if the instruction only copies a register to another of its class.
    #[inline(always)]
    pub fn as_copy(&self, id: InstId) -> Option<(Reg, Reg)> {
        if !self[id].only_moves {
            return None;
        }
        let dst = self.defs(id)[0].reg;
        let src = self.uses(id).first()?.reg;
        (self.class(dst) == self.class(src) && !dst.is_fixed()).then_some((dst, src))
    }

    #[inline]
    pub fn defs(&self, id: InstId) -> &[Ref] {
        let inst = &self[id];
        &self.refs[inst.first_def as usize..inst.first_use as usize]
    }

    #[inline]
    pub fn uses(&self, id: InstId) -> &[Ref] {
        let inst = &self[id];
        &self.refs[inst.first_use as usize..inst.end as usize]
    }

    /// Makes use number `index` of an instruction read another register. Neither may be a fixed one.
    pub fn replace_use(&mut self, id: InstId, index: usize, reg: Reg) {
        let size = self.size(reg) as u8;
        let place = self[id].first_use as usize + index;
        self.refs[place] = Ref { reg, size, ..self.refs[place] };
    }

    /// Makes a test write another predicate.
    pub fn replace_predicate(&mut self, id: InstId, predicate: Reg) {
        let place = self[id].first_def as usize;
        self.refs[place].reg = predicate;
        self[id].operands.fixed_writes = predicate.bit();
    }

    /// The instructions of all blocks, in order.
    pub fn placed_insts(&self) -> impl Iterator<Item = InstId> {
        self.blocks.iter().flat_map(|block| &block.insts).copied()
    }

    /// The spill slot that an instruction accesses, and whether it writes it.
    #[inline]
    pub fn spill_access(&self, id: InstId) -> Option<(u32, bool)> {
        let slot = (*self.spill_slots.get(id.index())?)?;
        Some((slot, self[id].opcode == Opcode::Stp))
    }

    /// Says that the newest instruction accesses the spill slot with this number, and has no other effects.
    pub fn mark_spill_access(&mut self, slot: u32) {
        self.spill_slots.resize(self.insts.len() - 1, None);
        self.spill_slots.push(Some(slot));
    }

    /// Fills in the predecessors of each block, once all exits are set.
    pub fn find_predecessors(&mut self) {
        debug_assert!(self.blocks.iter().all(|block| block.predecessors.is_empty()));
        for block in 0..self.blocks.len() {
            let exit = self.blocks[block].exit;
            for &target in exit.successors() {
                self.blocks[target as usize].predecessors.push(block as u32);
            }
        }
    }
}

/// The slots that must lie between an ALU write and an instruction that reads the register.
struct ReadDelays {
    third_source: u8,
    others: u8,
}

impl ReadDelays {
    fn of(reader: Opcode, latencies: &Latencies) -> Self {
        let is_mad = matches!(reader, Opcode::MadF32 | Opcode::MadF16 | Opcode::MadS24 | Opcode::MadshM16);
        let others = if reader.is_alu() { latencies.alu_to_alu } else { latencies.alu_to_other };
        Self { third_source: if is_mad { others - latencies.late_addend } else { others }, others }
    }
}

impl std::ops::Index<InstId> for Mir {
    type Output = Inst;

    fn index(&self, id: InstId) -> &Inst {
        &self.insts[id.index()]
    }
}

impl std::ops::IndexMut<InstId> for Mir {
    fn index_mut(&mut self, id: InstId) -> &mut Inst {
        &mut self.insts[id.index()]
    }
}
