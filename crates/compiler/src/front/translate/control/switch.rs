//! Switches, as chains of tests. The hardware has no indirect branch.
//!
//! Each case's test stands just before the case, and if it fails, leads to the next case's test. So fibers wait at few
//! addresses, however many cases there are. The last case needs no test.

use super::Activation;
use crate::emit::{Emitter, Num};
use crate::error::Result;
use crate::front::order::local_index;
use crate::front::reader::{Id, Instruction};
use crate::front::translate::Translator;
use crate::ir::{Block, Number, Relation, Value};
use smallvec::SmallVec;
use std::ops::Range;

/// One literal of a switch, or its default. They sort in the order of their blocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Case {
    /// Its block's position in structured order.
    position: u32,
    /// Its block's index within the function.
    target: u32,
    literal: u64,
}

/// The test before one case.
struct Guard {
    selector: Num,
    /// The entries of [`Switches::cases`] that lead to the case, or for the default, past it.
    cases: Range<usize>,
    is_default: bool,
    /// Where the fibers go that do not enter the case.
    next: Block,
}

/// The switches of one inlined call.
#[derive(Default)]
pub struct Switches {
    cases: Vec<Case>,
    /// The tests that wait for their case to be translated, each with the block that it goes in.
    guards: Vec<(Block, Guard)>,
}

impl Switches {
    /// Emits a waiting test, if anything leads to it.
    pub fn emit_guard(&self, b: &mut Emitter, number: u32, case: Block) {
        let (block, guard) = &self.guards[number as usize];
        if b.enter(*block) {
            self.emit_test(b, guard, case);
        }
    }

    fn emit_test(&self, b: &mut Emitter, guard: &Guard, case: Block) {
        let selector = guard.selector;
        let mut matches = Value::ZERO;
        for &Case { literal, .. } in &self.cases[guard.cases.clone()] {
            let is_equal = ir!(b, relate(Number::Unsigned, Relation::Eq, selector, num(selector.scalar, literal)));
            matches = b.or(matches, is_equal);
        }
        if guard.is_default {
            b.branch(matches, guard.next, case);
        } else {
            b.branch(matches, case, guard.next);
        }
    }

    /// Groups the cases from `start` on by their block. Each arm is the block's index and its range of cases.
    fn arms(&self, start: usize) -> SmallVec<[(u32, Range<usize>); 8]> {
        let mut arms = SmallVec::new();
        let mut first = start;
        for cases in self.cases[start..].chunk_by(|one, next| one.target == next.target) {
            arms.push((cases[0].target, first..first + cases.len()));
            first += cases.len();
        }
        arms
    }
}

impl<'a> Translator<'a> {
    /// Translates the `OpSwitch` that ends the block with this index and label.
    pub(super) fn switch(
        &mut self,
        call: &mut Activation<'a>,
        index: u32,
        label: Id,
        inst: Instruction<'a>,
    ) -> Result<()> {
        let selector = self.scalar(inst.word(1)?)?;
        let default_label = inst.word(2)?;
        ensure!(selector.scalar.is_integer(), "the selector is not an integer");
        self.spend(inst.rest(3).len() as u32)?;

        let mut cases = self.module.cases(inst).filter(|&(_, to)| to != default_label).peekable();
        let known = self.b.as_bits(selector);
        if known.is_some() || cases.peek().is_none() {
            let taken = cases.find(|&(literal, _)| Some(literal & selector.scalar.mask()) == known);
            return self.go_to(call, label, taken.map_or(default_label, |(_, to)| to));
        }

        let start = call.switches.cases.len();
        let default = local_index(self.module, call.function, default_label)?;
        for (literal, to) in cases.chain([(0, default_label)]) {
            let target = local_index(self.module, call.function, to)?;
            let position = call.targets[target as usize].position;
            call.switches.cases.push(Case { position, target, literal });
        }
        call.switches.cases[start..].sort_unstable();
        let first_position = call.switches.cases[start].position;
        ensure!(first_position > call.targets[index as usize].position, "a case comes before its switch");

        let arms = call.switches.arms(start);
        for &(target, _) in &arms {
            self.pass_phis(call, label, target)?;
        }
        self.chain_tests(call, selector, &arms, default)
    }

    /// Emits the first arm's test, and leaves each other test for when its arm begins.
    fn chain_tests(
        &mut self,
        call: &mut Activation<'a>,
        selector: Num,
        arms: &[(u32, Range<usize>)],
        default: u32,
    ) -> Result<()> {
        debug_assert!(arms.len() >= 2, "a switch with one arm is a jump");
        let last = arms.len() - 1;
        let mut test_block = None;
        for (number, &(target, ref own_cases)) in arms[..last].iter().enumerate() {
            let next = if number + 1 == last { self.block_of(call, arms[last].0) } else { self.b.new_block() };
            let block = self.block_of(call, target);
            let is_default = target == default;
            let cases = if is_default { own_cases.end..call.switches.cases.len() } else { own_cases.clone() };
            let guard = Guard { selector, cases, is_default, next };
            match test_block {
                None => call.switches.emit_test(&mut self.b, &guard, block),
                Some(test_block) => {
                    let other = call.targets[target as usize].guard.replace(call.switches.guards.len() as u32);
                    ensure!(other.is_none(), "two switches share a case");
                    call.switches.guards.push((test_block, guard));
                }
            }
            test_block = Some(next);
        }
        Ok(())
    }
}
