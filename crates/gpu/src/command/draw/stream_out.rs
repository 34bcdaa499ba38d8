//! Decodes stream-out, which Vulkan calls transform feedback.

use neep_hw::draw::{Counters, DrawState, FeedbackBuffer, MAX_STREAMS, Span};
use neep_hw::registers::geometry::*;
use neep_hw::stage::{Capture, Linkage};

use crate::Fault;
use crate::command::register_file::RegisterFile;

pub fn decode(registers: &RegisterFile, state: &mut DrawState, linkage: &mut Linkage) -> Result<(), Fault> {
    let control = registers.get(VPC_SO_CNTL)?;
    if control.enabled_streams == 0 || registers.get(VPC_SO_OVERRIDE)? {
        return Ok(());
    }
    let mut buffers = [None; MAX_STREAMS];
    for (index, buffer) in (0..).zip(&mut buffers) {
        let Some(stream) = (control.buffer_streams >> (3 * index) & 0b111).checked_sub(1) else { continue };
        linkage.capture_streams[index as usize] = Some(stream as u8);
        linkage.capture_strides[index as usize] = registers.get(VPC_SO_BUFFER_STRIDE.at(index))?;
        let address = registers.address(VPC_SO_BUFFER_BASE.at(index))?;
        let bytes = registers.get(VPC_SO_BUFFER_SIZE.at(index))?.into();
        let offset = registers.get(VPC_SO_BUFFER_OFFSET.at(index))?.into();
        *buffer = Some(FeedbackBuffer { buffer: Span { address, bytes }, offset });
    }
    state.feedback = Some(buffers);

    for stream in (0..MAX_STREAMS as u8).filter(|stream| control.enabled_streams >> stream & 1 != 0) {
        let mappings = registers.mappings(stream.into()).flat_map(|pair| [pair.even, pair.odd]);
        for (location, Mapping { buffer, offset, enabled }) in (0..=u8::MAX).zip(mappings) {
            if enabled {
                linkage.captures.push(Capture { location, stream, buffer, offset });
            }
        }
    }
    Ok(())
}

/// Leaves each buffer's offset where the draw has brought it.
pub fn advance(registers: &mut RegisterFile, buffers: &[Option<FeedbackBuffer>; MAX_STREAMS], counters: &Counters) {
    for (index, buffer) in buffers.iter().enumerate() {
        if buffer.is_some() {
            registers.set(VPC_SO_BUFFER_OFFSET.at(index as u32), counters.feedback_offsets[index] as u32);
        }
    }
}
