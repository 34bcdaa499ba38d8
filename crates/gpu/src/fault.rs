//! Why the model stopped.

use std::fmt;

use neep_hw::Stage;

/// Something that real hardware would answer with wrong data, a page fault or a hang.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    rule: &'static str,
    message: String,
    place: Option<FaultSite>,
    /// The packet of a command stream that was running.
    packet: Option<String>,
}

/// The instruction that faulted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FaultSite {
    pub stage: Stage,
    /// The GPU address of the shader's first instruction.
    pub code: u64,
    pub index: usize,
    /// The instruction, as assembly.
    pub text: String,
}

impl Fault {
    /// `rule` is a hazard's name, such as "H10", or a word such as "operand", "memory", "descriptor" or "budget".
    #[cold]
    pub fn new(rule: &'static str, message: impl Into<String>) -> Self {
        Fault(Box::new(Details { rule, message: message.into(), place: None, packet: None }))
    }

    pub fn rule(&self) -> &'static str {
        self.0.rule
    }

    pub fn place(&self) -> Option<&FaultSite> {
        self.0.place.as_ref()
    }

    /// Names the instruction, unless one is named already.
    pub fn at(mut self, place: FaultSite) -> Self {
        self.0.place.get_or_insert(place);
        self
    }

    /// Names the packet, unless one that it has called is named already.
    pub(crate) fn in_packet(mut self, packet: impl fmt::Display) -> Self {
        self.0.packet.get_or_insert_with(|| packet.to_string());
        self
    }
}

/// The model's own failure: the host has no memory for its working storage.
impl From<std::collections::TryReserveError> for Fault {
    fn from(_: std::collections::TryReserveError) -> Self {
        Fault::new("host", "out of host memory")
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.0.rule, self.0.message)?;
        if let Some(FaultSite { stage, code, index, text }) = &self.0.place {
            write!(f, " ({} at {code:#x}, instruction {index}: {text})", stage.name())?;
        }
        match &self.0.packet {
            Some(packet) => write!(f, ", in {packet}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Fault {}
