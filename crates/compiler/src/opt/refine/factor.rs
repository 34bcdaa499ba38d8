//! Chooses among operands in place of results: c ? f(a) : f(b) = f(c ? a : b).
//!
//! Flattened branches with like arms, the vertices of a geometry shader, and an array that is copied from memory and
//! then indexed all compute several values in one way, and keep one. A tree of selections is taken as one *choice* among
//! its *candidates*. Choices that test the same conditions are factored together, since their candidates share work.

use crate::analysis::Liveness;
use crate::ir::{Editor, Function, Op, Place, Scope, Space, Value, Width};
use crate::rules::rule;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;

const MOST_CANDIDATES: usize = 16;
/// The selections come earlier and may have to wait for their conditions, so fewer instructions than this are no gain.
const LEAST_SAVING: i32 = 3;
/// All candidates of a selection are live at once, so the saving must be at least one part in so many of the selections.
const LEAST_SHARE: i32 = 4;

/// A tree of selections in prefix order: the condition of each, and `None` for each candidate.
type Shape = SmallVec<[Option<Value>; 8]>;
type Candidates = SmallVec<[Value; 4]>;

struct Choice {
    root: Value,
    shape: Shape,
    candidates: Candidates,
}

pub fn run(editor: &mut Editor<'_>, liveness: &Liveness) {
    let mut choices = find_choices(editor, liveness);
    choices.sort_by(|one, other| (editor[one.root].block, &one.shape).cmp(&(editor[other.root].block, &other.shape)));
    let mut last_writes = None;
    let are_alike =
        |one: &Choice, other: &Choice| editor[one.root].block == editor[other.root].block && one.shape == other.shape;
    let groups: Vec<&[Choice]> = choices.chunk_by(are_alike).collect();
    for group in groups {
        let last_writes = last_writes.get_or_insert_with(|| find_last_writes(editor));
        let last_write = last_writes[group[group.len() - 1].root.index()];
        let Some(merged) = plan(editor, liveness, group, last_write) else { continue };
        let mut writer = Writer { editor, shape: &group[0].shape, merged, made: FxHashMap::default() };
        group.iter().for_each(|choice| writer.rewrite(choice));
    }
}

/// The choices whose candidates are all made by one operation, in program order.
fn find_choices(function: &Function, liveness: &Liveness) -> Vec<Choice> {
    let is_selection = |value: Value| {
        let inst = &function[value];
        matches!(inst.op, Op::Select) && inst.scope == Scope::Fiber && liveness.is_live(value)
    };
    let mut choices = Vec::new();
    let mut is_inner = Vec::new();
    for root in function.values().rev().filter(|&value| is_selection(value)) {
        is_inner.resize(function.insts.len(), false);
        if is_inner[root.index()] {
            continue;
        }
        let mut choice = Choice { root, shape: Shape::new(), candidates: Candidates::new() };
        let mut pending = Candidates::from_slice(&[root]);
        while let Some(value) = pending.pop() {
            let has_room = choice.candidates.len() + pending.len() + 2 <= MOST_CANDIDATES;
            let is_own = liveness.uses[value.index()] == 1 && function[value].block == function[root].block;
            if value == root || (is_selection(value) && is_own && has_room) {
                is_inner[value.index()] = true;
                choice.shape.push(Some(function[value].arg(0)));
                pending.extend([function[value].arg(2), function[value].arg(1)]);
            } else {
                choice.shape.push(None);
                choice.candidates.push(value);
            }
        }
        if have_one_operation(function, &choice.candidates) {
            choices.push(choice);
        }
    }
    choices.reverse();
    choices
}

/// For each value, the latest instruction up to it that may change what a load of local memory gives.
fn find_last_writes(function: &Function) -> Vec<Value> {
    let changes_local_memory = |op: Op| match op {
        Op::Store(memory) | Op::Atomic(memory, _) => memory.space.class() == Space::Shared.class(),
        _ => matches!(op, Op::Barrier { .. } | Op::Fence(_) | Op::Call(_)),
    };
    let latest = |last: &mut Value, value: Value| {
        *last = if changes_local_memory(function[value].op) { value } else { *last };
        Some(*last)
    };
    function.values().scan(Value::ZERO, latest).collect()
}

