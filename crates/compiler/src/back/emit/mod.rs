//! Writes out the final instructions: registers get their numbers, exits become branches, and everything passes
//! through the legaliser.

mod aliases;
mod delays;
mod last_uses;
mod legalize;
mod pending;
mod pieces;
mod release;
mod repeat;
mod resumptions;
mod scalar_preamble;
mod widen;

pub use release::{release_helpers, release_varyings};

use super::layout::{Layout, Move, Transfer};
use super::mir::{Arrival, Exit, Field, InstId, Mir, PhysReg, PredicateTest, Ref, Reg, Role, Test};
use super::regalloc::Allocation;
use crate::rules::rule;
use delays::Read;
use legalize::{Legalizer, LoopEntry, Scoreboard};
use neep_hw::Stage;
use neep_isa::operand::FIRST_SHARED;
use neep_isa::{Flags, Generation, Instruction, Marks, Opcode, Operand, Type};
use pieces::PieceSet;
use resumptions::Resumptions;
use scalar_preamble::ScalarPreamble;

/// The fibers among which `getlast` chooses.
const GETLAST_CLUSTER: u16 = 8;

pub struct Code {
    pub instructions: Vec<Instruction>,
    /// The source position of each instruction, if they were asked for.
    pub lines: Vec<u32>,
    /// For each section that is reached, its first instruction.
    pub addresses: Vec<usize>,
}

impl Code {
    /// The instructions as text, for dumps.
    pub fn listing(&self) -> String {
        let lines: Vec<_> = self.instructions.iter().map(|inst| format!("  {inst}")).collect();
        lines.join("\n")
    }
}

pub struct EmitTask<'a> {
    pub mir: &'a Mir,
    pub allocation: &'a Allocation,
    pub layout: &'a Layout,
    pub stage: Stage,
    /// It feeds a TCS or GS.
    pub chains: bool,
    /// It feeds the rasteriser nothing, so the linker has the hardware take r0.x instead.
    pub has_dummy_output: bool,
    pub keeps_lines: bool,
    pub syncs_all: bool,
    pub joins_repeats: bool,
    pub marks_last_uses: bool,
}

/// A branch whose offset is filled in once all sections have their addresses.
struct Fixup {
    address: usize,
    target: usize,
}

struct Emitter<'a> {
    task: &'a EmitTask<'a>,
    out: Legalizer,
    lines: Vec<u32>,
    /// The section that is being emitted.
    section: usize,
    /// For each section: the hazards that forward branches bring to it, and what it expects if it starts a loop.
    incoming: Vec<Option<Box<Scoreboard>>>,
    loop_entries: Vec<Option<Box<LoopEntry>>>,
    resumptions: Resumptions,
    fixups: Vec<Fixup>,
    /// What `end` reads.
    outputs: Vec<Read>,
    read_at_end: PieceSet,
    /// The registers of the current instruction. They are fields only to keep their memory.
    reads: Vec<Read>,
    writes: Vec<PhysReg>,
    /// The latest relative access, until it is known whether another follows (H19).
    last_relative: Option<usize>,
    /// Present while such a preamble is being emitted.
    scalar: Option<ScalarPreamble>,
}

pub fn emit(task: &EmitTask<'_>) -> Code {
    let sections = &task.layout.sections;
    let mut emitter = Emitter::new(task);
    for &reg in &task.mir.prefetched {
        emitter.out.prefetch(emitter.location(reg));
    }
    // A chained stage inherits whatever the stage before has left pending (H14).
    if matches!(task.stage, Stage::TessControl | Stage::Geometry) {
        emitter.out.require_both_flags();
    }
    let mut addresses = vec![0; sections.len()];
    for (index, section) in sections.iter().enumerate() {
        if section.is_reached {
            if section.is_header {
                emitter.approach_loop(index);
            }
            addresses[index] = emitter.out.code.len();
            emitter.emit_section(index);
        }
    }
    let mut instructions = emitter.out.code;
    for Fixup { address, target } in emitter.fixups {
        debug_assert!(sections[target].is_reached);
        instructions[address].offset = addresses[target] as i32 - address as i32;
    }
    if task.marks_last_uses {
        let targets = sections.iter().zip(&addresses).filter(|(section, _)| section.is_reached && section.is_target);
        let labels = Vec::from_iter(targets.map(|(_, &address)| address));
        last_uses::mark_last_uses(&mut instructions, &labels, emitter.read_at_end);
    }
    Code { instructions, lines: emitter.lines, addresses }
}

