//! Where the application's sets lie in the hardware's.
//!
//! The first sets have a hardware set each. The hardware's last set has the dynamic buffers of all. On the a6xx that
//! leaves three sets over, which are *folded*: the last set goes on with copies of them.
//!
//! No place depends on another set. So libraries that know only some sets agree, and a set stays bound when others change.

use crate::device::limits::{MAX_DYNAMIC_STORAGE_BUFFERS, MAX_DYNAMIC_UNIFORM_BUFFERS, MAX_SETS};
use crate::icd::error::{Error, Result};
use neep_hw::Gpu;

/// The dynamic buffers that one set can have.
pub const DYNAMIC_SLOTS: usize = (MAX_DYNAMIC_UNIFORM_BUFFERS + MAX_DYNAMIC_STORAGE_BUFFERS) as usize;
/// The least room of a folded set. Three times as many slots come before it, which hold all dynamic buffers.
const LEAST_FOLDED_SLOTS: u64 = 64;
/// With this many, indices stay below the 2²⁴ that Turnip allows a set.
const MOST_FOLDED_SLOTS: u64 = 1 << 21;

/// A slot of one of the hardware's sets.
#[derive(Clone, Copy)]
pub struct Place {
    pub hardware_set: u8,
    pub slot: u32,
}

/// The number of the hardware's last set, which is also that of the first folded set.
pub fn last_set(gpu: &Gpu) -> usize {
    gpu.limits.descriptor_sets as usize - 1
}

/// Where a set starts, if its layout has so many slots at most.
pub fn of_set(gpu: &Gpu, set: usize, slots: u64) -> Result<Place> {
    let last = last_set(gpu);
    let Some(rank) = set.checked_sub(last) else { return Ok(Place { hardware_set: set as u8, slot: 0 }) };
    if slots > MOST_FOLDED_SLOTS {
        return Err(Error::invalid(format!("set {set} takes {slots} slots, and {MOST_FOLDED_SLOTS} fit")));
    }
    // Each power of two has a stretch with that much room for each folded set. It ends where that of the next begins.
    let room = slots.next_power_of_two().max(LEAST_FOLDED_SLOTS);
    let folded_sets = MAX_SETS - last;
    Ok(Place { hardware_set: last as u8, slot: (folded_sets + rank) as u32 * room as u32 })
}

/// Where a set's nth dynamic buffer is, and how far the next is from it. The sets take turns, so that a few buffers of
/// several sets lie close together. The folded sets take theirs after the others.
pub fn of_dynamic(gpu: &Gpu, set: usize, number: usize) -> (Place, u32) {
    let last = last_set(gpu);
    let (first, stride) = match set.checked_sub(last) {
        None => (set, last),
        Some(rank) => (last * DYNAMIC_SLOTS + rank, MAX_SETS - last),
    };
    (Place { hardware_set: last as u8, slot: (first + number * stride) as u32 }, stride as u32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use neep_hw::gpu::GPUS;
    use std::collections::HashMap;

    #[test]
    fn no_two_sets_share_a_slot_whatever_their_sizes() {
        for gpu in GPUS {
            let mut owners = HashMap::new();
            let mut claim = |Place { hardware_set, slot }, owner| {
                assert!(u32::from(hardware_set) < gpu.limits.descriptor_sets);
                assert_eq!(*owners.entry((hardware_set, slot)).or_insert(owner), owner, "on the {}", gpu.name);
            };
            for set in 0..MAX_SETS {
                (0..DYNAMIC_SLOTS).for_each(|number| claim(of_dynamic(gpu, set, number).0, (set, Some(number))));
                for slots in [1, 64, 65, 128, 129, 500, 1024, 1025] {
                    let start = of_set(gpu, set, slots.into()).unwrap();
                    (0..slots).for_each(|slot| claim(Place { slot: start.slot + slot, ..start }, (set, None)));
                }
            }
        }
    }
}
