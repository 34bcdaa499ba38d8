//! Descriptor sets.

use super::layout::{Entry, SetLayout};
use super::{SLOT, sampler_offset};
use crate::icd::error::{Error, Result};
use crate::icd::{Shared, object};
use ash::vk::{self, DescriptorType as Type};
use neep_hw::descriptor::{TextureDescriptor, UboDescriptor};
use neep_kernel::Buffer;
use std::ops::Range;
use std::sync::Arc;

pub struct DescriptorSet {
    pub layout: Shared<SetLayout>,
    /// The pool's memory.
    memory: Arc<Buffer>,
    pub slots: Range<u64>,
}

object!(DescriptorSet = vk::DescriptorSet);

/// Something that descriptors are written to: a set, or the record of a push.
pub trait Slots {
    /// Writes at a byte offset from the start of the set.
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result;

    /// Writes a whole slot that starts with `words`.
    fn write_slot(&mut self, offset: usize, words: &[u32]) -> Result {
        let mut slot = [[0; 4]; SLOT / 4];
        slot.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
        self.write(offset, slot.as_flattened())
    }

    fn write_immutable_samplers(&mut self, layout: &SetLayout, variable_count: u32) -> Result {
        for entry in &layout.entries {
            for (element, sampler) in (0..entry.count_in(variable_count)).zip(&entry.samplers) {
                self.write_slot(entry.offset(element) + sampler_offset(entry.ty), &sampler.descriptor)?;
            }
        }
        Ok(())
    }
}

impl Slots for &DescriptorSet {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result {
        Ok(self.memory.write(self.locate(offset, bytes.len())?, bytes)?)
    }
}

impl DescriptorSet {
    /// A set of null descriptors.
    pub fn new(layout: Shared<SetLayout>, variable_count: u32, memory: Arc<Buffer>, slots: Range<u64>) -> Result<Self> {
        let set = Self { layout, memory, slots };
        let mut slots = &set;
        (0..set.bytes()).step_by(SLOT).try_for_each(|offset| slots.write_slot(offset, &[]))?;
        slots.write_immutable_samplers(&set.layout, variable_count)?;
        for block in set.layout.entries.iter().filter(|entry| entry.is_inline()) {
            let bytes = block.count_in(variable_count).into();
            let descriptor = UboDescriptor::new(set.address() + block.offset(0) as u64, bytes);
            slots.write_slot(block.inline_descriptor_offset(), &descriptor.pack())?;
        }
        Ok(set)
    }

    pub fn address(&self) -> u64 {
        self.memory.address() + self.slots.start * SLOT as u64
    }

    pub fn bytes(&self) -> usize {
        (self.slots.end - self.slots.start) as usize * SLOT
    }

    /// Where some of its bytes are in the pool's memory.
    fn locate(&self, offset: usize, bytes: usize) -> Result<u64> {
        if offset + bytes > self.bytes() {
            return Err(Error::invalid("a descriptor lies beyond the end of its set"));
        }
        Ok(self.slots.start * SLOT as u64 + offset as u64)
    }

    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result {
        Ok(self.memory.read(self.locate(offset, bytes.len())?, bytes)?)
    }

    /// The descriptor of a dynamic buffer, moved by its offset.
    pub fn dynamic_descriptor(&self, entry: &Entry, element: u32, offset: u32) -> Result<[u32; 16]> {
        let mut bytes = [[0; 4]; SLOT / 4];
        self.read(entry.offset(element), bytes.as_flattened_mut())?;
        let mut words = bytes.map(u32::from_le_bytes);
        if entry.ty == Type::UNIFORM_BUFFER_DYNAMIC {
            let buffer = UboDescriptor::unpack(&[words[0], words[1]]);
            words[..2].copy_from_slice(&UboDescriptor { address: buffer.address + u64::from(offset), ..buffer }.pack());
        } else if let Some(buffer) = TextureDescriptor::unpack(&words) {
            let address = buffer.start() + u64::from(offset);
            words = TextureDescriptor::buffer(address, buffer.buffer_bytes(), buffer.encoding).pack();
        }
        Ok(words)
    }
}
