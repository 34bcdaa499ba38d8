//! Finds the global variables that an entry point uses, without translating it.

use super::module::Module;
use super::reader::{Id, Instruction};
use crate::error::Result;
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use spirv::Op;

/// The declarations of the global variables that `function`, or any function that it calls, refers to.
pub fn used_variables<'a>(module: &Module<'a>, function: Id) -> Result<Vec<Instruction<'a>>> {
    let variables = || module.declared().filter(|inst| inst.is(Op::Variable));
    let mut is_unused = vec![false; module.bound()];
    for variable in variables() {
        is_unused[variable.word(2)? as usize] = true;
    }
    let mut note_uses = |inst: Instruction<'_>| {
        for (index, &word) in inst.rest(1).iter().enumerate() {
            if is_unused.get(word as usize) == Some(&true) && refers_to_id(inst, index) {
                is_unused[word as usize] = false;
            }
        }
    };
    // A private pointer may start out at another variable.
    for variable in variables() {
        note_uses(variable);
    }

    let mut is_reached = vec![false; module.functions.len()];
    let mut pending = vec![function];
    while let Some(function) = pending.pop() {
        let index = module.function_index(function)?;
        if std::mem::replace(&mut is_reached[index], true) {
            continue;
        }
        let from_start = module.instructions(module.functions[index].parameters..u32::MAX);
        for inst in from_start.take_while(|inst| !inst.is(Op::FunctionEnd)) {
            note_uses(inst);
            if inst.is(Op::FunctionCall) {
                pending.push(inst.word(3)?);
            }
        }
    }
    Ok(variables().filter(|variable| variable.optional(2).is_some_and(|id| !is_unused[id as usize])).collect())
}

/// Whether an operand is an id that the instruction uses, and not a number that happens to equal one.
fn refers_to_id(inst: Instruction<'_>, operand: usize) -> bool {
    let grammar = inst.op().and_then(|op| INSTRUCTION_TABLE.lookup_opcode(op as u32));
    let operand = grammar.and_then(|grammar| grammar.operands.get(operand).or(grammar.operands.last()));
    operand.is_some_and(|operand| matches!(operand.kind, OperandKind::IdRef | OperandKind::PairIdRefIdRef))
}
