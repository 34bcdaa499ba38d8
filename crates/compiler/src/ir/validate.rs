//! Checks the IR's invariants.

use super::dominance::Dominance;
use super::function::{Block, Function, Terminator, Value};
use super::op::{Access, Op, Space, Width};

/// The two descriptor indices, and the longest s1 and s2 together.
const MAX_TEXTURE_ARGS: usize = 16;

/// Whether an instruction has the arguments, in number and width, that its operation takes.
pub(super) fn has_right_widths(function: &Function, op: Op, width: Width, imm: u32, args: &[Value]) -> bool {
    use Op::*;
    let all = |values: &[Value], width: Width| values.iter().all(|&value| function[value].width == width);
    let same = |count: usize| args.len() == count && all(args, width);
    let full = |count: usize| width == Width::Full && same(count);
    // Full arguments first, and the rest as wide as the result.
    let mixed = |leading: usize, rest: usize| {
        args.len() == leading + rest && all(&args[..leading], Width::Full) && all(&args[leading..], width)
    };
    match op {
        Const | Undefined | Input(_) | Parameter(_) | LoadLocal | Barrier { .. } | Fence(_) => args.is_empty(),
        FiberId | ActiveMask | AllActive | Flat(_) => full(0),
        Phi | Call(_) => all(args, width),
        FNeg | FAbs | FSat | FFloor | FCeil | FTrunc | FRoundEven | FSign | IAbs | Not => same(1),
        Rcp | Rsq | Sqrt | Log2 | Exp2 | Sin | Cos => same(1),
        Part | StoreLocal | Derivative { .. } | QuadSwap(_) | ReadFirst => same(1),
        Clz | ClzSigned | BitReverse | Demote | BufferSize { .. } => full(1),
        LoadTable => full(1) && (imm as usize) < function.tables.len(),
        BitCount => width == Width::Half && same(1),
        FAdd | FMul | FMin | FMax | IAdd | ISub | IMul | SMin | SMax | UMin | UMax => same(2),
        SAddSat | UAddSat | USubSat | And | Or | Xor | Shl | Shr | Ashr | BroadcastActive(_) => same(2),
        IMul24 | UDiv | UMulHigh | Interpolate(_) | ImageSize(_) => full(2),
        Dot4 { .. } => full(3),
        Intersect => full(12),
        Compare(..) => width == Width::Full && args.len() == 2 && all(args, function[args[0]].width),
        Select => mixed(1, 2),
        Convert { .. } => args.len() == 1,
        LoadIndexed => mixed(1, 0),
        StoreIndexed => mixed(1, 1),
        Load(memory) | Store(memory) => {
            let is_constant = matches!(memory.space, Space::Uniform | Space::Push);
            let has_bytes = width == Width::Half && memory.space != Space::Buffer;
            mixed(memory.base_len() + 1, usize::from(matches!(op, Store(_))))
                && (!is_constant || (width == Width::Full && matches!(op, Load(_))))
                && (memory.space != Space::Registers || width == Width::Full)
                && (has_bytes || !memory.access.has(Access::BYTE))
        }
        Op::Atomic(memory, atomic) => {
            matches!(memory.space, Space::Buffer | Space::Global | Space::Shared)
                && full(memory.base_len() + 1 + atomic.data_words())
        }
        Texture(_) => {
            (2 + imm as usize..=MAX_TEXTURE_ARGS).contains(&args.len())
                && all(&args[..2], Width::Full)
                && args.get(2).is_none_or(|&first| all(&args[2..], function[first].width))
        }
        ImageLoad(image) => mixed(image.first_data_arg(), 0),
        ImageStore(image) => (1..=4).any(|count| mixed(image.first_data_arg(), count)),
        ImageAtomic(image, atomic) => full(image.first_data_arg() + atomic.data_words()),
        ReadFiber | QuadBroadcast => args.len() == 2 && all(&args[..1], width) && all(&args[1..], Width::Full),
        Shuffle(_) => args.len() == 3 && all(&[args[0], args[2]], width) && all(&args[1..2], Width::Full),
    }
}

/// Checks widths, edges, phis, and that every definition dominates its uses.
pub fn validate(function: &Function) -> Result<(), String> {
    let dominance = Dominance::new(function);
    for block in function.block_ids() {
        check_phis_lead(function, block)?;
        for value in function[block].values() {
            check_instruction(function, &dominance, block, value)?;
        }
        check_terminator(function, &dominance, block)?;
    }
    Ok(())
}

fn check_phis_lead(function: &Function, block: Block) -> Result<(), String> {
    let all_phis = function[block].values().filter(|&value| function[value].op == Op::Phi);
    if all_phis.count() != function.phis(block).count() {
        return Err(format!("{block} has a phi after another instruction"));
    }
    Ok(())
}

fn check_instruction(function: &Function, dominance: &Dominance, block: Block, value: Value) -> Result<(), String> {
    let inst = &function[value];
    let args = function.args(value);
    let reaches = |arg: Value, user: Block| dominance.holds(function[arg].block, user);
    let is_dominated = if inst.op == Op::Phi {
        // A phi reads each argument at the end of the predecessor that it comes from.
        let predecessors = &function[block].predecessors;
        args.len() == predecessors.len() && args.iter().zip(predecessors).all(|(&arg, &from)| reaches(arg, from))
    } else {
        args.iter().all(|&arg| arg < value && reaches(arg, block))
    };
    if !is_dominated {
        return Err(format!("an argument of {value} does not dominate it"));
    }
    if !has_right_widths(function, inst.op, inst.width, inst.imm, args) {
        return Err(format!("{value} has the wrong arguments for {:?}", inst.op));
    }
    Ok(())
}

fn check_terminator(function: &Function, dominance: &Dominance, block: Block) -> Result<(), String> {
    let terminator = function[block].terminator;
    let is_last = block == function.last_block();
    let outputs = function.outputs.iter().filter(|_| is_last).map(|&(_, value)| value);
    if !outputs.chain(terminator.condition()).all(|value| dominance.holds(function[value].block, block)) {
        return Err(format!("the end of {block} uses a value that does not dominate it"));
    }
    let lists_this_block =
        |&target: &Block| function[target].predecessors.get(function.edge_index(block, target)) == Some(&block);
    if is_last != (terminator == Terminator::Return) || !terminator.successors().iter().all(lists_this_block) {
        return Err(format!("the edges of {block} are wrong"));
    }
    Ok(())
}
