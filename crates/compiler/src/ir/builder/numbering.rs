//! The hash table behind value numbering.
//!
//! Numbering is hash-based and scoped by dominance, as in Briggs, Cooper and Simpson, "Value Numbering" (1997). They
//! drop a block's entries on leaving its subtree of the dominator tree. Here nothing is dropped: the table keeps the
//! latest of all equal instructions, and the builder tests whether that one dominates.

use crate::ir::function::{Function, Value};
use crate::ir::op::{Op, Width};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;

/// The bounds of a table's size at the start. A huge module may fold to little, so its table grows only as needed.
const MIN_BUCKETS: usize = 64;
const MAX_INITIAL_BUCKETS: usize = 1 << 16;
const GROWTH_FACTOR: usize = 4;

/// The hash is kept so that a miss touches no instruction.
#[derive(Clone, Copy, Default)]
pub struct Bucket {
    hash: u32,
    /// One more than its value's index, or 0 while it is empty.
    number: u32,
}

impl Bucket {
    pub fn value(&self) -> Option<Value> {
        self.number.checked_sub(1).map(Value)
    }

    pub fn set(&mut self, value: Value) {
        self.number = value.0 + 1;
    }
}

/// Open addressing with linear probing. The keys are the instructions themselves, in the function.
#[derive(Default)]
pub struct ValueTable {
    /// Their number is a power of two.
    buckets: Vec<Bucket>,
    used: usize,
}

impl ValueTable {
    /// Empties the table, and sizes it for about `capacity` values.
    pub fn reset(&mut self, capacity: usize) {
        let size = capacity.clamp(MIN_BUCKETS, MAX_INITIAL_BUCKETS).next_power_of_two();
        self.buckets.clear();
        self.buckets.resize(size, Bucket::default());
        self.used = 0;
    }

    /// The entry for the latest instruction equal to this one. The caller fills it if it is empty.
    #[inline(always)]
    pub fn entry(&mut self, function: &Function, op: Op, width: Width, imm: u32, args: &[Value]) -> &mut Bucket {
        let is_three_quarters_full = self.used * 4 >= self.buckets.len() * 3;
        if is_three_quarters_full {
            self.grow();
        }
        let hash = hash_of(op, imm, args);
        let mask = self.buckets.len() - 1;
        let mut index = hash as usize & mask;
        while let Some(found) = self.buckets[index].value() {
            if self.buckets[index].hash == hash
                && let inst = &function[found]
                && (inst.imm, inst.width) == (imm, width)
                && is_same_op(inst.op, op)
                && function.args(found).iter().eq(args)
            {
                return &mut self.buckets[index];
            }
            index = (index + 1) & mask;
        }
        self.used += 1;
        self.buckets[index].hash = hash;
        &mut self.buckets[index]
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Bucket::default(); self.buckets.len() * GROWTH_FACTOR];
        let mask = larger.len() - 1;
        let old = std::mem::replace(&mut self.buckets, larger);
        for bucket in old.into_iter().filter(|bucket| bucket.value().is_some()) {
            let mut index = bucket.hash as usize & mask;
            while self.buckets[index].value().is_some() {
                index = (index + 1) & mask;
            }
            self.buckets[index] = bucket;
        }
    }
}

/// The commonest operations have no fields, and need no call to compare those.
#[inline(always)]
fn is_same_op(found: Op, op: Op) -> bool {
    discriminant(&found) == discriminant(&op) && (matches!(op, Op::Const | Op::FAdd | Op::FMul) || found == op)
}

#[inline(always)]
fn hash_of(op: Op, imm: u32, args: &[Value]) -> u32 {
    let mut hasher = FxHasher::default();
    discriminant(&op).hash(&mut hasher);
    // An operation's fields are slow to hash, so they count only where the arguments do not tell instructions apart.
    match op {
        Op::Input(input) => input.hash(&mut hasher),
        Op::Parameter(parameter) => parameter.hash(&mut hasher),
        Op::Interpolate(varying) | Op::Flat(varying) => varying.hash(&mut hasher),
        _ => {}
    }
    hasher.write_u32(imm);
    for arg in args {
        hasher.write_u32(arg.0);
    }
    hasher.finish() as u32
}
