//! Why a pipeline did not compile.

use neep_hw::Stage;
use std::fmt;

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input breaks a rule of SPIR-V or Vulkan.
    Invalid,
    /// The input needs something that Neep or the GPU lacks.
    Unsupported,
    /// The input passes a limit of the compiler or the GPU.
    Limit,
    /// One of the compiler's own checks failed.
    Internal,
}

/// Why a pipeline did not compile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    stage: Option<Stage>,
    source: Option<usize>,
    message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, stage: None, source: None, message: message.into() }))
    }

    pub(crate) fn in_stage(mut self, stage: Stage) -> Self {
        self.0.stage.get_or_insert(stage);
        self
    }

    pub(crate) fn in_source(mut self, index: usize) -> Self {
        // The stage would only say "compute".
        self.0.stage = None;
        self.0.source = Some(index);
        self
    }

    /// Adds where it happened, after the cause.
    pub(crate) fn at(mut self, position: impl fmt::Display) -> Self {
        self.0.message = format!("{}, {position}", self.0.message);
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The stage that failed, if one did.
    pub fn stage(&self) -> Option<Stage> {
        self.0.stage
    }

    /// In a ray-tracing pipeline, the index of the source that failed, if one did.
    pub fn source_index(&self) -> Option<usize> {
        self.0.source
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.0.kind {
            ErrorKind::Invalid => "invalid shader",
            ErrorKind::Unsupported => "not supported",
            ErrorKind::Limit => "over a limit",
            ErrorKind::Internal => "internal compiler error",
        };
        write!(formatter, "{kind}: {}", self.0.message)
    }
}

impl std::error::Error for Error {}
