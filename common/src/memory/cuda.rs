//! NVIDIA GPUs, through the driver alone, which is loaded when a run first asks for it.

use std::sync::Arc;

use cudarc::driver::{CudaContext, DriverError, result, sys};

use super::{Memory, Span};
use crate::results::Device;
use crate::{Context, Error, Result, bail, machine};

struct Cuda {
    context: Arc<CudaContext>,
    device: Device,
}

fn failed(doing: &str) -> impl Fn(DriverError) -> Error {
    move |error| Error::new(format!("CUDA could not {doing}: {:?}", error.0))
}

/// Makes the device for this node-local rank current.
pub(super) fn open(local_rank: usize) -> Result<&'static dyn Memory> {
    // SAFETY: loading NVIDIA's driver runs only its own initialisers. cudarc would panic if it were missing.
    let driver = unsafe { libloading::Library::new("libcuda.so.1") };
    std::mem::forget(driver.context("there is no CUDA driver, since libcuda.so.1 cannot be loaded")?);
    let count = match CudaContext::device_count() {
        Ok(0) | Err(DriverError(sys::CUresult::CUDA_ERROR_NO_DEVICE)) => {
            bail!("the CUDA driver finds no device; check nvidia-smi and CUDA_VISIBLE_DEVICES")
        }
        count => count.map_err(failed("start"))?,
    };
    let index = local_rank % count as usize;
    let context = CudaContext::new(index).map_err(failed("open its device"))?;
    let attribute = |which| context.attribute(which).map_err(failed("describe its device"));
    let pci = format!(
        "{:04x}:{:02x}:{:02x}.0",
        attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
        attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
        attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
    );
    let name = context.name().map_err(failed("describe its device"))?;
    let device = Device { index, name, numa_node: machine::numa_node(&pci), pci: Some(pci) };
    Ok(Box::leak(Box::new(Cuda { context, device })))
}

impl Cuda {
    /// Small copies from the host and all fills return before the device has done them.
    fn finish(&self, doing: &str, started: Result<(), DriverError>) -> Result<()> {
        started.and_then(|()| self.context.synchronize()).map_err(failed(doing))
    }
}

impl Memory for Cuda {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn device(&self) -> Option<Device> {
        Some(self.device.clone())
    }

    fn available(&self) -> Result<u64> {
        result::mem_get_info().map(|(free, _)| free as u64).map_err(failed("tell its free memory"))
    }

    fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        // SAFETY: the context is current, and the memory is set before it is read.
        let start = unsafe { result::malloc_sync(bytes) };
        start.map(|start| start as *mut u8).map_err(failed(&format!("allocate {bytes} bytes")))
    }

    unsafe fn free(&self, start: *mut u8, _: usize) {
        // SAFETY: the caller passes what `allocate` returned. A failure here loses no result.
        let _ = unsafe { result::free_sync(start as u64) };
    }

    fn write(&self, span: Span, bytes: &[u8]) -> Result<()> {
        // SAFETY: the span is device memory as long as the slice.
        self.finish("copy to its device", unsafe { result::memcpy_htod_sync(span.start() as u64, bytes) })
    }

    fn read(&self, span: Span, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the span is device memory as long as the slice.
        unsafe { result::memcpy_dtoh_sync(bytes, span.start() as u64) }
            .map_err(failed("copy from its device"))
    }

    fn set(&self, span: Span, byte: u8) -> Result<()> {
        // SAFETY: the span is device memory of this length.
        self.finish("fill a buffer", unsafe { result::memset_d8_sync(span.start() as u64, byte, span.len()) })
    }
}
