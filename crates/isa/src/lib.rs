//! What the compiler and the model of the GPU agree on.

#![forbid(unsafe_code)]

mod access;
pub mod blit;
pub mod check;
pub mod descriptor;
pub mod draw;
mod encoding;
pub mod format;
pub mod gpu;
pub mod image;
pub mod instruction;
mod layout;
pub mod listing;
pub mod opcode;
pub mod operand;
pub mod stage;
pub mod statistics;
mod syntax;
mod text;

pub use access::Access;
pub use check::check;
pub use encoding::{DecodeError, EncodeError, decode_program, encode_program};
pub use gpu::Gpu;
pub use instruction::{AtomicOp, Binding, Condition, Flags, IndexMode, Instruction, Rounding, Shuffle, Type};
pub use opcode::Opcode;
pub use operand::{Operand, OperandKind};
pub use stage::Stage;
pub use statistics::Statistics;
pub use text::SyntaxError;
