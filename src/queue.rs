//! The queue: a thread that runs submissions on the model, one after another.

use crate::command::executor::Executor;
use crate::command::{CommandBuffer, Commands};
use crate::device::SharedDevice;
use crate::error::{Error, Result};
use crate::icd::{App, Obj, Shared, panic_error};
use crate::sync::{Fence, Semaphore};
use ash::vk;
use parking_lot::Mutex;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

/// One thing for the queue to do.
pub enum Step {
    Wait(Shared<Semaphore>, u64),
    Run(Shared<CommandBuffer>, Commands),
    Signal(Shared<Semaphore>, u64),
    Finish(Shared<Fence>),
}

struct Worker {
    steps: mpsc::Sender<Step>,
    thread: JoinHandle<()>,
}

pub struct Queue {
    pub device: Arc<SharedDevice>,
    /// Starts with the first submission.
    worker: Mutex<Option<Worker>>,
    /// Steps that were submitted and are not done.
    pending: Arc<AtomicU64>,
}

impl Queue {
    pub fn new(device: Arc<SharedDevice>) -> Self {
        Self { device, worker: Mutex::default(), pending: Arc::default() }
    }

    pub fn submit(&self, steps: impl IntoIterator<Item = Step>) -> Result {
        self.device.signals.check()?;
        let mut worker = self.worker.lock();
        let worker = match &mut *worker {
            Some(worker) => worker,
            none => none.insert(self.start()?),
        };
        for step in steps {
            self.pending.fetch_add(1, SeqCst);
            worker.steps.send(step).map_err(|_| vk::Result::ERROR_DEVICE_LOST)?;
        }
        Ok(())
    }

    fn start(&self) -> Result<Worker> {
        let (steps, inbox) = mpsc::channel::<Step>();
        let (device, pending) = (self.device.clone(), self.pending.clone());
        let work = move || {
            for step in inbox {
                let outcome = catch_unwind(AssertUnwindSafe(|| step.run(&device)));
                if let Err(error) = outcome.unwrap_or_else(|panic| Err(panic_error(panic))) {
                    if !error.message.is_empty() {
                        device.messengers.report("device lost", &error);
                    }
                    return device.signals.lose_device();
                }
                if pending.fetch_sub(1, SeqCst) == 1 {
                    device.signals.notify();
                }
            }
        };
        let thread = thread::Builder::new().name("neep queue".into()).spawn(work);
        Ok(Worker { steps, thread: thread.map_err(|error| Error::new(vk::Result::ERROR_OUT_OF_HOST_MEMORY, error))? })
    }

    pub fn wait_idle(&self) -> Result {
        self.device.signals.wait_for(|| self.pending.load(SeqCst) == 0)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // The library may be unloaded next, so the thread must be gone, even if it waits for a signal that never comes.
        self.device.signals.lose_device();
        if let Some(Worker { steps, thread }) = self.worker.get_mut().take() {
            drop(steps);
            let _ = thread.join();
        }
    }
}

impl Step {
    fn commands(buffer: &Obj<CommandBuffer>) -> Result<Self> {
        Ok(Self::Run(buffer.share(), buffer.commands()?))
    }

    fn run(self, device: &SharedDevice) -> Result {
        match self {
            Self::Wait(semaphore, value) => semaphore.consume(value, &device.signals)?,
            Self::Run(buffer, commands) => {
                let mut executor = Executor::new(device);
                let outcome = executor.run(&commands);
                device.capture.as_ref().inspect(|capture| capture.save_counts());
                outcome.map_err(|error| Error { regions: executor.regions, ..error.about(&buffer) })?
            }
            Self::Signal(semaphore, value) => semaphore.signal(value, &device.signals),
            Self::Finish(fence) => fence.signal(&device.signals),
        }
        Ok(())
    }
}

pub fn vkQueueSubmit(
    queue: &Obj<Queue>,
    _count: u32,
    submits: &[App<vk::SubmitInfo>],
    fence: Option<&Obj<Fence>>,
) -> Result {
    let mut steps = Vec::new();
    for submit in submits {
        let timeline = submit.next::<vk::TimelineSemaphoreSubmitInfo>();
        let value = |values: Option<&[u64]>, index| values.and_then(|values| values.get(index)).copied().unwrap_or(0);
        for (index, semaphore) in submit.waits().iter().enumerate() {
            steps.push(Step::Wait(semaphore.share(), value(timeline.map(|values| values.wait_values()), index)));
        }
        for buffer in submit.buffers() {
            steps.push(Step::commands(buffer)?);
        }
        for (index, semaphore) in submit.signals().iter().enumerate() {
            steps.push(Step::Signal(semaphore.share(), value(timeline.map(|values| values.signal_values()), index)));
        }
    }
    queue.submit(steps.into_iter().chain(fence.map(|fence| Step::Finish(fence.share()))))
}

pub fn vkQueueSubmit2(
    queue: &Obj<Queue>,
    _count: u32,
    submits: &[App<vk::SubmitInfo2>],
    fence: Option<&Obj<Fence>>,
) -> Result {
    let mut steps = Vec::new();
    for submit in submits {
        steps.extend(submit.waits().iter().map(|wait| Step::Wait(wait.target().share(), wait.value)));
        for info in submit.buffers() {
            steps.push(Step::commands(info.buffer())?);
        }
        steps.extend(submit.signals().iter().map(|signal| Step::Signal(signal.target().share(), signal.value)));
    }
    queue.submit(steps.into_iter().chain(fence.map(|fence| Step::Finish(fence.share()))))
}

pub fn vkQueueWaitIdle(queue: &Obj<Queue>) -> Result {
    queue.wait_idle()
}

pub fn vkQueueBindSparse(_: &Obj<Queue>, _count: u32, _: &[App<vk::BindSparseInfo>], _: Option<&Obj<Fence>>) -> Result {
    Err(Error::new(vk::Result::ERROR_FEATURE_NOT_PRESENT, "the device has no sparse resources"))
}
