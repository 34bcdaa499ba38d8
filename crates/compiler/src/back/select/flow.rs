//! Blocks, phis, branches and kills.

use super::Selector;
use crate::back::mir::{Effects, Exit, Mir, Phi, PredicateTest, Ref, Reg, Test};
use crate::ir::{self, Block, Number, Op, Relation, Terminator, Value};
use crate::rules::rule;
use neep_isa::{Instruction, Marks, Opcode, Operand};
use smallvec::SmallVec;

/// This keeps the search for twins linear.
const MOST_SEARCHED_PHIS: usize = 64;

/// The machine block that a block of the IR becomes.
fn machine_block(block: Block) -> u32 {
    block.0 + Mir::MAIN as u32
}

impl Selector<'_> {
    pub(super) fn select_blocks(&mut self) {
        // The phis are made first, since a loop's last block is selected before its header.
        let mut reached: SmallVec<[Block; 16]> = SmallVec::new();
        let mut block = Block::ENTRY;
        while block.index() < self.function.blocks.len() {
            reached.push(block);
            self.declare_block(block);
            // A region in which nothing is live is jumped over.
            if let Some(end) = self.task.liveness.bypass[block.index()] {
                self.bypass_ends.insert(end);
                block = end;
            } else {
                block = Block(block.0 + 1);
            }
        }
        for &block in reached.iter().rev() {
            self.select_block(block);
        }
    }

    /// Gives a block its loop depth and its phis, which have no arguments yet.
    fn declare_block(&mut self, block: Block) {
        let function = self.function;
        let liveness = self.task.liveness;
        let is_header = function[block].latch.is_some();
        let outer_loop = if is_header { function.parent_loop(block) } else { function[block].innermost_loop };
        let outer_depth = outer_loop.map_or(0, |header| self.mir.blocks[machine_block(header) as usize].loop_depth);
        let live_phis = function.phis(block).filter(|&phi| liveness.is_live(phi));
        let phis = live_phis.map(|phi| Phi { dst: self.ask(phi), args: SmallVec::new() }).collect();
        let declared = &mut self.mir.blocks[machine_block(block) as usize];
        declared.phis = phis;
        declared.loop_depth = outer_depth + u32::from(is_header);
    }

    fn select_block(&mut self, block: Block) {
        let data = &self.function[block];
        let index = machine_block(block) as usize;
        self.block = block;
        self.position = Value(data.range.end);
        self.line = data.terminator.condition().map_or(0, |condition| self.function[condition].line);
        self.mir.blocks[index].line = self.line;
        self.mir.blocks[index].exit = self.select_exit(block);
        self.select_values(data.values());
        if block == Block::ENTRY && !self.ports.prefetches.is_empty() {
            self.release_unread_varyings();
        }
        self.finish_block(index);
    }

    fn select_exit(&mut self, block: Block) -> Exit {
        if let Some(end) = self.task.liveness.bypass[block.index()] {
            return Exit::Jump(machine_block(end));
        }
        let terminator = self.function[block].terminator;
        for &target in terminator.successors() {
            self.pass_arguments(block, target);
        }
        match terminator {
            Terminator::Jump(target) => Exit::Jump(machine_block(target)),
            Terminator::Branch(test, targets) => Exit::Branch {
                test: self.select_test(test, targets),
                targets: targets.map(machine_block),
                is_divergent: self.divergence.as_ref().is_some_and(|divergence| divergence.splits(block)),
            },
            Terminator::Discard => {
                if !self.is_killed_by_branch(block) {
                    self.select_kill(Value::ONE);
                }
                Exit::Leave
            }
            Terminator::Return => {
                self.select_outputs();
                Exit::Jump(machine_block(block) + 1)
            }
        }
    }

    fn pass_arguments(&mut self, from: Block, to: Block) {
        let edge = self.function.edge_index(from, to);
        let source = machine_block(from);
        for (index, phi) in self.function.phis(to).filter(|&phi| self.task.liveness.is_live(phi)).enumerate() {
            let arg = self.function.args(phi)[edge];
            if self.function[arg].op == Op::Undefined {
                continue;
            }
            let reg = self.argument_reg(from, phi, arg);
            let args = &mut self.mir.blocks[machine_block(to) as usize].phis[index].args;
            debug_assert!(args.last().is_none_or(|&(later, _)| later > source), "blocks go last to first");
            args.push((source, reg));
        }
    }

    /// A rotated loop and the way around it start from the same constants, which its guard can make once for both.
    fn argument_reg(&mut self, from: Block, phi: Value, arg: Value) -> Reg {
        if self.without_register(arg).is_none() {
            return self.own_reg(arg);
        }
        if let Some(twin) = self.twin_after_loop(from, phi, arg) {
            let reg = self.temporary(self.function[arg].width);
            self.guarded_starts.insert(twin, (self.function[from].predecessors[0], reg));
            return reg;
        }
        let Some(&(_, reg)) = self.guarded_starts.get(&phi).filter(|&&(guard, _)| guard == from) else {
            return self.own_reg(arg);
        };
        let source = self.source(arg);
        self.mov(reg, source);
        reg
    }

    /// If `from` leads from a guard into a loop: the phi at the guard's other target that takes what `phi` does.
    fn twin_after_loop(&self, from: Block, phi: Value, first: Value) -> Option<Value> {
        let function = self.function;
        let header = function[phi].block;
        let is_entry = function[header].latch.is_some() && from < header;
        let (&[guard], &[_, next], true) = (&function[from].predecessors[..], function.args(phi), is_entry) else {
            return None;
        };
        let Terminator::Branch(_, targets) = function[guard].terminator else { return None };
        let after = targets.into_iter().find(|&target| target > header)?;
        let edge = function.edge_index(guard, after);
        let is_twin = |&other: &Value| {
            let args = function.args(other);
            args[edge] == first && args.contains(&next) && !self.guarded_starts.contains_key(&other)
        };
        let mut live_phis = function.phis(after).take(MOST_SEARCHED_PHIS).filter(|&it| self.task.liveness.is_live(it));
        live_phis.find(is_twin).filter(|_| rule("select_shared_loop_start"))
    }

    /// Whether a block only discards, so that the one branch to it can do the killing with its own predicate.
    /// A bypassed branch is not in the code, and kills nothing.
    fn is_killed_by_branch(&self, block: Block) -> bool {
        let data = &self.function[block];
        let &[from] = &data.predecessors[..] else { return false };
        let needs_code = |value: Value| self.task.liveness.is_live(value) && !self.function[value].op.is_floating();
        data.terminator == Terminator::Discard
            && !self.bypass_ends.contains(&block)
            && matches!(self.function[from].terminator, Terminator::Branch(ir::Test::Each(_), _))
            && !data.values().any(needs_code)
            && rule("select_kill_by_branch")
    }

    fn select_test(&mut self, test: ir::Test, targets: [Block; 2]) -> Test {
        let (opcode, condition) = match test {
            ir::Test::Elect => return Test::FallsThrough(Opcode::Getone),
            ir::Test::Last => return Test::FallsThrough(Opcode::Getlast),
            ir::Test::Each(condition) => (Opcode::Br, condition),
            ir::Test::Any(condition) => (Opcode::Bany, condition),
            ir::Test::All(condition) => (Opcode::Ball, condition),
        };
        let [kills_if_true, kills_if_false] = targets.map(|target| self.is_killed_by_branch(target));
        // `kill` reads one predicate only.
        let may_use_two = opcode == Opcode::Br && !kills_if_true && !kills_if_false;
        if may_use_two && let Some(test) = self.test_two_predicates(condition) {
            return test;
        }
        let predicate = Reg::BRANCH[0];
        let is_inverted = self.set_predicate(condition, predicate);
        if kills_if_true {
            self.emit_kill(predicate, is_inverted);
        }
        if kills_if_false {
            self.emit_kill(predicate, !is_inverted);
        }
        Test::Predicate(PredicateTest::new(opcode, [is_inverted, false]))
    }

    /// `braa` or `brao`, if the condition is the `and` or the `or` of two booleans.
    fn test_two_predicates(&mut self, condition: Value) -> Option<Test> {
        let opcode = match self.foldable(condition)? {
            Op::And => Opcode::Braa,
            Op::Or => Opcode::Brao,
            _ => return None,
        };
        let inst = self.function[condition];
        let operand_bits = self.function[inst.arg(0)].bits | self.function[inst.arg(1)].bits;
        if inst.bits != 1 || operand_bits != 1 || !rule("select_two_predicates") {
            return None;
        }
        let inverted = [0, 1].map(|side| self.set_predicate(inst.arg(side), Reg::BRANCH[side]));
        Some(Test::Predicate(PredicateTest::new(opcode, inverted)))
    }

    /// Gives whether the predicate holds the opposite of the condition, which its reader can undo for free.
    fn set_predicate(&mut self, condition: Value, predicate: Reg) -> bool {
        let inst = self.function[condition];
        if let Some(Op::Compare(Number::Unsigned, relation @ (Relation::Eq | Relation::Ne))) = self.computed(condition)
            && inst.arg(1) == Value::ZERO
            && matches!(self.computed(inst.arg(0)), Some(Op::Compare(..) | Op::And | Op::Or))
            && self.task.folds
            && rule("select_inverted_predicate")
        {
            self.test(inst.arg(0), predicate);
            return relation == Relation::Eq;
        }
        self.test(condition, predicate);
        false
    }

    pub(super) fn select_kill(&mut self, condition: Value) {
        let is_inverted = self.set_predicate(condition, Reg::KILL);
        self.emit_kill(Reg::KILL, is_inverted);
    }

    fn emit_kill(&mut self, predicate: Reg, is_inverted: bool) {
        let source = Operand::predicate(0).with(Marks::NEG, is_inverted);
        let code = Instruction::with_operands(Opcode::Kill, Operand::NONE, &[source]);
        // It suppresses the stores that follow, and changes the set of active fibers.
        self.emit_ordered(code, &[], &[Ref::src(predicate, 0)], Effects::ALL);
    }
}
