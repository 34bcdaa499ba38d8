//! Basic blocks, their phis and their exits. A block is named by its index, which is also its place in memory.

use super::{InstId, Reg};
use neep_isa::Opcode;
use smallvec::SmallVec;

/// A loop is taken to run this many times, down to this depth.
const LOOP_TRIPS: u64 = 8;
const DEEPEST_WEIGHTED_LOOP: u32 = 4;

#[derive(Clone, Debug)]
pub struct Phi {
    pub dst: Reg,
    /// The value from each predecessor that has a defined one, the latest block first.
    pub args: SmallVec<[(u32, Reg); 2]>,
}

impl Phi {
    /// The index among `args` of the value that comes from `block`.
    pub fn position_of(&self, block: usize) -> Option<usize> {
        self.args.binary_search_by(|&(from, _)| block.cmp(&(from as usize))).ok()
    }

    pub fn arg_from(&self, block: usize) -> Option<Reg> {
        self.position_of(block).map(|position| self.args[position].1)
    }
}

/// `br`, `bany` or `ball` on one predicate, or `braa` or `brao` on two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PredicateTest {
    pub opcode: Opcode,
    pub sources: [Reg; 2],
    pub inverted: [bool; 2],
}

impl PredicateTest {
    pub fn new(opcode: Opcode, inverted: [bool; 2]) -> Self {
        Self { opcode, sources: Reg::BRANCH, inverted }
    }

    /// The sources that it reads.
    pub fn predicates(&self) -> &[Reg] {
        let count = if matches!(self.opcode, Opcode::Braa | Opcode::Brao) { 2 } else { 1 };
        &self.sources[..count]
    }

    /// The test that passes for exactly the other fibers.
    pub fn opposite(self) -> Self {
        let opcode = match self.opcode {
            Opcode::Bany => Opcode::Ball,
            Opcode::Ball => Opcode::Bany,
            Opcode::Braa => Opcode::Brao,
            Opcode::Brao => Opcode::Braa,
            other => other,
        };
        Self { opcode, inverted: self.inverted.map(|is_inverted| !is_inverted), ..self }
    }
}

/// What sends fibers to the first target of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Predicate(PredicateTest),
    /// `getone` or `getlast`, whose first target must be the next block.
    FallsThrough(Opcode),
    /// The first target is the preamble, and is the next block.
    Preamble,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    Jump(u32),
    Branch {
        test: Test,
        targets: [u32; 2],
        /// The fibers of a wave may take different sides.
        is_divergent: bool,
    },
    /// Killed fibers go to the last block, and take no values there.
    Leave,
    /// Of the last block, and of those that nothing reaches.
    #[default]
    End,
}

impl Exit {
    pub fn successors(&self) -> &[u32] {
        match self {
            Exit::Jump(target) => std::slice::from_ref(target),
            Exit::Branch { targets, .. } => targets,
            Exit::Leave | Exit::End => &[],
        }
    }

    pub fn successors_mut(&mut self) -> &mut [u32] {
        match self {
            Exit::Jump(target) => std::slice::from_mut(target),
            Exit::Branch { targets, .. } => targets,
            Exit::Leave | Exit::End => &mut [],
        }
    }

    pub fn is_divergent(&self) -> bool {
        matches!(self, Exit::Branch { is_divergent: true, .. })
    }
}

#[derive(Clone, Debug, Default)]
pub struct MachineBlock {
    pub phis: Vec<Phi>,
    pub insts: Vec<InstId>,
    pub exit: Exit,
    pub predecessors: SmallVec<[u32; 2]>,
    pub loop_depth: u32,
    /// The source position of the exit.
    pub line: u32,
}

impl MachineBlock {
    /// How often it is taken to run.
    pub fn weight(&self) -> u64 {
        LOOP_TRIPS.pow(self.loop_depth.min(DEEPEST_WEIGHTED_LOOP))
    }

    /// The last block that jumps back here, if this block, which has `index`, is the header of a loop.
    pub fn latch(&self, index: usize) -> Option<usize> {
        self.predecessors.iter().map(|&from| from as usize).filter(|&from| from >= index).max()
    }
}
