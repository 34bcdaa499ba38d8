//! The fixed-function state of the API: what a pipeline fixes, and what a command buffer has in force.

use super::groups::Groups;
use super::intake::Intake;
use crate::device::format::Format;
use crate::device::limits::{
    MAX_COLOR_ATTACHMENTS, MAX_VERTEX_ATTRIBUTES, MAX_VERTEX_BINDINGS, MAX_VIEWPORTS, SAMPLE_COUNTS,
};
use crate::icd::App;
use crate::icd::error::{Error, Result};
use crate::resource::render_pass::{Formats, Locations};
use ash::vk::{self, DynamicState as Dynamic, GraphicsPipelineLibraryFlagsEXT as Parts, ImageAspectFlags as Aspects};
use neep_hw::draw::SampleLocations;

/// One vertex attribute, with what its binding says about stepping.
#[derive(Clone, Copy)]
pub struct VertexAttribute {
    pub location: u32,
    pub binding: u32,
    pub format: vk::Format,
    pub offset: u32,
    /// The instances that share an element. `None` steps with the vertex.
    pub divisor: Option<u32>,
}

/// The operations of one facing's stencil test.
#[derive(Clone, Copy, Default)]
pub struct StencilOps {
    pub fail: vk::StencilOp,
    pub pass: vk::StencilOp,
    pub depth_fail: vk::StencilOp,
    pub compare: vk::CompareOp,
}

