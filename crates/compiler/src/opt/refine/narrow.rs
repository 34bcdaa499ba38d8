//! Computes in 16 bits what the source allows relaxed precision for, where that pays.
//!
//! A half takes half a register, and the hardware does two half operations in the time of a full one. But a conversion
//! takes a slot. So the values that may be half are gathered into *webs*, which are linked by their uses, and each web
//! becomes half only if it needs few conversions for its size.

use crate::analysis::Liveness;
use crate::ir::{Editor, Function, Number, Op, Output, Place, Rounding, Scope, Texture, TextureKind, Value, Width};
use crate::rules::rule;
use crate::sets::Sets;
use half::f16;

/// A web must have this many instructions for each conversion that it needs.
const INSTRUCTIONS_PER_CONVERSION: i32 = 4;
const RESIZE: Op = Op::Convert { from: Number::Float, to: Number::Float, rounding: Rounding::Zero };

/// `relaxed_colors` has a bit for each colour target that may be written in 16 bits.
pub fn run(editor: &mut Editor<'_>, liveness: &Liveness, relaxed_colors: u8) {
    let live: Vec<Value> = editor.values().filter(|&value| liveness.is_live(value)).collect();
    let mut halves = Halves { is_half: vec![false; editor.insts.len()], colors: relaxed_colors };
    halves.find(editor, &live);
    halves.drop_costly_webs(editor, &live);
    halves.add_truncated_samples(editor, liveness, &live);
    halves.colors &= halves.targets_with_a_half(editor);
    halves.apply(editor, &live);
}

struct Halves {
    /// For each value, whether it is to become half.
    is_half: Vec<bool>,
    /// A bit for each colour target that is to become half.
    colors: u8,
}

/// It hands on one of its arguments, whatever that stands for.
fn is_choice(op: Op) -> bool {
    matches!(op, Op::Phi | Op::Select)
}

fn reads_float_texels(op: Op) -> bool {
    let Op::Texture(Texture { kind, number: Number::Float, .. }) = op else { return false };
    !kind.is_query() && !matches!(kind, TextureKind::Lod | TextureKind::SamplePosition)
}

/// Whether the source itself converts a float to 16 bits here.
pub fn is_narrowing(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    inst.width == Width::Half && matches!(inst.op, Op::Convert { from: Number::Float, to: Number::Float, .. })
}

/// Whether a value is anything but a constant that a half would turn into zero or infinity.
fn is_in_range(function: &Function, value: Value) -> bool {
    let size = function.constant(value).map_or(0.0, |bits| f32::from_bits(bits).abs());
    size == 0.0 || (f16::MIN_POSITIVE.to_f32()..=f16::MAX.to_f32()).contains(&size)
}

/// Whether a value is a constant that a half holds to the bit.
fn is_half_constant(function: &Function, value: Value) -> bool {
    let is_kept = |bits: u32| f16::from_f32(f32::from_bits(bits)).to_f32().to_bits() == bits;
    function[value].known_value().is_some_and(is_kept) && is_in_range(function, value)
}

/// The arguments that have the width of the result.
fn data_args(function: &Function, value: Value) -> &[Value] {
    match function[value].op {
        Op::Select => &function.args(value)[1..],
        Op::Texture(_) | Op::Part => &[],
        _ => function.args(value),
    }
}

impl Halves {
    fn has(&self, value: Value) -> bool {
        self.is_half.get(value.index()) == Some(&true)
    }

    fn has_output(&self, output: Output) -> bool {
        matches!(output, Output::Color { target, .. } if self.colors.checked_shr(target.into()).unwrap_or(0) & 1 != 0)
    }

    /// Whether the values lose nothing as halves, and not all are constants.
    fn has_all(&self, function: &Function, values: &[Value]) -> bool {
        values.iter().all(|&value| self.has(value) || is_half_constant(function, value))
            && values.iter().any(|&value| self.has(value))
    }

    /// Whether `user` is to read its argument number `index` as a half.
    fn reads_half(&self, function: &Function, user: Value, index: usize) -> bool {
        match function[user].op {
            Op::Compare(Number::Float, _) => self.has_all(function, function.args(user)) && rule("half-comparison"),
            Op::Texture(_) => false,
            Op::Convert { .. } if is_narrowing(function, user) => self.has(function[user].arg(0)),
            Op::Select if index == 0 => false,
            _ => self.has(user),
        }
    }

