//! Clears of images and attachments.

use super::CommandBuffer;
use super::attachments::{rect, regions};
use super::copy::record_blits;
use crate::icd::error::{Done, Void};
use crate::icd::host_memory::try_collect;
use crate::icd::{App, Obj, color_bits};
use crate::resource::image::part::Part;
use crate::resource::image::{Image, range};
use ash::vk::{self, ImageAspectFlags as Aspects};
use neep_hw::blit::Region;

/// Each plane of each level in a range.
fn parts(image: &Image, given: vk::ImageSubresourceRange) -> impl Iterator<Item = Part> {
    let levels = range(given.base_mip_level, given.level_count, image.layout.levels);
    levels.flat_map(move |level| {
        image.by_plane(given.aspect_mask).map(move |aspects| {
            let layers = range(given.base_array_layer, given.layer_count, image.layout.extent[2]);
            if image.layout.volume { image.whole_level(aspects, level) } else { image.part(aspects, level, layers) }
        })
    })
}

fn clear_image(buffer: &CommandBuffer, image: &Image, bits: [u32; 4], ranges: &[App<vk::ImageSubresourceRange>]) {
    let parts = ranges.iter().flat_map(|given| parts(image, **given));
    let blits = parts.map(|part| part.clear(bits, Region { origin: [0; 3], extent: part.surface.extent }));
    record_blits(buffer, blits);
}

pub fn vkCmdClearColorImage(
    buffer: &Obj<CommandBuffer>,
    image: &Obj<Image>,
    _: vk::ImageLayout,
    color: &App<vk::ClearColorValue>,
    _count: u32,
    ranges: &[App<vk::ImageSubresourceRange>],
) {
    clear_image(buffer, image, color_bits(**color), ranges);
}

pub fn vkCmdClearDepthStencilImage(
    buffer: &Obj<CommandBuffer>,
    image: &Obj<Image>,
    _: vk::ImageLayout,
    value: &App<vk::ClearDepthStencilValue>,
    _count: u32,
    ranges: &[App<vk::ImageSubresourceRange>],
) {
    clear_image(buffer, image, [value.depth.to_bits(), value.stencil, 0, 0], ranges);
}

pub fn vkCmdClearAttachments(
    buffer: &Obj<CommandBuffer>,
    _attachment_count: u32,
    attachments: &[App<vk::ClearAttachment>],
    _rect_count: u32,
    rects: &[App<vk::ClearRect>],
) -> Void {
    let clears = attachments.iter().map(|it| (it.aspect_mask, it.color_attachment as usize, it.clear_bits()));
    let clears = try_collect(clears)?;
    buffer.record_list(rects.iter().map(|rect| **rect), move |executor, rects| {
        let rendering = executor.graphics.rendering()?;
        for &(aspects, index, value) in &clears {
            let color = rendering.colors.get(index).unwrap_or(&None);
            let all =
                [(Aspects::COLOR, color), (Aspects::DEPTH, &rendering.depth), (Aspects::STENCIL, &rendering.stencil)];
            for attachment in all.into_iter().filter(|(aspect, _)| aspects.contains(*aspect)).flat_map(|it| it.1) {
                for given in rects {
                    let layers = range(given.base_array_layer, given.layer_count, u32::MAX);
                    for region in regions(rect(given.rect), rendering.view_mask, layers) {
                        executor.blit(&attachment.part.clear(value, region))?;
                    }
                }
            }
        }
        Ok(())
    });
    Ok(Done)
}
