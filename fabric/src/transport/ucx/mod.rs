//! `host_rdma` and `device_rdma`: UCX's put and get. The first takes device memory through the host.

mod api;
mod worker;

use std::ffi::{CStr, c_int};
use std::path::Path;
use std::{env, fs};

use osu_rs_common::memory::{Accelerator, Span};
use osu_rs_common::{Context, Error, Result, bail};

use super::stage::Stage;
use super::{Route, Site, Transport, allocate, direct};
use crate::device::Device;
use crate::direction::{Direction, Side, Sides};
use crate::layout::{Extent, Layout};
use crate::settings::OpType;
use worker::{Endpoint, Region, Remote, Worker};

pub struct Ucx {
    name: String,
    own: Sides<Span<'static>>,
    endpoint: Endpoint,
    buffers: Sides<Option<Region>>,
    peer: Sides<Option<Remote>>,
    stage: Option<(Stage, [Region; 2])>,
}

fn names_in(directory: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

/// What UCX may use, as far as the user's variables do not say.
fn choose_paths(site: &Site, device_transport: Option<&str>) -> Result<Vec<(&'static CStr, String)>> {
    let mut settings = Vec::new();
    let adapters = names_in("/sys/class/infiniband");
    if env::var_os("UCX_TLS").is_none() {
        if adapters.is_empty() {
            return Err(Error::agreed(format!(
                "{} needs an RDMA adapter, and {} has none. To measure another of UCX's transports, \
                 name it in UCX_TLS, as in UCX_TLS=tcp.",
                site.settings.op_type,
                osu_rs_common::machine::host_name(),
            )));
        }
        // Left to itself, UCX would use shared memory within a node.
        settings.push((c"TLS", ["ib"].into_iter().chain(device_transport).collect::<Vec<_>>().join(",")));
    }
    if env::var_os("UCX_NET_DEVICES").is_none() {
        // UCX's TCP listens on every interface that it may use.
        let interfaces = if_addrs::get_if_addrs().context("cannot list the network interfaces")?;
        let holds = |interface: &if_addrs::Interface| {
            interface.ip() == site.address() || (interface.is_loopback() && site.address().is_loopback())
        };
        let Some(interface) = interfaces.into_iter().find(holds).map(|interface| interface.name) else {
            bail!("no interface of this node has the address {}", site.address())
        };
        let chosen = match site.settings.data_url {
            Some(_) => names_in(format!("/sys/class/net/{interface}/device/infiniband")),
            None => Vec::new(),
        };
        let ports = |adapter: &String| {
            let ports = names_in(format!("/sys/class/infiniband/{adapter}/ports"));
            ports.iter().map(|port| format!("{adapter}:{port}")).collect::<Vec<_>>()
        };
        let usable = if chosen.is_empty() { &adapters } else { &chosen }.iter().flat_map(ports);
        settings.push((c"NET_DEVICES", usable.chain([interface]).collect::<Vec<_>>().join(",")));
    }
    Ok(settings)
}

/// The transport that UCX needs for a device's memory, and that memory's type.
fn support_for(device: Device) -> Option<(&'static str, c_int)> {
    match device.card.accelerator() {
        Accelerator::Cuda => Some(("cuda_copy", api::MEMORY_CUDA)),
        Accelerator::Rocm => Some(("rocm_copy", api::MEMORY_ROCM)),
        _ => None,
    }
}

impl Ucx {
    pub fn open(site: &Site) -> Result<Self> {
        let (support, is_direct) =
            (site.device.and_then(support_for), site.settings.op_type == OpType::DeviceRdma);
        let direct = support.filter(|_| is_direct);
        let worker = Worker::new(&choose_paths(site, direct.map(|(transport, _)| transport))?)?;
        let knows_device = support.map_or(Ok(false), |(_, memory_type)| worker.reaches(memory_type))?;
        match (site.device.filter(|_| is_direct && !knows_device), support) {
            (None, _) => {}
            (Some(device), None) => {
                bail!(
                    "UCX cannot reach {} memory; try --backend memfabric, or host_rdma",
                    device.card.accelerator()
                )
            }
            (_, Some((transport, _))) => bail!(
                "this UCX cannot reach device memory: it was built without {transport}, or UCX_TLS leaves that out. \
                 host_rdma takes device memory through the host."
            ),
        }
        let memory_types = Sides([Some(api::MEMORY_HOST), direct.map(|(_, memory_type)| memory_type)]);
        let register = |side, span: Span<'static>| {
            memory_types[side].filter(|_| !span.is_empty()).map(|it| worker.register(span, it)).transpose()
        };
        let buffers = Sides::try_new(|side| register(side, site.buffers[side]))?;
        let host_pool = worker.allocate(site.pool_bytes[Side::Host].max(1))?;
        // A UCX that knows the device has pinned the pool already, and that cannot be done twice.
        site.device.filter(|_| !knows_device).map_or(Ok(()), |device| device.pin(host_pool.span))?;
        let own =
            Sides([host_pool.span, allocate(site.device, Side::Device, site.pool_bytes[Side::Device])?]);
        let pools = Sides([Some(host_pool), register(Side::Device, own[Side::Device])?]);
        let stage = match site.device.filter(|_| direct.is_none()).map(Stage::new).transpose()? {
            Some(stage) => {
                let [one, other] = stage.buffers().map(|span| worker.register(span, api::MEMORY_HOST));
                Some((stage, [one?, other?]))
            }
            None => None,
        };

        site.control.while_waiting(move || while worker.progress() {});
        let offers = Sides::try_new(|side| pools[side].map(|pool| worker.offer(pool)).transpose())?;
        let (address, offers) = site.swap(&(worker.address()?, offers.0))?;
        let endpoint = worker.connect(&address).context(format_args!("cannot reach rank {}", site.peer()))?;
        let offers = Sides(offers);
        let peer =
            Sides::try_new(|side| offers[side].as_ref().map(|offer| endpoint.accept(offer)).transpose())?;
        let ([major, minor, patch], lanes) = (worker.version, Vec::from_iter(endpoint.lanes()?).join(", "));
        Ok(Self {
            name: format!("UCX {major}.{minor}.{patch} over {lanes}"),
            own,
            endpoint,
            buffers,
            peer,
            stage,
        })
    }
}

