//! Deferred operations, and the host commands that would take them. Nothing is ever deferred.

use super::AccelerationStructure;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::icd::{Allocator, App, Ins, Obj, Out, Owned, create};
use crate::pipeline::Pipeline;
use ash::vk;

pub struct DeferredOperation;

pub fn vkCreateDeferredOperationKHR(_: &Obj<Device>, _: Allocator, out: Out<vk::DeferredOperationKHR>) -> Result {
    create(out, DeferredOperation)
}

pub fn vkDestroyDeferredOperationKHR(_: &Obj<Device>, _: Option<Owned<DeferredOperation>>, _: Allocator) {}

pub fn vkGetDeferredOperationMaxConcurrencyKHR(_: &Obj<Device>, _: &Obj<DeferredOperation>) -> u32 {
    0
}

pub fn vkGetDeferredOperationResultKHR(_: &Obj<Device>, _: &Obj<DeferredOperation>) -> Result {
    Ok(())
}

pub fn vkDeferredOperationJoinKHR(_: &Obj<Device>, _: &Obj<DeferredOperation>) -> Result {
    Ok(())
}

// The features that these need are not offered. An application may look them up but not call them.

fn refuse() -> Result {
    Err(Error::new(vk::Result::ERROR_FEATURE_NOT_PRESENT, "the device lacks the feature that this command needs"))
}

pub fn vkBuildAccelerationStructuresKHR(
    _: &Obj<Device>,
    _: Option<&Obj<DeferredOperation>>,
    _count: u32,
    _: &[App<vk::AccelerationStructureBuildGeometryInfoKHR>],
    _: &[Ins<vk::AccelerationStructureBuildRangeInfoKHR>],
) -> Result {
    refuse()
}

pub fn vkCopyAccelerationStructureKHR(
    _: &Obj<Device>,
    _: Option<&Obj<DeferredOperation>>,
    _: &App<vk::CopyAccelerationStructureInfoKHR>,
) -> Result {
    refuse()
}

pub fn vkCopyAccelerationStructureToMemoryKHR(
    _: &Obj<Device>,
    _: Option<&Obj<DeferredOperation>>,
    _: &App<vk::CopyAccelerationStructureToMemoryInfoKHR>,
) -> Result {
    refuse()
}

pub fn vkCopyMemoryToAccelerationStructureKHR(
    _: &Obj<Device>,
    _: Option<&Obj<DeferredOperation>>,
    _: &App<vk::CopyMemoryToAccelerationStructureInfoKHR>,
) -> Result {
    refuse()
}

pub fn vkWriteAccelerationStructuresPropertiesKHR(
    _: &Obj<Device>,
    _count: u32,
    _: &[&Obj<AccelerationStructure>],
    _: vk::QueryType,
    _size: usize,
    _: &mut [u8],
    _: usize,
) -> Result {
    refuse()
}

pub fn vkGetRayTracingCaptureReplayShaderGroupHandlesKHR(
    _: &Obj<Device>,
    _: &Obj<Pipeline>,
    _: u32,
    _: u32,
    _size: usize,
    _: &mut [u8],
) -> Result {
    refuse()
}
