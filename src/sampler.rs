//! Samplers, and the device's table of border colours.

use crate::device::{Device, SharedDevice, allocate};
use crate::error::{Error, Result};
use crate::icd::{Allocator, App, Obj, Out, Owned, clear_bits, create};
use crate::physical::limits::MAX_CUSTOM_BORDERS;
use ash::vk;
use neep_gpu::{AddressSpace, Allocation};
use neep_hw::descriptor::{BORDER_COLOR_BYTES, Compare, Filter, Reduction, SamplerDescriptor, Wrap};
use parking_lot::Mutex;
use std::sync::Arc;

/// The colours that `VkBorderColor` numbers, which start the table.
const STANDARD_BORDERS: [[u32; 4]; 6] = {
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
struct CustomBorder {
    device: Arc<SharedDevice>,
    index: u32,
}

impl CustomBorder {
    fn new(device: &Arc<SharedDevice>, color: [u32; 4]) -> Result<Self> {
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

pub struct Sampler {
    pub descriptor: [u32; 4],
    _border: Option<CustomBorder>,
}

pub fn filter(filter: vk::Filter) -> Filter {
    if filter == vk::Filter::NEAREST { Filter::Nearest } else { Filter::Linear }
}

/// The value with one of Vulkan's numbers. An invalid number, as in state that is switched off, gives the default.
pub fn numbered<T: Copy + Default>(all: &[T], number: i32) -> T {
    all.get(number as usize).copied().unwrap_or_default()
}

pub fn vkCreateSampler(
    device: &Obj<Device>,
    info: &App<vk::SamplerCreateInfo>,
    _: Allocator,
    out: Out<vk::Sampler>,
) -> Result {
    let wraps = [Wrap::Repeat, Wrap::MirrorRepeat, Wrap::ClampToEdge, Wrap::ClampToBorder, Wrap::MirrorClampToEdge];
    let reductions = [Reduction::Average, Reduction::Min, Reduction::Max];
    let is_custom = matches!(info.border_color, vk::BorderColor::FLOAT_CUSTOM_EXT | vk::BorderColor::INT_CUSTOM_EXT);
    let custom = info.next::<vk::SamplerCustomBorderColorCreateInfoEXT>().filter(|_| is_custom);
    let color = custom.map(|custom| clear_bits(&vk::ClearValue { color: custom.custom_border_color }));
    let border = color.map(|color| CustomBorder::new(&device.shared, color)).transpose()?;
    let standard_border = (info.border_color.as_raw() as u32).min(STANDARD_BORDERS.len() as u32 - 1);
    let anisotropy = if info.anisotropy_enable == vk::FALSE { 1 } else { info.max_anisotropy as u32 };
    let reduction = info.next::<vk::SamplerReductionModeCreateInfo>().map_or(0, |it| it.reduction_mode.as_raw());
    let descriptor = SamplerDescriptor {
        mag: filter(info.mag_filter),
        min: filter(info.min_filter),
        mip: numbered(&[Filter::Nearest, Filter::Linear], info.mipmap_mode.as_raw()),
        wrap: [info.address_mode_u, info.address_mode_v, info.address_mode_w].map(|it| numbered(&wraps, it.as_raw())),
        anisotropy_log2: anisotropy.clamp(1, 16).ilog2() as u8,
        lod_bias: info.mip_lod_bias,
        min_lod: info.min_lod,
        max_lod: info.max_lod,
        compare: numbered(&Compare::ALL, info.compare_op.as_raw()),
        unnormalized: info.unnormalized_coordinates != vk::FALSE,
        cube_seams: info.flags.contains(vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT),
        reduction: numbered(&reductions, reduction),
        border_color: border.as_ref().map_or(standard_border, |border| border.index),
    };
    create(out, Sampler { descriptor: descriptor.pack(), _border: border })
}

pub fn vkDestroySampler(_: &Obj<Device>, _: Option<Owned<Sampler>>, _: Allocator) {}

pub fn vkCreateSamplerYcbcrConversion(
    _: &Obj<Device>,
    _: &App<vk::SamplerYcbcrConversionCreateInfo>,
    _: Allocator,
    _: Out<vk::SamplerYcbcrConversion>,
) -> Result {
    Err(Error::new(vk::Result::ERROR_FEATURE_NOT_PRESENT, "the device lacks the feature samplerYcbcrConversion"))
}

pub fn vkDestroySamplerYcbcrConversion(_: &Obj<Device>, _: vk::SamplerYcbcrConversion, _: Allocator) {}
