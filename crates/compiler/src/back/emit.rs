//! Writes out the final instructions: registers get their numbers, and exits become branches.

use super::copies::{Step, Transfer};
use super::layout::{Layout, piece};
use super::legalize::{Header, Legalizer, Place, Read, State};
use super::mir::{Arrival, Class, Exit, Field, InstId, Mir, Ref, Reg, Role, Test};
use super::registers::Assignment;
use neep_hw::Stage;
use neep_isa::operand::{A0, A1, FIRST_SHARED, P0};
use neep_isa::{Flags, Instruction, Opcode, Operand, Type};

/// The register numbers of the fixed registers. The last stands for consts, and is no register.
const FIXED_NUMBERS: [u32; Reg::FIXED] = [A0, A1, P0, P0 + 1, P0 + 2, P0 + 3];

pub struct Code {
    pub instructions: Vec<Instruction>,
    /// For each instruction, if they were asked for.
    pub lines: Vec<u32>,
    /// For each section that is reached, its first instruction.
    pub addresses: Vec<usize>,
}

pub struct Task<'a> {
    pub mir: &'a Mir,
    pub assignment: &'a Assignment,
    pub layout: &'a Layout,
    pub stage: Stage,
    /// It feeds a TCS or GS.
    pub chains: bool,
    pub keeps_lines: bool,
}

struct Emitter<'a> {
    task: &'a Task<'a>,
    out: Legalizer,
    lines: Vec<u32>,
    /// For each section: the hazards that branches bring to it, and what it expects if it starts a loop.
    entries: Vec<Option<Box<State>>>,
    headers: Vec<Option<Box<Header>>>,
    /// Each branch's address, with the section that it goes to.
    branches: Vec<(usize, u32)>,
    outputs: Vec<Read>,
    reads: Vec<Read>,
    writes: Vec<Place>,
    /// The latest relative access, until it is known whether another follows (H19).
    relative: Option<usize>,
}

pub fn emit(task: &Task<'_>) -> Code {
    let sections = &task.layout.sections;
    let mut emitter = Emitter {
        task,
        out: Legalizer::new(task.mir.insts.len() * 5 / 4 + 8),
        lines: Vec::new(),
        entries: sections.iter().map(|_| None).collect(),
        headers: sections.iter().map(|_| None).collect(),
        branches: Vec::new(),
        outputs: Vec::new(),
        reads: Vec::with_capacity(16),
        writes: Vec::with_capacity(8),
        relative: None,
    };
    task.mir.prefetched.iter().for_each(|&reg| emitter.out.prefetch(emitter.place(reg)));
    if matches!(task.stage, Stage::TessControl | Stage::Geometry) {
        emitter.out.require_both_flags();
    }
    let mut addresses = vec![0; sections.len()];
    for index in (0..sections.len()).filter(|&index| sections[index].is_reached) {
        addresses[index] = emitter.out.code.len();
        emitter.section(index);
    }
    let mut instructions = emitter.out.code;
    for (address, target) in emitter.branches {
        instructions[address].offset = addresses[target as usize] as i32 - address as i32;
    }
    Code { instructions, lines: emitter.lines, addresses }
}

