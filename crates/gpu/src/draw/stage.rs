//! What the stages before the rasteriser have in common: waves, outputs, and the hand-over to a chained stage.

use super::primitive::Primitives;
use crate::{Fault, Launch, Stop, Surroundings, Wave};
use neep_hw::stage::{Linkage, RegisterNumber};
use rayon::prelude::*;
use std::cell::RefCell;

/// The fibers in a wave of any stage before the rasteriser.
pub const WAVE: usize = 64;
/// A stage that multiplies vertices hands them on once it has about this many, which bounds the memory of a draw.
pub const AMPLIFIED_VERTICES: usize = 4096;
/// The memory through which one stage feeds the next.
const LOCAL_BYTES: usize = 32 * 1024;
/// Fewer vertices than this are not worth another thread.
const VERTICES_PER_TASK: usize = 8 * WAVE;

/// Primitives, as indices of a [`Producer`]'s vertices.
#[derive(Default)]
pub struct Mesh {
    /// The corners of each primitive.
    pub arity: usize,
    pub corners: Vec<u32>,
    /// The id of each primitive.
    pub ids: Vec<u32>,
}

impl Mesh {
    pub fn clear(&mut self) {
        self.corners.clear();
        self.ids.clear();
    }

    /// The corners and ids of at most `count` primitives at a time.
    pub fn groups(&self, count: usize) -> impl Iterator<Item = (&[u32], &[u32])> {
        self.corners.chunks(count * self.arity).zip(self.ids.chunks(count))
    }
}

/// A stage that has one fiber for each vertex: the VS or the TES.
pub trait Producer: Sync {
    fn launch(&self) -> &Launch<'_>;
    fn vertex_count(&self) -> usize;
    /// What it stores for each vertex when it feeds another stage.
    fn chained_vertex_dwords(&self) -> u32;
    /// Preloads one of `vertices` into each lane.
    fn preload(&self, wave: &mut Wave, vertices: &[u32]) -> Result<(), Fault>;
}

/// Lends a wave that this thread has used before, which saves allocating its registers.
pub fn with_wave<T>(work: impl FnOnce(&mut Wave) -> T) -> T {
    thread_local!(static IDLE: RefCell<Vec<Wave>> = const { RefCell::new(Vec::new()) });
    let mut wave = IDLE.with_borrow_mut(Vec::pop).unwrap_or_default();
    let result = work(&mut wave);
    IDLE.with_borrow_mut(|idle| idle.push(wave));
    result
}

/// The mask of the first `count` lanes, which is at least one.
pub fn first_lanes(count: usize) -> u128 {
    u128::MAX >> (128 - count)
}

/// Fills the first lanes of a register, if the shader has asked for it.
pub fn preload(
    wave: &mut Wave,
    register: Option<RegisterNumber>,
    values: impl Iterator<Item = u32>,
) -> Result<(), Fault> {
    if let Some(register) = register {
        wave.preload(register)?.iter_mut().zip(values).for_each(|(lane, value)| *lane = value);
    }
    Ok(())
}

/// Runs a wave that must stop as `expected` says.
pub fn run_until(wave: &mut Wave, launch: &Launch, local: &mut [u8], expected: Stop) -> Result<(), Fault> {
    let stop = wave.run(launch, &mut Surroundings { local, varyings: None, samples: 1 })?;
    if stop == expected { Ok(()) } else { Err(wrong_stop(stop, expected)) }
}

pub fn wrong_stop(stop: Stop, expected: Stop) -> Fault {
    Fault::new("H20", format!("a shader stops with {stop:?} where its place in the pipeline needs {expected:?}"))
}

/// Copies the outputs of a finished wave to varying storage, which has `stride` dwords for each lane.
pub fn store_outputs(wave: &mut Wave, linkage: &Linkage, storage: &mut [u32], stride: usize) -> Result<(), Fault> {
    for route in &linkage.routes {
        for component in (0..4).filter(|component| route.mask >> component & 1 != 0) {
            let location = usize::from(route.location + component);
            for (vertex, &value) in storage.chunks_exact_mut(stride).zip(wave.output(route.register + component)?) {
                vertex[location] = value;
            }
        }
    }
    Ok(())
}

