//! Checks the builder's integer rewrites and known bits against plain evaluation, on random expressions.

use crate::ir::{Builder, Input, Number, Op, Relation, Rounding, Value, Width, evaluate};
use crate::shader::Parameter;
use fastrand::Rng;
use std::collections::HashMap;

const EXPRESSIONS: u64 = 6000;
const STEPS: usize = 14;
/// The sets of leaf values on which each expression is evaluated.
const CASES: usize = 12;
const GARBAGE: u32 = 0xdead_beef;

#[rustfmt::skip]
const EDGES: [u32; 22] = [
    0, 0, 1, 1, 2, 3, 4, 8, 15, 16, 31, 32, 255, 0x7fff, 0x8000, 0xffff, 0x1_0000, 0x7f_ffff, 0x7fff_ffff, 0x8000_0000,
    0xffff_0000, u32::MAX,
];
#[rustfmt::skip]
const BINARY: &[Op] = &[
    Op::IAdd, Op::IAdd, Op::ISub, Op::ISub, Op::IMul, Op::SMin, Op::SMax, Op::UMin, Op::UMax, Op::SAddSat, Op::UAddSat,
    Op::USubSat, Op::And, Op::And, Op::Or, Op::Xor, Op::Shl, Op::Shl, Op::Shr, Op::Shr, Op::Ashr,
];
const RELATIONS: [Relation; 6] = [Relation::Lt, Relation::Le, Relation::Gt, Relation::Ge, Relation::Eq, Relation::Ne];

type Numbers = [u32; CASES];

/// What was asked of the builder: the value that it gave, and what plain evaluation gives.
#[derive(Clone, Copy)]
struct Node {
    value: Value,
    expected: Numbers,
}

struct Expression {
    random: Rng,
    builder: Builder,
    nodes: Vec<Node>,
    leaves: HashMap<Value, Numbers>,
    /// For each phi, the condition that picks its first argument.
    conditions: HashMap<Value, Numbers>,
    /// What each instruction so far computes.
    computed: Vec<Numbers>,
}

impl Expression {
    fn number(&mut self) -> u32 {
        match self.random.u8(..4) {
            0 => self.random.u32(..),
            1 => self.random.u32(..) >> self.random.u32(..32),
            _ => EDGES[self.random.usize(..EDGES.len())],
        }
    }

    fn add_leaves(&mut self) {
        for index in 0..3 {
            let inputs =
                [self.builder.input(Input::Attribute(index)), self.builder.parameter(Parameter::GroupCount(index))];
            for value in inputs {
                let mask = if self.random.bool() { u32::MAX } else { self.number() };
                let expected = [(); CASES].map(|()| self.number() & mask);
                self.builder.restrict(value, mask);
                self.leaves.insert(value, expected);
                self.nodes.push(Node { value, expected });
            }
        }
    }

    fn constant(&mut self, width: Width, bits: u32) -> Node {
        Node { value: self.builder.constant(width, bits), expected: [bits & width.mask(); CASES] }
    }

    /// Rules look a few steps back, so recent nodes are the likeliest.
    fn operand(&mut self, width: Width) -> Node {
        let mut suitable = self.nodes.iter().rev().filter(|node| self.builder.width(node.value) == width);
        let age = if self.random.bool() { self.random.usize(..2) } else { self.random.usize(..10) };
        match (self.random.u8(..20), suitable.nth(age)) {
            (0, _) => Node { value: self.builder.undefined(width), expected: [0; CASES] },
            (5.., Some(&node)) => node,
            _ => {
                let bits = self.number();
                self.constant(width, bits)
            }
        }
    }

    fn apply(&mut self, op: Op, width: Width, args: &[Node]) -> Node {
        let values: Vec<Value> = args.iter().map(|arg| arg.value).collect();
        let source = self.builder.width(values[0]);
        let operands = |case: usize| [0, 1, 2].map(|index| args.get(index).map_or(0, |arg| arg.expected[case]));
        let expected = std::array::from_fn(|case| evaluate(op, width, source, operands(case)).unwrap());
        Node { value: self.builder.apply(op, width, 0, &values), expected }
    }

    /// A selection, or a phi. Where it picks an undefined value, whatever it gives is right.
    fn choice(&mut self, width: Width) -> Node {
        let condition = self.operand(Width::Full);
        let arms = [self.operand(width), self.operand(width)];
        let mut node = self.apply(Op::Select, width, &[condition, arms[0], arms[1]]);
        if self.random.u8(..3) == 0 && !matches!(self.builder.inst(condition.value).op, Op::Const | Op::Undefined) {
            let [first, second, merge] = [(); 3].map(|()| self.builder.new_block());
            self.builder.branch(condition.value, first, second);
            for block in [first, second] {
                self.builder.enter(block);
                self.builder.jump(merge);
            }
            self.builder.enter(merge);
            node.value = self.builder.phi(&arms.map(|arm| arm.value), width);
            self.conditions.insert(node.value, condition.expected);
        }
        self.interpret();
        for case in 0..CASES {
            if self.builder.inst(arms[usize::from(condition.expected[case] == 0)].value).op == Op::Undefined {
                node.expected[case] = self.computed[node.value.index()][case];
            }
        }
        node
    }

