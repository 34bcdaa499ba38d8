//! Operations across the fibers of a wave.

use super::scalar::Num;
use super::{Emitter, Values};
use crate::ir::{Number, Op, Shuffle, Test, Value, Width};

/// An associative operation, and the number that it leaves others unchanged by.
#[derive(Clone, Copy)]
pub struct Combine {
    pub op: Op,
    pub identity: Num,
}

/// What the active fibers up to this one combine to, with and without its own number.
pub struct Scan {
    pub inclusive: Num,
    pub exclusive: Num,
}

impl Emitter {
    pub fn active_mask(&mut self) -> [Value; 4] {
        let first = self.apply(Op::ActiveMask, Width::Full, 0, &[]);
        [0, 1, 2, 3].map(|word| first.part(word))
    }

    /// The fibers whose condition fails see the mask of one another, and take its complement.
    pub fn ballot(&mut self, condition: Value) -> Values {
        let active = self.active_mask();
        self.either(Test::Each(condition), &mut |b, holds| {
            let same = b.active_mask();
            (0..4).map(|word| if holds { same[word] } else { b.xor(same[word], active[word]) }).collect()
        })
    }

    /// The mask of the fibers below `count`, which is at most 128.
    pub fn fibers_below(&mut self, count: Value) -> [Value; 4] {
        let partial = ir!(self, not(shl(int(u32::MAX), count)));
        [0, 32, 64, 96].map(|first| {
            let started = ir!(self, select(uge(count, int(first)), partial, Value::ZERO));
            ir!(self, select(uge(count, int(first + 32)), int(u32::MAX), started))
        })
    }

    /// The lowest or the highest fiber in a mask that is not empty.
    pub fn outermost_fiber(&mut self, mask: &[Value], highest: bool) -> Value {
        let mut order: Values = mask.into();
        if !highest {
            order.reverse();
        }
        let first = |turn: usize| 32 * if highest { turn } else { mask.len() - 1 - turn } as u32;
        let (mut word, mut base) = (order[0], self.int(first(0)));
        for (turn, &other) in order.iter().enumerate().skip(1) {
            let start = self.int(first(turn));
            (word, base) = (self.select(other, other, word), self.select(other, start, base));
        }
        let bit = if highest { ir!(self, isub(int(31), unary(Op::Clz, word))) } else { self.lowest_bit(word) };
        self.iadd(base, bit)
    }

    /// Each fiber's place in its wave, without `getfiberid`. The fibers leave a loop one at a time, the lowest first, so
    /// the lowest bit of the active mask is the one that is about to leave. A mask has `words` words.
    pub fn elect_fiber_ids(&mut self, words: usize) -> Value {
        let id = self.variable(Value::ZERO);
        self.repeat_until(|b| {
            let active = b.active_mask();
            let lowest = b.outermost_fiber(&active[..words], false);
            b.set(id, lowest);
            Test::Elect
        });
        self.get(id)
    }

    pub fn read_first(&mut self, x: Num) -> Num {
        x.map(|part| self.unary(Op::ReadFirst, part))
    }

    /// The number of the fiber whose `own` id equals `source`, which is uniform.
    pub fn read_fiber(&mut self, x: Num, own: Value, source: Value) -> Num {
        if self.gpu.has_fiber_ops {
            return x.map(|part| self.binary(Op::ReadFiber, part, source));
        }
        // Only votes carry anything from a higher fiber to a lower one, a bit at a time.
        let is_source = self.equal(own, source);
        x.map(|part| {
            let (width, wide) = (self.width(part), self.resize(part, Number::Unsigned, Width::Full));
            let offered = self.select(is_source, wide, Value::ZERO);
            let (bit, result) = (self.variable(Value::ONE), self.variable(Value::ZERO));
            self.repeat_until(|b| {
                let current = b.get(bit);
                let is_set = ir!(b, not_equal(and(offered, current), Value::ZERO));
                b.when(Test::Any(is_set), |b| ir!(b, set(result, or(get(result), current))));
                ir!(b, set(bit, shl_imm(current, 1)));
                Test::Each(b.is(current, 1 << (width.bits() - 1)))
            });
            ir!(self, resize(get(result), Number::Unsigned, width))
        })
    }

    fn shuffle_uniformly(&mut self, mode: Shuffle, x: Num, operand: Value, default: Num) -> Num {
        let mut defaults = default.parts();
        x.map(|part| {
            let width = self.width(part);
            self.apply(Op::Shuffle(mode), width, 0, &[part, operand, defaults.next().unwrap_or(part)])
        })
    }

