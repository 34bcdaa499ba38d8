//! Builds command streams, and runs them. Registers are given as plain dwords, so that the tests do not share the
//! model's description of their fields.

use neep_gpu::{AddressSpace, Allocation, CommandBuffer, Fault, Processor, Settings};
use neep_hw::Gpu;
use neep_hw::gpu::A660;
use neep_hw::packets::{Header, Opcode};
use neep_hw::registers::Register;

#[derive(Clone, Default)]
pub struct Stream(pub Vec<u32>);

pub fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

impl Stream {
    /// Writes consecutive registers.
    pub fn set<T>(&mut self, first: Register<T>, values: &[u32]) -> &mut Stream {
        self.0.push(Header::Registers { first: first.offset, count: values.len() as u32 }.pack());
        self.0.extend(values);
        self
    }

    /// Gives a register and its copies one value.
    pub fn set_all<T: Copy>(&mut self, registers: &[Register<T>], value: u32) -> &mut Stream {
        registers.iter().fold(self, |stream, &register| stream.set(register, &[value]))
    }

    pub fn command(&mut self, opcode: Opcode, parts: &[&[u32]]) -> &mut Stream {
        let payload = parts.concat();
        self.0.push(Header::Command { opcode, count: payload.len() as u32 }.pack());
        self.0.extend(payload);
        self
    }

    pub fn event(&mut self, event: u32) -> &mut Stream {
        self.command(Opcode::EventWrite, &[&[event]])
    }

    pub fn store(&mut self, address: u64, dwords: &[u32]) -> &mut Stream {
        self.command(Opcode::MemWrite, &[&halves(address), dwords])
    }
}

pub struct Rig {
    pub gpu: &'static Gpu,
    pub settings: Settings,
    pub space: AddressSpace,
    pub buffers: Vec<Allocation>,
    pub warnings: Vec<String>,
}

impl Rig {
    pub fn new() -> Rig {
        let space = AddressSpace::new();
        Rig { gpu: &A660, settings: Settings::default(), space, buffers: Vec::new(), warnings: Vec::new() }
    }

    pub fn upload(&mut self, dwords: &[u32]) -> u64 {
        let buffer = self.space.allocate(4 * dwords.len() as u64).unwrap();
        for (index, &dword) in dwords.iter().enumerate() {
            buffer.span().store(4 * index, dword).unwrap();
        }
        self.buffers.push(buffer);
        self.buffers.last().unwrap().address()
    }

    pub fn buffer(&mut self, stream: &Stream) -> CommandBuffer {
        CommandBuffer { address: self.upload(&stream.0), dwords: stream.0.len() as u32 }
    }

    pub fn submit(&mut self, buffer: CommandBuffer) -> Result<(), Fault> {
        let mut processor = Processor::new(self.gpu, self.settings, &self.space)?;
        let outcome = processor.submit(&self.space.view(), &[buffer]);
        self.warnings = processor.take_warnings();
        outcome
    }

    pub fn run(&mut self, stream: &Stream) -> Result<(), Fault> {
        let buffer = self.buffer(stream);
        self.submit(buffer)
    }
}
