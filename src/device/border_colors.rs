//! The device's table of border colours, which samplers index.

use super::limits::MAX_CUSTOM_BORDERS;
use super::{Device, allocate};
use crate::icd::error::Result;
use ash::vk;
use neep_gpu::{AddressSpace, Allocation};
use neep_hw::descriptor::BORDER_COLOR_BYTES;
use parking_lot::Mutex;
use std::sync::Arc;

/// The colours that `VkBorderColor` numbers, which start the table.
pub const STANDARD_BORDERS: [[u32; 4]; 6] = {
    const ONE: u32 = 1f32.to_bits();
    [[0; 4], [0; 4], [0, 0, 0, ONE], [0, 0, 0, 1], [ONE; 4], [1; 4]]
};

pub struct BorderColors {
    table: Allocation,
    free: Mutex<Vec<u32>>,
}

impl BorderColors {
    pub fn new(space: &AddressSpace) -> Result<Self> {
        let first_custom = STANDARD_BORDERS.len() as u32;
        let entries = first_custom + MAX_CUSTOM_BORDERS;
        let table = allocate(space, (entries * BORDER_COLOR_BYTES).into())?;
        let colors = Self { table, free: Mutex::new((first_custom..entries).rev().collect()) };
        (0..).zip(STANDARD_BORDERS).try_for_each(|(index, color)| colors.write(index, color))?;
        Ok(colors)
    }

    pub fn address(&self) -> u64 {
        self.table.address()
    }

    fn write(&self, index: u32, color: [u32; 4]) -> Result {
        let offset = (index * BORDER_COLOR_BYTES) as usize;
        Ok(self.table.span().write(offset, color.map(u32::to_le_bytes).as_flattened())?)
    }
}

/// An entry of the table that one sampler has to itself.
pub struct CustomBorder {
    device: Arc<Device>,
    pub index: u32,
}

impl CustomBorder {
    pub fn new(device: &Arc<Device>, color: [u32; 4]) -> Result<Self> {
        let index = device.border_colors.free.lock().pop().ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        device.border_colors.write(index, color)?;
        Ok(Self { device: device.clone(), index })
    }
}

impl Drop for CustomBorder {
    fn drop(&mut self) {
        self.device.border_colors.free.lock().push(self.index);
    }
}
