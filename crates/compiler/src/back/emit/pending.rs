//! The registers that sync flags guard, and the flags that an instruction needs for them (H8 to H12).

use super::delays::Read;
use super::pieces::PieceSet;
use crate::back::mir::{Arrival, PhysReg};
use neep_isa::Flags;

#[derive(Clone, Copy, Default)]
pub struct Pending {
    /// They may be neither read nor written before the flag (H10).
    results_on_ss: PieceSet,
    results_on_sy: PieceSet,
    /// They may not be written before the flag (H12).
    sources_on_ss: PieceSet,
    sources_on_either: PieceSet,
    /// The union of those four. Most instructions touch none of it.
    any: PieceSet,
}

impl Pending {
    /// Notes what an instruction that has just issued leaves open.
    pub fn record(&mut self, arrival: Arrival, reads: &[Read], writes: &[PhysReg]) {
        let (results, sources, reads) = match arrival {
            Arrival::Counted => return,
            // Only the scalar ALU overwrites its sources, so those need no guard.
            Arrival::Scalar => (&mut self.results_on_ss, &mut self.sources_on_ss, &[][..]),
            Arrival::OnSs => (&mut self.results_on_ss, &mut self.sources_on_ss, reads),
            Arrival::OnSy => (&mut self.results_on_sy, &mut self.sources_on_either, reads),
        };
        for &reg in writes {
            results.insert(reg);
            self.any.insert(reg);
        }
        for read in reads {
            sources.insert(read.reg);
            self.any.insert(read.reg);
        }
    }

    /// Notes a register that only `(sy)` releases.
    pub fn guard_by_sy(&mut self, reg: PhysReg) {
        self.record(Arrival::OnSy, &[], &[reg]);
    }

    /// Notes that an instruction has waited with one flag or both.
    pub fn release(&mut self, flags: Flags) {
        debug_assert!(flags.intersects(Flags::SS | Flags::SY));
        if flags.contains(Flags::SS) {
            self.results_on_ss = PieceSet::default();
            self.sources_on_ss = PieceSet::default();
        }
        if flags.contains(Flags::SY) {
            self.results_on_sy = PieceSet::default();
        }
        self.sources_on_either = PieceSet::default();
        self.any = self.results_on_ss;
        self.any.insert_all(&self.results_on_sy);
        self.any.insert_all(&self.sources_on_ss);
    }

    /// Adds what is open on another way to the same place.
    pub fn merge(&mut self, other: &Pending) {
        self.results_on_ss.insert_all(&other.results_on_ss);
        self.results_on_sy.insert_all(&other.results_on_sy);
        self.sources_on_ss.insert_all(&other.sources_on_ss);
        self.sources_on_either.insert_all(&other.sources_on_either);
        self.any.insert_all(&other.any);
    }

    pub fn shared_results(&self) -> PieceSet {
        self.results_on_ss.shared()
    }

    pub fn guard_by_ss(&mut self, results: &PieceSet) {
        self.results_on_ss.insert_all(results);
        self.any.insert_all(results);
    }

    /// The flags after which nothing is pending that is not in `expected` too.
    pub fn flags_to_reach(&self, expected: &Pending) -> Flags {
        let is_ss_expected = self.results_on_ss.is_subset_of(&expected.results_on_ss)
            && self.sources_on_ss.is_subset_of(&expected.sources_on_ss)
            && self.sources_on_either.is_subset_of(&expected.sources_on_either);
        let mut flags = Flags::empty();
        flags.set(Flags::SS, !is_ss_expected);
        flags.set(Flags::SY, !self.results_on_sy.is_subset_of(&expected.results_on_sy));
        flags
    }

    /// The flags of an instruction that has those in `due` anyway.
    #[inline]
    pub fn flags_for(&self, due: Flags, arrival: Arrival, reads: &[Read], writes: &[PhysReg]) -> Flags {
        let is_touched =
            reads.iter().any(|read| self.any.overlaps(read.reg)) || writes.iter().any(|&reg| self.any.overlaps(reg));
        if !is_touched {
            return due;
        }
        let mut flags = due;
        for &reg in reads.iter().map(|read| &read.reg).chain(writes) {
            if self.results_on_ss.overlaps(reg) && !(arrival == Arrival::Scalar && reg.is_shared()) {
                flags |= Flags::SS;
            }
            if self.results_on_sy.overlaps(reg) {
                flags |= Flags::SY;
            }
        }
        for &reg in writes {
            let needs_any_flag = flags.is_empty() && self.sources_on_either.overlaps(reg);
            if needs_any_flag || self.sources_on_ss.overlaps(reg) {
                flags |= Flags::SS;
            }
        }
        flags
    }
}
