//! What is being drawn to: the attachments of a subpass or of a dynamic render pass, and their area.

use crate::icd::Shared;
use crate::resource::image::part::Part;
use crate::resource::image::view::ImageView;
use crate::resource::render_pass::RenderPass;
use ash::vk;
use neep_gpu::Allocation;
use neep_hw::blit::{Region, Resolve};
use neep_hw::draw::Rect;
use std::sync::Arc;

/// One aspect of an image that is drawn to.
#[derive(Clone)]
pub struct Attachment {
    pub part: Part,
    /// Where its samples go at the end.
    pub resolve: Option<(Part, Resolve)>,
    /// The memory of `part`, if it stands in for an image that has only one sample.
    pub stand_in: Option<Arc<Allocation>>,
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

/// What `vkCmdBeginRenderPass` was given.
pub struct PassInstance {
    pub pass: Shared<RenderPass>,
    pub views: Vec<Shared<ImageView>>,
    pub clear_values: Vec<[u32; 4]>,
    pub area: Rect,
    pub layers: u32,
}

/// The part of a rectangle that is not left of or above the origin.
pub fn rect(vk::Rect2D { offset, extent }: vk::Rect2D) -> Rect {
    let end = |start: i32, size: u32| size.saturating_add_signed(start);
    Rect {
        min: [offset.x, offset.y].map(|start| start.max(0) as u32),
        max: [end(offset.x, extent.width), end(offset.y, extent.height)],
    }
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
        Self { part, resolve: target.zip(mode), stand_in: None }
    }
}

impl Rendering {
    pub fn regions(&self) -> impl Iterator<Item = Region> + use<> {
        regions(self.area, self.view_mask, 0..self.layers)
    }

    pub fn attachments(&mut self) -> impl Iterator<Item = &mut Attachment> {
        self.colors.iter_mut().chain([&mut self.depth, &mut self.stencil]).flatten()
    }
}
