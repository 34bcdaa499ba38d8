//! What involves other fibers: derivatives, subgroup operations and barriers.

use super::Selector;
use super::arithmetic::typed;
use super::memory::Draft;
use super::operands::{Place, Source, bits_type, register};
use crate::back::mir::{Class, Effects, Field, Ref, Refs, Reg};
use crate::ir::{Fence, Number, Op, QuadDirection, Value, Width};
use neep_isa::{Flags, Instruction, Opcode, Operand, Shuffle, Type};

impl Selector<'_> {
    pub(super) fn select_wave(&mut self, value: Value) {
        use Opcode::*;
        let inst = self.function[value];
        let mut draft = Draft::new(Nop, bits_type(inst.width));
        draft.code.opcode = match inst.op {
            Op::Barrier { global } => return self.order(Bar, if global { Flags::GLOBAL } else { Flags::empty() }),
            Op::Fence(fence) => {
                let reach = match fence {
                    self::Fence::Shared => Flags::empty(),
                    self::Fence::Global => Flags::GLOBAL,
                    self::Fence::Buffers => Flags::GLOBAL | Flags::LOCAL,
                };
                return self.order(Opcode::Fence, reach | Flags::READ | Flags::WRITE);
            }
            Op::ReadFirst | Op::ReadFiber => return self.read_fiber(value),
            Op::ActiveMask => return self.active_mask(value),
            Op::FiberId => Getfiberid,
            Op::Derivative { vertical, fine } => {
                draft.code.ty = typed(Number::Float, inst.width);
                [[Dsx, Dsy], [Dsxpp, Dsypp]][usize::from(fine)][usize::from(vertical)]
            }
            Op::QuadSwap(QuadDirection::Horizontal) => QuadHoriz,
            Op::QuadSwap(QuadDirection::Vertical) => QuadVert,
            Op::QuadSwap(QuadDirection::Diagonal) => QuadDiag,
            Op::QuadBroadcast => {
                self.set_quad_index(&mut draft, inst.arg(1), inst.width);
                QuadBrcst
            }
            Op::BroadcastActive(cluster) => {
                draft.code.count = cluster.into();
                self.tie(&mut draft, inst.arg(1));
                BrcstActive
            }
            Op::Shuffle(mode) => {
                // As in Turnip, a shuffle rotates. What comes from beyond the wave is undefined anyway.
                draft.code.shuffle = [Shuffle::Xor, Shuffle::RotateUp, Shuffle::RotateDown][mode as usize];
                match self.function.constant(inst.arg(1)) {
                    Some(distance @ ..128) => draft.code.src[1] = Operand::immediate(distance as i32),
                    _ => draft.code.src[1] = self.vector(&[inst.arg(1)], 1, &mut draft.uses),
                }
                self.tie(&mut draft, inst.arg(2));
                Shfl
            }
            op => unreachable!("the optimiser lowers {op:?}"),
        };
        if inst.op != Op::FiberId {
            draft.code.src[0] = self.vector(&[inst.arg(0)], 0, &mut draft.uses);
        }
        (draft.code.dst, draft.code.mask) = (register(inst.width), u8::from(draft.code.opcode.category() == 5));
        let effects = if inst.op.is_convergent() { Effects::read(Effects::CLASSES - 1) } else { Effects::default() };
        self.emit_ordered(draft.code, &[Ref::dst(self.result(value))], &draft.uses, effects);
    }

    fn order(&mut self, opcode: Opcode, flags: Flags) {
        self.emit_ordered(Instruction { flags, ..Instruction::new(opcode) }, &[], &[], Effects::ALL);
    }

    /// The sources of cat5 have one width.
    fn set_quad_index(&mut self, draft: &mut Draft, index: Value, width: Width) {
        let (source, reg) = (self.source(index), self.temporary(width));
        self.cov(reg, bits_type(width), source, Type::U32);
        draft.code.src[1] = register(width);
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
    fn leave_shared(&mut self, shared: Reg, dst: Reg, width: Width) {
        let id = self.cov(dst, bits_type(width), Source::full(shared), Type::U32);
        self.mir[id].effects = Effects::WAVE;
    }

    fn read_fiber(&mut self, value: Value) {
        let inst = self.function[value];
        let mut draft = Draft::new(Opcode::Mov, Type::U32);
        draft.code.src[0] = self.vector(&[inst.arg(0)], 0, &mut draft.uses);
        (draft.code.source_type, draft.code.dst) = (bits_type(inst.width), register(Width::Full));
        if inst.op == Op::ReadFiber {
            draft.code.opcode = Opcode::Movs;
            let fiber = self.source(inst.arg(1));
            if let Place::Literal(fiber) = fiber.place {
                draft.code.src[1] = Operand::immediate(fiber as i32 & 127);
            } else {
                self.load_a0(fiber);
                draft.code.src[1] = Operand::A0;
                draft.uses.push(Ref::new(Reg::A0, Field::Implied));
            }
        }
        let shared = self.mir.new_reg(Class::Shared);
        self.emit_ordered(draft.code, &[Ref::dst(shared)], &draft.uses, Effects::WAVE);
        self.leave_shared(shared, self.result(value), inst.width);
    }

    fn active_mask(&mut self, value: Value) {
        let words = (self.task.wave_size / 32) as u8;
        let defs: Refs =
            Ref::vector(Field::Dst, (0..words).map(|word| (word, self.mir.new_reg(Class::Shared)))).collect();
        let code = Instruction { repeat: words - 1, dst: register(Width::Full), ..Instruction::new(Opcode::Movmsk) };
        self.emit_ordered(code, &defs, &[], Effects::WAVE);
        for part in self.asked_parts(value, Field::Dst) {
            match defs.get(usize::from(part.offset)) {
                Some(word) => self.leave_shared(word.reg, part.reg, Width::Full),
                None => _ = self.mov(part.reg, Source::int(0)),
            }
        }
    }
}
