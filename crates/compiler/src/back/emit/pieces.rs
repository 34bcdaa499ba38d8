//! Sets of hardware registers.

use crate::back::mir::PhysReg;
use neep_isa::operand::{FIRST_SHARED, SHARED_END};

/// A set of the 16-bit pieces of all 256 register numbers.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct PieceSet([u64; 8]);

impl PieceSet {
    pub const ALL: PieceSet = PieceSet([!0; 8]);

    /// The word that holds a register, and its bits there.
    fn locate(reg: PhysReg) -> (usize, u64) {
        let bits = if reg.is_half { 0b01 } else { 0b11 };
        // The remainder changes nothing, but spares a bounds check.
        (usize::from(reg.piece / 64) % 8, bits << (reg.piece % 64))
    }

    pub fn overlaps(&self, reg: PhysReg) -> bool {
        let (word, bits) = Self::locate(reg);
        self.0[word] & bits != 0
    }

    pub fn insert(&mut self, reg: PhysReg) {
        let (word, bits) = Self::locate(reg);
        self.0[word] |= bits;
    }

    pub fn remove(&mut self, reg: PhysReg) {
        let (word, bits) = Self::locate(reg);
        self.0[word] &= !bits;
    }

    pub fn insert_all(&mut self, other: &PieceSet) {
        for (own, theirs) in self.0.iter_mut().zip(other.0) {
            *own |= theirs;
        }
    }

    /// Those of the shared registers.
    pub fn shared(&self) -> PieceSet {
        const WORD: usize = 2 * FIRST_SHARED as usize / 64;
        const { assert!(2 * (SHARED_END - FIRST_SHARED) == u64::BITS, "they fill one word") };
        let mut shared = PieceSet::default();
        shared.0[WORD] = self.0[WORD];
        shared
    }

    pub fn is_subset_of(&self, other: &PieceSet) -> bool {
        self.0.iter().zip(other.0).all(|(own, theirs)| own & !theirs == 0)
    }
}
