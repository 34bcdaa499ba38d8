//! What the scalar ALU can do, and which other instructions can read its results.

use crate::back::mir::{Class, Field, InstId, Mir, Ref, Refs, Reg};
use neep_isa::{Flags, Instruction, Opcode, Operand};

/// The scalar instructions that stand for an instruction, if its sources are the same for the whole wave.
pub fn steps(mir: &Mir, id: InstId) -> Option<u32> {
    use Opcode::*;
    let code = mir.code(id);
    let steps = match code.opcode {
        Mov if code.source_type.bytes() == 4 => 1,
        MadF32 | MadS24 | SadS32 => 2,
        MadshM16 => 4,
        SelB32 | Shrm | Shlm | Shrg | Shlg | Andg => 1,
        BaryF | FlatB => return None,
        opcode if opcode.category() == 2 => 1,
        _ => return None,
    };
    let is_full = || mir.class(mir.defs(id)[0].reg) == Class::Full && !code.src.iter().any(|source| source.half);
    (mir.is_pure_arithmetic(id) && is_full()).then_some(steps)
}

/// Whether a per-fiber instruction could take a shared register for this use.
pub fn can_read_shared(mir: &Mir, id: InstId, used: Ref) -> bool {
    let code = mir.code(id);
    let Field::Src(index) = used.field else { return false };
    match code.opcode {
        _ if used.reads_half => false,
        Opcode::BaryF | Opcode::FlatB | Opcode::Dp2acc | Opcode::Dp4acc => false,
        Opcode::Mov => mir.class(mir.defs(id)[0].reg) == Class::Full,
        opcode if opcode.category() == 2 => {
            let reads_shared = mir.uses(id).iter().any(|other| mir.class(other.reg) == Class::Shared);
            !reads_shared && !code.src.iter().any(|source| source.is_const())
        }
        opcode => opcode.category() == 3 && index != 1,
    }
}

/// A source, and its register if it is one.
type Source = (Operand, Option<Reg>);

/// Writes the steps of one instruction.
struct Steps<'a> {
    mir: &'a mut Mir,
    insts: &'a mut Vec<InstId>,
    line: u32,
}

impl Steps<'_> {
    fn add(&mut self, mut code: Instruction, dst: Reg, sources: &[Source]) {
        let mut uses = Refs::new();
        for (index, &(operand, reg)) in sources.iter().enumerate() {
            code.src[index] = operand;
            uses.extend(reg.map(|reg| Ref::src(reg, index)));
        }
        code.dst = Operand::full(0);
        self.insts.push(self.mir.add(code, &[Ref::dst(dst)], &uses, self.line));
    }

    fn part(&mut self, opcode: Opcode, sources: [Source; 2]) -> Source {
        let dst = self.mir.new_scalar();
        self.add(Instruction::new(opcode), dst, &sources);
        (Operand::full(0), Some(dst))
    }
}

/// Appends to `insts` what computes the result of `original` into `dst`, from the twins of its sources.
pub fn add_steps(mir: &mut Mir, original: InstId, dst: Reg, twin_of: impl Fn(Reg) -> Reg, insts: &mut Vec<InstId>) {
    use Opcode::*;
    let code = *mir.code(original);
    let [first, second, third] = [0, 1, 2].map(|index: u8| {
        let used = mir.uses(original).iter().find(|used| used.field == Field::Src(index));
        (code.src[usize::from(index)], used.map(|used| twin_of(used.reg)))
    });
    let mut steps = Steps { line: mir[original].line, mir, insts };
    let sixteen = (Operand::immediate(16), None);
    let (sum, term) = match code.opcode {
        MadF32 => (AddF, steps.part(MulF, [first, second])),
        MadS24 => (AddU, steps.part(MulS24, [first, second])),
        SadS32 => (AddU, steps.part(AddU, [first, second])),
        MadshM16 => {
            let high = steps.part(ShrB, [second, sixteen]);
            let product = steps.part(MullU, [first, high]);
            (AddU, steps.part(ShlB, [product, sixteen]))
        }
        _ => return steps.add(code, dst, &[first, second, third]),
    };
    steps.add(Instruction { flags: code.flags & Flags::SAT, ..Instruction::new(sum) }, dst, &[term, third]);
}
