//! Chooses the small branching regions that become straight code, with selections at their joins.
//!
//! This is if-conversion (Allen, Kennedy, Porterfield and Warren, "Conversion of Control Dependence to Data
//! Dependence", 1983). They guard every statement with a predicate. Here nothing is guarded: every fiber runs every
//! arm, so a region qualifies only if all of it is harmless for fibers that did not want it, or is wanted by both arms.
//! A discard is the exception, and becomes a demotion of the fibers that reach it.

use super::storage::Storage;
use super::twins;
use crate::analysis::{Liveness, branch_region};
use crate::ir::{Access, Block, Function, Op, Scope, Space, Terminator, Test, TextureKind, Value};
use crate::rules::rule;

/// The most that a region may cost, in issue slots. A branch takes about 8, and stops the scheduler. One that is the
/// same for the whole draw does skip its arm, so is worth more.
const MAX_DIVERGENT_COST: u64 = 48;
const MAX_UNIFORM_COST: u64 = 24;
/// A load in an arm is often waited for by itself, and joins a batch once the arm is flat. That is worth more slots, if
/// the region reads no more than so many dwords.
const MAX_LOADING_COST: u64 = 72;
const MAX_LOADED_DWORDS: u64 = 16;
/// The most blocks of a region, however little they cost.
const MAX_BLOCKS: u32 = 40;

/// The cost of what must not run for other fibers. It is above every limit.
const FORBIDDEN: u64 = 1 << 10;
const MULTIPLY_COST: u64 = 3;
const SPECIAL_FUNCTION_COST: u64 = 3;
const UNIFORM_LOAD_COST: u64 = 3;
const TABLE_LOAD_COST: u64 = 6;
const DIVISION_COST: u64 = 20;

/// What it takes to run some code for fibers that do not need it.
#[derive(Clone, Copy, Default)]
struct Cost {
    slots: u64,
    /// The dwords that it reads from buffers and images.
    loaded: u64,
}

impl Cost {
    fn of(function: &Function, value: Value, storage: &[Storage]) -> Self {
        if is_harmless_load(function, value) {
            return Self { slots: 1, loaded: function[value].op.results().into() };
        }
        Self { slots: speculation_slots(function, value, storage), loaded: 0 }
    }

    fn plus(self, other: Self) -> Self {
        Self { slots: self.slots + other.slots, loaded: self.loaded + other.loaded }
    }

    fn minus(self, other: Self) -> Self {
        Self { slots: self.slots - other.slots, loaded: self.loaded - other.loaded }
    }

    /// Whether it is less than a branch costs, whose condition has this scope.
    fn is_small(self, scope: Scope) -> bool {
        match (scope, self.loaded) {
            (Scope::Fiber, 0) => self.slots <= MAX_DIVERGENT_COST,
            (Scope::Fiber, ..=MAX_LOADED_DWORDS) => self.slots <= MAX_LOADING_COST,
            (_, 0) => self.slots <= MAX_UNIFORM_COST,
            _ => false,
        }
    }
}

/// For each block whose branch is to be flattened, the end of its region.
pub fn choose(function: &Function, liveness: &Liveness, storage: &[Storage]) -> Vec<Option<Block>> {
    let cost_before = running_costs(function, liveness, storage);
    let cost_between = |first: Block, end: Block| cost_before[end.index()].minus(cost_before[first.index()]);
    let flat_end = |block: Block| {
        let Terminator::Branch(Test::Each(condition), arms) = function[block].terminator else { return None };
        let region = branch_region(function, &liveness.regions, block)?;
        let cost = cost_between(block.next(), region.end);
        let is_small = |cost: Cost| cost.is_small(function[condition].scope);
        let is_arm = |&arm: &Block| arm < region.end && function[arm].predecessors.len() == 1;
        let cost_of_twins = || {
            let twins = twins::find(function, liveness, arms);
            twins.into_iter().map(|value| Cost::of(function, value, storage)).fold(Cost::default(), Cost::plus)
        };
        // A twin costs as much as its fellow, so the cheaper arm bounds what both can save.
        let may_be_small = || {
            let [first, second] = arms.map(|arm| cost_between(arm, arm.next()).slots);
            cost.slots <= MAX_LOADING_COST + 2 * first.min(second)
        };
        let is_small_without_twins = || {
            arms.iter().all(is_arm) && may_be_small() && is_small(cost.minus(cost_of_twins())) && rule("flatten-twins")
        };
        let is_simple = region.end.0 - block.0 <= MAX_BLOCKS && region.is_closed(block);
        (is_simple && (is_small(cost) || is_small_without_twins())).then_some(region.end)
    };
    function.block_ids().map(flat_end).collect()
}

/// For each block, and for the end, the cost of all blocks before it. A region's cost is then one subtraction.
fn running_costs(function: &Function, liveness: &Liveness, storage: &[Storage]) -> Vec<Cost> {
    let discards = function.blocks.iter().any(|data| data.terminator == Terminator::Discard);
    let last_unfit_for_helpers = if discards {
        function.block_ids().rfind(|&block| is_unfit_for_helpers(function, liveness, block))
    } else {
        None
    };

    let mut costs = Vec::with_capacity(function.blocks.len() + 1);
    let mut total = Cost::default();
    for block in function.block_ids() {
        costs.push(total);
        let data = &function[block];
        total.slots += match data.terminator {
            _ if data.latch.is_some() => FORBIDDEN,
            // A demoted fiber runs on as a helper, through all that follows.
            Terminator::Discard if last_unfit_for_helpers >= Some(block) => FORBIDDEN,
            Terminator::Branch(Test::Each(_), _) | Terminator::Jump(_) | Terminator::Discard => 0,
            Terminator::Branch(..) | Terminator::Return => FORBIDDEN,
        };
        let live = data.values().filter(|&value| liveness.is_live(value));
        total = live.map(|value| Cost::of(function, value, storage)).fold(total, Cost::plus);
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

/// Whether it is a load or a fetch whose index may be anything. The hardware checks that against the descriptor.
fn is_harmless_load(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    let access = match inst.op {
        Op::Load(memory) if memory.space == Space::Buffer => memory.access,
        Op::Texture(texture) if texture.kind == TextureKind::Fetch => texture.access,
        _ => return false,
    };
    let has_valid_descriptor = function.is_surely_bound(function.args(value)[0], access);
    has_valid_descriptor && !access.has(Access::VOLATILE) && inst.scope == Scope::Fiber && rule("flatten-guarded-load")
}

/// The slots that any other instruction takes if it runs for fibers that do not need it.
fn speculation_slots(function: &Function, value: Value, storage: &[Storage]) -> u64 {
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
        Op::Load(memory) if memory.space == Space::Uniform && function.is_surely_bound(inst.arg(0), memory.access) => {
            UNIFORM_LOAD_COST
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
