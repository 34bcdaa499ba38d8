//! Builds machine IR by hand, for unit tests.

use super::{Class, Effects, Exit, InstId, Mir, Phi, Ref, Reg, Test};
use neep_hw::gpu::A660;
use neep_isa::{Instruction, Opcode, Operand};

/// Appends to one block at a time, at first [`Mir::MAIN`]. Each block jumps to the next unless it is told otherwise.
pub struct Builder {
    pub mir: Mir,
    pub block: usize,
}

impl Builder {
    pub fn new(blocks: usize) -> Self {
        let mut mir = Mir::new(&A660, blocks, 0);
        let inputs = mir.add_inputs(&[]);
        mir.blocks[Mir::INPUTS].insts.push(inputs);
        mir.blocks[Mir::INPUTS].exit = Exit::Jump(Mir::MAIN as u32);
        for block in Mir::MAIN..Mir::MAIN + blocks {
            mir.blocks[block].exit = Exit::Jump(block as u32 + 1);
        }
        Self { mir, block: Mir::MAIN }
    }

    fn push(&mut self, opcode: Opcode, defs: &[Ref], sources: &[Reg], effects: Effects) -> InstId {
        let uses: Vec<_> = sources.iter().enumerate().map(|(index, &reg)| Ref::src(reg, index)).collect();
        let code = Instruction::with_operands(opcode, Operand::full(0), &vec![Operand::full(0); sources.len()]);
        let id = self.mir.add(code, defs, &uses, 0);
        self.mir[id].effects = effects;
        self.mir.blocks[self.block].insts.push(id);
        id
    }

    /// An ALU result of up to three sources.
    pub fn compute(&mut self, sources: &[Reg]) -> Reg {
        let dst = self.mir.new_reg(Class::Full);
        self.push(Opcode::AddU, &[Ref::dst(dst)], sources, Effects::NONE);
        dst
    }

    /// Sets the predicate that [`Self::branch`] reads.
    pub fn test(&mut self) -> InstId {
        self.push(Opcode::CmpsS, &[Ref::dst(Reg::BRANCH[0])], &[], Effects::NONE)
    }

    pub fn special_function(&mut self, operand: Reg) -> Reg {
        let dst = self.mir.new_reg(Class::Full);
        self.push(Opcode::Rcp, &[Ref::dst(dst)], &[operand], Effects::NONE);
        dst
    }

    pub fn load(&mut self, address: Reg) -> Reg {
        let dst = self.mir.new_reg(Class::Full);
        self.push(Opcode::Ldg, &[Ref::dst(dst)], &[address], Effects::read(0));
        dst
    }

    pub fn store(&mut self, value: Reg) -> InstId {
        self.push(Opcode::Stg, &[], &[value], Effects::write(0))
    }

    pub fn phi(&mut self) -> Reg {
        let dst = self.mir.new_reg(Class::Full);
        self.mir.blocks[self.block].phis.push(Phi { dst, args: Default::default() });
        dst
    }

    /// Gives `phi` its value on the edge from the current block.
    pub fn pass(&mut self, phi: Reg, arg: Reg) {
        self.pass_from(self.block, phi, arg);
    }

    pub fn pass_from(&mut self, block: usize, phi: Reg, arg: Reg) {
        let mut phis = self.mir.blocks.iter_mut().flat_map(|block| &mut block.phis);
        let args = &mut phis.find(|other| other.dst == phi).unwrap().args;
        args.push((block as u32, arg));
        args.sort_by_key(|&(from, _)| std::cmp::Reverse(from));
    }

    pub fn jump(&mut self, target: u32) {
        self.mir.blocks[self.block].exit = Exit::Jump(target);
    }

    pub fn branch(&mut self, targets: [u32; 2], is_divergent: bool) {
        let test = Test::Predicate(super::PredicateTest::new(Opcode::Br, [false; 2]));
        self.mir.blocks[self.block].exit = Exit::Branch { test, targets, is_divergent };
    }

    pub fn finish(mut self) -> Mir {
        self.mir.find_predecessors();
        self.mir
    }
}

/// A loop in block 3 that swaps two phis, and also reads a value from before it.
pub struct SwappingLoop {
    pub mir: Mir,
    pub invariant: Reg,
    pub initial: [Reg; 2],
    pub phis: [Reg; 2],
}

impl SwappingLoop {
    pub fn new() -> Self {
        let mut builder = Builder::new(3);
        let invariant = builder.compute(&[]);
        let initial = [builder.compute(&[]), builder.compute(&[])];
        builder.block = 3;
        let phis = [builder.phi(), builder.phi()];
        for side in 0..2 {
            builder.pass_from(2, phis[side], initial[side]);
            builder.pass(phis[side], phis[1 - side]);
        }
        builder.store(invariant);
        builder.store(phis[0]);
        builder.branch([3, 4], true);
        builder.block = 4;
        builder.store(phis[1]);
        Self { mir: builder.finish(), invariant, initial, phis }
    }
}
