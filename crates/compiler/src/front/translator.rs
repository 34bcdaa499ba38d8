//! The state of one stage's translation, and what each id stands for.

use super::emit::{Emitter, Num, Values};
use super::entry::{Entry, Modes};
use super::image::Texel;
use super::io::Io;
use super::limits;
use super::lines::Lines;
use super::module::Module;
use super::pointer::Pointer;
use super::ray_stage::RayState;
use super::reader::{Id, Instruction};
use super::types::{Scalar, TypeId, Types};
use crate::error::Result;
use crate::ir::{Number, Value};
use crate::layout::Layout;
use crate::request::{Options, Source};
use neep_hw::Stage;
use smallvec::SmallVec;
use spirv::Decoration;
use std::ops::Range;

#[derive(Clone, Copy, Default)]
pub enum Meaning {
    #[default]
    Unknown,
    Type,
    /// The first of its scalars in [`Translator::pool`].
    Values(u32),
    /// An index into [`Translator::pointers`].
    Pointer(u32),
}

/// What an id stands for. Inlining a function again overwrites the definitions of its ids.
#[derive(Clone, Copy, Default)]
pub struct Definition {
    pub ty: TypeId,
    pub meaning: Meaning,
}

/// A value of any type, as a run of the pool.
#[derive(Clone, Copy)]
pub struct Operand {
    pub ty: TypeId,
    pub first: u32,
    pub len: u32,
}

impl Operand {
    pub fn range(self) -> Range<usize> {
        self.first as usize..(self.first + self.len) as usize
    }
}

/// A scalar, vector or matrix.
#[derive(Clone, Copy)]
pub struct Numbers {
    pub scalar: Scalar,
    pub first: u32,
    pub count: u32,
}

pub struct Translator<'a> {
    pub module: &'a Module<'a>,
    pub source: &'a Source<'a>,
    pub layout: &'a Layout,
    pub options: &'a Options,
    pub entry: Entry<'a>,
    pub modes: Modes,
    pub stage: Stage,
    pub b: Emitter,
    pub types: Types,
    pub definitions: Vec<Definition>,
    /// The scalars of every value. Parts and copies of a value share its run.
    pub pool: Vec<Value>,
    pub pointers: Vec<Pointer>,
    pub texels: Vec<Texel>,
    /// Each function's blocks in structured order, once it has been called.
    pub orders: Vec<Range<u32>>,
    pub ordered_blocks: Vec<u32>,
    /// The functions that are being inlined, outermost first.
    pub calls: SmallVec<[usize; 8]>,
    /// The position of the merge block of each construct that is open, in these functions.
    pub constructs: SmallVec<[u32; 16]>,
    /// The global variables that have initialisers.
    pub initialized: Vec<Instruction<'a>>,
    /// The set, the binding and the id of each storage buffer and storage image that is not read-only.
    pub writable_bindings: Vec<(u32, u32, Id)>,
    pub io: Io,
    pub rays: RayState,
    pub lines: Option<Box<Lines>>,
    /// The id of GLSL.std.450, once it has been used.
    pub glsl: Option<Id>,
    pub local_size: [u32; 3],
    pub shared_bytes: u32,
    /// Workgroup variables are blocks, which overlay one another.
    pub shared_is_laid_out: bool,
    pub uses_subgroups: bool,
    /// No instruction's result may change by a bit.
    pub is_exact: bool,
    /// The steps taken that left nothing in the pool.
    pub work: u64,
}

impl<'a> Translator<'a> {
    pub fn new(
        module: &'a Module<'a>,
        source: &'a Source<'a>,
        layout: &'a Layout,
        options: &'a Options,
    ) -> Result<Self> {
        let entry = Entry::find(module, source)?;
        let modes = Modes::of(module, &entry)?;
        let size = module.words.len().min(1 << 18);
        let mut b = Emitter::new(options.gpu, 32 + size / 3);
        b.exact =
            modes.preserves_specials || (source.stage < Stage::Fragment && module.mentions(Decoration::Invariant));
        Ok(Self {
            module,
            source,
            layout,
            options,
            entry,
            modes,
            stage: source.stage,
            is_exact: b.exact,
            b,
            types: Types::new(),
            definitions: vec![Definition::default(); module.bound()],
            pool: Vec::with_capacity(32 + size / 2),
            pointers: Vec::with_capacity(8 + size / 24),
            texels: Vec::new(),
            orders: Vec::new(),
            ordered_blocks: Vec::new(),
            calls: SmallVec::new(),
            constructs: SmallVec::new(),
            initialized: Vec::new(),
            writable_bindings: Vec::new(),
            io: Io::default(),
            rays: RayState::default(),
            lines: options.capture_ir.then(|| Box::new(Lines::new(module))),
            glsl: None,
            local_size: [1; 3],
            shared_bytes: 0,
            shared_is_laid_out: false,
            uses_subgroups: false,
            work: 0,
        })
    }

