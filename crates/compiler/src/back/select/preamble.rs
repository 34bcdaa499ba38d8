//! The preamble, which one fiber runs to fill the const file for the whole draw or dispatch.
//!
//! It is selected like any block, from the values that `consts` has chosen. They are pure, so it has no control flow.

use super::Selector;
use super::draft::Draft;
use super::sources::{Src, bits_type};
use crate::back::mir::{Exit, Field, InstId, Mir, Ref, Reg, Test};
use crate::ir::{Access, Inst, Memory, Op, Space, Value, Width};
use neep_isa::{Instruction, Opcode, Operand, Type};
use smallvec::SmallVec;

/// The consts that `stc` reaches without a1.x.
const DIRECT_SLOTS: usize = 256;
/// The most that one `stc` stores.
const WIDEST_STORE: usize = 4;
/// Results that lie further apart than this many values do not wait for each other to share an `stc`.
/// Those of one operation are mostly the components of a vector, which are computed together.
const ALIKE_REACH: u32 = 64;
const UNLIKE_REACH: u32 = 4;
/// With fewer values for each sum, as in a product of matrices, `mad` saves more slots than the scalar unit would.
const VALUES_PER_SUM: usize = 4;

/// What one `stc` stores, from `slot` on.
struct ConstStore<'v> {
    slot: usize,
    values: &'v [Value],
}

