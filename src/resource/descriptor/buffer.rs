//! Descriptors that the application keeps in buffers of its own. They are the same slots as a pool's.

use super::SLOT;
use super::layout::SetLayout;
use super::set::Slots;
use super::update::{Element, Encoder};
use crate::device::Device;
use crate::icd::error::{Done, Error, Result, Void};
use crate::icd::{App, Obj, Out};
use ash::vk;

impl Slots for &mut [u8] {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result {
        let room = self.get_mut(offset..offset + bytes.len());
        room.ok_or_else(|| Error::invalid("the descriptor is larger than the room for it"))?.copy_from_slice(bytes);
        Ok(())
    }
}

pub fn vkGetDescriptorSetLayoutSizeEXT(_: &Device, layout: &Obj<SetLayout>, out: Out<u64>) {
    out.write(layout.most_slots() * SLOT as u64);
}

pub fn vkGetDescriptorSetLayoutBindingOffsetEXT(_: &Device, layout: &Obj<SetLayout>, binding: u32, out: Out<u64>) {
    // A binding without descriptors is where the next one is.
    let entry = layout.entries.iter().find(|entry| entry.binding >= binding);
    out.write(entry.map_or(layout.slots(0) * SLOT as u64, |entry| entry.offset(0) as u64));
}

pub fn vkGetDescriptorEXT(
    device: &Device,
    info: &App<vk::DescriptorGetInfoEXT>,
    _size: usize,
    mut data: &mut [u8],
) -> Void {
    let element = Element { ty: info.ty, offset: 0, slots: (data.len() / SLOT) as u32, has_sampler: false };
    Encoder::new(device).put(&mut data, element, info.value())?;
    Ok(Done)
}
