//! Sync files: fences as file descriptors. Mesa moves fences between sync objects through them when it presents.
//!
//! Each is one end of a pair of sockets. Like a real one, it becomes readable when its fence is signalled.

use crate::node::FileIdentity;
use crate::syncobjs::Fence;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result};
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

#[derive(Default)]
pub struct SyncFiles(Mutex<State>);

#[derive(Default)]
struct State {
    open: Vec<SyncFile>,
    reached: Fence,
}

struct SyncFile {
    identity: FileIdentity,
    fence: Fence,
    our_end: UnixStream,
}

impl SyncFile {
    fn signal(&self) {
        // The other end then reads as ended. This fails only if it is closed, and then nobody waits.
        let _ = self.our_end.shutdown(std::net::Shutdown::Write);
    }

    fn is_closed(&self) -> bool {
        let mut ends = [PollFd::new(&self.our_end, PollFlags::empty())];
        poll(&mut ends, Some(&Timespec::default())).is_ok() && ends[0].revents().contains(PollFlags::HUP)
    }
}

impl SyncFiles {
    pub fn export(&self, fence: Fence) -> Result<OwnedFd> {
        let mut state = self.0.lock();
        state.open.retain(|file| !file.is_closed());
        let errno = |error: io::Error| Errno::from_io_error(&error).unwrap_or(Errno::MFILE);
        let (our_end, their_end) = UnixStream::pair().map_err(errno)?;
        let file = SyncFile { identity: FileIdentity::of(&their_end)?, fence, our_end };
        if fence <= state.reached {
            file.signal();
        }
        state.open.push(file);
        Ok(their_end.into())
    }

    /// The fence of a sync file; `None` if it is not one of ours.
    pub fn fence(&self, file: BorrowedFd) -> Option<Fence> {
        let identity = FileIdentity::of(file).ok()?;
        self.0.lock().open.iter().find(|file| file.identity == identity).map(|file| file.fence)
    }

    pub(crate) fn reach(&self, fence: Fence) {
        let mut state = self.0.lock();
        state.reached = fence;
        state.open.iter().filter(|file| file.fence == fence).for_each(SyncFile::signal);
    }
}
