//! What the GPU counts for queries. Counters only rise: a stream stores two readings, and takes the difference.

use neep_hw::draw::{self, MAX_STREAMS};
use neep_hw::registers::geometry::RBBM_PIPESTAT;
use neep_hw::registers::render::RB_SAMPLE_COUNTER_CNTL;

use super::register_file::RegisterFile;
use crate::Fault;

/// The places of the last two pipeline statistics. The others all belong to the primitives' group.
const FRAGMENT_INVOCATIONS: u32 = 9;
const COMPUTE_INVOCATIONS: u32 = 10;

#[derive(Default)]
pub struct Counters {
    pub samples_passed: u64,
    /// For each stream, the primitives that stream-out has written, and those that it would have with enough room.
    pub streamed: [[u64; 2]; MAX_STREAMS],
    /// The groups of pipeline statistics that are running.
    pub counts_primitives: bool,
    pub counts_fragments: bool,
    pub counts_compute: bool,
}

fn raise(registers: &mut RegisterFile, statistic: u32, by: u64) -> Result<(), Fault> {
    let register = RBBM_PIPESTAT.at(statistic);
    registers.set_wide(register, registers.address(register)?.wrapping_add(by));
    Ok(())
}

impl Counters {
    pub fn add_draw(&mut self, registers: &mut RegisterFile, draw: &draw::Counters) -> Result<(), Fault> {
        if !registers.get(RB_SAMPLE_COUNTER_CNTL)?.disabled {
            self.samples_passed += draw.samples_passed;
        }
        if self.counts_primitives {
            let statistics = [
                draw.input_vertices,
                draw.input_primitives,
                draw.vertex_invocations,
                draw.patches,
                draw.tess_eval_invocations,
                draw.geometry_invocations,
                draw.geometry_primitives,
                draw.clipper_inputs,
                draw.clipper_outputs,
            ];
            for (statistic, count) in (0..).zip(statistics) {
                raise(registers, statistic, count)?;
            }
        }
        if self.counts_fragments {
            raise(registers, FRAGMENT_INVOCATIONS, draw.fragment_invocations)?;
        }
        Ok(())
    }

    pub fn add_stream_out(&mut self, draw: &draw::Counters) {
        for (stream, [written, needed]) in self.streamed.iter_mut().enumerate() {
            *written += draw.primitives_written[stream];
            *needed += draw.primitives_generated[stream];
        }
    }

    pub fn add_dispatch(&mut self, registers: &mut RegisterFile, fibers: u64) -> Result<(), Fault> {
        if self.counts_compute { raise(registers, COMPUTE_INVOCATIONS, fibers) } else { Ok(()) }
    }
}
