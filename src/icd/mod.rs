//! The C boundary: the loader's interface, handles, pNext chains and arrays. Raw pointers stop here.
//!
//! Commands elsewhere in the driver are safe functions whose parameter types have the layout of the C ones; `build.rs`
//! wraps them. An [`Obj`] or an [`App`] is the proof that a value came from the application under the API's valid-usage
//! rules, and those rules are the reason for nearly every `unsafe` block here.

#![allow(unsafe_code)]

mod allocator;
mod argument;
mod callback;
mod entry;
mod fields;
mod handle;
mod objects;
mod surface;
mod unions;
mod window;

pub use allocator::{RESERVE_BYTES, heap_has_room, reserve_used};
pub use argument::{Allocator, App, Enumeration, Ins, Out, Outs, Text, text_array};
pub use callback::Callback;
pub use entry::{DeviceCommands, command_names, panic_error};
pub use fields::{ShaderStage, TemplateData};
pub use handle::{AnyObject, Label, Obj, Object, Owned, Shared, create};
pub use surface::{AnySurface, Surface};
pub use unions::{GeometryData, clear_bits, device_address, geometry_data, written_address};
pub use window::Window;
