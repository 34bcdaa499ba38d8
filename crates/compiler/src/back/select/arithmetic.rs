//! Float arithmetic, comparisons, selections and conversions, with what folds into them.

use super::Selector;
use super::moves::ReuseKey;
use super::sources::{Modified, Src, SrcKind, number_type};
use crate::analysis::Liveness;
use crate::back::mir::{InstId, Reg};
use crate::ir::{Function, Number, Op, Relation, Rounding, Value, Width};
use crate::rules::rule;
use neep_hw::Stage;
use neep_isa::{Condition, Flags, Opcode, Type};

/// An absolute value gets an instruction of its own if that lets so many products become part of a `mad`.
const LEAST_MADS_FOR_ABS: u32 = 2;

/// For each product, how many of its uses are additions. If all are, each becomes a `mad` and the product goes.
/// For each absolute value, how many of its uses could be operands of a `mad`.
fn count_added_uses(function: &Function, liveness: &Liveness) -> Vec<u32> {
    let mut counts = vec![0; function.insts.len()];
    let is_product = |value: Value| matches!(function[value].op, Op::FMul);
    for value in function.values().rev().filter(|&value| liveness.is_live(value)) {
        let inst = &function[value];
        match inst.op {
            Op::FAdd => {
                counts[inst.arg(0).index()] += 1;
                // Only one of two products can be part of a `mad`.
                if !is_product(inst.arg(0)) || !is_product(inst.arg(1)) {
                    counts[inst.arg(1).index()] += 1;
                }
            }
            Op::IAdd => [0, 1].into_iter().for_each(|side| counts[inst.arg(side).index()] += 1),
            // A negation that is only added becomes a modifier.
            Op::FNeg if counts[value.index()] == liveness.uses[value.index()] => counts[inst.arg(0).index()] += 1,
            Op::FMul if counts[value.index()] == liveness.uses[value.index()] => {
                let absolutes = function.args(value).iter().filter(|&&factor| matches!(function[factor].op, Op::FAbs));
                absolutes.for_each(|factor| counts[factor.index()] += 1);
            }
            _ => {}
        }
    }
    counts
}

/// The instruction of a float operation that needs nothing but its sources.
fn float_opcode(op: Op, width: Width) -> Option<Opcode> {
    let is_half = width == Width::Half;
    Some(match op {
        Op::FMul => Opcode::MulF,
        Op::FMin => Opcode::MinF,
        Op::FMax => Opcode::MaxF,
        Op::FFloor => Opcode::FloorF,
        Op::FCeil => Opcode::CeilF,
        Op::FTrunc => Opcode::TruncF,
        Op::FRoundEven => Opcode::RndneF,
        Op::FSign => Opcode::SignF,
        Op::Rcp => Opcode::Rcp,
        Op::Sqrt => Opcode::Sqrt,
        Op::Sin => Opcode::Sin,
        Op::Cos => Opcode::Cos,
        Op::Rsq if is_half => Opcode::Hrsq,
        Op::Rsq => Opcode::Rsq,
        Op::Log2 if is_half => Opcode::Hlog2,
        Op::Log2 => Opcode::Log2,
        Op::Exp2 if is_half => Opcode::Hexp2,
        Op::Exp2 => Opcode::Exp2,
        _ => return None,
    })
}

/// A term of a sum that is computed as part of a `mad`.
struct Product {
    factors: [Value; 2],
    is_negated: bool,
}

