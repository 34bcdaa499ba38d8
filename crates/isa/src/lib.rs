//! The ir3 instruction set: instructions, their encoding and text, hazard rules and statistics.

#![forbid(unsafe_code)]

mod access;
mod alias;
pub mod check;
mod encoding;
pub mod instruction;
mod layout;
pub mod listing;
pub mod opcode;
pub mod operand;
pub mod preamble;
pub mod statistics;
mod syntax;
mod text;

pub use access::Access;
pub use alias::AliasTable;
pub use check::check;
pub use encoding::{DecodeError, EncodeError, LINE, decode_program, encode_program};
pub use instruction::{AtomicOp, Binding, Condition, Flags, IndexMode, Instruction, Rounding, Shuffle, Type};
pub use opcode::Opcode;
pub use operand::{Marks, Operand, OperandKind};

pub use statistics::Statistics;
pub use text::SyntaxError;
// The checker's and the statistics' signatures name these.
pub use neep_hw::{Generation, Gpu, Stage, gpu, stage};
