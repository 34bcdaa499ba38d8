//! Turns each request's argument into a call on the device.

#![deny(unsafe_code)]

use super::call::Call;
use crate::device::{Command, Device, Submit};
use crate::ring::Client;
use crate::syncobjs::{Fence, Wait};
use crate::uapi::{self, family, request};
use rustix::io::{Errno, Result};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::time::Duration;

/// The release of msm's interface whose requests are answered. It is the first with coherent cached memory.
const INTERFACE_VERSION: (i32, i32) = (1, 8);

/// `None` if the call is not for this device.
pub fn answer(device: &Device, call: &Call) -> Option<Result<()>> {
    let file = call.file().ok()?;
    match (call.family(), call.number()) {
        (family::DRM, _) if device.is_open_as(file) => Some(answer_node(device, Client(file.as_raw_fd()), call)),
        (family::SYNC_FILE, request::SYNC_FILE_MERGE) => {
            let fence = device.sync_files().fence(file)?;
            Some(call.with(|merge| merge_sync_files(device, call, fence, merge)))
        }
        _ => None,
    }
}

fn answer_node(device: &Device, client: Client, call: &Call) -> Result<()> {
    match call.number() {
        request::VERSION => call.with(|version| describe(call, version)),
        request::GET_CAPABILITY => call.with(get_capability),
        request::GET_PARAMETER => call.with(|query| get_parameter(device, client, query)),
        request::GEM_NEW => call.with(|new| create_buffer(device, new)),
        request::GEM_INFO => call.with(|info| get_buffer_info(device, info)),
        request::GEM_CLOSE => call.with(|handle| device.buffers().close(*handle)),
        request::QUEUE_NEW => call.with(|new| create_queue(device, new)),
        request::QUEUE_CLOSE => call.with(|queue| device.close_queue(*queue)),
        request::GEM_SUBMIT => call.with(|argument| submit(device, client, call, argument)),
        request::WAIT_FENCE => call.with(|wait| wait_for_fence(device, wait)),
        request::SYNCOBJ_CREATE => call.with(|new| create_syncobj(device, new)),
        request::SYNCOBJ_DESTROY => call.with(|handle| device.syncobjs().destroy(*handle)),
        request::SYNCOBJ_RESET => call.with(|list| replace_fences(device, call, list, None)),
        request::SYNCOBJ_SIGNAL => call.with(|list| replace_fences(device, call, list, Some(Fence::SIGNALLED))),
        request::SYNCOBJ_WAIT => call.with(|wait| wait_for_syncobjs(device, call, wait)),
        request::SYNCOBJ_EXPORT => call.with(|export| export_sync_file(device, export)),
        request::SYNCOBJ_IMPORT => call.with(|import| import_sync_file(device, call, import)),
        // Drivers probe for what newer kernels have, and do without it.
        _ => Err(Errno::INVAL),
    }
}

fn require(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(Errno::INVAL) }
}

fn describe(call: &Call, version: &mut uapi::Version) -> Result<()> {
    (version.major, version.minor) = INTERFACE_VERSION;
    version.patch = 0;
    call.write_text(&mut version.name, "msm")?;
    // libdrm cannot take an empty string.
    call.write_text(&mut version.date, "0")?;
    call.write_text(&mut version.description, "Neep's model of an Adreno")
}

fn get_capability(query: &mut uapi::Capability) -> Result<()> {
    query.value = (query.capability == uapi::Capability::SYNCOBJ).into();
    Ok(())
}

fn get_parameter(device: &Device, client: Client, query: &mut uapi::Parameter) -> Result<()> {
    require(query.pipe == uapi::PIPE_3D)?;
    query.value = device.parameter(client, query.parameter)?;
    Ok(())
}

fn create_buffer(device: &Device, new: &mut uapi::GemNew) -> Result<()> {
    new.handle = device.buffers().create(new.size)?;
    Ok(())
}

fn get_buffer_info(device: &Device, info: &mut uapi::GemInfo) -> Result<()> {
    let buffer = device.buffers().get(info.handle)?;
    match info.subject {
        uapi::GemInfo::OFFSET => info.value = buffer.offset(),
        uapi::GemInfo::ADDRESS => info.value = buffer.address(),
        // Names only show in the kernel's debugging files.
        uapi::GemInfo::SET_NAME => {}
        _ => return Err(Errno::INVAL),
    }
    Ok(())
}

fn create_queue(device: &Device, new: &mut uapi::QueueNew) -> Result<()> {
    // The flags ask for preemption or for sparse binding.
    require(new.flags == 0)?;
    new.queue = device.create_queue(new.priority)?;
    Ok(())
}

