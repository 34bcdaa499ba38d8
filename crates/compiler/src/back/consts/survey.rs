//! Finds the values that can live in the const file.
//!
//! One backward pass carries each value's needs to its arguments. A value that is the same for the whole draw, and that
//! the main code needs, is stored by the preamble while there is space. Its arguments are then needed only there. So
//! what is stored is the frontier between uniform and per-fiber work. No cost model chooses among its values.

use super::PUSH_DWORDS;
use crate::analysis::Liveness;
use crate::ir::{Function, Op, Output, Scope, Space, Value, Width};
use crate::shader::ConstWord;

/// The bits of a value's needs: which code reads it.
pub const IN_MAIN: u8 = 1;
const IN_PREAMBLE: u8 = 2;
/// Room is made for so many at the start.
const USUAL_CONSTS: usize = 64;

/// A load from a constant place in a uniform buffer. They sort by address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct UniformLoad {
    pub set: u8,
    pub descriptor: u32,
    /// In bytes.
    pub offset: u32,
    pub value: Value,
}

#[derive(Default)]
pub struct Survey {
    /// For each value.
    pub needs: Vec<u8>,
    /// What the preamble is to compute and store, in program order.
    pub stored: Vec<Value>,
    /// Those values, and all that they are computed from.
    pub preamble_values: Vec<Value>,
    pub uniforms: Vec<UniformLoad>,
    /// The loads from uniform buffers at an index that only the main code knows, in program order.
    pub indexed: Vec<Value>,
    /// What the driver supplies, the last value first.
    pub given: Vec<(Value, ConstWord)>,
    /// Push constants are read at an index that is no constant.
    pub indexes_push: bool,
}

/// Whether a load from a uniform buffer has an index that may differ between fibers.
fn is_indexed(function: &Function, load: Value) -> bool {
    function[function[load].arg(1)].scope == Scope::Fiber
}

fn has_constant_address(function: &Function, load: Value) -> bool {
    let inst = &function[load];
    function[inst.arg(0)].scope == Scope::Constant && inst.arg(1) == Value::ZERO
}

impl Survey {
    /// `most_stored` is `None` if there is to be no preamble.
    pub fn new(
        function: &Function,
        liveness: &Liveness,
        outputs: &[(Output, Value)],
        most_stored: Option<usize>,
    ) -> Self {
        let values = function.insts.len();
        let mut this = Self {
            needs: vec![0; values],
            stored: Vec::with_capacity(USUAL_CONSTS),
            preamble_values: Vec::with_capacity(values),
            uniforms: Vec::with_capacity(USUAL_CONSTS),
            ..Self::default()
        };
        this.mark_roots(function, liveness, outputs);
        for value in function.values().rev().filter(|&value| liveness.is_live(value)) {
            let needs = this.classify(function, value, most_stored);
            if needs & IN_PREAMBLE != 0 && !function[value].op.is_floating() {
                this.preamble_values.push(value);
            }
            for arg in function.args(value) {
                this.needs[arg.index()] |= needs;
            }
        }
        this.stored.reverse();
        this.indexed.reverse();
        this.uniforms.reverse();
        this.preamble_values.reverse();
        this
    }

    /// Marks the uses that the backward pass would not see, or would see too late.
    fn mark_roots(&mut self, function: &Function, liveness: &Liveness, outputs: &[(Output, Value)]) {
        for &(_, value) in outputs {
            self.needs[value.index()] = IN_MAIN;
        }
        for block in function.block_ids() {
            if let Some(condition) = function[block].terminator.condition() {
                self.needs[condition.index()] = IN_MAIN;
            }
            for phi in function.phis(block).filter(|&phi| liveness.is_live(phi)) {
                for arg in function.args(phi) {
                    self.needs[arg.index()] = IN_MAIN;
                }
            }
        }
    }

    /// Adds a value to the list that it belongs in, if any. Gives the code that may compute it.
    fn classify(&mut self, function: &Function, value: Value, most_stored: Option<usize>) -> u8 {
        let inst = &function[value];
        let is_per_fiber = inst.scope == Scope::Fiber;
        if is_per_fiber && !matches!(inst.op, Op::Load(_)) {
            return IN_MAIN;
        }

        let needs = if is_per_fiber { IN_MAIN } else { self.needs[value.index()] };
        let loaded = match inst.op {
            Op::Load(memory) => Some(memory),
            _ => None,
        };
        let is_push = loaded.is_some_and(|memory| memory.space == Space::Push);
        self.indexes_push |= is_push && inst.arg(0) != Value::ZERO;
        match inst.op {
            Op::Const | Op::Undefined => {}
            Op::Parameter(parameter) => self.given.push((value, ConstWord::Parameter(parameter))),
            _ if is_push && inst.arg(0) == Value::ZERO => {
                self.given.push((value, ConstWord::PushConstant((inst.imm / 4 % PUSH_DWORDS) as u16)));
            }
            _ if most_stored.is_none() => {}
            Op::Load(memory) if memory.space == Space::Uniform && is_indexed(function, value) => {
                self.indexed.push(value)
            }
            _ if is_per_fiber => {}
            Op::Load(memory) if memory.space == Space::Uniform && has_constant_address(function, value) => {
                let descriptor = function[inst.arg(0)].imm;
                self.uniforms.push(UniformLoad { set: memory.set, descriptor, offset: inst.imm, value });
            }
            // These become modifiers of their users.
            Op::FNeg | Op::FAbs if inst.width == Width::Full || function[inst.arg(0)].truncates_to_half() => {}
            // Half float operations round a full const by themselves.
            _ if inst.truncates_to_half() && !matches!(function[inst.arg(0)].op, Op::FNeg | Op::FAbs) => {}
            _ if needs & IN_MAIN != 0 && most_stored.is_some_and(|most| self.stored.len() < most) => {
                self.stored.push(value);
                return IN_PREAMBLE;
            }
            _ => {}
        }
        needs
    }
}
