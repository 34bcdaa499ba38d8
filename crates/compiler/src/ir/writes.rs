//! Finds the storage buffers that a shader only reads, whether or not it declares so.

use super::function::{Function, Value};
use super::op::{Access, Op, Space};

/// With more buffers than this written, all are taken to be.
const MOST_WRITTEN: usize = 16;

#[derive(Default)]
pub struct BufferWrites {
    /// Each as its set, and its descriptor if that is constant.
    written: Vec<(u8, Option<u32>)>,
    writes_images: bool,
    /// It writes through an address, which may lie in any buffer.
    writes_anywhere: bool,
}

impl BufferWrites {
    pub fn new(function: &Function, is_live: impl Fn(Value) -> bool) -> Self {
        let mut this = Self::default();
        for value in function.values().filter(|&value| function[value].op.writes_buffers() && is_live(value)) {
            match function[value].op {
                Op::Store(memory) | Op::Atomic(memory, _)
                    if memory.space == Space::Buffer && this.written.len() < MOST_WRITTEN =>
                {
                    let buffer = (memory.set, function.constant(function.args(value)[0]));
                    if !this.written.contains(&buffer) {
                        this.written.push(buffer);
                    }
                }
                Op::ImageStore(_) | Op::ImageAtomic(..) => this.writes_images = true,
                _ => this.writes_anywhere = true,
            }
        }
        this
    }

    /// Whether nothing in the shader can change what a load from a buffer or an address reads. Variables with different
    /// descriptors overlap only if they are declared to.
    pub fn spares(&self, function: &Function, load: Value) -> bool {
        let Op::Load(memory) = function[load].op else { return false };
        if memory.access.has(Access::VOLATILE) || self.writes_anywhere {
            return false;
        }
        if memory.space != Space::Buffer || memory.access.has(Access::ALIASED | Access::ALIASED_READ) {
            return self.written.is_empty() && !self.writes_images;
        }
        let index = function.constant(function.args(load)[0]);
        let may_be_same = |&(set, other): &(u8, Option<u32>)| {
            set == memory.set && (index.is_none() || other.is_none() || index == other)
        };
        !self.written.iter().any(may_be_same)
    }
}
