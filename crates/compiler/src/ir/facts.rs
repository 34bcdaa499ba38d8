//! What is known of a value from its arguments: its scope, and which bits may be set.

use super::builder::Builder;
use super::function::{Scope, Value};
use super::op::{Access, Input, Memory, Number, Op, Space, Width};

/// Every bit up to the highest that a value of at most `limit` can have.
fn up_to(limit: u64) -> u32 {
    u64::MAX.checked_shr(limit.leading_zeros()).unwrap_or(0).min(u32::MAX.into()) as u32
}

fn multiples_of(zeros: u32) -> u32 {
    u32::MAX.checked_shl(zeros).unwrap_or(0)
}

impl Builder {
    pub(super) fn scope_of(&self, op: Op, args: &[Value]) -> Scope {
        let widest = || args.iter().fold(Scope::Draw, |scope, &arg| scope.max(self.function[arg].scope));
        let is_safe_early = |access: Access| access.has(Access::SPECULATABLE) || self.order.len() == 1;
        match op {
            Op::Const | Op::Undefined => Scope::Constant,
            Op::Parameter(_) => Scope::Draw,
            // Nothing checks an index into the const file, so it must not be used ahead of the test that guards it.
            Op::Load(memory) if memory.space == Space::Push && args[0] == Value::ZERO => Scope::Draw,
            Op::LoadTable | Op::Load(Memory { space: Space::Push, .. }) if self.order.len() == 1 => widest(),
            Op::Load(Memory { space: Space::Global, .. }) if op.is_pure() && self.order.len() == 1 => widest(),
            Op::Load(memory) if memory.space != Space::Global && op.is_pure() => {
                let has_fixed_descriptor = memory.base_len() == 1 && self.function[args[0]].scope == Scope::Constant;
                if has_fixed_descriptor && is_safe_early(memory.access) { widest() } else { Scope::Fiber }
            }
            Op::Texture(texture) if texture.kind.is_query() && self.function[args[0]].scope == Scope::Constant => {
                if is_safe_early(texture.access) {
                    widest()
                } else {
                    Scope::Fiber
                }
            }
            Op::Part => widest(),
            _ if op.is_alu() => widest(),
            _ => Scope::Fiber,
        }
    }

    pub(super) fn bits_of(&self, op: Op, width: Width, imm: u32, args: &[Value]) -> u32 {
        let bits = |index: usize| self.function[args[index]].bits;
        let count = || self.as_constant(args[1]).map(|count| count & (width.bits() - 1));
        let is_negative = |index: usize| bits(index) >> (self.width(args[index]).bits() - 1) != 0;
        let possible = match op {
            Op::Const | Op::Undefined => imm,
            Op::Compare(..) => 1,
            Op::And => bits(0) & bits(1),
            Op::Or | Op::Xor | Op::UMax | Op::SMax | Op::SMin => bits(0) | bits(1),
            Op::UMin => (bits(0) | bits(1)) & up_to(bits(0).min(bits(1)).into()),
            Op::Select => bits(1) | bits(2),
            Op::IAdd if bits(0) & bits(1) == 0 => bits(0) | bits(1),
            Op::IAdd => {
                up_to(u64::from(bits(0)) + u64::from(bits(1))) & multiples_of((bits(0) | bits(1)).trailing_zeros())
            }
            Op::ISub => multiples_of((bits(0) | bits(1)).trailing_zeros()),
            Op::IMul | Op::IMul24 => {
                let zeros = bits(0).trailing_zeros() + bits(1).trailing_zeros();
                up_to(u64::from(bits(0)) * u64::from(bits(1))) & multiples_of(zeros)
            }
            Op::Shl => count().map_or(multiples_of(bits(0).trailing_zeros()), |count| bits(0) << count),
            Op::Shr => count().map_or(up_to(bits(0).into()), |count| bits(0) >> count),
            Op::UDiv | Op::USubSat => up_to(bits(0).into()),
            Op::BitCount => 31,
            Op::FiberId => 127,
            Op::Input(Input::SampleId) => 15,
            Op::Input(Input::FragCoord(0 | 1)) => (1 << 20) - 1,
            // `ReadFiber` has no such fact, since the fiber that it names may be inactive.
            Op::ReadFirst => bits(0),
            Op::Convert { from, to, .. } if from != Number::Float && to != Number::Float => {
                if from == Number::Signed && is_negative(0) { bits(0) | !0xffff } else { bits(0) }
            }
            _ => u32::MAX,
        };
        possible & width.mask()
    }
}