impl<'a> Emitter<'a> {
    fn new(task: &'a EmitTask<'a>) -> Self {
        let sections = task.layout.sections.len();
        // Nops and branches add about a quarter.
        let capacity = task.mir.insts.len() * 5 / 4 + 8;
        let mut out = Legalizer::new(&task.mir.gpu.latencies, task.syncs_all, capacity);
        out.joins_repeats = task.joins_repeats;
        Self {
            task,
            out,
            lines: Vec::new(),
            section: 0,
            incoming: vec![None; sections],
            loop_entries: (0..sections).map(|_| None).collect(),
            resumptions: Resumptions::default(),
            fixups: Vec::new(),
            outputs: Vec::new(),
            read_at_end: PieceSet::default(),
            reads: Vec::with_capacity(16),
            writes: Vec::with_capacity(8),
            last_relative: None,
            scalar: None,
        }
    }

    fn location(&self, reg: Reg) -> PhysReg {
        let location = self.task.allocation.location(self.task.mir, reg);
        self.scalar.as_ref().map_or(location, |scalar| scalar.moved(location))
    }

    /// The same, with no need to look up the register's class.
    #[inline(always)]
    fn location_of(&self, part: Ref) -> PhysReg {
        let location = PhysReg::new(self.task.allocation.number(part.reg).into(), part.is_half());
        self.scalar.as_ref().map_or(location, |scalar| scalar.moved(location))
    }

    fn use_scalar_unit(&mut self, scalar: Option<ScalarPreamble>) {
        self.out.is_scalar = scalar.is_some();
        self.out.joins_repeats = self.task.joins_repeats && scalar.is_none();
        self.scalar = scalar;
    }

    fn last_address(&self) -> usize {
        self.out.code.len() - 1
    }

    /// Gives a source position to the instructions that have none yet.
    fn mark_line(&mut self, line: u32) {
        if self.task.keeps_lines {
            self.lines.resize(self.out.code.len(), line);
        }
    }

    fn label(&mut self) {
        let may_part_waves = self.task.mir.gpu.pairs_waves && self.task.stage >= Stage::Fragment;
        let may_park = self.task.layout.branch_stack > 0 || may_part_waves;
        if let Some(brought) = self.resumptions.arrive(self.section).filter(|_| may_park) {
            self.out.resume_with(brought);
        }
        self.out.label(may_park);
    }

    /// Whether fibers may have been parked at the next instruction, by a backward branch before it.
    fn follows_back_edge(&self) -> bool {
        self.fixups.last().is_some_and(|fixup| fixup.address == self.last_address() && fixup.target <= self.section)
    }

    /// Puts the nops that only a loop's first trip needs before the loop.
    fn approach_loop(&mut self, header: usize) {
        let EmitTask { mir, allocation, layout, .. } = *self.task;
        let Some(block) = layout.sections[header].block.filter(|_| !self.follows_back_edge()) else { return };
        let insts = mir.blocks[block].insts.iter().filter(|&&id| !allocation.is_coalesced(mir, id));
        let mut slots = 0;
        self.reads.clear();
        for &id in insts.take(mir.gpu.latencies.alu_to_other.into()) {
            for &used in mir.uses(id) {
                let delay = i32::from(used.delay) - slots;
                self.reads.push(Read { reg: self.location_of(used), delay });
            }
            slots += i32::from(mir[id].arrival == Arrival::Counted);
        }
        // The block's test may have been made before the loop.
        if let Exit::Branch { test: Test::Predicate(test), .. } = mir.blocks[block].exit {
            let delay = i32::from(mir.gpu.latencies.alu_to_other) - slots;
            self.reads.push(Read { reg: self.location(test.sources[0]), delay });
        }
        if rule("emit_nops_before_loop") {
            self.out.pad_for(&self.reads);
        }
    }

