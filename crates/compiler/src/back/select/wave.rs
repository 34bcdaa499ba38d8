//! What involves other fibers: derivatives, subgroup operations and barriers.

use super::Selector;
use super::draft::Draft;
use super::sources::{Src, SrcKind, bits_type, number_type, placeholder};
use crate::back::mir::{Class, Effects, Field, Ref, Refs, Reg};
use crate::back::occupancy::WIDE_WAVE;
use crate::ir::{self, Fence, Number, Op, QuadDirection, Value, Width};
use neep_isa::{Flags, Instruction, Opcode, Operand, Shuffle, Type};

impl Selector<'_> {
    pub(super) fn select_wave(&mut self, value: Value) {
        match self.function[value].op {
            Op::Barrier { global: true } => self.emit_barrier(Opcode::Bar, Flags::GLOBAL),
            Op::Barrier { global: false } => self.emit_barrier(Opcode::Bar, Flags::empty()),
            Op::Fence(fence) => {
                let reach = match fence {
                    Fence::Shared => Flags::empty(),
                    Fence::Global => Flags::GLOBAL,
                    Fence::Buffers => Flags::GLOBAL | Flags::LOCAL,
                };
                self.emit_barrier(Opcode::Fence, reach | Flags::READ | Flags::WRITE);
            }
            Op::ReadFirst | Op::ReadFiber => self.read_fiber(value),
            Op::ActiveMask => self.active_mask(value),
            Op::FiberId => {
                let draft = Draft::new(Opcode::Getfiberid, bits_type(self.function[value].width));
                self.finish_wave_op(value, draft);
            }
            _ => {
                let mut draft = self.draft_exchange(value);
                self.set_values(&mut draft, 0, &[self.function[value].arg(0)]);
                self.finish_wave_op(value, draft);
            }
        }
    }

    fn emit_barrier(&mut self, opcode: Opcode, flags: Flags) {
        self.emit_ordered(Instruction { flags, ..Instruction::new(opcode) }, &[], &[], Effects::ALL);
    }

    /// Starts an instruction that reads its first source in other fibers, with all but that source.
    fn draft_exchange(&mut self, value: Value) -> Draft {
        let inst = self.function[value];
        let ty = bits_type(inst.width);
        match inst.op {
            Op::Derivative { vertical, fine } => {
                let opcode = match (fine, vertical) {
                    (false, false) => Opcode::Dsx,
                    (false, true) => Opcode::Dsy,
                    (true, false) => Opcode::Dsxpp,
                    (true, true) => Opcode::Dsypp,
                };
                Draft::new(opcode, number_type(Number::Float, inst.width))
            }
            Op::QuadSwap(QuadDirection::Horizontal) => Draft::new(Opcode::QuadHoriz, ty),
            Op::QuadSwap(QuadDirection::Vertical) => Draft::new(Opcode::QuadVert, ty),
            Op::QuadSwap(QuadDirection::Diagonal) => Draft::new(Opcode::QuadDiag, ty),
            Op::QuadBroadcast => {
                let mut draft = Draft::new(Opcode::QuadBrcst, ty);
                self.set_quad_index(&mut draft, inst.arg(1), inst.width);
                draft
            }
            Op::BroadcastActive(cluster) => {
                let mut draft = Draft::new(Opcode::BrcstActive, ty);
                draft.code.count = cluster.into();
                self.tie(&mut draft, inst.arg(1));
                draft
            }
            Op::Shuffle(mode) => {
                let mut draft = Draft::new(Opcode::Shfl, ty);
                // As in Turnip, a shuffle rotates. What comes from beyond the wave is undefined anyway.
                draft.code.shuffle = match mode {
                    ir::Shuffle::Xor => Shuffle::Xor,
                    ir::Shuffle::Up => Shuffle::RotateUp,
                    ir::Shuffle::Down => Shuffle::RotateDown,
                };
                match self.function.constant(inst.arg(1)) {
                    Some(distance @ ..WIDE_WAVE) => draft.code.src[1] = Operand::immediate(distance as i32),
                    _ => self.set_values(&mut draft, 1, &[inst.arg(1)]),
                }
                self.tie(&mut draft, inst.arg(2));
                draft
            }
            op => unreachable!("the optimiser lowers {op:?}"),
        }
    }

    fn finish_wave_op(&mut self, value: Value, mut draft: Draft) {
        let inst = &self.function[value];
        draft.code.dst = placeholder(inst.width);
        if draft.code.opcode.category() == 5 {
            draft.code.mask = 1;
        }
        // What sees which fibers are active must stay on its side of a `kill`.
        let effects = if inst.op.is_convergent() { Effects::READS_WAVE } else { Effects::NONE };
        self.emit_ordered(draft.code, &[Ref::dst(self.result(value))], &draft.uses, effects);
    }

    /// The sources of cat5 have one width, so the index takes that of the data.
    fn set_quad_index(&mut self, draft: &mut Draft, index: Value, width: Width) {
        let source = self.source(index);
        let reg = self.temporary(width);
        self.cov(reg, bits_type(width), source, Type::U32);
        draft.code.src[1] = placeholder(width);
        draft.uses.push(Ref::src(reg, 1));
    }

    /// Starts the destination with the value that it keeps in fibers which the instruction passes over.
    fn tie(&mut self, draft: &mut Draft, fallback: Value) {
        if self.function[fallback].op != Op::Undefined {
            let source = self.source(fallback);
            draft.uses.push(Ref::dst(self.copy_of(source)));
        }
    }

    /// A shared register is copied out at once: it would not survive other fibers' turns through the same code.
    fn copy_from_shared(&mut self, shared: Reg, dst: Reg, width: Width) {
        debug_assert_eq!(self.mir.class(shared), Class::Shared);
        let id = self.cov(dst, bits_type(width), Src::full(shared), Type::U32);
        self.mir[id].effects = Effects::RELAYS;
    }

    /// A `mov` to a shared register takes the first active fiber's value, and a `movs` that of any one.
    fn read_fiber(&mut self, value: Value) {
        let inst = self.function[value];
        let mut draft = Draft::new(Opcode::Mov, Type::U32);
        self.set_values(&mut draft, 0, &[inst.arg(0)]);
        draft.code.source_type = bits_type(inst.width);
        // The hardware's move from a half register to a shared half one is broken.
        draft.code.dst = placeholder(Width::Full);
        if inst.op == Op::ReadFiber {
            draft.code.opcode = Opcode::Movs;
            let fiber = self.source(inst.arg(1));
            if let SrcKind::Literal(fiber) = fiber.kind {
                draft.code.src[1] = Operand::immediate((fiber % WIDE_WAVE) as i32);
            } else {
                draft.code.src[1] = Operand::A0;
                draft.uses.push(self.load_a0(fiber));
            }
        }
        let shared = self.mir.new_reg(Class::Shared);
        self.emit_ordered(draft.code, &[Ref::dst(shared)], &draft.uses, Effects::RELAYS);
        self.copy_from_shared(shared, self.result(value), inst.width);
    }

    fn active_mask(&mut self, value: Value) {
        let words = (self.task.wave_size / u32::BITS) as u8;
        let parts = (0..words).map(|word| (word, self.mir.new_reg(Class::Shared)));
        let defs: Refs = Ref::vector(Field::Dst, parts).collect();
        let code = Instruction { repeat: words - 1, dst: placeholder(Width::Full), ..Instruction::new(Opcode::Movmsk) };
        self.emit_ordered(code, &defs, &[], Effects::RELAYS);
        for part in self.asked_results(value, Field::Dst) {
            if let Some(word) = defs.get(usize::from(part.offset)) {
                self.copy_from_shared(word.reg, part.reg, Width::Full);
            } else {
                // The wave has no such fibers.
                self.mov(part.reg, Src::int(0));
            }
        }
    }
}
