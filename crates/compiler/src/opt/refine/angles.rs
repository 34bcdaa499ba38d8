//! Takes relaxed sines and cosines in 16 bits.
//!
//! The full instructions need three others to reduce their angle, and the half ones need none. So a half one gains even
//! with a conversion on either side, and `narrow` drops those where the work around it becomes half too.

use super::narrow::RESIZE;
use crate::analysis::Liveness;
use crate::ir::{Editor, Function, Inst, Op, Scope, Value, Width};
use crate::rules::rule;
use std::f32::consts::TAU;

pub fn run(editor: &mut Editor<'_>, liveness: &Liveness) {
    for value in editor.values().filter(|&value| liveness.is_live(value)) {
        let inst = editor[value];
        if is_relaxed_sinusoid(&inst)
            && let Some(angle) = before_reduction(editor, inst.arg(0))
            && rule("half-sinusoid")
        {
            let place = editor.before(value);
            let half_angle = editor.add(place, RESIZE, Width::Half, &[angle], value);
            let half_result = editor.add(place, inst.op, Width::Half, &[half_angle], value);
            editor.replace(value, RESIZE, &[half_result]);
        }
    }
}

/// A uniform one stays as it is, since the preamble computes it.
pub fn is_relaxed_sinusoid(inst: &Inst) -> bool {
    let is_loose = inst.may_round() && inst.width == Width::Full;
    matches!(inst.op, Op::Sin | Op::Cos) && is_loose && inst.scope == Scope::Fiber
}

/// The a of a − 2π · round(b).
fn before_reduction(function: &Function, reduced: Value) -> Option<Value> {
    let is_whole_turns = |term: Value| {
        let product = &function[term];
        product.op == Op::FMul
            && function[product.arg(0)].op == Op::FRoundEven
            && function.constant(product.arg(1)) == Some((-TAU).to_bits())
    };
    let sum = &function[reduced];
    (sum.op == Op::FAdd && is_whole_turns(sum.arg(0))).then(|| sum.arg(1))
}