    /// `shfl` takes one operand for the whole wave, and its source fibers must stay active. So where the operands
    /// differ, all fibers try one after another together. If the operand proves uniform, the loop folds away.
    pub fn shuffle(&mut self, mode: Shuffle, x: Num, operand: Value) -> Num {
        let first = self.unary(Op::ReadFirst, operand);
        let result = self.shuffle_uniformly(mode, x, first, x);
        let (variables, differs) =
            ([result.low, result.high].map(|part| self.variable(part)), self.not_equal(operand, first));
        self.when(Test::Any(differs), |b| {
            let (wanted, turn) = (b.and_imm(operand, 127), b.variable(Value::ZERO));
            b.repeat_until(|b| {
                let current = b.get(turn);
                let (found, is_mine) = (b.shuffle_uniformly(mode, x, current, x), b.equal(wanted, current));
                for (variable, part) in variables.into_iter().zip(found.parts()) {
                    ir!(b, set(variable, select(is_mine, part, get(variable))));
                }
                ir!(b, set(turn, iadd_imm(current, 1)));
                Test::All(b.uge(current, wanted))
            });
        });
        Num { low: self.get(variables[0]), high: if x.is_long() { self.get(variables[1]) } else { x.high }, ..x }
    }

    /// Scans each group of 8 with `brcst.active`. Then a loop takes a group at a time, whose last fiber hands its sum
    /// to the later ones. Without those instructions, each fiber is a group.
    pub fn scan(&mut self, Combine { op, identity }: Combine, x: Num) -> Scan {
        let (mut inclusive, mut exclusive) = (x, None);
        for &size in if self.gpu.has_fiber_ops { &[2, 4, 8][..] } else { &[] } {
            let mut defaults = identity.parts();
            let below =
                inclusive.map(|part| self.binary(Op::BroadcastActive(size), part, defaults.next().unwrap_or(part)));
            inclusive = self.operate(op, below, inclusive);
            exclusive = Some(exclusive.map_or(below, |nearer| self.operate(op, below, nearer)));
        }
        let variables = [identity.low, identity.high].map(|part| self.variable(part));
        let [header, hand_on, after] = [(); 3].map(|()| self.new_block());
        self.jump(header);
        self.enter(header);
        let carry =
            Num { low: self.get(variables[0]), high: if x.is_long() { self.get(variables[1]) } else { x.high }, ..x };
        let inclusive = self.operate(op, carry, inclusive);
        let exclusive = exclusive.map_or(carry, |nearer| self.operate(op, carry, nearer));
        if self.gpu.has_fiber_ops {
            self.branch_on(Test::Last, hand_on, after);
            self.enter(hand_on);
        }
        for (variable, part) in variables.into_iter().zip(self.read_first(inclusive).parts()) {
            self.set(variable, part);
        }
        self.branch_on(Test::Elect, after, header);
        self.enter(after);
        Scan { inclusive, exclusive }
    }

    /// Combines the numbers of all active fibers. A mask has `words` words.
    pub fn reduce(&mut self, combine: Combine, x: Num, own: Value, words: usize) -> Num {
        let sums = self.scan(combine, x).inclusive;
        let active = self.active_mask();
        ir!(self, read_fiber(sums, own, outermost_fiber(&active[..words], true)))
    }

    /// Combines the numbers in each aligned run of `size` fibers.
    pub fn reduce_clusters(&mut self, combine: Combine, x: Num, own: Value, words: usize, size: u32) -> Num {
        if size <= 4 && self.gpu.has_fiber_ops {
            // In pairs, so that every fiber rounds alike.
            let [a, b, c, d] = [0, 1, 2, 3].map(|distance| match distance {
                0 => x,
                _ if distance < size => ir!(self, shuffle_uniformly(Shuffle::Xor, x, int(distance), combine.identity)),
                _ => combine.identity,
            });
            return ir!(self, operate(combine.op, operate(combine.op, a, b), operate(combine.op, c, d)));
        }
        let cluster = self.shr_imm(own, size.ilog2());
        let [header, inside, latch, after] = [(); 4].map(|()| self.new_block());
        self.jump(header);
        self.enter(header);
        let is_my_turn = ir!(self, equal(cluster, unary(Op::ReadFirst, cluster)));
        self.branch(is_my_turn, inside, latch);
        self.enter(inside);
        let result = self.reduce(combine, x, own, words);
        self.jump(after);
        if self.enter(latch) {
            self.jump(header);
        }
        self.enter(after);
        result
    }
}
