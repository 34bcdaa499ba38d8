//! The allocation checker. It follows which value each 16-bit piece holds along every path, and knows nothing of
//! ranges or groups.

use super::allocate::Allocation;
use super::mir::{Class, Field, InstId, Mir, Reg, vectors};
use neep_isa::operand::{FIRST_SHARED, SHARED_END};
use std::collections::BTreeSet;
use std::ops::Range;

type Contents = Vec<Option<Reg>>;

struct Checker<'a> {
    mir: &'a Mir,
    allocation: &'a Allocation,
}

pub fn verify(mir: &Mir, allocation: &Allocation) -> Result<(), String> {
    let checker = Checker { mir, allocation };
    let mut entries: Vec<Option<Contents>> = vec![None; mir.blocks.len()];
    entries[0] = Some(vec![None; 2 * SHARED_END as usize]);
    let mut waiting = BTreeSet::from([0]);
    while let Some(index) = waiting.pop_first() {
        let (block, mut contents) = (&mir.blocks[index], entries[index].clone().unwrap_or_default());
        block.insts.iter().try_for_each(|&id| checker.run(id, &mut contents))?;
        for target in block.exit.successors().iter().map(|&target| target as usize) {
            let mut passed = contents.clone();
            for phi in &mir.blocks[target].phis {
                phi.arg_from(index).map_or(Ok(()), |arg| checker.read(arg, &contents))?;
                checker.write(phi.dst, &mut passed)?;
            }
            mir.blocks[target].phis.iter().try_for_each(|phi| checker.read(phi.dst, &passed))?;
            let known = entries[target].get_or_insert_with(|| {
                waiting.insert(target);
                passed.clone()
            });
            for (known, _) in
                known.iter_mut().zip(passed).filter(|(known, passed)| known.is_some() && **known != *passed)
            {
                *known = None;
                waiting.insert(target);
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn pieces(&self, reg: Reg) -> Range<usize> {
        let number = usize::from(self.allocation.number(reg));
        match self.mir.class(reg) {
            Class::Fixed => 0..0,
            Class::Half => number..number + 1,
            Class::Full | Class::Shared => 2 * number..2 * number + 2,
        }
    }

    fn read(&self, reg: Reg, contents: &Contents) -> Result<(), String> {
        match contents[self.pieces(reg)].iter().find(|&&held| held != Some(reg)) {
            Some(held) => Err(format!("{reg:?} is read where its register holds {held:?}")),
            None => Ok(()),
        }
    }

    fn write(&self, reg: Reg, contents: &mut Contents) -> Result<(), String> {
        let is_shared = u32::from(self.allocation.number(reg)) >= FIRST_SHARED;
        let is_outside = !is_shared && self.pieces(reg).end > 8 * self.allocation.registers as usize;
        if is_shared != (self.mir.class(reg) == Class::Shared) || is_outside {
            return Err(format!("{reg:?} has a register outside its class or the footprint"));
        }
        contents[self.pieces(reg)].fill(Some(reg));
        Ok(())
    }

    fn run(&self, id: InstId, contents: &mut Contents) -> Result<(), String> {
        let (defs, uses) = (self.mir.defs(id), self.mir.uses(id));
        let base = |part: &super::mir::Ref| i32::from(self.allocation.number(part.reg)) - i32::from(part.offset);
        for vector in vectors(defs).chain(vectors(uses)) {
            let wanted = match vector[0] {
                first if first.is_pinned => 0,
                first if first.field == Field::Dst => base(&defs[0]),
                first => base(&first).max(0),
            };
            if vector.iter().any(|part| base(part) != wanted) {
                return Err(format!("the vector of {:?} is not where it must be", vector[0].reg));
            }
        }
        uses.iter().try_for_each(|used| self.read(used.reg, contents))?;
        defs.iter().try_for_each(|def| self.write(def.reg, contents))?;
        let still_read = uses.iter().filter(|_| self.mir[id].writes_early());
        defs.iter().chain(still_read).try_for_each(|it| self.read(it.reg, contents))
    }
}
