//! Bounds on what a module may ask for. They lie far above real shaders, and keep any input's time and memory small.

/// Words in a module: 64 MiB.
pub const MODULE_WORDS: usize = 1 << 24;
/// The id bound, as SPIR-V's own universal limit has it.
pub const ID_BOUND: u32 = 1 << 22;
/// Decorations, after groups are expanded.
pub const DECORATIONS: usize = 1 << 21;
/// Levels of arrays and structs within each other.
pub const TYPE_DEPTH: u32 = 255;
/// Scalars in one value, or in one variable that is not in a buffer.
pub const OBJECT_SCALARS: u32 = 1 << 16;
/// Selections and loops within each other, after inlining.
pub const FLOW_DEPTH: usize = 1023;
/// Calls within calls.
pub const CALL_DEPTH: u32 = 128;
/// Instructions read and scalars handled, counting each inlined copy of a function.
pub const WORK: u64 = 1 << 23;
/// Instructions of IR, after inlining.
pub const INSTRUCTIONS: usize = 1 << 20;
/// Scalars in one input or output, for one vertex.
pub const INTERFACE_SCALARS: u32 = 512;
