//! Gathers scalar loads and stores at neighbouring addresses into vector accesses.

use crate::ir::{Access, Function, Memory, Op, Space, Value};
use smallvec::SmallVec;

/// The clusters that may grow at one time.
const MOST_OPEN: usize = 24;
/// The most accesses in a cluster, and the most values between two of them.
const MOST_MEMBERS: usize = 64;
const REACH: u32 = 256;

/// One access, of up to four components. A load may have holes.
pub type Run = [Option<Value>; 4];

pub struct Clusters {
    /// For the value at whose place a run is made: its number, from 1. That is the first load or the last store.
    anchors: Vec<u32>,
    runs: Vec<Run>,
    open: Vec<SmallVec<[Value; 8]>>,
}

fn memory_of(op: Op) -> Option<Memory> {
    if let Op::Load(memory) | Op::Store(memory) = op { Some(memory) } else { None }
}

impl Clusters {
    pub fn new(values: usize) -> Self {
        Self { anchors: vec![0; values], runs: Vec::new(), open: Vec::new() }
    }

    pub fn is_anchor(&self, value: Value) -> bool {
        self.anchors[value.index()] != 0
    }

    /// The run that is made at this value. It is given once.
    pub fn take(&mut self, value: Value) -> Option<Run> {
        let number = std::mem::take(&mut self.anchors[value.index()]);
        Some(self.runs[number.checked_sub(1)? as usize])
    }

    pub fn find(&mut self, function: &Function, values: impl Iterator<Item = Value>, merges: bool) {
        for value in values {
            let op = function[value].op;
            if op.is_pure() && !matches!(op, Op::Load(_)) {
                continue;
            }
            let memory = memory_of(op);
            let address = |value: Value| memory.map(|memory| &function.args(value)[..=memory.base_len()]);
            let is_alike = |other: Value| {
                function[other].op == op
                    && function[other].width == function[value].width
                    && address(other) == address(value)
            };
            // Nothing moves across an access to the same memory, unless both read it.
            let mut index = 0;
            while let Some(members) = self.open.get(index) {
                let other = function[members[0]].op;
                let may_overlap =
                    memory.zip(memory_of(other)).is_none_or(|(own, theirs)| own.space.class() == theirs.space.class());
                let is_reordered =
                    !op.is_pure() && !other.is_pure() && may_overlap && (op.has_effect() || other.has_effect());
                let joins = is_alike(members[0]);
                let repeats = joins && members.iter().any(|&member| function[member].imm == function[value].imm);
                let is_stale = value.0 - members[members.len() - 1].0 > REACH || members.len() == MOST_MEMBERS;
                let orders = memory.is_some_and(|memory| memory.access.has(Access::VOLATILE)) && !other.is_pure();
                if (is_reordered && !joins) || repeats || is_stale || orders {
                    self.close(function, index);
                } else {
                    index += 1;
                }
            }
            let Some(memory) = memory else { continue };
            if !merges || memory.access.has(Access::VOLATILE | Access::ROBUST) || memory.space == Space::Push {
                self.add_run(value, [Some(value), None, None, None]);
            } else if let Some(members) = self.open.iter_mut().find(|members| is_alike(members[0])) {
                members.push(value);
            } else {
                if self.open.len() == MOST_OPEN {
                    self.close(function, 0);
                }
                self.open.push([value].into_iter().collect());
            }
        }
        while !self.open.is_empty() {
            self.close(function, self.open.len() - 1);
        }
    }

    fn add_run(&mut self, anchor: Value, run: Run) {
        self.runs.push(run);
        self.anchors[anchor.index()] = self.runs.len() as u32;
    }

    fn close(&mut self, function: &Function, index: usize) {
        let mut members = self.open.remove(index);
        let inst = &function[members[0]];
        let Some(memory) = memory_of(inst.op) else { return };
        let (size, is_store) = (memory.size(inst.width), inst.op.writes_memory());
        members.sort_unstable_by_key(|&member| function[member].imm as i32);
        let mut rest = &members[..];
        while let Some(&first) = rest.first() {
            let start = function[first].imm;
            let mut run = [None; 4];
            let mut taken = 0;
            for &member in rest {
                let distance = function[member].imm.wrapping_sub(start);
                let component = (distance / size) as usize;
                let crosses = memory.space == Space::Uniform && function[member].imm / 16 != start / 16;
                if component >= 4 || !distance.is_multiple_of(size) || crosses || (is_store && component != taken) {
                    break;
                }
                (run[component], taken) = (Some(member), taken + 1);
            }
            let values = rest[..taken].iter().copied();
            self.add_run(if is_store { values.max() } else { values.min() }.unwrap_or(first), run);
            rest = &rest[taken..];
        }
    }
}
