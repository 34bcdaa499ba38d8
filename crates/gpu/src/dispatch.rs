//! Compute dispatch: workgroups spread over the host's cores, each with its waves taking turns between barriers.

use neep_isa::gpu::SHARED_MEMORY;
use neep_isa::stage::ComputeInterface;
use neep_isa::statistics::{waves_per_core, waves_per_workgroup};
use rayon::prelude::*;

use crate::shader::garbage;
use crate::{Bindings, Fault, Launch, Memory, Program, Settings, Stop, Surroundings, Wave};

/// The most fibers in a workgroup: sixteen waves of 128.
const MAX_FIBERS: u64 = 2048;

/// All that the GPU is told for one dispatch.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    pub program: &'a Program,
    pub interface: &'a ComputeInterface,
    /// The start of the const file.
    pub consts: &'a [u32],
    pub bindings: Bindings,
    pub settings: Settings,
    /// The workgroups along each axis.
    pub groups: [u32; 3],
    /// The private memory that each fiber gets beyond its footprint's.
    pub stack_bytes: u32,
}

/// Runs a dispatch to its end.
pub fn dispatch(memory: &Memory, dispatch: &Dispatch) -> Result<(), Fault> {
    let grid = Grid::new(memory, dispatch)?;
    let [columns, rows, layers] = dispatch.groups.map(u64::from);
    let run = |core: &mut Core, index: u64| {
        grid.run(core, [index % columns, index / columns % rows, index / columns / rows].map(|id| id as u32))
    };
    match (columns * rows).saturating_mul(layers) {
        1 => run(&mut Core::default(), 0),
        count => (0..count).into_par_iter().try_for_each_init(Core::default, run),
    }
}

/// What all workgroups have in common.
struct Grid<'a> {
    launch: Launch<'a>,
    interface: &'a ComputeInterface,
    wave_size: usize,
    /// Each axis of each fiber's local id.
    local_ids: [Vec<u32>; 3],
    undefined_shared: Vec<u8>,
}

/// The storage that a thread uses for one workgroup after another.
#[derive(Default)]
struct Core {
    idle: Vec<Wave>,
    /// At a barrier.
    waiting: std::collections::VecDeque<Wave>,
    shared: Vec<u8>,
}

impl<'a> Grid<'a> {
    fn new(memory: &'a Memory, dispatch: &Dispatch<'a>) -> Result<Self, Fault> {
        let Dispatch { program, interface, .. } = *dispatch;
        let (footprint, [width, height, _]) = (program.footprint(), interface.local_size);
        let fibers = interface.local_size.iter().fold(1, |fibers: u64, &size| fibers.saturating_mul(size.into()));
        if !(1..=MAX_FIBERS).contains(&fibers) || interface.shared_bytes > SHARED_MEMORY {
            return Err(Fault::new("state", "a workgroup is empty, or too large for a core"));
        }
        let needed = waves_per_workgroup(interface, footprint.wave_size);
        let fitting = waves_per_core(program.gpu(), &footprint, Some(interface));
        if needed > fitting && program.has_barrier() {
            return Err(Fault::new(
                "barrier",
                format!("a workgroup has {needed} waves, but only {fitting} fit on a core"),
            ));
        }
        let ids = |id: &dyn Fn(u32) -> u32| (0..fibers as u32).map(id).collect();
        let shared_dwords = 0..interface.shared_bytes.next_multiple_of(1024) as usize / 4;
        Ok(Grid {
            launch: Launch::new(program, memory, dispatch.bindings, dispatch.consts, dispatch.settings)
                .with_stack(dispatch.stack_bytes),
            interface,
            wave_size: footprint.wave_size as usize,
            local_ids: [ids(&|at| at % width), ids(&|at| at / width % height), ids(&|at| at / width / height)],
            undefined_shared: shared_dwords.flat_map(|dword| garbage(dword).to_le_bytes()).collect(),
        })
    }

    fn run(&self, core: &mut Core, group: [u32; 3]) -> Result<(), Fault> {
        core.shared.clone_from(&self.undefined_shared);
        core.waiting.clear();
        for first in (0..self.local_ids[0].len()).step_by(self.wave_size) {
            let mut wave = core.idle.pop().unwrap_or_default();
            self.start(&mut wave, group, first)?;
            self.advance(core, wave)?;
        }
        while let Some(wave) = core.waiting.pop_front() {
            self.advance(core, wave)?;
        }
        Ok(())
    }

    /// Preloads the wave that starts at the fiber `first`.
    fn start(&self, wave: &mut Wave, group: [u32; 3], first: usize) -> Result<(), Fault> {
        let count = self.wave_size.min(self.local_ids[0].len() - first);
        wave.start(&self.launch, u128::MAX >> (128 - count), 0);
        for (axis, ids) in (0..).zip(&self.local_ids) {
            if let Some(register) = self.interface.local_id {
                wave.preload(register.saturating_add(axis))?[..count].copy_from_slice(&ids[first..first + count]);
            }
            if let Some(register) = self.interface.workgroup_id {
                wave.preload_shared(u32::from(register) + u32::from(axis), group[usize::from(axis)])?;
            }
        }
        Ok(())
    }

    fn advance(&self, core: &mut Core, mut wave: Wave) -> Result<(), Fault> {
        match wave.run(&self.launch, &mut Surroundings { local: &mut core.shared, varyings: None, samples: 1 })? {
            Stop::Barrier => core.waiting.push_back(wave),
            _ => core.idle.push(wave),
        }
        Ok(())
    }
}
