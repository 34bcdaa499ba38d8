//! Runs a function for a single fiber, for the `run` lines of file tests.
//!
//! Memory that nothing has written holds its own byte address, so a load shows where it went.

use crate::ir::{Block, Function, Memory, Op, Space, Terminator, Value, evaluate};
use crate::shader::Parameter;
use std::collections::HashMap;

/// A function that runs more blocks than this is taken to hang.
const MAX_BLOCKS: u32 = 100_000;

/// The bits of the outputs, or `None` if the fiber was discarded.
pub fn interpret(function: &Function, inputs: &[(Op, u32)]) -> Result<Option<Vec<u32>>, String> {
    let start_value = |value: Value| {
        let given = inputs.iter().find(|&&(op, _)| op == function[value].op);
        given.map_or(function.constant(value).unwrap_or(0), |&(_, bits)| bits)
    };
    let mut fiber = Fiber {
        function,
        values: function.values().map(start_value).collect(),
        slots: HashMap::new(),
        memory: HashMap::new(),
        is_demoted: false,
    };
    let mut block = Block::ENTRY;
    for _ in 0..MAX_BLOCKS {
        fiber.run_block(block)?;
        let next = match function[block].terminator {
            Terminator::Jump(target) => target,
            Terminator::Branch(test, [taken, other]) => {
                if test.value().is_none_or(|condition| fiber.get(condition) != 0) { taken } else { other }
            }
            Terminator::Discard => return Ok(None),
            Terminator::Return if fiber.is_demoted => return Ok(None),
            Terminator::Return => return Ok(Some(function.outputs.iter().map(|&(_, it)| fiber.get(it)).collect())),
        };
        fiber.cross_edge(block, next);
        block = next;
    }
    Err("the function does not end".to_owned())
}

#[derive(PartialEq, Eq, Hash)]
struct Location {
    space: Space,
    set: u8,
    base: Vec<u32>,
    byte: u32,
}

struct Fiber<'a> {
    function: &'a Function,
    values: Vec<u32>,
    slots: HashMap<u32, u32>,
    memory: HashMap<Location, u32>,
    is_demoted: bool,
}

impl Fiber<'_> {
    fn get(&self, value: Value) -> u32 {
        self.values[value.index()]
    }

    /// All phis read their arguments before any is written.
    fn cross_edge(&mut self, from: Block, to: Block) {
        let edge = self.function.edge_index(from, to);
        let moves: Vec<_> = self.function.phis(to).map(|phi| (phi, self.get(self.function.args(phi)[edge]))).collect();
        for (phi, bits) in moves {
            self.values[phi.index()] = bits;
        }
    }

    fn run_block(&mut self, block: Block) -> Result<(), String> {
        for value in self.function[block].values() {
            let inst = self.function[value];
            if !inst.op.is_floating() && inst.op != Op::Phi {
                self.values[value.index()] = self.execute(value)? & inst.width.mask();
            }
            if self.get(value) & !inst.bits != 0 {
                return Err(format!("a result of {:?} has bits that are known to be clear", inst.op));
            }
        }
        Ok(())
    }

    fn execute(&mut self, value: Value) -> Result<u32, String> {
        let inst = self.function[value];
        let args: Vec<u32> = self.function.args(value).iter().map(|&arg| self.get(arg)).collect();
        let indexed_slot = || self.function.locals[inst.imm as usize].start.wrapping_add(args[0]);
        match inst.op {
            Op::LoadLocal => return Ok(self.slots.get(&inst.imm).copied().unwrap_or(0)),
            Op::LoadIndexed => return Ok(self.slots.get(&indexed_slot()).copied().unwrap_or(0)),
            Op::LoadTable => {
                return Ok(self.function.tables[inst.imm as usize].get(args[0] as usize).copied().unwrap_or(0));
            }
            Op::Load(memory) if matches!(self.function[inst.arg(0)].op, Op::Parameter(Parameter::DataAddress(_))) => {
                let word = self.function.data.get(locate(memory, inst.imm, &args).byte as usize / 4);
                return word.copied().ok_or_else(|| "a load lies outside the data".to_owned());
            }
            Op::Load(memory) => {
                let location = locate(memory, inst.imm, &args);
                return Ok(self.memory.get(&location).copied().unwrap_or(location.byte));
            }
            Op::ReadFirst | Op::ReadFiber | Op::QuadSwap(_) | Op::QuadBroadcast => return Ok(args[0]),
            Op::StoreLocal => _ = self.slots.insert(inst.imm, args[0]),
            Op::StoreIndexed => _ = self.slots.insert(indexed_slot(), args[1]),
            Op::Store(memory) => _ = self.memory.insert(locate(memory, inst.imm, &args), args[memory.base_len() + 1]),
            Op::Demote => self.is_demoted |= args[0] != 0,
            Op::Barrier { .. } | Op::Fence(_) => {}
            op => {
                let operands = std::array::from_fn(|index| args.get(index).copied().unwrap_or(0));
                let result = evaluate(op, inst.width, self.function[inst.arg(0)].width, operands);
                return result.ok_or_else(|| format!("a `run` line cannot evaluate {op:?}"));
            }
        }
        Ok(0)
    }
}

fn locate(memory: Memory, constant: u32, args: &[u32]) -> Location {
    let (base, rest) = args.split_at(memory.base_len());
    let byte = (rest[0] << memory.shift).wrapping_add(constant);
    Location { space: memory.space, set: memory.set, base: base.to_vec(), byte }
}
