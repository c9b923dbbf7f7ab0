//! NVIDIA GPUs, through the driver alone, which is loaded when a run first asks for it.

use std::cell::RefCell;
use std::ffi::{CString, c_int, c_uint, c_void};
use std::ptr;
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys::{self, CUresult};

use super::driver::{self, Driver, Kind, RawStream, Transfer, load_library};
use super::kernels::{self, Kernel, Launch};
use crate::results::Device;
use crate::{Context, Error, Result, bail, functions};

/// The code that a driver function returns. cudarc would panic if the function were missing.
macro_rules! code_of {
    ($name:ident($($argument:expr),*)) => {{
        static IS_THERE: LazyLock<bool> = LazyLock::new(|| has(stringify!($name)));
        if *IS_THERE { Ok(sys::$name($($argument),*)) } else { Err(too_old(stringify!($name))) }
    }};
}

macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        code_of!($name($($argument),*)).and_then(|code| check(stringify!($name), code))
    };
}

fn has(function: &str) -> bool {
    // SAFETY: `count` has loaded the library, and the symbol is not used.
    unsafe { sys::culib().get::<*const c_void>(function) }.is_ok()
}

fn too_old(function: &str) -> Error {
    Error::new(format!("the CUDA driver lacks {function}; one for CUDA 12 or later is needed"))
}

fn check(function: &str, code: CUresult) -> Result<()> {
    if code == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut meaning = ptr::null();
    // SAFETY: the driver leaves the pointer null, or points it at a string of its own.
    let meaning = unsafe { code_of!(cuGetErrorString(code, &mut meaning)).map(|_| driver::text_at(meaning)) };
    bail!("CUDA's {function} failed with code {}: {}", code as u32, meaning.unwrap_or_default())
}

// From CUDA 12.8 on, so not among the bindings for 12.0.
functions! {
    struct Batches {
        cuMemcpyBatchAsync(
            *const usize, *const usize, *const usize, usize, *const CopyAttributes, *const usize, usize, *mut usize, RawStream
        ) -> CUresult;
    }
}

/// `CUmemcpyAttributes`.
#[repr(C)]
struct CopyAttributes {
    source_access_order: c_uint,
    location_hints: [[c_int; 2]; 2],
    flags: c_uint,
}

const IN_STREAM_ORDER: CopyAttributes =
    CopyAttributes { source_access_order: 1, location_hints: [[0; 2]; 2], flags: 0 };
const CU_DEVICE_CPU: sys::CUdevice = -1;

struct Cuda {
    ordinal: sys::CUdevice,
    context: sys::CUcontext,
    device: Device,
    batches: Option<Batches>,
    /// The driver compiles them on first use.
    kernels: OnceLock<Result<Vec<sys::CUfunction>>>,
}

// SAFETY: the driver's handles may be used on any thread.
unsafe impl Sync for Cuda {}

pub(super) fn count() -> Result<usize> {
    load_library(&["libcuda.so.1"]).context("there is no CUDA driver")?;
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    unsafe {
        match code_of!(cuInit(0))? {
            CUresult::CUDA_ERROR_NO_DEVICE => return Ok(0),
            code => check("cuInit", code)?,
        }
        call!(cuDeviceGetCount(&mut count))?;
    }
    Ok(count as usize)
}

pub(super) fn open(index: usize) -> Result<Box<dyn Driver>> {
    let (mut ordinal, mut context) = (0, ptr::null_mut());
    // SAFETY: `count` has started the driver, and each pointer is to a local of the stated length.
    unsafe {
        call!(cuDeviceGet(&mut ordinal, index as c_int))?;
        call!(cuDevicePrimaryCtxRetain(&mut context, ordinal))?;
        let name = driver::text(|text, length| call!(cuDeviceGetName(text, length, ordinal)))?;
        let pci = driver::text(|text, length| call!(cuDeviceGetPCIBusId(text, length, ordinal)))?;
        let (device, batches) = (driver::device_at(index, name, &pci), Batches::load(sys::culib()).ok());
        Ok(Box::new(Cuda { ordinal, context, device, batches, kernels: OnceLock::new() }))
    }
}

