//! Makes the binning shader by leaving out of the finished vertex shader what no position needs.
//!
//! The instructions that stay keep their order, registers and consts, so nothing is selected, scheduled or allocated
//! again. This is done only for straight code. Whether the result is good enough is for the caller to say.

use super::mir::{Exit, InstId, Mir, Ref, Role, component_mask, vectors};
use super::select::Ports;
use crate::varyings::places_primitive;
use neep_isa::{Instruction, Opcode, Operand, OperandKind};
use std::ops::Range;

/// Whether [`prune`] can work on the shader.
pub fn can_prune(mir: &Mir) -> bool {
    // Only the block that ends the program follows.
    mir.blocks.len() == Mir::MAIN + 2
}

/// `copied` are the const slots that `ldc.k` writes.
pub fn prune(mir: &mut Mir, ports: &mut Ports, copied: Range<usize>, const_slots: usize) {
    drop_varyings(mir, ports);
    let mut needs =
        Needs { regs: vec![false; mir.reg_count()], consts: vec![false; const_slots], copied, copies: false };
    for block in [Mir::MAIN, Mir::PREAMBLE] {
        let mut insts = std::mem::take(&mut mir.blocks[block].insts);
        insts.reverse();
        insts.retain(|&id| needs.take(mir, id));
        insts.reverse();
        mir.blocks[block].insts = insts;
    }
    drop_unread_inputs(mir, ports, &needs.regs);
    if mir.blocks[Mir::PREAMBLE].insts.is_empty() {
        drop_preamble(mir);
    }
}

/// What the instructions that stay have read, on a walk from the last one.
struct Needs {
    regs: Vec<bool>,
    consts: Vec<bool>,
    copied: Range<usize>,
    /// Some of those slots may be read. The copies stay or go together.
    copies: bool,
}

impl Needs {
    /// Gives whether an instruction stays, and if so, notes what it reads.
    fn take(&mut self, mir: &Mir, id: InstId) -> bool {
        let inst = &mir[id];
        let mut stays = inst.effects.writes != 0 || inst.role == Role::Outputs || self.needs_consts_of(mir.code(id));
        for def in mir.defs(id) {
            // A fixed register is written many times, and an earlier write has its own readers.
            stays |= std::mem::take(&mut self.regs[def.reg.index()]);
        }
        if !stays {
            return false;
        }
        mir.uses(id).iter().for_each(|used| self.regs[used.reg.index()] = true);
        mir.code(id).src.iter().for_each(|&source| self.read(source));
        if inst.opcode.category() == 5 {
            mir.aliases.get(&id.0).into_iter().flatten().for_each(|alias| self.read(alias.value));
        }
        true
    }

    fn needs_consts_of(&self, code: &Instruction) -> bool {
        match code.opcode {
            Opcode::LdcK => self.copies,
            // Only a1.x tells where it stores.
            Opcode::Stc if code.src[0].is_some() => true,
            Opcode::Stc => self.consts[code.offset as usize..][..code.count.into()].contains(&true),
            _ => false,
        }
    }

    fn read(&mut self, source: Operand) {
        match source.kind {
            OperandKind::Const => {
                let slot = source.number() as usize;
                self.consts[slot] = true;
                self.copies |= self.copied.contains(&slot);
            }
            OperandKind::RelativeConst => self.copies = true,
            _ => {}
        }
    }
}

fn drop_varyings(mir: &mut Mir, ports: &mut Ports) {
    let Some(old) = ports.outputs_inst else { return };
    let outputs = ports.outputs.iter().copied().zip(mir.uses(old).iter().copied());
    let (outputs, uses): (Vec<_>, Vec<Ref>) = outputs.filter(|&(output, _)| places_primitive(output)).unzip();
    let new = mir.add_outputs(&uses, mir[old].line);
    *mir.blocks[Mir::MAIN].insts.last_mut().expect("the outputs end their block") = new;
    ports.outputs = outputs;
    ports.outputs_inst = Some(new);
}

/// A vertex shader's only vectors are its attributes, which have write masks.
fn drop_unread_inputs(mir: &mut Mir, ports: &mut Ports, is_read: &[bool]) {
    let mut defs: Vec<Ref> = Vec::with_capacity(4 * ports.inputs.len());
    let mut preloaded = vectors(mir.defs(mir.blocks[Mir::INPUTS].insts[0]));
    ports.inputs.retain_mut(|port| {
        let vector = preloaded.next().expect("each port has a vector");
        let read = vector.iter().filter(|part| is_read[part.reg.index()]).map(|part| (part.offset, part.reg));
        let start = defs.len();
        defs.extend(Ref::vector(vector[0].field, read));
        let Some(&part) = defs.get(start) else { return false };
        port.part = part;
        port.mask = component_mask(&defs[start..]);
        true
    });
    drop(preloaded);
    mir.blocks[Mir::INPUTS].insts[0] = mir.add_inputs(&defs);
}

fn drop_preamble(mir: &mut Mir) {
    mir.blocks[Mir::INPUTS].exit = Exit::Jump(Mir::MAIN as u32);
    mir.blocks[Mir::PREAMBLE].exit = Exit::End;
    mir.blocks.iter_mut().for_each(|block| block.predecessors.clear());
    mir.find_predecessors();
}
