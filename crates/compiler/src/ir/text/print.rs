//! Writes a function as text.

use super::syntax::spell;
use crate::ir::evaluate::float_from_bits;
use crate::ir::function::{Block, Function, Terminator, Test, Unroll, Value};
use crate::ir::op::{Number, Op, Output, Width};
use crate::shader::Varying;
use std::fmt::{self, Display, Formatter};

/// Integers of up to this size are written in decimal.
const LARGEST_DECIMAL: u32 = 0xfff;
/// Bits that nothing gives a type are written as a float if that has a plausible size.
const PLAUSIBLE_FLOATS: std::ops::Range<f32> = 1e-6..1e9;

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

impl Function {
    /// The text of the instructions that `is_shown` picks.
    pub fn to_text(&self, is_shown: impl Fn(Value) -> bool) -> String {
        Listing::new(self, is_shown).to_string()
    }
}

/// A function, ready to be printed.
pub struct Listing<'a> {
    function: &'a Function,
    /// The name of each value that is shown. Values are numbered afresh, so that hidden ones leave no gaps.
    pub names: Vec<Option<String>>,
}

impl<'a> Listing<'a> {
    pub fn new(function: &'a Function, is_shown: impl Fn(Value) -> bool) -> Self {
        let inputs = function.values().filter(|&value| is_input(function[value].op));
        let instructions = function.values().filter(|&value| !function[value].op.is_floating());
        // The results of one instruction are shown together.
        let first_result = |value: Value| if function[value].op == Op::Part { function[value].arg(0) } else { value };
        let mut names = vec![None; function.insts.len()];
        let mut count = 0;
        for value in inputs.chain(instructions).filter(|&value| is_shown(first_result(value))) {
            names[value.index()] = Some(format!("%{count}"));
            count += usize::from(function[value].op.has_result());
        }
        Self { function, names }
    }

    fn is_shown(&self, value: Value) -> bool {
        self.names[value.index()].is_some()
    }

    /// A value's name, with its possible bits where those say more than its arguments do.
    fn definition(&self, value: Value) -> String {
        let inst = &self.function[value];
        let name = self.operand(value, None);
        let derived = self.function.derive_bits(inst.op, inst.width, inst.imm, self.function.args(value));
        if inst.bits == derived { name } else { format!("{name}[{:#x}]", inst.bits) }
    }

    /// A value where it is used, by an instruction that reads it as `number`.
    fn operand(&self, value: Value, number: Option<Number>) -> String {
        let inst = &self.function[value];
        match (&self.names[value.index()], inst.op, inst.width) {
            (Some(name), ..) => name.clone(),
            (None, Op::Const, Width::Full) => constant(inst.imm, Width::Full, number),
            (None, Op::Const, Width::Half) => constant(inst.imm, Width::Half, number) + "h",
            // Besides an undefined value, this is the hidden condition of a branch that decides nothing.
            (None, _, Width::Full) => "undef".to_owned(),
            (None, _, Width::Half) => "undef.half".to_owned(),
        }
    }

    fn write_inputs(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut lines = String::new();
        for value in self.function.values().filter(|&value| self.is_shown(value)) {
            let source = match self.function[value].op {
                Op::Input(input) => spell(input),
                Op::Parameter(parameter) => spell(parameter),
                _ => continue,
            };
            lines += &format!("\n  {}: {source},", self.definition(value));
        }
        let end = if lines.is_empty() { "" } else { "\n" };
        writeln!(out, "func @main({lines}{end}) {{")
    }

    fn write_declarations(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for slots in &self.function.locals {
            writeln!(out, "  local {}", slots.len())?;
        }
        for entries in &self.function.tables {
            writeln!(out, "  table {}", list(entries.iter().map(|&bits| constant(bits, Width::Full, None))))?;
        }
        if !self.function.data.is_empty() {
            writeln!(out, "  data {}", list(self.function.data.iter().map(|&bits| constant(bits, Width::Full, None))))?;
        }
        if self.function.private_bytes != 0 {
            writeln!(out, "  private {}", self.function.private_bytes)?;
        }
        if self.function.register_dwords != 0 {
            writeln!(out, "  registers {}", self.function.register_dwords)?;
        }
        if self.function.needs_lowering {
            writeln!(out, "  needs_lowering")?;
        }
        Ok(())
    }

