//! Where recorded packets go, and what is kept to say which command a faulty one came from.

use super::arena::Arena;
use crate::device::Device;
use crate::device::gpu_memory::PrivateBuffer;
use crate::icd::Shared;
use crate::icd::error::{Error, Result};
use crate::icd::host_memory::try_push;
use crate::pipeline::Pipeline;
use neep_capture::{Event, label};
use neep_hw::packets::Opcode;
use neep_hw::write::{Packets, Stream};
use neep_kernel::{Buffer, Memory};
use std::ffi::CString;
use std::sync::Arc;

/// Packets move to GPU memory when there are this many dwords of them.
const FLUSHED_DWORDS: usize = 2048;

pub type HostWork = Arc<dyn Fn(&Memory) -> Result + Send + Sync>;

/// One thing that a command buffer has the queue do.
#[derive(Clone)]
pub enum Step {
    Run(Stream),
    /// It runs on the CPU, once the GPU has done all before it.
    Host(HostWork),
}

/// What holds for the packets from some point on.
pub enum Mark {
    /// The pipeline whose work they are, if any.
    Pipeline(Option<Shared<Pipeline>>),
    BeginRegion(CString),
    EndRegion,
    /// It is executed here.
    Secondary(Arc<Recorded>),
}

/// What the commands within a render pass mean for the pass.
#[derive(Clone, Default)]
pub struct Contents {
    pub draws: u32,
    /// Something in it cannot be repeated for each bin.
    pub needs_sysmem: bool,
    /// A draw reads an attachment that is drawn to.
    pub reads_targets: bool,
    /// The flags of queries that become available when the pass ends.
    pub ended_queries: Vec<u64>,
}

/// A finished recording.
pub struct Recorded {
    pub steps: Vec<Step>,
    /// Of a secondary buffer that continues a render pass.
    pub contents: Contents,
    /// Each of its own streams, and each mark, with the count of dwords that were recorded before it.
    streams: Vec<(usize, Stream)>,
    marks: Vec<(usize, Mark)>,
    arena: Arena,
    private: Vec<PrivateBuffer>,
    tables: Vec<Arc<Buffer>>,
}

/// A recording that is still open. After a failure it takes further packets, drops them, and fails [`Self::check`].
pub struct Output {
    recorded: Recorded,
    packets: Packets,
    /// For a draw state.
    side_packets: Packets,
    flushed_dwords: usize,
    /// The handle in the last [`Mark::Pipeline`], or 0.
    blamed: u64,
    is_profiled: bool,
    failure: Option<Error>,
}

impl Output {
    pub fn new(device: &Arc<Device>) -> Self {
        let (steps, contents, streams, marks, private, tables) = Default::default();
        let recorded = Recorded { steps, contents, streams, marks, arena: Arena::new(device), private, tables };
        let [packets, side_packets] = [(); 2].map(|()| Packets::new(device.settings.gpu));
        Self {
            recorded,
            packets,
            side_packets,
            flushed_dwords: 0,
            blamed: 0,
            is_profiled: device.settings.kernel.profiles(),
            failure: None,
        }
    }

    #[inline]
    pub fn check(&mut self) -> Result {
        self.failure.take().map_or(Ok(()), Err)
    }

    #[inline]
    fn or_fail<T: Default>(&mut self, outcome: Result<T>) -> T {
        outcome.map_err(|error| self.failure = Some(error)).unwrap_or_default()
    }

    #[inline]
    pub fn packets(&mut self) -> &mut Packets {
        if self.packets.dwords().len() >= FLUSHED_DWORDS {
            self.flush();
        }
        &mut self.packets
    }

    fn flush(&mut self) {
        let dwords = self.packets.dwords().len();
        if dwords == 0 {
            return;
        }
        let Recorded { arena, streams, steps, .. } = &mut self.recorded;
        let outcome = arena.add(bytemuck::cast_slice(self.packets.dwords())).and_then(|address| {
            let stream = Stream { address, dwords: dwords as u32 };
            try_push(streams, (self.flushed_dwords, stream))?;
            try_push(steps, Step::Run(stream))
        });
        self.or_fail(outcome);
        self.flushed_dwords += dwords;
        self.packets.clear();
    }

    /// Gives the address of a copy in GPU memory, which is a multiple of 64.
    #[inline]
    pub fn data(&mut self, bytes: &[u8]) -> u64 {
        let outcome = self.recorded.arena.add(bytes);
        self.or_fail(outcome)
    }

