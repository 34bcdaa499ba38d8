//! The transform-feedback table.

use super::slots::Qualifiers;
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
        } else if offset.saturating_add(4 * count) > MOST_DATA {
            return Err(over_limit!(
                "an output at offset {offset} passes the {MOST_DATA} bytes that a vertex may write to a buffer"
            ));
        }
        ensure!(offset.is_multiple_of(4), "the transform-feedback offset {offset} is not a multiple of 4");
        let (buffer, stream) = (buffer as u8, stream as u8);
        self.captures.extend((0..count).map(|index| Capture {
            slot: first + index,
            buffer,
            stream,
            offset: (offset / 4 + index) as u16,
        }));
        Ok(())
    }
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
        if self.io.chain.feeds.is_some()
            || !matches!(self.info.stage(), Stage::Vertex | Stage::TessEval | Stage::Geometry)
        {
            return Ok(Feedback::default());
        }
        let Captures { strides, captures } = &self.io.captures;
        let (mut outputs, mut taken): (Vec<FeedbackOutput>, _) = (Vec::new(), [0u128; BUFFERS]);
        let mut streams = [None; BUFFERS];
        for &Capture { slot, buffer, stream, offset } in captures {
            ensure!(*streams[usize::from(buffer)].get_or_insert(stream) == stream, "two streams share buffer {buffer}");
            ensure!(
                offset < strides[usize::from(buffer)],
                "an output at offset {} passes the stride of buffer {buffer}",
                4 * offset
            );
            ensure!(
                taken[usize::from(buffer)] >> offset & 1 == 0,
                "two outputs share offset {} of buffer {buffer}",
                4 * offset
            );
            taken[usize::from(buffer)] |= 1 << offset;
            let slot = self.io.slots[slot as usize];
            let Some(varying) = slot.port.varying().filter(|_| slot.is_written) else { continue };
            let (vector, first_component) = split(varying);
            match outputs.last_mut() {
                Some(last)
                    if (split(last.varying).0, last.first_component + last.component_count)
                        == (vector, first_component)
                        && (last.buffer, last.stream, last.offset + u16::from(last.component_count))
                            == (buffer, stream, offset) =>
                {
                    last.component_count += 1;
                }
                _ => outputs.push(FeedbackOutput {
                    varying,
                    register: 0,
                    first_component,
                    component_count: 1,
                    buffer,
                    offset,
                    stream,
                }),
            }
        }
        Ok(Feedback { strides: *strides, streams, outputs })
    }
}