    fn write_block(&self, out: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let data = &self.function[block];
        let hint = match data.unroll {
            Unroll::IfProfitable => "",
            Unroll::Always => " unroll",
            Unroll::Never => " no_unroll",
        };
        write!(out, "{block}:{hint}")?;
        if !data.predecessors.is_empty() {
            write!(out, "  ; from {}", list(data.predecessors.iter().map(Block::to_string)))?;
        }
        writeln!(out)?;
        for value in data.values().filter(|&value| self.is_shown(value)) {
            let op = self.function[value].op;
            if !op.is_floating() && op != Op::Part {
                self.write_instruction(out, value)?;
            }
        }
        match data.terminator {
            Terminator::Jump(target) => writeln!(out, "  jump {target}"),
            Terminator::Branch(test, [taken, other]) => writeln!(out, "  {} {taken}, {other}", self.branch(test)),
            Terminator::Discard => writeln!(out, "  discard"),
            Terminator::Return => self.write_return(out),
        }
    }

    fn write_instruction(&self, out: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let inst = &self.function[value];
        write!(out, "  ")?;
        if inst.op.has_result() {
            write!(out, "{} = ", list((0..inst.op.results()).map(|part| self.definition(value.part(part)))))?;
        }
        write!(out, "{}", spell(inst.op))?;
        if inst.width == Width::Half {
            write!(out, ".half")?;
        }
        let args = self.function.args(value);
        if !args.is_empty() {
            write!(out, " {}", list(args.iter().map(|&arg| self.operand(arg, operand_type(inst.op)))))?;
        }
        if inst.imm != 0 {
            write!(out, " #{}", inst.imm as i32)?;
        }
        if inst.exact {
            write!(out, " exact")?;
        }
        if inst.relaxed {
            write!(out, " relaxed")?;
        }
        writeln!(out)
    }

    fn branch(&self, test: Test) -> String {
        match test {
            Test::Each(condition) => format!("br {},", self.operand(condition, None)),
            Test::Any(condition) => format!("br.any {},", self.operand(condition, None)),
            Test::All(condition) => format!("br.all {},", self.operand(condition, None)),
            Test::Elect => "br.elect".to_owned(),
            Test::Last => "br.last".to_owned(),
        }
    }

    fn write_return(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let is_literal = |value: Value| matches!(self.function[value].op, Op::Const | Op::Undefined);
        let outputs = self.function.outputs.iter().filter(|&&(_, value)| self.is_shown(value) || is_literal(value));
        let mut numbered = outputs.clone().enumerate();
        let needs_names = numbered.any(|(index, &(output, _))| output != default_output(index));
        let items = outputs.map(|&(output, value)| match needs_names {
            true => format!("\n    {} = {}", spell(output), self.operand(value, None)),
            false => format!(" {}", self.operand(value, None)),
        });
        writeln!(out, "  ret{}", items.collect::<Vec<_>>().join(","))
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.write_inputs(out)?;
        self.write_declarations(out)?;
        for block in self.function.block_ids() {
            self.write_block(out, block)?;
        }
        writeln!(out, "}}")
    }
}

/// The output that the result at `index` of a `ret` goes to, if it names none.
pub(super) fn default_output(index: usize) -> Output {
    Output::Varying(Varying::Generic(index as u8))
}

fn is_input(op: Op) -> bool {
    matches!(op, Op::Input(_) | Op::Parameter(_))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// How an operation reads its arguments, if it gives them a type.
fn operand_type(op: Op) -> Option<Number> {
    match op {
        Op::FAdd | Op::FMul | Op::FMin | Op::FMax => Some(Number::Float),
        Op::Compare(number, _) | Op::Convert { from: number, .. } => Some(number),
        Op::And | Op::Or | Op::Xor | Op::IMul | Op::UMulHigh | Op::UDiv => Some(Number::Unsigned),
        Op::IAdd | Op::ISub | Op::IMul24 | Op::SMin | Op::SMax => Some(Number::Signed),
        _ => None,
    }
}

fn constant(bits: u32, width: Width, number: Option<Number>) -> String {
    let float = float_from_bits(width, bits);
    let is_float = match number {
        Some(number) => number == Number::Float && float.is_finite(),
        None => width == Width::Full && PLAUSIBLE_FLOATS.contains(&float.abs()),
    };
    let negated = bits.wrapping_neg() & width.mask();
    if is_float {
        format!("{float:?}")
    } else if bits <= LARGEST_DECIMAL {
        bits.to_string()
    } else if negated <= LARGEST_DECIMAL && number != Some(Number::Unsigned) {
        format!("-{negated}")
    } else {
        format!("{bits:#x}")
    }
}
