//! What a stage does before and after its entry point, and what it tells the hardware of itself.

use super::Port;
use crate::emit::Scalar;
use crate::error::Result;
use crate::front::translate::Translator;
use crate::ir::{Block, Input, Op, Output, Width};
use neep_hw::Stage;
use neep_hw::stage::*;
use spirv::BuiltIn;

impl Translator<'_> {
    /// Gives the block that fibers go to if they have no part in the shader.
    pub fn begin_stage(&mut self) -> Result<Option<Block>> {
        match self.info.stage() {
            Stage::Fragment => self.begin_fragment(),
            Stage::Geometry => self.begin_geometry(),
            Stage::TessControl => return Ok(Some(self.begin_control())),
            Stage::Compute => return self.begin_ray_stage(),
            _ => {}
        }
        Ok(None)
    }

    fn begin_control(&mut self) -> Block {
        // The vertices may come from other waves.
        if self.b.gpu.tessellates_through_shared {
            self.b.apply(Op::Barrier { global: false }, Width::Full, 0, &[]);
        }
        let (invocation, body, after) = (self.invocation_id(), self.b.new_block(), self.b.new_block());
        ir!(self.b, branch(ult(invocation, int(self.io.chain.patch_vertices)), body, after));
        self.b.enter(body);
        self.store_primitive_id();
        after
    }

    pub fn end_stage(&mut self, after: Option<Block>) -> Result<()> {
        if let Some(after) = after {
            if self.b.is_open() {
                self.b.jump(after);
            }
            self.b.enter(after);
        }
        if !self.b.is_open() {
            return Ok(());
        }
        self.end_geometry();
        self.end_ray_stage();
        self.write_outputs()?;
        let passed_on = match self.io.chain.feeds {
            Some(Stage::TessControl) => 3,
            Some(_) => 2,
            None => 0,
        };
        (0..passed_on)
            .for_each(|register| ir!(self.b, output(Output::Chained(register), input(Input::Chained(register)))));
        Ok(())
    }

    fn write_outputs(&mut self) -> Result<()> {
        let (mut generics, mut built_ins) = (0u128, smallvec::SmallVec::<[Port; 8]>::new());
        for index in 0..self.io.slots.len() {
            let slot = self.io.slots[index];
            let piece = &self.io.pieces[slot.piece as usize];
            let Some(local) = piece.kept.or(piece.local).filter(|_| slot.is_written) else { continue };
            let mut value = self.b.load_local(local, index as u32 - piece.slots.start, slot.scalar.width());
            let output = match (slot.port, self.info.stage()) {
                (Port::Generic(index), Stage::Fragment) => {
                    Some(Output::Color { target: index / 4, component: index % 4 })
                }
                (Port::BuiltIn(BuiltIn::FragDepth, 0), Stage::Fragment) => Some(Output::Depth),
                (Port::BuiltIn(BuiltIn::SampleMask, 0), Stage::Fragment) => Some(Output::SampleMask),
                (Port::BuiltIn(BuiltIn::SampleMask, _), Stage::Fragment) => continue,
                (Port::BuiltIn(BuiltIn::FragStencilRefEXT, 0), Stage::Fragment) => Some(Output::StencilReference),
                (_, Stage::Fragment | Stage::Compute) => None,
                (port, _) => port.varying().map(Output::Varying),
            };
            let is_new = match slot.port {
                Port::Generic(index) => {
                    let before = generics;
                    generics |= 1 << index;
                    generics != before
                }
                Port::BuiltIn(built_in, _) if output.is_none() => {
                    return Err(unsupported!(
                        "the built-in {built_in:?} as an output of a {}",
                        self.info.stage().name()
                    ));
                }
                port => {
                    built_ins.push(port);
                    !built_ins[..built_ins.len() - 1].contains(&port)
                }
            };
            ensure!(is_new, "two outputs are written to one place");
            if !matches!((output, slot.scalar), (Some(Output::Color { .. }), Scalar::Float16)) {
                value = self.widened(slot, value);
            }
            match (self.io.chain.feeds, output) {
                (Some(consumer), _) => self.hand_on(consumer, slot.port, value),
                (None, Some(output)) => self.b.output(output, value),
                (None, None) => {}
            }
        }
        Ok(())
    }

    pub fn interface(&self) -> Interface {
        let (chain, modes) = (&self.io.chain, &self.info.modes());
        let chained_vertex_dwords = chain.output.dwords();
        match self.info.stage() {
            Stage::Vertex => Interface::Vertex(VertexInterface { chained_vertex_dwords, ..Default::default() }),
            Stage::TessControl => Interface::TessControl(TessControlInterface {
                output_vertices: chain.patch_vertices,
                patch_dwords: chain.patch_dwords(chain.output),
            }),
            Stage::TessEval => Interface::TessEval(TessEvalInterface {
                domain: chain.tessellation.domain.unwrap_or_default(),
                spacing: chain.tessellation.spacing.unwrap_or_default(),
                clockwise: chain.tessellation.clockwise.unwrap_or_default(),
                point_mode: chain.tessellation.point_mode,
                chained_vertex_dwords,
                ..Default::default()
            }),
            Stage::Geometry => Interface::Geometry(GeometryInterface {
                input_vertices: modes.input_vertices,
                output: modes.output_primitive,
                max_vertices: modes.output_vertices,
                invocations: modes.invocations,
                ..Default::default()
            }),
            Stage::Fragment => Interface::Fragment(FragmentInterface {
                per_sample: self.io.per_sample || self.info.key().per_sample,
                early_tests: modes.early_tests,
                ..Default::default()
            }),
            Stage::Compute => Interface::Compute(ComputeInterface {
                local_size: self.workgroup.size(),
                shared_bytes: self.workgroup.shared_bytes(),
                ..Default::default()
            }),
        }
    }
}
