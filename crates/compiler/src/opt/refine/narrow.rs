//! Computes in 16 bits what the source allows relaxed precision for, where that pays.
//!
//! A half takes half a register, and the hardware does two half operations in the time of a full one. But a conversion
//! takes a slot. So the values that may be half are gathered into *webs*, which are linked by their uses, and each web
//! becomes half only if it needs few conversions for its size.

use crate::analysis::Liveness;
use crate::ir::{
    Editor, Function, Number, Op, Output, Place, Rounding, Scope, Texture, TextureForm, TextureKind, Value, Width,
};
use crate::rules::rule;
use crate::sets::Sets;
use half::f16;
use smallvec::SmallVec;

/// A web must have this many instructions for each conversion that it needs.
const INSTRUCTIONS_PER_CONVERSION: i32 = 4;
/// The arguments of a sample that come before its coordinates.
const DESCRIPTORS: usize = 2;
pub const RESIZE: Op = Op::Convert { from: Number::Float, to: Number::Float, rounding: Rounding::Zero };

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
    match op {
        Op::Texture(Texture { kind, number: Number::Float, .. }) => {
            !kind.is_query() && !matches!(kind, TextureKind::Lod | TextureKind::SamplePosition)
        }
        Op::ImageLoad(image) => image.number == Number::Float,
        _ => false,
    }
}

/// The channels that a value stores in an image of floats, which are its last arguments.
fn stored_floats(function: &Function, value: Value) -> &[Value] {
    match function[value].op {
        Op::ImageStore(image) if image.number == Number::Float => &function.args(value)[image.first_data_arg()..],
        _ => &[],
    }
}

/// Whether a value may give this pass something to do.
pub fn invites_halves(function: &Function, value: Value) -> bool {
    function[value].relaxed
        || is_narrowing(function, value)
        || stored_floats(function, value).iter().any(|&channel| before_widening(function, channel).is_some())
}

/// Whether the source itself converts a float to 16 bits here.
fn is_narrowing(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    inst.width == Width::Half && matches!(inst.op, Op::Convert { from: Number::Float, to: Number::Float, .. })
}

/// The half that a float was converted from, if any.
fn before_widening(function: &Function, value: Value) -> Option<Value> {
    let inst = &function[value];
    let is_resize = matches!(inst.op, Op::Convert { from: Number::Float, to: Number::Float, .. });
    (is_resize && inst.width == Width::Full).then(|| inst.arg(0))
}

/// Whether a value is an integer's float that a half may stand for: a relaxed one, or one that loses nothing.
fn is_short_integer(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    let is_from_integer = inst.op.is_float_of_integer();
    let is_kept = function[inst.arg(0)].bits >> f16::MANTISSA_DIGITS == 0;
    is_from_integer && (is_kept || inst.may_round())
}

/// Whether all of a sample's operands after its descriptors are floats, which it can take as halves too.
fn takes_half_coordinates(texture: Texture) -> bool {
    use TextureKind::*;
    matches!(texture.kind, Sample | SampleBias | SampleLod | GatherR | GatherG | GatherB | GatherA)
        && !texture.form.contains(TextureForm::OFFSET)
}

fn is_relaxed_varying(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    matches!(inst.op, Op::Interpolate(_)) && inst.may_round()
}

/// Whether an argument is anything but a constant that is too large for a half, or too small for what `user` does.
fn is_in_range(function: &Function, user: Value, arg: Value) -> bool {
    let size = function.constant(arg).map_or(0.0, |bits| f32::from_bits(bits).abs());
    let is_tiny = size > 0.0 && size < f16::MIN_POSITIVE.to_f32();
    // A tiny term or bound keeps a number away from zero, which the smallest half does too.
    let is_guard = || matches!(function[user].op, Op::FAdd | Op::FMin | Op::FMax | Op::Compare(..));
    size <= f16::MAX.to_f32() && (!is_tiny || (is_guard() && rule("tiny-guard")))
}

/// The nearest half that is not flushed to zero.
fn half_constant(number: f32) -> f16 {
    let smallest = f16::MIN_POSITIVE.to_f32();
    f16::from_f32(if number != 0.0 && number.abs() < smallest { smallest.copysign(number) } else { number })
}

/// Whether a value is a constant that a half holds to the bit.
fn is_half_constant(function: &Function, value: Value) -> bool {
    let is_kept = |bits: u32| half_constant(f32::from_bits(bits)).to_f32().to_bits() == bits;
    function[value].known_value().is_some_and(is_kept)
}

