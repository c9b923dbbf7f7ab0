//! The device's directions and MemFabric's library, against the stand-ins in `tests/c`.

use rig::{assert_near, despite_noise, each};

use crate::accelerators::{rocm_program, with_hip_stand_in};
use crate::fabric::*;

const HOST_POOL_DIRECTIONS: [&str; 5] = ["D2H", "H2RH", "D2RH", "RH2D", "RH2H"];

/// The CPU cannot touch its memory, so any copy that bypasses it crashes.
fn with_card(job: Job, vendor: &str) -> Job {
    let file = if vendor == "cuda" { "libcuda.so.1" } else { "libascendcl.so" };
    job.library(&c_library(&format!("{vendor}.c"), file)).env("STAND_IN_OPAQUE", "1")
}

fn with_memfabric(job: Job) -> Job {
    job.library(&c_library("smem.c", "libmf_smem.so"))
}

#[test]
fn every_direction_verifies() {
    let cases = [
        ("cuda", "sdma", "--engine dma", &ALL_DIRECTIONS[..]),
        ("cuda", "sdma", "--engine kernel", &ALL_DIRECTIONS),
        ("cuda", "host_tcp", "", &ALL_DIRECTIONS),
        ("cuda", "host_rdma:posix", "", &HOST_POOL_DIRECTIONS),
        ("ascend", "sdma", "", &ALL_DIRECTIONS),
        ("ascend", "host_tcp", "", &ALL_DIRECTIONS),
        ("ascend", "host_rdma:tcp", "", &HOST_POOL_DIRECTIONS),
    ];
    // The second needs three pieces where it is staged, with blocks across their borders.
    let shapes = [(1, "-s 64"), (3, "-s 400001 -bs 3 --stride 512K")];
    each(cases.into_iter().flat_map(|case| shapes.map(|shape| (case, shape))), |(case, (ranks, shape))| {
        let (vendor, path, flags, directions) = case;
        let job = over(path, &format!("-t all -cc 1 -ws {ranks} {shape} {flags}"));
        let run = with_card(job, vendor).run().succeeds().prints(&format!("# device: {vendor}, "));
        assert_verified(&run.stdout, directions, 0..ranks);
    });
}

#[test]
fn every_direction_verifies_on_rocm() {
    let Some(job) = rocm_program("bm_perf_benchmark") else { return };
    each(["sdma", "host_tcp"], |op_type| {
        let job = job.clone().args("-bw -t all -ws 2 --accelerator rocm -ot").args(op_type).args(ODD_BLOCKS);
        let run = with_hip_stand_in(job).direct().env("STAND_IN_OPAQUE", "1").run().succeeds();
        assert_verified(&run.stdout, &ALL_DIRECTIONS, 0..2);
    });
}

#[test]
fn the_output_names_the_engine_that_ran() {
    let cases =
        [("-bs 4", "kernel"), ("-bs 1", "dma"), ("-bs 4 --engine dma", "dma"), ("--engine kernel", "kernel")];
    each(cases, |(flags, engine)| {
        let job =
            with_card(fabric("-ot sdma -t h2d -ws 1 -cc 2").args(flags), "cuda").env("STAND_IN_TRACE", "1");
        let run = job.run().succeeds().prints(&format!("by {engine}\n"));
        assert_eq!(run.read("cuda.0").contains("cuLaunchKernel"), engine == "kernel");
    });
    with_card(fabric("-ot sdma -t all --engine kernel"), "ascend").run().is_refused(&["needs CUDA"]);
}

#[test]
fn ranks_take_the_devices_in_turn() {
    let job = |flags| with_card(fabric("-ot sdma -t d2rd -cc 1").args(flags), "cuda");
    let run = job("-ws 3 -d 1").run().succeeds().has_note("share a GPU");
    assert_eq!(Vec::from_iter(lines(&run.stdout).iter().map(|line| line.device)), [1.0, 0.0, 1.0]);
    job("-d 2").run().is_refused(&["no CUDA device 2"]);
    job("-s 0x30000000").run().is_refused(&["not enough memory", "device"]);
}

