//! Variables, branches and loops that stand for nothing in the module, but are needed to lower an operation.

use super::scalar::{Num, Scalar};
use super::{Emitter, Values};
use crate::ir::{Local, Test, Value, Width};
use smallvec::SmallVec;

/// A variable of one scalar, which carries a value between blocks.
#[derive(Clone, Copy)]
pub struct Variable {
    local: Local,
    width: Width,
}

/// The same for a [`Num`].
#[derive(Clone, Copy)]
pub(super) struct NumVariable {
    scalar: Scalar,
    pub low: Variable,
    pub high: Variable,
}

impl Emitter {
    pub fn variable(&mut self, initial: Value) -> Variable {
        let variable = Variable { local: self.new_local(1), width: self.width(initial) };
        self.set(variable, initial);
        variable
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        self.load_local(variable.local, 0, variable.width)
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.store_local(variable.local, 0, value);
    }

    /// A variable for each word that a number may have.
    pub(super) fn num_variable(&mut self, initial: Num) -> NumVariable {
        NumVariable { scalar: initial.scalar, low: self.variable(initial.low), high: self.variable(initial.high) }
    }

    pub(super) fn get_num(&mut self, variable: NumVariable) -> Num {
        let low = self.get(variable.low);
        let high = if variable.scalar == Scalar::Int64 { self.get(variable.high) } else { Value::ZERO };
        Num { scalar: variable.scalar, low, high }
    }

    pub(super) fn set_num(&mut self, variable: NumVariable, x: Num) {
        self.set(variable.low, x.low);
        if x.is_long() {
            self.set(variable.high, x.high);
        }
    }

    /// Whether a test is known to pass or to fail.
    fn outcome(&self, test: Test) -> Option<bool> {
        Some(self.as_constant(test.value()?)? != 0)
    }

    /// Runs `body` in the fibers that pass the test.
    pub fn when(&mut self, test: Test, body: impl FnOnce(&mut Self)) {
        match self.outcome(test) {
            Some(true) => return body(self),
            Some(false) => return,
            None => {}
        }
        let inside = self.new_block();
        let after = self.new_block();
        self.branch_on(test, inside, after);
        if self.enter(inside) {
            body(self);
            self.jump(after);
        }
        self.enter(after);
    }

    /// Runs `arm(true)` in the fibers that pass the test and `arm(false)` in the others, and joins their results.
    pub fn either(&mut self, test: Test, arm: &mut dyn FnMut(&mut Self, bool) -> Values) -> Values {
        if let Some(passes) = self.outcome(test) {
            return arm(self, passes);
        }
        let first = self.new_block();
        let second = self.new_block();
        let after = self.new_block();
        self.branch_on(test, first, second);
        let mut variables: SmallVec<[Variable; 4]> = SmallVec::new();
        for (block, passes) in [(first, true), (second, false)] {
            if self.enter(block) {
                for (index, value) in arm(self, passes).into_iter().enumerate() {
                    // The first arm that is reached makes the variables.
                    match variables.get(index) {
                        Some(&variable) => self.set(variable, value),
                        None => variables.push(self.variable(value)),
                    }
                }
                self.jump(after);
            }
        }
        self.enter(after);
        variables.iter().map(|&variable| self.get(variable)).collect()
    }

    /// Runs `arm(true)` or `arm(false)` as [`Self::either`] does, where there is no result.
    pub fn if_else(&mut self, test: Test, mut arm: impl FnMut(&mut Self, bool)) {
        self.either(test, &mut |b, passes| {
            arm(b, passes);
            Values::new()
        });
    }

    /// Whether the fiber passes a test, as a boolean.
    pub fn passes(&mut self, test: Test) -> Value {
        let result = self.variable(Value::ZERO);
        self.when(test, |b| b.set(result, Value::ONE));
        let passed = self.get(result);
        self.latest_vote = Some((passed, test));
        passed
    }

    /// The test to branch on for a condition, and whether that swaps the targets. A vote that has just been taken is
    /// taken again by the branch, which costs less than to keep its outcome.
    pub fn test_for(&self, condition: Value) -> (Test, bool) {
        let plain = (Test::Each(condition), false);
        let Some((passed, vote)) = self.latest_vote else { return plain };
        let is_negation = self.inst(condition).negates(passed);
        // Any other instruction or block since then might have changed which fibers are active.
        let made_since = self.size() - 1 - passed.index();
        let is_fresh = self.is_in_current_block(passed) && made_since == usize::from(is_negation);
        if is_fresh && (condition == passed || is_negation) { (vote, is_negation) } else { plain }
    }

    /// Runs `body` until the fiber passes the test that it gives.
    pub fn repeat_until(&mut self, body: impl FnOnce(&mut Self) -> Test) {
        let header = self.new_block();
        let after = self.new_block();
        self.jump(header);
        self.enter(header);
        let test = body(self);
        self.branch_on(test, after, header);
        self.enter(after);
    }
}
