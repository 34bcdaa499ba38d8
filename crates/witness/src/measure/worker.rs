//! A process that creates pipelines on one driver. Requests and answers are lines of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::vulkan::{Creation, Driver, Sketch, Surveyor};

/// The first line from a worker whose driver has started.
const READY: &str = "ready";

/// A pipeline's figures, or why it has none.
type Answer = Result<Creation, String>;

/// The worker's side. It ends with its input.
pub fn serve(driver: &Driver) -> Result<()> {
    let surveyor = Surveyor::new(driver)?;
    println!("{READY}");
    for line in io::stdin().lines() {
        let sketch: Sketch = serde_json::from_str(&line?)?;
        let answer: Answer = surveyor.create(&sketch).map_err(|error| format!("{error:#}"));
        println!("{}", serde_json::to_string(&answer)?);
    }
    Ok(())
}

pub struct Worker {
    command: Command,
    process: Child,
    answers: BufReader<ChildStdout>,
}

fn launch(command: &mut Command) -> Result<(Child, BufReader<ChildStdout>)> {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut process = spawned.with_context(|| command.get_program().display().to_string())?;
    let mut answers = BufReader::new(process.stdout.take().context("the worker has no output")?);
    let mut greeting = String::new();
    answers.read_line(&mut greeting)?;
    ensure!(greeting.trim_end() == READY, "it ended with {}", process.wait()?);
    Ok((process, answers))
}

impl Worker {
    pub fn start(mut command: Command) -> Result<Self> {
        let (process, answers) = launch(&mut command)?;
        Ok(Self { command, process, answers })
    }

    /// A driver that crashes fails this pipeline, and is started again for the next.
    pub fn create(&mut self, sketch: &Sketch) -> Result<Answer> {
        let requests = self.process.stdin.as_mut().context("the worker has no input")?;
        requests.write_all((serde_json::to_string(sketch)? + "\n").as_bytes())?;
        let mut line = String::new();
        if self.answers.read_line(&mut line)? > 0 {
            return Ok(serde_json::from_str(&line)?);
        }
        let status = self.process.wait()?;
        (self.process, self.answers) = launch(&mut self.command)?;
        Ok(Err(format!("it ended with {status}")))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.process.wait();
    }
}
