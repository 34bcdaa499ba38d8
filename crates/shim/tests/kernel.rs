//! The device through its Rust API, and through the C functions, which this test links in place of the C library's.

#![allow(unsafe_code)]

use neep_hw::packets::{Header, Opcode};
use neep_shim::uapi::{self, SubmitBuffer, parameter};
use neep_shim::{Client, Command, Device, Errno, Fence, Settings, Submit, Wait};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};
use std::ffi::{CStr, c_char, c_int};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::Duration;
use std::{ptr, thread};

const CLIENT: Client = Client(3);
const UNUSED_HANDLE: u32 = 99;

/// A wait that only looks.
const LOOK: Wait = Wait { all: true, for_submit: false, deadline: Duration::ZERO };

fn after(milliseconds: u64) -> Duration {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap() + Duration::from_millis(milliseconds)
}

fn patiently() -> Wait {
    Wait { deadline: after(60_000), ..LOOK }
}

fn packet(opcode: Opcode, payload: &[u32]) -> Vec<u32> {
    [&[Header::Command { opcode, count: payload.len() as u32 }.pack()], payload].concat()
}

fn store(address: u64, value: u32) -> Vec<u32> {
    packet(Opcode::MemWrite, &[address as u32, (address >> 32) as u32, value])
}

fn wait_until_equal(address: u64, value: u32) -> Vec<u32> {
    const EQUAL_IN_MEMORY: u32 = 0x13;
    packet(Opcode::WaitRegMem, &[EQUAL_IN_MEMORY, address as u32, (address >> 32) as u32, value, u32::MAX, 16])
}

/// A device with its render node open, as a driver has it.
struct Driver {
    device: Device,
    node: File,
}

/// A page of GPU memory.
struct Page {
    handle: u32,
    offset: u64,
    address: u64,
}

impl Driver {
    fn new() -> Driver {
        Driver::with(Settings::default())
    }

    fn with(settings: Settings) -> Driver {
        let device = Device::new(settings).unwrap();
        let node = File::options().read(true).write(true).open(device.path()).unwrap();
        Driver { device, node }
    }

    fn page(&self, dwords: &[u32]) -> Page {
        let handle = self.device.buffers().create(4096).unwrap();
        let buffer = self.device.buffers().get(handle).unwrap();
        let page = Page { handle, offset: buffer.offset(), address: buffer.address() };
        self.write(&page, dwords);
        page
    }

    fn write(&self, page: &Page, dwords: &[u32]) {
        self.node.write_all_at(bytemuck::cast_slice(dwords), page.offset).unwrap();
    }

    fn first_dword(&self, page: &Page) -> u32 {
        let mut bytes = [0; 4];
        self.node.read_exact_at(&mut bytes, page.offset).unwrap();
        u32::from_le_bytes(bytes)
    }

    /// A submit of these packets, which may use `data`.
    fn prepare(&self, packets: &[u32], data: &Page) -> Submit {
        let listed = [self.page(packets).handle, data.handle];
        Submit {
            buffers: listed.map(|handle| SubmitBuffer { handle, ..SubmitBuffer::default() }).into(),
            commands: vec![Command { buffer: 0, offset: 0, bytes: 4 * packets.len() as u32 }],
            ..Submit::default()
        }
    }

    /// Gives a sync object that the submit signals.
    fn start(&self, packets: &[u32], data: &Page) -> u32 {
        let done = self.device.syncobjs().create(None);
        self.device.submit(CLIENT, &Submit { signals: vec![done], ..self.prepare(packets, data) }).unwrap();
        done
    }

    fn finish(&self, done: u32) {
        self.device.syncobjs().wait(&[done], patiently()).unwrap();
    }

    fn faults(&self, client: Client) -> u64 {
        self.device.parameter(client, parameter::FAULTS).unwrap()
    }
}

#[test]
fn a_wait_is_for_all_or_for_any() {
    let driver = Driver::new();
    let syncobjs = driver.device.syncobjs();
    let both = [syncobjs.create(None), syncobjs.create(Some(Fence::SIGNALLED))];
    let look = Wait { for_submit: true, ..LOOK };
    assert_eq!(syncobjs.wait(&both, Wait { all: false, ..look }), Ok(1));
    assert_eq!(syncobjs.wait(&both, look), Err(Errno::TIME));
    syncobjs.replace(&both[..1], Some(Fence::SIGNALLED)).unwrap();
    assert_eq!(syncobjs.wait(&both, look), Ok(0));
    syncobjs.replace(&both, None).unwrap();
    assert_eq!(syncobjs.wait(&both, Wait { all: false, ..look }), Err(Errno::TIME));
}

