//! Acceleration structures, ray-tracing pipelines and their binding tables.

use super::{Bindings, Buffer, Config, Driver, Gpu, Shader, glsl};
use ash::khr;
use ash::vk::{self, BufferUsageFlags as Usage, ShaderStageFlags as Stage};

/// A record of a binding table: the handle, and then up to eight words of data.
const RECORD: usize = 64;

pub enum Geometry<'a> {
    Triangles(&'a [[[f32; 3]; 3]]),
    Boxes(&'a [[[f32; 3]; 2]]),
    Instances(&'a [vk::AccelerationStructureInstanceKHR]),
}

#[derive(Clone, Copy)]
pub struct Structure {
    pub handle: vk::AccelerationStructureKHR,
    pub address: u64,
}

/// The shaders of a group, and the data of its record.
#[derive(Clone)]
pub struct Group(pub Vec<Shader>, pub Vec<f32>);

/// A pipeline with one record for each group, in the table that suits it.
pub struct RayPipeline {
    pub handle: vk::Pipeline,
    tables: [vk::StridedDeviceAddressRegionKHR; 4],
    bindings: Bindings,
}

/// A group of shaders, each as its extension and its GLSL.
pub fn group(shaders: &[(&str, &str)]) -> Group {
    let header = "#version 460\n#extension GL_EXT_ray_tracing : require\n";
    Group(shaders.iter().map(|(stage, source)| glsl(stage, &format!("{header}{source}"))).collect(), Vec::new())
}

impl Structure {
    /// An instance that every ray sees, moved by `offset`.
    pub fn instance(&self, [x, y, z]: [f32; 3], record: u32) -> vk::AccelerationStructureInstanceKHR {
        vk::AccelerationStructureInstanceKHR {
            transform: vk::TransformMatrixKHR { matrix: [1.0, 0.0, 0.0, x, 0.0, 1.0, 0.0, y, 0.0, 0.0, 1.0, z] },
            instance_custom_index_and_mask: vk::Packed24_8::new(100 + record, 0xff),
            instance_shader_binding_table_record_offset_and_flags: vk::Packed24_8::new(record, 0),
            acceleration_structure_reference: vk::AccelerationStructureReferenceKHR { device_handle: self.address },
        }
    }
}

impl Config {
    pub fn for_rays(driver: Driver) -> Self {
        use khr::*;
        let extensions = vec![
            acceleration_structure::NAME,
            deferred_host_operations::NAME,
            ray_query::NAME,
            ray_tracing_pipeline::NAME,
        ];
        Self { driver, extensions, ..Self::default() }
    }
}

impl Gpu {
    pub fn structures(&self) -> khr::acceleration_structure::Device {
        khr::acceleration_structure::Device::new(&self.instance, &self.device)
    }

    pub fn ray_pipelines(&self) -> khr::ray_tracing_pipeline::Device {
        khr::ray_tracing_pipeline::Device::new(&self.instance, &self.device)
    }

    pub fn addressed<T: bytemuck::Pod>(&self, usage: Usage, data: &[T]) -> Buffer {
        self.buffer_for(usage | Usage::SHADER_DEVICE_ADDRESS | Usage::STORAGE_BUFFER, data)
    }

    pub fn empty_structure(&self, ty: vk::AccelerationStructureTypeKHR, size: u64) -> Structure {
        let api = self.structures();
        let storage = self.addressed(Usage::ACCELERATION_STRUCTURE_STORAGE_KHR, &vec![0u8; size as usize]);
        let info = vk::AccelerationStructureCreateInfoKHR::default().buffer(storage.handle).size(size).ty(ty);
        let handle = self.check(unsafe { api.create_acceleration_structure(&info, None) });
        let info = vk::AccelerationStructureDeviceAddressInfoKHR::default().acceleration_structure(handle);
        let address = unsafe { api.get_acceleration_structure_device_address(&info) };
        self.on_release(move |_| unsafe { api.destroy_acceleration_structure(handle, None) });
        Structure { handle, address }
    }

    pub fn structure(&self, geometry: Geometry, is_opaque: bool) -> Structure {
        let upload = |bytes: &[u8]| {
            let buffer =
                self.addressed(Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR, &[bytes, &[0; 4]].concat());
            vk::DeviceOrHostAddressConstKHR { device_address: buffer.address }
        };
        let mut data = vk::AccelerationStructureGeometryDataKHR::default();
        let (kind, count) = match geometry {
            Geometry::Triangles(all) => {
                data.triangles = vk::AccelerationStructureGeometryTrianglesDataKHR::default()
                    .vertex_format(vk::Format::R32G32B32_SFLOAT)
                    .vertex_data(upload(bytemuck::cast_slice(all)))
                    .vertex_stride(12)
                    .max_vertex(3 * all.len() as u32)
                    .index_type(vk::IndexType::NONE_KHR);
                (vk::GeometryTypeKHR::TRIANGLES, all.len())
            }
            Geometry::Boxes(all) => {
                data.aabbs = vk::AccelerationStructureGeometryAabbsDataKHR::default()
                    .data(upload(bytemuck::cast_slice(all)))
                    .stride(24);
                (vk::GeometryTypeKHR::AABBS, all.len())
            }
            Geometry::Instances(all) => {
                let bytes = unsafe { std::slice::from_raw_parts(all.as_ptr().cast(), size_of_val(all)) };
                data.instances = vk::AccelerationStructureGeometryInstancesDataKHR::default().data(upload(bytes));
                (vk::GeometryTypeKHR::INSTANCES, all.len())
            }
        };
        let flags = if is_opaque {
            vk::GeometryFlagsKHR::OPAQUE
        } else {
            vk::GeometryFlagsKHR::NO_DUPLICATE_ANY_HIT_INVOCATION
        };
        let geometries =
            [vk::AccelerationStructureGeometryKHR::default().geometry_type(kind).geometry(data).flags(flags)];
        let ty = match kind {
            vk::GeometryTypeKHR::INSTANCES => vk::AccelerationStructureTypeKHR::TOP_LEVEL,
            _ => vk::AccelerationStructureTypeKHR::BOTTOM_LEVEL,
        };
        let info = vk::AccelerationStructureBuildGeometryInfoKHR::default().ty(ty).geometries(&geometries);
        let info = info.flags(vk::BuildAccelerationStructureFlagsKHR::ALLOW_COMPACTION);
        let api = self.structures();
        let mut sizes = Default::default();
        let on_device = vk::AccelerationStructureBuildTypeKHR::DEVICE;
        unsafe { api.get_acceleration_structure_build_sizes(on_device, &info, &[count as u32], &mut sizes) };
        let structure = self.empty_structure(ty, sizes.acceleration_structure_size);
        let scratch = self.addressed(Usage::empty(), &vec![0u8; sizes.build_scratch_size as usize + 256]).address;
        let info = info
            .dst_acceleration_structure(structure.handle)
            .scratch_data(vk::DeviceOrHostAddressKHR { device_address: scratch.next_multiple_of(256) });
        let range = vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(count as u32);
        self.submit(|commands| unsafe { api.cmd_build_acceleration_structures(commands, &[info], &[&[range]]) });
        structure
    }

    /// With `has_dynamic_stack`, the application sets the size of the stack.
    pub fn ray_pipeline(
        &self,
        groups: &[Group],
        bindings: &Bindings,
        depth: u32,
        has_dynamic_stack: bool,
    ) -> RayPipeline {
        self.check(self.try_ray_pipeline(groups, bindings, depth, has_dynamic_stack))
    }

    pub fn try_ray_pipeline(
        &self,
        groups: &[Group],
        bindings: &Bindings,
        depth: u32,
        has_dynamic_stack: bool,
    ) -> Result<RayPipeline, vk::Result> {
        let mut shaders = Vec::new();
        let mut describe = |Group(members, _): &Group| {
            let find = |stages: Stage| members.iter().position(|shader| stages.contains(shader.stage));
            let index = |stages: Stage| find(stages).map_or(vk::SHADER_UNUSED_KHR, |at| (shaders.len() + at) as u32);
            let general = Stage::RAYGEN_KHR | Stage::MISS_KHR | Stage::CALLABLE_KHR;
            let ty = match (find(general), find(Stage::INTERSECTION_KHR)) {
                (Some(_), _) => vk::RayTracingShaderGroupTypeKHR::GENERAL,
                (_, Some(_)) => vk::RayTracingShaderGroupTypeKHR::PROCEDURAL_HIT_GROUP,
                _ => vk::RayTracingShaderGroupTypeKHR::TRIANGLES_HIT_GROUP,
            };
            let info = vk::RayTracingShaderGroupCreateInfoKHR::default()
                .ty(ty)
                .general_shader(index(general))
                .closest_hit_shader(index(Stage::CLOSEST_HIT_KHR))
                .any_hit_shader(index(Stage::ANY_HIT_KHR))
                .intersection_shader(index(Stage::INTERSECTION_KHR));
            shaders.extend_from_slice(members);
            info
        };
        let (infos, api): (Vec<_>, _) = (groups.iter().map(&mut describe).collect(), self.ray_pipelines());
        let states = [vk::DynamicState::RAY_TRACING_PIPELINE_STACK_SIZE_KHR];
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&states[..has_dynamic_stack.into()]);
        let created = self.with_stages(&shaders, |stages| {
            let info =
                vk::RayTracingPipelineCreateInfoKHR::default().stages(stages).groups(&infos).layout(bindings.layout);
            let info =
                info.max_pipeline_ray_recursion_depth(depth).dynamic_state(&dynamic).flags(super::pipeline::CAPTURE);
            unsafe { api.create_ray_tracing_pipelines(Default::default(), Default::default(), &[info], None) }
        });
        let handle = self.own_pipeline(created)?;
        let handles =
            unsafe { api.get_ray_tracing_shader_group_handles(handle, 0, groups.len() as u32, 32 * groups.len()) };
        let handles = self.check(handles);
        let hit = Stage::CLOSEST_HIT_KHR | Stage::ANY_HIT_KHR | Stage::INTERSECTION_KHR;
        let table = |stages: Stage| {
            let records = groups.iter().zip(handles.chunks(32)).filter(|(group, _)| stages.contains(group.0[0].stage));
            let record = |(group, handle): (&Group, &[u8])| {
                [handle, bytemuck::cast_slice(&group.1), &[0; 32]].concat()[..RECORD].to_vec()
            };
            let bytes: Vec<u8> = records.flat_map(record).collect();
            let device_address =
                if bytes.is_empty() { 0 } else { self.addressed(Usage::SHADER_BINDING_TABLE_KHR, &bytes).address };
            vk::StridedDeviceAddressRegionKHR {
                device_address,
                stride: RECORD.min(bytes.len()) as u64,
                size: bytes.len() as u64,
            }
        };
        let tables = [Stage::RAYGEN_KHR, Stage::MISS_KHR, hit, Stage::CALLABLE_KHR].map(table);
        Ok(RayPipeline { handle, tables, bindings: bindings.clone() })
    }
}

impl RayPipeline {
    pub fn try_trace(&self, gpu: &Gpu, [width, height]: [u32; 2], stack: Option<u64>) -> Result<(), vk::Result> {
        let api = gpu.ray_pipelines();
        let [generation, miss, hit, callable] = &self.tables;
        gpu.try_submit(|commands| unsafe {
            self.bindings.record(gpu, commands, vk::PipelineBindPoint::RAY_TRACING_KHR);
            gpu.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::RAY_TRACING_KHR, self.handle);
            stack.inspect(|&bytes| api.cmd_set_ray_tracing_pipeline_stack_size(commands, bytes as u32));
            api.cmd_trace_rays(commands, generation, miss, hit, callable, width, height, 1);
        })
    }

    #[track_caller]
    pub fn trace(&self, gpu: &Gpu, size: [u32; 2]) {
        gpu.check(self.try_trace(gpu, size, None));
    }
}
