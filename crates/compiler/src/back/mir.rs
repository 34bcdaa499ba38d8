//! Machine instructions over virtual registers, in SSA form.
//!
//! Every register is a scalar. A vector operand is a run of references that must get consecutive registers.

use crate::ir::{MEMORY_CLASSES, Width};
use neep_isa::{Instruction, Opcode};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u32);

/// The fixed registers. Unlike the others they are written many times, and never live from block to block.
impl Reg {
    pub const A0: Reg = Reg(0);
    pub const A1: Reg = Reg(1);
    /// p0.x and p0.y.
    pub const BRANCH: [Reg; 2] = [Reg(2), Reg(3)];
    /// p0.z.
    pub const KILL: Reg = Reg(4);
    /// Stands for the consts that `ldc.k` writes.
    pub const COPIED_CONSTS: Reg = Reg(5);
    pub const FIXED: usize = 6;

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_fixed(self) -> bool {
        self.index() < Self::FIXED
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Half,
    Full,
    Shared,
    Fixed,
}

impl Class {
    pub fn of(width: Width) -> Self {
        if width == Width::Half { Class::Half } else { Class::Full }
    }

    /// The 16-bit pieces that it takes of a fiber's registers.
    pub fn size(self) -> i32 {
        match self {
            Class::Half => 1,
            Class::Full => 2,
            Class::Shared | Class::Fixed => 0,
        }
    }
}

/// The field of an instruction that a reference fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Src(u8),
    /// As a use: it lies at its offset from the destination, and dies here.
    Dst,
    Implied,
}

#[derive(Clone, Copy, Debug)]
pub struct Ref {
    pub reg: Reg,
    pub field: Field,
    /// Its distance from the register that the field names.
    pub offset: u8,
    /// It is in one vector with the reference before it.
    pub continues: bool,
    /// The vector must start at r0.x.
    pub is_pinned: bool,
}

impl Ref {
    pub fn new(reg: Reg, field: Field) -> Self {
        Self { reg, field, offset: 0, continues: false, is_pinned: false }
    }

    pub fn src(reg: Reg, index: usize) -> Self {
        Self::new(reg, Field::Src(index as u8))
    }

    pub fn dst(reg: Reg) -> Self {
        Self::new(reg, Field::Dst)
    }

    /// One vector, from its registers and their offsets in rising order.
    pub fn vector(field: Field, parts: impl IntoIterator<Item = (u8, Reg)>) -> impl Iterator<Item = Ref> {
        parts.into_iter().enumerate().map(move |(index, (offset, reg))| Ref {
            offset,
            continues: index > 0,
            ..Ref::new(reg, field)
        })
    }
}

pub type Refs = SmallVec<[Ref; 8]>;

/// How an instruction's results arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// After a fixed number of slots.
    Counted,
    OnSs,
    OnSy,
}

/// The classes of memory that an instruction reads and writes, a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub reads: u8,
    pub writes: u8,
}

impl Effects {
    /// One more than memory has: what depends on the set of active fibers, or on the varyings' storage.
    pub const CLASSES: usize = MEMORY_CLASSES + 1;
    pub const WAVE: Effects = Effects::write(MEMORY_CLASSES);
    pub const ALL: Effects = Effects { reads: 0, writes: (1 << Self::CLASSES) - 1 };

    pub const fn read(class: usize) -> Self {
        Self { reads: 1 << class, writes: 0 }
    }

    pub const fn write(class: usize) -> Self {
        Self { reads: 0, writes: 1 << class }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code,
    /// Defines what the hardware preloads. It is alone in the first block.
    Inputs,
    /// Uses what the hardware takes at the end. It is the last of its block.
    Outputs,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// The register numbers of its operands are not filled in.
    pub code: Instruction,
    pub role: Role,
    pub arrival: Arrival,
    pub effects: Effects,
    pub line: u32,
    first_ref: u32,
    def_count: u16,
    use_count: u16,
}

impl Inst {
    /// It may read its sources after later instructions have issued.
    pub fn reads_late(&self) -> bool {
        self.arrival != Arrival::Counted
    }

