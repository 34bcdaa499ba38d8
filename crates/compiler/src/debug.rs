//! Switches for finding a fault in the compiler: stress modes, skipped passes, dumps and timers.
//!
//! A pass takes part through three calls on [`DebugOptions`]: `runs` if it is optional, `timer` before it, and `dump`
//! after it. Each is one test of a bit while its switch is off.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::{Duration, Instant};

/// Declares [`Pass`] from one table: each variant with its name, and whether the code is still right without it.
macro_rules! passes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, optional: $optional:literal;)*) => {
        /// A step of the compiler that can be timed and dumped, and perhaps skipped.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Pass {
            $($(#[$doc])* $variant,)*
        }

        impl Pass {
            /// Every pass, in the order in which they run.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name by which the switches know it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Whether the code is still right without it, so that it can be skipped.
            pub fn is_optional(self) -> bool {
                match self {
                    $(Self::$variant => $optional,)*
                }
            }
        }
    };
}

passes! {
    /// Reads SPIR-V into the IR.
    Translate = "translate", optional: false;
    /// Replaces varyings that are constant, or equal to another, in the fragment shader.
    Varyings = "varyings", optional: true;
    /// Unrolls loops.
    Unroll = "unroll", optional: true;
    /// Keeps indexed locals in registers or in the const file. Without it, they are in private memory.
    Arrays = "arrays", optional: true;
    /// Turns small branches into selections.
    Flatten = "flatten", optional: true;
    /// Sends fibers past the branches whose outcome is known where they come from.
    Thread = "thread", optional: true;
    /// Moves a loop's test from its top to its bottom.
    Rotate = "rotate", optional: true;
    /// Copies the function: makes SSA values of variables, drops dead code, and carries out the five passes above.
    Rebuild = "rebuild", optional: false;
    /// Moves arithmetic on varyings from the fragment shader to the stage before it.
    Migrate = "migrate", optional: true;
    /// Selects among the operands of like computations, in place of their results.
    Factor = "factor", optional: true;
    /// Groups the operands of sums and products so that they take fewer instructions, or wait less.
    Regroup = "regroup", optional: true;
    /// Moves work that is the same in every trip out of its loop.
    Hoist = "hoist", optional: true;
    /// Computes in 16 bits what has relaxed precision.
    Narrow = "narrow", optional: true;
    /// Makes one value of the equal ones that several branches compute for the whole draw.
    Share = "share", optional: true;
    /// Finds the outputs that the next stage reads, and the code that they need.
    Link = "link", optional: false;
    /// Moves work that is the same for a whole draw, and loads of uniform buffers, to a preamble that runs once.
    Preamble = "preamble", optional: true;
    /// Has the hardware make plain texture samples before a fragment shader starts.
    Prefetch = "prefetch", optional: true;
    /// Merges loads and stores at neighbouring addresses.
    Vectorize = "vectorize", optional: true;
    /// Reads read-only buffers through the texture cache.
    CacheLoads = "cache-loads", optional: true;
    /// Selects one instruction for several operations, such as a `mad` for a product and a sum.
    Fold = "fold", optional: true;
    /// Turns the IR into machine instructions, and carries out the five passes above.
    Select = "select", optional: false;
    /// Moves work that is the same for a whole wave to the scalar ALU.
    Scalar = "scalar", optional: true;
    /// Orders each block so that it needs few registers.
    Order = "order", optional: true;
    /// Moves values to private memory where the registers do not hold them all.
    Spill = "spill", optional: false;
    /// Moves arithmetic into the idle slots of earlier blocks.
    FillSlots = "fill-slots", optional: true;
    /// Orders each block so that it waits little.
    Schedule = "schedule", optional: true;
    /// Gives both sides of a copy or a phi one register.
    Coalesce = "coalesce", optional: true;
    /// Gives each value its register.
    Allocate = "allocate", optional: false;
    /// Makes the binning shader by leaving instructions out of the vertex shader.
    Prune = "prune", optional: true;
    /// Turns phis into moves, and drops blocks that only jump.
    Layout = "layout", optional: false;
    /// Joins instructions on consecutive registers with `(rptN)`.
    Repeat = "repeat", optional: true;
    /// Stops helper invocations once nothing needs them.
    ReleaseHelpers = "release-helpers", optional: true;
    /// Writes out the instructions, with the nops and flags that the hazards need.
    Emit = "emit", optional: false;
    /// Encodes the instructions, and counts their statistics.
    Encode = "encode", optional: false;
}

