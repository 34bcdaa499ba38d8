//! The shim's side of `neep run --profile`: it saves each shader that runs, and what the model has executed of it.

use crate::report::say;
use neep_capture::{Counts, MachineCode};
use neep_gpu::{Activity, Program};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

pub struct Profile {
    folder: PathBuf,
    /// By their encoded [`MachineCode`], since the model may forget a shader and load it again.
    shaders: HashMap<Vec<u8>, Tally>,
    has_failed: bool,
}

struct Tally {
    path: PathBuf,
    /// For each instruction: issues, slots and lanes.
    executed: Vec<[u64; 3]>,
}

impl Profile {
    pub fn new(folder: PathBuf) -> Profile {
        Profile { folder, shaders: HashMap::new(), has_failed: false }
    }

    /// Saves what has run since the last call. It is called after each submit, as a program may end without warning.
    pub fn save<'a>(&mut self, programs: impl Iterator<Item = &'a Program>) {
        let outcome = programs.filter_map(Program::take_activity).try_for_each(|activity| self.add(activity));
        if let (Err(error), false) = (outcome, self.has_failed) {
            self.has_failed = true;
            say(format_args!("the profile is incomplete: {error}"));
            // The user has been told, even if no command listens.
            let _ = neep_capture::complain(&self.folder, &error.to_string());
        }
    }

    fn add(&mut self, activity: Activity) -> Result {
        let Activity { stage, code, footprint, interface, routes, executed } = activity;
        let record = postcard::to_stdvec(&MachineCode { stage, code, footprint, interface, routes })?;
        let tally = match self.shaders.entry(record) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let path = write_code(&self.folder, new.key())?.with_extension(Counts::EXTENSION);
                new.insert(Tally { path, executed: vec![[0; 3]; executed.len()] })
            }
        };
        for ([issues, slots, lanes], more) in tally.executed.iter_mut().zip(executed) {
            *issues += more.times;
            *slots += more.slots;
            *lanes += more.lanes;
        }
        tally.write()
    }
}

/// Gives the file's path. It has a random name, because other processes write to the folder too.
fn write_code(folder: &Path, record: &[u8]) -> Result<PathBuf> {
    let suffix = format!(".{}", MachineCode::EXTENSION);
    let (mut file, path) = tempfile::Builder::new().prefix("").suffix(&suffix).tempfile_in(folder)?.keep()?;
    file.write_all(record)?;
    Ok(path)
}

impl Tally {
    fn write(&self) -> Result {
        let record = postcard::to_stdvec(&Counts { name: None, executed: vec![self.executed.clone()] })?;
        // One write without truncation leaves a whole record, whenever the program is killed.
        let mut file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        Ok(file.write_all(&record)?)
    }
}
