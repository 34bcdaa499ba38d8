//! Turns the API's state into the [`DrawState`] that the model takes.

use super::attachments::{Attachment, rect};
use super::graphics::Graphics;
use crate::device::format::{Format, Kind};
use crate::icd::error::{Error, Result};
use crate::pipeline::state::State;
use ash::vk;
use neep_hw::descriptor::Compare;
use neep_hw::draw::*;
use neep_hw::image::Surface;

/// The entry of a table that is in the order of Vulkan's numbers.
fn numbered<T: Copy>(table: &[T], number: i32, what: &str) -> Result<T> {
    table.get(number as usize).copied().ok_or_else(|| Error::invalid(format!("the device has no {what} {number}")))
}

fn surface(attachment: &Option<Attachment>) -> Option<Surface> {
    attachment.as_ref().map(|attachment| attachment.part.surface)
}

impl Graphics {
    /// The hardware's state for draws with the state that is in force. The caller fills in what is drawn.
    pub fn draw_state(&self, factor_address: u64) -> Result<DrawState> {
        let state = &self.state;
        let rendering = self.rendering()?;
        // Pipeline creation could not check what is dynamic.
        state.intake.check_topology(state.topology)?;
        state.intake.check_patch_points(state.patch_points)?;
        let [depth, stencil] = [&rendering.depth, &rendering.stencil].map(surface);
        Ok(DrawState {
            call: DrawCall { topology: state.hardware_topology()?, ..DrawCall::default() },
            attributes: self.attributes()?,
            tessellation: Tessellation { factor_address, lower_left: state.lower_left_domain, subdraw_patches: None },
            viewports: (0..state.viewport_count as usize).map(|index| state.viewport(index)).collect(),
            raster: Raster { window: rendering.area, layers: rendering.layers, ..state.raster()? },
            multisample: Multisample {
                samples: state.samples,
                mask: state.sample_mask,
                alpha_to_coverage: state.alpha_to_coverage,
                alpha_to_one: state.alpha_to_one,
            },
            depth_stencil: DepthStencil { depth, stencil, ..state.depth_stencil()? },
            colors: state.colors(&rendering.colors)?,
            view_mask: rendering.view_mask,
            feedback: self.feedback,
        })
    }

    fn attributes(&self) -> Result<Vec<Attribute>> {
        let attributes = self.state.attributes.iter().map(|attribute| {
            let format = Format::required(attribute.format)?;
            Ok(Attribute {
                location: attribute.location as u8,
                buffer: self.vertex_buffers[attribute.binding as usize],
                offset: attribute.offset,
                stride: self.state.strides[attribute.binding as usize],
                encoding: format.encoding,
                scaled: format.kind == Kind::Scaled,
                divisor: attribute.divisor,
            })
        });
        attributes.collect()
    }
}

impl State {
    fn hardware_topology(&self) -> Result<Topology> {
        use Topology::*;
        let topologies = [
            Points,
            Lines,
            LineStrip,
            Triangles,
            TriangleStrip,
            TriangleFan,
            LinesWithAdjacency,
            LineStripWithAdjacency,
            TrianglesWithAdjacency,
            TriangleStripWithAdjacency,
            Patches(self.patch_points),
        ];
        numbered(&topologies, self.topology.as_raw(), "topology")
    }

    fn viewport(&self, index: usize) -> Viewport {
        let vk::Viewport { x, y, width, height, min_depth, max_depth } = self.viewports[index];
        let (depth_scale, depth_offset) = if self.depth_negative_one {
            (0.5 * (max_depth - min_depth), 0.5 * (max_depth + min_depth))
        } else {
            (max_depth - min_depth, min_depth)
        };
        Viewport {
            scale: [0.5 * width, 0.5 * height, depth_scale],
            offset: [x + 0.5 * width, y + 0.5 * height, depth_offset],
            depth_range: [min_depth, max_depth],
            scissor: rect(self.scissors[index]),
        }
    }

    fn raster(&self) -> Result<Raster> {
        let modes = [PolygonMode::Fill, PolygonMode::Line, PolygonMode::Point];
        Ok(Raster {
            discard: self.discard,
            stream: self.rasterized_stream as u8,
            polygon_mode: numbered(&modes, self.polygon_mode.as_raw(), "polygon mode")?,
            cull_front: self.cull_mode.contains(vk::CullModeFlags::FRONT),
            cull_back: self.cull_mode.contains(vk::CullModeFlags::BACK),
            front_clockwise: self.front_face == vk::FrontFace::CLOCKWISE,
            provoking_last: self.provoking_last,
            depth_clip: self.depth_clip.unwrap_or(!self.depth_clamp),
            depth_clamp: self.depth_clamp,
            depth_negative_one: self.depth_negative_one,
            depth_bias: self.depth_bias_enabled.then_some(self.depth_bias),
            line_width: self.line_width,
            bresenham_lines: self.bresenham_lines,
            ..Raster::default()
        })
    }

    /// The tests, without their surfaces. The operands of a test that is off may hold anything.
    fn depth_stencil(&self) -> Result<DepthStencil> {
        let compare = |op: vk::CompareOp| numbered(&Compare::ALL, op.as_raw(), "comparison");
        let face = |side: usize| -> Result<StencilFace> {
            let ops = self.stencil_ops[side];
            let op = |op: vk::StencilOp| numbered(StencilOp::ALL, op.as_raw(), "stencil operation");
            Ok(StencilFace {
                compare: compare(ops.compare)?,
                fail: op(ops.fail)?,
                depth_fail: op(ops.depth_fail)?,
                pass: op(ops.pass)?,
                reference: self.stencil_reference[side] as u8,
                compare_mask: self.stencil_compare_mask[side] as u8,
                write_mask: self.stencil_write_mask[side] as u8,
            })
        };
        Ok(DepthStencil {
            depth_test: self.depth_test.then(|| compare(self.depth_compare)).transpose()?,
            depth_write: self.depth_write,
            depth_bounds: self.depth_bounds_test.then_some(self.depth_bounds),
            stencil_test: if self.stencil_test { Some([face(0)?, face(1)?]) } else { None },
            ..DepthStencil::default()
        })
    }

    fn colors(&self, attachments: &[Option<Attachment>]) -> Result<Colors> {
        let equation = |source: vk::BlendFactor, target: vk::BlendFactor, op: vk::BlendOp| -> Result<BlendEquation> {
            Ok(BlendEquation {
                source: numbered(BlendFactor::ALL, source.as_raw(), "blend factor")?,
                target: numbered(BlendFactor::ALL, target.as_raw(), "blend factor")?,
                op: numbered(BlendOp::ALL, op.as_raw(), "blend operation")?,
            })
        };
        let logic_op = self.logic_op_enabled.then(|| numbered(LogicOp::ALL, self.logic_op.as_raw(), "logic operation"));
        let mut colors =
            Colors { blend_constant: self.blend_constant, logic_op: logic_op.transpose()?, ..Colors::default() };
        for (index, (surface, it)) in attachments.iter().map(surface).zip(&self.blend_equations).enumerate() {
            let Some(surface) = surface.filter(|_| self.muted_colors >> index & 1 == 0) else { continue };
            let blend = match self.blend_enabled[index] {
                false => None,
                true => Some([
                    equation(it.src_color_blend_factor, it.dst_color_blend_factor, it.color_blend_op)?,
                    equation(it.src_alpha_blend_factor, it.dst_alpha_blend_factor, it.alpha_blend_op)?,
                ]),
            };
            colors.targets[index] =
                Some(ColorTarget { surface, write_mask: self.write_masks[index].as_raw() as u8, blend });
        }
        Ok(colors)
    }
}
