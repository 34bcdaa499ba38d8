//! The builder's allocations, kept from one function for the next.

use super::Builder;
use super::control::BlockState;
use super::locals::LocalCache;
use super::numbering::ValueTable;
use crate::ir::function::{Block, Function};

/// A graphics pipeline holds at most five functions, and the optimiser one more.
const MAX_SPARE: usize = 6;
/// Room is made for so many at the start.
const USUAL_BLOCKS: usize = 16;
const USUAL_SCALARS: usize = 64;

/// Memory that finished builders and dead functions have left.
#[derive(Default)]
pub struct Buffers {
    functions: Vec<Function>,
    workspaces: Vec<Workspace>,
}

/// The tables that a builder needs only until its function is finished.
#[derive(Default)]
pub(super) struct Workspace {
    pub states: Vec<BlockState>,
    pub order: Vec<Block>,
    pub dominators: Vec<Block>,
    pub locals: LocalCache,
    pub values: ValueTable,
}

/// An empty list with room for `capacity` items. To grow one that is too small would copy its stale contents.
fn emptied<T>(mut items: Vec<T>, capacity: usize) -> Vec<T> {
    items.clear();
    if items.capacity() >= capacity { items } else { Vec::with_capacity(capacity) }
}

impl Buffers {
    /// Takes over the memory of a function that is no longer needed.
    pub fn recycle(&mut self, function: Function) {
        if self.functions.len() < MAX_SPARE {
            self.functions.push(function);
        }
    }

    fn keep_workspace(&mut self, workspace: Workspace) {
        if self.workspaces.len() < MAX_SPARE {
            self.workspaces.push(workspace);
        }
    }

    /// An empty function with room for `capacity` instructions.
    pub(super) fn take_function(&mut self, capacity: usize) -> Function {
        let Function { insts, arg_pool, blocks, locals, outputs, .. } = self.functions.pop().unwrap_or_default();
        Function {
            insts: emptied(insts, capacity),
            arg_pool: emptied(arg_pool, USUAL_SCALARS),
            blocks: emptied(blocks, USUAL_BLOCKS),
            locals: emptied(locals, USUAL_SCALARS),
            outputs: emptied(outputs, USUAL_SCALARS),
            ..Function::default()
        }
    }

    /// Empty tables for about `capacity` values.
    pub(super) fn take_workspace(&mut self, capacity: usize) -> Workspace {
        let Workspace { states, order, dominators, mut locals, mut values } = self.workspaces.pop().unwrap_or_default();
        locals.reset(USUAL_SCALARS);
        values.reset(capacity);
        Workspace {
            states: emptied(states, USUAL_BLOCKS),
            order: emptied(order, USUAL_BLOCKS),
            dominators: emptied(dominators, USUAL_BLOCKS),
            locals,
            values,
        }
    }
}

impl Builder {
    /// Like [`Builder::finish`], and leaves the builder's own memory in `buffers` for the next one.
    pub fn finish_into(mut self, buffers: &mut Buffers) -> Result<Function, &'static str> {
        self.complete()?;
        let Self { function, states, order, dominators, locals, values, .. } = self;
        buffers.keep_workspace(Workspace { states, order, dominators, locals, values });
        Ok(function)
    }
}