    /// Counts `steps` against the limits on size, and reports any misuse of the builder.
    #[inline]
    pub fn spend(&mut self, steps: u32) -> Result<()> {
        self.work += u64::from(steps);
        if self.work + self.pool.len() as u64 > limits::WORK || self.b.size() > limits::INSTRUCTIONS {
            return Err(over_limit!(
                "after inlining, the shader passes {} instructions or {} steps of translation",
                limits::INSTRUCTIONS,
                limits::WORK
            ));
        }
        self.b.failure().map_or(Ok(()), |why| Err(invalid!("{why}")))
    }

    /// Pays for one walk over a value of the type, and gives its scalars.
    #[inline]
    pub fn spend_on(&mut self, ty: TypeId) -> Result<u32> {
        let (scalars, weight) = (self.types[ty].scalars, self.types[ty].weight);
        if scalars > limits::OBJECT_SCALARS {
            return Err(over_limit!("type %{} has more than {} scalars", self.types[ty].id, limits::OBJECT_SCALARS));
        }
        if weight > 32 {
            self.spend(weight)?;
        }
        Ok(scalars)
    }

    #[inline]
    pub fn ty(&self, id: Id) -> Result<TypeId> {
        type_in(&self.definitions, id)
    }

    #[inline]
    pub fn result_type(&self, inst: Instruction<'_>) -> Result<TypeId> {
        self.ty(inst.word(1)?)
    }

    /// What the result is made of, and how many components it has.
    #[inline]
    pub fn result_shape(&self, inst: Instruction<'_>) -> Result<(Scalar, u32)> {
        let ty = &self.types[self.result_type(inst)?];
        Ok((ty.scalar.ok_or_else(|| invalid!("the result is not a scalar, vector or matrix"))?, ty.components()))
    }

    /// The definition of a value or a pointer. Global variables get theirs when they are first used.
    #[inline]
    pub fn definition(&mut self, id: Id) -> Result<Definition> {
        match self.definitions.get(id as usize) {
            Some(&found @ Definition { meaning: Meaning::Values(_) | Meaning::Pointer(_), .. }) => Ok(found),
            _ => self.define_global(id),
        }
    }

    #[inline]
    pub fn set_definition(&mut self, id: Id, ty: TypeId, meaning: Meaning) -> Result<()> {
        let place = self.definitions.get_mut(id as usize).ok_or_else(|| invalid!("%{id} is outside the id bound"))?;
        *place = Definition { ty, meaning };
        Ok(())
    }

    /// Defines the result as everything in the pool from `first` on.
    #[inline]
    pub fn define_from(&mut self, inst: Instruction<'_>, first: usize) -> Result<()> {
        let ty = self.result_type(inst)?;
        ensure!(
            self.pool.len() - first == self.types[ty].scalars as usize,
            "the result type does not suit the operands"
        );
        self.set_definition(inst.word(2)?, ty, Meaning::Values(first as u32))
    }

    #[inline]
    pub fn define(&mut self, inst: Instruction<'_>, values: &[Value]) -> Result<()> {
        self.pool.extend_from_slice(values);
        self.define_from(inst, self.pool.len() - values.len())
    }

    #[inline]
    pub fn operand(&mut self, id: Id) -> Result<Operand> {
        let Definition { ty, meaning } = self.definition(id)?;
        let first = if let Meaning::Values(first) = meaning { first } else { self.spell_pointer(id, ty)? };
        Ok(Operand { ty, first, len: self.types[ty].scalars })
    }

    /// An operand that must have the type `ty`, give or take decorations.
    #[inline]
    pub fn operand_of(&mut self, id: Id, ty: TypeId) -> Result<Operand> {
        let operand = self.operand(id)?;
        self.require_type(id, operand.ty, ty)?;
        Ok(operand)
    }

