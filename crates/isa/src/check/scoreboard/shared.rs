//! The hazards that concern the whole wave: those on shared registers and consts.

use super::outstanding::{Outstanding, Pieces};
use crate::access::Access;
use crate::check::bits::Bits;
use crate::check::{Breach, breach};
use crate::instruction::Flags;

/// Consts, by number.
pub type Consts = Bits<32>;

/// What is tracked once for the wave.
#[derive(Clone, Debug, Default)]
pub struct Shared {
    pub outstanding: Outstanding,
    /// Results of the scalar ALU, which only it can read before `(ss)`, and only at the same width.
    full_scalar_results: Pieces,
    half_scalar_results: Pieces,
    pub scalar_sources: Pieces,
    pub consts_on_ss: Consts,
    pub consts_on_sy: Consts,
}

impl Shared {
    pub fn wait(&mut self, flags: Flags) {
        self.outstanding.wait(flags);
        if flags.contains(Flags::SS) {
            self.full_scalar_results.clear();
            self.half_scalar_results.clear();
            self.scalar_sources.clear();
            self.consts_on_ss.clear();
        }
        if flags.contains(Flags::SY) {
            self.consts_on_sy.clear();
        }
    }

    /// Adds what is open in `other`, and tells whether any of it was new.
    pub fn merge(&mut self, other: &Shared) -> bool {
        let mut grown = self.outstanding.merge(&other.outstanding);
        grown |= self.full_scalar_results.merge(&other.full_scalar_results);
        grown |= self.half_scalar_results.merge(&other.half_scalar_results);
        grown |= self.scalar_sources.merge(&other.scalar_sources);
        grown |= self.consts_on_ss.merge(&other.consts_on_ss);
        grown |= self.consts_on_sy.merge(&other.consts_on_sy);
        grown
    }

    pub fn has_pending_consts(&self) -> bool {
        !self.consts_on_ss.is_empty() || !self.consts_on_sy.is_empty()
    }

    /// Notes a result of the scalar ALU.
    pub fn write_scalar(&mut self, access: &Access) {
        let results = if access.operand.half { &mut self.half_scalar_results } else { &mut self.full_scalar_results };
        results.insert(&access.pieces());
    }

    /// Checks an access of a shared register, by the scalar ALU or by anything else.
    pub fn check(&self, access: &Access, scalar: bool) -> Result<(), Breach> {
        self.outstanding.check(access)?;
        let register = access.operand;
        let pieces = access.pieces();
        let (same_width, other_width) = if register.half {
            (&self.half_scalar_results, &self.full_scalar_results)
        } else {
            (&self.full_scalar_results, &self.half_scalar_results)
        };
        if other_width.meets(&pieces) || (!scalar && same_width.meets(&pieces)) {
            return breach("H11", format!("{register} comes from the scalar ALU and is pending on (ss)"));
        }
        if access.writes && !scalar && self.scalar_sources.meets(&pieces) {
            return breach("H12", format!("{register} is overwritten without (ss), before the scalar ALU has read it"));
        }
        Ok(())
    }

    pub fn check_const(&self, access: &Access) -> Result<(), Breach> {
        let first = access.operand;
        let numbers = first.number()..first.number() + access.count;
        if self.consts_on_ss.meets(&numbers) {
            return breach("H10", format!("{first} is pending on (ss)"));
        }
        if self.consts_on_sy.meets(&numbers) {
            return breach("H10", format!("{first} is pending on (sy)"));
        }
        Ok(())
    }
}