#[test]
fn a_device_copy_is_timed_until_it_has_been_waited_for() {
    despite_noise(|| {
        let job = with_card(fabric("-ot sdma -t h2d -ws 1 -cc 10"), "cuda");
        let run = job.env("STAND_IN_DELAY", "cuStreamSynchronize:1000").run().succeeds();
        assert_near(lines(&run.stdout)[0].call_us, 1000.0, &run);
    });
}

#[test]
fn damage_on_a_device_is_counted() {
    let job = with_card(fabric("-ot sdma -t all -ws 2 --engine dma").args(ODD_BLOCKS), "cuda");
    let run = with_fault(job, "damage").run().fails(&["verification failed"]);
    assert_eq!(Vec::from_iter(lines(&run.stdout).iter().map(|line| line.wrong)), [3.0; 20], "{run}");
}

#[test]
fn what_cannot_reach_a_device_says_so() {
    fabric("-ot sdma -t d2h").run().is_refused(&["cannot run d2h", "no accelerator"]);
    fabric("-ot sdma -t all --accelerator ascend").run().is_refused(&["libascendcl"]);
    with_card(over("host_rdma:tcp", "-t h2rd"), "cuda").run().is_refused(&["cannot reach a device's pool"]);
    with_card(over("device_rdma:tcp", "-t all -ws 2"), "cuda").run().is_refused(&["cuda_copy"]);
    with_card(over("device_rdma:tcp", "-t all -ws 2"), "ascend").run().is_refused(&["--backend memfabric"]);
    let failing =
        with_card(fabric("-ot sdma -t all -ws 2"), "cuda").env("STAND_IN_FAIL", "cuMemcpyAsync:719");
    failing.run().fails(&["cuMemcpyAsync", "719"]);
}

#[test]
fn memfabric_runs_every_op_type() {
    let cases = [
        ("sdma --backend memfabric", 1, &ALL_DIRECTIONS[..], "tcp://127.0.0.1:10005"),
        (
            "host_rdma --backend memfabric -rdma tcp://127.0.0.2:7",
            2,
            &HOST_POOL_DIRECTIONS,
            "tcp://127.0.0.2:7",
        ),
        ("host_tcp --backend memfabric", 4, &HOST_POOL_DIRECTIONS, "tcp://127.0.0.1:10005"),
        ("device_rdma --backend memfabric", 8, &ALL_DIRECTIONS, "tcp://127.0.0.1:10005"),
        ("host_urma -rdma ubc://0:0:0:0:0:0:a:b:9", 16, &HOST_POOL_DIRECTIONS, "ubc://0:0:0:0:0:0:a:b:9"),
    ];
    each(cases, |(flags, op_type, directions, data_url)| {
        let job = fabric("-t all -ws 2 --stride 16K").args(ODD_BLOCKS).args("-ot").args(flags);
        let run =
            with_memfabric(with_card(job, "ascend")).run().succeeds().prints("# transport: MemFabric 1.5\n");
        assert_verified(&run.stdout, directions, 0..2);
        assert!(!run.stdout.contains("The library logs"));
        let [first, calls] = ["smem.0", "smem.1"].map(|log| run.calls_in(log));
        assert_eq!(
            (calls[0].get("store"), calls[0].get("data_url")),
            (first[0].get("store"), Some(data_url))
        );
        assert_eq!(
            [calls[0].number("device"), calls[1].number("op_type"), calls[1].number("host")],
            [1, op_type, 2 << 20]
        );
        assert_eq!(calls.last().unwrap().number("in_order"), 1);
    });
}

#[test]
fn memfabrics_failures_fail_the_run() {
    let job = fabric("-ot host_urma -t all -ws 2").args(ODD_BLOCKS);
    job.run().is_refused(&["libmf_smem.so", "LD_LIBRARY_PATH"]);
    let job = with_memfabric(job);
    job.clone().env("STAND_IN_ABI", "0x20000").run().is_refused(&["this is 2.0"]);
    for call in ["smem_bm_init", "smem_bm_create", "smem_bm_copy_batch"] {
        job.clone().env("STAND_IN_FAIL", call).run().is_refused(&[call, "stand-in"]);
    }
    let run = with_fault(job, "drop").run().fails(&["verification failed"]);
    assert_eq!(Vec::from_iter(lines(&run.stdout).iter().map(|line| line.wrong)), [30021.0; 4], "{run}");
}
