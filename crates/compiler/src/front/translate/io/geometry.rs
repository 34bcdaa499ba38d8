//! The geometry shader's vertices.
//!
//! The hardware runs the whole shader once for each vertex that it might emit. A fiber keeps the outputs of the emit
//! whose count is its own number, and dies if there is none.
//!
//! A strip's vertices must be in consecutive fibers. So a shader that builds strips in several streams runs twice: once
//! to count each stream's vertices, and once to emit them stream by stream.

use super::Io;
use crate::emit::{Emitter, Variable};
use crate::error::Result;
use crate::front::reader::Instruction;
use crate::front::translate::Translator;
use crate::ir::{Op as Ir, Output, Value};
use neep_hw::Stage;
use neep_hw::stage::OutputPrimitive;
use spirv::Op;

const STREAMS: usize = 4;
/// A vertex's flags are its stream, and this bit.
const STARTS_STRIP: u32 = 4;

/// The variables of one run of the entry point.
#[derive(Clone, Copy)]
pub(super) struct Emission {
    /// The vertices of all streams.
    count: Variable,
    /// The first run counts each stream's vertices here. In the second, it is the fiber of the stream's next vertex.
    stream_counts: [Variable; STREAMS],
    /// A bit for each stream that the code emits to.
    used_streams: u8,
    is_second_run: bool,
    /// The flags of each stream's next vertex.
    next_flags: [Variable; STREAMS],
    /// The flags of the vertex that this fiber keeps.
    kept_flags: Variable,
}

impl Translator<'_> {
    pub(super) fn begin_geometry(&mut self) {
        for piece in self.io.pieces.iter_mut().filter(|piece| piece.is_output) {
            piece.kept = Some(self.b.new_local(piece.slots.len() as u32));
        }
        self.io.emission = Some(Emission {
            next_flags: std::array::from_fn(|stream| ir!(self.b, variable(int(STARTS_STRIP | stream as u32)))),
            kept_flags: self.b.variable(Value::ZERO),
            count: self.b.variable(Value::ZERO),
            stream_counts: std::array::from_fn(|_| self.b.variable(Value::ZERO)),
            used_streams: 0,
            is_second_run: false,
        });
    }

    /// Gives whether the entry point must run a second time, and prepares for that.
    pub fn repeat_geometry(&mut self) -> bool {
        let Some(first_run) = self.io.emission else { return false };
        let builds_strips = self.info.modes().output_primitive != OutputPrimitive::Points;
        if !builds_strips || first_run.used_streams.count_ones() < 2 || !self.b.is_open() {
            return false;
        }
        self.begin_geometry();
        let Some(second_run) = &mut self.io.emission else { return false };
        second_run.is_second_run = true;
        let mut first_fiber = Value::ZERO;
        for (counted, next_fiber) in first_run.stream_counts.into_iter().zip(second_run.stream_counts) {
            self.b.set(next_fiber, first_fiber);
            first_fiber = ir!(self.b, iadd(first_fiber, get(counted)));
        }
        true
    }

    pub fn emit_or_cut(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        self.info.require_stage(Stage::Geometry)?;
        let stream = if matches!(op, Op::EmitVertex | Op::EndPrimitive) { 0 } else { self.known(inst.word(1)?)? };
        let emission = self.io.emission.as_mut().filter(|_| (stream as usize) < STREAMS);
        let emission = emission.ok_or_else(|| over_limit!("stream {stream} is past the GPU's {STREAMS}"))?;
        emission.used_streams |= 1 << stream;
        let Emission { count, stream_counts, is_second_run, next_flags, kept_flags, .. } = *emission;
        let stream_count = stream_counts[stream as usize];
        let next_flags = next_flags[stream as usize];
        if matches!(op, Op::EndPrimitive | Op::EndStreamPrimitive) {
            ir!(self.b, set(next_flags, int(STARTS_STRIP | stream)));
            return Ok(());
        }
        self.spend(self.io.slots.len() as u32)?;
        let own = self.output_vertex();
        let b = &mut self.b;
        let keeping_fiber = b.get(if is_second_run { stream_count } else { count });
        let is_mine = b.equal(keeping_fiber, own);
        keep_outputs(b, &self.io, is_mine);
        ir!(b, set(kept_flags, select(is_mine, get(next_flags), get(kept_flags))));
        ir!(b, set(next_flags, int(stream)));
        ir!(b, set(count, iadd_imm(get(count), 1)));
        ir!(b, set(stream_count, iadd_imm(get(stream_count), 1)));
        Ok(())
    }

    pub(super) fn end_geometry(&mut self) {
        let Some(Emission { count, kept_flags, .. }) = self.io.emission else { return };
        let own = self.output_vertex();
        let b = &mut self.b;
        let is_unused = ir!(b, uge(own, get(count)));
        b.unary(Ir::Demote, is_unused);
        ir!(b, output(Output::VertexFlags, get(kept_flags)));
    }
}

/// Makes the outputs as they are now the fiber's vertex, if the condition holds.
fn keep_outputs(b: &mut Emitter, io: &Io, condition: Value) {
    for piece in &io.pieces {
        let Some((local, kept)) = piece.local.zip(piece.kept) else { continue };
        for (at, index) in (0..).zip(piece.slots.clone()) {
            let width = io.slot(index).scalar.width();
            let current = b.load_local(local, at, width);
            let earlier = b.load_local(kept, at, width);
            let chosen = b.select(condition, current, earlier);
            b.store_local(kept, at, chosen);
        }
    }
}
