//! Compiled code, as pipelines and caches share it.

use crate::device::{Device, allocate};
use crate::icd::error::{Error, Result};
use neep_compiler::Shader;
use neep_gpu::{Allocation, Executed, Program};
use neep_hw::Stage;
use neep_hw::stage::Linkage;
use std::sync::{Arc, OnceLock};

/// The stages that one run of the compiler gave.
pub struct Variant {
    pub executables: Vec<Executable>,
    /// Among its own stages.
    linkage: OnceLock<Result<Arc<Linkage>>>,
}

pub struct Executable {
    pub shader: Shader,
    /// The code in GPU memory, and the model's reading of it. Only code that runs needs them.
    loaded: OnceLock<Result<Box<(Allocation, Program)>>>,
}

impl Variant {
    pub fn new(shaders: Vec<Shader>) -> Arc<Self> {
        let executables = shaders.into_iter().map(|shader| Executable { shader, loaded: OnceLock::new() }).collect();
        Arc::new(Self { executables, linkage: OnceLock::new() })
    }

    pub fn shaders(&self) -> impl Iterator<Item = &Shader> + Clone {
        self.executables.iter().map(|executable| &executable.shader)
    }

    pub fn first_stage(&self) -> Option<Stage> {
        self.shaders().next().map(|shader| shader.stage)
    }
}

/// Connects the stages of a graphics pipeline. It compiles nothing.
pub fn link(variants: &[Arc<Variant>]) -> Result<Arc<Linkage>> {
    let connect = || {
        let mut shaders = variants.iter().flat_map(|variant| variant.shaders()).filter(|shader| !shader.binning);
        let producer =
            shaders.clone().filter(|shader| shader.stage < Stage::Fragment).max_by_key(|shader| shader.stage);
        let producer = producer.ok_or_else(|| Error::invalid("the pipeline has no vertex shader"))?;
        Ok(Arc::new(neep_compiler::link(producer, shaders.find(|shader| shader.stage == Stage::Fragment))?))
    };
    match variants {
        [whole] => whole.linkage.get_or_init(connect).clone(),
        _ => connect(),
    }
}

impl Executable {
    pub fn program(&self, device: &Device) -> Result<&Program> {
        let loaded = self.loaded.get_or_init(|| self.load(device));
        loaded.as_ref().map(|loaded| &loaded.1).map_err(Error::clone)
    }

    /// What has run of each instruction, if the model counts.
    pub fn profile(&self) -> Vec<Executed> {
        self.loaded.get().and_then(|loaded| loaded.as_ref().ok()).map_or_else(Vec::new, |loaded| loaded.1.profile())
    }

    fn load(&self, device: &Device) -> Result<Box<(Allocation, Program)>> {
        let Shader { code, stage, footprint, .. } = &self.shader;
        let bytes: Vec<u8> = code.iter().flat_map(|word| word.to_le_bytes()).collect();
        let memory = allocate(&device.space, bytes.len() as u64)?;
        memory.span().write(0, &bytes)?;
        let program =
            Program::load(&device.space.view(), device.settings.gpu, *stage, memory.address(), code.len(), *footprint)?;
        Ok(Box::new((memory, program)))
    }
}
