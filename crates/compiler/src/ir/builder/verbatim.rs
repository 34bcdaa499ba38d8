//! What the parser needs in order to build a function exactly as it is written.

use super::Builder;
use crate::ir::function::{INLINE_ARGS, Terminator, Value};
use crate::ir::op::{Op, Width};

impl Builder {
    /// Adds an instruction with no folding and no numbering.
    pub(in crate::ir) fn append_verbatim(
        &mut self,
        op: Op,
        width: Width,
        imm: u32,
        args: &[Value],
    ) -> Result<Value, &'static str> {
        // A phi's arguments need dominate only its predecessors, which the validator checks.
        if op != Op::Phi && !self.check(op, width, imm, args) {
            return Err(self.failure.unwrap_or_default());
        }
        self.function.needs_lowering |= op.accesses_local() || matches!(op, Op::UDiv | Op::UMulHigh | Op::AllActive);
        Ok(self.push_with_parts(op, width, imm, args))
    }

    pub(in crate::ir) fn replace_arg(&mut self, user: Value, index: usize, arg: Value) {
        let inst = &mut self.function.insts[user.index()];
        if usize::from(inst.arg_count) <= INLINE_ARGS {
            inst.args[index] = arg;
        } else {
            self.function.arg_pool[inst.pool_start() + index] = arg;
        }
    }

    pub(in crate::ir) fn replace_bits(&mut self, value: Value, bits: u32) {
        self.function.insts[value.index()].bits = bits;
    }

    pub(in crate::ir) fn demand_lowering(&mut self) {
        self.function.needs_lowering = true;
    }

    /// Unlike [`Builder::branch_on`], it keeps a branch whose condition is constant.
    pub(in crate::ir) fn end_block(&mut self, terminator: Terminator) {
        self.terminate(terminator);
    }
}