const _: () = assert!(Pass::ALL.len() <= u64::BITS as usize);

impl Display for Pass {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl FromStr for Pass {
    type Err = ParseDebugError;

    fn from_str(name: &str) -> Result<Self, ParseDebugError> {
        let found = Self::ALL.iter().copied().find(|pass| pass.name() == name);
        found.ok_or_else(|| ParseDebugError(format!("there is no pass `{name}`; the passes are {}", names(|_| true))))
    }
}

fn names(is_listed: impl Fn(Pass) -> bool) -> String {
    let listed: Vec<_> = Pass::ALL.iter().filter(|&&pass| is_listed(pass)).map(|pass| pass.name()).collect();
    listed.join(", ")
}

/// A set of passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PassSet(u64);

impl PassSet {
    /// Whether the set holds `pass`.
    pub fn contains(self, pass: Pass) -> bool {
        self.0 & (1 << pass as u32) != 0
    }

    /// Adds `pass` to the set.
    pub fn insert(&mut self, pass: Pass) {
        self.0 |= 1 << pass as u32;
    }
}

impl FromIterator<Pass> for PassSet {
    fn from_iter<I: IntoIterator<Item = Pass>>(passes: I) -> Self {
        let mut set = Self::default();
        passes.into_iter().for_each(|pass| set.insert(pass));
        set
    }
}

/// Switches for finding a fault in the compiler. All are off by default, and none changes what a shader computes.
///
/// They parse from a list with commas between its items:
///
/// ```
/// use neep_compiler::{DebugOptions, Pass};
///
/// let debug: DebugOptions = "spill-all,sync-all,skip=unroll,dump=flatten,time".parse()?;
/// assert!(debug.spill_all && debug.skip.contains(Pass::Unroll));
/// # Ok::<(), neep_compiler::ParseDebugError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DebugOptions {
    /// `spill-all`: spills every value that can be spilled.
    pub spill_all: bool,
    /// `scalar-all`: gives the scalar ALU all the work that it can take, whether or not that pays.
    pub scalar_all: bool,
    /// `sync-all`: every instruction waits for all that came before it.
    pub sync_all: bool,
    /// `skip=PASS`: the passes that do not run. Only [optional](Pass::is_optional) ones heed it.
    pub skip: PassSet,
    /// `dump=PASS` or `dump=all`: the passes after which the shader is written to standard error.
    pub dump: PassSet,
    /// `time`: after each pipeline, writes the time of each pass to standard error.
    pub time: bool,
}

thread_local! {
    /// The time of each pass since the last report. A pipeline is compiled on one thread.
    static TIMES: RefCell<[Duration; Pass::ALL.len()]> = const { RefCell::new([Duration::ZERO; Pass::ALL.len()]) };
}

impl DebugOptions {
    /// Whether the machine code may differ from what it is without the switches. A cache must keep such code apart.
    pub fn changes_code(&self) -> bool {
        self.spill_all || self.scalar_all || self.sync_all || self.skip != PassSet::default()
    }

    /// Whether an optional pass is to run.
    #[inline]
    pub(crate) fn runs(&self, pass: Pass) -> bool {
        debug_assert!(pass.is_optional(), "`{pass}` cannot be skipped");
        !self.skip.contains(pass)
    }

    /// Counts the time until the result is dropped towards `pass`.
    #[inline]
    pub(crate) fn timer(&self, pass: Pass) -> Timer {
        Timer { pass, start: self.time.then(Instant::now) }
    }

    /// Does `work`, and counts its time towards `pass`.
    #[inline]
    pub(crate) fn timed<T>(&self, pass: Pass, work: impl FnOnce() -> T) -> T {
        let _timer = self.timer(pass);
        work()
    }

    /// Shows what `pass` has left of the shader called `shader`. `text` is called only if that is asked for.
    #[inline]
    pub(crate) fn dump<T: Display>(&self, pass: Pass, shader: &str, text: impl FnOnce() -> T) {
        if self.dump.contains(pass) {
            write_dump(pass, shader, &text());
        }
    }

