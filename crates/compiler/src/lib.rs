//! Compiles SPIR-V pipelines to Adreno ir3 machine code.

#![forbid(unsafe_code)]

mod analysis;
mod error;
mod front;
mod ir;
mod layout;
mod opt;
mod request;
mod shader;

pub use error::{Error, ErrorKind};
pub use front::{EntryPoint, TessellationModes, entry_points, infer_layout};
pub use layout::{Binding, DescriptorKind, Layout};
pub use request::{Options, Source, VariantKey};
pub use shader::{ConstWord, Feedback, FeedbackOutput, Parameter, Shader, SourceFile, SourceMap, Varying, VaryingInput, VaryingOutput};

/// Compiles and links the stages of one pipeline, given in any order.
///
/// The shaders come back in pipeline order, followed by the binning vertex shader if the pipeline has one.
pub fn compile(_sources: &[Source<'_>], _layout: &Layout, _options: &Options) -> Result<Vec<Shader>, Error> {
    Err(Error::new(ErrorKind::Unsupported, "there is no back end yet"))
}

/// Connects the last stage before rasterisation to the rasteriser and the fragment shader. It compiles nothing.
pub fn link(_producer: &Shader, _fragment: Option<&Shader>) -> Result<neep_isa::stage::Linkage, Error> {
    Err(Error::new(ErrorKind::Unsupported, "there is no back end yet"))
}