impl Transport for Ucx {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn pools(&self) -> Sides<Span<'static>> {
        self.own
    }

    fn route(&mut self, site: &Site, direction: Direction, layout: Layout) -> Result<Route<'_>> {
        let Some(pool) = self.peer[direction.pool].filter(|_| direction.is_remote) else {
            return direct::route(site, direction, self.own[direction.pool], layout);
        };
        let (endpoint, is_put, extents) = (&mut self.endpoint, direction.is_write, layout.extents());
        // A get is complete once its data is here, but a put as soon as its data has left.
        let finish = if is_put { Endpoint::complete } else { Endpoint::wait };
        let (means, buffer) = (if is_put { "UCX put" } else { "UCX get" }, site.buffers[direction.buffer]);
        if let Some(region) = self.buffers[direction.buffer] {
            return Ok(Route::new(means, move || {
                for &Extent { offset, len } in &extents {
                    endpoint.start(is_put, &region, buffer.part(offset, len), pool, offset)?;
                }
                finish(endpoint)
            }));
        }
        let (stage, regions) = self.stage.as_mut().expect("memory that UCX cannot reach has a stage");
        Ok(Route::new(format!("{means} through host memory"), move || {
            let transfer = |piece: Span, extents: &[Extent]| {
                let (region, mut staged) =
                    (&regions[usize::from(piece.start() == regions[1].span.start())], 0);
                for &Extent { offset, len } in extents {
                    endpoint.start(is_put, region, piece.part(staged, len), pool, offset)?;
                    staged += len;
                }
                endpoint.wait()
            };
            if is_put {
                stage.out_of(buffer, &extents, transfer)
            } else {
                stage.onto(buffer, &extents, transfer)
            }?;
            finish(endpoint)
        }))
    }
}
