//! AMD GPUs, through HIP. Only calls that are the same in ROCm 5, 6 and 7 are used.

use std::ffi::{c_int, c_void};
use std::ptr;

use hip_sys::hiprt::{self as hip, hipError_t, hipMemcpyKind};

use super::driver::{self, Direction, Driver, Kind, RawStream, Transfer};
use crate::results::Device;
use crate::{Context, Result, bail};

macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        check(stringify!($name), hip::$name($($argument),*))
    };
}

fn check(function: &str, code: hipError_t) -> Result<()> {
    if code == hipError_t::hipSuccess {
        return Ok(());
    }
    // SAFETY: HIP returns a string of its own for any code.
    let meaning = unsafe { driver::text_at(hip::hipGetErrorString(code)) };
    bail!("ROCm's {function} failed with code {}: {meaning}", code as u32)
}

fn kind_of(direction: Direction) -> hipMemcpyKind {
    match direction {
        Direction::HostToHost => hipMemcpyKind::hipMemcpyHostToHost,
        Direction::HostToDevice => hipMemcpyKind::hipMemcpyHostToDevice,
        Direction::DeviceToHost => hipMemcpyKind::hipMemcpyDeviceToHost,
        Direction::DeviceToDevice => hipMemcpyKind::hipMemcpyDeviceToDevice,
    }
}

struct Rocm {
    device: Device,
}

pub(super) fn count() -> Result<usize> {
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    match unsafe { hip::hipGetDeviceCount(&mut count) } {
        hipError_t::hipErrorNoDevice => Ok(0),
        code => check("hipGetDeviceCount", code).map(|()| count as usize),
    }
}

pub(super) fn open(index: usize) -> Result<Box<dyn Driver>> {
    // SAFETY: each pointer is to a buffer of the stated length.
    unsafe {
        let name = driver::text(|text, length| call!(hipDeviceGetName(text, length, index as c_int)))?;
        let pci = driver::text(|text, length| call!(hipDeviceGetPCIBusId(text, length, index as c_int)))?;
        Ok(Box::new(Rocm { device: driver::device_at(index, name, &pci) }))
    }
}

impl Driver for Rocm {
    fn device(&self) -> Option<Device> {
        Some(self.device.clone())
    }

    fn make_current(&self) -> Result<()> {
        // SAFETY: HIP checks the index.
        unsafe { call!(hipSetDevice(self.device.index as c_int)) }
    }

    fn available(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(hipMemGetInfo(&mut free, &mut total)) }.map(|()| free as u64)
    }

    fn allocate(&self, kind: Kind, bytes: usize) -> Result<*mut c_void> {
        let mut start = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe {
            match kind {
                Kind::Device => call!(hipMalloc(&mut start, bytes))?,
                Kind::Pinned => call!(hipHostMalloc(&mut start, bytes, hip::hipHostMallocDefault))?,
                Kind::Managed => bail!("managed memory needs CUDA"),
            }
        }
        Ok(start)
    }

    unsafe fn free(&self, kind: Kind, start: *mut c_void) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { if kind == Kind::Pinned { call!(hipHostFree(start)) } else { call!(hipFree(start)) } }
    }

    unsafe fn copy(&self, Transfer { to, from, bytes, direction }: Transfer) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe {
            call!(hipMemcpy(to, from, bytes, kind_of(direction))).and_then(|()| self.wait(ptr::null_mut()))
        }
    }

    unsafe fn set(&self, start: *mut c_void, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(hipMemset(start, byte.into(), bytes)).and_then(|()| self.wait(ptr::null_mut())) }
    }

    fn create_stream(&self) -> Result<RawStream> {
        let mut stream = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(hipStreamCreateWithFlags(&mut stream, hip::hipStreamNonBlocking)) }
            .map(|()| stream.cast())
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(hipStreamDestroy(stream.cast())) }
    }

    unsafe fn start_copy(
        &self,
        Transfer { to, from, bytes, direction }: Transfer,
        stream: RawStream,
    ) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(hipMemcpyAsync(to, from, bytes, kind_of(direction), stream.cast())) }
    }

    unsafe fn wait(&self, stream: RawStream) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(hipStreamSynchronize(stream.cast())) }
    }

    unsafe fn is_idle(&self, stream: RawStream) -> Result<bool> {
        // SAFETY: as `Driver` asks of the caller.
        match unsafe { hip::hipStreamQuery(stream.cast()) } {
            hipError_t::hipErrorNotReady => Ok(false),
            code => check("hipStreamQuery", code).map(|()| true),
        }
    }

    unsafe fn register(&self, start: *mut c_void, bytes: usize) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(hipHostRegister(start, bytes, hip::hipHostRegisterDefault)) }
    }

    unsafe fn unregister(&self, start: *mut c_void) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(hipHostUnregister(start)) }
    }

    unsafe fn export(&self, start: *mut c_void, _: usize) -> Result<Vec<u8>> {
        let mut handle = vec![0u8; size_of::<hip::hipIpcMemHandle_t>()];
        // SAFETY: as `Driver` asks of the caller; a handle is plain bytes.
        unsafe { call!(hipIpcGetMemHandle(handle.as_mut_ptr().cast(), start)) }.map(|()| handle)
    }

    fn import(&self, handle: &[u8], _: usize) -> Result<*mut c_void> {
        let handle: [u8; 64] = handle.try_into().context("that is no handle of ROCm memory")?;
        let (handle, mut start) =
            (hip::hipIpcMemHandle_t { reserved: handle.map(|byte| byte as _) }, ptr::null_mut());
        // SAFETY: the pointer is to a local, and HIP checks the handle.
        let mut open = |flags| unsafe { hip::hipIpcOpenMemHandle(&mut start, handle, flags) };
        // The one flag that HIP accepts, hipIpcMemLazyEnablePeerAccess, was 0 in early ROCm 5 and is 1 since.
        let code =
            Some(open(1)).filter(|&code| code != hipError_t::hipErrorInvalidValue).unwrap_or_else(|| open(0));
        check("hipIpcOpenMemHandle", code).map(|()| start)
    }

    unsafe fn end_import(&self, _: &[u8], start: *mut c_void) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(hipIpcCloseMemHandle(start)) }
    }
}
