//! Reads what Turnip's listings say around the code: preloads, outputs, consts and prefetches.

use anyhow::{Context, Result};
use neep_hw::stage::{Prefetch, RegisterNumber};

pub struct Header<'a>(pub &'a str);

/// An input or an output, such as `r0.x (VARYING_SLOT_VAR0 slot=32 cm=3,il=0,b=1)`.
pub struct Port<'a> {
    pub name: &'a str,
    pub register: RegisterNumber,
    pub half: bool,
    /// The components that an input has.
    pub mask: u8,
    /// Of a varying's first component.
    pub location: u8,
}

/// The number of a register or a const, such as `hr1.y` or `c4.x`.
fn number(name: &str) -> Option<usize> {
    let (vec4, component) = name.trim_start_matches(['h', 'r', 'c']).split_once('.')?;
    Some(4 * vec4.parse::<usize>().ok()? + "xyzw".find(component.get(..1)?)?)
}

/// The digits that follow `key`.
fn field(text: &str, key: &str, radix: u32) -> Option<u32> {
    let digits = text.split_once(key)?.1.split(|digit: char| !digit.is_digit(radix)).next()?;
    u32::from_str_radix(digits, radix).ok()
}

impl<'a> Header<'a> {
    /// `kind` is `inputs` or `outputs`.
    pub fn ports(&self, kind: &str) -> impl Iterator<Item = Port<'a>> + use<'a> {
        let list = self.0.split_once(&format!(": {kind}:")).and_then(|(_, rest)| rest.lines().next());
        list.unwrap_or_default().split(')').filter_map(|port| {
            let (register, rest) = port.trim().split_once(" (")?;
            let [mask, location] =
                [("cm=", 16), ("il=", 10)].map(|(key, radix)| field(rest, key, radix).unwrap_or(0) as u8);
            let (name, half) = (rest.split(' ').next()?, register.starts_with('h'));
            Some(Port { name, register: number(register)? as RegisterNumber, half, mask, location })
        })
    }

    /// Where a system value is preloaded. One that is not used may be listed with any register, but has no `@in`.
    pub fn preload(&self, name: &str) -> Option<RegisterNumber> {
        let register = self.ports("inputs").find(|port| port.name == format!("SYSTEM_VALUE_{name}"))?.register;
        self.directives("@in(").any(|(other, _)| number(other) == Some(register.into())).then_some(register)
    }

    pub fn output(&self, name: &str) -> Option<RegisterNumber> {
        self.ports("outputs").find(|port| port.name == name).map(|port| port.register)
    }

    /// The figure in front of `name`, as in `8 constlen`.
    pub fn figure(&self, name: &str) -> Result<u32> {
        let items = self.0.lines().filter(|line| line.starts_with(';')).flat_map(|line| line.split([',', ':']));
        let mut figures = items.filter_map(|item| item.strip_suffix(name)?.trim().parse().ok());
        figures.next().with_context(|| format!("the listing does not give `{name}`"))
    }

    /// The dwords of a part of the const file, such as `push_consts`.
    pub fn area(&self, name: &str) -> std::ops::Range<usize> {
        let area = |line: &str| {
            let (first, size) = line.strip_prefix(';')?.trim().strip_prefix(name)?.trim().split_once(' ')?;
            Some(number(first)?..number(first)? + 4 * field(size, "(", 10)? as usize)
        };
        self.0.lines().find_map(area).unwrap_or(0..0)
    }

    /// What follows the register in each line that starts with `start`, and the register's name.
    fn directives(&self, start: &'static str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.0.lines().filter_map(move |line| line.strip_prefix(start)?.split_once(')'))
    }

    /// Each literal const's number and value.
    pub fn literals(&self) -> impl Iterator<Item = (usize, u32)> + use<'a> {
        let rows = self.directives("@const(").filter_map(|(first, values)| Some((number(first)?, values)));
        rows.flat_map(|(first, values)| (first..).zip(values.split(',').filter_map(|value| field(value, "0x", 16))))
    }

    /// All are from descriptor set 0, the only one of a rig.
    pub fn prefetches(&self) -> Result<Vec<Prefetch>> {
        let prefetch = |(register, rest): (&str, &str)| {
            Some(Prefetch {
                location: field(rest, "src=", 10)? as u8,
                set: 0,
                texture: field(rest, "tex=", 10)? as u16,
                sampler: field(rest, "samp=", 10)? as u16,
                register: number(register)? as RegisterNumber,
                mask: field(rest, "wrmask=0x", 16)? as u8,
                half: register.starts_with('h'),
            })
        };
        self.directives("@tex(").map(prefetch).collect::<Option<_>>().context("a prefetch is not understood")
    }
}
