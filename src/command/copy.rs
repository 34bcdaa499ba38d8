//! Transfers between buffers and images, on the 2D engine.

use super::CommandBuffer;
use crate::device::format::Kind;
use crate::icd::{App, Obj};
use crate::resource::buffer::Buffer;
use crate::resource::image::part::Part;
use crate::resource::image::{Image, range};
use ash::vk::{self, ImageAspectFlags as Aspects};
use neep_hw::blit::{ALL_BYTES, Blit, BlitSource, Region, Resolve, STENCIL_BYTES};
use neep_hw::descriptor::Filter;
use neep_hw::format::Format;
use neep_hw::image::{Surface, Tiling};
use std::array::from_fn;

/// `vkCmdFillBuffer` writes this many dwords at a time.
const FILL_DWORDS: u64 = 1024;

pub(super) fn record_blits(buffer: &CommandBuffer, blits: impl IntoIterator<Item = Blit>) {
    buffer.record_list(blits, |executor, blits| blits.iter().try_for_each(|blit| executor.blit(blit)));
}

fn signed(vk::Offset3D { x, y, z }: vk::Offset3D) -> [i32; 3] {
    [x, y, z]
}

/// A box of one level, in which layers and slices both lie along the third axis.
fn region(image: &Image, layers: vk::ImageSubresourceLayers, offset: vk::Offset3D, extent: vk::Extent3D) -> Region {
    let [x, y, z] = signed(offset).map(i32::cast_unsigned);
    let layers = range(layers.base_array_layer, layers.layer_count, image.layout.extent[2]);
    let (z, depth) = if image.layout.volume { (z, extent.depth) } else { (layers.start, layers.len() as u32) };
    Region { origin: [x, y, z], extent: [extent.width, extent.height, depth] }
}

/// Each plane of the source's aspects, with the target's plane.
fn planes(
    (source, from): (&Image, vk::ImageSubresourceLayers),
    (target, to): (&Image, vk::ImageSubresourceLayers),
) -> impl Iterator<Item = (Part, Part)> {
    let pairs = source.by_plane(from.aspect_mask).zip(target.by_plane(to.aspect_mask));
    pairs.map(move |(read, written)| {
        (source.whole_level(read, from.mip_level), target.whole_level(written, to.mip_level))
    })
}

/// The two versions of the API name a region's members alike.
macro_rules! regions {
    ($regions:expr => $newer:ident { $($member:ident),* }) => {
        $regions.iter().map(|region| vk::$newer { $($member: region.$member,)* ..Default::default() })
    };
}

fn copy_buffers<'a>(
    buffer: &CommandBuffer,
    source: &Buffer,
    target: &Buffer,
    regions: impl Iterator<Item = vk::BufferCopy2<'a>>,
) {
    let copies = regions.map(|it| (target.address(it.dst_offset), source.address(it.src_offset), it.size));
    buffer.record_list(copies, |executor, copies| {
        Ok(copies.iter().try_for_each(|&(to, from, bytes)| executor.memory().copy(to, from, bytes))?)
    });
}

pub fn vkCmdCopyBuffer(
    buffer: &Obj<CommandBuffer>,
    source: &Obj<Buffer>,
    target: &Obj<Buffer>,
    _count: u32,
    regions: &[App<vk::BufferCopy>],
) {
    copy_buffers(buffer, source, target, regions!(regions => BufferCopy2 { src_offset, dst_offset, size }));
}

pub fn vkCmdCopyBuffer2(buffer: &Obj<CommandBuffer>, info: &App<vk::CopyBufferInfo2>) {
    copy_buffers(buffer, info.source(), info.destination(), info.parts().iter().map(|part| **part));
}

pub fn vkCmdUpdateBuffer(buffer: &Obj<CommandBuffer>, target: &Obj<Buffer>, offset: u64, _size: u64, data: &[u8]) {
    let address = target.address(offset);
    let data = data.to_vec();
    buffer.record(move |executor| Ok(executor.memory().write(address, &data)?));
}

pub fn vkCmdFillBuffer(buffer: &Obj<CommandBuffer>, target: &Obj<Buffer>, offset: u64, bytes: u64, value: u32) {
    let span = target.span(offset, bytes);
    buffer.record(move |executor| {
        let dwords = span.bytes / 4;
        let pattern = value.to_le_bytes().repeat(dwords.min(FILL_DWORDS) as usize);
        for first in (0..dwords).step_by(FILL_DWORDS as usize) {
            let bytes = 4 * (dwords - first).min(FILL_DWORDS) as usize;
            executor.memory().write(span.address + 4 * first, &pattern[..bytes])?;
        }
        Ok(())
    });
}