    fn emit_section(&mut self, index: usize) {
        let mir = self.task.mir;
        let section = &self.task.layout.sections[index];
        self.section = index;
        if let Some(incoming) = self.incoming[index].take() {
            self.out.arrive_with(&incoming);
        }
        if section.is_target {
            self.label();
        }
        if section.is_header {
            self.out.begin_loop_entry();
        }
        if section.block == Some(Mir::PREAMBLE) {
            // Moves at its end would be per-fiber work.
            self.use_scalar_unit(ScalarPreamble::plan(mir, self.task.allocation).filter(|_| section.moves.is_empty()));
        }
        if let Some(block) = section.block {
            for &id in &mir.blocks[block].insts {
                self.emit_inst(id);
                self.mark_line(mir[id].line);
            }
        }
        // a0.x never lives past its block.
        self.release_a0();
        for &step in &section.moves {
            match step {
                Move::Copy(transfer) => self.emit_copy(transfer),
                Move::Swap(transfer) => self.emit_swap(transfer),
            }
        }
        if section.block == Some(Mir::PREAMBLE) {
            self.use_scalar_unit(None);
            self.out.require_both_flags();
            self.emit_flow(Instruction::new(Opcode::Shpe), &[]);
        }
        self.emit_exit(section.exit);
        self.mark_line(section.line);
    }

    /// Marks the last access through the current value of a0.x (H19).
    fn release_a0(&mut self) {
        if let Some(address) = self.last_relative.take() {
            self.out.code[address].flags |= Flags::UL;
        }
    }

    fn emit_inst(&mut self, id: InstId) {
        let EmitTask { mir, allocation, .. } = *self.task;
        let inst = &mir[id];
        match inst.role {
            Role::Inputs => return,
            Role::Outputs => {
                let to_read = |&used: &Ref| Read { reg: self.location_of(used), delay: used.delay.into() };
                self.outputs = mir.uses(id).iter().map(to_read).collect();
                return;
            }
            Role::Code if allocation.is_coalesced(mir, id) => return,
            Role::Code => {}
        }
        if inst.operands.writes(Reg::A0) {
            self.release_a0();
        }
        let mut code = *mir.code(id);
        self.number_operands(id, &mut code);
        if inst.operands.reads(Reg::ARRAYS) {
            code.src[0].value += allocation.first_array_register();
        } else if inst.operands.writes(Reg::ARRAYS) {
            code.dst.value += allocation.first_array_register();
        }
        if code.opcode.category() == 5 {
            self.prepare_aliases(id, &mut code);
        }
        let arrival = if self.scalar.is_some() { self.as_scalar(&mut code) } else { inst.arrival };
        self.out.require(inst.early_wait);
        self.out.issue(code, arrival, &self.reads, &self.writes);
        let is_relative = || code.dst.is_relative() || code.src.iter().any(|source| source.is_relative());
        if inst.operands.reads(Reg::A0) && is_relative() {
            self.last_relative = Some(self.last_address());
        }
        if inst.is_early_clobber() {
            self.complete_group(code);
        }
    }

    /// Gives an instruction of a scalar preamble its form there, and says how its results then arrive.
    fn as_scalar(&self, code: &mut Instruction) -> Arrival {
        let has_scalar_address = code.dst.is_address() && self.task.mir.gpu.generation >= Generation::A7xx;
        code.flags.set(Flags::UNIFORM, has_scalar_address);
        Arrival::of(code.opcode, has_scalar_address || code.dst.is_shared())
    }

