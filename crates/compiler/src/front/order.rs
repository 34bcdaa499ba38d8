//! Puts a function's blocks in structured order.
//!
//! SPIR-V only promises that a block follows its dominators. The hardware reconverges by address, so a merge block
//! must follow its whole construct, and a continue construct must close its loop. Reverse postorder gives that when
//! the search takes a header's merge block and continue target before its successors.

use super::module::{Module, ScannedFunction};
use super::reader::{Id, Instruction};
use crate::error::Result;
use smallvec::{SmallVec, smallvec};
use spirv::Op;

/// One step of the search.
enum Step {
    Visit(u32),
    Finish(u32),
}

/// Adds the blocks that the function's structure reaches to `order`, as indices into its own blocks.
pub fn structured_order(module: &Module<'_>, function: &ScannedFunction, order: &mut Vec<u32>) -> Result<()> {
    let start = order.len();
    let count = function.blocks.len();
    ensure!(count > 0, "function %{} has no body", function.id);
    order.reserve(count);
    let mut visited: SmallVec<[bool; 64]> = smallvec![false; count];
    let mut steps: SmallVec<[Step; 32]> = smallvec![Step::Visit(0)];
    while let Some(step) = steps.pop() {
        match step {
            Step::Finish(index) => order.push(index),
            Step::Visit(index) if visited[index as usize] => {}
            Step::Visit(index) => {
                visited[index as usize] = true;
                steps.push(Step::Finish(index));
                let block = module.blocks[(function.blocks.start + index) as usize];
                // What is pushed last is searched first, and so comes last in the order.
                for at in std::iter::once(block.terminator).chain(block.merge) {
                    let inst = Instruction::read(module.words, at)?;
                    let mut push = |label: Id| {
                        steps.push(Step::Visit(local_index(module, function, label)?));
                        Ok(())
                    };
                    for_each_target(module, inst, &mut push).map_err(|error| inst.blame(error))?;
                }
            }
        }
    }
    order[start..].reverse();
    Ok(())
}

/// The index of a block among its function's.
pub fn local_index(module: &Module<'_>, function: &ScannedFunction, label: Id) -> Result<u32> {
    let index = module.block_index(label).filter(|index| function.blocks.contains(index));
    let index = index.ok_or_else(|| invalid!("%{label} is not a block of this function"))?;
    Ok(index - function.blocks.start)
}

/// Visits the labels that a terminator or merge instruction names, in the order that their blocks should have.
fn for_each_target<'a>(
    module: &Module<'a>,
    inst: Instruction<'a>,
    visit: &mut impl FnMut(Id) -> Result<()>,
) -> Result<()> {
    match inst.op() {
        Some(Op::Branch | Op::SelectionMerge) => visit(inst.word(1)?),
        Some(Op::LoopMerge) => visit(inst.word(2)?).and(visit(inst.word(1)?)),
        Some(Op::BranchConditional) => visit(inst.word(2)?).and(visit(inst.word(3)?)),
        Some(Op::Switch) => {
            for (_, label) in module.cases(inst) {
                visit(label)?;
            }
            visit(inst.word(2)?)
        }
        _ => Ok(()),
    }
}
