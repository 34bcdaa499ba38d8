//! The attachments that are being drawn to, and dynamic rendering.
//!
//! The model has no tile memory: draws go straight to the images. So a load is nothing unless it clears, and a store
//! is nothing at all.

use super::CommandBuffer;
use super::executor::Executor;
use crate::device::allocate;
use crate::error::Result;
use crate::graphics::rect;
use crate::icd::{App, Obj, clear_bits};
use crate::image::part::Part;
use crate::render_pass::render_samples;
use ash::vk::{self, ImageAspectFlags as Aspects};
use neep_gpu::Allocation;
use neep_hw::blit::{BlitSource, Region, Resolve};
use neep_hw::descriptor::Filter;
use neep_hw::draw::Rect;
use neep_hw::image::ImageLayout;
use std::sync::Arc;

/// One aspect of an image that is drawn to.
#[derive(Clone)]
pub struct Attachment {
    pub part: Part,
    /// Where its samples go at the end.
    resolve: Option<(Part, Resolve)>,
    /// The memory of `part`, if it stands in for an image that has only one sample.
    _samples: Option<Arc<Allocation>>,
}

/// A subpass, or a dynamic render pass.
#[derive(Clone)]
pub struct Rendering {
    pub area: Rect,
    pub layers: u32,
    pub view_mask: u32,
    /// The samples that single-sampled attachments are rendered with.
    pub samples: Option<u32>,
    pub colors: Vec<Option<Attachment>>,
    pub depth: Option<Attachment>,
    pub stencil: Option<Attachment>,
}

/// The layers of `area` that a command touches: those of the views, or without multiview `layers`.
pub fn regions(area: Rect, view_mask: u32, layers: std::ops::Range<u32>) -> impl Iterator<Item = Region> {
    let views = (0..u32::BITS).filter(move |view| view_mask >> view & 1 != 0).map(|view| view..view + 1);
    views.chain((view_mask == 0).then_some(layers)).map(move |layers| Region {
        origin: [area.min[0], area.min[1], layers.start],
        extent: [area.max[0] - area.min[0], area.max[1] - area.min[1], layers.len() as u32],
    })
}

/// `None` is no resolve.
pub fn resolve_mode(mode: vk::ResolveModeFlags) -> Option<Resolve> {
    match mode {
        vk::ResolveModeFlags::SAMPLE_ZERO => Some(Resolve::FirstSample),
        vk::ResolveModeFlags::AVERAGE => Some(Resolve::Average),
        vk::ResolveModeFlags::MIN => Some(Resolve::Min),
        vk::ResolveModeFlags::MAX => Some(Resolve::Max),
        _ => None,
    }
}

impl Attachment {
    /// Without `target`, `mode` applies if the part is rendered with more samples than it has.
    pub fn new(part: Part, target: Option<Part>, mode: Option<Resolve>) -> Self {
        let target = target.or((part.surface.samples == 1).then_some(part));
        Self { part, resolve: target.zip(mode), _samples: None }
    }
}

impl Rendering {
    fn regions(&self) -> impl Iterator<Item = Region> + use<> {
        regions(self.area, self.view_mask, 0..self.layers)
    }

    fn attachments(&mut self) -> impl Iterator<Item = &mut Attachment> {
        self.colors.iter_mut().chain([&mut self.depth, &mut self.stencil]).flatten()
    }
}

impl Executor<'_> {
    pub(super) fn begin_rendering(&mut self, mut rendering: Rendering) -> Result {
        let (samples, regions) = (rendering.samples.unwrap_or(1), rendering.regions().collect::<Vec<_>>());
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
        attachment._samples = Some(Arc::new(memory));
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
                let (source, target) = (attachment.part.stencil_first(), target.stencil_first());
                // A packed stencil is read as red, but still lies in the last byte.
                let source = BlitSource::Resolved { surface: source.surface, origin: region.origin, mode };
                self.blit(&target.write(source, region))?;
            }
        }
        Ok(())
    }
}

pub fn vkCmdBeginRendering(buffer: &Obj<CommandBuffer>, info: &App<vk::RenderingInfo>) {
    let (area, resumes) = (rect(info.render_area), info.flags.contains(vk::RenderingFlags::RESUMING));
    let mut clears = Vec::new();
    let mut attach = |given: &App<vk::RenderingAttachmentInfo>, aspect: Aspects| {
        let part = given.view()?.attachment(aspect)?;
        if given.load_op == vk::AttachmentLoadOp::CLEAR && !resumes {
            let regions = regions(area, info.view_mask, 0..info.layer_count);
            clears.extend(regions.map(|region| part.clear(clear_bits(&given.clear_value), region)));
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
    super::copy::record_blits(buffer, clears);
    buffer.record(move |executor| executor.begin_rendering(rendering.clone()));
}

/// A pass that is suspended resolves too, which the one that resumes it then repeats.
pub fn vkCmdEndRendering(buffer: &Obj<CommandBuffer>) {
    buffer.record(|executor| executor.end_rendering());
}
