//! The state of a ray, as numbered words.

use crate::emit::Emitter;
use crate::ir::{Local, Value, Width};

// The ray, and then a hit. A query and a shader's view of its ray both start so.
pub const STRUCTURE: u32 = 0;
pub const FLAGS: u32 = 2;
pub const MASK: u32 = 3;
pub const ORIGIN: u32 = 4;
pub const T_MIN: u32 = 7;
pub const DIRECTION: u32 = 8;
/// The hit's distance, and so the end of the ray.
pub const T: u32 = 11;
/// The places of the hit's records, in the top-level and the bottom-level structure.
pub const INSTANCE: u32 = 12;
pub const PRIMITIVE: u32 = 13;
pub const HIT_KIND: u32 = 14;
/// A triangle's are its two barycentrics.
pub const ATTRIBUTES: u32 = 15;

/// The hit kind of a triangle's front. The back's is one more.
pub const FRONT_FACE: u32 = 0xfe;

/// The rest of a query, whose first hit is the committed one.
pub mod query {
    /// A [`Shape`](crate::bvh::Shape), or 0 if nothing is hit.
    pub const SHAPE: u32 = super::ATTRIBUTES + 2;
    /// What to add to a word of the committed hit to get the candidate's.
    pub const CANDIDATE: u32 = SHAPE + 1 - super::T;
    pub const IS_OPAQUE: u32 = SHAPE + CANDIDATE + 1;
    /// The next node, and the one to go on with after leaving the instance.
    pub const NEXT: u32 = IS_OPAQUE + 1;
    pub const NEXT_ABOVE: u32 = NEXT + 1;
    /// The structure that is being walked, and the ray in its space.
    pub const TREE: u32 = NEXT_ABOVE + 1;
    pub const LOCAL_ORIGIN: u32 = TREE + 2;
    pub const LOCAL_DIRECTION: u32 = LOCAL_ORIGIN + 3;
    pub const INSTANCE_FLAGS: u32 = LOCAL_DIRECTION + 3;
    pub const WORDS: u32 = INSTANCE_FLAGS + 1;
}

/// The rest of what a shader of a pipeline is given, each as an `Input::Ray`.
pub mod given {
    pub const ATTRIBUTE_WORDS: u32 = 8;
    /// The address of the data in the shader's record.
    pub const RECORD: u32 = super::ATTRIBUTES + ATTRIBUTE_WORDS;
    /// Where the payload or the callable data is in private memory.
    pub const PAYLOAD: u32 = RECORD + 2;
    /// A trace's record offset, record stride and miss index.
    pub const SELECTION: u32 = PAYLOAD + 1;
    pub const WORDS: u32 = SELECTION + 3;
    /// It never changes, and so is not among the words.
    pub const LAUNCH_ID: u32 = WORDS;
}

/// What an any-hit shader says of a hit.
pub enum Verdict {
    Ignore,
    Accept,
    Terminate,
}

/// The slots of a local from `offset` + `first` on.
#[derive(Clone, Copy)]
pub struct Words {
    pub local: Local,
    pub offset: Value,
    pub first: u32,
}

impl Emitter {
    pub fn new_words(&mut self, count: u32) -> Words {
        Words { local: self.new_local(count), offset: Value::ZERO, first: 0 }
    }

    pub fn read(&mut self, words: Words, word: u32) -> Value {
        ir!(self, load_indexed(words.local, iadd_imm(words.offset, words.first.wrapping_add(word)), Width::Full))
    }

    pub fn read_run<const N: usize>(&mut self, words: Words, first: u32) -> [Value; N] {
        std::array::from_fn(|index| self.read(words, first + index as u32))
    }

    pub fn write(&mut self, words: Words, first: u32, values: &[Value]) {
        for (word, &value) in (first..).zip(values) {
            ir!(self, store_indexed(words.local, iadd_imm(words.offset, words.first.wrapping_add(word)), value));
        }
    }
}