#[test]
fn an_empty_syncobj_is_waited_for_only_on_request() {
    let driver = Driver::new();
    let syncobjs = driver.device.syncobjs();
    let empty = syncobjs.create(None);
    assert_eq!(syncobjs.wait(&[empty], patiently()), Err(Errno::INVAL));

    let deadline = after(30);
    assert_eq!(syncobjs.wait(&[empty], Wait { for_submit: true, deadline, ..LOOK }), Err(Errno::TIME));
    assert!(after(0) >= deadline);

    thread::scope(|scope| {
        let waiter = scope.spawn(|| syncobjs.wait(&[empty], Wait { for_submit: true, ..patiently() }));
        driver.device.submit(CLIENT, &Submit { signals: vec![empty], ..Submit::default() }).unwrap();
        assert_eq!(waiter.join().unwrap(), Ok(0));
    });
}

#[test]
fn a_stream_that_polls_holds_back_its_fence_but_not_the_caller() {
    let driver = Driver::new();
    let flag = driver.page(&[0]);
    let done = driver.start(&[wait_until_equal(flag.address, 1), store(flag.address, 2)].concat(), &flag);
    let fence = driver.device.syncobjs().fence(done).unwrap().unwrap();
    let sync_file = driver.device.sync_files().export(fence).unwrap();
    let is_readable = || poll(&mut [PollFd::new(&sync_file, PollFlags::IN)], Some(&Timespec::default())) == Ok(1);

    assert_eq!(driver.device.syncobjs().wait(&[done], Wait { deadline: after(30), ..LOOK }), Err(Errno::TIME));
    assert_eq!(driver.device.wait_for_fence(0, fence, Duration::ZERO), Err(Errno::TIMEDOUT));
    assert!(!is_readable());

    driver.write(&flag, &[1]);
    driver.finish(done);
    assert_eq!(driver.first_dword(&flag), 2);
    assert!(is_readable());
    assert_eq!(driver.device.sync_files().fence(sync_file.as_fd()), Some(fence));
    assert_eq!(driver.device.sync_files().fence(driver.node.as_fd()), None);
}

#[test]
fn a_fault_is_counted_for_its_client_and_ends_the_work_behind_it() {
    let driver = Driver::new();
    let (flag, result) = (driver.page(&[0]), driver.page(&[0]));
    let outside_memory = 0x1000;
    driver.start(&[wait_until_equal(flag.address, 1), store(outside_memory, 1)].concat(), &flag);
    let behind = driver.start(&store(result.address, 1), &result);
    driver.write(&flag, &[1]);
    driver.finish(behind);
    assert_eq!((driver.faults(CLIENT), driver.faults(Client(4))), (1, 0));
    assert_eq!(driver.first_dword(&result), 0);

    driver.finish(driver.start(&store(result.address, 7), &result));
    assert_eq!((driver.faults(CLIENT), driver.first_dword(&result)), (1, 7));
}

#[test]
fn a_closed_buffer_keeps_its_pages_until_its_submit_ends() {
    let driver = Driver::new();
    let (flag, data) = (driver.page(&[0]), driver.page(&[5]));
    let mut submit = driver.prepare(&wait_until_equal(flag.address, 1), &flag);
    submit.buffers.push(SubmitBuffer { handle: data.handle, ..SubmitBuffer::default() });
    let fence = driver.device.submit(CLIENT, &submit).unwrap();
    driver.device.buffers().close(data.handle).unwrap();
    assert_eq!(driver.first_dword(&data), 5);

    let blocks_before = driver.node.metadata().unwrap().blocks();
    driver.write(&flag, &[1]);
    driver.device.wait_for_fence(0, fence, after(60_000)).unwrap();
    assert!(driver.node.metadata().unwrap().blocks() < blocks_before);
}

#[test]
fn bad_handles_and_sizes_are_refused() {
    let Driver { device, .. } = &Driver::new();
    assert_eq!(device.buffers().create(0), Err(Errno::INVAL));
    assert_eq!(device.buffers().create(u64::MAX), Err(Errno::NOMEM));
    let buffer = device.buffers().create(1).unwrap();
    assert_eq!([(); 2].map(|()| device.buffers().close(buffer)), [Ok(()), Err(Errno::NOENT)]);
    assert_eq!(device.close_queue(UNUSED_HANDLE), Err(Errno::NOENT));
    assert_eq!(device.wait_for_fence(0, Fence(1), Duration::ZERO), Err(Errno::INVAL));

    let signalled = device.syncobjs().create(Some(Fence::SIGNALLED));
    assert_eq!(device.syncobjs().replace(&[signalled, UNUSED_HANDLE], None), Err(Errno::NOENT));
    assert_eq!(device.syncobjs().wait(&[signalled], LOOK), Ok(0));
    assert_eq!(device.syncobjs().wait(&[UNUSED_HANDLE], LOOK), Err(Errno::NOENT));
}

