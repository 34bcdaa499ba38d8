//! Where in a storage buffer an untyped access falls.

use std::cell::RefCell;

use neep_hw::descriptor::{SLOT_BYTES, TextureDescriptor, TextureKind};
use neep_isa::{Flags, Instruction, Type};

use crate::shader::registers::{Registers, nth};
use crate::{Fault, Memory, simd};

/// The bytes that one step of the index stands for.
pub fn index_unit(instruction: &Instruction) -> u64 {
    // An atomic of 64 bits counts in the elements of the buffer's 16-bit descriptor.
    if instruction.ty.is_half() || instruction.ty == Type::U64 { 2 } else { 4 }
}

/// What an untyped access needs of a descriptor.
#[derive(Clone, Copy)]
pub struct BufferRange {
    pub is_buffer: bool,
    pub has_address: bool,
    pub start: u64,
    pub bytes: u64,
    pub record_elements: u32,
}

/// `None` is a null descriptor. Each thread keeps those that it has decoded, and finds them by their bits.
#[inline]
pub fn buffer_range(memory: &Memory, descriptor: u64) -> Result<Option<BufferRange>, Fault> {
    const CACHED: usize = 32;
    type Entry = ([u32; 16], Option<BufferRange>);
    // A descriptor of zeros is null.
    thread_local!(static CACHE: RefCell<[Entry; CACHED]> = const { RefCell::new([([0; 16], None); CACHED]) });
    let words = memory.load_dwords(descriptor)?;
    Ok(CACHE.with_borrow_mut(|cache| {
        let (known, range) = &mut cache[(descriptor / u64::from(SLOT_BYTES)) as usize % CACHED];
        if !simd::are_equal(known, &words) {
            *known = words;
            *range = TextureDescriptor::unpack(&words).map(|buffer| BufferRange {
                is_buffer: buffer.kind == TextureKind::Buffer,
                has_address: buffer.address != 0,
                start: buffer.start(),
                bytes: buffer.buffer_bytes(),
                record_elements: buffer.record_elements,
            });
        }
        *range
    }))
}

/// The elements of each record, if the descriptor is of an array of records.
pub fn record_elements(memory: &Memory, descriptor: u64) -> Result<Option<u32>, Fault> {
    let buffer = buffer_range(memory, descriptor)?;
    Ok(buffer.map(|buffer| buffer.record_elements).filter(|&elements| elements > 1))
}

/// One fiber's index. In an array of records there are two coordinates: a record, and an element within it.
#[inline]
pub fn first_element(registers: &Registers, instruction: &Instruction, record_elements: u32, lane: usize) -> usize {
    let coordinate = |axis: usize| registers.read_lane(nth(instruction.src[0], axis), lane);
    let first = coordinate(0).wrapping_add_signed(instruction.offset) as usize;
    let has_two_coordinates = instruction.dimensions > 1 || instruction.has(Flags::ONE_D);
    if has_two_coordinates { first * record_elements as usize + coordinate(1) as usize } else { first }
}
