//! The builder's allocations, kept from one function for the next.

use super::Builder;
use super::control::BlockState;
use super::locals::LocalCache;
use super::numbering::ValueTable;
use crate::ir::function::{Block, Function};

/// A graphics pipeline holds at most five functions, and the optimiser one more.
const MAX_SPARE: usize = 6;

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

fn emptied<T>(mut items: Vec<T>) -> Vec<T> {
    items.clear();
    items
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
            // To grow a list that is too small would copy its stale contents.
            insts: if insts.capacity() >= capacity { emptied(insts) } else { Vec::with_capacity(capacity) },
            arg_pool: emptied(arg_pool),
            blocks: emptied(blocks),
            locals: emptied(locals),
            outputs: emptied(outputs),
            ..Function::default()
        }
    }

    /// Empty tables for about `capacity` values.
    pub(super) fn take_workspace(&mut self, capacity: usize) -> Workspace {
        let mut workspace = self.workspaces.pop().unwrap_or_default();
        workspace.states.clear();
        workspace.order.clear();
        workspace.dominators.clear();
        workspace.locals.clear();
        workspace.values.reset(capacity);
        workspace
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
