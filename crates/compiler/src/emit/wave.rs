//! Operations across the fibers of a wave.

use super::scalar::Num;
use super::{Emitter, Values};
use crate::ir::{Number, Op, Relation, Shuffle, Test, Value, Width};
use std::ops::Range;

/// The highest number that a fiber can have in its wave.
const LAST_FIBER: u32 = 127;
/// Up to this size a shuffle for each member of a cluster is far faster than a loop over the clusters.
const LARGEST_GATHERED_CLUSTER: u32 = 16;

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
        // The hardware takes the count of a shift modulo 32, so this serves whichever word is partly full.
        let partial = ir!(self, not(shl(int(u32::MAX), count)));
        [0, 32, 64, 96].map(|first| {
            let started = ir!(self, select(uge(count, int(first)), partial, Value::ZERO));
            ir!(self, select(uge(count, int(first + 32)), int(u32::MAX), started))
        })
    }

    /// The lowest fiber in a mask that is not empty.
    pub fn lowest_fiber(&mut self, mask: &[Value]) -> Value {
        let (word, first_fiber) = self.last_set_word(mask, (0..mask.len()).rev());
        ir!(self, iadd(first_fiber, lowest_bit(word)))
    }

    /// The highest fiber in a mask that is not empty.
    pub fn highest_fiber(&mut self, mask: &[Value]) -> Value {
        let (word, first_fiber) = self.last_set_word(mask, 0..mask.len());
        let bit = ir!(self, isub(int(31), unary(Op::Clz, word)));
        self.iadd(first_fiber, bit)
    }

    /// Of a mask's words in the given order, the last that is not zero, and the fiber that its bit 0 stands for.
    fn last_set_word(&mut self, mask: &[Value], mut order: impl Iterator<Item = usize>) -> (Value, Value) {
        let start = order.next().unwrap_or(0);
        let mut word = mask[start];
        let mut first_fiber = self.int(32 * start as u32);
        for index in order {
            let candidate = mask[index];
            let its_first_fiber = self.int(32 * index as u32);
            word = self.select(candidate, candidate, word);
            first_fiber = self.select(candidate, its_first_fiber, first_fiber);
        }
        (word, first_fiber)
    }

    /// Each fiber's place in its wave, without `getfiberid`. The fibers leave a loop one at a time, the lowest first,
    /// so the lowest bit of the active mask is the one that is about to leave. A mask has `words` words.
    pub fn elect_fiber_ids(&mut self, words: usize) -> Value {
        let id = self.variable(Value::ZERO);
        self.repeat_until(|b| {
            let active = b.active_mask();
            let lowest = b.lowest_fiber(&active[..words]);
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
        let is_source = self.equal(own, source);
        x.map(|part| self.broadcast_by_votes(part, is_source))
    }

    /// Only votes carry anything from a higher fiber to a lower one, a bit at a time.
    fn broadcast_by_votes(&mut self, x: Value, is_source: Value) -> Value {
        let width = self.width(x);
        let wide = self.resize(x, Number::Unsigned, Width::Full);
        let offered = self.select(is_source, wide, Value::ZERO);
        let bit = self.variable(Value::ONE);
        let result = self.variable(Value::ZERO);
        self.repeat_until(|b| {
            let current = b.get(bit);
            let is_set = ir!(b, not_equal(and(offered, current), Value::ZERO));
            b.when(Test::Any(is_set), |b| ir!(b, set(result, or(get(result), current))));
            ir!(b, set(bit, shl_imm(current, 1)));
            let top_bit = 1 << (width.bits() - 1);
            Test::Each(b.is(current, top_bit))
        });
        ir!(self, resize(get(result), Number::Unsigned, width))
    }

    pub(super) fn undefined_like(&mut self, x: Num) -> Num {
        x.map(|part| {
            let width = self.width(part);
            self.undefined(width)
        })
    }

    /// A fiber whose source is inactive gets `default`.
    pub(super) fn shuffle_uniformly(&mut self, mode: Shuffle, x: Num, operand: Value, default: Num) -> Num {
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
        let undefined = self.undefined_like(x);
        let result = ir!(self, num_variable(shuffle_uniformly(mode, x, first, undefined)));
        let differs = self.not_equal(operand, first);
        self.when(Test::Any(differs), |b| {
            let wanted = b.and_imm(operand, LAST_FIBER);
            let turn = b.variable(Value::ZERO);
            b.repeat_until(|b| {
                let current = b.get(turn);
                let found = b.shuffle_uniformly(mode, x, current, undefined);
                let is_mine = b.equal(wanted, current);
                for (variable, part) in [result.low, result.high].into_iter().zip(found.parts()) {
                    ir!(b, set(variable, select(is_mine, part, get(variable))));
                }
                ir!(b, set(turn, iadd_imm(current, 1)));
                Test::All(b.uge(current, wanted))
            });
        });
        self.get_num(result)
    }

    /// The number of the fiber `delta` places further on, around its aligned run of `size`. All have the same `delta`.
    pub fn rotate(&mut self, x: Num, own: Value, delta: Value, size: u32) -> Num {
        let ahead = ir!(self, and_imm(unary(Op::ReadFirst, delta), size - 1));
        let behind = ir!(self, and_imm(ineg(ahead), size - 1));
        let later = self.shuffle_uniformly(Shuffle::Down, x, ahead, x);
        let earlier = self.shuffle_uniformly(Shuffle::Up, x, behind, x);
        let wraps = ir!(self, uge(iadd(and_imm(own, size - 1), ahead), int(size)));
        self.choose(wraps, earlier, later)
    }

    /// Scans each group of 8 with `brcst.active`. Then a loop takes a group at a time, whose last fiber hands its sum
    /// to the later ones. Without those instructions, each fiber is a group.
    pub fn scan(&mut self, Combine { op, identity }: Combine, x: Num) -> Scan {
        let sizes: &[_] = if self.gpu.has_fiber_ops { &[2, 4, 8] } else { &[] };
        let mut inclusive = x;
        let mut exclusive = None;
        for &size in sizes {
            // The upper half of each run of `size` gets the sum of the lower half, which itself gets the identity.
            let mut defaults = identity.parts();
            let below =
                inclusive.map(|part| self.binary(Op::BroadcastActive(size), part, defaults.next().unwrap_or(part)));
            inclusive = self.operate(op, below, inclusive);
            exclusive = Some(exclusive.map_or(below, |nearer| self.operate(op, below, nearer)));
        }

        let earlier_groups = self.num_variable(identity);
        let header = self.new_block();
        let hand_on = self.new_block();
        let after = self.new_block();
        self.jump(header);
        self.enter(header);
        let carry = self.get_num(earlier_groups);
        let inclusive = self.operate(op, carry, inclusive);
        let exclusive = exclusive.map_or(carry, |nearer| self.operate(op, carry, nearer));
        if self.gpu.has_fiber_ops {
            self.branch_on(Test::Last, hand_on, after);
            self.enter(hand_on);
        }
        ir!(self, set_num(earlier_groups, read_first(inclusive)));
        self.branch_on(Test::Elect, after, header);
        self.enter(after);
        Scan { inclusive, exclusive }
    }

    /// Combines the numbers of all active fibers. A mask has `words` words.
    pub fn reduce(&mut self, combine: Combine, x: Num, own: Value, words: usize) -> Num {
        let keeps_equals = matches!(combine.op, Op::UMin | Op::UMax | Op::SMin | Op::SMax | Op::And | Op::Or);
        if !keeps_equals {
            return self.reduce_by_scan(combine, x, own, words);
        }
        // Shaders reduce indices and masks to make them uniform, and in most waves they are so already.
        let first = self.read_first(x);
        let result = self.num_variable(first);
        let differs = self.relate(Number::Unsigned, Relation::Ne, x, first);
        self.when(Test::Any(differs), |b| ir!(b, set_num(result, reduce_by_scan(combine, x, own, words))));
        self.get_num(result)
    }

    fn reduce_by_scan(&mut self, combine: Combine, x: Num, own: Value, words: usize) -> Num {
        let sums = self.scan(combine, x).inclusive;
        let active = self.active_mask();
        ir!(self, read_fiber(sums, own, highest_fiber(&active[..words])))
    }

    /// Combines the numbers in each aligned run of `size` fibers.
    pub fn reduce_clusters(&mut self, combine: Combine, x: Num, own: Value, words: usize, size: u32) -> Num {
        if size <= LARGEST_GATHERED_CLUSTER && self.gpu.has_fiber_ops {
            return self.gather(combine, x, 0..size);
        }
        // One cluster at a time is the only one active, reduces as if it were the wave, and leaves the loop.
        let cluster = self.shr_imm(own, size.ilog2());
        let header = self.new_block();
        let inside = self.new_block();
        let latch = self.new_block();
        let after = self.new_block();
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

    /// Combines the numbers of the active fibers whose places differ from this one's by the bits of one of the
    /// `distances`, an aligned run. It goes in pairs, so that every fiber rounds alike.
    fn gather(&mut self, combine: Combine, x: Num, distances: Range<u32>) -> Num {
        match distances {
            Range { start: 0, end: 1 } => x,
            Range { start, end } if end == start + 1 => {
                ir!(self, shuffle_uniformly(Shuffle::Xor, x, int(start), combine.identity))
            }
            Range { start, end } => {
                let middle = start.midpoint(end);
                let [near, far] = [start..middle, middle..end].map(|half| self.gather(combine, x, half));
                self.operate(combine.op, near, far)
            }
        }
    }
}
