//! Joins instructions that differ only by consecutive registers into one with `(rptN)`.
//!
//! Each repetition reads and writes in the slot that it had before (H5), so only the size of the code changes. But a
//! special function counts towards the delay of its own next repetition, and of no other instruction.

use neep_isa::{Flags, Instruction, Marks, Opcode, Operand, OperandKind};

const MOST_REPEATS: u8 = 3;

fn can_repeat(code: &Instruction) -> bool {
    use Opcode::*;
    let is_arithmetic = matches!(code.opcode.category(), 2 | 3) && !matches!(code.opcode, Dp2acc | Dp4acc | FlatB);
    let is_special = code.opcode.category() == 4 && code.opcode != Rcp;
    (is_arithmetic || is_special || code.opcode == Mov) && code.dst.is_per_fiber()
}

/// The source that is `first` in the repetitions so far, and `next` in the one with this number.
fn join_sources(first: Operand, next: Operand, repetition: u8, may_advance: bool) -> Option<Operand> {
    if (Operand { value: first.value, ..next }).with(Marks::ADVANCES, first.has(Marks::ADVANCES)) != first
        || next.is_relative()
    {
        return None;
    }
    let advances = next.value != first.value;
    let is_in_step = next.value.wrapping_sub(first.value) == repetition.into() && may_advance;
    let is_consistent = repetition == 1 || advances == first.has(Marks::ADVANCES);
    (is_consistent && (!advances || is_in_step)).then_some(first.with(Marks::ADVANCES, advances))
}

/// Makes `last` do `next` as well, if it can, and gives whether it does. No flags or nops may be due between them.
#[inline(always)]
pub fn join(last: &mut Instruction, next: &Instruction) -> bool {
    let repeat = last.repeat + 1;
    let follows = next.opcode == last.opcode && next.dst.value == last.dst.value + i32::from(repeat);
    follows && repeat <= MOST_REPEATS && last.nops == 0 && join_following(last, next)
}

#[inline(never)]
fn join_following(last: &mut Instruction, next: &Instruction) -> bool {
    let Some(sources) = joined_sources(last, next).filter(|_| are_alike(last, next)) else { return false };
    last.src = sources;
    last.repeat += 1;
    true
}

/// Whether two instructions differ only in their sources, in the numbers of their results, and in what they wait for.
fn are_alike(last: &Instruction, next: &Instruction) -> bool {
    let waits = last.flags & (Flags::SS | Flags::SY | Flags::JP);
    let dst = Operand { value: last.dst.value, ..next.dst };
    can_repeat(next)
        && Instruction { dst, src: last.src, repeat: last.repeat, flags: next.flags | waits, ..*next } == *last
}

fn joined_sources(last: &Instruction, next: &Instruction) -> Option<[Operand; 4]> {
    let mut sources = last.src;
    for (index, (source, &later)) in sources.iter_mut().zip(&next.src).enumerate() {
        if !source.is_some() && !later.is_some() {
            continue;
        }
        // Turnip never has one repetition read another's result.
        if later.is_register() && later.half == last.dst.half && (last.dst.value..next.dst.value).contains(&later.value)
        {
            return None;
        }
        let may_advance = match next.opcode {
            Opcode::BaryF => index == 0,
            _ => later.is_per_fiber() || later.kind == OperandKind::Const,
        };
        *source = join_sources(*source, later, last.repeat + 1, may_advance)?;
    }
    Some(sources)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(dst: u32, first: Operand, second: Operand) -> Instruction {
        Instruction::with_operands(Opcode::AddU, Operand::full(dst), &[first, second])
    }

    fn joined(mut last: Instruction, next: Instruction) -> Option<Instruction> {
        join(&mut last, &next).then_some(last)
    }

    #[test]
    fn each_source_stays_or_advances_throughout() {
        let step = |dst, first, second| add(dst, Operand::full(first), Operand::constant(second));
        let pair = joined(step(4, 0, 7), step(5, 1, 7)).unwrap();
        assert_eq!(joined(pair, step(6, 2, 7)).unwrap().to_string(), "(rpt2)add.u r1.x, (r)r0.x, c1.w");
        assert_eq!(joined(pair, step(6, 0, 7)), None);
        assert_eq!(joined(pair, step(6, 2, 9)), None);
        assert_eq!(joined(pair, step(7, 2, 7)), None);
    }

    #[test]
    fn an_immediate_does_not_advance() {
        let step = |dst, term| add(dst, Operand::full(0), Operand::immediate(term));
        assert_eq!(joined(step(4, 1), step(5, 2)), None);
    }
}