    #[inline]
    pub fn require_type(&mut self, id: Id, found: TypeId, wanted: TypeId) -> Result<()> {
        if found != wanted {
            self.spend(self.types[wanted].weight.min(self.types[found].weight))?;
            let (found_id, wanted_id) = (self.types[found].id, self.types[wanted].id);
            ensure!(self.types.match_logically(found, wanted), "%{id} has type %{found_id}, and not %{wanted_id}");
        }
        Ok(())
    }

    #[inline]
    pub fn numbers(&mut self, id: Id) -> Result<Numbers> {
        let operand = self.operand(id)?;
        let ty = &self.types[operand.ty];
        let scalar = ty.scalar.ok_or_else(|| invalid!("%{id} is not a scalar, vector or matrix"))?;
        Ok(Numbers { scalar, first: operand.first, count: ty.components() })
    }

    #[inline]
    pub fn component(&self, numbers: Numbers, index: u32) -> Num {
        if numbers.scalar == Scalar::Int64 {
            let at = (numbers.first + 2 * index) as usize;
            return Num::long(self.pool[at], self.pool[at + 1]);
        }
        Num::new(numbers.scalar, self.pool[(numbers.first + index) as usize])
    }

    #[inline]
    pub fn push(&mut self, x: Num) {
        self.pool.push(x.low);
        if x.is_long() {
            self.pool.push(x.high);
        }
    }

    /// The components of an operand that must be made of floats.
    pub fn floats(&mut self, id: Id) -> Result<Values> {
        let numbers = self.numbers(id)?;
        ensure!(numbers.scalar.is_float(), "%{id} is not made of floats");
        Ok(Values::from_slice(&self.pool[numbers.first as usize..][..numbers.count as usize]))
    }

    /// The components of an operand as 32-bit floats or integers.
    pub fn words(&mut self, id: Id, number: Number) -> Result<Values> {
        let numbers = self.numbers(id)?;
        let is_float = number == Number::Float;
        ensure!(
            numbers.scalar.is_float() == is_float,
            "%{id} is not made of {}",
            if is_float { "floats" } else { "integers" }
        );
        let widen = |index: u32| {
            let x = self.component(numbers, index);
            match x.scalar {
                Scalar::Float32 | Scalar::Int32 | Scalar::Bool => x.low,
                Scalar::Float16 => self.b.resize(x.low, number, crate::ir::Width::Full),
                _ => self.b.word_of(x, number),
            }
        };
        Ok((0..numbers.count).map(widen).collect())
    }

    #[inline]
    pub fn scalar(&mut self, id: Id) -> Result<Num> {
        let numbers = self.numbers(id)?;
        ensure!(numbers.count == 1, "%{id} is not a scalar");
        Ok(self.component(numbers, 0))
    }

    /// An integer scalar as 32 bits.
    #[inline]
    pub fn integer(&mut self, id: Id, number: Number) -> Result<Value> {
        let x = self.scalar(id)?;
        ensure!(x.scalar.is_integer(), "%{id} is not an integer");
        Ok(self.b.word_of(x, number))
    }

    #[inline]
    pub fn boolean(&mut self, id: Id) -> Result<Value> {
        let x = self.scalar(id)?;
        ensure!(x.scalar == Scalar::Bool, "%{id} is not a boolean");
        Ok(x.low)
    }

    /// An integer that is known after specialisation. It saturates at 32 bits.
    pub fn known(&mut self, id: Id) -> Result<u32> {
        let x = self.scalar(id)?;
        let bits = self.b.as_bits(x).filter(|_| x.scalar.is_integer());
        Ok(bits.ok_or_else(|| invalid!("%{id} is not a constant integer"))?.min(u32::MAX.into()) as u32)
    }

    pub fn require_stage(&self, stage: Stage) -> Result<()> {
        ensure!(
            self.stage == stage && self.source.ray_stage.is_none(),
            "only a {} may do this, and not a {}",
            stage.name(),
            self.source.stage_name()
        );
        Ok(())
    }
}

#[inline]
pub fn type_in(definitions: &[Definition], id: Id) -> Result<TypeId> {
    match definitions.get(id as usize) {
        Some(&Definition { ty, meaning: Meaning::Type }) => Ok(ty),
        _ => Err(invalid!("%{id} is not a type")),
    }
}
