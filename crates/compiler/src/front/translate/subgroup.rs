//! Subgroup operations. A subgroup is a wave.

use super::Translator;
use crate::emit::{Combine, Emitter, Num, Scalar, Scan, Values};
use crate::error::Result;
use crate::front::info::NARROW_WAVE;
use crate::front::reader::{Id, Instruction};
use crate::ir::{Number, Op as Ir, QuadDirection, Relation, Shuffle, Test, Value, Width};
use neep_hw::Stage;
use spirv::{GroupOperation, Op, Scope};

impl Translator<'_> {
    fn require_quad_ops(&self) -> Result<()> {
        if !self.b.gpu.has_fiber_ops {
            return Err(unsupported!("the {} has no quad operations", self.b.gpu.name));
        }
        Ok(())
    }

    /// The fiber's place in its wave. A workgroup fills its waves in order.
    pub fn fiber_id(&mut self) -> Value {
        let size = self.info.observe_subgroup_size();
        if self.info.stage() == Stage::Compute {
            let index = self.local_index();
            return self.b.and_imm(index, size - 1);
        }
        if self.b.gpu.has_fiber_ops {
            return self.b.apply(Ir::FiberId, Width::Full, 0, &[]);
        }
        let words = self.mask_words();
        self.b.elect_fiber_ids(words)
    }

    /// The words of a mask that may have an active fiber.
    fn mask_words(&mut self) -> usize {
        let fibers = match self.info.stage() {
            Stage::Compute => self.workgroup.invocations(),
            Stage::Fragment => u32::MAX,
            _ => NARROW_WAVE,
        };
        self.info.observe_subgroup_size().min(fibers).div_ceil(32) as usize
    }

    /// Defines the result from each component of the operand at word `at`.
    fn across(&mut self, inst: Instruction<'_>, at: usize, compute: &dyn Fn(&mut Emitter, Num) -> Num) -> Result<()> {
        let numbers = self.numbers(inst.word(at)?)?;
        let first = self.values.mark();
        for index in 0..numbers.count {
            let component = self.values.component(numbers, index);
            let result = compute(&mut self.b, component);
            // What comes from an inactive fiber is garbage.
            let low = self.b.clear_spare_bits(result.scalar, result.low);
            self.values.push_num(Num { low, ..result });
        }
        self.define_from(inst, first)
    }

    /// The words of a ballot that stand for fibers.
    fn ballot_operand(&mut self, inst: Instruction<'_>, at: usize) -> Result<Values> {
        let mut mask = self.words(inst.word(at)?, Number::Unsigned)?;
        ensure!(mask.len() == 4, "the operand is not a ballot");
        mask.truncate(self.info.observe_subgroup_size() as usize / 32);
        Ok(mask)
    }

    pub fn subgroup(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        ensure!(self.known(inst.word(3)?)? == Scope::Subgroup as u32, "the scope is not the subgroup");
        // Even a vote shows which fibers share a wave.
        self.info.observe_subgroup_size();
        self.b.exact = self.info.is_exact();
        match op {
            Op::GroupNonUniformElect
            | Op::GroupNonUniformAll
            | Op::GroupNonUniformAny
            | Op::GroupNonUniformAllEqual => self.vote(inst, op),
            Op::GroupNonUniformBallot => {
                let condition = self.boolean(inst.word(4)?)?;
                let mask = self.b.ballot(condition);
                self.define(inst, &mask)
            }
            Op::GroupNonUniformInverseBallot | Op::GroupNonUniformBallotBitExtract => {
                self.extract_from_ballot(inst, op)
            }
            Op::GroupNonUniformBallotBitCount => self.count_ballot(inst),
            Op::GroupNonUniformBallotFindLSB | Op::GroupNonUniformBallotFindMSB => {
                let mask = self.ballot_operand(inst, 4)?;
                let fiber = if op == Op::GroupNonUniformBallotFindMSB {
                    self.b.highest_fiber(&mask)
                } else {
                    self.b.lowest_fiber(&mask)
                };
                self.define(inst, &[fiber])
            }
            Op::GroupNonUniformBroadcastFirst => self.across(inst, 4, &Emitter::read_first),
            Op::GroupNonUniformBroadcast => {
                let own = self.fiber_id();
                let source = self.integer(inst.word(5)?, Number::Unsigned)?;
                self.across(inst, 4, &|b, x| b.read_fiber(x, own, source))
            }
            Op::GroupNonUniformShuffle
            | Op::GroupNonUniformShuffleXor
            | Op::GroupNonUniformShuffleUp
            | Op::GroupNonUniformShuffleDown => self.shuffle(inst, op),
            Op::GroupNonUniformRotateKHR => self.rotate(inst),
            Op::GroupNonUniformQuadBroadcast => {
                self.require_quad_ops()?;
                let source = self.integer(inst.word(5)?, Number::Unsigned)?;
                self.across(inst, 4, &|b, x| x.map(|part| b.binary(Ir::QuadBroadcast, part, source)))
            }
            Op::GroupNonUniformQuadSwap => {
                self.require_quad_ops()?;
                let direction = match self.known(inst.word(5)?)? {
                    0 => QuadDirection::Horizontal,
                    1 => QuadDirection::Vertical,
                    2 => QuadDirection::Diagonal,
                    _ => return Err(invalid!("the direction is unknown")),
                };
                self.across(inst, 4, &|b, x| x.map(|part| b.unary(Ir::QuadSwap(direction), part)))
            }
            _ => self.reduce(inst, op),
        }
    }

    fn vote(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let test = match op {
            Op::GroupNonUniformElect => Test::Elect,
            Op::GroupNonUniformAll => Test::All(self.boolean(inst.word(4)?)?),
            Op::GroupNonUniformAny => Test::Any(self.boolean(inst.word(4)?)?),
            _ => Test::All(self.equals_first_fiber(inst.word(4)?)?),
        };
        let result = self.b.passes(test);
        self.define(inst, &[result])
    }

    /// Whether this fiber has the same value of `id` as the first active one.
    fn equals_first_fiber(&mut self, id: Id) -> Result<Value> {
        let numbers = self.numbers(id)?;
        let number = if numbers.scalar.is_float() { Number::Float } else { Number::Unsigned };
        let mut is_same = Value::ONE;
        for index in 0..numbers.count {
            let own = self.values.component(numbers, index);
            let first = self.b.read_first(own);
            is_same = ir!(self.b, and(is_same, relate(number, Relation::Eq, own, first)));
        }
        Ok(is_same)
    }

    fn extract_from_ballot(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let mask = self.ballot_operand(inst, 4)?;
        let fiber = match op {
            Op::GroupNonUniformInverseBallot => self.fiber_id(),
            _ => self.integer(inst.word(5)?, Number::Unsigned)?,
        };
        let word = ir!(self.b, pick(shr_imm(fiber, u32::BITS.ilog2()), &mask));
        // The hardware takes the count of a shift modulo 32.
        let bit = ir!(self.b, and_imm(shr(word, fiber), 1));
        self.define(inst, &[bit])
    }

    fn count_ballot(&mut self, inst: Instruction<'_>) -> Result<()> {
        let mut mask = self.ballot_operand(inst, 5)?;
        let operation = GroupOperation::from_u32(inst.word(4)?);
        if operation != Some(GroupOperation::Reduce) {
            let counts_own = operation == Some(GroupOperation::InclusiveScan);
            let own = self.fiber_id();
            let counted = ir!(self.b, fibers_below(iadd_imm(own, counts_own.into())));
            for (word, counted) in mask.iter_mut().zip(counted) {
                *word = self.b.and(*word, counted);
            }
        }
        let mut count = Value::ZERO;
        for word in mask {
            count = ir!(self.b, iadd(count, count_bits(Num::word(word))));
        }
        self.define(inst, &[count])
    }

    fn shuffle(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let own = self.fiber_id();
        let operand = self.integer(inst.word(5)?, Number::Unsigned)?;
        let (mode, operand) = match op {
            Op::GroupNonUniformShuffle if self.b.is_uniform(operand) => {
                return self.across(inst, 4, &|b, x| b.read_fiber(x, own, operand));
            }
            // The hardware has only relative shuffles.
            Op::GroupNonUniformShuffle => (Shuffle::Xor, self.b.xor(operand, own)),
            Op::GroupNonUniformShuffleXor => (Shuffle::Xor, operand),
            Op::GroupNonUniformShuffleUp => (Shuffle::Up, operand),
            _ => (Shuffle::Down, operand),
        };
        self.across(inst, 4, &|b, x| b.shuffle(mode, x, operand))
    }

    fn rotate(&mut self, inst: Instruction<'_>) -> Result<()> {
        let wave = self.info.observe_subgroup_size();
        let cluster = inst.optional(6).map_or(Ok(wave), |id| self.known(id))?.min(wave);
        ensure!(cluster.is_power_of_two(), "the cluster size {cluster} is not a power of two");
        let delta = self.integer(inst.word(5)?, Number::Unsigned)?;
        let own = self.fiber_id();
        self.across(inst, 4, &|b, x| b.rotate(x, own, delta, cluster))
    }

    /// The operation of a reduction or a scan, and its identity.
    fn combiner(&mut self, op: Op, scalar: Scalar) -> Result<Combine> {
        let mut float = |number: f32| {
            let constant = self.b.float(scalar.width(), number);
            u64::from(self.b.as_constant(constant).unwrap_or(0))
        };
        let (op, identity) = match op {
            Op::GroupNonUniformIAdd => (Ir::IAdd, 0),
            Op::GroupNonUniformIMul => (Ir::IMul, 1),
            Op::GroupNonUniformSMin => (Ir::SMin, scalar.mask() >> 1),
            Op::GroupNonUniformSMax => (Ir::SMax, !(scalar.mask() >> 1)),
            Op::GroupNonUniformUMin => (Ir::UMin, u64::MAX),
            Op::GroupNonUniformUMax => (Ir::UMax, 0),
            Op::GroupNonUniformFAdd => (Ir::FAdd, 0),
            Op::GroupNonUniformFMul => (Ir::FMul, float(1.0)),
            Op::GroupNonUniformFMin => (Ir::FMin, float(f32::INFINITY)),
            Op::GroupNonUniformFMax => (Ir::FMax, float(f32::NEG_INFINITY)),
            Op::GroupNonUniformBitwiseAnd => (Ir::And, u64::MAX),
            Op::GroupNonUniformLogicalAnd => (Ir::And, 1),
            Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => (Ir::Or, 0),
            _ => (Ir::Xor, 0),
        };
        let takes_floats = matches!(op, Ir::FAdd | Ir::FMul | Ir::FMin | Ir::FMax);
        ensure!(scalar.is_float() == takes_floats, "the operand does not suit the operation");
        ensure!(scalar != Scalar::Bool || identity <= 1, "the operand does not suit the operation");
        Ok(Combine { op, identity: self.b.num(scalar, identity) })
    }

    fn reduce(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let scalar = self.numbers(inst.word(5)?)?.scalar;
        let combine = self.combiner(op, scalar)?;
        let size = match GroupOperation::from_u32(inst.word(4)?) {
            Some(GroupOperation::InclusiveScan) => return self.scan(inst, combine, |scan| scan.inclusive),
            Some(GroupOperation::ExclusiveScan) => return self.scan(inst, combine, |scan| scan.exclusive),
            Some(GroupOperation::Reduce) => self.info.observe_subgroup_size(),
            Some(GroupOperation::ClusteredReduce) => self.known(inst.word(6)?)?,
            _ => return Err(unsupported!("this group operation")),
        };
        ensure!(size.is_power_of_two(), "the cluster size {size} is not a power of two");
        let words = self.mask_words();
        let is_whole_wave = size as usize >= 32 * words;
        let own = self.fiber_id();
        let general = |b: &mut Emitter, x: Num| match size {
            1 => x,
            _ if is_whole_wave => b.reduce(combine, x, own, words),
            _ => b.reduce_clusters(combine, x, own, words, size),
        };
        let Some(run) = self.full_run(size) else { return self.across(inst, 5, &general) };
        let direct = |b: &mut Emitter, x: Num| {
            let result = b.reduce_by_butterfly(combine.op, x, run);
            // The fibers may disagree on the sign of a zero.
            if is_whole_wave { b.read_first(result) } else { result }
        };
        self.across(inst, 5, &|b, x| b.if_all_active(x, &direct, &general))
    }

    fn scan(&mut self, inst: Instruction<'_>, combine: Combine, choose: fn(Scan) -> Num) -> Result<()> {
        let general = |b: &mut Emitter, x: Num| choose(b.scan(combine, x));
        let Some(run) = self.full_run(u32::MAX) else { return self.across(inst, 5, &general) };
        let own = self.fiber_id();
        let direct = |b: &mut Emitter, x: Num| choose(b.scan_by_doubling(combine, x, own, run));
        self.across(inst, 5, &|b, x| b.if_all_active(x, &direct, &general))
    }

    /// The fibers in each aligned run of at most `size`, if every wave starts with whole runs, and can shuffle them.
    fn full_run(&mut self, size: u32) -> Option<u32> {
        let has_workgroup = self.info.stage() == Stage::Compute && self.info.ray_stage().is_none();
        if !has_workgroup || !self.b.gpu.has_fiber_ops {
            return None;
        }
        let invocations = self.workgroup.invocations();
        let run = size.min(self.info.observe_subgroup_size()).min(invocations);
        (run.is_power_of_two() && invocations.is_multiple_of(run)).then_some(run)
    }
}