fn copy_images<'a>(
    buffer: &CommandBuffer,
    source: &Image,
    target: &Image,
    regions: impl Iterator<Item = vk::ImageCopy2<'a>>,
) {
    let [from_block, to_block] = [source, target].map(|image| image.layout.format.element().block);
    let blits = regions.flat_map(|it| {
        let from = region(source, it.src_subresource, it.src_offset, it.extent);
        let mut to = region(target, it.dst_subresource, it.dst_offset, it.extent);
        // The extent counts the source's texels, and a block is copied to a block.
        let scaled = |axis: usize| from.extent[axis].div_ceil(from_block[axis]) * to_block[axis];
        to.extent = [scaled(0), scaled(1), from.extent[2]];
        planes((source, it.src_subresource), (target, it.dst_subresource)).map(move |(read, written)| {
            written.write(BlitSource::Copy { surface: read.surface, origin: from.origin }, to)
        })
    });
    record_blits(buffer, blits);
}

pub fn vkCmdCopyImage(
    buffer: &Obj<CommandBuffer>,
    source: &Obj<Image>,
    _: vk::ImageLayout,
    target: &Obj<Image>,
    _: vk::ImageLayout,
    _count: u32,
    regions: &[App<vk::ImageCopy>],
) {
    let regions = regions!(regions => ImageCopy2 { src_subresource, src_offset, dst_subresource, dst_offset, extent });
    copy_images(buffer, source, target, regions);
}

pub fn vkCmdCopyImage2(buffer: &Obj<CommandBuffer>, info: &App<vk::CopyImageInfo2>) {
    copy_images(buffer, info.source(), info.destination(), info.parts().iter().map(|part| **part));
}

/// The image's side of a copy to or from a buffer, and the buffer's texels as a surface.
fn both_sides(image: &Image, texels: &Buffer, copy: &vk::BufferImageCopy2) -> (Part, Region, Surface) {
    let part = image.whole_level(copy.image_subresource.aspect_mask, copy.image_subresource.mip_level);
    let region = region(image, copy.image_subresource, copy.image_offset, copy.image_extent);
    let format = if part.bytes == STENCIL_BYTES { Format::R8Uint } else { part.surface.encoding.format };
    let given = [copy.buffer_row_length, copy.buffer_image_height];
    let [columns, rows] = from_fn(|axis| given[axis].max(region.extent[axis]).div_ceil(format.element().block[axis]));
    let pitch = columns * format.bytes();
    let surface = Surface {
        address: texels.address(copy.buffer_offset),
        encoding: format.into(),
        extent: region.extent,
        samples: 1,
        pitch,
        layer_stride: u64::from(pitch) * u64::from(rows),
        tiling: Tiling::Linear,
    };
    (part, region, surface)
}

fn upload<'a>(
    buffer: &CommandBuffer,
    source: &Buffer,
    target: &Image,
    regions: impl Iterator<Item = vk::BufferImageCopy2<'a>>,
) {
    let blits = regions.map(|copy| {
        let (part, region, surface) = both_sides(target, source, &copy);
        part.write(BlitSource::Copy { surface, origin: [0; 3] }, region)
    });
    record_blits(buffer, blits);
}

fn download<'a>(
    buffer: &CommandBuffer,
    source: &Image,
    target: &Buffer,
    regions: impl Iterator<Item = vk::BufferImageCopy2<'a>>,
) {
    let blits = regions.map(|copy| {
        let (part, Region { origin, extent }, target) = both_sides(source, target, &copy);
        let source = BlitSource::Copy { surface: part.surface, origin };
        Blit { source, target, region: Region { origin: [0; 3], extent }, bytes: ALL_BYTES }
    });
    record_blits(buffer, blits);
}

fn newer_copies(regions: &[App<vk::BufferImageCopy>]) -> impl Iterator<Item = vk::BufferImageCopy2<'static>> {
    regions!(regions => BufferImageCopy2 {
        buffer_offset, buffer_row_length, buffer_image_height, image_subresource, image_offset, image_extent
    })
}

pub fn vkCmdCopyBufferToImage(
    buffer: &Obj<CommandBuffer>,
    source: &Obj<Buffer>,
    target: &Obj<Image>,
    _: vk::ImageLayout,
    _count: u32,
    regions: &[App<vk::BufferImageCopy>],
) {
    upload(buffer, source, target, newer_copies(regions));
}

pub fn vkCmdCopyBufferToImage2(buffer: &Obj<CommandBuffer>, info: &App<vk::CopyBufferToImageInfo2>) {
    upload(buffer, info.source(), info.destination(), info.parts().iter().map(|part| **part));
}