    /// Writes the times that this thread has counted, and starts again from zero.
    pub(crate) fn report_times(&self) {
        if !self.time {
            return;
        }
        let times = TIMES.replace([Duration::ZERO; Pass::ALL.len()]);
        let mut report = String::from("; time of each pass\n");
        for (pass, time) in Pass::ALL.iter().zip(times).filter(|(_, time)| !time.is_zero()) {
            report += &format!(";   {pass:<16}{:>10.1} us\n", time.as_secs_f64() * 1e6);
        }
        eprint!("{report}");
    }
}

/// The text goes out in one piece, because other threads may be compiling too.
#[cold]
fn write_dump(pass: Pass, shader: &str, text: &dyn Display) {
    let text = text.to_string();
    eprintln!("; {shader}, after {pass}\n{}", text.trim_end());
}

/// Adds its lifetime to the time of a pass.
#[must_use]
pub(crate) struct Timer {
    pass: Pass,
    start: Option<Instant>,
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        if let Some(start) = self.start {
            add_time(self.pass, start);
        }
    }
}

#[cold]
fn add_time(pass: Pass, start: Instant) {
    TIMES.with_borrow_mut(|times| times[pass as usize] += start.elapsed());
}

impl FromStr for DebugOptions {
    type Err = ParseDebugError;

    fn from_str(list: &str) -> Result<Self, ParseDebugError> {
        let mut options = Self::default();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            match item.split_once('=') {
                None if item == "spill-all" => options.spill_all = true,
                None if item == "scalar-all" => options.scalar_all = true,
                None if item == "sync-all" => options.sync_all = true,
                None if item == "time" => options.time = true,
                Some(("skip", name)) => options.skip.insert(optional_pass(name)?),
                Some(("dump", "all")) => options.dump = Pass::ALL.iter().copied().collect(),
                Some(("dump", name)) => options.dump.insert(name.parse()?),
                _ => {
                    return Err(ParseDebugError(format!(
                        "there is no switch `{item}`; the switches are spill-all, sync-all, scalar-all, time, \
                         skip=PASS, dump=PASS and dump=all, and the passes are {}",
                        names(|_| true)
                    )));
                }
            }
        }
        Ok(options)
    }
}

fn optional_pass(name: &str) -> Result<Pass, ParseDebugError> {
    let pass = name.parse().ok().filter(|&pass| Pass::is_optional(pass));
    pass.ok_or_else(|| {
        ParseDebugError(format!("`{name}` is no pass that can be skipped; those are {}", names(Pass::is_optional)))
    })
}

/// A list of debug switches that does not parse. Its message lists what is allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseDebugError(String);

impl Display for ParseDebugError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for ParseDebugError {}

#[cfg(test)]
mod tests {
    use super::*;

    fn error_of(list: &str) -> String {
        list.parse::<DebugOptions>().unwrap_err().to_string()
    }

    #[test]
    fn each_switch_sets_its_own_field() {
        let off = DebugOptions::default();
        let only = |pass| PassSet::from_iter([pass]);
        assert_eq!("".parse(), Ok(off));
        assert_eq!("spill-all".parse(), Ok(DebugOptions { spill_all: true, ..off }));
        assert_eq!(" sync-all, time,".parse(), Ok(DebugOptions { sync_all: true, time: true, ..off }));
        assert_eq!("skip=unroll".parse(), Ok(DebugOptions { skip: only(Pass::Unroll), ..off }));
        assert_eq!("dump=flatten".parse(), Ok(DebugOptions { dump: only(Pass::Flatten), ..off }));
        let all: DebugOptions = "dump=all".parse().unwrap();
        assert!(Pass::ALL.iter().all(|&pass| all.dump.contains(pass)));
    }

    #[test]
    fn a_wrong_item_is_told_what_is_allowed() {
        assert!(error_of("time,spill").contains("`spill`; the switches are spill-all, sync-all"));
        assert!(error_of("dump=nothing").contains("`nothing`; the passes are translate, "));
        let required = error_of("skip=translate");
        assert!(required.contains("unroll") && !required.contains("rebuild"), "{required}");
    }

    #[test]
    fn a_timer_counts_only_when_asked_to() {
        let time_of_link = || TIMES.with_borrow(|times| times[Pass::Link as usize]);
        let pause = || std::thread::sleep(Duration::from_micros(1));
        DebugOptions::default().timed(Pass::Link, pause);
        assert!(time_of_link().is_zero());
        DebugOptions { time: true, ..DebugOptions::default() }.timed(Pass::Link, pause);
        assert!(!time_of_link().is_zero());
    }
}
