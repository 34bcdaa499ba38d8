//! Dynamic state.

use super::CommandBuffer;
use crate::icd::{App, Obj};
use crate::pipeline::state::{State, StencilOps, VertexAttribute, muted_colors};
use ash::vk;
use neep_hw::draw::DepthBias;

fn set(buffer: &CommandBuffer, change: impl Fn(&mut State) + Send + Sync + 'static) {
    buffer.set(move |executor| change(&mut executor.graphics.state));
}

/// Sets the facings in `faces` of a pair.
fn set_faces<T: Copy + Send + Sync + 'static>(
    buffer: &CommandBuffer,
    faces: vk::StencilFaceFlags,
    pair: fn(&mut State) -> &mut [T; 2],
    value: T,
) {
    set(buffer, move |state| {
        let facings = pair(state).iter_mut().zip([vk::StencilFaceFlags::FRONT, vk::StencilFaceFlags::BACK]);
        facings.filter(|(_, facing)| faces.contains(*facing)).for_each(|(side, _)| *side = value);
    });
}

/// Sets the elements of an array from `first` on.
fn set_elements<T: Copy + Send + Sync + 'static>(
    buffer: &CommandBuffer,
    array: fn(&mut State) -> &mut [T],
    first: u32,
    values: Vec<T>,
) {
    set(buffer, move |state| array(state)[first as usize..][..values.len()].copy_from_slice(&values));
}

fn copies<T: Copy>(items: &[App<T>]) -> Vec<T> {
    items.iter().map(|item| **item).collect()
}

pub fn vkCmdSetViewport(buffer: &Obj<CommandBuffer>, first: u32, _count: u32, viewports: &[App<vk::Viewport>]) {
    set_elements(buffer, |state| &mut state.viewports, first, copies(viewports));
}

pub fn vkCmdSetViewportWithCount(buffer: &Obj<CommandBuffer>, count: u32, viewports: &[App<vk::Viewport>]) {
    set(buffer, move |state| state.viewport_count = count);
    vkCmdSetViewport(buffer, 0, count, viewports);
}

pub fn vkCmdSetScissor(buffer: &Obj<CommandBuffer>, first: u32, _count: u32, scissors: &[App<vk::Rect2D>]) {
    set_elements(buffer, |state| &mut state.scissors, first, copies(scissors));
}

pub fn vkCmdSetScissorWithCount(buffer: &Obj<CommandBuffer>, count: u32, scissors: &[App<vk::Rect2D>]) {
    vkCmdSetScissor(buffer, 0, count, scissors);
}

pub fn vkCmdSetVertexInputEXT(
    buffer: &Obj<CommandBuffer>,
    _binding_count: u32,
    bindings: &[App<vk::VertexInputBindingDescription2EXT>],
    _attribute_count: u32,
    attributes: &[App<vk::VertexInputAttributeDescription2EXT>],
) {
    let attributes = attributes.iter().map(|attribute| {
        let vk::VertexInputAttributeDescription2EXT { location, binding, format, offset, .. } = **attribute;
        let stepping =
            bindings.iter().find(|it| it.binding == binding && it.input_rate == vk::VertexInputRate::INSTANCE);
        VertexAttribute { location, binding, format, offset, divisor: stepping.map(|it| it.divisor) }
    });
    let attributes: Vec<_> = attributes.collect();
    let strides: Vec<_> = bindings.iter().map(|binding| (binding.binding as usize, binding.stride)).collect();
    set(buffer, move |state| {
        state.attributes.clone_from(&attributes);
        strides.iter().for_each(|&(binding, stride)| state.strides[binding] = stride);
    });
}

pub fn vkCmdSetPrimitiveTopology(buffer: &Obj<CommandBuffer>, topology: vk::PrimitiveTopology) {
    set(buffer, move |state| state.topology = topology);
}

pub fn vkCmdSetPrimitiveRestartEnable(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.primitive_restart = enable != vk::FALSE);
}

pub fn vkCmdSetPatchControlPointsEXT(buffer: &Obj<CommandBuffer>, points: u32) {
    set(buffer, move |state| state.patch_points = points);
}

pub fn vkCmdSetRasterizerDiscardEnable(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.discard = enable != vk::FALSE);
}

pub fn vkCmdSetCullMode(buffer: &Obj<CommandBuffer>, mode: vk::CullModeFlags) {
    set(buffer, move |state| state.cull_mode = mode);
}

pub fn vkCmdSetFrontFace(buffer: &Obj<CommandBuffer>, face: vk::FrontFace) {
    set(buffer, move |state| state.front_face = face);
}

pub fn vkCmdSetLineWidth(buffer: &Obj<CommandBuffer>, width: f32) {
    set(buffer, move |state| state.line_width = width);
}

/// The device has no stippled lines, so no pipeline can read the pattern.
pub fn vkCmdSetLineStippleKHR(_: &Obj<CommandBuffer>, _factor: u32, _pattern: u16) {}

pub fn vkCmdSetDepthBiasEnable(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.depth_bias_enabled = enable != vk::FALSE);
}

pub fn vkCmdSetDepthBias(buffer: &Obj<CommandBuffer>, constant: f32, clamp: f32, slope: f32) {
    set(buffer, move |state| state.depth_bias = DepthBias { constant, slope, clamp });
}

pub fn vkCmdSetDepthTestEnable(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.depth_test = enable != vk::FALSE);
}

pub fn vkCmdSetDepthWriteEnable(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.depth_write = enable != vk::FALSE);
}

pub fn vkCmdSetDepthCompareOp(buffer: &Obj<CommandBuffer>, compare: vk::CompareOp) {
    set(buffer, move |state| state.depth_compare = compare);
}

