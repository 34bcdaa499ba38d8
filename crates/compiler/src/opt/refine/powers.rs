//! Merges products of powers, as in a bilateral weight or in two colours that are multiplied in linear light.
//!
//! exp2(a) · exp2(b) = exp2(a + b) gains only if nothing else needs the two factors, so it is no rule of the builder.

use crate::analysis::Liveness;
use crate::ir::{Editor, Function, Op, Scope, Value, Width};
use crate::rules::rule;

pub fn run(editor: &mut Editor<'_>, liveness: &Liveness) {
    let mut merged: Vec<Value> = Vec::new();
    for value in editor.values().filter(|&value| liveness.is_live(value)) {
        let inst = editor[value];
        let is_own_power = |&factor: &Value| {
            let power = &editor[factor];
            let is_own = liveness.uses[factor.index()] == 1 && power.block == inst.block;
            matches!(power.op, Op::Exp2) && is_own && is_loose(editor, factor)
        };
        match inst.op {
            Op::FMul if is_loose(editor, value) && editor.args(value).iter().all(is_own_power) => {
                let exponents = [0, 1].map(|side| editor[inst.arg(side)].arg(0));
                let sum = editor.add(editor.before(value), Op::FAdd, inst.width, &exponents, value);
                editor.replace(value, Op::Exp2, &[sum]);
                merged.push(value);
            }
            Op::Log2
                if is_loose(editor, value) && merged.binary_search(&inst.arg(0)).is_ok() && rule("log-of-powers") =>
            {
                editor.substitute(value, editor[inst.arg(0)].arg(0));
            }
            _ => {}
        }
    }
}

/// Whether there may be anything to merge.
pub fn has_product_of_powers(function: &Function) -> bool {
    let is_power = |value: Value| matches!(function[value].op, Op::Exp2);
    function.insts.iter().any(|inst| matches!(inst.op, Op::FMul) && is_power(inst.arg(0)) && is_power(inst.arg(1)))
}

/// A sum of exponents needs more precision than the product, so relaxed work stays as it is.
fn is_loose(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    !inst.exact && !inst.relaxed && inst.width == Width::Full && inst.scope == Scope::Fiber
}