fn load_kernels() -> Result<Vec<sys::CUfunction>> {
    let ptx = CString::new(kernels::PTX).context("the kernels are not text")?;
    let mut module = ptr::null_mut();
    // SAFETY: the image is a C string, and the other pointer is to a local.
    unsafe { call!(cuModuleLoadData(&mut module, ptx.as_ptr().cast())) }?;
    let find = |kernel: &Kernel| {
        let mut function = ptr::null_mut();
        // SAFETY: the module has just been loaded, and is never unloaded.
        unsafe { call!(cuModuleGetFunction(&mut function, module, kernel.name().as_ptr())) }
            .map(|()| function)
    };
    Kernel::ALL.iter().map(find).collect()
}

impl Driver for Cuda {
    fn device(&self) -> Option<Device> {
        Some(self.device.clone())
    }

    fn make_current(&self) -> Result<()> {
        // SAFETY: the context is never released.
        unsafe { call!(cuCtxSetCurrent(self.context)) }
    }

    fn available(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free as u64)
    }

    fn cache_bytes(&self) -> Result<usize> {
        let (mut bytes, l2) = (0, sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDeviceGetAttribute(&mut bytes, l2, self.ordinal)) }.map(|()| bytes as usize)
    }

    fn allocate(&self, kind: Kind, bytes: usize) -> Result<*mut c_void> {
        let mut start: *mut c_void = ptr::null_mut();
        let (on_host, on_device) = (&raw mut start, (&raw mut start).cast());
        let everywhere = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as c_uint;
        let mapped = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the pointer is to a local; CUDA runs only where addresses have 64 bits.
        unsafe {
            match kind {
                Kind::Device => call!(cuMemAlloc_v2(on_device, bytes))?,
                Kind::Managed => call!(cuMemAllocManaged(on_device, bytes, everywhere))?,
                Kind::Pinned => call!(cuMemHostAlloc(on_host, bytes, mapped))?,
            }
        }
        Ok(start)
    }

    unsafe fn free(&self, kind: Kind, start: *mut c_void) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe {
            if kind == Kind::Pinned { call!(cuMemFreeHost(start)) } else { call!(cuMemFree_v2(start as u64)) }
        }
    }

    unsafe fn copy(&self, Transfer { to, from, bytes, .. }: Transfer) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller. A small copy returns before the device has the data.
        unsafe { call!(cuMemcpy(to as u64, from as u64, bytes)).and_then(|()| self.wait(ptr::null_mut())) }
    }

    unsafe fn set(&self, start: *mut c_void, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(cuMemsetD8_v2(start as u64, byte, bytes)).and_then(|()| self.wait(ptr::null_mut())) }
    }

    fn create_stream(&self) -> Result<RawStream> {
        let (mut stream, flags) = (ptr::null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING as c_uint);
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuStreamCreate(&mut stream, flags)) }.map(|()| stream.cast())
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(cuStreamDestroy_v2(stream.cast())) }
    }

    unsafe fn start_copy(&self, Transfer { to, from, bytes, .. }: Transfer, stream: RawStream) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(cuMemcpyAsync(to as u64, from as u64, bytes, stream.cast())) }
    }

    unsafe fn start_copies(&self, transfers: &[Transfer], stream: RawStream) -> Result<()> {
        let Some(batches) = self.batches.as_ref().filter(|_| transfers.len() > 1) else {
            // SAFETY: as `Driver` asks of the caller.
            return transfers.iter().try_for_each(|&transfer| unsafe { self.start_copy(transfer, stream) });
        };
        // Kept for its allocation, since this call is timed.
        thread_local!(static LISTS: RefCell<Vec<usize>> = RefCell::default());
        let code = LISTS.with_borrow_mut(|lists| {
            lists.clear();
            lists.extend(transfers.iter().map(|transfer| transfer.to as usize));
            lists.extend(transfers.iter().map(|transfer| transfer.from as usize));
            lists.extend(transfers.iter().map(|transfer| transfer.bytes));
            let (count, copy, mut failed) = (transfers.len(), batches.cuMemcpyBatchAsync, 0);
            let [to, from, bytes] = [0, 1, 2].map(|list| lists[list * count..].as_ptr());
            // SAFETY: the three lists have that count, and one set of attributes holds from index 0 on.
            unsafe { copy(to, from, bytes, count, &IN_STREAM_ORDER, &0, 1, &mut failed, stream) }
        });
        check("cuMemcpyBatchAsync", code)
    }

    unsafe fn wait(&self, stream: RawStream) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(cuStreamSynchronize(stream.cast())) }
    }

    unsafe fn is_idle(&self, stream: RawStream) -> Result<bool> {
        // SAFETY: as `Driver` asks of the caller.
        match unsafe { code_of!(cuStreamQuery(stream.cast())) }? {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            code => check("cuStreamQuery", code).map(|()| true),
        }
    }

    unsafe fn register(&self, start: *mut c_void, bytes: usize) -> Result<()> {
        let mapped = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        let mut on_device = 0;
        // SAFETY: as `Driver` asks of the caller; the other pointer is to a local.
        unsafe {
            call!(cuMemHostRegister_v2(start, bytes, mapped))?;
            call!(cuMemHostGetDevicePointer_v2(&mut on_device, start, 0))?;
        }
        if on_device != start as u64 {
            bail!("this CUDA device cannot reach registered host memory at the host's addresses");
        }
        Ok(())
    }

    unsafe fn unregister(&self, start: *mut c_void) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(cuMemHostUnregister(start)) }
    }

    unsafe fn export(&self, start: *mut c_void, _: usize) -> Result<Vec<u8>> {
        let mut handle = vec![0u8; size_of::<sys::CUipcMemHandle>()];
        // SAFETY: as `Driver` asks of the caller; a handle is plain bytes.
        unsafe { call!(cuIpcGetMemHandle(handle.as_mut_ptr().cast(), start as u64)) }.map(|()| handle)
    }

    fn import(&self, handle: &[u8], _: usize) -> Result<*mut c_void> {
        let handle: [u8; 64] = handle.try_into().context("that is no handle of CUDA memory")?;
        let (handle, mut start) = (sys::CUipcMemHandle { reserved: handle.map(|byte| byte as _) }, 0);
        let flags = sys::CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as c_uint;
        // SAFETY: the pointer is to a local, and the driver checks the handle.
        unsafe { call!(cuIpcOpenMemHandle_v2(&mut start, handle, flags)) }.map(|()| start as *mut c_void)
    }

    unsafe fn end_import(&self, _: &[u8], start: *mut c_void) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(cuIpcCloseMemHandle(start as u64)) }
    }

    fn has_kernels(&self) -> bool {
        true
    }

    unsafe fn launch(&self, launch: &Launch, stream: RawStream) -> Result<()> {
        let function =
            self.kernels.get_or_init(load_kernels).as_ref().map_err(Error::clone)?[launch.kernel as usize];
        let mut arguments =
            launch.arguments.each_ref().map(|it| ptr::from_ref(it).cast_mut().cast::<c_void>());
        let ([columns, rows], arguments) = (launch.blocks, arguments.as_mut_ptr());
        let (threads, stream) = (kernels::THREADS as c_uint, stream.cast());
        // SAFETY: as `Driver` asks of the caller; every parameter of every kernel has 64 bits.
        unsafe {
            call!(cuLaunchKernel(
                function,
                columns,
                rows,
                1,
                threads,
                1,
                1,
                0,
                stream,
                arguments,
                ptr::null_mut()
            ))
        }
    }

    unsafe fn start_move_to_host(&self, managed: *mut c_void, bytes: usize, stream: RawStream) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(cuMemPrefetchAsync(managed as u64, bytes, CU_DEVICE_CPU, stream.cast())) }
    }
}
