//! Carries the runs of the IR's blocks over to the machine code.

use super::layout::Layout;
use super::mir::Mir;
use crate::analysis::Runs;
use crate::shader::Workload;

/// `addresses` has the first instruction of each section, and `length` counts all instructions.
pub fn workload(runs: &Runs, layout: &Layout, addresses: &[usize], length: usize) -> Workload {
    let runs_of_section = |section: usize| {
        let block = layout.sections[section].block?.checked_sub(Mir::MAIN)?;
        runs.blocks.get(block).copied()
    };
    let mut instructions = Vec::with_capacity(length);
    let mut current = 1;
    for (index, section) in layout.sections.iter().enumerate().filter(|(_, section)| section.is_reached) {
        instructions.resize(addresses[index], current);
        current = match (section.block, section.exit.successors()) {
            // The copies on an edge run no more often than either of its ends.
            (None, &[target]) => {
                let source = (0..index).rfind(|&earlier| layout.sections[earlier].block.is_some());
                let ends = source.into_iter().chain([target as usize]);
                ends.map(|end| runs_of_section(end).unwrap_or(1)).min().unwrap_or(1)
            }
            _ => runs_of_section(index).unwrap_or(1),
        };
    }
    instructions.resize(length, current);
    Workload { runs: instructions, uncounted_loops: runs.uncounted_loops, ray_calls: 0 }
}
