//! A strict model of an Adreno a6xx GPU.

mod blit;
mod command;
mod dispatch;
mod draw;
pub mod environment;
mod fault;
mod mask;
#[allow(unsafe_code)]
pub mod memory;
mod scaler;
mod shader;
mod simd;
mod texel;
pub mod texture;
mod touches;

pub use blit::blit;
pub use command::{CommandBuffer, Processor, timestamp};
pub use dispatch::{Dispatch, dispatch};
pub use draw::{Draw, DrawShader, draw};
pub use fault::{Fault, FaultSite};
pub use memory::{AddressSpace, Allocation, Memory, Span};
pub use shader::{Activity, Bindings, Executed, Program, Settings};
pub use texel::{Gmem, pack_texel, read_texel};

use shader::{Launch, Stop, Surroundings, Varyings, Wave};
