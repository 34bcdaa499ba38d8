//! Images. Whatever their tiling, they lie in memory as [`ImageLayout`] says.

pub mod part;
pub mod view;

use crate::device::Device;
use crate::device::format::{Format, Kind};
use crate::device::limits::{ALIGNMENT, MAX_ALLOCATION};
use crate::icd::error::Result;
use crate::icd::{Allocator, App, Enumeration, Obj, Out, Output, Owned, create, object};
use crate::resource::memory::{Memory, report_requirements, requirements};
use ash::vk::{self, ImageAspectFlags as Aspects};
use neep_hw::format::Format as Hardware;
use neep_hw::image::ImageLayout;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Image {
    pub format: Format,
    pub layout: ImageLayout,
    /// The offset and layout of a stencil that has a plane of its own.
    stencil: Option<(u64, ImageLayout)>,
    /// 0 until it is bound to memory.
    address: AtomicU64,
}

object!(Image = vk::Image);

/// The first `count` from `first` on, of `total`. The count may be the API's "remaining".
pub fn range(first: u32, count: u32, total: u32) -> Range<u32> {
    first..first.saturating_add(count).min(total)
}

impl Image {
    pub fn new(info: &vk::ImageCreateInfo) -> Result<Self> {
        let format = Format::required(info.format)?;
        let volume = info.image_type == vk::ImageType::TYPE_3D;
        let extent =
            [info.extent.width, info.extent.height, if volume { info.extent.depth } else { info.array_layers }];
        let plane = |format| ImageLayout::new(format, extent, volume, info.mip_levels, info.samples.as_raw());
        let layout = plane(format.encoding.format);
        let stencil_offset = layout.size().next_multiple_of(ALIGNMENT);
        let stencil = (format.kind == Kind::Split).then(|| (stencil_offset, plane(Hardware::R8Uint)));
        Ok(Self { format, layout, stencil, address: AtomicU64::new(0) })
    }

    pub fn size(&self) -> u64 {
        self.stencil.map_or(self.layout.size(), |(offset, layout)| offset + layout.size())
    }

    pub fn bind(&self, address: u64) {
        self.address.store(address, Relaxed);
    }

    /// The address and layout of the plane that holds `aspects`.
    fn plane(&self, aspects: Aspects) -> (u64, ImageLayout) {
        let (offset, layout) = self.stencil.filter(|_| aspects == Aspects::STENCIL).unwrap_or((0, self.layout));
        (self.address.load(Relaxed) + offset, layout)
    }
}

pub fn vkCreateImage(_: &Device, info: &App<vk::ImageCreateInfo>, _: Allocator, out: Out<vk::Image>) -> Result {
    let image = Image::new(info)?;
    if image.size() > MAX_ALLOCATION {
        return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into());
    }
    create(out, image)
}

pub fn vkDestroyImage(_: &Device, _: Option<Owned<Image>>, _: Allocator) {}

pub fn vkGetImageMemoryRequirements(_: &Device, image: &Obj<Image>, out: Out<vk::MemoryRequirements>) {
    out.write(requirements(image.size()));
}

pub fn vkGetImageMemoryRequirements2(
    _: &Device,
    info: &App<vk::ImageMemoryRequirementsInfo2>,
    out: &mut Output<vk::MemoryRequirements2>,
) {
    report_requirements(info.target().size(), out);
}

pub fn vkGetDeviceImageMemoryRequirements(
    _: &Device,
    info: &App<vk::DeviceImageMemoryRequirements>,
    out: &mut Output<vk::MemoryRequirements2>,
) {
    report_requirements(Image::new(info.description()).map_or(0, |image| image.size()), out);
}

pub fn vkBindImageMemory(_: &Device, image: &Obj<Image>, memory: &Obj<Memory>, offset: u64) -> Result {
    image.bind(memory.allocation.address() + offset);
    Ok(())
}

pub fn vkGetImageSubresourceLayout(
    _: &Device,
    image: &Obj<Image>,
    subresource: &App<vk::ImageSubresource>,
    out: Out<vk::SubresourceLayout>,
) {
    let (address, layout) = image.plane(subresource.aspect_mask);
    let level = layout.level(subresource.mip_level);
    let later_slices = if layout.volume { level.extent[2].saturating_sub(1) } else { 0 };
    let plane_offset = address - image.address.load(Relaxed);
    out.write(vk::SubresourceLayout {
        offset: plane_offset + level.offset + level.layer_stride * u64::from(subresource.array_layer),
        size: level.layer_stride * u64::from(later_slices) + level.slice_bytes,
        row_pitch: level.pitch.into(),
        array_pitch: level.layer_stride,
        depth_pitch: level.layer_stride,
    });
}

// No image is sparse.

pub fn vkGetImageSparseMemoryRequirements(
    _: &Device,
    _: &Obj<Image>,
    out: Enumeration<vk::SparseImageMemoryRequirements>,
) {
    let _ = out.list([]);
}

pub fn vkGetImageSparseMemoryRequirements2(
    _: &Device,
    _: &App<vk::ImageSparseMemoryRequirementsInfo2>,
    out: Enumeration<vk::SparseImageMemoryRequirements2>,
) {
    let _ = out.list([]);
}

pub fn vkGetDeviceImageSparseMemoryRequirements(
    _: &Device,
    _: &App<vk::DeviceImageMemoryRequirements>,
    out: Enumeration<vk::SparseImageMemoryRequirements2>,
) {
    let _ = out.list([]);
}
