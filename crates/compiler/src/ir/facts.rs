//! What is known of a value from its arguments: its scope, and which bits may be set.
//!
//! Both are worked out once, as an instruction is made, from the same facts about its arguments. Nothing iterates, so a
//! loop's phi is taken to differ between fibers and to have any bits. Only bits that are known to be clear are tracked.

use super::function::{Function, Scope, Value};
use super::op::{Access, Image, Input, Memory, Number, Op, Space, Texture, TextureKind, Width};
use crate::rules::rule;

const MAX_FIBER_ID: u32 = 127;
const MAX_SAMPLE_ID: u32 = 15;
/// A 16-bit pixel coordinate, in sixteenths.
const MAX_FRAG_COORD: u32 = (1 << 20) - 1;
/// Enough bits for a count of at most 16.
const BIT_COUNT_BITS: u32 = 31;

/// Every bit up to the highest that a value of at most `limit` can have.
pub(super) fn bits_up_to(limit: u64) -> u32 {
    u64::MAX.checked_shr(limit.leading_zeros()).unwrap_or(0).min(u32::MAX.into()) as u32
}

/// Every bit but the lowest `count`.
fn bits_from(count: u32) -> u32 {
    u32::MAX.checked_shl(count).unwrap_or(0)
}

impl Function {
    /// The scope of arithmetic on these.
    #[inline]
    pub(super) fn widest_scope(&self, args: &[Value]) -> Scope {
        args.iter().fold(Scope::Draw, |scope, &arg| scope.max(self[arg].scope))
    }

    /// Whether a descriptor may be used where the shader would not have used it.
    pub fn is_surely_bound(&self, descriptor: Value, access: Access) -> bool {
        self[descriptor].scope == Scope::Constant && access.has(Access::SPECULATABLE)
    }

    /// The scope of a new instruction.
    ///
    /// The preamble computes values of [`Scope::Draw`] whether or not control flow reaches them. So an instruction that
    /// can fault has that scope only if it `needs_no_guard`, as in the entry block, or with a promise that it is safe.
    pub(super) fn derive_scope(&self, op: Op, args: &[Value], needs_no_guard: bool) -> Scope {
        let widest = || self.widest_scope(args);
        let widest_if = |can_run_early: bool| if can_run_early { widest() } else { Scope::Fiber };
        let has_safe_descriptor = |access: Access| needs_no_guard || self.is_surely_bound(args[0], access);
        match op {
            Op::Const | Op::Undefined => Scope::Constant,
            Op::Parameter(_) => Scope::Draw,
            Op::Load(memory) if memory.space == Space::Push && args[0] == Value::ZERO => Scope::Draw,
            // Nothing checks an index into the const file, so it must not be used ahead of the test that guards it.
            Op::LoadTable | Op::Load(Memory { space: Space::Push, .. }) => widest_if(needs_no_guard),
            Op::Load(Memory { space: Space::Global, .. }) => widest_if(needs_no_guard && op.is_pure()),
            Op::Load(Memory { space: Space::Uniform | Space::Buffer, access, .. }) => {
                widest_if(op.is_pure() && has_safe_descriptor(access))
            }
            Op::Texture(texture) if texture.kind.is_query() => widest_if(has_safe_descriptor(texture.access)),
            Op::Texture(Texture { kind, access, .. }) => {
                let can_run_early = match kind {
                    TextureKind::SampleLod => {
                        has_safe_descriptor(access) && (needs_no_guard || self[args[1]].scope == Scope::Constant)
                    }
                    // The hardware checks a fetch's coordinates. What guards one may be what keeps it within the levels.
                    TextureKind::Fetch => has_safe_descriptor(access),
                    TextureKind::FetchLod => needs_no_guard,
                    // The preamble has one fiber, and so no derivatives.
                    _ => false,
                };
                let is_unchanging = access.has(Access::READ_ONLY) && !access.has(Access::VOLATILE);
                widest_if(can_run_early && is_unchanging && rule("uniform-sample"))
            }
            Op::BufferSize { access, .. } => widest_if(has_safe_descriptor(access)),
            // The level is added to the descriptor's index.
            Op::ImageSize(Image { access, .. }) => {
                widest_if(has_safe_descriptor(access) && args[1] == Value::ZERO && rule("uniform-image-size"))
            }
            Op::Part => widest(),
            _ => widest_if(op.is_alu()),
        }
    }

    /// The bits that may be set in the result of a new instruction.
    pub(super) fn derive_bits(&self, op: Op, width: Width, imm: u32, args: &[Value]) -> u32 {
        let bits = |index: usize| self[args[index]].bits;
        let shift_count = || self.constant(args[1]).map(|count| count & (width.bits() - 1));
        let common_low_zeros = || (bits(0) | bits(1)).trailing_zeros();
        let possible = match op {
            Op::Const | Op::Undefined => imm,
            Op::Compare(..) => 1,
            Op::And => bits(0) & bits(1),
            Op::Or | Op::Xor | Op::UMax | Op::SMax | Op::SMin => bits(0) | bits(1),
            Op::UMin => (bits(0) | bits(1)) & bits_up_to(bits(0).min(bits(1)).into()),
            Op::Select => bits(1) | bits(2),
            // Terms with no bit in common make no carry.
            Op::IAdd if bits(0) & bits(1) == 0 => bits(0) | bits(1),
            Op::IAdd => bits_up_to(u64::from(bits(0)) + u64::from(bits(1))) & bits_from(common_low_zeros()),
            Op::ISub => bits_from(common_low_zeros()),
            Op::IMul | Op::IMul24 => {
                let low_zeros = bits(0).trailing_zeros() + bits(1).trailing_zeros();
                bits_up_to(u64::from(bits(0)) * u64::from(bits(1))) & bits_from(low_zeros)
            }
            Op::Shl => shift_count().map_or(bits_from(bits(0).trailing_zeros()), |count| bits(0) << count),
            Op::Shr => shift_count().map_or(bits_up_to(bits(0).into()), |count| bits(0) >> count),
            Op::UDiv | Op::USubSat => bits_up_to(bits(0).into()),
            Op::BitCount => BIT_COUNT_BITS,
            Op::FiberId => MAX_FIBER_ID,
            Op::Input(Input::SampleId) => MAX_SAMPLE_ID,
            Op::Input(Input::FragCoord(0 | 1)) => MAX_FRAG_COORD,
            // `ReadFiber` has no such fact, since the fiber that it names may be inactive.
            Op::ReadFirst => bits(0),
            Op::Convert { from, to, .. } if from != Number::Float && to != Number::Float => {
                let may_extend_sign = from == Number::Signed && !self[args[0]].is_non_negative();
                if may_extend_sign { bits(0) | !Width::Half.mask() } else { bits(0) }
            }
            _ => u32::MAX,
        };
        possible & width.mask()
    }
}
