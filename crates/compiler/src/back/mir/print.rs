//! The machine IR as text, for dumps.

use super::{Class, Exit, Field, InstId, Mir, PhysReg, Ref, Reg, Role, Test, vectors};
use neep_isa::{Flags, Marks, Opcode, OperandKind};
use std::fmt::{self, Display, Formatter};

const FIXED_NAMES: [&str; Reg::FIXED] = ["a0.x", "a1.x", "p0.x", "p0.y", "p0.z", "p0.w", "consts", "arrays"];

/// Shows a shader. A register is `%7`, `%h7` if it is half and `%s7` if it is shared.
pub struct Listing<'a> {
    pub mir: &'a Mir,
    /// The hardware register to show beside each virtual one, once there is an allocation.
    pub location: Option<&'a dyn Fn(Reg) -> PhysReg>,
}

impl Mir {
    pub fn listing(&self) -> Listing<'_> {
        Listing { mir: self, location: None }
    }
}

impl Listing<'_> {
    fn reg(&self, reg: Reg) -> String {
        let prefix = match self.mir.class(reg) {
            Class::Fixed => return FIXED_NAMES[reg.index()].into(),
            Class::Half => "%h",
            Class::Full => "%",
            Class::Shared => "%s",
        };
        match self.location {
            Some(location) => format!("{prefix}{}:{}", reg.0, location(reg).operand()),
            None => format!("{prefix}{}", reg.0),
        }
    }

    /// A vector is in braces, with `_` for each hole.
    fn vector(&self, vector: &[Ref]) -> String {
        let mut parts = Vec::new();
        for part in vector {
            parts.resize(part.offset.into(), "_".to_string());
            parts.push(self.reg(part.reg));
        }
        if parts.len() == 1 { parts.remove(0) } else { format!("{{{}}}", parts.join(" ")) }
    }

    fn mnemonic(&self, id: InstId) -> String {
        let inst = &self.mir[id];
        let code = self.mir.code(id);
        let mut name = match inst.role {
            Role::Inputs => return "inputs".into(),
            Role::Outputs => return "outputs".into(),
            Role::Code => code.opcode.mnemonic().to_string(),
        };
        match code.opcode {
            Opcode::Mov => name += &format!(".{:?}{:?}", code.source_type, code.ty),
            Opcode::CmpsF | Opcode::CmpsS | Opcode::CmpsU => name += &format!(".{:?}", code.condition),
            opcode if matches!(opcode.category(), 5 | 6) => name += &format!(".{:?}", code.ty),
            _ => {}
        }
        if code.has(Flags::SAT) {
            name.insert_str(0, "(sat)");
        }
        name.to_lowercase()
    }

    fn sources(&self, id: InstId) -> Vec<String> {
        let code = self.mir.code(id);
        let uses = self.mir.uses(id);
        let mut sources = Vec::new();
        // No virtual register stands for a result that is thrown away.
        if code.dst.is_discard() {
            sources.push(code.dst.to_string());
        }
        for (index, operand) in (0..).zip(code.src) {
            if let Some(vector) = vectors(uses).find(|vector| vector[0].field == Field::Src(index)) {
                let neg = if operand.has(Marks::NEG) { "(neg)" } else { "" };
                let abs = if operand.has(Marks::ABS) { "(abs)" } else { "" };
                let half = if vector[0].reads_half { [".low", ".high"][operand.value as usize] } else { "" };
                sources.push(format!("{neg}{abs}{}{half}", self.vector(vector)));
            } else if operand.kind != OperandKind::None {
                sources.push(operand.to_string());
            }
        }
        for vector in vectors(uses) {
            match vector[0].field {
                Field::Src(_) => {}
                Field::Dst => sources.push(format!("tied {}", self.vector(vector))),
                Field::Implied => sources.push(self.vector(vector)),
            }
        }
        if code.offset != 0 {
            sources.push(format!("offset {}", code.offset));
        }
        sources
    }

    /// Writes the phis and the instructions of a block.
    pub fn write_body(&self, block: usize, out: &mut Formatter<'_>) -> fmt::Result {
        let block = &self.mir.blocks[block];
        for phi in &block.phis {
            let args: Vec<_> = phi.args.iter().map(|&(from, arg)| format!("b{from} {}", self.reg(arg))).collect();
            writeln!(out, "  {} = phi {}", self.reg(phi.dst), args.join(", "))?;
        }
        for &id in &block.insts {
            let defs: Vec<_> = vectors(self.mir.defs(id)).map(|vector| self.vector(vector)).collect();
            let equals = if defs.is_empty() { "" } else { " = " };
            let text = format!("{}{equals}{} {}", defs.join(", "), self.mnemonic(id), self.sources(id).join(", "));
            writeln!(out, "  {}", text.trim_end())?;
        }
        Ok(())
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (index, block) in self.mir.blocks.iter().enumerate() {
            if index != Mir::INPUTS && block.predecessors.is_empty() {
                continue;
            }
            let remark = if index == Mir::PREAMBLE { " ; preamble" } else { "" };
            writeln!(out, "b{index}:{remark}")?;
            self.write_body(index, out)?;
            writeln!(out, "  {}", block.exit)?;
        }
        Ok(())
    }
}

impl Display for Exit {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Exit::Jump(target) => write!(out, "jump b{target}"),
            Exit::Leave => write!(out, "leave"),
            Exit::End => write!(out, "end"),
            Exit::Branch { test, targets: [first, second], is_divergent } => {
                match test {
                    Test::Predicate(test) => {
                        write!(out, "{} ", test.opcode.mnemonic())?;
                        for (reg, is_inverted) in test.predicates().iter().zip(test.inverted) {
                            write!(out, "{}{}, ", if is_inverted { "!" } else { "" }, FIXED_NAMES[reg.index()])?;
                        }
                    }
                    Test::FallsThrough(opcode) => write!(out, "{} ", opcode.mnemonic())?,
                    Test::Preamble => write!(out, "shps ")?,
                }
                write!(out, "b{first}, b{second}{}", if is_divergent { " ; divergent" } else { "" })
            }
        }
    }
}
