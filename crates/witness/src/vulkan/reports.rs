//! What a driver tells of a pipeline, through `VK_KHR_pipeline_executable_properties`.

use anyhow::{Context, Result};
use ash::vk;

use super::{Pipeline, Rig};

impl Rig {
    fn executables(&self, pipeline: &Pipeline) -> Result<Vec<vk::PipelineExecutableInfoKHR<'static>>> {
        let info = vk::PipelineInfoKHR::default().pipeline(pipeline.handle);
        // SAFETY: the pipeline is live.
        let all = unsafe { self.device.reports.get_pipeline_executable_properties(&info)? };
        let which = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline.handle);
        Ok((0..all.len() as u32).map(|index| which.executable_index(index)).collect())
    }

    /// The issue slots that Neep's model has executed of a pipeline that captures statistics.
    pub fn executed_slots(&self, pipeline: &Pipeline) -> Result<u64> {
        let slots = |which| {
            // SAFETY: the executable exists, and Neep's statistics are all of 64 bits.
            unsafe {
                let all = self.device.reports.get_pipeline_executable_statistics(which)?;
                let found = all.iter().find(|it| it.name_as_c_str() == Ok(c"Executed slots"));
                Ok(found.context("the driver does not count executed slots")?.value.u64)
            }
        };
        self.executables(pipeline)?.iter().map(slots).sum()
    }
}
