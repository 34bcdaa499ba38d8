//! Routes the outputs of the last stage before rasterisation to the fragment shader, the clipper and transform feedback.

use crate::error::{Error, ErrorKind};
use crate::matching::check_fit;
use crate::shader::{Feedback, Shader, Varying, VaryingInput, VaryingOutput};
use neep_hw::stage::{Capture, Linkage, Location, MAX_ROUTES, RegisterNumber, Route};
use smallvec::SmallVec;

/// The most clip distances, and the most cull distances.
const MOST_DISTANCES: u8 = 8;

/// The linkage of two compiled stages. It needs nothing of how they were compiled, so libraries link through it too.
pub fn link(last: &Shader, fragment: Option<&Shader>) -> Result<Linkage, Error> {
    if let Some(fragment) = fragment {
        check_fit(last, fragment)?;
    }
    link_varyings(&last.outputs, &last.feedback, fragment.map_or(&[], |shader| &shader.inputs))
}

/// The locations that the hardware has for varyings, and the registers that fill them.
struct VaryingStorage<'a> {
    outputs: &'a [VaryingOutput],
    /// A bit for each location that is in use. One that is read may have no register.
    taken: u128,
    filled: Vec<(Location, RegisterNumber)>,
}

impl VaryingStorage<'_> {
    fn register(&self, varying: Varying) -> Option<RegisterNumber> {
        self.outputs.iter().find(|output| output.varying == varying).map(|output| output.register)
    }

    /// The first of consecutive locations that hold `registers`. It takes new ones unless some hold them already.
    fn place(&mut self, registers: &[Option<RegisterNumber>]) -> Result<Location, Error> {
        if let Some(first) = self.find(registers) {
            return Ok(first);
        }
        let run = (1u128 << registers.len()) - 1;
        let last_start = u128::BITS as usize - registers.len();
        let Some(first) = (0..=last_start).find(|first| self.taken >> first & run == 0) else {
            return Err(Error::new(ErrorKind::Limit, "the varyings take more than the hardware's 128 components"));
        };
        self.taken |= run << first;
        for (location, &register) in (first as Location..).zip(registers) {
            if let Some(register) = register {
                self.filled.push((location, register));
            }
        }
        Ok(first as Location)
    }

    /// The first of consecutive locations that hold all of `registers` already.
    fn find(&self, registers: &[Option<RegisterNumber>]) -> Option<Location> {
        let holds = |location: Location, register: Option<RegisterNumber>| {
            register.is_some_and(|register| self.filled.contains(&(location, register)))
        };
        let starts = self.filled.iter().filter(|&&(_, register)| Some(register) == registers[0]);
        starts.map(|&(first, _)| first).find(|&first| (first..).zip(registers).all(|(at, &it)| holds(at, it)))
    }

    /// Places `varyings` side by side, unless none of them is written.
    fn place_written(&mut self, varyings: impl IntoIterator<Item = Varying>) -> Result<Option<Location>, Error> {
        let registers: SmallVec<[_; 16]> = varyings.into_iter().map(|varying| self.register(varying)).collect();
        if registers.iter().all(Option::is_none) {
            return Ok(None);
        }
        self.place(&registers).map(Some)
    }

    /// How many clip or cull distances there are, up to the last that is written.
    fn written(&self, element: fn(u8) -> Varying) -> u8 {
        let mut outputs = self.outputs.iter();
        if !outputs.any(|output| matches!(output.varying, Varying::ClipDistance(_) | Varying::CullDistance(_))) {
            return 0;
        }
        (0..MOST_DISTANCES).rfind(|&index| self.register(element(index)).is_some()).map_or(0, |last| last + 1)
    }

    /// Gathers the filled locations into routes. One route copies any of four consecutive registers to four locations.
    fn routes(mut self) -> Result<Vec<Route>, Error> {
        self.filled.sort_unstable();
        let mut routes: Vec<Route> = Vec::with_capacity(self.filled.len());
        for (location, register) in self.filled {
            let mut near = routes.iter_mut().rev().take_while(|route| location - route.location < 4);
            match near.find(|route| route.register.wrapping_add(location - route.location) == register) {
                Some(route) => route.mask |= 1 << (location - route.location),
                None => routes.push(Route { register, mask: 1, location }),
            }
        }
        if routes.len() > MAX_ROUTES {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("the varyings take more than the hardware's {MAX_ROUTES} vectors"),
            ));
        }
        Ok(routes)
    }
}

