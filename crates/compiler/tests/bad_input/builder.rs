//! Writes modules word by word, including those that no assembler would.

use neep_compiler::{Error, ErrorKind, Options, Shader, Source, compile, infer_layout};
use neep_hw::Stage;
use neep_hw::gpu::A660;
use spirv::{BuiltIn, Decoration, Op, StorageClass};

pub const VOID: u32 = 1;
pub const PROCEDURE: u32 = 2;
pub const BOOL: u32 = 3;
pub const UINT: u32 = 4;
pub const ZERO: u32 = 5;
pub const MAIN: u32 = 6;
/// Pointers to the fiber's index, and to a word of shared memory.
pub const INDEX: u32 = 7;
pub const SHARED: u32 = 8;

/// A compute shader, whose declarations and functions are still to come.
pub struct Module {
    pub words: Vec<u32>,
}

impl Module {
    pub fn new() -> Self {
        let mut module = Self { words: vec![spirv::MAGIC_NUMBER, 0x1_0300, 0, 16, 0] };
        let (input, workgroup) = (StorageClass::Input as u32, StorageClass::Workgroup as u32);
        module.add(Op::Capability, &[1]);
        module.add(Op::MemoryModel, &[0, 1]);
        module.add(Op::EntryPoint, &[5, MAIN, u32::from_le_bytes(*b"main"), 0, INDEX]);
        module.add(Op::ExecutionMode, &[MAIN, 17, 64, 1, 1]);
        module.add(Op::Decorate, &[INDEX, Decoration::BuiltIn as u32, BuiltIn::LocalInvocationIndex as u32]);
        module.add(Op::TypeVoid, &[VOID]);
        module.add(Op::TypeFunction, &[PROCEDURE, VOID]);
        module.add(Op::TypeBool, &[BOOL]);
        module.add(Op::TypeInt, &[UINT, 32, 0]);
        module.add(Op::Constant, &[UINT, ZERO, 0]);
        for (variable, class) in [(INDEX, input), (SHARED, workgroup)] {
            let pointer = module.ty(Op::TypePointer, &[class, UINT]);
            module.add(Op::Variable, &[pointer, variable, class]);
        }
        module
    }

    pub fn id(&mut self) -> u32 {
        self.words[3] += 1;
        self.words[3] - 1
    }

    pub fn add(&mut self, op: Op, operands: &[u32]) {
        self.words.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.words.extend(operands);
    }

    pub fn ty(&mut self, op: Op, operands: &[u32]) -> u32 {
        let id = self.id();
        self.add(op, &[&[id], operands].concat());
        id
    }

    pub fn value(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.add(op, &[&[ty, id], operands].concat());
        id
    }

    pub fn array(&mut self, element: u32, length: u32) -> u32 {
        let length = self.value(Op::Constant, UINT, &[length]);
        self.ty(Op::TypeArray, &[element, length])
    }

    pub fn variable(&mut self, class: StorageClass, ty: u32) -> u32 {
        let pointer = self.ty(Op::TypePointer, &[class as u32, ty]);
        self.value(Op::Variable, pointer, &[class as u32])
    }

    pub fn function(&mut self, id: u32, body: impl FnOnce(&mut Self)) {
        self.add(Op::Function, &[VOID, id, 0, PROCEDURE]);
        self.ty(Op::Label, &[]);
        body(self);
        self.add(Op::Return, &[]);
        self.add(Op::FunctionEnd, &[]);
    }

    /// Makes the entry point.
    pub fn main(mut self, body: impl FnOnce(&mut Self)) -> Vec<u32> {
        self.function(MAIN, body);
        self.words
    }

    /// Adds the fiber's index to the shared word, which nothing can fold away.
    pub fn work(&mut self) -> u32 {
        let [old, index] = [SHARED, INDEX].map(|pointer| self.value(Op::Load, UINT, &[pointer]));
        let sum = self.value(Op::IAdd, UINT, &[old, index]);
        self.add(Op::Store, &[SHARED, sum]);
        sum
    }

    pub fn condition(&mut self) -> u32 {
        let sum = self.work();
        self.value(Op::INotEqual, BOOL, &[sum, ZERO])
    }
}

pub fn try_compile(words: &[u32]) -> Result<Vec<Shader>, Error> {
    compile(&[Source::new(Stage::Compute, words, "main")], &infer_layout(&[words])?, &Options::new(&A660))
}

#[track_caller]
pub fn assert_refused(words: &[u32], kind: ErrorKind, phrases: &[&str]) {
    let Err(error) = try_compile(words) else { panic!("the module compiled") };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(phrases.iter().all(|phrase| error.to_string().contains(phrase)), "{error}");
}

/// A shader whose variables are each written under an `if` of their own, and all read at the end.
pub fn conditional_variables(count: u32) -> Vec<u32> {
    let mut module = Module::new();
    let class = StorageClass::Function as u32;
    let pointer = module.ty(Op::TypePointer, &[class, UINT]);
    module.main(|module| {
        let variables: Vec<u32> = (0..count).map(|_| module.value(Op::Variable, pointer, &[class, ZERO])).collect();
        for &variable in &variables {
            let (condition, arm, merge) = (module.condition(), module.id(), module.id());
            module.add(Op::SelectionMerge, &[merge, 0]);
            module.add(Op::BranchConditional, &[condition, arm, merge]);
            module.add(Op::Label, &[arm]);
            let value = module.work();
            module.add(Op::Store, &[variable, value]);
            module.add(Op::Branch, &[merge]);
            module.add(Op::Label, &[merge]);
        }
        let total = variables.iter().fold(ZERO, |total, &variable| {
            let value = module.value(Op::Load, UINT, &[variable]);
            module.value(Op::BitwiseXor, UINT, &[total, value])
        });
        module.add(Op::Store, &[SHARED, total]);
    })
}
