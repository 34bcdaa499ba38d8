//! The thread that runs submits, in the order they were made.
//!
//! A stream may poll memory that the application has yet to write, so it cannot run inside the ioctl.

use crate::dump::ListedBuffer;
use crate::engine::Engine;
use crate::report::say;
use crate::sync_files::SyncFiles;
use crate::syncobjs::{Fence, Syncobjs};
use neep_gpu::CommandBuffer;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::{io, thread};

/// A user of the device, known by the descriptor that it opened. Turnip opens one for each Vulkan device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Client(pub RawFd);

pub struct Job {
    pub client: Client,
    /// The client's faults when it submitted. If there are more by the job's turn, the job is dropped.
    pub faults_before: u64,
    pub buffers: Vec<ListedBuffer>,
    pub commands: Vec<CommandBuffer>,
    pub fence: Fence,
}

/// All that tells a driver how its submits have fared.
#[derive(Default)]
pub struct Progress {
    pub syncobjs: Syncobjs,
    pub sync_files: SyncFiles,
    faults: Mutex<HashMap<Client, u64>>,
}

impl Progress {
    pub fn faults(&self, client: Client) -> u64 {
        self.faults.lock().get(&client).copied().unwrap_or(0)
    }
}

/// Starts the thread, which ends when the sender is dropped.
pub fn start(mut engine: Engine, progress: Arc<Progress>) -> io::Result<Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    thread::Builder::new().name("neep-ring".into()).spawn(move || {
        for job in jobs {
            let fence = job.fence;
            run(&mut engine, &progress, job);
            // Even after a fault, so that no wait hangs. Whoever wakes finds the fault already counted.
            progress.sync_files.reach(fence);
            progress.syncobjs.reach(fence);
        }
    })?;
    Ok(sender)
}

fn run(engine: &mut Engine, progress: &Progress, job: Job) {
    let follows_a_fault = progress.faults(job.client) != job.faults_before;
    if follows_a_fault || job.commands.is_empty() {
        return;
    }
    if let Err(fault) = engine.run(&job.buffers, &job.commands) {
        say(format_args!("GPU fault: {fault}"));
        *progress.faults.lock().entry(job.client).or_default() += 1;
    }
}