fn link_varyings(outputs: &[VaryingOutput], feedback: &Feedback, inputs: &[VaryingInput]) -> Result<Linkage, Error> {
    let mut linkage =
        Linkage { capture_strides: feedback.strides, capture_streams: feedback.streams, ..Linkage::default() };
    let mut storage = VaryingStorage { outputs, taken: 0, filled: Vec::with_capacity(outputs.len()) };
    for &VaryingInput { varying, location, flat } in inputs {
        storage.taken |= 1 << location;
        linkage.read |= 1 << location;
        linkage.flat |= u128::from(flat) << location;
        match (storage.register(varying), varying) {
            (Some(register), _) => storage.filled.push((location, register)),
            // The hardware makes these itself.
            (None, Varying::PrimitiveId) => linkage.primitive_id = Some(location),
            (None, Varying::ViewIndex) => linkage.view_index = Some(location),
            (None, Varying::PointCoord(axis)) => linkage.point_coord[usize::from(axis)] = Some(location),
            (None, Varying::Layer | Varying::Viewport) => linkage.zero |= 1 << location,
            (None, _) => {}
        }
    }

    linkage.position = storage.place_written((0..4).map(Varying::Position))?;
    linkage.clip_count = storage.written(Varying::ClipDistance);
    linkage.cull_count = storage.written(Varying::CullDistance);
    let clip = (0..linkage.clip_count).map(Varying::ClipDistance);
    linkage.distances = storage.place_written(clip.chain((0..linkage.cull_count).map(Varying::CullDistance)))?;
    linkage.point_size = storage.place_written([Varying::PointSize])?;
    linkage.layer = storage.place_written([Varying::Layer])?;
    linkage.viewport = storage.place_written([Varying::Viewport])?;

    for output in &feedback.outputs {
        let registers: Vec<_> = (output.register..).take(output.component_count.into()).map(Some).collect();
        let first = storage.place(&registers)?;
        linkage.captures.extend((0..output.component_count).map(|component| Capture {
            location: first + component,
            stream: output.stream,
            buffer: output.buffer,
            offset: output.offset + u16::from(component),
        }));
    }
    linkage.routes = storage.routes()?;
    if linkage.routes.is_empty() {
        // The hardware hangs on a stage without outputs. Nothing reads this one, as nothing is rasterised.
        let register = outputs.first().map_or(0, |output| output.register);
        linkage.routes.push(Route { register, mask: 1, location: 0 });
    }
    Ok(linkage)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shader::FeedbackOutput;

    #[test]
    fn captured_outputs_get_places_that_the_fragment_shader_does_not_read() {
        let output = |varying, register| VaryingOutput { varying, register };
        let mut outputs: Vec<_> = (0..4).map(|axis| output(Varying::Position(axis), 8 + axis)).collect();
        outputs.extend((0..6).map(|index| output(Varying::Generic(index), 20 + index)));
        let input = |varying, location, flat| VaryingInput { varying, location, flat };
        let inputs = [
            input(Varying::Generic(0), 0, false),
            input(Varying::Generic(2), 2, true),
            input(Varying::PrimitiveId, 3, true),
        ];
        let captured = FeedbackOutput {
            varying: Varying::Generic(4),
            register: 24,
            first_component: 0,
            component_count: 2,
            buffer: 1,
            offset: 3,
            stream: 0,
        };
        let feedback =
            Feedback { strides: [0, 5, 0, 0], streams: [None, Some(0), None, None], outputs: vec![captured] };

        let linkage = link_varyings(&outputs, &feedback, &inputs).unwrap();
        let routes: Vec<_> = linkage.routes.iter().map(|route| (route.register, route.mask, route.location)).collect();
        assert_eq!(routes, [(20, 0b101, 0), (8, 0b1111, 4), (24, 0b11, 8)]);
        assert_eq!((linkage.position, linkage.primitive_id, linkage.flat), (Some(4), Some(3), 0b1100));
        assert_eq!(linkage.captures.iter().map(|it| (it.location, it.offset)).collect::<Vec<_>>(), [(8, 3), (9, 4)]);
    }

    #[test]
    fn too_many_varyings_are_an_error() {
        let output = |index| VaryingOutput { varying: Varying::Generic(index), register: index };
        let input = |index| VaryingInput { varying: Varying::Generic(index), location: index, flat: false };
        let mut outputs: Vec<_> = (0..126).map(output).collect();
        outputs.push(VaryingOutput { varying: Varying::Position(0), register: 130 });
        let error =
            link_varyings(&outputs, &Feedback::default(), &(0..126).map(input).collect::<Vec<_>>()).unwrap_err();
        assert!(error.to_string().contains("128 components"));
    }
}