    fn step(&mut self) -> Node {
        let width = if self.random.u8(..4) == 0 { Width::Half } else { Width::Full };
        let [x, y] = [self.operand(width), self.operand(width)];
        let number = if self.random.bool() { Number::Signed } else { Number::Unsigned };
        match (self.random.u8(..24), width) {
            (0..3, _) => {
                let relation = RELATIONS[self.random.usize(..RELATIONS.len())];
                self.apply(Op::Compare(number, relation), Width::Full, &[x, y])
            }
            (3..6, _) => self.choice(width),
            (6..9, _) => {
                let other = if width == Width::Half { Width::Full } else { Width::Half };
                self.apply(Op::Convert { from: number, to: number, rounding: Rounding::Zero }, other, &[x])
            }
            (9, _) => {
                let op = if self.random.bool() { Op::Not } else { Op::IAbs };
                self.apply(op, width, &[x])
            }
            (10, Width::Half) => self.apply(Op::BitCount, width, &[x]),
            (10, Width::Full) => self.apply(Op::UMulHigh, width, &[x, y]),
            (11, Width::Full) => self.apply(Op::UDiv, width, &[x, y]),
            (12, Width::Full) => {
                let mask = self.constant(width, 0x3f_ffff);
                let factors = [x, y].map(|factor| self.apply(Op::And, width, &[factor, mask]));
                self.apply(Op::IMul24, width, &factors)
            }
            (13, Width::Full) => {
                let (rest, term) = self.builder.split_constant(x.value);
                Node { value: self.builder.iadd_imm(rest, term), ..x }
            }
            _ => {
                let op = BINARY[self.random.usize(..BINARY.len())];
                self.apply(op, width, &[x, y])
            }
        }
    }

    /// Runs the instructions that the builder has added since the last call, as the hardware would.
    fn interpret(&mut self) {
        let function = &self.builder.function;
        for value in function.values().skip(self.computed.len()) {
            let (inst, args) = (function[value], function.args(value));
            let compute = |case: usize| {
                let operands = [0, 1, 2].map(|index| args.get(index).map_or(0, |arg| self.computed[arg.index()][case]));
                match inst.op {
                    Op::Const | Op::Undefined => inst.imm,
                    Op::Input(_) | Op::Parameter(_) => self.leaves[&value][case],
                    Op::Phi => {
                        let side = usize::from(self.conditions[&value][case] == 0);
                        if function[args[side]].op == Op::Undefined {
                            GARBAGE & inst.width.mask()
                        } else {
                            operands[side]
                        }
                    }
                    Op::IMul24 => {
                        let [x, y, _] = operands.map(|bits| (bits << 8) as i32 >> 8);
                        x.wrapping_mul(y) as u32
                    }
                    op => evaluate(op, inst.width, function[args[0]].width, operands).unwrap(),
                }
            };
            let numbers = std::array::from_fn(compute);
            self.computed.push(numbers);
        }
    }

    fn describe(&self) -> String {
        let function = &self.builder.function;
        let line = |value: Value| {
            let inst = function[value];
            format!("{value} = {:?} {:?} {:#x}, bits {:#x}\n", inst.op, function.args(value), inst.imm, inst.bits)
        };
        function.values().map(line).collect()
    }
}

fn check(seed: u64, builder: Builder) {
    let mut expression = Expression {
        random: Rng::with_seed(seed),
        builder,
        nodes: Vec::new(),
        leaves: HashMap::new(),
        conditions: HashMap::new(),
        computed: Vec::new(),
    };
    expression.add_leaves();
    for _ in 0..STEPS {
        let node = expression.step();
        expression.interpret();
        assert_eq!(expression.builder.failure(), None, "seed {seed}");
        let got = expression.computed[node.value.index()];
        assert_eq!(got, node.expected, "seed {seed}: {} in\n{}", node.value, expression.describe());
        expression.nodes.push(node);
    }
    for (value, numbers) in expression.builder.function.values().zip(&expression.computed) {
        let possible = expression.builder.possible_bits(value);
        let is_within = numbers.iter().all(|number| number & !possible == 0);
        assert!(is_within, "seed {seed}: {value} is {numbers:x?} in\n{}", expression.describe());
    }
}

#[test]
fn rewrites_and_known_bits_agree_with_plain_evaluation() {
    (0..EXPRESSIONS).for_each(|seed| check(seed, Builder::new(64)));
}

#[test]
fn expansions_agree_with_plain_evaluation() {
    (EXPRESSIONS..2 * EXPRESSIONS).for_each(|seed| check(seed, Builder::lowering(&mut Default::default(), 64)));
}
