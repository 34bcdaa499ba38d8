//! The transform-feedback table.

use super::qualifiers::Qualifiers;
use crate::emit::Scalar;
use crate::error::Result;
use crate::front::translate::Translator;
use crate::shader::{Feedback, FeedbackOutput, Varying};
use neep_hw::Stage;

const BUFFERS: usize = 4;
const STREAMS: u32 = 4;
/// In bytes: the longest stride, and the end of what a vertex may write within it.
const MOST_STRIDE: u32 = 2048;
const MOST_DATA: u32 = 512;

/// One captured slot.
#[derive(Clone, Copy)]
struct Capture {
    slot: u32,
    buffer: u8,
    stream: u8,
    /// In dwords.
    offset: u16,
}

/// What the outputs' decorations ask for.
#[derive(Default)]
pub(super) struct Captures {
    strides: [u16; BUFFERS],
    captures: Vec<Capture>,
}

impl Captures {
    /// Notes `count` slots from `first` on, which are captured if they have an `offset`.
    pub fn add(
        &mut self,
        first: u32,
        count: u32,
        scalar: Scalar,
        qualifiers: Qualifiers,
        offset: Option<u32>,
    ) -> Result<()> {
        let Qualifiers { buffer: Some(buffer), stream, stride, .. } = qualifiers else { return Ok(()) };
        if buffer as usize >= BUFFERS || stream >= STREAMS {
            return Err(over_limit!(
                "buffer {buffer} of stream {stream} is past transform feedback's {BUFFERS} buffers and {STREAMS} streams"
            ));
        }
        if let Some(stride) = stride {
            if stride > MOST_STRIDE {
                return Err(over_limit!("a transform-feedback stride of {stride} bytes is above {MOST_STRIDE}"));
            }
            ensure!(stride.is_multiple_of(4), "the transform-feedback stride {stride} is not a multiple of 4");
            self.strides[buffer as usize] = (stride / 4) as u16;
        }
        let Some(offset) = offset else { return Ok(()) };
        if scalar.bits() != 32 {
            return Err(unsupported!("transform feedback of {}-bit numbers", scalar.bits()));
        }
        if offset.saturating_add(4 * count) > MOST_DATA {
            return Err(over_limit!(
                "an output at offset {offset} passes the {MOST_DATA} bytes that a vertex may write to a buffer"
            ));
        }
        ensure!(offset.is_multiple_of(4), "the transform-feedback offset {offset} is not a multiple of 4");
        let buffer = buffer as u8;
        let stream = stream as u8;
        for index in 0..count {
            let offset = (offset / 4 + index) as u16;
            self.captures.push(Capture { slot: first + index, buffer, stream, offset });
        }
        Ok(())
    }

    /// Checks that the captures fit their buffers and do not overlap, and gives the stream that feeds each buffer.
    fn check(&self) -> Result<[Option<u8>; BUFFERS]> {
        let mut streams = [None; BUFFERS];
        // A bit for each dword of each buffer's record.
        let mut taken = [0u128; BUFFERS];
        for &Capture { buffer, stream, offset, .. } in &self.captures {
            let buffer = usize::from(buffer);
            let bytes = 4 * offset;
            ensure!(*streams[buffer].get_or_insert(stream) == stream, "two streams share buffer {buffer}");
            ensure!(offset < self.strides[buffer], "an output at offset {bytes} passes the stride of buffer {buffer}");
            ensure!(taken[buffer] >> offset & 1 == 0, "two outputs share offset {bytes} of buffer {buffer}");
            taken[buffer] |= 1 << offset;
        }
        Ok(streams)
    }
}

/// Whether `next` is the component after those of `run`, both in its vec4 and in its buffer.
fn continues(run: &FeedbackOutput, next: &FeedbackOutput) -> bool {
    let is_same_vector = split(run.varying).0 == split(next.varying).0;
    let is_next_component = run.first_component + run.component_count == next.first_component;
    let is_next_dword = run.buffer == next.buffer && run.offset + u16::from(run.component_count) == next.offset;
    is_same_vector && is_next_component && is_next_dword
}

/// The vec4 that holds a varying, and its component there.
fn split(varying: Varying) -> (Varying, u8) {
    match varying {
        Varying::Generic(index) => (Varying::Generic(index & !3), index & 3),
        Varying::Position(axis) => (Varying::Position(0), axis),
        Varying::ClipDistance(index) => (Varying::ClipDistance(index & !3), index & 3),
        Varying::CullDistance(index) => (Varying::CullDistance(index & !3), index & 3),
        other => (other, 0),
    }
}

impl Translator<'_> {
    /// The table of the last stage before rasterisation. It lists only outputs that the shader writes.
    pub fn feedback_table(&self) -> Result<Feedback> {
        let may_be_last = matches!(self.info.stage(), Stage::Vertex | Stage::TessEval | Stage::Geometry);
        if !may_be_last || self.io.chain.feeds.is_some() {
            return Ok(Feedback::default());
        }
        let streams = self.io.captures.check()?;
        let mut outputs: Vec<FeedbackOutput> = Vec::new();
        for &Capture { slot, buffer, stream, offset } in &self.io.captures.captures {
            let slot = self.io.slot(slot);
            let Some(varying) = slot.port.varying().filter(|_| slot.is_written) else { continue };
            let (_, first_component) = split(varying);
            let output =
                FeedbackOutput { varying, register: 0, first_component, component_count: 1, buffer, offset, stream };
            match outputs.last_mut() {
                Some(run) if continues(run, &output) => run.component_count += 1,
                _ => outputs.push(output),
            }
        }
        Ok(Feedback { strides: self.io.captures.strides, streams, outputs })
    }
}
