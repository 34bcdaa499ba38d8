//! The geometry shader, which runs once for each vertex that it might emit.

use super::assembly::{position, primitive_count};
use super::primitive::Primitives;
use super::stage::{
    AMPLIFIED_VERTICES, Chain, Header, Mesh, Producer, WAVE, first_lanes, preload, run_until, store_outputs, with_wave,
};
use crate::{Fault, Launch, Stop, Wave};
use neep_hw::draw::Topology;
use neep_hw::stage::{GeometryInterface, OutputPrimitive};
use std::ops::Range;

const STREAM_BITS: u32 = 3;
const STARTS_STRIP: u32 = 4;

pub struct GeometryStage<'a> {
    pub launch: Launch<'a>,
    pub interface: &'a GeometryInterface,
}

impl GeometryStage<'_> {
    fn invocations(&self) -> usize {
        self.interface.invocations.max(1) as usize
    }

    /// The fibers of one invocation.
    fn slots(&self) -> usize {
        self.interface.max_vertices.max(1) as usize
    }

    pub fn run(&self, producer: &dyn Producer, mesh: &Mesh, primitives: &mut Primitives) -> Result<(), Fault> {
        if mesh.arity != self.interface.input_vertices as usize {
            return Err(super::bad_state("the geometry shader takes another kind of primitive"));
        }
        let mut chain = Chain::new(producer, mesh.arity)?;
        let mut flags = Vec::new();
        let batch_invocations = AMPLIFIED_VERTICES.div_ceil(self.slots());
        for (corners, ids) in mesh.groups(chain.capacity) {
            with_wave(|wave| {
                let header = |primitive, vertex| Header { primitive, vertex, invocation: 0, upper: 0 }.bits();
                chain.produce(wave, corners, |primitive, vertex| [header(primitive, vertex), ids[primitive]])
            })?;
            let invocations = ids.len() * self.invocations();
            for start in (0..invocations).step_by(batch_invocations) {
                let batch = start..invocations.min(start + batch_invocations);
                let first =
                    with_wave(|wave| self.shade(wave, &mut chain.local, ids, batch.clone(), &mut flags, primitives))?;
                let first_vertices = (first..).step_by(self.slots());
                for ((invocation, first), flags) in batch.zip(first_vertices).zip(flags.chunks(self.slots())) {
                    self.assemble(first, flags, ids[invocation / self.invocations()], primitives)?;
                }
                primitives.release()?;
            }
            primitives.counters.geometry_invocations += invocations as u64;
        }
        Ok(())
    }

    /// Runs every fiber of some invocations of the primitives `ids`, and gives the first fiber's vertex. `flags` gets
    /// `None` for a killed fiber.
    fn shade(
        &self,
        wave: &mut Wave,
        local: &mut [u8],
        ids: &[u32],
        batch: Range<usize>,
        flags: &mut Vec<Option<u32>>,
        primitives: &mut Primitives,
    ) -> Result<u32, Fault> {
        let (slots, invocations) = (self.slots(), self.invocations());
        let header = |fiber: usize| Header {
            primitive: fiber / slots / invocations,
            vertex: 0,
            invocation: fiber / slots % invocations,
            upper: fiber % slots,
        };
        let (linkage, stride) = (primitives.linkage, primitives.stride);
        let (first, storage) = primitives.allocate(batch.len() * slots)?;
        flags.clear();
        for storage in storage.chunks_mut(WAVE * stride) {
            let first_fiber = batch.start * slots + flags.len();
            let fibers = first_fiber..first_fiber + storage.len() / stride;
            wave.start(&self.launch, first_lanes(fibers.len()), 0);
            preload(wave, Some(0), fibers.clone().map(|fiber| header(fiber).bits()))?;
            preload(wave, Some(1), fibers.clone().map(|fiber| ids[header(fiber).primitive]))?;
            run_until(wave, &self.launch, local, Stop::End)?;
            store_outputs(wave, linkage, storage, stride)?;
            let killed = wave.killed();
            let values = wave.output(self.interface.vertex_flags)?;
            flags.extend((0..fibers.len()).map(|lane| (killed >> lane & 1 == 0).then_some(values[lane])));
        }
        Ok(first)
    }

    /// Forms the primitives of one invocation, whose vertices start at `first`.
    fn assemble(&self, first: u32, flags: &[Option<u32>], id: u32, primitives: &mut Primitives) -> Result<(), Fault> {
        let (topology, arity) = match self.interface.output {
            OutputPrimitive::Points => (Topology::Points, 1),
            OutputPrimitive::LineStrip => (Topology::LineStrip, 2),
            OutputPrimitive::TriangleStrip => (Topology::TriangleStrip, 3),
        };
        let emitted: Vec<(u32, u32)> =
            (first..).zip(flags).filter_map(|(vertex, flags)| Some((vertex, (*flags)?))).collect();
        let provoking_last = primitives.state.raster.provoking_last;
        for strip in emitted.chunk_by(|(_, last), (_, next)| next & (STARTS_STRIP | STREAM_BITS) == last & STREAM_BITS)
        {
            let (count, stream) = (primitive_count(topology, strip.len() as u32), strip[0].1 & STREAM_BITS);
            for index in 0..count {
                let corner = |corner| strip[position(topology, index, count, corner, provoking_last) as usize].0;
                primitives.push(stream as usize, (0..arity).map(corner), id)?;
            }
            primitives.counters.geometry_primitives += u64::from(count);
        }
        Ok(())
    }
}
