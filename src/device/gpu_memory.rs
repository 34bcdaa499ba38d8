//! The GPU memory that the driver keeps for itself.

use crate::icd::error::Result;
use memoffset::offset_of;
use neep_hw::Gpu;
use neep_hw::draw::{TESS_FACTOR_BYTES, TESS_PARAMETER_BYTES};
use neep_hw::write::{Packets, PrivateMemory, STREAM_OFFSET_BYTES, Stream, VISIBILITY_BYTES};
use neep_kernel::{Buffer, Kernel};
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};

/// Small objects share buffers of this size. One is freed with the last of its objects.
const SHARED_BYTES: u64 = 64 << 10;
/// Command buffers grow by chunks of this size, and so many are kept for reuse.
pub const CHUNK_BYTES: u64 = 64 << 10;
const KEPT_CHUNKS: usize = 256;
/// Code needs this alignment, and nothing needs more.
const BLOCK_ALIGNMENT: u64 = 128;

/// What every command buffer of a device uses. They run one at a time, so one copy serves.
#[repr(C)]
struct Fixtures {
    tess_factors: [u8; TESS_FACTOR_BYTES as usize],
    tess_parameters: [u8; TESS_PARAMETER_BYTES as usize],
    zeros: [u8; 64],
    stream_offsets: [u8; STREAM_OFFSET_BYTES],
    sink: u32,
}

/// A part of a buffer, for code, baked state or an event.
#[derive(Clone)]
pub struct Block {
    pub buffer: Arc<Buffer>,
    pub offset: u64,
}

/// A buffer of private memory, and how the hardware divides it.
#[derive(Clone, Default)]
pub struct PrivateBuffer {
    pub memory: PrivateMemory,
    _buffer: Option<Arc<Buffer>>,
}

pub struct GpuMemory {
    pub kernel: Kernel,
    fixtures: Buffer,
    /// The start of the free part of the newest shared buffer.
    next_block: Mutex<Option<Block>>,
    /// The largest so far. Shaders never run beside each other in the same fiber's place, so they all share it.
    private: Mutex<PrivateBuffer>,
    /// The largest table of folded descriptor sets so far.
    set_table: Mutex<Option<Arc<Buffer>>>,
    /// What binning passes write.
    visibility: OnceLock<Buffer>,
    idle_chunks: Mutex<Vec<Buffer>>,
}

impl Block {
    pub fn address(&self) -> u64 {
        self.buffer.address() + self.offset
    }

    /// The start of its buffer, if no other block is left in that.
    fn rewound(mut self) -> Self {
        if Arc::get_mut(&mut self.buffer).is_some() {
            self.offset = 0;
        }
        self
    }
}

impl GpuMemory {
    pub fn new(kernel: Kernel) -> Result<Self> {
        let fixtures = kernel.allocate(size_of::<Fixtures>() as u64)?;
        let (next_block, private, set_table, visibility, idle_chunks) = Default::default();
        Ok(Self { kernel, fixtures, next_block, private, set_table, visibility, idle_chunks })
    }

