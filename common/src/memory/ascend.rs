//! Huawei's Ascend NPUs, through AscendCL, which is loaded when a run first asks for it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{env, ptr};

use super::driver::{self, Direction, Driver, Kind, RawStream, Transfer, load_library};
use crate::results::Device;
use crate::{Context, Error, Result, bail, functions};

functions! {
    struct Acl {
        aclInit(*const c_char) -> c_int;
        aclGetRecentErrMsg() -> *const c_char;
        aclrtGetSocName() -> *const c_char;
        aclrtGetDeviceCount(*mut u32) -> c_int;
        aclrtSetDevice(i32) -> c_int;
        aclrtGetMemInfo(c_int, *mut usize, *mut usize) -> c_int;
        aclrtMalloc(*mut *mut c_void, usize, c_int) -> c_int;
        aclrtFree(*mut c_void) -> c_int;
        aclrtMallocHost(*mut *mut c_void, usize) -> c_int;
        aclrtFreeHost(*mut c_void) -> c_int;
        aclrtMemcpy(*mut c_void, usize, *const c_void, usize, c_int) -> c_int;
        aclrtMemcpyAsync(*mut c_void, usize, *const c_void, usize, c_int, RawStream) -> c_int;
        aclrtMemset(*mut c_void, usize, i32, usize) -> c_int;
        aclrtCreateStream(*mut RawStream) -> c_int;
        aclrtDestroyStream(RawStream) -> c_int;
        aclrtSynchronizeStream(RawStream) -> c_int;
    }
}

// Older releases lack these.
functions! {
    struct Ipc {
        aclrtIpcMemGetExportKey(*mut c_void, usize, *mut c_char, usize, u64) -> c_int;
        aclrtIpcMemImportByKey(*mut *mut c_void, *const c_char, u64) -> c_int;
        aclrtIpcMemClose(*const c_char) -> c_int;
    }
}

const ACL_ERROR_REPEAT_INITIALIZE: c_int = 100002;
const ACL_MEM_MALLOC_HUGE_FIRST: c_int = 0;
const ACL_DDR_MEM: c_int = 0;
const ACL_HBM_MEM: c_int = 1;
const EXPORT_TO_ANY_HOLDER_OF_THE_KEY: u64 = 1;
const IMPORT_WITH_PEER_ACCESS: u64 = 1;
const KEY_BYTES: usize = 65;
const ASYNC_ALIGNMENT: usize = 64;
const BOUNCE_BYTES: usize = 16 << 20;

struct Library {
    acl: Acl,
    ipc: Result<Ipc>,
}

macro_rules! call {
    ($library:expr, $table:expr, $name:ident($($argument:expr),*)) => {
        $library.check(stringify!($name), ($table.$name)($($argument),*))
    };
    ($library:expr, $name:ident($($argument:expr),*)) => {
        call!($library, $library.acl, $name($($argument),*))
    };
}

impl Library {
    fn get() -> Result<&'static Self> {
        static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(Library::start);
        LIBRARY.as_ref().map_err(Error::clone)
    }

    fn start() -> Result<Self> {
        let in_toolkit =
            env::var_os("ASCEND_HOME_PATH").map(|home| PathBuf::from(home).join("lib64/libascendcl.so"));
        let files: Vec<PathBuf> = ["libascendcl.so".into()].into_iter().chain(in_toolkit).collect();
        let file = load_library(&files).context("there is no Ascend runtime (source CANN's set_env.sh)")?;
        let acl = Acl::load(file).context("the Ascend runtime cannot be used")?;
        let library = Self { acl, ipc: Ipc::load(file).context("the Ascend runtime cannot share memory") };
        // SAFETY: a null path means no configuration file.
        match unsafe { (library.acl.aclInit)(ptr::null()) } {
            ACL_ERROR_REPEAT_INITIALIZE => Ok(library),
            code => library.check("aclInit", code).map(|()| library),
        }
    }

    fn check(&self, function: &str, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: it returns null or a string of its own.
        let account = unsafe { driver::text_at((self.acl.aclGetRecentErrMsg)()) };
        bail!(
            "Ascend's {function} failed with code {code}: {}",
            account.trim().lines().next().unwrap_or_default()
        )
    }

    fn ipc(&self) -> Result<&Ipc> {
        self.ipc.as_ref().map_err(Error::clone)
    }
}

