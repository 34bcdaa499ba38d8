//! Launches of rays, as dispatches of the pipeline's compute shader.

use super::read;
use crate::command::CommandBuffer;
use crate::command::bind_point::BindPoint;
use crate::command::executor::Executor;
use crate::icd::error::{Error, Result};
use crate::icd::{App, Obj};
use ash::vk;
use memoffset::offset_of;
use neep_compiler::Parameter;

/// A workgroup traces 2^6 rays.
const WORKGROUP_LOG2: u32 = 6;

/// A shader binding table.
#[derive(Clone, Copy)]
struct Table {
    /// 0 if it is not given.
    address: u64,
    stride: u64,
}

/// In the order of `ShaderTable`.
type Tables = [Table; 4];

impl Executor<'_> {
    fn trace(&self, tables: Tables, size: [u32; 3]) -> Result {
        if size.contains(&0) {
            return Ok(());
        }
        let pipeline = self.bind_points[BindPoint::RAY_TRACING].pipeline()?;
        let rays = pipeline.rays()?;
        let stack = if rays.has_dynamic_stack { self.ray_stack_bytes } else { pipeline.default_stack()? };
        pipeline
            .check_stack(self.device.settings.gpu, stack)
            .map_err(|error| Error::lost(error.message).about(pipeline))?;
        // A table that is not given has a record with no shaders, for every index.
        let absent = Table { address: self.scratch.empty_record(), stride: 0 };
        let tables = tables.map(|table| if table.address == 0 { absent } else { table });
        // The tile is square, unless the launch is too narrow or too low.
        let [width_log2, height_log2] = [0, 1].map(|axis| size[axis].next_power_of_two().ilog2());
        let across = (WORKGROUP_LOG2 - height_log2.min(WORKGROUP_LOG2 / 2)).min(width_log2);
        let groups = [size[0].div_ceil(1 << across), size[1].div_ceil(1 << (WORKGROUP_LOG2 - across)), size[2]];
        let stack_base = pipeline.stages().next().map_or(0, |stage| stage.shader.footprint.private_bytes);
        let parameters = |parameter| match parameter {
            Parameter::LaunchSize(axis) => size[usize::from(axis)],
            Parameter::TileWidthLog2 => across,
            Parameter::RayFlags => rays.flags,
            Parameter::StackBase => stack_base,
            Parameter::TableAddress(table, high) => (tables[table as usize].address >> (32 * high)) as u32,
            Parameter::TableStride(table) => tables[table as usize].stride as u32,
            _ => 0,
        };
        self.dispatch(BindPoint::RAY_TRACING, groups, stack, &parameters).map(drop)
    }
}

fn tables(regions: [&App<vk::StridedDeviceAddressRegionKHR>; 4]) -> Tables {
    regions.map(|region| Table { address: region.device_address, stride: region.stride })
}

pub fn vkCmdTraceRaysKHR(
    buffer: &Obj<CommandBuffer>,
    generation: &App<vk::StridedDeviceAddressRegionKHR>,
    miss: &App<vk::StridedDeviceAddressRegionKHR>,
    hit: &App<vk::StridedDeviceAddressRegionKHR>,
    callable: &App<vk::StridedDeviceAddressRegionKHR>,
    width: u32,
    height: u32,
    depth: u32,
) {
    let tables = tables([generation, miss, hit, callable]);
    buffer.record(move |executor| executor.trace(tables, [width, height, depth]));
}

pub fn vkCmdTraceRaysIndirectKHR(
    buffer: &Obj<CommandBuffer>,
    generation: &App<vk::StridedDeviceAddressRegionKHR>,
    miss: &App<vk::StridedDeviceAddressRegionKHR>,
    hit: &App<vk::StridedDeviceAddressRegionKHR>,
    callable: &App<vk::StridedDeviceAddressRegionKHR>,
    address: u64,
) {
    let tables = tables([generation, miss, hit, callable]);
    buffer.record(move |executor| executor.trace(tables, executor.memory().load_dwords(address)?));
}

pub fn vkCmdTraceRaysIndirect2KHR(buffer: &Obj<CommandBuffer>, address: u64) {
    buffer.record(move |executor| {
        use vk::TraceRaysIndirectCommand2KHR as Launch;
        let memory = executor.memory();
        let member = |offset: usize| read::<u64>(&memory, address + offset as u64);
        let generation = Table { address: member(offset_of!(Launch, raygen_shader_record_address))?, stride: 0 };
        let miss = Table {
            address: member(offset_of!(Launch, miss_shader_binding_table_address))?,
            stride: member(offset_of!(Launch, miss_shader_binding_table_stride))?,
        };
        let hit = Table {
            address: member(offset_of!(Launch, hit_shader_binding_table_address))?,
            stride: member(offset_of!(Launch, hit_shader_binding_table_stride))?,
        };
        let callable = Table {
            address: member(offset_of!(Launch, callable_shader_binding_table_address))?,
            stride: member(offset_of!(Launch, callable_shader_binding_table_stride))?,
        };
        let size = memory.load_dwords(address + offset_of!(Launch, width) as u64)?;
        executor.trace([generation, miss, hit, callable], size)
    });
}

pub fn vkCmdSetRayTracingPipelineStackSizeKHR(buffer: &Obj<CommandBuffer>, bytes: u32) {
    buffer.set(move |executor| executor.ray_stack_bytes = bytes);
}
