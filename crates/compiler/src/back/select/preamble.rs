//! The preamble, which one fiber runs to fill the const file for the whole draw or dispatch.

use super::Selector;
use super::memory::Draft;
use super::operands::{Source, register};
use crate::back::mir::{Exit, Field, Mir, Ref, Reg, Test};
use crate::ir::{Access, Op, Value, Width};
use neep_isa::{Instruction, Opcode, Operand, Type};
use smallvec::SmallVec;

/// The consts that `stc` reaches without a1.x.
const DIRECT_SLOTS: usize = 256;

impl Selector<'_> {
    pub(super) fn select_preamble(&mut self) {
        let [preamble, main] = [Mir::PREAMBLE, Mir::MAIN].map(|index| index as u32);
        if self.consts.stored.is_empty() && self.consts.copies.is_empty() {
            self.mir.blocks[0].exit = Exit::Jump(main);
            return;
        }
        self.mir.blocks[0].exit = Exit::Branch { test: Test::Preamble, targets: [preamble, main], splits: true };
        self.mir.blocks[Mir::PREAMBLE].exit = Exit::Jump(main);
        self.regs.fill(None);
        self.in_preamble = true;

        // Each store follows the last of its values, so that registers are held no longer than they must be.
        let (stored, early) = (std::mem::take(&mut self.consts.stored), std::mem::take(&mut self.consts.early));
        let mut stores = self.group_stores(&stored);
        stores.sort_by_key(|&(last, ..)| last);
        for &(.., values) in &stores {
            values.iter().for_each(|&value| _ = self.ask(value));
        }
        self.select_values(early.iter().copied());
        self.copy_uniforms();
        self.finish_block(Mir::PREAMBLE);
        let body = std::mem::take(&mut self.mir.blocks[Mir::PREAMBLE].insts);
        self.place_stores(body, &stores);
    }

    /// Runs of up to four stored values, each with its last value and its first slot. A load's results stay in the
    /// vector that they arrive in.
    fn group_stores<'v>(&self, stored: &'v [Value]) -> Vec<(Value, usize, &'v [Value])> {
        let is_joined = |&first: &Value, &second: &Value| match (&self.function[first], &self.function[second]) {
            (a, b) if matches!(a.op, Op::Load(_)) || matches!(b.op, Op::Load(_)) => {
                a.op == b.op
                    && self.function.args(first) == self.function.args(second)
                    && b.imm == a.imm.wrapping_add(4)
                    && b.imm % 16 != 0
            }
            (a, b) => a.op.is_alu() && b.op.is_alu() && second.0.abs_diff(first.0) < 64,
        };
        let mut slot = 0;
        let runs = stored.chunk_by(is_joined).flat_map(|run| run.chunks(4)).map(|values| {
            slot += values.len();
            (values.iter().copied().max().unwrap_or(Value::ZERO), slot - values.len(), values)
        });
        runs.collect()
    }

    /// Puts each `stc` after the last instruction that it waits for.
    fn place_stores(&mut self, body: Vec<crate::back::mir::InstId>, stores: &[(Value, usize, &[Value])]) {
        let mut defined_at = vec![0; self.mir.classes.len()];
        let mut last_a1 = 0;
        for (index, &id) in body.iter().enumerate() {
            self.mir.defs(id).iter().for_each(|def| defined_at[def.reg.index()] = index);
            last_a1 = if self.mir.uses(id).iter().any(|used| used.reg == Reg::A1) { index } else { last_a1 };
        }
        let mut placed: Vec<(usize, crate::back::mir::InstId)> = body.into_iter().enumerate().collect();
        for &(_, slot, values) in stores {
            let ready = values.iter().map(|&value| defined_at[self.result(value).index()]).max().unwrap_or(0);
            self.store_consts(slot, values);
            // One that loads a1.x must not come between another load of it and its use.
            let place = if slot < DIRECT_SLOTS { ready } else { ready.max(last_a1) };
            placed.extend(self.emitted.drain(..).map(|id| (place, id)));
        }
        placed.sort_by_key(|&(place, _)| place);
        self.mir.blocks[Mir::PREAMBLE].insts = placed.into_iter().map(|(_, id)| id).collect();
    }

    fn store_consts(&mut self, slot: usize, values: &[Value]) {
        let mut draft = Draft::new(Opcode::Stc, Type::U32);
        let widened = values.iter().map(|&value| {
            let source = self.source(value);
            if source.width == Width::Full {
                return self.result(value);
            }
            let full = self.temporary(Width::Full);
            self.cov(full, Type::U32, source, Type::U16);
            full
        });
        let regs: SmallVec<[Reg; 4]> = widened.collect();
        draft.uses.extend(Ref::vector(Field::Src(Instruction::DATA as u8), (0..).zip(regs)));
        draft.code.src[Instruction::DATA] = register(Width::Full);
        (draft.code.count, draft.code.offset) = (values.len() as u16, (slot % DIRECT_SLOTS) as i32);
        if slot >= DIRECT_SLOTS {
            draft.code.src[0] = Operand::A1;
            draft.uses.push(self.load_a1((slot - slot % DIRECT_SLOTS) as u32));
        }
        self.emit(draft.code, &[], &draft.uses);
    }

    fn copy_uniforms(&mut self) {
        let copies = std::mem::take(&mut self.consts.copies);
        for (index, copy) in copies.iter().enumerate() {
            let mut draft = Draft::new(Opcode::LdcK, Type::U32);
            self.set_vector_offset(&mut draft, Value::ZERO, copy.first);
            self.bind(&mut draft, copy.set, Source::int(copy.descriptor), Access::NONE);
            draft.code.count = copy.count as u16;
            draft.uses.push(self.load_a1(copy.slot.into()));
            // a1.x keeps the copies in order, so waiting for the last waits for all.
            let defs = [Ref::new(Reg::COPIED_CONSTS, Field::Implied)];
            self.emit(draft.code, &defs[..usize::from(index + 1 == copies.len())], &draft.uses);
        }
    }
}