    /// Packets apart from the others, for a draw state.
    #[inline]
    pub fn side_stream(&mut self, write: impl FnOnce(&mut Packets) -> Result) -> Stream {
        self.side_packets.clear();
        let outcome = write(&mut self.side_packets).and_then(|()| match self.side_packets.dwords() {
            [] => Ok(Stream::default()),
            dwords => Ok(Stream {
                address: self.recorded.arena.add(bytemuck::cast_slice(dwords))?,
                dwords: dwords.len() as u32,
            }),
        });
        self.or_fail(outcome)
    }

    pub fn allocate(&mut self, bytes: u64) -> Result<u64> {
        self.recorded.arena.allocate(bytes)
    }

    pub fn keep(&mut self, private: PrivateBuffer) -> Result {
        try_push(&mut self.recorded.private, private)
    }

    pub fn keep_table(&mut self, table: Arc<Buffer>) -> Result {
        try_push(&mut self.recorded.tables, table)
    }

    pub fn add_step(&mut self, step: Step) -> Result {
        self.flush();
        try_push(&mut self.recorded.steps, step)
    }

    /// A place among the steps, for [`Self::take_streams`].
    pub fn place(&mut self) -> usize {
        self.flush();
        self.recorded.steps.len()
    }

    /// Takes back all that follows a place, to be called as often as it is needed.
    pub fn take_streams(&mut self, place: usize) -> Result<Vec<Stream>> {
        self.flush();
        let streams = self.recorded.steps.drain(place..).map(|step| match step {
            Step::Run(stream) => Ok(stream),
            Step::Host(_) => Err(Error::invalid("a render pass has a command on acceleration structures")),
        });
        streams.collect()
    }

    #[inline]
    pub fn mark(&mut self, mark: Mark) {
        match &mark {
            Mark::Pipeline(Some(pipeline)) => self.note(|| Event::Bind(pipeline.label().name.as_deref().map(label))),
            Mark::Pipeline(None) => {}
            Mark::BeginRegion(name) => self.note(|| Event::BeginLabel(label(name))),
            Mark::EndRegion => self.note(|| Event::EndLabel),
            // It has bound pipelines of its own.
            Mark::Secondary(_) => self.blamed = 0,
        }
        let position = self.flushed_dwords + self.packets.dwords().len();
        let outcome = try_push(&mut self.recorded.marks, (position, mark));
        self.or_fail(outcome);
    }

    /// Leaves an event among the packets, which the model hands back to a profile in its turn.
    #[inline]
    pub fn note(&mut self, event: impl FnOnce() -> Event) {
        if self.is_profiled {
            self.packets().command(Opcode::Nop, &event().to_dwords());
        }
    }

    /// Says whose work the next packets are. That also keeps the pipeline's memory alive.
    #[inline]
    pub fn blame(&mut self, pipeline: Option<&Shared<Pipeline>>) {
        let handle = pipeline.map_or(0, |pipeline| pipeline.raw());
        if handle != self.blamed {
            self.blamed = handle;
            self.mark(Mark::Pipeline(pipeline.cloned()));
        }
    }

    pub fn finish(mut self, contents: Contents) -> Result<Recorded> {
        self.flush();
        self.check()?;
        Ok(Recorded { contents, ..self.recorded })
    }
}

impl Recorded {
    /// Adds the pipeline and the regions of the packet at an address. It is `false` if the packet is not its own.
    pub fn explain(&self, packet: u64, error: &mut Error) -> bool {
        let position = self.streams.iter().find_map(|&(before, Stream { address, dwords })| {
            let offset = packet.checked_sub(address)? / 4;
            (offset < dwords.into()).then_some(before + offset as usize)
        });
        let (mut pipeline, mut regions) = (None, Vec::new());
        let mut is_found = position.is_some();
        for (_, mark) in self.marks.iter().take_while(|(start, _)| position.is_none_or(|position| *start <= position)) {
            match mark {
                Mark::Pipeline(blamed) => pipeline = blamed.as_ref().filter(|_| position.is_some()),
                Mark::BeginRegion(name) => regions.push(name.clone()),
                Mark::EndRegion => drop(regions.pop()),
                Mark::Secondary(secondary) if !is_found && secondary.explain(packet, error) => {
                    is_found = true;
                    break;
                }
                Mark::Secondary(_) => {}
            }
        }
        if is_found {
            error.objects.extend(pipeline.map(|pipeline| pipeline.label()));
            error.regions.splice(..0, regions);
        }
        is_found
    }
}
