//! Ray tracing: acceleration structures, which the driver builds on the CPU, and launches, which are dispatches.

pub mod build;
pub mod copy;
mod geometry;
pub mod launch;
mod tree;

use crate::icd::error::Result;
use bytemuck::Pod;
use neep_gpu::Memory;

fn read<T: Pod>(memory: &Memory, address: u64) -> Result<T> {
    let mut value = T::zeroed();
    memory.read(address, bytemuck::bytes_of_mut(&mut value))?;
    Ok(value)
}
