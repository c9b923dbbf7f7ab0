//! `sdma`: the peer's pools are mapped into the caller, as shared memory and through the device's IPC.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd};
use std::{io, mem, process};

use memmap2::MmapOptions;
use osu_rs_common::memory::{Export, Host, Import, Span};
use osu_rs_common::peers::Peers;
use osu_rs_common::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Route, Site, Transport, allocate, direct, touch};
use crate::control::gate;
use crate::direction::{Direction, Side, Sides};
use crate::layout::Layout;

#[derive(Serialize, Deserialize)]
struct Offer {
    /// The host pool's file has no name in any directory, so it cannot outlast the job.
    path: String,
    /// Tells that file from whatever has the same path on another node.
    name: String,
    device_handle: Option<Vec<u8>>,
}

pub struct Sdma {
    own: Sides<Span<'static>>,
    peer_host: Span<'static>,
    /// None where the rank is its own peer.
    peer_device: Option<Import>,
    export: Option<Export<'static>>,
}

fn create_file(bytes: usize) -> io::Result<(File, String)> {
    let name = format!("osu-rs-{:x}", u128::from_le_bytes(gate::random_key()?.as_chunks().0[0]));
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(CString::new(&*name)?.as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    file.set_len(bytes as u64).map(|()| (file, name))
}

/// For good, and with every page present, so that no fault is timed. A pool's owner maps it first.
fn map(site: &Site, file: &File) -> Result<Span<'static>> {
    let bytes = site.pool_bytes[Side::Host];
    let map = MmapOptions::new().len(bytes).map_raw(file);
    let map = mem::ManuallyDrop::new(map.context(format_args!("cannot map {bytes} bytes of shared memory"))?);
    // SAFETY: the mapping is never undone, and is reached only through spans.
    let span = touch(unsafe { Span::from_raw(&Host, map.as_mut_ptr(), bytes) })?;
    site.device.map_or(Ok(()), |device| device.pin(span)).map(|()| span)
}

impl Sdma {
    pub fn open(site: &Site) -> Result<Self> {
        let (file, name) = create_file(site.pool_bytes[Side::Host]).context("cannot create shared memory")?;
        let own =
            Sides([map(site, &file)?, allocate(site.device, Side::Device, site.pool_bytes[Side::Device])?]);
        let (peer, pool) = (site.peer(), own[Side::Device]);
        if peer == site.world.rank() || site.settings.direction.is_some_and(|it| !it.is_remote) {
            return Ok(Self { own, peer_host: own[Side::Host], peer_device: None, export: None });
        }
        let card = site.device.filter(|_| !pool.is_empty()).map(|device| device.card);
        let export = card.map(|card| card.export(pool)).transpose()?;
        let path = format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd());
        let offer =
            site.swap(&Offer { path, name, device_handle: export.as_ref().map(|it| it.handle().into()) })?;

        if !fs::read_link(&offer.path).is_ok_and(|target| target.to_string_lossy().contains(&offer.name)) {
            bail!(
                "sdma cannot map the memory of rank {peer}, which runs on another node, in another container or as \
                 another user. Try host_rdma or host_tcp, or --backend memfabric in an Ascend super-node."
            );
        }
        let peer_file = File::options().read(true).write(true).open(&offer.path);
        let peer_host = map(site, &peer_file.context(format_args!("cannot open the pool of rank {peer}"))?)?;
        let import = card.zip(offer.device_handle).map(|(card, handle)| card.import(&handle, pool.len()));
        let peer_device =
            import.transpose().context(format_args!("cannot map the device memory of rank {peer}"))?;
        // This rank's file must stay open until its guest has opened it too.
        site.world.barrier();
        Ok(Self { own, peer_host, peer_device, export })
    }
}

impl Transport for Sdma {
    fn name(&self) -> String {
        if self.peer_device.is_some() { "shared memory and device IPC" } else { "shared memory" }.into()
    }

    fn pools(&self) -> Sides<Span<'static>> {
        self.own
    }

    fn route(&mut self, site: &Site, direction: Direction, layout: Layout) -> Result<Route<'_>> {
        let peer =
            Sides([self.peer_host, self.peer_device.as_ref().map_or(self.own[Side::Device], Import::span)]);
        direct::route(
            site,
            direction,
            if direction.is_remote { peer } else { self.own }[direction.pool],
            layout,
        )
    }

    fn close(self: Box<Self>, site: &Site) -> Result<()> {
        drop(self.peer_device);
        site.world.barrier();
        drop(self.export);
        Ok(())
    }
}
