//! Accesses whose descriptor set is only known at run time.
//!
//! An instruction names its set, so such an access takes a branch for each set that it may be in.

use super::{Emitter, Values};
use crate::ir::{Address, Memory, Test, Value};

/// The bindless set that a descriptor is in.
#[derive(Clone, Copy)]
pub struct SetChoice {
    /// Holds the set's number.
    pub set: Value,
    /// A bit for each number that it may hold.
    pub candidates: u8,
}

impl SetChoice {
    /// For an access that goes through no descriptor.
    pub const NONE: Self = Self { set: Value::ZERO, candidates: 1 };
}

impl Emitter {
    /// Runs `access` with the address in the chosen set.
    #[inline]
    pub fn at_address(
        &mut self,
        address: Address,
        choice: SetChoice,
        access: &mut dyn FnMut(&mut Self, Address) -> Values,
    ) -> Values {
        self.in_set(choice, &mut |b, set| {
            let memory = Memory { set, ..address.memory };
            access(b, Address { memory, ..address })
        })
    }

    /// Runs `access` with the number of the chosen set. A number that is no candidate counts as one that is.
    pub fn in_set(&mut self, choice: SetChoice, access: &mut dyn FnMut(&mut Self, u8) -> Values) -> Values {
        let SetChoice { set, candidates } = choice;
        let lowest = if candidates == 0 { 0 } else { candidates.trailing_zeros() as u8 };
        let others = candidates & !(1 << lowest);
        match self.as_constant(set) {
            Some(known) if known < u8::BITS && candidates >> known & 1 != 0 => access(self, known as u8),
            None if others != 0 => {
                let is_lowest = self.is(set, lowest.into());
                self.either(Test::Each(is_lowest), &mut |b, is_lowest| {
                    if is_lowest { access(b, lowest) } else { b.in_set(SetChoice { set, candidates: others }, access) }
                })
            }
            _ => access(self, lowest),
        }
    }
}
