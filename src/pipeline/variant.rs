//! Compiled code, as pipelines and caches share it.

use crate::device::Device;
use crate::device::gpu_memory::Block;
use crate::icd::error::Result;
use bytemuck::cast_slice;
use neep_compiler::{ConstWord, Parameter, Shader};
use neep_hw::Stage;
use neep_isa::LINE;
use neep_kernel::Executed;
use parking_lot::Mutex;
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

/// The stages that one run of the compiler gave.
pub struct Variant {
    pub executables: Vec<Executable>,
}

pub struct Executable {
    pub shader: Shader,
    /// The code in GPU memory, and then its data. That of a library or of a cache may never need it.
    loaded: OnceLock<Block>,
    executed: Mutex<Vec<Executed>>,
}

impl Variant {
    pub fn new(shaders: Vec<Shader>) -> Arc<Self> {
        let executable = |shader| Executable { shader, loaded: OnceLock::new(), executed: Mutex::default() };
        Arc::new(Self { executables: shaders.into_iter().map(executable).collect() })
    }

    pub fn shaders(&self) -> impl Iterator<Item = &Shader> + Clone {
        self.executables.iter().map(|executable| &executable.shader)
    }

    pub fn first_stage(&self) -> Option<Stage> {
        self.shaders().next().map(|shader| shader.stage)
    }
}

impl Executable {
    pub fn load(&self, device: &Device) -> Result<&Block> {
        if let Some(block) = self.loaded.get() {
            return Ok(block);
        }
        let mut bytes: Vec<u8> = Vec::with_capacity(self.data_offset() + size_of_val(&self.shader.data[..]));
        bytes.extend_from_slice(cast_slice(&self.shader.code));
        bytes.resize(self.data_offset(), 0);
        bytes.extend_from_slice(cast_slice(&self.shader.data));
        let block = device.memory.upload(&bytes)?;
        // Other code may have had the address.
        device.memory.kernel.take_executed(block.address());
        Ok(self.loaded.get_or_init(|| block))
    }

    /// The hardware takes code in whole lines, so the data starts after the last.
    fn data_offset(&self) -> usize {
        self.shader.code.len().next_multiple_of(LINE) * size_of::<u64>()
    }

    /// The start of its const file, with the address of its data filled in. `code` is what [`Self::load`] gave.
    pub fn consts(&self, code: &Block) -> Cow<'_, [ConstWord]> {
        if self.shader.data.is_empty() {
            return Cow::Borrowed(&self.shader.consts);
        }
        let address = code.address() + self.data_offset() as u64;
        let halves = [address as u32, (address >> u32::BITS) as u32];
        let filled_in = |&word: &ConstWord| match word {
            ConstWord::Parameter(Parameter::DataAddress(half)) => ConstWord::Literal(halves[usize::from(half)]),
            other => other,
        };
        self.shader.consts.iter().map(filled_in).collect()
    }

    /// Where its code is, once it is loaded.
    pub fn address(&self) -> Option<u64> {
        self.loaded.get().map(Block::address)
    }

    /// What has run of each instruction, if the model counts.
    pub fn profile(&self, device: &Device) -> Vec<Executed> {
        let mut executed = self.executed.lock();
        if let Some(block) = self.loaded.get() {
            Executed::add_all(&mut executed, &device.memory.kernel.take_executed(block.address()));
        }
        executed.clone()
    }
}