fn submit(device: &Device, client: Client, call: &Call, argument: &mut uapi::GemSubmit) -> Result<()> {
    use uapi::{GemSubmit, SubmitSyncobj};
    let optional_flags = GemSubmit::NO_IMPLICIT_SYNC | GemSubmit::HAS_WAITS | GemSubmit::HAS_SIGNALS;
    require(argument.flags & !optional_flags == uapi::PIPE_3D)?;

    let syncobjs = |flag: u32, pointer, count| -> Result<Vec<SubmitSyncobj>> {
        let count = if argument.flags & flag != 0 { count } else { 0 };
        let list: Vec<SubmitSyncobj> = call.spaced_list(pointer, count, argument.syncobj_stride as usize)?;
        // Only timelines have points.
        if list.iter().any(|syncobj| syncobj.point != 0) { Err(Errno::OPNOTSUPP) } else { Ok(list) }
    };
    let waits = syncobjs(GemSubmit::HAS_WAITS, argument.waits, argument.wait_count)?;
    let signals = syncobjs(GemSubmit::HAS_SIGNALS, argument.signals, argument.signal_count)?;
    let commands = call.list(argument.commands, argument.command_count)?;
    let submit = Submit {
        queue: argument.queue,
        buffers: call.list(argument.buffers, argument.buffer_count)?,
        commands: commands.into_iter().map(plain_command).collect::<Result<_>>()?,
        waits: waits.iter().map(|wait| wait.handle).collect(),
        resets: waits.iter().filter(|wait| wait.flags & SubmitSyncobj::RESET != 0).map(|wait| wait.handle).collect(),
        signals: signals.iter().map(|signal| signal.handle).collect(),
    };
    argument.fence = device.submit(client, &submit)?.0;
    Ok(())
}

fn plain_command(command: uapi::SubmitCommand) -> Result<Command> {
    require(command.kind == uapi::SubmitCommand::PLAIN && command.relocation_count == 0)?;
    Ok(Command { buffer: command.buffer, offset: command.offset, bytes: command.bytes })
}

fn wait_for_fence(device: &Device, wait: &mut uapi::WaitFence) -> Result<()> {
    let seconds = Duration::from_secs(wait.seconds.max(0) as u64);
    let deadline = seconds.saturating_add(Duration::from_nanos(wait.nanoseconds.max(0) as u64));
    device.wait_for_fence(wait.queue, Fence(wait.fence), deadline)
}

fn create_syncobj(device: &Device, new: &mut uapi::SyncobjCreate) -> Result<()> {
    require(new.flags & !uapi::SyncobjCreate::SIGNALLED == 0)?;
    new.handle = device.syncobjs().create((new.flags != 0).then_some(Fence::SIGNALLED));
    Ok(())
}

fn replace_fences(device: &Device, call: &Call, list: &mut uapi::SyncobjList, fence: Option<Fence>) -> Result<()> {
    device.syncobjs().replace(&call.list(list.handles, list.count)?, fence)
}

fn wait_for_syncobjs(device: &Device, call: &Call, argument: &mut uapi::SyncobjWait) -> Result<()> {
    use uapi::SyncobjWait;
    require(argument.flags & !(SyncobjWait::ALL | SyncobjWait::FOR_SUBMIT) == 0)?;
    let wait = Wait {
        all: argument.flags & SyncobjWait::ALL != 0,
        for_submit: argument.flags & SyncobjWait::FOR_SUBMIT != 0,
        deadline: Duration::from_nanos(argument.deadline_ns.max(0) as u64),
    };
    let handles = call.list(argument.handles, argument.count)?;
    argument.first_signalled = device.syncobjs().wait(&handles, wait)? as u32;
    Ok(())
}

fn export_sync_file(device: &Device, export: &mut uapi::SyncobjFile) -> Result<()> {
    require(export.flags == uapi::SyncobjFile::SYNC_FILE)?;
    let fence = device.syncobjs().fence(export.handle)?.ok_or(Errno::INVAL)?;
    export.file = device.sync_files().export(fence)?.into_raw_fd();
    Ok(())
}

fn import_sync_file(device: &Device, call: &Call, import: &mut uapi::SyncobjFile) -> Result<()> {
    require(import.flags == uapi::SyncobjFile::SYNC_FILE)?;
    let fence = device.sync_files().fence(call.borrow(import.file)?).ok_or(Errno::INVAL)?;
    device.syncobjs().replace(&[import.handle], Some(fence))
}

fn merge_sync_files(device: &Device, call: &Call, fence: Fence, merge: &mut uapi::SyncFileMerge) -> Result<()> {
    let other = device.sync_files().fence(call.borrow(merge.other)?).ok_or(Errno::NOENT)?;
    merge.merged = device.sync_files().export(fence.max(other))?.into_raw_fd();
    Ok(())
}
