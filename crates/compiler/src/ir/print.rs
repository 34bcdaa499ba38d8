//! The IR as text, for people.

use super::function::{Block, Function, Terminator, Test, Value};
use super::op::{Op, Width};
use std::fmt::{self, Display, Formatter};

impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "%{}", self.0)
    }
}

impl Display for Block {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "block{}", self.0)
    }
}

/// A value where it is used. Those that belong to no block are spelt out.
struct Operand<'a>(&'a Function, Value);

impl Display for Operand<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let inst = &self.0[self.1];
        let float = f32::from_bits(inst.imm);
        match inst.op {
            Op::Const if (1e-6..1e9).contains(&float.abs()) => write!(out, "{float:?}"),
            Op::Const if inst.imm > 0xfff => write!(out, "{:#x}", inst.imm),
            Op::Const => write!(out, "{}", inst.imm),
            Op::Input(input) => write!(out, "{input:?}"),
            Op::Parameter(parameter) => write!(out, "{parameter:?}"),
            Op::Undefined => write!(out, "undefined"),
            _ => write!(out, "{}", self.1),
        }
    }
}

impl Function {
    /// The text of the instructions that `is_shown` picks.
    pub fn to_text(&self, is_shown: impl Fn(Value) -> bool) -> String {
        fmt::from_fn(|out| self.block_ids().try_for_each(|block| self.write_block(out, block, &is_shown))).to_string()
    }

    fn write_block(&self, out: &mut Formatter<'_>, block: Block, is_shown: impl Fn(Value) -> bool) -> fmt::Result {
        let data = &self[block];
        write!(out, "{block}:")?;
        data.predecessors.iter().try_for_each(|from| write!(out, " <{from}"))?;
        writeln!(out)?;
        for value in data.values().filter(|&value| !self[value].op.is_floating() && is_shown(value)) {
            let inst = &self[value];
            write!(out, "  {value}{} = {:?}", if inst.width == Width::Half { ":16" } else { "" }, inst.op)?;
            for (index, &arg) in self.args(value).iter().enumerate() {
                write!(out, "{} {}", if index == 0 { "" } else { "," }, Operand(self, arg))?;
            }
            if inst.imm != 0 {
                write!(out, " #{}", inst.imm as i32)?;
            }
            writeln!(out, "{}", if inst.exact { " exact" } else { "" })?;
        }
        match data.terminator {
            Terminator::Jump(target) => writeln!(out, "  jump {target}"),
            Terminator::Branch(test, [first, second]) => match test {
                Test::Each(value) => writeln!(out, "  branch {} ? {first} : {second}", Operand(self, value)),
                Test::Any(value) => writeln!(out, "  branch any {} ? {first} : {second}", Operand(self, value)),
                Test::All(value) => writeln!(out, "  branch all {} ? {first} : {second}", Operand(self, value)),
                Test::Elect | Test::Last => writeln!(out, "  branch {test:?} ? {first} : {second}"),
            },
            Terminator::Discard => writeln!(out, "  discard"),
            Terminator::Return => self
                .outputs
                .iter()
                .try_for_each(|&(output, value)| writeln!(out, "  {output:?} <- {}", Operand(self, value))),
        }
    }
}