/// Runs the last stage before the rasteriser on each vertex, and passes the primitives on.
pub fn shade_mesh(producer: &dyn Producer, mesh: &Mesh, primitives: &mut Primitives) -> Result<(), Fault> {
    let (linkage, stride) = (primitives.linkage, primitives.stride);
    let (first, storage) = primitives.allocate(producer.vertex_count())?;
    let shade = |(task, storage): (usize, &mut [u32])| -> Result<(), Fault> {
        with_wave(|wave| {
            for (start, storage) in (task * VERTICES_PER_TASK..).step_by(WAVE).zip(storage.chunks_mut(WAVE * stride)) {
                let vertices: [u32; WAVE] = std::array::from_fn(|lane| (start + lane) as u32);
                let count = storage.len() / stride;
                wave.start(producer.launch(), first_lanes(count), 0);
                producer.preload(wave, &vertices[..count])?;
                run_until(wave, producer.launch(), &mut [], Stop::End)?;
                store_outputs(wave, linkage, storage, stride)?;
            }
            Ok(())
        })
    };
    if producer.vertex_count() <= VERTICES_PER_TASK {
        shade((0, storage))?;
    } else {
        storage.par_chunks_mut(VERTICES_PER_TASK * stride).enumerate().try_for_each(shade)?;
    }
    for (corners, id) in mesh.groups(1) {
        primitives.push(0, corners.iter().map(|corner| first + corner), id[0])?;
    }
    primitives.release()
}

/// The fields of the header in r0.x.
pub struct Header {
    pub primitive: usize,
    /// The producer's vertex within the primitive.
    pub vertex: usize,
    pub invocation: usize,
    /// A GS's output vertex, or the local primitive of a TCS that reads shared memory.
    pub upper: usize,
}

impl Header {
    pub fn bits(&self) -> u32 {
        (self.primitive | self.vertex << 6 | self.invocation << 11 | self.upper << 16) as u32
    }
}

/// A producer, and the local memory in which it leaves the vertices of a few primitives for a TCS or GS.
pub struct Chain<'a> {
    producer: &'a dyn Producer,
    arity: usize,
    pub local: Vec<u8>,
    /// The most primitives that one wave of the producer serves.
    pub capacity: usize,
}

impl<'a> Chain<'a> {
    pub fn new(producer: &'a dyn Producer, arity: usize) -> Result<Chain<'a>, Fault> {
        let primitive_bytes = 4 * arity * producer.chained_vertex_dwords() as usize;
        let capacity = (WAVE / arity).min(LOCAL_BYTES / primitive_bytes.max(1));
        if capacity == 0 {
            return Err(super::bad_state("one primitive's vertices do not fit in local memory"));
        }
        Ok(Chain { producer, arity, local: vec![0xcd; LOCAL_BYTES], capacity })
    }

    /// Runs the producer on each corner. `r0` gives the next stage's values for a local primitive and a vertex of it.
    pub fn produce<const N: usize>(
        &mut self,
        wave: &mut Wave,
        corners: &[u32],
        r0: impl Fn(usize, usize) -> [u32; N],
    ) -> Result<(), Fault> {
        let (launch, arity) = (self.producer.launch(), self.arity);
        let row =
            |register: usize| (0..corners.len()).map(|lane| r0(lane / arity, lane % arity)).map(move |r0| r0[register]);
        wave.start(launch, first_lanes(corners.len()), 0);
        (0..N).try_for_each(|register| preload(wave, Some(register as u8), row(register)))?;
        self.producer.preload(wave, corners)?;
        run_until(wave, launch, &mut self.local, Stop::Chain)?;
        for register in 0..N {
            if !row(register).eq(wave.output(register as u8)?[..corners.len()].iter().copied()) {
                let name = ["x", "y", "z"][register];
                return Err(Fault::new("chain", format!("r0.{name} has lost the next stage's value by chmask")));
            }
        }
        Ok(())
    }
}