    /// Zeroed memory of its own.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer> {
        Ok(self.kernel.allocate(bytes)?)
    }

    pub fn upload(&self, bytes: &[u8]) -> Result<Block> {
        let block = self.reserve((bytes.len() as u64).next_multiple_of(BLOCK_ALIGNMENT))?;
        block.buffer.write(block.offset, bytes)?;
        Ok(block)
    }

    /// The stream is valid while the block lives.
    pub fn upload_packets(&self, packets: &Packets) -> Result<(Block, Stream)> {
        let block = self.upload(bytemuck::cast_slice(packets.dwords()))?;
        let stream = Stream { address: block.address(), dwords: packets.dwords().len() as u32 };
        Ok((block, stream))
    }

    /// Memory of at least `bytes` for a command buffer. It may hold anything.
    pub fn take_chunk(&self, bytes: u64) -> Result<Buffer> {
        let idle = if bytes <= CHUNK_BYTES { self.idle_chunks.lock().pop() } else { None };
        idle.map_or_else(|| self.allocate(bytes.max(CHUNK_BYTES)), Ok)
    }

    pub fn return_chunks(&self, chunks: impl Iterator<Item = Buffer>) {
        let mut idle = self.idle_chunks.lock();
        let room = KEPT_CHUNKS - idle.len();
        idle.extend(chunks.filter(|chunk| chunk.size() == CHUNK_BYTES).take(room));
    }

    pub fn visibility(&self) -> Result<u64> {
        if let Some(buffer) = self.visibility.get() {
            return Ok(buffer.address());
        }
        let buffer = self.allocate(VISIBILITY_BYTES)?;
        Ok(self.visibility.get_or_init(|| buffer).address())
    }

    fn reserve(&self, bytes: u64) -> Result<Block> {
        let fresh = |bytes: u64| self.allocate(bytes).map(|buffer| Block { buffer: Arc::new(buffer), offset: 0 });
        if bytes > SHARED_BYTES / 4 {
            return fresh(bytes);
        }
        let mut next = self.next_block.lock();
        let has_room = |next: &Block| next.offset + bytes <= SHARED_BYTES;
        let block = next.take().map(Block::rewound).filter(has_room).map_or_else(|| fresh(SHARED_BYTES), Ok)?;
        *next = Some(Block { buffer: block.buffer.clone(), offset: block.offset + bytes });
        Ok(block)
    }

    /// Private memory of `bytes` for each fiber.
    pub fn private(&self, gpu: &Gpu, bytes: u32) -> Result<PrivateBuffer> {
        if bytes == 0 {
            return Ok(PrivateBuffer::default());
        }
        let bytes_per_fiber = bytes.next_multiple_of(gpu.limits.private_step);
        let mut largest = self.private.lock();
        if largest.memory.bytes_per_fiber < bytes_per_fiber {
            // Doubling bounds what the smaller buffers still hold.
            let bytes_per_fiber = bytes_per_fiber.next_power_of_two().min(gpu.limits.private_bytes);
            let buffer = self.allocate(PrivateMemory::buffer_bytes(gpu, bytes_per_fiber))?;
            let memory = PrivateMemory { address: buffer.address(), bytes_per_fiber };
            *largest = PrivateBuffer { memory, _buffer: Some(Arc::new(buffer)) };
        }
        Ok(PrivateBuffer { memory: PrivateMemory { bytes_per_fiber, ..largest.memory }, ..largest.clone() })
    }

    /// A table of at least `bytes` for folded descriptor sets. It may hold anything.
    pub fn set_table(&self, bytes: u64) -> Result<Arc<Buffer>> {
        let mut largest = self.set_table.lock();
        if let Some(table) = largest.as_ref().filter(|table| table.size() >= bytes) {
            return Ok(table.clone());
        }
        // Doubling bounds what the smaller tables still hold.
        Ok(largest.insert(Arc::new(self.allocate(bytes.next_power_of_two())?)).clone())
    }

    pub fn tess_factors(&self) -> u64 {
        self.fixtures.address() + offset_of!(Fixtures, tess_factors) as u64
    }

    pub fn tess_parameters(&self) -> u64 {
        self.fixtures.address() + offset_of!(Fixtures, tess_parameters) as u64
    }

    /// Bytes that stay zero. They also serve as a record of a shader binding table that names no shader.
    pub fn zeros(&self) -> u64 {
        self.fixtures.address() + offset_of!(Fixtures, zeros) as u64
    }

    pub fn stream_offsets(&self) -> u64 {
        self.fixtures.address() + offset_of!(Fixtures, stream_offsets) as u64
    }

    /// Takes the stores that some events cannot do without.
    pub fn sink(&self) -> u64 {
        self.fixtures.address() + offset_of!(Fixtures, sink) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use neep_hw::gpu::A660;
    use neep_kernel::Choice;

    #[test]
    fn a_shared_buffer_is_used_again_only_once_all_its_blocks_are_gone() {
        let memory = GpuMemory::new(Kernel::open(Choice::model(&A660, false)).unwrap()).unwrap();
        let first = memory.upload(&[1; 4]).unwrap();
        let start = first.address();
        let second = memory.upload(&[2; 4]).unwrap();
        drop(first);
        let third = memory.upload(&[3; 4]).unwrap();
        assert_eq!([second.address(), third.address()], [start + BLOCK_ALIGNMENT, start + 2 * BLOCK_ALIGNMENT]);
        drop((second, third));
        assert_eq!(memory.upload(&[4; 4]).unwrap().address(), start);
    }
}
