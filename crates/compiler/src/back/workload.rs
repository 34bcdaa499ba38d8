//! Carries the estimate of how often each block of the IR runs over to the machine code.

use super::emit::Code;
use super::layout::Layout;
use super::mir::{Exit, Mir};
use crate::analysis::Runs;
use crate::shader::Workload;

pub fn workload(runs: &Runs, layout: &Layout, code: &Code) -> Workload {
    // The sections that the back end has added around the shader's own run once.
    let runs_of = |section: usize| {
        let ir_block = layout.sections[section].block.and_then(|block| block.checked_sub(Mir::MAIN));
        ir_block.and_then(|block| runs.blocks.get(block).copied()).unwrap_or(1)
    };
    let mut runs_of_insts = Vec::with_capacity(code.instructions.len());
    let mut current_runs = 1;
    // An edge's section follows that of its source block.
    let mut source = 0;
    for (index, section) in layout.sections.iter().enumerate() {
        if section.block.is_some() {
            source = index;
        }
        if !section.is_reached {
            continue;
        }
        runs_of_insts.resize(code.addresses[index], current_runs);
        current_runs = match (section.block, section.exit) {
            // The copies on an edge run no more often than either of its ends.
            (None, Exit::Jump(target)) => runs_of(source).min(runs_of(target as usize)),
            _ => runs_of(index),
        };
    }
    runs_of_insts.resize(code.instructions.len(), current_runs);
    Workload { runs: runs_of_insts, uncounted_loops: runs.uncounted_loops, ray_calls: 0 }
}