#[test]
fn a_bad_submit_is_refused_whole() {
    let driver = Driver::new();
    let data = driver.page(&[0]);
    let empty = driver.device.syncobjs().create(None);
    let good = || Submit { signals: vec![empty], ..driver.prepare(&store(data.address, 1), &data) };
    let with_command = |buffer, offset, bytes| Submit { commands: vec![Command { buffer, offset, bytes }], ..good() };
    let submits = [
        (Submit { queue: UNUSED_HANDLE, ..good() }, Errno::NOENT),
        (Submit { buffers: vec![SubmitBuffer::default()], ..good() }, Errno::NOENT),
        (Submit { signals: vec![empty, UNUSED_HANDLE], ..good() }, Errno::NOENT),
        (Submit { waits: vec![empty], ..good() }, Errno::INVAL),
        (with_command(2, 0, 4), Errno::INVAL),
        (with_command(0, 2, 4), Errno::INVAL),
        (with_command(0, u32::MAX - 3, 8), Errno::INVAL),
    ];
    for (index, (submit, error)) in submits.iter().enumerate() {
        assert_eq!(driver.device.submit(CLIENT, submit), Err(*error), "submit {index}");
    }
    assert_eq!(driver.device.syncobjs().fence(empty), Ok(None));
    assert_eq!(driver.device.submit(CLIENT, &good()), Ok(Fence(1)));
}

#[test]
fn a_dump_has_the_gpu_and_each_submits_packets() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("submits.rd");
    let driver = Driver::with(Settings { dump: Some(path.clone()), ..Settings::default() });
    let data = driver.page(&[0]);
    let packets = store(data.address, 1);
    driver.finish(driver.start(&packets, &data));

    let bytes = fs::read(path).unwrap();
    let mut rest = &bytes[..];
    let mut sections = Vec::new();
    while let Some((header, after_header)) = rest.split_first_chunk::<8>() {
        let [kind, length]: [u32; 2] = bytemuck::pod_read_unaligned(header);
        let body;
        (body, rest) = after_header.split_at(length as usize);
        sections.push((kind, body));
    }
    assert_eq!(Vec::from_iter(sections.iter().map(|section| section.0)), [13, 14, 2, 3, 12, 3, 6]);
    assert_eq!(sections[0].1, 660u32.to_le_bytes());
    assert!(sections[4].1.starts_with(bytemuck::cast_slice(&packets)));

    let unwritable = Settings { dump: Some(folder.path().join("absent/submits.rd")), ..Settings::default() };
    assert!(Device::new(unwritable).err().unwrap().starts_with("NEEP_RD: cannot write"));
}

unsafe extern "C" {
    /// A device starts with the list of its nodes' paths.
    fn drmGetDevices2(flags: u32, list: *mut *const &[*const c_char; 3], room: c_int) -> c_int;
}

fn ioctl<T>(file: impl AsFd, request: u64, argument: &mut T) -> Result<(), Errno> {
    // SAFETY: each caller gives the argument that its request takes.
    let status = unsafe { libc::ioctl(file.as_fd().as_raw_fd(), request, ptr::from_mut(argument)) };
    if status == 0 { Ok(()) } else { Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap()) }
}

#[test]
fn only_the_models_own_node_is_answered() {
    const GET_PARAMETER: u64 = 0xc010_6440;
    let mut list = [ptr::null(); 1];
    // SAFETY: the list has room for one device, whose third node is the render node.
    let path = unsafe {
        assert_eq!(drmGetDevices2(0, list.as_mut_ptr(), 1), 1);
        CStr::from_ptr((*list[0])[2])
    };
    let node = File::open(path.to_str().unwrap()).unwrap();
    let mut query = uapi::Parameter { pipe: uapi::PIPE_3D, parameter: parameter::GMEM_BASE, value: 0 };
    assert_eq!(ioctl(&node, GET_PARAMETER, &mut query), Ok(()));
    assert_eq!(query.value, neep_hw::gpu::GMEM_BASE);
    assert_eq!(ioctl(&node, GET_PARAMETER, &mut uapi::Parameter { parameter: 0, ..query }), Err(Errno::INVAL));

    let (reader, mut writer) = io::pipe().unwrap();
    assert_eq!(ioctl(&reader, GET_PARAMETER, &mut query), Err(Errno::NOTTY));
    writer.write_all(b"abc").unwrap();
    let mut unread: c_int = 0;
    assert_eq!((ioctl(&reader, libc::FIONREAD, &mut unread), unread), (Ok(()), 3));
}
