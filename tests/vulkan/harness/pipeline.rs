//! Compute pipelines, and what any pipeline says about its code.

use super::{Bindings, Gpu, Resource, Shader};
use ash::vk::{self, PipelineCreateFlags as Flags};
use std::collections::HashMap;

/// Lets [`Gpu::executables`] look at a pipeline.
pub(super) const CAPTURE: Flags =
    Flags::from_raw(Flags::CAPTURE_STATISTICS_KHR.as_raw() | Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR.as_raw());

#[derive(Clone)]
pub struct Compute {
    pub shader: Shader,
    pub bindings: Bindings,
    pub flags: Flags,
    pub cache: vk::PipelineCache,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Executable {
    pub name: String,
    pub wave_size: u32,
    pub statistics: HashMap<String, u64>,
    pub assembly: String,
    /// The internal representations before the assembly, by name.
    pub earlier: HashMap<String, String>,
}

impl Compute {
    pub fn new(shader: &Shader, bindings: &Bindings) -> Self {
        Self {
            shader: shader.clone(),
            bindings: bindings.clone(),
            flags: Flags::empty(),
            cache: vk::PipelineCache::null(),
        }
    }

    pub fn inspectable(self) -> Self {
        Self { flags: self.flags | CAPTURE, ..self }
    }

    /// Lends its create-info.
    pub fn with_info<T>(&self, gpu: &Gpu, create: impl FnOnce(vk::ComputePipelineCreateInfo) -> T) -> T {
        gpu.with_stages(std::slice::from_ref(&self.shader), |stages| {
            create(
                vk::ComputePipelineCreateInfo::default()
                    .flags(self.flags)
                    .stage(stages[0])
                    .layout(self.bindings.layout),
            )
        })
    }

    pub fn try_create(&self, gpu: &Gpu) -> Result<vk::Pipeline, vk::Result> {
        self.with_info(gpu, |info| {
            gpu.own_pipeline(unsafe { gpu.device.create_compute_pipelines(self.cache, &[info], None) })
        })
    }

    #[track_caller]
    pub fn create(&self, gpu: &Gpu) -> vk::Pipeline {
        gpu.check(self.try_create(gpu))
    }

    pub fn record(&self, gpu: &Gpu, commands: vk::CommandBuffer, pipeline: vk::Pipeline, [x, y, z]: [u32; 3]) {
        self.bindings.record(gpu, commands, vk::PipelineBindPoint::COMPUTE);
        unsafe {
            gpu.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            gpu.device.cmd_dispatch(commands, x, y, z);
        }
    }

    pub fn try_run(&self, gpu: &Gpu, groups: [u32; 3]) -> Result<vk::Pipeline, vk::Result> {
        let pipeline = self.try_create(gpu)?;
        gpu.try_submit(|commands| self.record(gpu, commands, pipeline, groups)).map(|()| pipeline)
    }

    #[track_caller]
    pub fn run(&self, gpu: &Gpu, groups: [u32; 3]) -> vk::Pipeline {
        gpu.check(self.try_run(gpu, groups))
    }
}

impl Gpu {
    /// Runs one workgroup with `data` as the storage buffer at binding 0 and `others` after it, and reads the data back.
    #[track_caller]
    pub fn compute<T: bytemuck::Pod>(&self, shader: &Shader, data: &[T], others: &[Resource]) -> Vec<T> {
        let buffer = self.buffer(data);
        Compute::new(shader, &self.bind(&[&[Resource::Storage(buffer)], others].concat())).run(self, [1; 3]);
        buffer.read()
    }

    /// As [`Gpu::compute`], with and without optimisation. Both must leave the same words.
    #[track_caller]
    pub fn compute_both_ways(&self, shader: &Shader, data: &[u32], others: &[Resource]) -> Vec<u32> {
        let [optimized, plain] = [Flags::empty(), Flags::DISABLE_OPTIMIZATION].map(|flags| {
            let buffer = self.buffer(data);
            let bindings = self.bind(&[&[Resource::Storage(buffer)], others].concat());
            Compute { flags, ..Compute::new(shader, &bindings) }.run(self, [1; 3]);
            buffer.read()
        });
        assert_eq!(optimized, plain);
        optimized
    }

    /// What a compute shader with one storage buffer becomes.
    #[track_caller]
    pub fn executable(&self, shader: &Shader) -> Executable {
        let bindings = self.bind(&[Resource::Storage(self.buffer(&[0u32]))]);
        self.executables(Compute::new(shader, &bindings).inspectable().create(self)).remove(0)
    }

    /// Keeps the one pipeline of a call.
    pub fn own_pipeline(
        &self,
        created: Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
    ) -> Result<vk::Pipeline, vk::Result> {
        let pipeline = created.map_err(|(_, code)| code)?[0];
        Ok(self.own(Ok(pipeline), ash::Device::destroy_pipeline))
    }

    pub fn cache(&self, data: &[u8]) -> vk::PipelineCache {
        let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
        self.own(unsafe { self.device.create_pipeline_cache(&info, None) }, ash::Device::destroy_pipeline_cache)
    }

    pub fn cache_data(&self, cache: vk::PipelineCache) -> Vec<u8> {
        self.check(unsafe { self.device.get_pipeline_cache_data(cache) })
    }

    /// Of each executable. The pipeline must capture them.
    pub fn statistics(&self, pipeline: vk::Pipeline) -> Vec<HashMap<String, u64>> {
        let api = ash::khr::pipeline_executable_properties::Device::new(&self.instance, &self.device);
        let all = unsafe { api.get_pipeline_executable_properties(&vk::PipelineInfoKHR::default().pipeline(pipeline)) };
        let read = |index| unsafe {
            let which = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
            let statistics = api.get_pipeline_executable_statistics(&which).unwrap();
            statistics.iter().map(|it| (it.name_as_c_str().unwrap().to_string_lossy().into(), it.value.u64)).collect()
        };
        (0..all.unwrap().len() as u32).map(read).collect()
    }

    /// The pipeline must be `inspectable`.
    pub fn executables(&self, pipeline: vk::Pipeline) -> Vec<Executable> {
        let statistics = self.statistics(pipeline);
        let api = ash::khr::pipeline_executable_properties::Device::new(&self.instance, &self.device);
        let all = unsafe { api.get_pipeline_executable_properties(&vk::PipelineInfoKHR::default().pipeline(pipeline)) };
        let describe = |(index, properties): (u32, vk::PipelineExecutablePropertiesKHR)| unsafe {
            let which = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
            let mut texts = api.get_pipeline_executable_internal_representations(&which).unwrap();
            let mut rooms: Vec<_> = texts.iter().map(|text| vec![0u8; text.data_size]).collect();
            texts.iter_mut().zip(&mut rooms).for_each(|(text, room)| text.p_data = room.as_mut_ptr().cast());
            let fill = api.fp().get_pipeline_executable_internal_representations_khr;
            fill(self.device.handle(), &which, &mut (rooms.len() as u32), texts.as_mut_ptr()).result().unwrap();
            let mut texts = texts.iter().zip(rooms).map(|(text, room)| {
                let content = std::ffi::CString::from_vec_with_nul(room).unwrap().into_string().unwrap();
                (text.name_as_c_str().unwrap().to_string_lossy().into(), content)
            });
            Executable {
                name: properties.name_as_c_str().unwrap().to_string_lossy().into(),
                wave_size: properties.subgroup_size,
                statistics: statistics[index as usize].clone(),
                assembly: texts.next_back().unwrap().1,
                earlier: texts.collect(),
            }
        };
        (0..).zip(all.unwrap()).map(describe).collect()
    }
}