/// Declares the state: `field: Type => the groups that depend on it`.
macro_rules! states {
    ($($(#[$doc:meta])* $field:ident: $kind:ty => $($group:ident)|+,)*) => {
        /// The state in force. Pairs are for the front and the back.
        #[derive(Clone, Default)]
        pub struct State {
            $($(#[$doc])* pub $field: $kind,)*
        }

        /// For each field of [`State`], the groups that must be written again when it changes.
        pub struct Readers {
            $(pub $field: Groups,)*
        }

        pub const READERS: Readers = Readers { $($field: Groups::from_bits_retain($(Groups::$group.bits())|+),)* };

        /// The part of [`State`] that a pipeline sets. The rest is dynamic, or belongs to another library.
        #[derive(Clone, Default)]
        struct Settings {
            $($field: Option<$kind>,)*
        }

        impl Settings {
            fn merge(&mut self, other: &Settings) {
                $(if other.$field.is_some() {
                    self.$field.clone_from(&other.$field);
                })*
            }

            #[inline]
            fn apply(&self, groups: Groups, state: &mut State) {
                $(if groups.intersects(READERS.$field) && let Some(value) = &self.$field {
                    state.$field.clone_from(value);
                })*
            }

            /// The groups that depend on something that it leaves open.
            fn incomplete(&self) -> Groups {
                let mut groups = Groups::empty();
                $(if self.$field.is_none() {
                    groups |= READERS.$field;
                })*
                groups
            }
        }
    };
}

states! {
    attributes: Vec<VertexAttribute> => VERTEX_INPUT,
    strides: [u32; MAX_VERTEX_BINDINGS] => VERTEX_INPUT,
    topology: vk::PrimitiveTopology => DRAW | SAMPLES,
    primitive_restart: bool => DRAW,

    /// Follows from the shaders.
    intake: Intake => DRAW,
    patch_points: u32 => DRAW | CONSTS,
    lower_left_domain: bool => RASTER,
    viewport_count: u32 => VIEWPORTS | SCISSORS,
    viewports: [vk::Viewport; MAX_VIEWPORTS] => VIEWPORTS,
    scissors: [vk::Rect2D; MAX_VIEWPORTS] => SCISSORS,
    /// Positions are in pixels, as those of the driver's own rectangles are.
    in_pixels: bool => RASTER,
    depth_negative_one: bool => VIEWPORTS | RASTER,
    discard: bool => RASTER,
    rasterized_stream: u32 => RASTER,
    polygon_mode: vk::PolygonMode => RASTER | SAMPLES,
    cull_mode: vk::CullModeFlags => RASTER,
    front_face: vk::FrontFace => RASTER,
    provoking_last: bool => DRAW,
    depth_clamp: bool => VIEWPORTS | RASTER | DEPTH_STENCIL,
    /// `None` clips unless depth is clamped.
    depth_clip: Option<bool> => RASTER,
    depth_bias_enabled: bool => RASTER,
    depth_bias: neep_hw::draw::DepthBias => RASTER,
    line_width: f32 => RASTER,
    bresenham_lines: bool => RASTER | SAMPLES,

    formats: Formats => DEPTH_STENCIL | BLEND,
    /// The aspects of the attachments that shaders also read as textures.
    feedback_loop: Aspects => DRAW | DEPTH_STENCIL,
    /// The fragment shader may read any attachment of a dynamic render pass as an input.
    reads_locally: bool => DRAW | DEPTH_STENCIL,
    samples: u32 => SAMPLES,
    sample_locations_enabled: bool => SAMPLES,
    sample_locations: SampleLocations => SAMPLES,
    sample_mask: u32 => BLEND,
    alpha_to_coverage: bool => DEPTH_STENCIL | BLEND,
    alpha_to_one: bool => BLEND,
    depth_test: bool => DEPTH_STENCIL,
    depth_write: bool => DEPTH_STENCIL,
    depth_compare: vk::CompareOp => DEPTH_STENCIL,
    depth_bounds_test: bool => DEPTH_STENCIL,
    depth_bounds: [f32; 2] => DEPTH_STENCIL,
    stencil_test: bool => DEPTH_STENCIL,
    stencil_ops: [StencilOps; 2] => DEPTH_STENCIL,
    stencil_compare_mask: [u32; 2] => DEPTH_STENCIL,
    stencil_write_mask: [u32; 2] => DEPTH_STENCIL,
    stencil_reference: [u32; 2] => DEPTH_STENCIL,

    blend_enabled: [bool; MAX_COLOR_ATTACHMENTS] => BLEND,
    blend_equations: [vk::ColorBlendEquationEXT; MAX_COLOR_ATTACHMENTS] => BLEND,
    write_masks: [vk::ColorComponentFlags; MAX_COLOR_ATTACHMENTS] => BLEND,
    blend_constant: [f32; 4] => BLEND,
    logic_op_enabled: bool => BLEND,
    logic_op: vk::LogicOp => BLEND,
    /// A bit for each colour attachment that is not written.
    muted_colors: u32 => BLEND,
}

/// The state that a pipeline, or a library with some parts of one, fixes.
#[derive(Clone, Default)]
pub struct FixedState {
    settings: Settings,
    /// The views that are drawn; 0 without multiview.
    pub view_mask: u32,
    /// The fragment shader runs for each sample.
    pub sample_shading: bool,
}

/// A pipeline's create-info, read with regard to its dynamic state.
struct Reader<'a> {
    info: &'a App<vk::GraphicsPipelineCreateInfo<'a>>,
    dynamic: &'a [Dynamic],
}

impl FixedState {
    /// Reads the state of `parts`. Members that the specification has the driver ignore may dangle, and are left alone.
    pub fn new(
        info: &App<vk::GraphicsPipelineCreateInfo>,
        flags: vk::PipelineCreateFlags,
        parts: Parts,
    ) -> Result<Self> {
        let reader = Reader { info, dynamic: info.dynamic().map_or(&[], |dynamic| dynamic.states()) };
        let mut fixed = Self::default();
        if parts.contains(Parts::VERTEX_INPUT_INTERFACE) {
            reader.vertex_input(&mut fixed.settings)?;
        }
        if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
            reader.tessellation(&mut fixed.settings);
            reader.rasterization(&mut fixed.settings);
            if fixed.may_rasterize() {
                reader.viewports(&mut fixed.settings);
            }
        }
        if (parts & !Parts::VERTEX_INPUT_INTERFACE).is_empty() {
            return Ok(fixed);
        }

        let subpass = info.pass().and_then(|pass| pass.subpasses.get(info.subpass as usize));
        let rendering = info.next::<vk::PipelineRenderingCreateInfo>();
        fixed.view_mask = subpass.map(|it| it.view_mask).or(rendering.map(|it| it.view_mask)).unwrap_or(0);
        if !fixed.may_rasterize() || !parts.intersects(Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE) {
            return Ok(fixed);
        }
        fixed.sample_shading = reader.multisample(&mut fixed.settings);
        let has_output = parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE);
        let (has_color, has_depth) = match (subpass, rendering) {
            (Some(subpass), _) => (subpass.colors.iter().any(Option::is_some), subpass.depth_stencil.is_some()),
            // The formats belong to the output interface, so a fragment shader alone must assume a depth attachment.
            (None, _) if !has_output => (false, true),
            (None, Some(formats)) => (
                formats.color_attachment_count > 0,
                [formats.depth_attachment_format, formats.stencil_attachment_format] != [vk::Format::UNDEFINED; 2],
            ),
            (None, None) => (false, false),
        };
        if parts.contains(Parts::FRAGMENT_SHADER) {
            let state = if has_depth { info.depth_stencil() } else { None };
            reader.depth_stencil(state.map(|state| &**state), &mut fixed.settings);
            let has_inputs = info.pipeline_layout().is_some_and(|layout| layout.for_shaders.has_inputs);
            fixed.settings.reads_locally = Some(has_inputs && subpass.is_none());
        }
        if has_output {
            let given = |it: &App<vk::PipelineRenderingCreateInfo>| {
                let formats =
                    Formats::new(it.colors().iter().copied(), it.depth_attachment_format, it.stencil_attachment_format);
                Formats { locations: Locations::chained_to(info), ..formats }
            };
            let formats = subpass.map(|subpass| subpass.formats).or_else(|| rendering.map(given));
            fixed.settings.formats = Some(formats.unwrap_or_default());
            fixed.settings.feedback_loop =
                reader.unless(Dynamic::ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT, feedback_loop(flags));
            reader.colors(if has_color { info.color_blend() } else { None }, &mut fixed.settings);
        }
        Ok(fixed)
    }

    /// Shader objects leave all state to the command buffer.
    pub fn of_shader_objects(reads_inputs: bool) -> Self {
        Self { settings: Settings { reads_locally: Some(reads_inputs), ..Settings::default() }, ..Self::default() }
    }

    /// Adds the parts that a library has.
    pub fn merge(&mut self, library: &FixedState) -> Result {
        let own = self.view_mask;
        let other = library.view_mask;
        if own != 0 && other != 0 && own != other {
            return Err(Error::invalid(format!("the pipeline's parts have the view masks {own:#b} and {other:#b}")));
        }
        self.settings.merge(&library.settings);
        self.view_mask |= library.view_mask;
        self.sample_shading |= library.sample_shading;
        Ok(())
    }

    pub fn set_intake(&mut self, intake: Option<Intake>) {
        self.settings.intake = intake;
    }

    /// Checks the state against the shaders and the device. What is dynamic, or another library's, has to wait.
    pub fn check(&self) -> Result {
        let Settings { intake, topology, patch_points, viewport_count, samples, .. } = self.settings;
        if let Some(intake) = intake {
            topology.map_or(Ok(()), |topology| intake.check_topology(topology))?;
            patch_points.map_or(Ok(()), |points| intake.check_patch_points(points))?;
        }
        if let Some(count) = viewport_count.filter(|&count| count as usize > MAX_VIEWPORTS) {
            return Err(Error::invalid(format!("viewportCount is {count}, but the device has {MAX_VIEWPORTS}")));
        }
        if let Some(count) = samples.filter(|count| count & !SAMPLE_COUNTS.as_raw() != 0) {
            return Err(Error::invalid(format!("rasterizationSamples is {count}, but the device has 1, 2 and 4")));
        }
        Ok(())
    }

    /// Rasterisation is not known to be off.
    pub fn may_rasterize(&self) -> bool {
        self.settings.discard != Some(true)
    }

    /// The groups of fixed-function state that nothing dynamic has a part in.
    pub fn complete_groups(&self) -> Groups {
        Groups::STATE - self.settings.incomplete()
    }

    /// Sets what `groups` depend on.
    #[inline]
    pub fn apply(&self, groups: Groups, state: &mut State) {
        self.settings.apply(groups, state);
    }
}

impl State {
    /// Shaders read what is drawn to, in a way that no subpass tells of.
    pub fn reads_targets(&self) -> bool {
        self.reads_locally || !self.feedback_loop.is_empty()
    }
}

fn feedback_loop(flags: vk::PipelineCreateFlags) -> Aspects {
    use vk::PipelineCreateFlags as Flags;
    let when = |flag: Flags, aspects: Aspects| if flags.contains(flag) { aspects } else { Aspects::empty() };
    when(Flags::COLOR_ATTACHMENT_FEEDBACK_LOOP_EXT, Aspects::COLOR)
        | when(Flags::DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP_EXT, Aspects::DEPTH | Aspects::STENCIL)
}

/// The nearest places that the hardware has.
pub fn sample_locations(info: &App<vk::SampleLocationsInfoEXT>) -> SampleLocations {
    padded(info.locations())
        .map(|it: vk::SampleLocationEXT| [it.x, it.y].map(|place| ((16.0 * place).round() as u8).min(15)))
}

/// The first `N` items, and defaults after them.
fn padded<T: Copy + Default, const N: usize>(items: &[App<T>]) -> [T; N] {
    std::array::from_fn(|index| items.get(index).map_or_else(T::default, |item| **item))
}

fn check_vertex_input(input: &App<vk::PipelineVertexInputStateCreateInfo>) -> Result {
    let check_index = |what: &str, index: u32, limit: usize| match (index as usize) < limit {
        true => Ok(()),
        false => Err(Error::invalid(format!("vertex {what} {index} is past the device's {limit}"))),
    };
    for binding in input.bindings() {
        check_index("binding", binding.binding, MAX_VERTEX_BINDINGS)?;
    }
    for attribute in input.attributes() {
        let vk::VertexInputAttributeDescription { location, binding, format, .. } = **attribute;
        check_index("binding", binding, MAX_VERTEX_BINDINGS)?;
        check_index("attribute", location, MAX_VERTEX_ATTRIBUTES)?;
        if Format::of(format).is_none() {
            return Err(Error::invalid(format!("vertex attribute {location} is {format:?}, which the device lacks")));
        }
    }
    Ok(())
}

/// A bit for each attachment whose writes `enables` turns off.
pub fn muted_colors(enables: &[vk::Bool32]) -> u32 {
    enables.iter().rev().fold(0, |bits, &enabled| bits << 1 | u32::from(enabled == vk::FALSE))
}

impl Reader<'_> {
    /// Each of some fifty states asks once, so copies of this search would only miss the cache.
    #[inline(never)]
    fn is_static(&self, state: Dynamic) -> bool {
        !self.dynamic.contains(&state)
    }

    /// `value`, unless `state` is dynamic.
    fn unless<T>(&self, state: Dynamic, value: T) -> Option<T> {
        self.is_static(state).then_some(value)
    }

    fn flag_unless(&self, state: Dynamic, value: vk::Bool32) -> Option<bool> {
        self.unless(state, value != vk::FALSE)
    }

    fn vertex_input(&self, out: &mut Settings) -> Result {
        if let Some(assembly) = self.info.input_assembly() {
            out.topology = self.unless(Dynamic::PRIMITIVE_TOPOLOGY, assembly.topology);
            out.primitive_restart =
                self.flag_unless(Dynamic::PRIMITIVE_RESTART_ENABLE, assembly.primitive_restart_enable);
        } else if self.is_static(Dynamic::PRIMITIVE_TOPOLOGY) {
            return Err(Error::invalid("the pipeline has no pInputAssemblyState, and its topology is not dynamic"));
        }
        if !self.is_static(Dynamic::VERTEX_INPUT_EXT) {
            return Ok(());
        }
        let Some(input) = self.info.vertex_input() else { return Ok(()) };
        check_vertex_input(input)?;
        let mut strides = [0; MAX_VERTEX_BINDINGS];
        let mut divisors = [None; MAX_VERTEX_BINDINGS];
        for binding in input.bindings() {
            strides[binding.binding as usize] = binding.stride;
            divisors[binding.binding as usize] = (binding.input_rate == vk::VertexInputRate::INSTANCE).then_some(1);
        }
        let divisor_state = input.next::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>();
        for given in divisor_state.map_or(&[][..], |state| state.divisors()) {
            let divisor = &mut divisors[given.binding as usize];
            *divisor = divisor.and(Some(given.divisor));
        }
        let attributes = input.attributes().iter().map(|attribute| {
            let vk::VertexInputAttributeDescription { location, binding, format, offset } = **attribute;
            VertexAttribute { location, binding, format, offset, divisor: divisors[binding as usize] }
        });
        out.attributes = Some(attributes.collect());
        out.strides = self.unless(Dynamic::VERTEX_INPUT_BINDING_STRIDE, strides);
        Ok(())
    }

    fn tessellation(&self, out: &mut Settings) {
        let tessellates = self.info.shaders().iter().any(|it| it.stage == vk::ShaderStageFlags::TESSELLATION_CONTROL);
        let state = if tessellates { self.info.tessellation() } else { None };
        let origin = state.and_then(|state| state.next::<vk::PipelineTessellationDomainOriginStateCreateInfo>());
        if tessellates {
            let points = state.map_or(0, |state| state.patch_control_points);
            out.patch_points = self.unless(Dynamic::PATCH_CONTROL_POINTS_EXT, points);
        }
        let lower_left = origin.is_some_and(|origin| origin.domain_origin == vk::TessellationDomainOrigin::LOWER_LEFT);
        out.lower_left_domain = self.unless(Dynamic::TESSELLATION_DOMAIN_ORIGIN_EXT, lower_left);
    }

    fn rasterization(&self, out: &mut Settings) {
        // It may be missing if all its own members are dynamic.
        let given = self.info.rasterization();
        let state = given.map_or_else(Default::default, |state| **state);
        let clip = given.and_then(App::next::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>);
        let stream = given.and_then(App::next::<vk::PipelineRasterizationStateStreamCreateInfoEXT>);
        let provoking = given.and_then(App::next::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>);
        let lines = given.and_then(App::next::<vk::PipelineRasterizationLineStateCreateInfoKHR>);
        let last = provoking.is_some_and(|it| it.provoking_vertex_mode == vk::ProvokingVertexModeEXT::LAST_VERTEX);
        let bresenham = lines.is_some_and(|it| it.line_rasterization_mode == vk::LineRasterizationModeKHR::BRESENHAM);
        let bias = neep_hw::draw::DepthBias {
            constant: state.depth_bias_constant_factor,
            slope: state.depth_bias_slope_factor,
            clamp: state.depth_bias_clamp,
        };
        out.in_pixels = Some(false);
        out.discard = self.flag_unless(Dynamic::RASTERIZER_DISCARD_ENABLE, state.rasterizer_discard_enable);
        out.rasterized_stream =
            self.unless(Dynamic::RASTERIZATION_STREAM_EXT, stream.map_or(0, |stream| stream.rasterization_stream));
        out.polygon_mode = self.unless(Dynamic::POLYGON_MODE_EXT, state.polygon_mode);
        out.cull_mode = self.unless(Dynamic::CULL_MODE, state.cull_mode);
        out.front_face = self.unless(Dynamic::FRONT_FACE, state.front_face);
        out.provoking_last = self.unless(Dynamic::PROVOKING_VERTEX_MODE_EXT, last);
        out.depth_clamp = self.flag_unless(Dynamic::DEPTH_CLAMP_ENABLE_EXT, state.depth_clamp_enable);
        out.depth_clip = self.unless(Dynamic::DEPTH_CLIP_ENABLE_EXT, clip.map(|it| it.depth_clip_enable != vk::FALSE));
        out.depth_bias_enabled = self.flag_unless(Dynamic::DEPTH_BIAS_ENABLE, state.depth_bias_enable);
        out.depth_bias = self.unless(Dynamic::DEPTH_BIAS, bias);
        out.line_width = self.unless(Dynamic::LINE_WIDTH, state.line_width);
        out.bresenham_lines = self.unless(Dynamic::LINE_RASTERIZATION_MODE_EXT, bresenham);
    }

    fn viewports(&self, out: &mut Settings) {
        let state = self.info.viewport();
        let control = state.and_then(|state| state.next::<vk::PipelineViewportDepthClipControlCreateInfoEXT>());
        let negative_one = control.map_or(vk::FALSE, |control| control.negative_one_to_one);
        out.depth_negative_one = self.flag_unless(Dynamic::DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT, negative_one);
        let Some(state) = state else { return };
        out.viewport_count = self.unless(Dynamic::VIEWPORT_WITH_COUNT, state.viewport_count);
        if self.is_static(Dynamic::VIEWPORT) && self.is_static(Dynamic::VIEWPORT_WITH_COUNT) {
            out.viewports = Some(padded(state.transforms()));
        }
        if self.is_static(Dynamic::SCISSOR) && self.is_static(Dynamic::SCISSOR_WITH_COUNT) {
            out.scissors = Some(padded(state.rectangles()));
        }
    }

    /// Says whether sample shading is on.
    fn multisample(&self, out: &mut Settings) -> bool {
        let given = self.info.multisample().and_then(App::next::<vk::PipelineSampleLocationsStateCreateInfoEXT>);
        let enable = given.map_or(vk::FALSE, |it| it.sample_locations_enable);
        out.sample_locations_enabled = self.flag_unless(Dynamic::SAMPLE_LOCATIONS_ENABLE_EXT, enable);
        let in_use = given.filter(|_| out.sample_locations_enabled != Some(false));
        let locations = || in_use.map(|it| sample_locations(it.given())).unwrap_or_default();
        out.sample_locations = self.is_static(Dynamic::SAMPLE_LOCATIONS_EXT).then(locations);
        let Some(state) = self.info.multisample() else {
            out.alpha_to_one = self.unless(Dynamic::ALPHA_TO_ONE_ENABLE_EXT, false);
            return false;
        };
        out.samples = self.unless(Dynamic::RASTERIZATION_SAMPLES_EXT, state.rasterization_samples.as_raw());
        out.sample_mask = self.is_static(Dynamic::SAMPLE_MASK_EXT).then(|| state.mask().map_or(!0, |mask| **mask));
        out.alpha_to_coverage = self.flag_unless(Dynamic::ALPHA_TO_COVERAGE_ENABLE_EXT, state.alpha_to_coverage_enable);
        out.alpha_to_one = self.flag_unless(Dynamic::ALPHA_TO_ONE_ENABLE_EXT, state.alpha_to_one_enable);
        state.sample_shading_enable != vk::FALSE
    }

    fn depth_stencil(&self, state: Option<&vk::PipelineDepthStencilStateCreateInfo>, out: &mut Settings) {
        let state = state.copied().unwrap_or_default();
        let faces = [state.front, state.back];
        let ops = |face: vk::StencilOpState| StencilOps {
            fail: face.fail_op,
            pass: face.pass_op,
            depth_fail: face.depth_fail_op,
            compare: face.compare_op,
        };
        out.depth_test = self.flag_unless(Dynamic::DEPTH_TEST_ENABLE, state.depth_test_enable);
        out.depth_write = self.flag_unless(Dynamic::DEPTH_WRITE_ENABLE, state.depth_write_enable);
        out.depth_compare = self.unless(Dynamic::DEPTH_COMPARE_OP, state.depth_compare_op);
        out.depth_bounds_test = self.flag_unless(Dynamic::DEPTH_BOUNDS_TEST_ENABLE, state.depth_bounds_test_enable);
        out.depth_bounds = self.unless(Dynamic::DEPTH_BOUNDS, [state.min_depth_bounds, state.max_depth_bounds]);
        out.stencil_test = self.flag_unless(Dynamic::STENCIL_TEST_ENABLE, state.stencil_test_enable);
        out.stencil_ops = self.unless(Dynamic::STENCIL_OP, faces.map(ops));
        out.stencil_compare_mask = self.unless(Dynamic::STENCIL_COMPARE_MASK, faces.map(|face| face.compare_mask));
        out.stencil_write_mask = self.unless(Dynamic::STENCIL_WRITE_MASK, faces.map(|face| face.write_mask));
        out.stencil_reference = self.unless(Dynamic::STENCIL_REFERENCE, faces.map(|face| face.reference));
    }

    fn colors(&self, state: Option<&App<vk::PipelineColorBlendStateCreateInfo>>, out: &mut Settings) {
        let members =
            [Dynamic::COLOR_BLEND_ENABLE_EXT, Dynamic::COLOR_BLEND_EQUATION_EXT, Dynamic::COLOR_WRITE_MASK_EXT];
        let read = state.filter(|_| members.iter().any(|&member| self.is_static(member)));
        let targets: [_; MAX_COLOR_ATTACHMENTS] = padded(read.map_or(&[], |state| state.targets()));
        let equation = |it: vk::PipelineColorBlendAttachmentState| vk::ColorBlendEquationEXT {
            src_color_blend_factor: it.src_color_blend_factor,
            dst_color_blend_factor: it.dst_color_blend_factor,
            color_blend_op: it.color_blend_op,
            src_alpha_blend_factor: it.src_alpha_blend_factor,
            dst_alpha_blend_factor: it.dst_alpha_blend_factor,
            alpha_blend_op: it.alpha_blend_op,
        };
        out.blend_enabled = self.unless(members[0], targets.map(|it| it.blend_enable != vk::FALSE));
        out.blend_equations = self.unless(members[1], targets.map(equation));
        out.write_masks = self.unless(members[2], targets.map(|it| it.color_write_mask));
        out.muted_colors = self.is_static(Dynamic::COLOR_WRITE_ENABLE_EXT).then(|| {
            let writes = state.and_then(App::next::<vk::PipelineColorWriteCreateInfoEXT>);
            writes.map_or(0, |writes| muted_colors(writes.enables()))
        });
        let state = state.map_or_else(Default::default, |state| **state);
        out.blend_constant = self.unless(Dynamic::BLEND_CONSTANTS, state.blend_constants);
        out.logic_op_enabled = self.flag_unless(Dynamic::LOGIC_OP_ENABLE_EXT, state.logic_op_enable);
        out.logic_op = self.unless(Dynamic::LOGIC_OP_EXT, state.logic_op);
    }
}
