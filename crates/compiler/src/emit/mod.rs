//! The IR builder, extended with the sequences that stand for SPIR-V's operations and with structured control flow.
//!
//! Nothing here reads a module. The front end and the ray-tracing code both write their IR through an [`Emitter`].

/// Nests builder calls, which the borrow checker forbids: `ir!(b, fadd(x, fmul(y, z)))`.
/// Every argument of the form `name(...)` is a method of the builder too. Arguments are made from left to right.
macro_rules! ir {
    (@call $b:expr, $method:ident [$($done:ident)*]) => { $b.$method($($done),*) };
    (@call $b:expr, $method:ident [$($done:ident)*] $inner:ident($($args:tt)*) $(, $($rest:tt)*)?) => {{
        let argument = ir!($b, $inner($($args)*));
        ir!(@call $b, $method [$($done)* argument] $($($rest)*)?)
    }};
    (@call $b:expr, $method:ident [$($done:ident)*] $plain:expr $(, $($rest:tt)*)?) => {{
        let argument = $plain;
        ir!(@call $b, $method [$($done)* argument] $($($rest)*)?)
    }};
    ($b:expr, $method:ident($($args:tt)*)) => { ir!(@call $b, $method [] $($args)*) };
}

mod bits;
mod butterfly;
mod bytes;
mod dot;
mod float;
mod flow;
mod integer;
mod linear;
mod long;
mod matrix;
mod scalar;
mod sets;
mod wave;

pub use bytes::Leaf;
pub use flow::Variable;
pub use matrix::Matrix;
pub use scalar::{Num, Scalar};
pub use sets::SetChoice;
pub use wave::{Combine, Scan};

use crate::ir::{Builder, Local, Number, Op, Relation, Test, Value};
use neep_hw::Gpu;
use smallvec::SmallVec;
use std::ops::{Deref, DerefMut};

/// The scalars of one SPIR-V value. Up to a 4×4 matrix they stay on the stack.
pub type Values = SmallVec<[Value; 16]>;

/// A [`Builder`] that knows its target, and so which operations need a sequence.
pub struct Emitter {
    builder: Builder,
    pub gpu: &'static Gpu,
    /// The latest products of matrices, which a further one may associate differently.
    products: Vec<matrix::Product>,
    /// Locals that have a [`Self::companion`], each with it.
    companions: Vec<[Local; 2]>,
    /// A rewrite may then depend on what else the shader computes.
    pub writes_no_position: bool,
    /// The latest reflected vector, and the latest dot products of two normalised vectors.
    reflection: Option<linear::Reflection>,
    cosines: Vec<Value>,
    /// The latest result of [`Self::passes`], and its test.
    latest_vote: Option<(Value, Test)>,
}

impl Deref for Emitter {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Emitter {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

macro_rules! unary_operations {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(&mut self, x: Value) -> Value {
            self.unary(Op::$op, x)
        }
    )*};
}

macro_rules! binary_operations {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(&mut self, x: Value, y: Value) -> Value {
            self.binary(Op::$op, x, y)
        }
    )*};
}

macro_rules! comparisons {
    ($($name:ident: $number:ident $relation:ident),*) => {$(
        pub fn $name(&mut self, x: Value, y: Value) -> Value {
            self.compare(Number::$number, Relation::$relation, x, y)
        }
    )*};
}

impl Emitter {
    pub fn new(gpu: &'static Gpu, builder: Builder) -> Self {
        Self {
            builder,
            gpu,
            products: Vec::new(),
            companions: Vec::new(),
            writes_no_position: false,
            reflection: None,
            cosines: Vec::new(),
            latest_vote: None,
        }
    }

    pub fn into_builder(self) -> Builder {
        self.builder
    }

    /// The one further local that goes with `local`, and has `share` slots for each of its own.
    pub fn companion(&mut self, local: Local, share: u32) -> Local {
        if let Some(&[_, companion]) = self.companions.iter().find(|[owner, _]| *owner == local) {
            return companion;
        }
        let slots = self.local_size(local).saturating_mul(share);
        let companion = self.new_local(slots);
        self.companions.push([local, companion]);
        companion
    }

    unary_operations!(fabs: FAbs, fsat: FSat, floor: FFloor, trunc: FTrunc, round: FRoundEven, not: Not);
    unary_operations!(rcp: Rcp, rsq: Rsq, sqrt: Sqrt, exp2: Exp2, log2: Log2);
    binary_operations!(fmin: FMin, fmax: FMax, shl: Shl, shr: Shr, umin: UMin, smin: SMin, smax: SMax);
    comparisons!(flt: Float Lt, fge: Float Ge, feq: Float Eq, ult: Unsigned Lt, uge: Unsigned Ge);

    /// A float constant as wide as `x`.
    pub fn like(&mut self, x: Value, number: f32) -> Value {
        let width = self.width(x);
        self.float(width, number)
    }

    /// `x` times a constant.
    pub fn scale(&mut self, x: Value, factor: f32) -> Value {
        ir!(self, fmul(x, like(x, factor)))
    }

    /// `x` plus a constant.
    pub fn offset(&mut self, x: Value, term: f32) -> Value {
        ir!(self, fadd(x, like(x, term)))
    }

    /// Whether `x` has these bits.
    pub fn is(&mut self, x: Value, bits: u32) -> Value {
        ir!(self, equal(x, constant(self.width(x), bits)))
    }

    /// `count` bits of `x`, from bit `low` up.
    pub fn field(&mut self, x: Value, low: u32, count: u32) -> Value {
        ir!(self, and_imm(shr_imm(x, low), u32::MAX >> (32 - count)))
    }

    /// The choice that `index` names, or the first.
    pub fn pick(&mut self, index: Value, choices: &[Value]) -> Value {
        let mut picked = choices[0];
        for (at, &choice) in (1..).zip(&choices[1..]) {
            picked = ir!(self, select(is(index, at), choice, picked));
        }
        picked
    }

    /// Runs `body` with every float result kept to the bit.
    pub fn exactly<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.exact, true);
        let result = body(self);
        self.exact = outer;
        result
    }
}