    fn prepare_aliases(&mut self, id: InstId, code: &mut Instruction) {
        let mir = self.task.mir;
        let Some(constants) = mir.aliases.get(&id.0) else { return };
        let registers = mir.uses(id).iter().filter(|used| !used.reg.is_fixed());
        let uses = Vec::from_iter(registers.map(|&used| (used, self.location_of(used).number())));
        self.out.aliases = aliases::table(code, constants, &uses);
    }

    /// Fills in the numbers of an instruction's registers, and lists them in `reads` and `writes`.
    fn number_operands(&mut self, id: InstId, code: &mut Instruction) {
        let mir = self.task.mir;
        let vector_start = |reg: PhysReg, part: Ref| reg.number() as i32 - i32::from(part.offset);
        self.reads.clear();
        for &used in mir.uses(id) {
            let mut reg = self.location_of(used);
            if let Field::Src(index) = used.field {
                let source = &mut code.src[usize::from(index)];
                if used.reads_half {
                    reg = PhysReg { piece: reg.piece + source.value as u16, is_half: true };
                }
                source.value = vector_start(reg, used);
            }
            self.reads.push(Read { reg, delay: used.delay.into() });
        }
        self.writes.clear();
        for &def in mir.defs(id) {
            let reg = self.location_of(def);
            self.writes.push(reg);
            if def.field == Field::Dst {
                code.dst.value = vector_start(reg, def);
            }
        }
    }

    /// Appends the rest of a fine derivative, or of a gradient sample in four parts (H21).
    fn complete_group(&mut self, first: Instruction) {
        if first.opcode != Opcode::Samgp0 {
            self.out.push(Instruction { flags: first.flags | Flags::PROJECT, ..first });
            return;
        }
        let first_wait = self.out.code[self.last_address()].flags & Flags::SY;
        for (opcode, wait) in [(Opcode::Samgp1, first_wait), (Opcode::Samgp2, Flags::SY), (Opcode::Samgp3, Flags::SY)] {
            self.out.push(Instruction { opcode, flags: first.flags | wait, ..first });
        }
    }

    fn alu_read(&self, reg: PhysReg) -> Read {
        Read { reg, delay: self.task.mir.gpu.latencies.alu_to_alu.into() }
    }

    fn mov(to: PhysReg, from: PhysReg) -> Instruction {
        let ty = if to.is_half { Type::U16 } else { Type::U32 };
        Instruction::convert(ty, to.operand(), ty, from.operand())
    }

    fn emit_copy(&mut self, Transfer { to, from }: Transfer) {
        let has_name = !from.is_half || u32::from(from.piece) < FIRST_SHARED;
        if has_name {
            self.out.issue(Self::mov(to, from), Arrival::Counted, &[self.alu_read(from)], &[to]);
            return;
        }
        // That half number would mean a shared register, so the piece is shifted out of its full register.
        let whole = PhysReg { piece: from.piece & !1, is_half: false };
        let shift = Operand::immediate(16 * i32::from(from.piece & 1));
        let code = Instruction::with_operands(Opcode::ShrB, to.operand(), &[whole.operand(), shift]);
        self.out.issue(code, Arrival::Counted, &[self.alu_read(whole)], &[to]);
    }

    fn emit_swap(&mut self, Transfer { to, from }: Transfer) {
        let mut code = Self::mov(to, from);
        code.opcode = Opcode::Swz;
        code.src[1] = to.operand();
        code.src[2] = from.operand();
        // The second source is read one slot after the first (H5).
        let mut second = self.alu_read(to);
        second.delay -= 1;
        self.out.issue(code, Arrival::Counted, &[self.alu_read(from), second], &[to, from]);
    }

    fn emit_flow(&mut self, code: Instruction, reads: &[Read]) {
        self.out.issue(code, Arrival::Counted, reads, &[]);
    }