pub fn vkCmdCopyImageToBuffer(
    buffer: &Obj<CommandBuffer>,
    source: &Obj<Image>,
    _: vk::ImageLayout,
    target: &Obj<Buffer>,
    _count: u32,
    regions: &[App<vk::BufferImageCopy>],
) {
    download(buffer, source, target, newer_copies(regions));
}

pub fn vkCmdCopyImageToBuffer2(buffer: &Obj<CommandBuffer>, info: &App<vk::CopyImageToBufferInfo2>) {
    download(buffer, info.source(), info.destination(), info.parts().iter().map(|part| **part));
}

/// Two opposite corners of a box, with layers along the third axis.
fn corners(image: &Image, layers: vk::ImageSubresourceLayers, offsets: [vk::Offset3D; 2]) -> [[i32; 3]; 2] {
    let [mut first, mut second] = offsets.map(signed);
    if !image.layout.volume {
        let layers = range(layers.base_array_layer, layers.layer_count, image.layout.extent[2]);
        first[2] = layers.start.cast_signed();
        second[2] = layers.end.cast_signed();
    }
    [first, second]
}

fn scale<'a>(
    buffer: &CommandBuffer,
    source: &Image,
    target: &Image,
    regions: impl Iterator<Item = vk::ImageBlit2<'a>>,
    filter: vk::Filter,
) {
    let filter = if filter == vk::Filter::NEAREST { Filter::Nearest } else { Filter::Linear };
    let opaque = source.format.kind == Kind::Opaque;
    let blits = regions.flat_map(|it| {
        let from = corners(source, it.src_subresource, it.src_offsets);
        let to = corners(target, it.dst_subresource, it.dst_offsets);
        // The 2D engine writes forward, so a mirrored target becomes a mirrored source.
        let low = |axis: usize| usize::from(to[1][axis] < to[0][axis]);
        let [start, end] = [0, 1].map(|side| from_fn(|axis| from[side ^ low(axis)][axis]));
        let region = Region {
            origin: from_fn(|axis| to[low(axis)][axis].cast_unsigned()),
            extent: from_fn(|axis| to[0][axis].abs_diff(to[1][axis])),
        };
        planes((source, it.src_subresource), (target, it.dst_subresource)).map(move |(read, written)| {
            written.write(BlitSource::Scaled { surface: read.surface, start, end, filter, opaque }, region)
        })
    });
    record_blits(buffer, blits);
}

#[allow(clippy::too_many_arguments)]
pub fn vkCmdBlitImage(
    buffer: &Obj<CommandBuffer>,
    source: &Obj<Image>,
    _: vk::ImageLayout,
    target: &Obj<Image>,
    _: vk::ImageLayout,
    _count: u32,
    regions: &[App<vk::ImageBlit>],
    filter: vk::Filter,
) {
    let regions = regions!(regions => ImageBlit2 { src_subresource, src_offsets, dst_subresource, dst_offsets });
    scale(buffer, source, target, regions, filter);
}

pub fn vkCmdBlitImage2(buffer: &Obj<CommandBuffer>, info: &App<vk::BlitImageInfo2>) {
    scale(buffer, info.source(), info.destination(), info.parts().iter().map(|part| **part), info.filter);
}

fn resolve<'a>(
    buffer: &CommandBuffer,
    source: &Image,
    target: &Image,
    regions: impl Iterator<Item = vk::ImageResolve2<'a>>,
) {
    let blits = regions.map(|it| {
        let surface = source.whole_level(Aspects::COLOR, it.src_subresource.mip_level).surface;
        let origin = region(source, it.src_subresource, it.src_offset, it.extent).origin;
        target.whole_level(Aspects::COLOR, it.dst_subresource.mip_level).write(
            BlitSource::Resolved { surface, origin, mode: Resolve::Average },
            region(target, it.dst_subresource, it.dst_offset, it.extent),
        )
    });
    record_blits(buffer, blits);
}

pub fn vkCmdResolveImage(
    buffer: &Obj<CommandBuffer>,
    source: &Obj<Image>,
    _: vk::ImageLayout,
    target: &Obj<Image>,
    _: vk::ImageLayout,
    _count: u32,
    regions: &[App<vk::ImageResolve>],
) {
    let regions =
        regions!(regions => ImageResolve2 { src_subresource, src_offset, dst_subresource, dst_offset, extent });
    resolve(buffer, source, target, regions);
}

pub fn vkCmdResolveImage2(buffer: &Obj<CommandBuffer>, info: &App<vk::ResolveImageInfo2>) {
    resolve(buffer, info.source(), info.destination(), info.parts().iter().map(|part| **part));
}