/// AscendCL copies some memory only in some ways, and leaves it to the caller to know which is which.
#[derive(Default)]
struct Known {
    pinned: Vec<Range<usize>>,
    imported: Vec<Range<usize>>,
    /// Device memory that lies between the host and imported memory.
    bounce: Option<usize>,
}

impl Known {
    fn needs_bounce(&self, transfer: Transfer) -> bool {
        transfer.direction != Direction::DeviceToDevice && has_an_end_in(transfer, &self.imported)
    }

    fn can_start(&self, transfer: Transfer) -> bool {
        let is_direct = match transfer.direction {
            Direction::HostToHost => false,
            Direction::DeviceToDevice => true,
            _ => has_an_end_in(transfer, &self.pinned) && !self.needs_bounce(transfer),
        };
        is_direct && (transfer.to as usize | transfer.from as usize).is_multiple_of(ASYNC_ALIGNMENT)
    }
}

fn has_an_end_in(Transfer { to, from, .. }: Transfer, ranges: &[Range<usize>]) -> bool {
    ranges.iter().any(|range| range.contains(&(to as usize)) || range.contains(&(from as usize)))
}

struct Ascend {
    library: &'static Library,
    index: usize,
    known: Mutex<Known>,
}

pub(super) fn count() -> Result<usize> {
    let (library, mut count) = (Library::get()?, 0);
    // SAFETY: the pointer is to a local.
    unsafe { call!(library, aclrtGetDeviceCount(&mut count)) }.map(|()| count as usize)
}

pub(super) fn open(index: usize) -> Result<Box<dyn Driver>> {
    Ok(Box::new(Ascend { library: Library::get()?, index, known: Mutex::default() }))
}

impl Ascend {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    unsafe fn copy_directly(&self, Transfer { to, from, bytes, direction }: Transfer) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(self.library, aclrtMemcpy(to, bytes, from, bytes, direction as c_int)) }
    }

    fn close(&self, handle: &[u8]) -> Result<()> {
        // SAFETY: the key is a C string.
        unsafe { call!(self.library, self.library.ipc()?, aclrtIpcMemClose(key(handle)?.as_ptr())) }
    }
}

fn key(handle: &[u8]) -> Result<&CStr> {
    CStr::from_bytes_until_nul(handle).context("that is no key of Ascend memory")
}

impl Driver for Ascend {
    fn device(&self) -> Option<Device> {
        // SAFETY: it returns null or a string of its own.
        let name = unsafe { driver::text_at((self.library.acl.aclrtGetSocName)()) };
        Some(driver::device_among(&["ASCEND_RT_VISIBLE_DEVICES"], self.index, name))
    }

    fn make_current(&self) -> Result<()> {
        // SAFETY: AscendCL checks the index.
        unsafe { call!(self.library, aclrtSetDevice(self.index as i32)) }
    }

    fn available(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        // The inference cards have no HBM.
        for memory in [ACL_HBM_MEM, ACL_DDR_MEM] {
            if total == 0 {
                // SAFETY: the pointers are to locals.
                unsafe { call!(self.library, aclrtGetMemInfo(memory, &mut free, &mut total)) }?;
            }
        }
        Ok(free as u64)
    }

    fn allocate(&self, kind: Kind, bytes: usize) -> Result<*mut c_void> {
        let mut start = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe {
            match kind {
                Kind::Device => {
                    call!(self.library, aclrtMalloc(&mut start, bytes, ACL_MEM_MALLOC_HUGE_FIRST))?
                }
                Kind::Pinned => call!(self.library, aclrtMallocHost(&mut start, bytes))?,
                Kind::Managed => bail!("managed memory needs CUDA"),
            }
        }
        if kind == Kind::Pinned {
            self.known().pinned.push(start as usize..start as usize + bytes);
        }
        Ok(start)
    }

