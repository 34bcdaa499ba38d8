//! Secondary command buffers. Their streams become part of the primary's, since the hardware has too few levels of calls.

use super::CommandBuffer;
use super::attachments::Drawing;
use super::output::Mark;
use super::recorder::Recorder;
use crate::icd::error::{Error, Result, Void};
use crate::icd::host_memory::try_push;
use crate::icd::{App, Obj};
use crate::resource::render_pass::{Formats, Locations};
use ash::vk;
use neep_hw::write::Caches;

fn inherited_drawing(inherited: &App<vk::CommandBufferInheritanceInfo>) -> Option<Drawing> {
    if let Some(pass) = inherited.pass() {
        return pass.subpasses.get(inherited.subpass as usize).map(Drawing::of_subpass);
    }
    let it = inherited.next::<vk::CommandBufferInheritanceRenderingInfo>()?;
    let formats = Formats::new(it.colors().iter().copied(), it.depth_attachment_format, it.stencil_attachment_format);
    let formats = Formats { locations: Locations::chained_to(inherited), ..formats };
    Some(Drawing { formats, samples: it.rasterization_samples.as_raw(), view_mask: it.view_mask })
}

impl Recorder {
    pub(super) fn inherit(&mut self, info: &App<vk::CommandBufferBeginInfo>) -> Result {
        self.dirty = Caches::ALL;
        self.statistics_queries =
            info.inheritance().is_some_and(|inherited| !inherited.pipeline_statistics.is_empty()).into();
        if info.flags.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE) {
            let unknown = || Error::invalid("the command buffer continues a render pass, but does not say which");
            self.drawing = Some(info.inheritance().and_then(inherited_drawing).ok_or_else(unknown)?);
        }
        Ok(())
    }

    fn execute(&mut self, secondary: &CommandBuffer) -> Result {
        let recorded = secondary.recorded()?;
        recorded.steps.iter().try_for_each(|step| self.out.add_step(step.clone()))?;
        self.contents.draws = self.contents.draws.saturating_add(recorded.contents.draws);
        self.contents.needs_sysmem |= recorded.contents.needs_sysmem;
        self.contents.reads_targets |= recorded.contents.reads_targets;
        for &flag in &recorded.contents.ended_queries {
            try_push(&mut self.contents.ended_queries, flag)?;
        }
        self.out.mark(Mark::Secondary(recorded));
        self.dirty = Caches::ALL;
        self.graphics.forget();
        self.table_contents.clear();
        Ok(())
    }
}

pub fn vkCmdExecuteCommands(buffer: &Obj<CommandBuffer>, _count: u32, secondaries: &[&Obj<CommandBuffer>]) -> Void {
    if secondaries.iter().any(|secondary| secondary.raw() == buffer.raw()) {
        return Err(Error::invalid("a command buffer executes itself"));
    }
    buffer.record(|recorder| secondaries.iter().try_for_each(|secondary| recorder.execute(secondary)))
}