    /// It issues as a group, whose later members read the sources after the first has written.
    pub fn writes_early(&self) -> bool {
        matches!(self.code.opcode, Opcode::Dsxpp | Opcode::Dsypp | Opcode::Samgp0)
    }

    /// The slots that must lie between an ALU write of a register and this read of it.
    pub fn delay(&self, read: Ref) -> u8 {
        use Opcode::*;
        match self.code.opcode {
            _ if self.role == Role::Outputs => 0,
            _ if read.reg.is_fixed() || !self.code.opcode.is_alu() => 6,
            MadF32 | MadF16 | MadS24 | MadshM16 if read.field == Field::Src(2) => 1,
            _ => 3,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstId(pub u32);

impl InstId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Phi {
    pub dst: Reg,
    /// The value from each predecessor that has a defined one, the latest block first.
    pub args: SmallVec<[(u32, Reg); 2]>,
}

impl Phi {
    /// The place among `args` of the value that comes from `block`.
    pub fn position_of(&self, block: usize) -> Option<usize> {
        self.args.binary_search_by(|&(from, _)| block.cmp(&(from as usize))).ok()
    }

    pub fn arg_from(&self, block: usize) -> Option<Reg> {
        self.position_of(block).map(|position| self.args[position].1)
    }
}

/// What sends fibers to the first target of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// `br`, `bany`, `ball`, `braa` or `brao` on p0.x and p0.y, each of which may be inverted.
    Predicate(Opcode, [bool; 2]),
    /// `getone` or `getlast`, whose first target must be the next block.
    FallsThrough(Opcode),
    /// The first target is the preamble, and is the next block.
    Preamble,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    Jump(u32),
    Branch {
        test: Test,
        targets: [u32; 2],
        splits: bool,
    },
    /// Killed fibers go to the last block, and take no values there.
    Leave,
    /// Of the last block, and of those that nothing reaches.
    #[default]
    End,
}

impl Exit {
    pub fn successors(&self) -> &[u32] {
        match self {
            Exit::Jump(target) => std::slice::from_ref(target),
            Exit::Branch { targets, .. } => targets,
            Exit::Leave | Exit::End => &[],
        }
    }

    pub fn successors_mut(&mut self) -> &mut [u32] {
        match self {
            Exit::Jump(target) => std::slice::from_mut(target),
            Exit::Branch { targets, .. } => targets,
            Exit::Leave | Exit::End => &mut [],
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct MachineBlock {
    pub phis: Vec<Phi>,
    pub insts: Vec<InstId>,
    pub exit: Exit,
    pub predecessors: SmallVec<[u32; 2]>,
    pub loop_depth: u32,
    /// The source position of the exit.
    pub line: u32,
}

/// The blocks are: the inputs, the preamble, the shader's own in program order, and an empty one that ends it.
#[derive(Clone)]
pub struct Mir {
    pub insts: Vec<Inst>,
    refs: Vec<Ref>,
    pub classes: Vec<Class>,
    pub blocks: Vec<MachineBlock>,
    /// What texture prefetches write.
    pub prefetched: Vec<Reg>,
}

impl Mir {
    pub const PREAMBLE: usize = 1;
    pub const MAIN: usize = 2;

    pub fn new(blocks: usize, capacity: usize) -> Self {
        let mut classes = Vec::with_capacity(capacity);
        classes.resize(Reg::FIXED, Class::Fixed);
        let blocks = vec![MachineBlock::default(); Self::MAIN + blocks + 1];
        Self {
            insts: Vec::with_capacity(capacity),
            refs: Vec::with_capacity(3 * capacity),
            classes,
            blocks,
            prefetched: Vec::new(),
        }
    }

    pub fn new_reg(&mut self, class: Class) -> Reg {
        self.classes.push(class);
        Reg(self.classes.len() as u32 - 1)
    }

    pub fn class(&self, reg: Reg) -> Class {
        self.classes[reg.index()]
    }

    /// Makes an instruction that is in no block yet.
    pub fn add(&mut self, code: Instruction, defs: &[Ref], uses: &[Ref], line: u32) -> InstId {
        use Opcode::*;
        let arrival = match code.opcode {
            _ if defs.first().is_some_and(|def| self.class(def.reg) == Class::Shared) && code.opcode != Nop => {
                Arrival::OnSs
            }
            Ldl | Ldlw | Getfiberid | Shfl | AtomicL | Resinfo | Stc => Arrival::OnSs,
            opcode if opcode.category() == 4 || opcode.is_store() => Arrival::OnSs,
            opcode if matches!(opcode.category(), 5 | 6) => Arrival::OnSy,
            _ => Arrival::Counted,
        };
        let (first_ref, def_count, use_count) = (self.refs.len() as u32, defs.len() as u16, uses.len() as u16);
        self.refs.extend_from_slice(defs);
        self.refs.extend_from_slice(uses);
        self.insts.push(Inst {
            code,
            role: Role::Code,
            arrival,
            effects: Effects::default(),
            line,
            first_ref,
            def_count,
            use_count,
        });
        InstId(self.insts.len() as u32 - 1)
    }

    pub fn add_copy(&mut self, dst: Reg, src: Reg, line: u32) -> InstId {
        let ty = if self.class(dst) == Class::Half { neep_isa::Type::U16 } else { neep_isa::Type::U32 };
        let register = neep_isa::Operand::full(0);
        self.add(Instruction::convert(ty, register, ty, register), &[Ref::dst(dst)], &[Ref::src(src, 0)], line)
    }

    /// The destination and the source, if it only copies a per-fiber register.
    pub fn as_copy(&self, id: InstId) -> Option<(Reg, Reg)> {
        let code = &self[id].code;
        if code.opcode != Opcode::Mov || code.ty != code.source_type {
            return None;
        }
        let (to, from) = (self.defs(id)[0].reg, self.uses(id).first()?.reg);
        (self.class(to) == self.class(from) && self.class(to).size() > 0).then_some((to, from))
    }

    pub fn defs(&self, id: InstId) -> &[Ref] {
        let inst = &self[id];
        &self.refs[inst.first_ref as usize..][..inst.def_count.into()]
    }

    pub fn uses(&self, id: InstId) -> &[Ref] {
        let inst = &self[id];
        &self.refs[inst.first_ref as usize + usize::from(inst.def_count)..][..inst.use_count.into()]
    }

    pub fn uses_mut(&mut self, id: InstId) -> &mut [Ref] {
        let inst = &self.insts[id.0 as usize];
        &mut self.refs[inst.first_ref as usize + usize::from(inst.def_count)..][..inst.use_count.into()]
    }

    pub fn has_barrier(&self) -> bool {
        self.insts.iter().any(|inst| inst.code.opcode == Opcode::Bar)
    }

    pub fn find_predecessors(&mut self) {
        for block in 0..self.blocks.len() {
            let exit = self.blocks[block].exit;
            exit.successors().iter().for_each(|&target| self.blocks[target as usize].predecessors.push(block as u32));
        }
    }
}

impl std::ops::Index<InstId> for Mir {
    type Output = Inst;

    fn index(&self, id: InstId) -> &Inst {
        &self.insts[id.0 as usize]
    }
}

impl std::ops::IndexMut<InstId> for Mir {
    fn index_mut(&mut self, id: InstId) -> &mut Inst {
        &mut self.insts[id.0 as usize]
    }
}

/// The vectors among some references. A scalar is a vector of one.
pub fn vectors(refs: &[Ref]) -> impl Iterator<Item = &[Ref]> {
    refs.chunk_by(|_, next| next.continues)
}
