//! Runs the part of a function that decides its branches, on what is known before the shader runs.

use crate::ir::{Block, Function, Number, Op, Terminator, Value, Width, evaluate};

/// The instructions and blocks that may be run for one function. Loops that are left after that go uncounted.
const EFFORT: u64 = 20_000_000;

/// A constant, or a constant distance from a value that is not known.
#[derive(Clone, Copy, PartialEq)]
pub struct Term {
    pub base: Option<Value>,
    pub offset: u32,
}

impl Term {
    pub fn constant(bits: u32) -> Self {
        Self { base: None, offset: bits }
    }

    pub fn unknown(value: Value) -> Self {
        Self { base: Some(value), offset: 0 }
    }

    pub fn bits(self) -> Option<u32> {
        self.base.is_none().then_some(self.offset)
    }

    pub fn plus(self, distance: u32) -> Self {
        Self { offset: self.offset.wrapping_add(distance), ..self }
    }
}

/// The phis of a loop's header that some branch depends on, with their values in one trip.
pub type Counters = Vec<(Value, Term)>;

pub struct Known<'a> {
    pub function: &'a Function,
    /// For each block, the values that some branch depends on.
    deciding: Vec<Vec<Value>>,
    /// What the latest run found for each value.
    terms: Vec<Term>,
    /// The blocks that the latest run may have come to.
    reached: Vec<bool>,
    /// Takes a bound of `min(n, 64)` to be 64.
    pub assumes_limits: bool,
    /// The instructions and blocks that have been run.
    effort: u64,
}

impl<'a> Known<'a> {
    pub fn new(function: &'a Function) -> Self {
        let term = |value: Value| function.constant(value).map_or(Term::unknown(value), Term::constant);
        let mut this = Self {
            function,
            deciding: deciding_values(function),
            terms: function.values().map(term).collect(),
            reached: vec![false; function.blocks.len()],
            assumes_limits: false,
            effort: 0,
        };
        this.run(Block::ENTRY, function.last_block(), &[]);
        this
    }

    pub fn is_exhausted(&self) -> bool {
        self.effort > EFFORT
    }

    pub fn is_reached(&self, block: Block) -> bool {
        self.reached[block.index()]
    }

    fn term(&self, value: Value) -> Term {
        self.terms[value.index()]
    }

    fn latch(&self, header: Block) -> Block {
        self.function[header].latch.unwrap_or(header)
    }

    fn counters(&self, header: Block) -> impl Iterator<Item = Value> {
        self.deciding[header.index()].iter().copied().filter(|&value| self.function[value].op == Op::Phi)
    }

    /// The counters as the code before the loop leaves them.
    pub fn first_counters(&self, header: Block) -> Counters {
        let start = |phi: Value| {
            let edges = self.function[header].predecessors.iter().zip(self.function.args(phi));
            let entering = edges.filter(|&(&from, _)| from < header).map(|(_, &arg)| self.term(arg));
            (phi, common(entering).unwrap_or(Term::unknown(phi)))
        };
        self.counters(header).map(start).collect()
    }

    /// The counters that the latest trip hands to the next, unless it is sure to leave the loop.
    pub fn next_counters(&self, header: Block) -> Option<Counters> {
        let latch = self.latch(header);
        let changes = |value: Value| {
            let inst = &self.function[value];
            !inst.op.is_floating() && self.function.loop_contains(header, inst.block)
        };
        let next = |phi: Value| {
            let term = self.term(self.function.args(phi)[self.function.edge_index(latch, header)]);
            // A distance from a value of this trip says nothing in the next, which computes that value anew.
            (phi, if term.base.is_some_and(changes) { Term::unknown(phi) } else { term })
        };
        self.may_go(latch, header).then(|| self.counters(header).map(next).collect())
    }

    pub fn run_trip(&mut self, header: Block, counters: &[(Value, Term)]) {
        self.run(header, self.latch(header), counters);
    }

    /// Finds what holds in every trip.
    pub fn run_any_trip(&mut self, header: Block) {
        self.run_trip(header, &[]);
    }

    /// For each comparison in a loop, how far apart its sides were in the latest trip, if that is known.
    pub fn gaps(&self, header: Block) -> Vec<Option<f64>> {
        let values = self.deciding[header.index()..=self.latch(header).index()].iter().flatten();
        let gap = |&value: &Value| {
            let Op::Compare(number, _) = self.function[value].op else { return None };
            let read = |(number, sides): (Number, [u32; 2])| {
                let [left, right] = sides.map(|bits| match number {
                    Number::Float => f64::from(f32::from_bits(bits)),
                    Number::Signed => f64::from(bits as i32),
                    Number::Unsigned => f64::from(bits),
                });
                left - right
            };
            Some(self.sides(value, number).map(read))
        };
        values.filter_map(gap).collect()
    }

    /// Runs blocks once each, in order. The counters of any loop are unknown, but for those that are given.
    fn run(&mut self, first: Block, last: Block, counters: &[(Value, Term)]) {
        for block in first.through(last) {
            let mut earlier = self.function[block].predecessors.iter().filter(|&&from| from < block);
            self.reached[block.index()] = block == first || earlier.any(|&from| self.may_go(from, block));
            for index in 0..self.deciding[block.index()].len() {
                let value = self.deciding[block.index()][index];
                let given = counters.binary_search_by_key(&value, |&(phi, _)| phi).ok().map(|at| counters[at].1);
                self.terms[value.index()] = given.or_else(|| self.compute(value)).unwrap_or(Term::unknown(value));
            }
            self.effort += 1 + self.deciding[block.index()].len() as u64;
        }
    }

