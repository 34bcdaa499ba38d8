//! How the driver tells `neep run` that a capture has failed. A file could not carry that news when the disk is full or
//! the folder is gone, so it goes to a socket that has only a name.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use xxhash_rust::xxh3::xxh3_128;

const MAX_MESSAGE_BYTES: usize = 8192;

/// The command's end.
pub struct Complaints(UnixDatagram);

/// Each run has a folder of counts with a random name.
fn address(counts: &Path) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("neep-{:032x}", xxh3_128(counts.as_os_str().as_bytes())))
}

/// Never waits. It fails if no command listens, or if that has complaints enough.
pub fn complain(counts: &Path, message: &str) -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    socket.send_to_addr(message.as_bytes(), &address(counts)?).map(drop)
}

impl Complaints {
    pub fn listen(counts: &Path) -> io::Result<Self> {
        let socket = UnixDatagram::bind_addr(&address(counts)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self(socket))
    }

    pub fn first(&self) -> Option<String> {
        let mut message = [0; MAX_MESSAGE_BYTES];
        let length = self.0.recv(&mut message).ok()?;
        Some(String::from_utf8_lossy(&message[..length]).into())
    }
}