fn have_one_operation(function: &Function, candidates: &[Value]) -> bool {
    let first = &function[candidates[0]];
    let can_merge = match first.op {
        Op::Load(memory) => memory.space.class() == Space::Shared.class() && !first.op.has_effect(),
        op => op.is_alu(),
    };
    let is_alike = |&value: &Value| {
        let inst = &function[value];
        let is_same_kind = inst.op == first.op && inst.width == first.width && inst.block == first.block;
        is_same_kind && inst.scope == Scope::Fiber && function[inst.arg(0)].width == function[first.arg(0)].width
    };
    can_merge && candidates.iter().all(is_alike)
}

fn are_equal(candidates: &[Value]) -> bool {
    candidates.iter().all(|&value| value == candidates[0])
}

/// For each argument of the candidates' operation, the candidates for it.
fn operands(function: &Function, candidates: &[Value]) -> SmallVec<[Candidates; 3]> {
    let first = function.args(candidates[0]);
    let likeness =
        |one: Value, other: Value| u32::from(one == other) + u32::from(function[one].op == function[other].op);
    let mut operands: SmallVec<[Candidates; 3]> = first.iter().map(|_| Candidates::new()).collect();
    for &value in candidates {
        let mut args = Candidates::from_slice(function.args(value));
        if let ([x, y], [first_x, first_y]) = (&args[..], first)
            && function[value].op.is_commutative()
            && likeness(*y, *first_x) + likeness(*x, *first_y) > likeness(*x, *first_x) + likeness(*y, *first_y)
            && rule("factor-commuted")
        {
            args.reverse();
        }
        operands.iter_mut().zip(args).for_each(|(operand, arg)| operand.push(arg));
    }
    operands
}

/// The candidates that become one instruction, each with its operands.
type Merged = FxHashMap<Candidates, SmallVec<[Candidates; 3]>>;

/// Gives `None` if factoring the group does not gain. No load may move past `last_write`.
fn plan(function: &Function, liveness: &Liveness, group: &[Choice], last_write: Value) -> Option<Merged> {
    let block = function[group[0].root].block;
    // What is still to be decided, with its uses so far. The latest comes first, so all its users have been seen.
    let mut wanted: BTreeMap<Candidates, u32> = BTreeMap::new();
    for choice in group {
        *wanted.entry(choice.candidates.clone()).or_default() += 1;
    }
    let has_uniform_tests = group[0].shape.iter().flatten().all(|&test| function[test].scope != Scope::Fiber);
    let mut merged = Merged::default();
    // In units of the selections of one choice.
    let mut saving = group.len() as i32;
    let mut added = 0;
    while let Some((candidates, uses)) = wanted.pop_last() {
        let first = &function[candidates[0]];
        let would_die = candidates.iter().all(|value| liveness.uses[value.index()] == uses);
        let is_load = matches!(first.op, Op::Load(_));
        let may_move = if is_load {
            candidates.iter().all(|&load| load > last_write && function[load].arg(0) == first.arg(0))
        } else {
            would_die
        };
        let can_merge = have_one_operation(function, &candidates) && first.block == block && may_move;
        let operands = can_merge.then(|| operands(function, &candidates));
        let Some(operands) = operands.filter(|operands| !only_parts_mads(function, liveness, &candidates, operands))
        else {
            let is_in_preamble =
                has_uniform_tests && candidates.iter().all(|&value| function[value].scope != Scope::Fiber);
            added += i32::from(!is_in_preamble);
            continue;
        };
        saving += i32::from(takes_a_slot(function, liveness, candidates[0]));
        for operand in operands.iter().filter(|operand| !are_equal(operand)) {
            *wanted.entry(operand.clone()).or_default() += 1;
        }
        merged.insert(candidates, operands);
    }
    // The loads have an address to choose.
    saving -= i32::from(merged.keys().any(|candidates| matches!(function[candidates[0]].op, Op::Load(_))));
    saving -= added;
    let selections = group[0].candidates.len() as i32 - 1;
    (saving * selections >= LEAST_SAVING && saving * LEAST_SHARE >= added).then_some(merged)
}

