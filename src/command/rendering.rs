//! The start and the end of rendering, and dynamic render passes.
//!
//! The model has no tile memory: draws go straight to the images. So a load is nothing unless it clears, and a store
//! is nothing at all.

use super::CommandBuffer;
use super::attachments::{Attachment, Rendering, rect, regions, resolve_mode};
use super::copy::record_blits;
use super::executor::Executor;
use crate::device::allocate;
use crate::icd::error::Result;
use crate::icd::{App, Obj};
use crate::resource::render_pass::render_samples;
use ash::vk::{self, ImageAspectFlags as Aspects};
use neep_hw::blit::{BlitSource, Region};
use neep_hw::descriptor::Filter;
use neep_hw::image::ImageLayout;
use std::sync::Arc;

impl Executor<'_> {
    pub(super) fn begin_rendering(&mut self, mut rendering: Rendering) -> Result {
        let samples = rendering.samples.unwrap_or(1);
        let regions = rendering.regions().collect::<Vec<_>>();
        for attachment in rendering.attachments().filter(|attachment| attachment.part.surface.samples < samples) {
            self.add_samples(attachment, samples, &regions)?;
        }
        self.graphics.rendering = Some(rendering);
        Ok(())
    }

    /// Replaces an attachment with a copy that has `samples` samples.
    fn add_samples(&mut self, attachment: &mut Attachment, samples: u32, regions: &[Region]) -> Result {
        let single = attachment.part.surface;
        let layout = ImageLayout::new(single.encoding.format, single.extent, false, 1, samples);
        let memory = allocate(&self.device.space, layout.size())?;
        attachment.part.surface = layout.surface(memory.address(), single.encoding, 0, 0, single.extent[2]);
        attachment.stand_in = Some(Arc::new(memory));
        for &region in regions {
            let start = region.origin.map(u32::cast_signed);
            let end = std::array::from_fn(|axis| start[axis] + region.extent[axis].cast_signed());
            let source = BlitSource::Scaled { surface: single, start, end, filter: Filter::Nearest, opaque: false };
            self.blit(&attachment.part.write(source, region))?;
        }
        Ok(())
    }

    pub(super) fn end_rendering(&mut self) -> Result {
        let Some(mut rendering) = self.graphics.rendering.take() else { return Ok(()) };
        for region in rendering.regions() {
            for attachment in rendering.attachments().filter(|attachment| attachment.part.surface.samples > 1) {
                let Some((target, mode)) = attachment.resolve else { continue };
                let source = attachment.part.stencil_first();
                let target = target.stencil_first();
                // A packed stencil is read as red, but still lies in the last byte.
                let source = BlitSource::Resolved { surface: source.surface, origin: region.origin, mode };
                self.blit(&target.write(source, region))?;
            }
        }
        Ok(())
    }
}

pub fn vkCmdBeginRendering(buffer: &Obj<CommandBuffer>, info: &App<vk::RenderingInfo>) {
    let area = rect(info.render_area);
    let resumes = info.flags.contains(vk::RenderingFlags::RESUMING);
    let mut clears = Vec::new();
    let mut attach = |given: &App<vk::RenderingAttachmentInfo>, aspect: Aspects| {
        let part = given.view()?.attachment(aspect)?;
        if given.load_op == vk::AttachmentLoadOp::CLEAR && !resumes {
            let regions = regions(area, info.view_mask, 0..info.layer_count);
            clears.extend(regions.map(|region| part.clear(given.clear_bits(), region)));
        }
        let mode = resolve_mode(given.resolve_mode);
        let target = mode.and_then(|_| given.resolve_view()?.attachment(aspect));
        Some(Attachment::new(part, target, mode))
    };
    let rendering = Rendering {
        area,
        layers: info.layer_count,
        view_mask: info.view_mask,
        samples: render_samples(info),
        colors: info.colors().iter().map(|given| attach(given, Aspects::COLOR)).collect(),
        depth: info.depth().and_then(|given| attach(given, Aspects::DEPTH)),
        stencil: info.stencil().and_then(|given| attach(given, Aspects::STENCIL)),
    };
    record_blits(buffer, clears);
    buffer.record(move |executor| executor.begin_rendering(rendering.clone()));
}

/// A pass that is suspended resolves too, which the one that resumes it then repeats.
pub fn vkCmdEndRendering(buffer: &Obj<CommandBuffer>) {
    buffer.record(|executor| executor.end_rendering());
}