    fn may_be_half(&self, function: &Function, value: Value) -> bool {
        use Op::*;
        let inst = &function[value];
        let is_relaxed = inst.relaxed && !inst.exact;
        let has_half_form = match inst.op {
            FAdd | FMul | FMin | FMax | FNeg | FAbs | FSat | FFloor | FCeil | FTrunc | FRoundEven | FSign => is_relaxed,
            Rcp | Rsq | Sqrt | Log2 | Exp2 => is_relaxed,
            Texture(_) => is_relaxed && reads_float_texels(inst.op),
            Part => self.has(inst.arg(0)),
            op => is_choice(op),
        };
        has_half_form
            && inst.width == Width::Full
            && inst.scope == Scope::Fiber
            && data_args(function, value).iter().all(|&arg| is_in_range(function, arg))
    }

    /// A choice has no precision of its own. It may be half if all its users would round it, or all its arguments are.
    fn find(&mut self, function: &Function, live: &[Value]) {
        for &value in live {
            self.is_half[value.index()] = self.may_be_half(function, value);
        }
        let mut needed_in_full: Vec<Value> = self.outer_full_uses(function).collect();
        for &user in live {
            // These take a half if they are given one, but give no leave to round.
            let needs_all_bits = matches!(function[user].op, Op::Compare(..) | Op::Convert { .. });
            let args = function.args(user).iter().enumerate();
            let full_args = args.filter(|&(index, _)| needs_all_bits || !self.reads_half(function, user, index));
            needed_in_full.extend(full_args.map(|(_, &arg)| arg).filter(|&arg| is_choice(function[arg].op)));
        }
        while let Some(value) = needed_in_full.pop() {
            if is_choice(function[value].op) && std::mem::take(&mut self.is_half[value.index()]) {
                needed_in_full.extend(data_args(function, value));
            }
        }
        for &value in live.iter().filter(|&&value| is_choice(function[value].op)) {
            if !self.has(value) && self.has_all(function, data_args(function, value)) && rule("choice-of-halves") {
                self.is_half[value.index()] = true;
            }
        }
        // A branch tests all the bits of a value, so its condition has nothing to convert it.
        for condition in function.blocks.iter().filter_map(|data| data.terminator.condition()) {
            if self.has(condition) {
                return self.is_half.fill(false);
            }
        }
    }

    /// What branches and full outputs read.
    fn outer_full_uses(&self, function: &Function) -> impl Iterator<Item = Value> {
        let conditions = function.blocks.iter().filter_map(|data| data.terminator.condition());
        let outputs = function.outputs.iter().filter(|&&(output, _)| !self.has_output(output));
        conditions.chain(outputs.map(|&(_, value)| value))
    }

    fn drop_costly_webs(&mut self, function: &Function, live: &[Value]) {
        let mut webs = Sets::new(function.values());
        // For each value, a user in a web, and whether it has a user outside all webs.
        let mut half_users: Vec<Option<Value>> = vec![None; function.insts.len()];
        let mut has_full_user = vec![false; function.insts.len()];
        self.outer_full_uses(function).for_each(|value| has_full_user[value.index()] = true);
        for &user in live {
            for (index, &arg) in function.args(user).iter().enumerate() {
                if !self.reads_half(function, user, index) {
                    has_full_user[arg.index()] = true;
                    continue;
                }
                half_users[arg.index()] = Some(user);
                if self.has(arg) {
                    webs.unite(user, arg);
                }
            }
        }

        let mut balances = vec![0; function.insts.len()];
        for &value in live {
            let inst = &function[value];
            let half_user = half_users[value.index()];
            let has_full_user = has_full_user[value.index()];
            // These convert their result for nothing, if all its users want the same width.
            let converts_result = matches!(inst.op, Op::FAdd | Op::FMul | Op::Interpolate(_));
            let is_free = converts_result && !(has_full_user && half_user.is_some());
            if self.has(value) {
                let instructions = i32::from(!matches!(inst.op, Op::FNeg | Op::FAbs | Op::FSat));
                let conversions = i32::from(has_full_user && !is_free);
                balances[webs.name_of(value).index()] += instructions - INSTRUCTIONS_PER_CONVERSION * conversions;
            } else if let Some(user) = half_user.filter(|_| inst.scope == Scope::Fiber && !is_free) {
                balances[webs.name_of(user).index()] -= INSTRUCTIONS_PER_CONVERSION;
            }
        }
        for &value in live {
            if self.has(value) && balances[webs.name_of(value).index()] <= 0 && rule("costly-halves") {
                self.is_half[value.index()] = false;
            }
        }
    }