impl Selector<'_> {
    pub(super) fn select_preamble(&mut self) {
        let main = Mir::MAIN as u32;
        if !self.needs_preamble() {
            self.mir.blocks[Mir::INPUTS].exit = Exit::Jump(main);
            return;
        }
        let targets = [Mir::PREAMBLE as u32, main];
        self.mir.blocks[Mir::INPUTS].exit = Exit::Branch { test: Test::Preamble, targets, is_divergent: true };
        self.mir.blocks[Mir::PREAMBLE].exit = Exit::Jump(main);
        // It shares no register with the main code, which most waves enter without it.
        self.regs.fill(None);
        self.in_preamble = true;

        let stored = std::mem::take(&mut self.consts.stored);
        let values = std::mem::take(&mut self.consts.preamble_values);
        let stores = self.group_stores(&stored);
        for &value in stores.iter().flat_map(|store| store.values) {
            self.ask(value);
        }
        self.mir.preamble_may_fault = values.iter().any(|&value| self.may_fault(value));
        self.is_for_scalar_unit = self.suits_scalar_unit(&values);
        self.select_values(values.iter().copied());
        // What is emitted last runs first.
        self.copy_uniforms();
        self.give_constant_colors();
        self.finish_block(Mir::PREAMBLE);
        self.insert_stores(&stores);
    }

    /// The scalar unit saves nops but has no `mad`. So unless it runs the preamble early, it suits one with few sums.
    fn suits_scalar_unit(&self, values: &[Value]) -> bool {
        let insts = values.iter().map(|&value| &self.function[value]);
        let has_scalar_form = |inst: &Inst| match inst.op {
            Op::IMul | Op::IMul24 | Op::Texture(_) | Op::LoadTable | Op::BufferSize { .. } | Op::ImageSize(_) => false,
            Op::Load(memory) => matches!(memory.space, Space::Uniform | Space::Push),
            _ => inst.width == Width::Full,
        };
        let has_few_sums =
            || insts.clone().filter(|inst| matches!(inst.op, Op::FAdd)).count() * VALUES_PER_SUM <= values.len();
        let gpu = self.task.gpu;
        gpu.has_early_preamble || (gpu.has_scalar_alu && has_few_sums() && insts.clone().all(has_scalar_form))
    }

    /// Whether a value is read through a descriptor that is not promised to be valid.
    fn may_fault(&self, value: Value) -> bool {
        let Op::Load(Memory { space: Space::Uniform, access, .. }) = self.function[value].op else { return false };
        let descriptor = self.function.args(value)[0];
        !access.has(Access::SPECULATABLE) || self.function.constant(descriptor).is_none()
    }

    /// Divides the stored values among `stc` instructions, in the order in which those can run.
    fn group_stores<'v>(&self, stored: &'v [Value]) -> Vec<ConstStore<'v>> {
        let mut stores = Vec::with_capacity(stored.len());
        let mut slot = 0;
        for neighbours in stored.chunk_by(|&first, &second| self.may_share_store(first, second)) {
            // A store may be taken apart later, and one value of a1.x must then reach all its parts.
            let room = DIRECT_SLOTS - slot % DIRECT_SLOTS;
            let (near, far) = neighbours.split_at(room.min(neighbours.len()));
            for values in near.chunks(WIDEST_STORE).chain(far.chunks(WIDEST_STORE)) {
                stores.push(ConstStore { slot, values });
                slot += values.len();
            }
        }
        stores.sort_by_key(|store| store.values.iter().copied().max());
        stores
    }

    fn may_share_store(&self, first: Value, second: Value) -> bool {
        let [one, next] = [&self.function[first], &self.function[second]];
        if !matches!(one.op, Op::Load(_)) && !matches!(next.op, Op::Load(_)) {
            let reach = if one.op == next.op { ALIKE_REACH } else { UNLIKE_REACH };
            return one.op.is_alu() && next.op.is_alu() && second.0.abs_diff(first.0) < reach;
        }
        // A load's results stay in the vector that they arrive in, so that they need no copies.
        let is_next_component = next.imm == one.imm.wrapping_add(4) && !next.imm.is_multiple_of(16);
        one.op == next.op && self.function.args(first) == self.function.args(second) && is_next_component
    }

    /// Puts each `stc` after the last instruction that it waits for, so that registers are held no longer than needed.
    fn insert_stores(&mut self, stores: &[ConstStore<'_>]) {
        let body = std::mem::take(&mut self.mir.blocks[Mir::PREAMBLE].insts);
        let mut defined_at = vec![0; self.mir.reg_count()];
        let mut last_a1_use = 0;
        for (index, &id) in body.iter().enumerate() {
            for def in self.mir.defs(id) {
                defined_at[def.reg.index()] = index;
            }
            if self.mir.uses(id).iter().any(|used| used.reg == Reg::A1) {
                last_a1_use = index;
            }
        }
        // Each instruction of the stores, with the index in the body that it is to follow.
        let mut pending: Vec<(usize, InstId)> = Vec::with_capacity(stores.len());
        for store in stores {
            let ready = store.values.iter().map(|&value| defined_at[self.result(value).index()]).max().unwrap_or(0);
            // One that loads a1.x must not come between another load of it and its use.
            let index = if store.slot < DIRECT_SLOTS { ready } else { ready.max(last_a1_use) };
            self.emit_const_store(store);
            pending.extend(self.emitted.drain(..).map(|id| (index, id)));
        }
        pending.sort_by_key(|&(index, _)| index);
        let mut insts = Vec::with_capacity(body.len() + pending.len());
        let mut taken = 0;
        for (index, id) in pending {
            let end = body.len().min(index + 1);
            insts.extend_from_slice(&body[taken..end]);
            insts.push(id);
            taken = end;
        }
        insts.extend_from_slice(&body[taken..]);
        self.mir.blocks[Mir::PREAMBLE].insts = insts;
    }

    fn emit_const_store(&mut self, &ConstStore { slot, values }: &ConstStore<'_>) {
        let regs: SmallVec<[Reg; WIDEST_STORE]> = values.iter().map(|&value| self.widened(value)).collect();
        let immediate = slot % DIRECT_SLOTS;
        let mut draft = Draft::new(Opcode::Stc, Type::U32);
        draft.set_regs(Instruction::DATA, &regs);
        draft.code.count = values.len() as u16;
        draft.code.offset = immediate as i32;
        if slot != immediate {
            draft.code.src[0] = Operand::A1;
            draft.uses.push(self.load_a1((slot - immediate) as u32));
        }
        self.emit(draft.code, &[], &draft.uses);
    }

    /// A full register with the bits of a value, since a const has 32.
    fn widened(&mut self, value: Value) -> Reg {
        let source = self.source(value);
        if source.width == Width::Full {
            return self.result(value);
        }
        let full = self.temporary(Width::Full);
        self.cov(full, Type::U32, source, Type::U16);
        full
    }

    fn give_constant_colors(&mut self) {
        for color in self.ports.constant_colors.clone() {
            let mut code = Instruction::new(Opcode::AliasRt);
            code.src[0] = Operand::immediate(color.bits as i32).with_half(color.width == Width::Half);
            self.emit(
                Instruction { ty: bits_type(color.width), offset: color.index().into(), count: 1, ..code },
                &[],
                &[],
            );
        }
    }

    fn copy_uniforms(&mut self) {
        let copies = std::mem::take(&mut self.consts.copies);
        let copied_consts = [Ref::new(Reg::COPIED_CONSTS, Field::Implied)];
        for (index, copy) in copies.iter().enumerate() {
            let mut draft = Draft::new(Opcode::LdcK, Type::U32);
            self.set_vec4_index(&mut draft, Value::ZERO, copy.first);
            self.bind(&mut draft, copy.set, Src::int(copy.descriptor), Access::NONE);
            draft.code.count = copy.count as u16;
            draft.uses.push(self.load_a1(copy.slot.into()));
            // a1.x keeps the copies in order, so waiting for the last waits for all.
            let is_last = index + 1 == copies.len();
            let defs: &[Ref] = if is_last { &copied_consts } else { &[] };
            self.emit(draft.code, defs, &draft.uses);
        }
    }
}