impl Emitter<'_> {
    fn number(&self, reg: Reg) -> u32 {
        FIXED_NUMBERS.get(reg.index()).copied().unwrap_or_else(|| self.task.assignment.allocation.number(reg).into())
    }

    fn place(&self, reg: Reg) -> Place {
        let is_half = self.task.mir.class(reg) == Class::Half;
        Place { piece: (self.number(reg) << u32::from(!is_half)) as u16, is_half }
    }

    fn mark_line(&mut self, line: u32) {
        if self.task.keeps_lines {
            self.lines.resize(self.out.code.len(), line);
        }
    }

    fn section(&mut self, index: usize) {
        let (mir, layout) = (self.task.mir, self.task.layout);
        let section = &layout.sections[index];
        if let Some(entry) = self.entries[index].take() {
            self.out.state.merge(&entry);
        }
        if section.is_target {
            self.out.label(layout.branch_stack > 0);
        }
        if section.is_header {
            self.out.begin_header();
        }
        for &id in section.block.map_or(&[][..], |block| &mir.blocks[block].insts) {
            self.instruction(id);
            self.mark_line(mir[id].line);
        }
        self.release_a0();
        section.steps.iter().for_each(|&step| self.step(step));
        if section.block == Some(Mir::PREAMBLE) {
            self.out.require_both_flags();
            self.flow(Instruction::new(Opcode::Shpe), &[]);
        }
        self.exit(index);
        self.mark_line(section.line);
    }

    fn release_a0(&mut self) {
        if let Some(address) = self.relative.take() {
            self.out.code[address].flags |= Flags::UL;
        }
    }

    fn instruction(&mut self, id: InstId) {
        let (mir, assignment) = (self.task.mir, self.task.assignment);
        let (inst, defs, uses) = (&mir[id], mir.defs(id), mir.uses(id));
        match inst.role {
            Role::Inputs => return,
            Role::Outputs => return self.outputs = uses.iter().map(|used| (self.place(used.reg), 0)).collect(),
            Role::Code => {}
        }
        if mir.as_copy(id).is_some_and(|(to, from)| piece(mir, assignment, to) == piece(mir, assignment, from)) {
            return;
        }
        let mut code = inst.code;
        let first = |it: &Ref| self.number(it.reg) as i32 - i32::from(it.offset);
        if let Some(def) = defs.first().filter(|def| def.field == Field::Dst) {
            code.dst.value = first(def);
        }
        for used in uses {
            if let Field::Src(index) = used.field {
                code.src[usize::from(index)].value = first(used);
            }
        }
        if defs.first().is_some_and(|def| def.reg == Reg::A0) {
            self.release_a0();
        }
        let (mut reads, mut writes) = (std::mem::take(&mut self.reads), std::mem::take(&mut self.writes));
        reads.extend(uses.iter().map(|&used| (self.place(used.reg), i32::from(inst.delay(used)))));
        writes.extend(defs.iter().map(|def| self.place(def.reg)));
        self.out.issue(code, inst.arrival, &reads, &writes);
        reads.clear();
        writes.clear();
        (self.reads, self.writes) = (reads, writes);
        if code.src[0].is_relative() {
            self.relative = Some(self.out.code.len() - 1);
        }
        if inst.writes_early() {
            self.complete_group(code);
        }
    }

    /// H21.
    fn complete_group(&mut self, first: Instruction) {
        if first.opcode != Opcode::Samgp0 {
            return self.out.push(Instruction { flags: first.flags | Flags::PROJECT, ..first });
        }
        let waited = self.out.code[self.out.code.len() - 1].flags & Flags::SY;
        for (opcode, wait) in [(Opcode::Samgp1, waited), (Opcode::Samgp2, Flags::SY), (Opcode::Samgp3, Flags::SY)] {
            self.out.push(Instruction { opcode, flags: first.flags | wait, ..first });
        }
    }

    fn step(&mut self, step: Step) {
        let (Step::Move(Transfer { to, from, is_half }) | Step::Swap(Transfer { to, from, is_half })) = step;
        let [to, from] = [to, from].map(|piece| Place { piece, is_half });
        let operand = |it: Place| Operand::register(u32::from(it.piece) >> u32::from(!it.is_half), it.is_half);
        let ty = if is_half { Type::U16 } else { Type::U32 };
        let mut code = Instruction::convert(ty, operand(to), ty, operand(from));
        if matches!(step, Step::Swap(_)) {
            (code.opcode, code.src[1], code.src[2]) = (Opcode::Swz, operand(to), operand(from));
            self.out.issue(code, Arrival::Counted, &[(from, 3), (to, 2)], &[to, from]);
        } else if is_half && u32::from(from.piece) >= FIRST_SHARED {
            let whole = Place { piece: from.piece & !1, is_half: false };
            let sources = [operand(whole), Operand::immediate(16 * i32::from(from.piece & 1))];
            let code = Instruction::with_operands(Opcode::ShrB, operand(to), &sources);
            self.out.issue(code, Arrival::Counted, &[(whole, 3)], &[to]);
        } else {
            self.out.issue(code, Arrival::Counted, &[(from, 3)], &[to]);
        }
    }

    fn flow(&mut self, code: Instruction, reads: &[Read]) {
        self.out.issue(code, Arrival::Counted, reads, &[]);
    }

    fn exit(&mut self, index: usize) {
        let next = self.task.layout.next(index);
        let rest = match self.task.layout.sections[index].exit {
            Exit::Jump(target) => target,
            Exit::Branch { test, targets, .. } => self.test(index, test, targets, next),
            Exit::Leave | Exit::End => {
                let outputs = std::mem::take(&mut self.outputs);
                self.flow(Instruction::new(if self.task.chains { Opcode::Chmask } else { Opcode::End }), &outputs);
                if self.task.chains {
                    self.out.push(Instruction::new(Opcode::Chsh));
                }
                return;
            }
        };
        if rest != next {
            // Fibers may have been parked at the jump, by a backward branch before it.
            let after_return =
                self.branches.last().is_some_and(|&(at, to)| at + 1 == self.out.code.len() && to as usize <= index);
            if after_return {
                self.out.label(self.task.layout.branch_stack > 0);
            }
            self.branch(index, Instruction::new(Opcode::Jump), &[], rest);
            self.out.state = State::default();
        }
        self.close_header(index);
    }

    fn close_header(&mut self, index: usize) {
        if let Some(header) = self.out.end_header() {
            self.headers[index] = Some(Box::new(header));
        }
    }

    /// Emits a conditional branch, and gives the target of the fibers that do not take it.
    fn test(&mut self, index: usize, test: Test, [first, second]: [u32; 2], next: u32) -> u32 {
        use Opcode::*;
        let (opcode, mut inverted) = match test {
            Test::Predicate(opcode, inverted) => (opcode, inverted),
            Test::FallsThrough(opcode) => {
                let code = Instruction { count: if opcode == Getlast { 8 } else { 1 }, ..Instruction::new(opcode) };
                self.branch(index, code, &[], second);
                return first;
            }
            Test::Preamble => {
                [Shps, Getone].into_iter().for_each(|opcode| self.branch(index, Instruction::new(opcode), &[], second));
                return first;
            }
        };
        let (mut code, mut targets) = (Instruction::new(opcode), [first, second]);
        if first == next || (second != next && second > first) {
            let pairs = [(Bany, Ball), (Ball, Bany), (Braa, Brao), (Brao, Braa)];
            code.opcode = pairs.into_iter().find(|pair| pair.0 == opcode).map_or(opcode, |pair| pair.1);
            (inverted, targets) = (inverted.map(|it| !it), [second, first]);
        }
        let count = 1 + usize::from(matches!(opcode, Braa | Brao));
        (0..count).for_each(|side| code.src[side] = Operand::predicate(side as u32).with_neg(inverted[side]));
        let reads = Reg::BRANCH.map(|reg| (self.place(reg), 6));
        self.branch(index, code, &reads[..count], targets[0]);
        targets[1]
    }

    fn branch(&mut self, index: usize, code: Instruction, reads: &[Read], target: u32) {
        let is_backward = target as usize <= index;
        if is_backward {
            self.close_header(index);
            let header = self.headers[target as usize].as_ref().expect("a loop's start comes before its end");
            self.out.prepare_return(header);
        }
        self.flow(code, reads);
        self.branches.push((self.out.code.len() - 1, target));
        if !is_backward {
            self.entries[target as usize].get_or_insert_default().merge(&self.out.state);
        }
    }
}
