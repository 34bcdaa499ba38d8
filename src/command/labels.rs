//! The application's names for regions of a command buffer, which errors repeat.

use super::CommandBuffer;
use crate::icd::host_memory::try_push;
use crate::icd::{App, Obj};
use ash::vk;

pub fn vkCmdBeginDebugUtilsLabelEXT(buffer: &Obj<CommandBuffer>, label: &App<vk::DebugUtilsLabelEXT>) {
    let name = label.name().to_label();
    buffer.record(move |executor| try_push(&mut executor.regions, name.clone()));
}

pub fn vkCmdEndDebugUtilsLabelEXT(buffer: &Obj<CommandBuffer>) {
    buffer.set(|executor| drop(executor.regions.pop()));
}

/// It is for layers and capture tools.
pub fn vkCmdInsertDebugUtilsLabelEXT(_: &Obj<CommandBuffer>, _: &App<vk::DebugUtilsLabelEXT>) {}
