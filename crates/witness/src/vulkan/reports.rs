//! What a driver tells of a pipeline, through `VK_KHR_pipeline_executable_properties`.

use anyhow::{Context, Result};
use ash::vk;

use super::{Pipeline, Rig};

impl Rig {
    fn executables(&self, pipeline: &Pipeline) -> Result<Vec<(String, vk::PipelineExecutableInfoKHR<'static>)>> {
        let info = vk::PipelineInfoKHR::default().pipeline(pipeline.handle);
        // SAFETY: the pipeline is live.
        let all = unsafe { self.device.reports.get_pipeline_executable_properties(&info)? };
        let which = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline.handle);
        let mut executables = Vec::new();
        for (index, properties) in (0..).zip(all) {
            let name = properties.name_as_c_str()?.to_str()?;
            executables.push((name.to_owned(), which.executable_index(index)));
        }
        Ok(executables)
    }

    /// The issue slots that Neep's model has executed of a pipeline that captures statistics.
    pub fn executed_slots(&self, pipeline: &Pipeline) -> Result<u64> {
        let slots = |(_, which): &(String, _)| {
            // SAFETY: the executable exists, and Neep's statistics are all of 64 bits.
            unsafe {
                let all = self.device.reports.get_pipeline_executable_statistics(which)?;
                let found = all.iter().find(|it| it.name_as_c_str() == Ok(c"Executed slots"));
                Ok(found.context("the driver does not count executed slots")?.value.u64)
            }
        };
        self.executables(pipeline)?.iter().map(slots).sum()
    }

    /// Each executable's name and assembly, for a pipeline that captures them.
    pub fn listings(&self, pipeline: &Pipeline) -> Result<Vec<(String, String)>> {
        let api = &self.device.reports;
        let listing = |(name, which): (String, _)| {
            // SAFETY: the executable exists, and the last text gets a buffer of the size that it asks for.
            unsafe {
                let mut texts = api.get_pipeline_executable_internal_representations(&which)?;
                let mut count = texts.len() as u32;
                let mut bytes = vec![0u8; texts.last().map_or(0, |last| last.data_size)];
                if let Some(last) = texts.last_mut() {
                    last.p_data = bytes.as_mut_ptr().cast();
                }
                let fill = api.fp().get_pipeline_executable_internal_representations_khr;
                fill(api.device(), &which, &mut count, texts.as_mut_ptr()).result()?;
                Ok((name, String::from_utf8(bytes)?.trim_end_matches('\0').to_owned()))
            }
        };
        self.executables(pipeline)?.into_iter().map(listing).collect()
    }
}
