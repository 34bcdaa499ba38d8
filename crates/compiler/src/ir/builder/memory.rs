//! What the builder knows of memory, so that it need not load a value again or order accesses twice.
//!
//! Two accesses are *neighbours* if their addresses differ only in the constant, which then says whether they overlap.
//! Any other two of one class may overlap. So the builder remembers the latest stores for as long as they are all
//! neighbours, and of earlier writes only where they end.

use super::Builder;
use crate::ir::function::Value;
use crate::ir::op::{Access, Fence, MEMORY_CLASSES, Memory, Op, Width};
use crate::rules::rule;
use smallvec::SmallVec;

const MOST_STORES: usize = 32;

/// The writes to one class of memory.
#[derive(Default)]
struct Writes {
    /// A load before the instruction with this index may have read something else than it would now.
    unknown_before: u32,
    /// All stores since, in program order. They are neighbours.
    stores: SmallVec<[Value; 8]>,
}

impl Writes {
    fn end(&self) -> u32 {
        self.stores.last().map_or(self.unknown_before, |store| store.0)
    }
}

#[derive(Default)]
pub(super) struct KnownMemory {
    classes: [Writes; MEMORY_CLASSES],
    /// The latest fence, if no access has followed it.
    fence: Option<Value>,
}

/// A load or store that is about to be added.
#[derive(Clone, Copy)]
pub(super) struct NewAccess<'a> {
    pub memory: Memory,
    pub width: Width,
    pub constant: u32,
    pub args: &'a [Value],
}

impl Builder {
    /// Says that any memory may have changed, as at a loop's header, so that no load from before is reused.
    pub fn forget_memory(&mut self) {
        let now = self.size() as u32;
        for writes in &mut self.memory.classes {
            writes.unknown_before = now;
            writes.stores.clear();
        }
    }

    /// Says that some fibers may be helper invocations, whose stores to buffers are dropped.
    pub fn expect_helpers(&mut self) {
        self.function.has_helpers = true;
    }

    fn is_neighbour(&self, store: Value, access: NewAccess<'_>) -> bool {
        let Op::Store(memory) = self.function[store].op else { return false };
        let address = ..=memory.base_len();
        Memory { access: memory.access, unguarded: false, ..access.memory } == memory
            && self.function.args(store)[address] == access.args[address]
    }

    fn overlaps(&self, neighbour: Value, access: NewAccess<'_>) -> bool {
        let store = &self.function[neighbour];
        let Op::Store(memory) = store.op else { return true };
        access.constant.wrapping_sub(store.imm) < memory.size(store.width)
            || store.imm.wrapping_sub(access.constant) < access.memory.size(access.width)
    }

    /// The index of the oldest load that can stand for this one.
    pub(super) fn oldest_valid_load(&self, load: NewAccess<'_>) -> u32 {
        let writes = &self.memory.classes[load.memory.space.class()];
        match writes.stores.last() {
            Some(&store) if self.is_neighbour(store, load) && rule("load-past-neighbours") => {
                let overlapping = writes.stores.iter().rfind(|&&store| self.overlaps(store, load));
                overlapping.map_or(writes.unknown_before, |store| store.0)
            }
            _ => writes.end(),
        }
    }

    /// What a load reads, if this fiber is sure to have just stored it.
    pub(super) fn stored_value(&self, load: NewAccess<'_>) -> Option<Value> {
        let stores = &self.memory.classes[load.memory.space.class()].stores;
        if !self.is_neighbour(*stores.last()?, load) {
            return None;
        }
        let &latest = stores.iter().rfind(|&&store| self.overlaps(store, load))?;
        let store = &self.function[latest];
        let Op::Store(memory) = store.op else { return None };
        let access = memory.access | load.memory.access;
        let may_be_dropped = access.has(Access::ROBUST) || (self.function.has_helpers && !memory.space.is_per_fiber());
        let is_same_value =
            store.imm == load.constant && store.width == load.width && !access.has(Access::VOLATILE | Access::BYTE);
        (is_same_value && !may_be_dropped && self.is_available(latest) && rule("load-of-stored-value"))
            .then(|| self.function.args(latest)[memory.base_len() + 1])
    }

    /// `store` is the value that the access will have.
    pub(super) fn note_store(&mut self, store: Value, access: NewAccess<'_>) {
        let class = access.memory.space.class();
        let stores = &self.memory.classes[class].stores;
        let joins = stores.len() < MOST_STORES && stores.last().is_some_and(|&last| self.is_neighbour(last, access));
        let writes = &mut self.memory.classes[class];
        if !joins {
            writes.unknown_before = writes.end();
            writes.stores.clear();
        }
        writes.stores.push(store);
    }

    /// An earlier fence that has ordered all that this one would.
    pub(super) fn covering_fence(&self, fence: Fence) -> Option<Value> {
        let earlier = self.memory.fence.filter(|&earlier| self.function[earlier].block == self.current)?;
        let covers = matches!(self.function[earlier].op, Op::Fence(other) if other >= fence);
        (covers && rule("second-fence")).then_some(earlier)
    }

    /// Notes an instruction that is not pure.
    pub(super) fn note_for_fences(&mut self, value: Value, op: Op) {
        self.memory.fence = matches!(op, Op::Fence(_)).then_some(value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Address;
    use crate::ir::Space;

    #[test]
    fn a_helper_does_not_read_back_what_it_stores_to_a_buffer() {
        let reads_back = |space: Space| {
            let mut builder = Builder::new(8);
            builder.expect_helpers();
            let address = Address::within(space, Value::ZERO, 0);
            builder.store(address, Value::ONE);
            builder.load(address, Width::Full) == Value::ONE
        };
        assert!(reads_back(Space::Private));
        assert!(!reads_back(Space::Buffer));
    }
}
