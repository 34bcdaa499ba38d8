//! Copies the arrays of uniform buffers that a shader indexes to the const file, where `c<a0.x + n>` reads them.
//!
//! Nothing checks such an operand, so its index is clamped to the copy. Loads from one element share the clamped index,
//! and differ only in n.

use super::uniforms::{COPY_ALIGNMENT, LONGEST_COPY};
use super::{Consts, Slot, UniformCopy};
use crate::ir::{Access, Block, Function, IndexedUniforms, Op, Value};
use std::ops::Range;

/// The largest stride by which loads are grouped.
const LARGEST_STRIDE: u32 = 64;

/// A value of a0.x: min(`factor` · `scale` + `bias`, `limit`), in 16 bits. It counts dwords.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Element {
    pub factor: Value,
    pub scale: u32,
    pub bias: i32,
    pub limit: u32,
}

#[derive(Clone, Copy)]
pub struct IndexedLoad {
    pub value: Value,
    pub element: Element,
    /// The slot that it reads where a0.x is 0.
    pub slot: u32,
    /// The values up to here can read it as an operand, and will find a0.x loaded with its element.
    pub reach: Value,
}

/// An index as a factor, and the stride that it is multiplied by.
pub fn factorize(function: &Function, index: Value) -> (Value, u32) {
    let inst = &function[index];
    let stride = match inst.op {
        Op::Shl => function.constant(inst.arg(1)).and_then(|count| 1u32.checked_shl(count)),
        Op::IMul24 => function.constant(inst.arg(1)),
        _ => None,
    };
    stride.filter(|stride| (1..=LARGEST_STRIDE).contains(stride)).map_or((index, 1), |stride| (inst.arg(0), stride))
}

/// The set and the descriptor of a load that may be read ahead of time.
fn buffer_of(function: &Function, load: Value) -> Option<(u8, u32)> {
    let inst = &function[load];
    let Op::Load(memory) = inst.op else { return None };
    let is_valid = inst.block == Block::ENTRY || memory.access.has(Access::SPECULATABLE);
    Some((memory.set, function.constant(inst.arg(0)).filter(|_| is_valid)?))
}

/// Places a load in a copy of the vec4s `array`, as if that were at slot 0. Also gives the last vec4 that it may read.
fn locate(function: &Function, value: Value, array: &Range<u32>) -> (IndexedLoad, u32) {
    let inst = &function[value];
    let (factor, stride) = factorize(function, inst.arg(1));
    let dwords = (inst.imm as i32 >> 2) - 4 * array.start as i32;
    let counts_dwords = matches!(inst.op, Op::Load(memory) if memory.has_dynamic_component());
    let scale = if counts_dwords { stride } else { 4 * stride };
    let within = dwords.rem_euclid(scale as i32);
    let limit = (4 * array.len() as u32 - 1) / scale * scale;
    let element = Element { factor, scale, bias: dwords - within, limit };
    (IndexedLoad { value, element, slot: within as u32, reach: value }, (limit + within as u32) / 4)
}

impl Consts {
    /// Copies what fits below the slot `end`. `loads` are those with a variable index, in program order.
    pub(super) fn place_indexed(&mut self, function: &Function, arrays: &IndexedUniforms, loads: &[Value], end: usize) {
        let mut buffers = Vec::new();
        for (set, descriptor) in loads.iter().filter_map(|&load| buffer_of(function, load)) {
            if let Some(bytes) = arrays.bytes(set, descriptor)
                && !buffers.contains(&(set, descriptor))
            {
                buffers.push((set, descriptor));
                let own = loads.iter().copied().filter(|&load| buffer_of(function, load) == Some((set, descriptor)));
                let array = bytes.start / 16..bytes.end.div_ceil(16);
                let located = own.map(|load| locate(function, load, &array)).collect();
                self.copy_array(UniformCopy { set, descriptor, first: array.start, count: 0, slot: 0 }, located, end);
            }
        }
        self.indexed.sort_unstable_by_key(|load| load.value);
        let mut next: Option<IndexedLoad> = None;
        for (number, load) in self.indexed.iter_mut().enumerate().rev() {
            let block_end = Value(function[function[load.value].block].range.end - 1);
            let next_element =
                next.map(|next| if next.element == load.element { next.reach } else { Value(next.value.0 - 1) });
            load.reach = next_element.map_or(block_end, |reach| reach.min(block_end));
            self.slots[load.value.index()] = Slot::Indexed(number as u16);
            next = Some(*load);
        }
    }

    /// `array` says where the array starts. Each load comes with the last vec4 that it may read, counted from there.
    fn copy_array(&mut self, array: UniformCopy, loads: Vec<(IndexedLoad, u32)>, end: usize) {
        let lead = array.first % COPY_ALIGNMENT;
        let last = loads.iter().map(|&(_, last)| last).max().unwrap_or(0);
        let count = (lead + last + 1).next_multiple_of(COPY_ALIGNMENT);
        let start = self.words.len().next_multiple_of(4 * COPY_ALIGNMENT as usize);
        let has_numbers = self.indexed.len() + loads.len() <= u16::MAX.into();
        if start + 4 * count as usize > end || !has_numbers {
            return;
        }
        for done in (0..count).step_by(LONGEST_COPY as usize) {
            let part = UniformCopy { first: array.first - lead + done, count: LONGEST_COPY.min(count - done), ..array };
            self.reserve_copy(part);
        }
        let base = start as u32 + 4 * lead;
        self.indexed.extend(loads.into_iter().map(|(load, _)| IndexedLoad { slot: base + load.slot, ..load }));
    }
}
