//! Render-pass objects. Each subpass runs as a dynamic render pass would.

use super::CommandBuffer;
use super::attachments::{Attachment, PassInstance, Rendering, rect, regions, resolve_mode};
use super::executor::Executor;
use crate::icd::error::{Done, Error, Result, Void};
use crate::icd::host_memory::try_collect;
use crate::icd::{App, Obj};
use ash::vk::{self, ImageAspectFlags as Aspects};
use neep_hw::blit::Resolve;
use std::sync::Arc;

impl Executor<'_> {
    fn begin_subpass(&mut self, instance: Arc<PassInstance>, index: usize) -> Result {
        let PassInstance { pass, views, clear_values, area, layers } = &*instance;
        let subpass =
            pass.subpasses.get(index).ok_or_else(|| Error::invalid("the render pass has no more subpasses"))?;
        for &(attachment, view_mask) in &subpass.first_uses {
            let aspects = [Aspects::COLOR, Aspects::DEPTH, Aspects::STENCIL].into_iter();
            let cleared = aspects.filter(|&aspect| pass.attachments[attachment].cleared.contains(aspect));
            for part in cleared.filter_map(|aspect| views[attachment].attachment(aspect)) {
                for region in regions(*area, view_mask, 0..*layers) {
                    self.blit(&part.clear(clear_values[attachment], region))?;
                }
            }
        }

        let part = |attachment: Option<usize>, aspect| views[attachment?].attachment(aspect);
        let color = |(slot, &attachment): (usize, &Option<usize>)| {
            let target = part(subpass.resolves.get(slot).copied().flatten(), Aspects::COLOR);
            Some(Attachment::new(part(attachment, Aspects::COLOR)?, target, Some(Resolve::Average)))
        };
        let depth_stencil = |aspect, mode| {
            let target = part(subpass.depth_stencil_resolve, aspect);
            Some(Attachment::new(part(subpass.depth_stencil, aspect)?, target, resolve_mode(mode)))
        };
        self.begin_rendering(Rendering {
            area: *area,
            layers: *layers,
            view_mask: subpass.view_mask,
            samples: subpass.render_samples,
            colors: subpass.colors.iter().enumerate().map(color).collect(),
            depth: depth_stencil(Aspects::DEPTH, subpass.depth_resolve_mode),
            stencil: depth_stencil(Aspects::STENCIL, subpass.stencil_resolve_mode),
        })?;
        self.graphics.subpass = Some((instance, index));
        Ok(())
    }

    fn end_subpass(&mut self) -> Result<(Arc<PassInstance>, usize)> {
        self.end_rendering()?;
        self.graphics.subpass.take().ok_or_else(|| Error::invalid("a subpass ends, but no render pass has begun"))
    }
}

fn begin(buffer: &CommandBuffer, info: &App<vk::RenderPassBeginInfo>) -> Void {
    let framebuffer = info.target();
    let views = match info.next::<vk::RenderPassAttachmentBeginInfo>() {
        Some(given) if framebuffer.views.is_empty() => try_collect(given.views().iter().map(|view| view.share()))?,
        _ => try_collect(framebuffer.views.iter().cloned())?,
    };
    // The array may be anything if no attachment is cleared.
    let clears = info.pass().attachments.iter().rposition(|attachment| !attachment.cleared.is_empty());
    let clear_values = info.clears().iter().take(clears.map_or(0, |last| last + 1));
    let instance = Arc::new(PassInstance {
        pass: info.pass().share(),
        views,
        clear_values: try_collect(clear_values.map(|value| value.clear_bits()))?,
        area: rect(info.render_area),
        layers: framebuffer.layers,
    });
    buffer.record(move |executor| executor.begin_subpass(instance.clone(), 0));
    Ok(Done)
}

fn next(buffer: &CommandBuffer) {
    buffer.record(|executor| {
        let (instance, index) = executor.end_subpass()?;
        executor.begin_subpass(instance, index + 1)
    });
}

pub fn vkCmdBeginRenderPass(
    buffer: &Obj<CommandBuffer>,
    info: &App<vk::RenderPassBeginInfo>,
    _: vk::SubpassContents,
) -> Void {
    begin(buffer, info)
}

pub fn vkCmdBeginRenderPass2(
    buffer: &Obj<CommandBuffer>,
    info: &App<vk::RenderPassBeginInfo>,
    _: &App<vk::SubpassBeginInfo>,
) -> Void {
    begin(buffer, info)
}

pub fn vkCmdNextSubpass(buffer: &Obj<CommandBuffer>, _: vk::SubpassContents) {
    next(buffer);
}

pub fn vkCmdNextSubpass2(buffer: &Obj<CommandBuffer>, _: &App<vk::SubpassBeginInfo>, _: &App<vk::SubpassEndInfo>) {
    next(buffer);
}

pub fn vkCmdEndRenderPass(buffer: &Obj<CommandBuffer>) {
    buffer.record(|executor| executor.end_subpass().map(drop));
}

pub fn vkCmdEndRenderPass2(buffer: &Obj<CommandBuffer>, _: &App<vk::SubpassEndInfo>) {
    vkCmdEndRenderPass(buffer);
}
