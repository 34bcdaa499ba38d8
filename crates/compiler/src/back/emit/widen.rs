//! Joins neighbouring accesses to private memory into one, where their registers have come to lie side by side.
//!
//! Spill code moves one scalar at a time, since vectors would be hard to place just where registers are scarce.

use neep_isa::{Flags, Instruction, Opcode, Operand};

const MOST_COMPONENTS: u16 = 4;

fn data(access: &mut Instruction) -> &mut Operand {
    if access.opcode == Opcode::Ldp { &mut access.dst } else { &mut access.src[Instruction::DATA] }
}

/// Makes `last` do `next` as well, if it can, and gives whether it does. No flags or nops may be due between them.
#[inline]
pub fn join(last: &mut Instruction, next: &Instruction) -> bool {
    let joins = matches!(next.opcode, Opcode::Ldp | Opcode::Stp)
        && last.count + next.count <= MOST_COMPONENTS
        && continuation(last, next.count) == *next;
    if joins {
        last.count += next.count;
    }
    joins
}

/// The access to the `count` components that follow those of `access`.
fn continuation(access: &Instruction, count: u16) -> Instruction {
    let done = u32::from(access.count);
    let offset = access.offset + (done * access.ty.bytes()) as i32;
    let flags = access.flags - (Flags::SY | Flags::JP);
    let mut following = Instruction { count, offset, flags, ..*access };
    let first = data(&mut following);
    *first = first.moved(done);
    following
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(last: &str, next: &str) -> Option<String> {
        let mut last: Instruction = last.parse().unwrap();
        join(&mut last, &next.parse().unwrap()).then(|| last.to_string())
    }

    #[test]
    fn neighbours_in_memory_and_in_registers_join() {
        let loads = joined("(sy)ldp.u32 r1.z, p[r0.x+8], 2", "ldp.u32 r2.x, p[r0.x+16], 1");
        assert_eq!(loads.as_deref(), Some("(sy)ldp.u32 r1.z, p[r0.x+8], 3"));
        let stores = joined("stp.u32 p[r0.x+8], r1.z, 1", "stp.u32 p[r0.x+12], r1.w, 1");
        assert_eq!(stores.as_deref(), Some("stp.u32 p[r0.x+8], r1.z, 2"));
    }

    #[test]
    fn any_other_difference_keeps_them_apart() {
        let others = [
            "ldp.u32 r2.y, p[r0.x+16], 1",
            "ldp.u32 r2.x, p[r0.x+20], 1",
            "ldp.u32 r2.x, p[r0.y+16], 1",
            "ldp.u32 r2.x, p[r0.x+16], 3",
            "ldl.u32 r2.x, l[r0.x+16], 1",
            "stp.u32 p[r0.x+16], r2.x, 1",
        ];
        for next in others {
            assert_eq!(joined("ldp.u32 r1.z, p[r0.x+8], 2", next), None, "{next}");
        }
    }
}