impl Selector<'_> {
    pub(super) fn select_arithmetic(&mut self, value: Value) {
        let dst = self.result(value);
        match self.as_signed_factor(value) {
            Some((factor, sign)) => self.give_sign(factor, sign, dst),
            None => self.compute(value, dst),
        };
    }

    /// The factors of a · (c ? 1 : −1), if `sel` can do that product's work. Quantised weights keep their signs so.
    fn as_signed_factor(&self, product: Value) -> Option<(Value, Value)> {
        let inst = &self.function[product];
        if !matches!(inst.op, Op::FMul) || inst.exact || inst.width != Width::Full || !self.task.gpu.has_extended_cat3 {
            return None;
        }
        let is_sign = |choice: Value| {
            let arms = || [1, 2].map(|arm| self.function.constant(self.function[choice].arg(arm)).map(f32::from_bits));
            matches!(self.foldable(choice), Some(Op::Select))
                && matches!(arms(), [Some(1.0), Some(-1.0)] | [Some(-1.0), Some(1.0)])
        };
        let side = (0..2).find(|&side| is_sign(inst.arg(side)))?;
        rule("select_sign_of_factor").then_some((inst.arg(1 - side), inst.arg(side)))
    }

    fn give_sign(&mut self, factor: Value, sign: Value, dst: Reg) -> InstId {
        let choice = self.function[sign];
        let negates_if_true = self.function.constant(choice.arg(1)) != Some(1f32.to_bits());
        let if_true = self.negatable_source(factor).negated_if(negates_if_true);
        let test = self.source(choice.arg(0));
        self.alu(Opcode::SelB32, dst, &[if_true, test, if_true.negated_if(true)])
    }

    /// A register with the value that nothing else reads, so that its user may overwrite it.
    pub(super) fn disposable_reg(&mut self, value: Value) -> Reg {
        let is_own_arithmetic =
            self.foldable(value).is_some_and(Op::is_alu) && self.function[value].block == self.block;
        if is_own_arithmetic && rule("select_disposable_result") {
            return self.ask(value);
        }
        let source = self.source(value);
        self.copy_of(source)
    }

    /// Computes `value` into `dst`, and gives the instruction that writes that. `dst` may have the other width if
    /// [`Self::can_convert_result`] says so.
    fn compute(&mut self, value: Value, dst: Reg) -> InstId {
        let inst = self.function[value];
        let [x, y] = [inst.arg(0), inst.arg(1)];
        match inst.op {
            Op::FAdd => self.add_floats(x, y, false, dst),
            Op::FNeg => self.negate(value, dst),
            Op::FAbs => {
                let source = Src { neg: false, abs: true, ..self.float_source(x) };
                self.alu(Opcode::AbsnegF, dst, &[source])
            }
            Op::FSat => self.saturate(x, dst),
            Op::Compare(number, relation) => self.compare(number, relation, x, y, dst),
            Op::Select => self.choose(x, y, inst.arg(2), dst),
            Op::Convert { from, to, rounding } => {
                let from = number_type(from, self.function[x].width);
                self.convert(x, from, number_type(to, inst.width), rounding, dst)
            }
            Op::Interpolate(varying) => self.read_varying(value, varying, dst),
            op => match float_opcode(op, inst.width) {
                Some(opcode) if opcode.arity() == 1 => {
                    let source = self.float_source(x);
                    self.alu(opcode, dst, &[source])
                }
                Some(opcode) => {
                    let sources = [self.float_source(x), self.float_source(y)];
                    self.alu(opcode, dst, &sources)
                }
                None => self.compute_integer(value, dst),
            },
        }
    }

    /// Whether cat3, which has no `(abs)`, would need an instruction for this source that too few others share.
    fn needs_abs(&self, value: Value) -> bool {
        let is_shared = || self.added_uses(self.strip_modifiers(value, false).value) >= LEAST_MADS_FOR_ABS;
        self.strip_modifiers(value, true).abs && !(is_shared() && rule("select_shared_abs"))
    }

    fn added_uses(&self, value: Value) -> u32 {
        self.added_uses.get_or_init(|| count_added_uses(self.function, self.task.liveness))[value.index()]
    }

    pub(super) fn is_only_added(&self, value: Value) -> bool {
        self.added_uses(value) == self.task.liveness.uses[value.index()]
    }

    /// A term as a product, if it is best computed as part of a `mad`. That is not fused, so the result is the same.
    fn as_product(&self, term: Value) -> Option<Product> {
        let Modified { value: product, neg, .. } = self.strip_modifiers(term, false);
        if !matches!(self.computed(product), Some(Op::FMul)) || !self.task.folds {
            return None;
        }
        let inst = &self.function[product];
        let uses = |value: Value| self.task.liveness.uses[value.index()];
        let has_one_user = uses(term) == 1 && uses(product) == 1;
        // Repeating a product in another block would keep both its factors live until there.
        let is_local = self.in_preamble || inst.block == self.block;
        let factors = [inst.arg(0), inst.arg(1)];
        let is_worthwhile = (has_one_user || (is_local && self.is_only_added(product) && rule("select_repeated_mad")))
            && self.is_in_current_loop(product)
            && !factors.iter().any(|&factor| self.needs_abs(factor));
        is_worthwhile.then_some(Product { factors, is_negated: neg })
    }

    /// Computes `x + y`, or `-x - y` if it `negates`.
    fn add_floats(&mut self, x: Value, y: Value, negates: bool, dst: Reg) -> InstId {
        let fused = match self.as_product(x) {
            Some(product) => Some((product, y)),
            None => self.as_product(y).map(|product| (product, x)),
        };
        if let Some((product, addend)) = fused
            && !self.needs_abs(addend)
            && rule("select_mad")
        {
            return self.multiply_add(product, addend, negates, dst);
        }
        let sources = [x, y].map(|term| self.float_source(term).negated_if(negates));
        self.alu(Opcode::AddF, dst, &sources)
    }

    fn multiply_add(&mut self, product: Product, addend: Value, negates: bool, dst: Reg) -> InstId {
        let [first, second] = product.factors.map(|factor| self.negatable_source(factor));
        let addend = self.negatable_source(addend).negated_if(negates);
        let [first, second] = self.register_second(first, second);
        let first = first.negated_if(negates != product.is_negated);
        if self.is_for_scalar_unit && addend.width == Width::Full {
            // The scalar unit has no `mad`.
            let product = self.full_result(Opcode::MulF, &[first, second]);
            return self.alu(Opcode::AddF, dst, &[Src::full(product), addend]);
        }
        let opcode = if addend.width == Width::Half { Opcode::MadF16 } else { Opcode::MadF32 };
        self.alu(opcode, dst, &[first, second, addend])
    }

    /// A negation that no user has taken as a modifier goes into its operand's instruction if it can.
    fn negate(&mut self, negation: Value, dst: Reg) -> InstId {
        let inst = self.function[negation];
        let operand = inst.arg(0);
        let inner = self.function[operand];
        match self.foldable(operand) {
            Some(Op::FMul) if rule("select_negated_product") => {
                let first = self.float_source(inner.arg(0)).negated_if(true);
                let second = self.float_source(inner.arg(1));
                self.alu(Opcode::MulF, dst, &[first, second])
            }
            // A sum of opposite terms has the other sign of zero.
            Some(Op::FAdd) if !inst.exact && !inner.exact && rule("select_negated_sum") => {
                self.add_floats(inner.arg(0), inner.arg(1), true, dst)
            }
            _ => {
                let source = self.float_source(operand).negated_if(true);
                self.alu(Opcode::AbsnegF, dst, &[source])
            }
        }
    }

    fn saturate(&mut self, x: Value, dst: Reg) -> InstId {
        let id = match self.foldable(x) {
            Some(Op::FAdd | Op::FMul | Op::FMin | Op::FMax | Op::FNeg | Op::FAbs) if rule("select_sat") => {
                self.compute(x, dst)
            }
            // `(sat)` needs an instruction to sit on, and this one changes nothing that it keeps.
            _ => {
                let source = self.float_source(x);
                self.alu(Opcode::MaxF, dst, &[source, Src::new(SrcKind::Literal(0), source.width)])
            }
        };
        self.mir.code_mut(id).flags |= Flags::SAT;
        id
    }

    fn compare(&mut self, number: Number, relation: Relation, x: Value, y: Value, dst: Reg) -> InstId {
        let [x, y] = match number {
            Number::Float => self.compared_floats(x, y),
            _ => [x, y].map(|value| self.source(value)),
        };
        // Turnip uses only these four conditions, and tests integers for equality only as signed.
        let (condition, sources) = match relation {
            Relation::Lt => (Condition::Lt, [x, y]),
            Relation::Gt => (Condition::Lt, [y, x]),
            Relation::Ge => (Condition::Ge, [x, y]),
            Relation::Le => (Condition::Ge, [y, x]),
            Relation::Eq => (Condition::Eq, [x, y]),
            Relation::Ne => (Condition::Ne, [x, y]),
        };
        let opcode = match number {
            Number::Float => Opcode::CmpsF,
            Number::Unsigned if !matches!(relation, Relation::Eq | Relation::Ne) => Opcode::CmpsU,
            _ => Opcode::CmpsS,
        };
        let id = self.alu(opcode, dst, &sources);
        self.mir.code_mut(id).condition = condition;
        id
    }

    /// a + b compares with 0 as a does with -b, but for infinities and denormals. So it is left alone in a position.
    fn compared_floats(&mut self, x: Value, y: Value) -> [Src; 2] {
        let sum = self.function[x];
        let is_sign_test = self.function.constant(y) == Some(0) && matches!(self.foldable(x), Some(Op::FAdd));
        if is_sign_test && !sum.exact && self.task.stage >= Stage::Fragment && rule("select_compared_sum") {
            return [self.float_source(sum.arg(0)), self.float_source(sum.arg(1)).negated_if(true)];
        }
        [x, y].map(|value| self.float_source(value))
    }

    /// Sets `dst`, which may be a predicate, to whether a condition holds.
    pub(super) fn test(&mut self, condition: Value, dst: Reg) -> InstId {
        let inst = self.function[condition];
        // Making a comparison again costs no more than testing its result.
        let is_repeatable = self.foldable(condition).is_some() || (inst.block == self.block && !self.in_preamble);
        // A half register takes only the low bits of a result.
        let fits_dst = dst.is_fixed() || inst.is_boolean();
        match self.computed(condition) {
            Some(Op::Compare(number, relation)) if is_repeatable && rule("select_compare_into_predicate") => {
                self.compare(number, relation, inst.arg(0), inst.arg(1), dst)
            }
            Some(op @ (Op::And | Op::Or)) if is_repeatable && fits_dst && rule("select_logic_into_predicate") => {
                let sources = [self.source(inst.arg(0)), self.source(inst.arg(1))];
                self.alu(if op == Op::And { Opcode::AndB } else { Opcode::OrB }, dst, &sources)
            }
            _ => self.compare(Number::Unsigned, Relation::Ne, condition, Value::ZERO, dst),
        }
    }

    fn choose(&mut self, condition: Value, if_true: Value, if_false: Value, dst: Reg) -> InstId {
        let width = self.function[if_true].width;
        // The condition must have the width of the other sources.
        let (opcode, test) = match width {
            Width::Full => (Opcode::SelB32, self.source(condition)),
            Width::Half => {
                let key = ReuseKey::HalfCondition(condition);
                let reg = self.reuse_or_make(key, width, |this, dst| this.test(condition, dst));
                (Opcode::SelB16, Src::new(SrcKind::Reg(reg), width))
            }
        };
        let takes_neg = self.task.gpu.has_extended_cat3;
        let [if_true, if_false] =
            [if_true, if_false].map(|arm| if takes_neg { self.negatable_source(arm) } else { self.source(arm) });
        self.alu(opcode, dst, &[if_true, test, if_false])
    }

    /// Whether the instruction that makes `value` can make this conversion too, by having a destination of the other
    /// width.
    fn can_convert_result(&self, value: Value, from: Type, to: Type) -> bool {
        if from.is_float() != to.is_float() {
            return false;
        }
        let is_in_block = self.function[value].block == self.block;
        match self.foldable(value) {
            Some(Op::FAdd | Op::FMul | Op::Interpolate(_)) => from.is_float(),
            // To interpolate again takes the same slot, and need not wait.
            _ if matches!(self.function[value].op, Op::Interpolate(_)) => {
                from.is_float() && is_in_block && self.task.folds && rule("select_second_interpolation")
            }
            _ if from.is_float() => false,
            Some(Op::Compare(..)) => true,
            // These truncate, or extend with zeros.
            Some(Op::And | Op::Or | Op::Xor | Op::Not | Op::Shl | Op::Shr | Op::Ashr | Op::UMin | Op::UMax) => {
                !from.is_signed() || to.is_half()
            }
            _ => false,
        }
    }

    fn convert(&mut self, x: Value, from: Type, to: Type, rounding: Rounding, dst: Reg) -> InstId {
        // Widening a half is exact, and only a conversion to a float has a choice.
        let can_round = to.is_float() && from != Type::F16;
        let rounding = match rounding {
            Rounding::NearestEven if can_round => neep_isa::Rounding::Even,
            Rounding::Up if can_round => neep_isa::Rounding::Up,
            Rounding::Down if can_round => neep_isa::Rounding::Down,
            _ => neep_isa::Rounding::Zero,
        };
        if rounding == neep_isa::Rounding::Zero
            && self.can_convert_result(x, from, to)
            && rule("select_converting_destination")
        {
            return self.compute(x, dst);
        }
        let (source, from) = match self.packed_field(x, from, to) {
            Some((word, is_high, half_type)) => (Src::new(SrcKind::HalfOf(word, is_high), Width::Half), half_type),
            None => (self.packed_source(x), from),
        };
        let id = self.cov(dst, to, source, from);
        self.mir.code_mut(id).rounding = rounding;
        id
    }
}
