//! What the compiler and the model of the GPU agree on.

#![forbid(unsafe_code)]

pub mod blit;
pub mod descriptor;
pub mod draw;
pub mod format;
pub mod image;
pub mod gpu;
pub mod instruction;
pub mod opcode;
pub mod operand;
pub mod stage;

pub use gpu::Gpu;
pub use instruction::{AtomicOp, Binding, Condition, Flags, IndexMode, Instruction, Rounding, Shuffle, Type};
pub use opcode::Opcode;
pub use operand::{Operand, OperandKind};
pub use stage::Stage;
