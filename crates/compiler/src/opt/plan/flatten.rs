//! Chooses the small branching regions that become straight code, with selections at their joins.
//!
//! This is if-conversion (Allen, Kennedy, Porterfield and Warren, "Conversion of Control Dependence to Data
//! Dependence", 1983). They guard every statement with a predicate. Here nothing is guarded: every fiber runs every
//! arm, so a region qualifies only if all of it is harmless for fibers that did not want it, or is wanted by both arms.
//! A discard is the exception, and becomes a demotion of the fibers that reach it.

use super::storage::Storage;
use super::twins;
use crate::analysis::Liveness;
use crate::ir::{Access, Block, Function, Op, Scope, Space, Terminator, Test, Value};
use crate::rules::rule;

/// The most that a region may cost, in issue slots. A branch takes about 8, and stops the scheduler. One that is the
/// same for the whole draw does skip its arm, so is worth more.
const MAX_DIVERGENT_COST: u64 = 48;
const MAX_UNIFORM_COST: u64 = 24;
/// The most blocks of a region, however little they cost.
const MAX_BLOCKS: u32 = 40;

/// The cost of what must not run for other fibers. It is above every limit.
const FORBIDDEN: u64 = 1 << 10;
const MULTIPLY_COST: u64 = 3;
const SPECIAL_FUNCTION_COST: u64 = 3;
const UNIFORM_LOAD_COST: u64 = 3;
const TABLE_LOAD_COST: u64 = 6;
const DIVISION_COST: u64 = 20;

/// For each block, whether the region of its branch is to be flattened.
pub fn choose(function: &Function, liveness: &Liveness, storage: &[Storage]) -> Vec<bool> {
    let cost_before = running_costs(function, liveness, storage);
    let flattens = |block: Block| {
        let Terminator::Branch(Test::Each(condition), arms) = function[block].terminator else { return false };
        let region = liveness.regions[block.index()];
        let cost = cost_before[region.end.index()] - cost_before[block.next().index()];
        let max_cost = if function[condition].scope == Scope::Fiber { MAX_DIVERGENT_COST } else { MAX_UNIFORM_COST };
        let is_arm = |&arm: &Block| arm < region.end && function[arm].predecessors.len() == 1;
        let cost_of_twins = || -> u64 {
            let twins = twins::find(function, liveness, arms);
            twins.into_iter().map(|value| speculation_cost(function, value, storage)).sum()
        };
        // A twin costs as much as its fellow, so the cheaper arm bounds what both can save.
        let cost_of_arm = |arm: Block| cost_before[arm.next().index()] - cost_before[arm.index()];
        let may_be_small = || cost <= max_cost + 2 * cost_of_arm(arms[0]).min(cost_of_arm(arms[1]));
        let is_small_without_twins =
            || arms.iter().all(is_arm) && may_be_small() && cost - cost_of_twins() <= max_cost && rule("flatten-twins");
        let is_simple =
            region.end.0 - block.0 <= MAX_BLOCKS && region.is_closed(block) && function[block].latch.is_none();
        is_simple && (cost <= max_cost || is_small_without_twins())
    };
    function.block_ids().map(flattens).collect()
}

/// For each block, and for the end, the cost of all blocks before it. A region's cost is then one subtraction.
fn running_costs(function: &Function, liveness: &Liveness, storage: &[Storage]) -> Vec<u64> {
    let discards = function.blocks.iter().any(|data| data.terminator == Terminator::Discard);
    let last_unfit_for_helpers = if discards {
        function.block_ids().rfind(|&block| is_unfit_for_helpers(function, liveness, block))
    } else {
        None
    };

    let mut costs = Vec::with_capacity(function.blocks.len() + 1);
    let mut total = 0;
    for block in function.block_ids() {
        costs.push(total);
        let data = &function[block];
        total += match data.terminator {
            _ if data.latch.is_some() => FORBIDDEN,
            // A demoted fiber runs on as a helper, through all that follows.
            Terminator::Discard if last_unfit_for_helpers >= Some(block) => FORBIDDEN,
            Terminator::Branch(Test::Each(_), _) | Terminator::Jump(_) | Terminator::Discard => 0,
            Terminator::Branch(..) | Terminator::Return => FORBIDDEN,
        };
        let live = data.values().filter(|&value| liveness.is_live(value));
        total += live.map(|value| speculation_cost(function, value, storage)).sum::<u64>();
    }
    costs.push(total);
    costs
}

/// Whether a fiber that should have been killed could hang or fault in the block, or be counted by the others.
fn is_unfit_for_helpers(function: &Function, liveness: &Liveness, block: Block) -> bool {
    let data = &function[block];
    let is_vote = matches!(data.terminator, Terminator::Branch(test, _) if !matches!(test, Test::Each(_)));
    let mut live = data.values().filter(|&value| liveness.is_live(value));
    data.innermost_loop.is_some() || is_vote || live.any(|value| needs_real_fiber(function, value))
}

/// The discard may be what guards an index, so any access that depends on one counts.
fn needs_real_fiber(function: &Function, value: Value) -> bool {
    let is_dynamic = |index: usize| function[function.args(value)[index]].scope == Scope::Fiber;
    match function[value].op {
        Op::Load(memory) => match memory.space {
            Space::Uniform | Space::Buffer | Space::Push => is_dynamic(0),
            _ => true,
        },
        Op::Texture(_) => is_dynamic(0) || is_dynamic(1),
        Op::ImageLoad(_) | Op::ImageSize(_) | Op::BufferSize { .. } => is_dynamic(0),
        Op::LoadIndexed | Op::StoreIndexed | Op::LoadTable => true,
        op => op.is_convergent(),
    }
}

/// The slots that an instruction takes if it runs for fibers that do not need it.
fn speculation_cost(function: &Function, value: Value, storage: &[Storage]) -> u64 {
    let inst = &function[value];
    let is_in_memory = |slot| {
        matches!(storage[function.local_of_slot(slot)], Storage::Private | Storage::Registers | Storage::Undecided)
    };
    match inst.op {
        // A join selects only among variables. Any other store would happen for every fiber.
        Op::StoreLocal if is_in_memory(inst.imm) => FORBIDDEN,
        // The preamble computes it.
        _ if inst.scope != Scope::Fiber => 0,
        // These become names for other values, or modifiers of other instructions.
        Op::Input(_) | Op::Part | Op::LoadLocal | Op::StoreLocal | Op::FNeg | Op::FAbs | Op::FSat => 0,
        Op::Phi | Op::Demote | Op::Interpolate(_) | Op::Flat(_) => 1,
        Op::Load(memory) if memory.space == Space::Uniform && memory.access.has(Access::SPECULATABLE) => {
            let has_fixed_descriptor = function[inst.arg(0)].scope == Scope::Constant;
            if has_fixed_descriptor { UNIFORM_LOAD_COST } else { FORBIDDEN }
        }
        // The rebuild keeps its index within the table.
        Op::LoadTable if rule("flatten-table-load") => TABLE_LOAD_COST,
        Op::IMul => MULTIPLY_COST,
        Op::UDiv | Op::UMulHigh => DIVISION_COST,
        op if op.is_special_function() => SPECIAL_FUNCTION_COST,
        op if op.is_alu() => 1,
        _ => FORBIDDEN,
    }
}