    unsafe fn free(&self, kind: Kind, start: *mut c_void) -> Result<()> {
        if kind == Kind::Device {
            // SAFETY: as `Driver` asks of the caller.
            return unsafe { call!(self.library, aclrtFree(start)) };
        }
        self.known().pinned.retain(|range| range.start != start as usize);
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(self.library, aclrtFreeHost(start)) }
    }

    unsafe fn copy(&self, whole: Transfer) -> Result<()> {
        let mut known = self.known();
        if !known.needs_bounce(whole) {
            drop(known);
            // SAFETY: as `Driver` asks of the caller.
            return unsafe { self.copy_directly(whole) };
        }
        let bounce = match known.bounce {
            Some(bounce) => bounce,
            None => *known.bounce.insert(self.allocate(Kind::Device, BOUNCE_BYTES)? as usize),
        } as *mut c_void;
        let [first, second] = match whole.direction {
            Direction::HostToDevice => [whole.direction, Direction::DeviceToDevice],
            _ => [Direction::DeviceToDevice, whole.direction],
        };
        (0..whole.bytes).step_by(BOUNCE_BYTES).try_for_each(|offset| {
            let (to, from) = (whole.to.wrapping_byte_add(offset), whole.from.wrapping_byte_add(offset));
            let bytes = BOUNCE_BYTES.min(whole.bytes - offset);
            // SAFETY: these are parts of the caller's memory, and the lock keeps the bounce buffer ours.
            unsafe {
                self.copy_directly(Transfer { to: bounce, from, bytes, direction: first })?;
                self.copy_directly(Transfer { to, from: bounce, bytes, direction: second })
            }
        })
    }

    unsafe fn set(&self, start: *mut c_void, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(self.library, aclrtMemset(start, bytes, byte.into(), bytes)) }
    }

    fn create_stream(&self) -> Result<RawStream> {
        let mut stream = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.library, aclrtCreateStream(&mut stream)) }.map(|()| stream)
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(self.library, aclrtDestroyStream(stream)) }
    }

    unsafe fn start_copy(&self, transfer: Transfer, stream: RawStream) -> Result<()> {
        let Transfer { to, from, bytes, direction } = transfer;
        let can_start = self.known().can_start(transfer);
        // SAFETY: as `Driver` asks of the caller.
        unsafe {
            if can_start {
                call!(self.library, aclrtMemcpyAsync(to, bytes, from, bytes, direction as c_int, stream))
            } else {
                self.wait(stream).and_then(|()| self.copy(transfer))
            }
        }
    }

    unsafe fn wait(&self, stream: RawStream) -> Result<()> {
        // SAFETY: as `Driver` asks of the caller.
        unsafe { call!(self.library, aclrtSynchronizeStream(stream)) }
    }

    unsafe fn export(&self, start: *mut c_void, bytes: usize) -> Result<Vec<u8>> {
        let (ipc, mut handle) = (self.library.ipc()?, vec![0u8; KEY_BYTES]);
        let (key, flags) = (handle.as_mut_ptr().cast(), EXPORT_TO_ANY_HOLDER_OF_THE_KEY);
        // SAFETY: as `Driver` asks of the caller; the key's buffer has that length.
        unsafe { call!(self.library, ipc, aclrtIpcMemGetExportKey(start, bytes, key, KEY_BYTES, flags)) }?;
        Ok(handle)
    }

    fn end_export(&self, handle: &[u8]) -> Result<()> {
        self.close(handle)
    }

    fn import(&self, handle: &[u8], bytes: usize) -> Result<*mut c_void> {
        let (ipc, key, mut start) = (self.library.ipc()?, key(handle)?.as_ptr(), ptr::null_mut());
        // SAFETY: the key is a C string, and the other pointer is to a local.
        unsafe {
            call!(self.library, ipc, aclrtIpcMemImportByKey(&mut start, key, IMPORT_WITH_PEER_ACCESS))
        }?;
        self.known().imported.push(start as usize..start as usize + bytes);
        Ok(start)
    }

    unsafe fn end_import(&self, handle: &[u8], start: *mut c_void) -> Result<()> {
        self.known().imported.retain(|range| range.start != start as usize);
        self.close(handle)
    }
}
