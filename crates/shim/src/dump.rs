//! Writes submits as an .rd file, which Mesa's `cffdump` and its other tools read.
//!
//! The file is a list of sections, each a kind, a length in bytes, and a body.

use crate::buffers::Buffer;
use neep_gpu::CommandBuffer;
use neep_hw::Gpu;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Copy)]
enum Section {
    /// Text that names the submit which follows.
    Title = 2,
    BufferRange = 3,
    Commands = 6,
    /// The bytes of the range just before it.
    BufferContents = 12,
    GpuId = 13,
    ChipId = 14,
}

/// A buffer that a submit may use.
pub struct ListedBuffer {
    pub buffer: Arc<Buffer>,
    /// The driver marks those that help to read a stream: commands, shaders and descriptors.
    pub dump_contents: bool,
}

pub struct Dump {
    file: BufWriter<File>,
    submits: u64,
}

impl Dump {
    pub fn create(path: &Path, gpu: &Gpu) -> io::Result<Dump> {
        let mut dump = Dump { file: BufWriter::new(File::create(path)?), submits: 0 };
        dump.section(Section::GpuId, &gpu.chip.id.to_le_bytes())?;
        dump.section(Section::ChipId, &gpu.chip.chip_id.to_le_bytes())?;
        dump.file.flush()?;
        Ok(dump)
    }

    pub fn write_submit(&mut self, buffers: &[ListedBuffer], commands: &[CommandBuffer]) -> io::Result<()> {
        self.submits += 1;
        // The tools find the program's name before the slash, and need the terminator.
        let title = format!("neep/{}: fence={}\0", std::process::id(), self.submits);
        self.section(Section::Title, title.as_bytes())?;
        for ListedBuffer { buffer, dump_contents } in buffers {
            self.range(Section::BufferRange, buffer.address(), u32::try_from(buffer.size()).unwrap_or(u32::MAX))?;
            if *dump_contents {
                let mut contents = vec![0; buffer.span().len()];
                buffer.span().read(0, &mut contents).map_err(io::Error::other)?;
                self.section(Section::BufferContents, &contents)?;
            }
        }
        for command in commands {
            self.range(Section::Commands, command.address, command.dwords)?;
        }
        // The application may not survive this submit.
        self.file.flush()
    }

    fn range(&mut self, kind: Section, address: u64, length: u32) -> io::Result<()> {
        let words = [address as u32, length, (address >> 32) as u32];
        self.section(kind, words.map(u32::to_le_bytes).as_flattened())
    }

    fn section(&mut self, kind: Section, body: &[u8]) -> io::Result<()> {
        let length = i32::try_from(body.len()).map_err(|_| io::Error::other("a buffer is too large for the format"))?;
        self.file.write_all(&(kind as u32).to_le_bytes())?;
        self.file.write_all(&length.to_le_bytes())?;
        self.file.write_all(body)
    }
}
