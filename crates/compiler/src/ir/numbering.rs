//! The hash table behind value numbering.

use super::function::{Function, Value};
use super::op::{Op, Width};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};

/// Open addressing over instruction indices, with each hash kept so that a miss touches no instruction.
pub struct ValueTable {
    buckets: Vec<(u32, Option<Value>)>,
    used: usize,
}

impl ValueTable {
    pub fn new(capacity: usize) -> Self {
        Self { buckets: vec![(0, None); capacity.clamp(64, 1 << 16).next_power_of_two()], used: 0 }
    }

    /// The place of the latest instruction equal to this one. The caller fills it if it is empty.
    pub fn entry(&mut self, function: &Function, op: Op, width: Width, imm: u32, args: &[Value]) -> &mut Option<Value> {
        if self.used * 4 >= self.buckets.len() * 3 {
            self.grow();
        }
        let mut hasher = FxHasher::default();
        if args.is_empty() || matches!(op, Op::Interpolate(_)) {
            op.hash(&mut hasher);
        } else {
            std::mem::discriminant(&op).hash(&mut hasher);
        }
        hasher.write_u32(imm);
        args.iter().for_each(|arg| hasher.write_u32(arg.0));
        let hash = hasher.finish() as u32;

        let mask = self.buckets.len() - 1;
        let mut index = hash as usize & mask;
        while let (found_hash, Some(found)) = self.buckets[index] {
            let inst = &function[found];
            if found_hash == hash
                && inst.imm == imm
                && inst.width == width
                && inst.op == op
                && function.args(found) == args
            {
                return &mut self.buckets[index].1;
            }
            index = (index + 1) & mask;
        }
        self.used += 1;
        self.buckets[index].0 = hash;
        &mut self.buckets[index].1
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![(0, None); self.buckets.len() * 4];
        let mask = larger.len() - 1;
        for bucket in std::mem::replace(&mut self.buckets, larger).into_iter().filter(|bucket| bucket.1.is_some()) {
            let mut index = bucket.0 as usize & mask;
            while self.buckets[index].1.is_some() {
                index = (index + 1) & mask;
            }
            self.buckets[index] = bucket;
        }
    }
}