    fn emit_exit(&mut self, exit: Exit) {
        let next = self.task.layout.next(self.section);
        let remaining_target = match exit {
            Exit::Jump(target) => target,
            Exit::Branch { test, targets, is_divergent } => self.emit_test(test, targets, next, is_divergent),
            Exit::Leave | Exit::End => return self.emit_end(),
        };
        if remaining_target != next {
            if self.follows_back_edge() {
                self.label();
            }
            self.emit_branch(Instruction::new(Opcode::Jump), &[], remaining_target);
            self.out.forget_hazards();
        }
        self.close_loop_entry();
    }

    /// H20.
    fn emit_end(&mut self) {
        let mut outputs = std::mem::take(&mut self.outputs);
        outputs.extend(self.task.has_dummy_output.then_some(Read { reg: PhysReg::new(0, false), delay: 0 }));
        outputs.iter().for_each(|output| self.read_at_end.insert(output.reg));
        if self.task.chains {
            self.emit_flow(Instruction::new(Opcode::Chmask), &outputs);
            self.out.push(Instruction::new(Opcode::Chsh));
        } else {
            self.emit_flow(Instruction::new(Opcode::End), &outputs);
        }
    }

    fn close_loop_entry(&mut self) {
        if let Some(entry) = self.out.end_loop_entry() {
            self.loop_entries[self.section] = Some(Box::new(entry));
        }
    }

    /// Emits a conditional branch, and gives the target of the fibers that do not take it.
    fn emit_test(&mut self, test: Test, [first, second]: [u32; 2], next: u32, is_divergent: bool) -> u32 {
        // If neither target is next, the later one is taken. Only a whole wave goes back at once, which saves a jump.
        let goes_back = !is_divergent && first.min(second) as usize <= self.section;
        let takes_second = first == next || (second != next && (second > first) != goes_back);
        match test {
            Test::Predicate(test) if takes_second => {
                self.emit_predicated(test.opposite(), second);
                first
            }
            Test::Predicate(test) => {
                self.emit_predicated(test, first);
                second
            }
            Test::FallsThrough(opcode) => {
                let mut code = Instruction::new(opcode);
                if opcode == Opcode::Getlast {
                    code.count = GETLAST_CLUSTER;
                }
                self.emit_branch(code, &[], second);
                first
            }
            Test::Preamble => {
                // One wave runs the preamble, and one fiber of that wave.
                self.emit_branch(Instruction::new(Opcode::Shps), &[], second);
                self.emit_branch(Instruction::new(Opcode::Getone), &[], second);
                first
            }
        }
    }

    fn emit_predicated(&mut self, test: PredicateTest, target: u32) {
        let delay = self.task.mir.gpu.latencies.alu_to_other.into();
        let reads = test.sources.map(|reg| Read { reg: self.location(reg), delay });
        let reads = &reads[..test.predicates().len()];
        let mut code = Instruction::new(test.opcode);
        for (index, read) in reads.iter().enumerate() {
            code.src[index] = read.reg.operand().with(Marks::NEG, test.inverted[index]);
        }
        self.emit_branch(code, reads, target);
    }

    fn emit_branch(&mut self, code: Instruction, reads: &[Read], target: u32) {
        let target = target as usize;
        let is_backward = target <= self.section;
        if is_backward {
            // The loop may be this one section.
            self.close_loop_entry();
            let entry = self.loop_entries[target].as_ref().expect("a loop's start comes before its end");
            self.out.prepare_back_edge(entry);
        }
        self.emit_flow(code, reads);
        self.fixups.push(Fixup { address: self.last_address(), target });
        if !is_backward {
            self.out.leave_for(self.incoming[target].get_or_insert_default());
        }
        if self.task.mir.scalars.is_empty() {
            return;
        }
        if is_backward {
            self.resumptions.close_loop(target, self.task.layout.next(self.section) as usize);
        } else {
            self.resumptions.leap(self.section, target, self.out.pending_shared());
        }
    }
}
