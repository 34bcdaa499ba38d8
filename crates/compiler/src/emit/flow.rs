//! Control flow that the front end makes up itself.

use super::{Emitter, Values};
use crate::ir::{Address, Local, Memory, Test, Value, Width};
use smallvec::SmallVec;

/// A variable of one scalar, which carries a value between blocks.
#[derive(Clone, Copy)]
pub struct Variable(Local, Width);

impl Emitter {
    pub fn variable(&mut self, initial: Value) -> Variable {
        let variable = Variable(self.new_local(1), self.width(initial));
        self.set(variable, initial);
        variable
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        self.load_local(variable.0, 0, variable.1)
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.store_local(variable.0, 0, value);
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
        let (inside, after) = (self.new_block(), self.new_block());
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
        let [first, second, after] = [(); 3].map(|()| self.new_block());
        self.branch_on(test, first, second);
        let mut variables: SmallVec<[Variable; 4]> = SmallVec::new();
        for (block, passes) in [(first, true), (second, false)] {
            if self.enter(block) {
                for (index, value) in arm(self, passes).into_iter().enumerate() {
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

    /// Whether the fiber passes a test, as a boolean.
    pub fn passes(&mut self, test: Test) -> Value {
        let result = self.variable(Value::ZERO);
        self.when(test, |b| b.set(result, Value::ONE));
        self.get(result)
    }

    /// Runs `body` until the fiber passes the test that it gives.
    pub fn repeat_until(&mut self, body: impl FnOnce(&mut Self) -> Test) {
        let (header, after) = (self.new_block(), self.new_block());
        self.jump(header);
        self.enter(header);
        let test = body(self);
        self.branch_on(test, after, header);
        self.enter(after);
    }

    /// Runs `access` with the address in the set that `sets` names, as [`Self::in_set`] does.
    #[inline]
    pub fn at_address(
        &mut self,
        address: Address,
        sets: (Value, u8),
        access: &mut dyn FnMut(&mut Self, Address) -> Values,
    ) -> Values {
        self.in_set(sets.0, sets.1, &mut |b, set| {
            access(b, Address { memory: Memory { set, ..address.memory }, ..address })
        })
    }

    /// Runs `access` with the bindless set that `set` holds, which is one of the bits of `candidates`.
    /// An instruction names its set, so one that is only known at run time takes a branch for each candidate.
    pub fn in_set(&mut self, set: Value, candidates: u8, access: &mut dyn FnMut(&mut Self, u8) -> Values) -> Values {
        let (lowest, others) = (candidates.trailing_zeros() as u8 % 8, candidates & candidates.wrapping_sub(1));
        match self.as_constant(set) {
            Some(known) if known < 8 && candidates >> known & 1 != 0 => access(self, known as u8),
            None if others != 0 => {
                let test = Test::Each(self.is(set, lowest.into()));
                self.either(test, &mut |b, passes| {
                    if passes { access(b, lowest) } else { b.in_set(set, others, access) }
                })
            }
            _ => access(self, lowest),
        }
    }
}
