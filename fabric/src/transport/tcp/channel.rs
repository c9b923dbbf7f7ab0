//! Moves scattered blocks through a socket, many in each system call.

use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::{io, mem};

use osu_rs_common::memory::Span;
use osu_rs_common::{Context, Result, alarm};

use super::super::stage::Stage;
use crate::control::gate::{self, lost};
use crate::device::Device;
use crate::layout::Extent;

pub struct Channel {
    pub stream: TcpStream,
    stage: Option<Stage>,
    /// What the next transfer moves.
    vectors: Vec<libc::iovec>,
}

fn vector(span: Span) -> libc::iovec {
    libc::iovec { iov_base: span.address(), iov_len: span.len() }
}

impl Channel {
    pub fn new(stream: TcpStream, device: Option<Device>) -> Result<Self> {
        // A server waits for as long as the other directions take, and a caller has its watchdog.
        gate::set_timeout(&stream, None).context("cannot set up a socket")?;
        Ok(Self { stream, stage: device.map(Stage::new).transpose()?, vectors: Vec::new() })
    }

    /// Sends `head`, and then these parts of the memory.
    pub fn send(&mut self, head: &[u8], memory: Span<'static>, extents: &[Extent]) -> Result<()> {
        self.vectors.clear();
        self.vectors.push(libc::iovec { iov_base: head.as_ptr().cast_mut().cast(), iov_len: head.len() });
        self.transfer(true, memory, extents)
    }

    pub fn receive(&mut self, memory: Span<'static>, extents: &[Extent]) -> Result<()> {
        self.vectors.clear();
        self.transfer(false, memory, extents)
    }

    fn transfer(&mut self, is_sending: bool, memory: Span<'static>, extents: &[Extent]) -> Result<()> {
        let Self { stream, stage, vectors } = self;
        let Some(stage) = stage.as_mut().filter(|_| memory.memory().is_on_card()) else {
            vectors.extend(extents.iter().map(|extent| vector(memory.part(extent.offset, extent.len))));
            // SAFETY: the vectors are parts of a host span, after a head that is only ever sent.
            return unsafe { drain(stream, is_sending, vectors) };
        };
        let piece = |piece: Span, _: &[Extent]| {
            vectors.push(vector(piece));
            // SAFETY: the same.
            unsafe { drain(stream, is_sending, vectors) }
        };
        if is_sending { stage.out_of(memory, extents, piece) } else { stage.onto(memory, extents, piece) }
    }
}

/// Sends or fills all the vectors, and leaves none.
///
/// # Safety
/// They are live host memory, which is writable unless it is sent.
unsafe fn drain(stream: &TcpStream, is_sending: bool, vectors: &mut Vec<libc::iovec>) -> Result<()> {
    let mut first = 0;
    while first < vectors.len() {
        // SAFETY: all zeros is an empty message, and the caller vouches for the vectors.
        let moved = unsafe {
            let mut message: libc::msghdr = mem::zeroed();
            message.msg_iov = vectors[first..].as_mut_ptr();
            message.msg_iovlen = (vectors.len() - first).min(libc::UIO_MAXIOV as usize) as _;
            let socket = stream.as_raw_fd();
            if is_sending {
                libc::sendmsg(socket, &message, 0)
            } else {
                libc::recvmsg(socket, &mut message, 0)
            }
        };
        let mut moved = match usize::try_from(moved).map_err(|_| io::Error::last_os_error()) {
            Ok(0) => return Err(lost(io::ErrorKind::UnexpectedEof.into())),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
            moved => moved.map_err(lost)?,
        };
        while let Some(vector) = vectors.get_mut(first) {
            if moved < vector.iov_len {
                (vector.iov_base, vector.iov_len) =
                    (vector.iov_base.wrapping_byte_add(moved), vector.iov_len - moved);
                break;
            }
            (moved, first) = (moved - vector.iov_len, first + 1);
        }
        alarm::beat();
    }
    vectors.clear();
    Ok(())
}