    /// The texture unit may round a sample whose every use is a conversion that leaves the rounding open.
    fn add_truncated_samples(&mut self, function: &Function, liveness: &Liveness, live: &[Value]) {
        let mut other_uses = liveness.uses.clone();
        for &user in live {
            let inst = &function[user];
            if inst.op == Op::Part || (inst.op == RESIZE && inst.width == Width::Half && !inst.exact) {
                other_uses[inst.arg(0).index()] -= 1;
            }
        }
        for &sample in
            live.iter().filter(|&&it| reads_float_texels(function[it].op) && function[it].width == Width::Full)
        {
            let parts = sample.index()..sample.part(function[sample].op.results()).index();
            if other_uses[parts.clone()].iter().all(|&uses| uses == 0) && rule("truncated-sample") {
                self.is_half[parts].fill(true);
            }
        }
    }

    /// The operand of a conversion that has nothing left to do, or else the value itself.
    fn skip_conversion(&self, function: &Function, value: Value) -> Value {
        let operand = function[value].arg(0);
        if is_narrowing(function, value) && self.has(operand) { operand } else { value }
    }

    fn targets_with_a_half(&self, function: &Function) -> u8 {
        function.outputs.iter().fold(0, |targets, &(output, value)| match output {
            Output::Color { target, .. } if self.has_output(output) && self.has(value) => targets | 1 << target,
            _ => targets,
        })
    }

    fn apply(&self, editor: &mut Editor<'_>, live: &[Value]) {
        for &value in live.iter().filter(|&&value| self.has(value)) {
            for part in 0..editor[value].op.results() {
                editor.set_width(value.part(part), Width::Half);
            }
        }
        for &user in live {
            // A comparison's first argument may change before its second is looked at.
            let compares_halves = matches!(editor[user].op, Op::Compare(..)) && self.reads_half(editor, user, 0);
            for index in 0..editor.args(user).len() {
                let arg = editor.args(user)[index];
                let reads_half = compares_halves || self.reads_half(editor, user, index);
                let new_arg = if reads_half == self.has(arg) {
                    self.skip_conversion(editor, arg)
                } else {
                    convert(editor, arg, place_of_use(editor, user, index))
                };
                if new_arg != arg {
                    editor.set_arg(user, index, new_arg);
                }
            }
        }
        for index in 0..editor.outputs.len() {
            let (output, value) = editor.outputs[index];
            let new_value = if self.has_output(output) == self.has(value) {
                self.skip_conversion(editor, value)
            } else {
                convert(editor, value, editor.end_of(editor.last_block()))
            };
            if new_value != value {
                editor.set_output(index, new_value);
            }
        }
    }
}

fn place_of_use(function: &Function, user: Value, index: usize) -> Place {
    match function[user].op {
        Op::Phi => function.end_of(function[function[user].block].predecessors[index]),
        _ => function.before(user),
    }
}

/// A float in the other width. One conversion serves all users, but for those after the loop that makes the value.
fn convert(editor: &mut Editor<'_>, value: Value, place_of_use: Place) -> Value {
    let inst = editor[value];
    match inst.op {
        Op::Undefined => editor.known(Width::Half, None),
        Op::Const => editor.known(Width::Half, Some(f16::from_f32(f32::from_bits(inst.imm)).to_bits().into())),
        _ => {
            let width = if inst.width == Width::Half { Width::Full } else { Width::Half };
            let own_loop = editor[inst.block].innermost_loop;
            let has_left_loop = own_loop.is_some_and(|header| !editor.loop_contains(header, place_of_use.block));
            let place = if has_left_loop { place_of_use } else { editor.after(value) };
            editor.add(place, RESIZE, width, &[value], value)
        }
    }
}
