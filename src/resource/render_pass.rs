//! Render passes and framebuffers.

use crate::device::Device;
use crate::icd::error::Result;
use crate::icd::host_memory::{try_collect, try_push};
use crate::icd::{Allocator, App, Obj, Out, Owned, Shared, create, object};
use crate::resource::image::view::ImageView;
use ash::vk;

pub struct Attachment {
    /// The aspects whose load operation is a clear.
    pub cleared: vk::ImageAspectFlags,
}

/// Attachments by index; `None` is unused.
#[derive(Default)]
pub struct Subpass {
    pub view_mask: u32,
    inputs: Vec<Option<usize>>,
    pub colors: Vec<Option<usize>>,
    /// Empty, or one for each colour.
    pub resolves: Vec<Option<usize>>,
    pub depth_stencil: Option<usize>,
    pub depth_stencil_resolve: Option<usize>,
    pub depth_resolve_mode: vk::ResolveModeFlags,
    pub stencil_resolve_mode: vk::ResolveModeFlags,
    /// The samples that single-sampled attachments are rendered with.
    pub render_samples: Option<u32>,
    /// The attachments that this subpass is the first to use, each with the views for which it is.
    pub first_uses: Vec<(usize, u32)>,
}

pub struct RenderPass {
    pub attachments: Vec<Attachment>,
    pub subpasses: Vec<Subpass>,
}

object!(RenderPass = vk::RenderPass);

pub struct Framebuffer {
    /// Empty if the views come with each render pass.
    pub views: Vec<Shared<ImageView>>,
    pub layers: u32,
}

object!(Framebuffer = vk::Framebuffer);

fn used(attachment: u32) -> Option<usize> {
    (attachment != vk::ATTACHMENT_UNUSED).then_some(attachment as usize)
}

impl Attachment {
    fn new(load: vk::AttachmentLoadOp, stencil_load: vk::AttachmentLoadOp) -> Self {
        use vk::ImageAspectFlags as Aspect;
        let when_clear = |op, aspects| if op == vk::AttachmentLoadOp::CLEAR { aspects } else { Aspect::empty() };
        let cleared = when_clear(load, Aspect::COLOR | Aspect::DEPTH) | when_clear(stencil_load, Aspect::STENCIL);
        Self { cleared }
    }
}

impl RenderPass {
    fn new(attachments: Vec<Attachment>, mut subpasses: Vec<Subpass>) -> Result<Self> {
        let mut views_used = try_collect(attachments.iter().map(|_| None))?;
        for subpass in &mut subpasses {
            let depth = [subpass.depth_stencil, subpass.depth_stencil_resolve];
            let references = [&subpass.inputs[..], &subpass.colors, &subpass.resolves, &depth].into_iter().flatten();
            for &index in references.flatten() {
                let before: Option<u32> = views_used[index];
                let new_views = subpass.view_mask & !before.unwrap_or(0);
                if before.is_none() || new_views != 0 {
                    try_push(&mut subpass.first_uses, (index, new_views))?;
                }
                views_used[index] = Some(before.unwrap_or(0) | new_views);
            }
        }
        Ok(Self { attachments, subpasses })
    }
}

/// The members that both versions of the API's structures share.
macro_rules! attachments {
    ($info:expr) => {
        try_collect($info.descriptions().iter().map(|it| Attachment::new(it.load_op, it.stencil_load_op)))?
    };
}

macro_rules! subpass {
    ($pass:expr) => {
        Subpass {
            inputs: $pass.inputs().iter().map(|reference| used(reference.attachment)).collect(),
            colors: $pass.colors().iter().map(|reference| used(reference.attachment)).collect(),
            resolves: $pass.resolves().iter().map(|reference| used(reference.attachment)).collect(),
            depth_stencil: $pass.depth_stencil().and_then(|reference| used(reference.attachment)),
            ..Subpass::default()
        }
    };
}

pub fn vkCreateRenderPass(
    _: &Device,
    info: &App<vk::RenderPassCreateInfo>,
    _: Allocator,
    out: Out<vk::RenderPass>,
) -> Result {
    let masks = info.next::<vk::RenderPassMultiviewCreateInfo>().map_or(&[][..], |multiview| multiview.masks());
    let subpasses = info.passes().iter().enumerate();
    let subpasses =
        subpasses.map(|(index, pass)| Subpass { view_mask: masks.get(index).copied().unwrap_or(0), ..subpass!(pass) });
    create(out, RenderPass::new(attachments!(info), try_collect(subpasses)?)?)
}

pub fn vkCreateRenderPass2(
    _: &Device,
    info: &App<vk::RenderPassCreateInfo2>,
    _: Allocator,
    out: Out<vk::RenderPass>,
) -> Result {
    let subpasses = info.passes().iter().map(|pass| {
        let mut subpass = Subpass { view_mask: pass.view_mask, render_samples: render_samples(pass), ..subpass!(pass) };
        if let Some(resolve) = pass.next::<vk::SubpassDescriptionDepthStencilResolve>() {
            subpass.depth_stencil_resolve = resolve.target().and_then(|reference| used(reference.attachment));
            subpass.depth_resolve_mode = resolve.depth_resolve_mode;
            subpass.stencil_resolve_mode = resolve.stencil_resolve_mode;
        }
        subpass
    });
    create(out, RenderPass::new(attachments!(info), try_collect(subpasses)?)?)
}

/// The sample count of `VK_EXT_multisampled_render_to_single_sampled`, if the chain turns it on.
pub fn render_samples(head: &App<impl vk::TaggedStructure>) -> Option<u32> {
    let info = head.next::<vk::MultisampledRenderToSingleSampledInfoEXT>()?;
    (info.multisampled_render_to_single_sampled_enable != vk::FALSE).then_some(info.rasterization_samples.as_raw())
}

pub fn vkDestroyRenderPass(_: &Device, _: Option<Owned<RenderPass>>, _: Allocator) {}

pub fn vkGetRenderAreaGranularity(_: &Device, _: &Obj<RenderPass>, out: Out<vk::Extent2D>) {
    out.write(vk::Extent2D { width: 1, height: 1 });
}

pub fn vkCreateFramebuffer(
    _: &Device,
    info: &App<vk::FramebufferCreateInfo>,
    _: Allocator,
    out: Out<vk::Framebuffer>,
) -> Result {
    let views = if info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS) { &[] } else { info.views() };
    create(out, Framebuffer { views: try_collect(views.iter().map(|view| view.share()))?, layers: info.layers })
}

pub fn vkDestroyFramebuffer(_: &Device, _: Option<Owned<Framebuffer>>, _: Allocator) {}
