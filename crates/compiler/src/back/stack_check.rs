//! Runs waves through random control flow, as emitted, to test the bound on the branch stack and the `(jp)` flags.

use super::emit::{Code, EmitTask, emit};
use super::layout::Layout;
use super::mir::Mir;
use super::mir::build::Builder;
use super::regalloc::Allocation;
use fastrand::Rng;
use neep_hw::Stage;
use neep_isa::{Flags, Opcode};
use std::collections::{BTreeMap, BTreeSet};

const PROGRAMS: u64 = 3000;
const STEPS: u32 = 1500;

type Label = usize;

/// A structured program, as the labels that each block goes to.
struct Flow {
    random: Rng,
    exits: Vec<Vec<Label>>,
    /// The block of each label.
    places: Vec<usize>,
    /// Where a statement may leave to: the latches and the ends of the loops around it, and the program's end.
    escapes: Vec<Label>,
}

impl Flow {
    fn label(&mut self) -> Label {
        self.places.push(0);
        self.places.len() - 1
    }

    /// Ends a block, and starts the one with the label `next`.
    fn go(&mut self, targets: &[Label], next: Label) {
        self.exits.push(targets.to_vec());
        self.places[next] = self.exits.len();
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.u32(0..=2.min(depth)) {
            let [first, second, end] = [(); 3].map(|()| self.label());
            match self.random.u32(0..4) {
                0 => self.choice([first, second, end], depth - 1),
                1 => {
                    let escape = self.escapes[self.random.usize(..self.escapes.len())];
                    self.go(&[first, end], first);
                    self.go(&[escape], end);
                }
                _ => self.repetition([first, second, end], depth - 1),
            }
        }
    }

    fn choice(&mut self, [then, otherwise, end]: [Label; 3], depth: u32) {
        self.go(&[then, otherwise], then);
        self.statements(depth);
        self.go(&[end], otherwise);
        self.statements(depth);
        self.go(&[end], end);
    }

    fn repetition(&mut self, [header, latch, end]: [Label; 3], depth: u32) {
        self.go(&[header], header);
        let tests_first = self.random.bool();
        if tests_first {
            let body = self.label();
            self.go(&[body, end], body);
        }
        self.escapes.extend([latch, end]);
        self.statements(depth);
        self.escapes.truncate(self.escapes.len() - 2);
        // The block that is open may be the latch itself.
        if self.exits.iter().flatten().any(|&target| target == latch) || self.random.bool() {
            self.go(&[latch], latch);
        }
        self.go(&[header, end][..if tests_first { 1 } else { 2 }], end);
    }
}

/// Half the blocks are empty, so that the layout threads and merges them.
fn random_program(seed: u64) -> Mir {
    let last = 0;
    let mut flow = Flow { random: Rng::with_seed(seed), exits: Vec::new(), places: vec![0], escapes: vec![last] };
    flow.statements(4);
    flow.go(&[last], last);
    let mut builder = Builder::new(flow.exits.len());
    for (block, labels) in (Mir::MAIN..).zip(&flow.exits) {
        builder.block = block;
        if flow.random.bool() {
            builder.compute(&[]);
        }
        let block_of = |label: Label| (Mir::MAIN + flow.places[label]) as u32;
        match labels[..] {
            [first, second] => builder.branch([first, second].map(block_of), flow.random.u32(..4) != 0),
            _ => builder.jump(block_of(labels[0])),
        }
    }
    builder.finish()
}

/// The most addresses at which fibers are parked, while the wave always runs those with the lowest.
fn deepest_stack(code: &Code, layout: &Layout, random: &mut Rng) -> usize {
    let is_divergent = |address: usize| {
        let mut sections = layout.sections.iter().zip(&code.addresses);
        let (section, _) = sections.rfind(|&(section, &start)| section.is_reached && start <= address).unwrap();
        section.exit.is_divergent()
    };
    let mut groups = BTreeMap::from([(0, u64::MAX)]);
    let mut parked = BTreeSet::new();
    let mut deepest = 0;
    for _ in 0..STEPS {
        let Some((address, fibers)) = groups.pop_first() else { break };
        let instruction = &code.instructions[address];
        let resumes = parked.remove(&address);
        assert!(!resumes || instruction.has(Flags::JP), "no (jp) at {address}:\n{}", code.listing());
        parked.extend(groups.keys().copied());
        deepest = deepest.max(parked.len());
        let taken = match instruction.opcode {
            Opcode::End => continue,
            Opcode::Br if is_divergent(address) => fibers & random.u64(..),
            Opcode::Br if random.bool() => fibers,
            Opcode::Jump => fibers,
            _ => 0,
        };
        let target = address.wrapping_add_signed(instruction.offset as isize);
        for (next, fibers) in [(target, taken), (address + 1, fibers & !taken)] {
            if fibers != 0 {
                *groups.entry(next).or_default() |= fibers;
            }
        }
    }
    deepest
}

#[test]
fn no_wave_parks_fibers_at_more_addresses_than_the_bound() {
    let mut exact = 0;
    for seed in 0..PROGRAMS {
        let mut mir = random_program(seed);
        let allocation = Allocation::for_test(&mut mir, true);
        let layout = Layout::new(&mir, &allocation);
        let code = emit(&EmitTask {
            mir: &mir,
            allocation: &allocation,
            layout: &layout,
            stage: Stage::Compute,
            chains: false,
            has_dummy_output: false,
            keeps_lines: false,
            syncs_all: false,
            joins_repeats: false,
            marks_last_uses: false,
        });
        let deepest = deepest_stack(&code, &layout, &mut Rng::with_seed(seed)) as u32;
        let bound = layout.branch_stack;
        assert!(deepest <= bound, "seed {seed} parks at {deepest}, above {bound}:\n{}", code.listing());
        exact += u64::from(bound > 1 && deepest == bound);
    }
    assert!(exact > PROGRAMS / 10, "only {exact} waves reached a bound above 1");
}
