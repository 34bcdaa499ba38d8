//! Lets the scalar ALU set a branch's predicate, as `up0`. The branch then waits with `(ss)`, and needs no nops.

use crate::back::mir::{Arrival, Class, Exit, InstId, Mir, PredicateTest, Reg, Test};
use crate::rules::rule;
use neep_hw::gpu::Generation;
use neep_isa::{Flags, Opcode};

pub fn use_scalar_predicates(mir: &mut Mir) {
    if mir.gpu.generation < Generation::A7xx {
        return;
    }
    for block in Mir::MAIN..mir.blocks.len() {
        let insts = &mir.blocks[block].insts;
        let is_plain_branch = matches!(
            mir.blocks[block].exit,
            Exit::Branch {
                test: Test::Predicate(PredicateTest { opcode: Opcode::Br | Opcode::Braa | Opcode::Brao, .. }),
                ..
            }
        );
        // `kill` may read the same predicate.
        if !is_plain_branch || insts.iter().any(|&id| mir[id].opcode == Opcode::Kill) {
            continue;
        }
        let fillers = insts.iter().filter(|&&id| mir[id].arrival == Arrival::Counted).count();
        let has_nops = fillers <= mir.gpu.latencies.alu_to_other.into();
        let gains = |id: InstId| has_nops || mir.uses(id).iter().any(|used| mir.is_scalar(used.reg));
        let tests: Vec<InstId> = insts.iter().copied().filter(|&id| is_uniform_test(mir, id) && gains(id)).collect();
        for id in tests.into_iter().filter(|_| rule("scalar_predicate")) {
            mir.code_mut(id).flags |= Flags::UNIFORM;
            mir[id].arrival = Arrival::Scalar;
        }
    }
}

fn is_uniform_test(mir: &Mir, id: InstId) -> bool {
    matches!(mir.defs(id), [def] if Reg::BRANCH.contains(&def.reg))
        && mir.uses(id).iter().all(|used| mir.class(used.reg) == Class::Shared)
        && !mir.code(id).src.iter().any(|source| source.half)
}