/// Whether the candidates are sums of which some would be a `mad`, and nothing merges among their terms.
fn only_parts_mads(function: &Function, liveness: &Liveness, candidates: &[Value], terms: &[Candidates]) -> bool {
    matches!(function[candidates[0]].op, Op::FAdd)
        && candidates.iter().any(|&sum| !takes_a_slot(function, liveness, sum))
        && !terms.iter().any(|term| are_equal(term) || have_one_operation(function, term))
        && rule("factor-keeps-mads")
}

/// Modifiers take none, a `mad` does the work of two, and neighbouring loads are one instruction.
fn takes_a_slot(function: &Function, liveness: &Liveness, value: Value) -> bool {
    let is_own_product = |term: &Value| matches!(function[*term].op, Op::FMul) && liveness.uses[term.index()] == 1;
    match function[value].op {
        Op::FNeg | Op::FAbs | Op::FSat | Op::Load(_) => false,
        Op::FAdd => !function.args(value).iter().any(is_own_product),
        _ => true,
    }
}

struct Writer<'a, 'f> {
    editor: &'a mut Editor<'f>,
    shape: &'a Shape,
    merged: Merged,
    /// The value that stands for the choice among some candidates.
    made: FxHashMap<Candidates, Value>,
}

impl Writer<'_, '_> {
    fn rewrite(&mut self, choice: &Choice) {
        if !self.merged.contains_key(&choice.candidates) {
            self.made.entry(choice.candidates.clone()).or_insert(choice.root);
            return;
        }
        // Operands first, with a stack because a chain may be as long as the shader.
        let mut pending = vec![choice.candidates.clone()];
        while let Some(candidates) = pending.last().cloned() {
            let mut operands = self.merged.get(&candidates).into_iter().flatten();
            if let Some(missing) = operands.find(|&operand| !self.made.contains_key(operand)) {
                pending.push(missing.clone());
                continue;
            }
            pending.pop();
            if !self.made.contains_key(&candidates) {
                let value = self.make(&candidates, choice.root);
                self.made.insert(candidates, value);
            }
        }
        self.editor.substitute(choice.root, self.made[&choice.candidates]);
    }

    /// Its operands have been made.
    fn make(&mut self, candidates: &Candidates, root: Value) -> Value {
        let place = self.editor.before(root);
        let Some(operands) = self.merged.get(candidates) else { return self.select(candidates, place, root) };
        let mut args: Candidates = operands.iter().map(|operand| self.made[operand]).collect();
        let mut model = candidates[0];
        if let Op::Load(memory) = self.editor[model].op {
            // The lowest address stays in the instruction, and the distance from there is chosen.
            model = *candidates.iter().min_by_key(|&&load| self.editor[load].imm as i32).expect("there are candidates");
            debug_assert_eq!(memory.shift, 0, "local memory is indexed in bytes");
            let distance = |&load: &Value| {
                let bytes = self.editor[load].imm.wrapping_sub(self.editor[model].imm);
                self.editor.known(Width::Full, Some(bytes))
            };
            let distances: Candidates = candidates.iter().map(distance).collect();
            let distance = self.select(&distances, place, root);
            args[0] = self.editor.add(place, Op::IAdd, Width::Full, &[args[0], distance], root);
        }
        self.editor.add_like(place, model, &args, candidates)
    }

    /// The group's tree of selections, over other candidates.
    fn select(&mut self, candidates: &[Value], place: Place, root: Value) -> Value {
        let width = self.editor[candidates[0]].width;
        let mut unplaced = candidates.iter().rev();
        let mut subtrees = Candidates::new();
        for &test in self.shape.iter().rev() {
            let Some(condition) = test else {
                subtrees.extend(unplaced.next().copied());
                continue;
            };
            let [if_true, if_false] = [(); 2].map(|()| subtrees.pop().expect("a selection has two arms"));
            let args = [condition, if_true, if_false];
            subtrees.push(if if_true == if_false {
                if_true
            } else {
                self.editor.add(place, Op::Select, width, &args, root)
            });
        }
        subtrees[0]
    }
}
