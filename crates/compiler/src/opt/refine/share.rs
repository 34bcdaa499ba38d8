//! Makes one value of the equal ones that several branches compute for the whole draw.
//!
//! The builder shares a value only with the blocks that its own dominates. But the preamble computes all such values,
//! wherever they stand, so each copy would cost it the same work again and another const.

use crate::analysis::Liveness;
use crate::ir::{Block, Editor, Function, Op, Scope, Value, Width};
use crate::rules::rule;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What makes two instructions equal. The flags say whether it is exact, and whether it is relaxed.
type Computation = (Op, Width, u32, [bool; 2], SmallVec<[Value; 3]>);

/// Whether a value could have an equal that the builder has not shared.
pub fn may_repeat(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    inst.scope == Scope::Draw && inst.block != Block::ENTRY && !matches!(inst.op, Op::Part)
}

pub fn run(editor: &mut Editor<'_>, liveness: &Liveness) {
    let mut firsts: FxHashMap<Computation, Value> = FxHashMap::default();
    let mut originals: FxHashMap<Value, Value> = FxHashMap::default();
    for value in editor.values().filter(|&value| liveness.is_live(value)) {
        if !may_repeat(editor, value) {
            continue;
        }
        let inst = editor[value];
        let args = editor.args(value).iter().map(|arg| *originals.get(arg).unwrap_or(arg)).collect();
        let first = *firsts.entry((inst.op, inst.width, inst.imm, [inst.exact, inst.relaxed], args)).or_insert(value);
        if first != value && rule("share-uniform-work") {
            move_to_entry(editor, first, &originals);
            for part in 0..inst.op.results() {
                originals.insert(value.part(part), first.part(part));
                editor.substitute(value.part(part), first.part(part));
            }
        }
    }
}

/// Moves an instruction with all its results, after what it needs.
fn move_to_entry(editor: &mut Editor<'_>, value: Value, originals: &FxHashMap<Value, Value>) {
    let mut pending = vec![value];
    while let Some(&value) = pending.last() {
        let mut args = editor.args(value).iter().map(|arg| *originals.get(arg).unwrap_or(arg));
        if let Some(needed) = args.find(|&arg| editor[arg].block != Block::ENTRY) {
            pending.push(needed);
            continue;
        }
        pending.pop();
        if editor[value].block != Block::ENTRY {
            let end = editor.end_of(Block::ENTRY);
            (0..editor[value].op.results()).for_each(|part| editor.relocate(value.part(part), end));
        }
    }
}