pub fn vkCmdSetDepthBoundsTestEnable(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.depth_bounds_test = enable != vk::FALSE);
}

pub fn vkCmdSetDepthBounds(buffer: &Obj<CommandBuffer>, least: f32, most: f32) {
    set(buffer, move |state| state.depth_bounds = [least, most]);
}

pub fn vkCmdSetStencilTestEnable(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.stencil_test = enable != vk::FALSE);
}

pub fn vkCmdSetStencilOp(
    buffer: &Obj<CommandBuffer>,
    faces: vk::StencilFaceFlags,
    fail: vk::StencilOp,
    pass: vk::StencilOp,
    depth_fail: vk::StencilOp,
    compare: vk::CompareOp,
) {
    set_faces(buffer, faces, |state| &mut state.stencil_ops, StencilOps { fail, pass, depth_fail, compare });
}

pub fn vkCmdSetStencilCompareMask(buffer: &Obj<CommandBuffer>, faces: vk::StencilFaceFlags, mask: u32) {
    set_faces(buffer, faces, |state| &mut state.stencil_compare_mask, mask);
}

pub fn vkCmdSetStencilWriteMask(buffer: &Obj<CommandBuffer>, faces: vk::StencilFaceFlags, mask: u32) {
    set_faces(buffer, faces, |state| &mut state.stencil_write_mask, mask);
}

pub fn vkCmdSetStencilReference(buffer: &Obj<CommandBuffer>, faces: vk::StencilFaceFlags, reference: u32) {
    set_faces(buffer, faces, |state| &mut state.stencil_reference, reference);
}

pub fn vkCmdSetBlendConstants(buffer: &Obj<CommandBuffer>, constant: &App<[f32; 4]>) {
    let constant = **constant;
    set(buffer, move |state| state.blend_constant = constant);
}

pub fn vkCmdSetLogicOpEXT(buffer: &Obj<CommandBuffer>, op: vk::LogicOp) {
    set(buffer, move |state| state.logic_op = op);
}

pub fn vkCmdSetColorWriteEnableEXT(buffer: &Obj<CommandBuffer>, _count: u32, enables: &[u32]) {
    let muted = muted_colors(enables);
    set(buffer, move |state| state.muted_colors = muted);
}

pub fn vkCmdSetTessellationDomainOriginEXT(buffer: &Obj<CommandBuffer>, origin: vk::TessellationDomainOrigin) {
    set(buffer, move |state| state.lower_left_domain = origin == vk::TessellationDomainOrigin::LOWER_LEFT);
}

pub fn vkCmdSetRasterizationStreamEXT(buffer: &Obj<CommandBuffer>, stream: u32) {
    set(buffer, move |state| state.rasterized_stream = stream);
}

pub fn vkCmdSetPolygonModeEXT(buffer: &Obj<CommandBuffer>, mode: vk::PolygonMode) {
    set(buffer, move |state| state.polygon_mode = mode);
}

pub fn vkCmdSetProvokingVertexModeEXT(buffer: &Obj<CommandBuffer>, mode: vk::ProvokingVertexModeEXT) {
    set(buffer, move |state| state.provoking_last = mode == vk::ProvokingVertexModeEXT::LAST_VERTEX);
}

pub fn vkCmdSetLineRasterizationModeEXT(buffer: &Obj<CommandBuffer>, mode: vk::LineRasterizationModeKHR) {
    set(buffer, move |state| state.bresenham_lines = mode == vk::LineRasterizationModeKHR::BRESENHAM);
}

pub fn vkCmdSetDepthClampEnableEXT(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.depth_clamp = enable != vk::FALSE);
}

pub fn vkCmdSetDepthClipNegativeOneToOneEXT(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.depth_negative_one = enable != vk::FALSE);
}

pub fn vkCmdSetAlphaToCoverageEnableEXT(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.alpha_to_coverage = enable != vk::FALSE);
}

pub fn vkCmdSetAlphaToOneEnableEXT(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.alpha_to_one = enable != vk::FALSE);
}

pub fn vkCmdSetLogicOpEnableEXT(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.logic_op_enabled = enable != vk::FALSE);
}

pub fn vkCmdSetDepthClipEnableEXT(buffer: &Obj<CommandBuffer>, enable: u32) {
    set(buffer, move |state| state.depth_clip = Some(enable != vk::FALSE));
}

pub fn vkCmdSetRasterizationSamplesEXT(buffer: &Obj<CommandBuffer>, samples: vk::SampleCountFlags) {
    set(buffer, move |state| state.samples = samples.as_raw());
}

pub fn vkCmdSetSampleMaskEXT(buffer: &Obj<CommandBuffer>, _: vk::SampleCountFlags, mask: &App<u32>) {
    let mask = **mask;
    set(buffer, move |state| state.sample_mask = mask);
}

pub fn vkCmdSetColorBlendEnableEXT(buffer: &Obj<CommandBuffer>, first: u32, _count: u32, enables: &[u32]) {
    let enables = enables.iter().map(|&enable| enable != vk::FALSE);
    set_elements(buffer, |state| &mut state.blend_enabled, first, enables.collect());
}

pub fn vkCmdSetColorBlendEquationEXT(
    buffer: &Obj<CommandBuffer>,
    first: u32,
    _count: u32,
    equations: &[App<vk::ColorBlendEquationEXT>],
) {
    set_elements(buffer, |state| &mut state.blend_equations, first, copies(equations));
}

pub fn vkCmdSetColorWriteMaskEXT(
    buffer: &Obj<CommandBuffer>,
    first: u32,
    _count: u32,
    masks: &[vk::ColorComponentFlags],
) {
    set_elements(buffer, |state| &mut state.write_masks, first, masks.to_vec());
}
