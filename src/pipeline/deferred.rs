//! Deferred operations, and the host commands that would take them. Nothing is ever deferred.

use super::Pipeline;
use crate::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::{Allocator, App, Obj, Out, Owned, PerGeometry, create, object};
use crate::resource::acceleration_structure::AccelerationStructure;
use ash::vk;

pub struct DeferredOperation;

object!(DeferredOperation = vk::DeferredOperationKHR);

pub fn vkCreateDeferredOperationKHR(_: &Device, _: Allocator, out: Out<vk::DeferredOperationKHR>) -> Result {
    create(out, DeferredOperation)
}

pub fn vkDestroyDeferredOperationKHR(_: &Device, _: Option<Owned<DeferredOperation>>, _: Allocator) {}

pub fn vkGetDeferredOperationMaxConcurrencyKHR(_: &Device, _: &Obj<DeferredOperation>) -> u32 {
    0
}

pub fn vkGetDeferredOperationResultKHR(_: &Device, _: &Obj<DeferredOperation>) -> Result {
    Ok(())
}

pub fn vkDeferredOperationJoinKHR(_: &Device, _: &Obj<DeferredOperation>) -> Result {
    Ok(())
}

// The features that these need are not offered. An application may look them up but not call them.

fn refuse() -> Result {
    Err(Error::new(vk::Result::ERROR_FEATURE_NOT_PRESENT, "the device lacks the feature that this command needs"))
}

pub fn vkBuildAccelerationStructuresKHR(
    _: &Device,
    _: Option<&Obj<DeferredOperation>>,
    _count: u32,
    _infos: &[App<vk::AccelerationStructureBuildGeometryInfoKHR>],
    _ranges: PerGeometry<vk::AccelerationStructureBuildRangeInfoKHR>,
) -> Result {
    refuse()
}

pub fn vkCopyAccelerationStructureKHR(
    _: &Device,
    _: Option<&Obj<DeferredOperation>>,
    _: &App<vk::CopyAccelerationStructureInfoKHR>,
) -> Result {
    refuse()
}

pub fn vkCopyAccelerationStructureToMemoryKHR(
    _: &Device,
    _: Option<&Obj<DeferredOperation>>,
    _: &App<vk::CopyAccelerationStructureToMemoryInfoKHR>,
) -> Result {
    refuse()
}

pub fn vkCopyMemoryToAccelerationStructureKHR(
    _: &Device,
    _: Option<&Obj<DeferredOperation>>,
    _: &App<vk::CopyMemoryToAccelerationStructureInfoKHR>,
) -> Result {
    refuse()
}

pub fn vkWriteAccelerationStructuresPropertiesKHR(
    _: &Device,
    _count: u32,
    _structures: &[&Obj<AccelerationStructure>],
    _: vk::QueryType,
    _size: usize,
    _data: &mut [u8],
    _: usize,
) -> Result {
    refuse()
}

pub fn vkGetRayTracingCaptureReplayShaderGroupHandlesKHR(
    _: &Device,
    _: &Obj<Pipeline>,
    _: u32,
    _: u32,
    _size: usize,
    _data: &mut [u8],
) -> Result {
    refuse()
}