/// The arguments that have the width of the result.
fn data_args(function: &Function, value: Value) -> &[Value] {
    match function[value].op {
        Op::Select => &function.args(value)[1..],
        Op::Texture(_) | Op::ImageLoad(_) | Op::Part => &[],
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

    /// Relaxed varyings are rounded only beside a coordinate that is half anyway.
    fn has_coordinates(&self, function: &Function, coordinates: &[Value]) -> bool {
        let suits = |&value: &Value| {
            self.has(value) || is_half_constant(function, value) || is_relaxed_varying(function, value)
        };
        coordinates.iter().all(suits) && coordinates.iter().any(|&value| self.has(value))
    }

    /// A store rounds nothing: it takes halves only where its channels are no more than that.
    fn stores_halves(&self, function: &Function, store: Value) -> bool {
        let channels = stored_floats(function, store);
        let is_half = |value: Value| self.has(value) || before_widening(function, value).is_some();
        channels.iter().any(|&value| is_half(value))
            && channels.iter().all(|&value| is_half(value) || is_half_constant(function, value))
            && rule("half-image-store")
    }

    /// A relaxed comparison may also round a uniform or a varying, which costs nothing.
    fn compares_halves(&self, function: &Function, comparison: Value) -> bool {
        let inst = &function[comparison];
        let rounds_freely = |value: Value| {
            let is_uniform = function[value].scope != Scope::Fiber;
            (is_uniform && is_in_range(function, comparison, value)) || is_relaxed_varying(function, value)
        };
        let rounds_one = || (0..2).any(|side| self.has(inst.arg(side)) && rounds_freely(inst.arg(1 - side)));
        (self.has_all(function, function.args(comparison)) && rule("half-comparison"))
            || (inst.may_round() && rounds_one() && rule("relaxed-comparison"))
    }

    /// Whether `user` is to read its argument number `index` as a half.
    fn reads_half(&self, function: &Function, user: Value, index: usize) -> bool {
        match function[user].op {
            Op::Compare(Number::Float, _) => self.compares_halves(function, user),
            Op::Texture(texture) => {
                index >= DESCRIPTORS
                    && takes_half_coordinates(texture)
                    && self.has_coordinates(function, &function.args(user)[DESCRIPTORS..])
                    && rule("half-coordinates")
            }
            Op::ImageLoad(_) => false,
            Op::ImageStore(image) => index >= image.first_data_arg() && self.stores_halves(function, user),
            Op::Convert { .. } if is_narrowing(function, user) => self.has(function[user].arg(0)),
            Op::Select if index == 0 => false,
            _ => self.has(user),
        }
    }

    fn may_be_half(&self, function: &Function, value: Value) -> bool {
        use Op::*;
        let inst = &function[value];
        let is_relaxed = inst.may_round();
        let has_half_form = match inst.op {
            FAdd | FMul | FMin | FMax | FNeg | FAbs | FSat | FFloor | FCeil | FTrunc | FRoundEven | FSign => is_relaxed,
            Rcp | Rsq | Sqrt | Log2 | Exp2 | Sin | Cos => is_relaxed,
            Texture(_) | ImageLoad(_) => is_relaxed && reads_float_texels(inst.op),
            Part => self.has(inst.arg(0)),
            op => is_choice(op),
        };
        has_half_form
            && inst.width == Width::Full
            && inst.scope == Scope::Fiber
            && data_args(function, value).iter().all(|&arg| is_in_range(function, value, arg))
    }

    /// A choice has no precision of its own. It may be half if all its users would round it, or all its arguments are.
    fn find(&mut self, function: &Function, live: &[Value]) {
        for &value in live {
            self.is_half[value.index()] = self.may_be_half(function, value);
        }
        let mut needed_in_full: Vec<Value> = self.outer_full_uses(function).collect();
        for &user in live {
            // These take a half if they are given one, but give no leave to round.
            let needs_all_bits = matches!(function[user].op, Op::Compare(..) | Op::Convert { .. } | Op::ImageStore(_));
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
            let has_both_users = has_full_user && half_user.is_some();
            let has_half_source = || before_widening(function, value).is_some() || is_short_integer(function, value);
            let is_free = (converts_result && !has_both_users) || (!self.has(value) && has_half_source());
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
            if self.stores_halves(editor, user) {
                editor.set_width(user, Width::Half);
            }
            // The width of one argument may depend on the others, so all are decided before any changes.
            let indices = 0..editor.args(user).len();
            let half_reads: SmallVec<[bool; 8]> = indices.map(|index| self.reads_half(editor, user, index)).collect();
            for (index, reads_half) in half_reads.into_iter().enumerate() {
                let arg = editor.args(user)[index];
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
        Op::Const => editor.known(Width::Half, Some(half_constant(f32::from_bits(inst.imm)).to_bits().into())),
        _ if let Some(half) = before_widening(editor, value)
            && rule("narrow-what-was-widened") =>
        {
            half
        }
        _ => {
            let own_loop = editor[inst.block].innermost_loop;
            let has_left_loop = own_loop.is_some_and(|header| !editor.loop_contains(header, place_of_use.block));
            let place = if has_left_loop { place_of_use } else { editor.after(value) };
            if inst.width == Width::Half {
                editor.add(place, RESIZE, Width::Full, &[value], value)
            } else {
                add_half(editor, value, place)
            }
        }
    }
}

/// A full float as a half, in the form that takes the fewest instructions.
fn add_half(editor: &mut Editor<'_>, value: Value, place: Place) -> Value {
    let inst = editor[value];
    let is_uniform = inst.scope != Scope::Fiber;
    let (op, operand) = match inst.op {
        // A user then rounds the const as it reads it, and negates it too.
        Op::FNeg if is_uniform && rule("negate-rounded-uniform") => {
            (Op::FNeg, editor.add(place, RESIZE, Width::Half, &[inst.arg(0)], value))
        }
        _ if !is_uniform && is_short_integer(editor, value) && rule("integer-to-half") => (inst.op, inst.arg(0)),
        _ => (RESIZE, value),
    };
    editor.add(place, op, Width::Half, &[operand], value)
}
