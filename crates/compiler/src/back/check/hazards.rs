//! Hands the final code to the instruction set's own checker of hazards and operands.

use super::Verdict;
use crate::back::mir::{Mir, Reg, Role};
use crate::back::regalloc::Allocation;
use neep_hw::Stage;
use neep_hw::stage::Footprint;
use neep_isa::Instruction;
use neep_isa::check::{self, Target};

pub fn check_hazards(
    code: &[Instruction],
    mir: &Mir,
    allocation: &Allocation,
    stage: Stage,
    footprint: Footprint,
) -> Verdict {
    let operand = |reg: Reg| allocation.location(mir, reg).operand();
    let prefetched: Vec<_> = mir.prefetched.iter().map(|&reg| operand(reg)).collect();
    let output_insts = mir.placed_insts().filter(|&id| mir[id].role == Role::Outputs);
    let outputs: Vec<_> = output_insts.flat_map(|id| mir.uses(id)).map(|used| operand(used.reg)).collect();
    let target = Target {
        stage: Some(stage),
        footprint: Some(footprint),
        prefetched: &prefetched,
        outputs: &outputs,
        ..Target::new(mir.gpu)
    };
    let violation = match check::analyze(code, &target) {
        Err(violation) => Some(violation),
        // What the checker only warns of in Turnip's code is an error in ours.
        Ok(report) => report.hazard.or(report.warnings.into_iter().next()),
    };
    match violation {
        Some(violation) => Err(format!("{violation}, in `{}`", code[violation.index])),
        None => Ok(()),
    }
}
