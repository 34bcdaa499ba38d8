//! The calls that are being inlined, and the selections and loops that are open in them.

use super::limits;
use super::module::Module;
use super::order::structured_order;
use super::reader::Id;
use crate::error::Result;
use smallvec::SmallVec;
use std::ops::Range;

struct OpenCall {
    function: usize,
    /// How many constructs its callers have open.
    outer_constructs: usize,
}

#[derive(Default)]
pub struct CallStack {
    /// Outermost first.
    calls: SmallVec<[OpenCall; 8]>,
    /// The position of the merge block of each open construct, outermost first.
    constructs: SmallVec<[u32; 16]>,
    /// For each function that has been called, its positions in `ordered_blocks`.
    orders: Vec<Range<u32>>,
    ordered_blocks: Vec<u32>,
}

impl CallStack {
    /// Whether the entry point is yet to begin, or is over.
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// Checks that the innermost function may call another, and gives the callee's index.
    pub fn check_call(&self, module: &Module<'_>, callee: Id) -> Result<usize> {
        let function = module.function_index(callee)?;
        let is_recursive = self.calls.iter().any(|call| call.function == function);
        ensure!(!is_recursive, "function %{callee} calls itself, and recursion is not allowed");
        if self.calls.len() as u32 >= limits::CALL_DEPTH {
            return Err(over_limit!("calls nest more than {} deep", limits::CALL_DEPTH));
        }
        Ok(function)
    }

    /// Begins a call, and gives the positions of the function's blocks. These rise in structured order.
    pub fn enter(&mut self, module: &Module<'_>, function: usize) -> Result<Range<u32>> {
        self.orders.resize(module.functions.len(), 0..0);
        if self.orders[function].is_empty() {
            let start = self.ordered_blocks.len() as u32;
            structured_order(module, &module.functions[function], &mut self.ordered_blocks)?;
            self.orders[function] = start..self.ordered_blocks.len() as u32;
        }
        self.calls.push(OpenCall { function, outer_constructs: self.constructs.len() });
        Ok(self.orders[function].clone())
    }

    pub fn leave(&mut self) {
        debug_assert!(!self.is_empty(), "no call is open");
        self.constructs.truncate(self.outer_constructs());
        self.calls.pop();
    }

    /// The block at a position, as an index among its function's blocks.
    pub fn block_at(&self, position: u32) -> u32 {
        self.ordered_blocks[position as usize]
    }

    /// Opens the construct between two positions, after closing those of the function that end before it.
    pub fn open_construct(&mut self, header: u32, merge: u32) -> Result<()> {
        let outer = self.outer_constructs();
        while self.constructs[outer..].last().is_some_and(|&end| end <= header) {
            self.constructs.pop();
        }
        if self.constructs.len() == limits::FLOW_DEPTH {
            return Err(over_limit!("selections and loops nest more than {} deep", limits::FLOW_DEPTH));
        }
        self.constructs.push(merge);
        Ok(())
    }

    fn outer_constructs(&self) -> usize {
        self.calls.last().map_or(0, |call| call.outer_constructs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_constructs_within_each_other_count_toward_the_depth() {
        let depth = limits::FLOW_DEPTH as u32;
        let mut in_sequence = CallStack::default();
        for header in 0..2 * depth {
            in_sequence.open_construct(header, header + 1).unwrap();
        }

        let mut nested = CallStack::default();
        for header in 0..depth {
            nested.open_construct(header, 3 * depth - header).unwrap();
        }
        assert_eq!(nested.open_construct(depth, depth + 1).unwrap_err().kind(), crate::ErrorKind::Limit);
    }
}
