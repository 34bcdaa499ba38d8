//! The C boundary: handles, pNext chains and arrays. Raw pointers stop here.
//!
//! Commands in the layers above are safe functions whose parameter types stand for the C ones; `crate::entry` wraps
//! them. An [`Obj`] or an [`App`] is the proof that a value came from the application under the API's valid-usage
//! rules, and those rules are the reason for nearly every `unsafe` block here. So safe code can neither make nor change
//! one, and it never states the length of an array.

#[allow(unsafe_code)]
#[cfg_attr(fuzzing, allow(dead_code))]
mod allocator;
#[allow(unsafe_code)]
pub mod argument;
#[allow(unsafe_code)]
mod callback;
#[allow(unsafe_code)]
mod descriptors;
pub mod error;
#[allow(unsafe_code)]
mod fields;
pub mod guard;
#[allow(unsafe_code)]
mod handle;
#[allow(unsafe_code)]
mod host_copy;
pub mod host_memory;
#[allow(unsafe_code)]
mod output;
#[allow(unsafe_code)]
#[cfg_attr(fuzzing, allow(dead_code))]
mod scratch;
#[allow(unsafe_code)]
mod surface;
#[allow(unsafe_code)]
mod text;
#[allow(unsafe_code)]
mod unions;
#[allow(unsafe_code)]
pub mod vk;
#[allow(unsafe_code)]
mod wayland;
#[allow(unsafe_code)]
mod x11;

pub use argument::{Allocator, App, PerGeometry, Strided};
pub use callback::Callback;
pub use descriptors::{DescriptorUpdate, DescriptorValue, TemplateData, UpdateTemplate};
pub use fields::ShaderStage;
pub(crate) use handle::object;
pub use handle::{AnyObject, HandleOf, Obj, Object, Owned, Shared};
pub use output::{Blob, Enumeration, Out, Output, create};
pub use scratch::with_scratch;
pub use surface::{AnySurface, Surface, Window};
pub use text::{Text, command_names, text_array, write_text};
pub use unions::{GeometryData, color_bits, device_address, geometry_data, written_address};
pub use x11::X11Window;
