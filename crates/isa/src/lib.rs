//! What the compiler and the model of the GPU agree on.

#![forbid(unsafe_code)]

mod access;
pub mod blit;
pub mod check;
mod encoding;
mod layout;
pub mod listing;
pub mod statistics;
mod syntax;
mod text;
pub mod descriptor;
pub mod draw;
pub mod format;
pub mod image;
pub mod gpu;
pub mod instruction;
pub mod opcode;
pub mod operand;
pub mod stage;

pub use access::Access;
pub use check::check;
pub use encoding::{DecodeError, EncodeError, decode_program, encode_program};
pub use gpu::Gpu;
pub use statistics::Statistics;
pub use text::SyntaxError;
pub use instruction::{AtomicOp, Binding, Condition, Flags, IndexMode, Instruction, Rounding, Shuffle, Type};
pub use opcode::Opcode;
pub use operand::{Operand, OperandKind};
pub use stage::Stage;
