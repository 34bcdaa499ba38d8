//! Blocks, phis, branches and kills.

use super::Selector;
use crate::back::mir::{Effects, Exit, Mir, Phi, Ref, Reg, Test};
use crate::ir::{self, Block, Number, Op, Relation, Terminator, Value};
use neep_isa::{Instruction, Opcode, Operand};
use smallvec::SmallVec;

fn number(block: Block) -> u32 {
    block.0 + Mir::MAIN as u32
}

impl Selector<'_> {
    pub(super) fn select_blocks(&mut self) {
        let (function, liveness) = (self.function, self.task.liveness);
        let mut reached: SmallVec<[Block; 16]> = SmallVec::new();
        let mut block = Block::ENTRY;
        while block.index() < function.blocks.len() {
            reached.push(block);
            let outer = if function[block].latch.is_some() {
                function.parent_loop(block)
            } else {
                function[block].innermost_loop
            };
            let outer_depth = outer.map_or(0, |header| self.mir.blocks[number(header) as usize].loop_depth);
            let phis = function
                .phis(block)
                .filter(|&phi| liveness.is_live(phi))
                .map(|phi| Phi { dst: self.ask(phi), args: SmallVec::new() })
                .collect();
            let data = &mut self.mir.blocks[number(block) as usize];
            (data.phis, data.loop_depth) = (phis, outer_depth + u32::from(function[block].latch.is_some()));
            self.bypass_ends.extend(liveness.bypass[block.index()]);
            block = liveness.bypass[block.index()].unwrap_or(Block(block.0 + 1));
        }
        for &block in reached.iter().rev() {
            let (data, index) = (&function[block], number(block) as usize);
            (self.block, self.position) = (block, Value(data.range.end));
            self.line = data.terminator.condition().map_or(0, |condition| function[condition].line);
            (self.mir.blocks[index].line, self.mir.blocks[index].exit) = (self.line, self.select_exit(block));
            self.select_values(data.values());
            if block == Block::ENTRY {
                self.release_varyings();
            }
            self.finish_block(index);
        }
    }

    fn select_exit(&mut self, block: Block) -> Exit {
        if let Some(end) = self.task.liveness.bypass[block.index()] {
            return Exit::Jump(number(end));
        }
        let terminator = self.function[block].terminator;
        terminator.successors().iter().for_each(|&target| self.pass_arguments(block, target));
        match terminator {
            Terminator::Jump(target) => Exit::Jump(number(target)),
            Terminator::Branch(test, targets) => {
                let splits = self.divergence.as_ref().is_some_and(|divergence| divergence.splits(block));
                Exit::Branch { test: self.select_test(test, targets), targets: targets.map(number), splits }
            }
            Terminator::Discard => {
                if !self.is_killed_before(block) {
                    self.select_kill(Value::ONE, Reg::KILL);
                }
                Exit::Leave
            }
            Terminator::Return => {
                self.select_outputs();
                Exit::Jump(number(block) + 1)
            }
        }
    }

    fn pass_arguments(&mut self, from: Block, to: Block) {
        let edge = self.function.edge_index(from, to);
        for (index, phi) in self.function.phis(to).filter(|&phi| self.task.liveness.is_live(phi)).enumerate() {
            let arg = self.function.args(phi)[edge];
            if self.function[arg].op != Op::Undefined {
                let reg = self.own_reg(arg);
                let args = &mut self.mir.blocks[number(to) as usize].phis[index].args;
                debug_assert!(args.last().is_none_or(|&(later, _)| later > number(from)), "blocks go last to first");
                args.push((number(from), reg));
            }
        }
    }

    /// Whether a block only discards, so that the one branch to it can do the killing. A bypassed branch is not in
    /// the code, and kills nothing.
    fn is_killed_before(&self, block: Block) -> bool {
        let data = &self.function[block];
        data.terminator == Terminator::Discard
            && !self.bypass_ends.contains(&block)
            && matches!(data.predecessors[..], [from] if matches!(self.function[from].terminator, Terminator::Branch(ir::Test::Each(_), _)))
            && data.values().all(|value| !self.task.liveness.is_live(value) || self.function[value].op.is_floating())
    }

    fn select_test(&mut self, test: ir::Test, targets: [Block; 2]) -> Test {
        let [first, second] = Reg::BRANCH;
        let (opcode, condition) = match test {
            ir::Test::Elect => return Test::FallsThrough(Opcode::Getone),
            ir::Test::Last => return Test::FallsThrough(Opcode::Getlast),
            ir::Test::Each(condition) => (Opcode::Br, condition),
            ir::Test::Any(condition) => (Opcode::Bany, condition),
            ir::Test::All(condition) => (Opcode::Ball, condition),
        };
        let kills = targets.map(|target| self.is_killed_before(target));
        let inst = self.function[condition];
        let joins = self.foldable(condition).filter(|_| opcode == Opcode::Br && kills == [false; 2]);
        if let Some(op @ (Op::And | Op::Or)) =
            joins.filter(|_| inst.bits == 1 && self.function[inst.arg(0)].bits | self.function[inst.arg(1)].bits == 1)
        {
            let inverted = [self.set_predicate(inst.arg(0), first), self.set_predicate(inst.arg(1), second)];
            return Test::Predicate(if op == Op::And { Opcode::Braa } else { Opcode::Brao }, inverted);
        }
        let is_inverted = self.set_predicate(condition, first);
        for side in (0..2).filter(|&side| kills[side]) {
            self.kill(first, is_inverted != (side == 1));
        }
        Test::Predicate(opcode, [is_inverted, false])
    }

    /// Gives whether the predicate holds the opposite of the condition.
    fn set_predicate(&mut self, condition: Value, predicate: Reg) -> bool {
        let inst = self.function[condition];
        let negates = self.computed(condition) == Some(Op::Compare(Number::Unsigned, Relation::Eq))
            && inst.arg(1) == Value::ZERO
            && matches!(self.foldable(inst.arg(0)), Some(Op::Compare(..)));
        self.test(if negates { inst.arg(0) } else { condition }, predicate);
        negates
    }

    pub(super) fn select_kill(&mut self, condition: Value, predicate: Reg) {
        let is_inverted = self.set_predicate(condition, predicate);
        self.kill(predicate, is_inverted);
    }

    fn kill(&mut self, predicate: Reg, is_inverted: bool) {
        let code =
            Instruction::with_operands(Opcode::Kill, Operand::NONE, &[Operand::predicate(0).with_neg(is_inverted)]);
        self.emit_ordered(code, &[], &[Ref::src(predicate, 0)], Effects::ALL);
    }
}