    fn may_go(&self, from: Block, to: Block) -> bool {
        let is_open = match self.function[from].terminator {
            Terminator::Branch(test, [if_true, if_false]) => {
                let outcome = test.value().and_then(|condition| self.term(condition).bits());
                outcome.is_none_or(|bits| to == if bits != 0 { if_true } else { if_false })
            }
            _ => true,
        };
        is_open && self.is_reached(from)
    }

    fn compute(&self, value: Value) -> Option<Term> {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let arg = |index: usize| self.term(args[index]);
        match inst.op {
            Op::Phi if self.function[inst.block].latch.is_some() => None,
            Op::Phi => {
                let edges = self.function[inst.block].predecessors.iter().zip(args);
                common(edges.filter(|&(&from, _)| self.may_go(from, inst.block)).map(|(_, &arg)| self.term(arg)))
            }
            Op::LoadTable => {
                let entry = self.function.tables[inst.imm as usize].get(arg(0).bits()? as usize)?;
                Some(Term::constant(*entry))
            }
            Op::Select => match arg(0).bits() {
                Some(condition) => Some(arg(if condition != 0 { 1 } else { 2 })),
                None => common([arg(1), arg(2)].into_iter()),
            },
            Op::Compare(number, relation) => {
                let (number, [left, right]) = self.sides(value, number)?;
                let operands = self.function[args[0]].width;
                evaluate(Op::Compare(number, relation), inst.width, operands, [left, right, 0]).map(Term::constant)
            }
            _ => self.fold(value).or_else(|| self.fold_partly(value)),
        }
    }

    fn fold(&self, value: Value) -> Option<Term> {
        let inst = &self.function[value];
        let mut operands = [0; 3];
        for (operand, &arg) in operands.iter_mut().zip(self.function.args(value)) {
            *operand = self.term(arg).bits()?;
        }
        evaluate(inst.op, inst.width, self.function[inst.arg(0)].width, operands).map(Term::constant)
    }

    /// What can be said of an operation that has an unknown argument.
    fn fold_partly(&self, value: Value) -> Option<Term> {
        let inst = &self.function[value];
        let &[left, right] = self.function.args(value) else { return None };
        let [left, right] = [left, right].map(|arg| self.term(arg));
        let (other, constant) = if left.base.is_some() { (left, right.bits()) } else { (right, left.bits()) };
        match inst.op {
            Op::And => constant.filter(|&bits| bits == 0).map(Term::constant),
            Op::Or => constant.filter(|&bits| bits == inst.bits).map(Term::constant),
            _ if inst.width == Width::Half => None,
            Op::IAdd => Some(other.plus(constant?)),
            Op::ISub if left.base == right.base => Some(Term::constant(left.offset.wrapping_sub(right.offset))),
            Op::ISub => Some(left.plus(right.bits()?.wrapping_neg())),
            _ => None,
        }
    }

    /// Two constants that compare as the sides of a comparison do, and how to read them.
    fn sides(&self, comparison: Value, number: Number) -> Option<(Number, [u32; 2])> {
        let [left, right] = [0, 1].map(|side| self.term(self.function[comparison].arg(side)));
        match (left.bits(), right.bits()) {
            (Some(left), Some(right)) => Some((number, [left, right])),
            _ if number == Number::Float => None,
            (Some(left), None) => Some((number, [left, self.assumed_limit(right)?])),
            (None, Some(right)) => Some((number, [self.assumed_limit(left)?, right])),
            (None, None) => (left.base == right.base).then_some((Number::Signed, [left.offset, right.offset])),
        }
    }

    fn assumed_limit(&self, term: Term) -> Option<u32> {
        let minimum = term.base.filter(|&base| matches!(self.function[base].op, Op::SMin | Op::UMin))?;
        let limit = self.function.args(minimum).iter().find_map(|&arg| self.term(arg).bits())?;
        self.assumes_limits.then_some(limit.wrapping_add(term.offset))
    }
}

/// The term that all are, if they agree.
fn common(mut terms: impl Iterator<Item = Term>) -> Option<Term> {
    let first = terms.next()?;
    terms.all(|term| term == first).then_some(first)
}

/// For each block, in order, the computable values that the function's branches depend on.
fn deciding_values(function: &Function) -> Vec<Vec<Value>> {
    let mut decides = vec![false; function.insts.len()];
    let mut pending: Vec<Value> = function.blocks.iter().filter_map(|data| data.terminator.condition()).collect();
    while let Some(value) = pending.pop() {
        let op = function[value].op;
        let is_computable = op.is_alu() || matches!(op, Op::Phi | Op::LoadTable);
        if is_computable && !std::mem::replace(&mut decides[value.index()], true) {
            pending.extend(function.args(value));
        }
    }
    function.blocks.iter().map(|data| data.values().filter(|value| decides[value.index()]).collect()).collect()
}
