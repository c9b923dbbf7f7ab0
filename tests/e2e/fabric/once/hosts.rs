//! The host's directions, over every transport that needs no special hardware.

use rig::{assert_near, despite_noise, each};

use crate::fabric::*;

const PATHS: [&str; 4] = ["sdma", "host_tcp", "host_rdma:posix,self", "device_rdma:tcp"];

#[test]
fn works_with_nothing_else_given_and_prints_the_originals_table() {
    let run = fabric("-ot sdma -t all").run().succeeds();
    let rule = "-".repeat(58);
    let run = run.has_note("skipped h2d, d2h, h2rd, d2rd, d2rh, rh2d, rd2d, rd2h").prints(&format!(
        "\n\n  copy_size:1024  copy_count:1000  batch_size:1\n{rule}Band Width Test{rule}\n\
         Type      NPU       Rank      TotalSize(KB)       TotalTime(us)       AvgTime(us)         \
         BW(GB/s)            WrongBytes(B)\nH2RH      0         0         1000                "
    ));
    assert_verified(&run.stdout, &HOST_DIRECTIONS, 0..8);
    assert!(lines(&run.stdout).iter().all(|line| line.call_us > 0.0), "{run}");
}

#[test]
fn every_transport_moves_every_shape_of_batch() {
    let shapes = [(1, "-s 1"), (3, "-s 4099 -bs 1500 --stride 5000"), (2, "-s 5000001")];
    each(PATHS.into_iter().flat_map(|path| shapes.map(|shape| (path, shape))), |(path, (ranks, shape))| {
        let run = over(path, &format!("-t all -cc 2 -ws {ranks} {shape}")).run().succeeds();
        assert_verified(&run.stdout, &HOST_DIRECTIONS, 0..ranks);
        assert!(run.stderr.is_empty(), "{run}");
    });
}

#[test]
fn several_threads_share_a_large_copy() {
    let run = fabric("-ot sdma -t all -ws 1 -cc 2 -s 1000003 -bs 7 --stride 1M").run().succeeds();
    assert_verified(&run.stdout, &HOST_DIRECTIONS, 0..1);
    assert_eq!(
        run.stdout.contains(" threads"),
        std::thread::available_parallelism().unwrap().get() > 1,
        "{run}"
    );
}

#[test]
fn ucx_names_what_it_really_used_and_needs_an_adapter_otherwise() {
    over("host_rdma:tcp", "-t h2rh -ws 2 -cc 1").run().succeeds().prints(" over tcp/lo\n");
    over("device_rdma:posix", "-t h2rh -ws 2 -cc 1").run().succeeds().prints(" over posix/memory\n");
    if !Path::new("/sys/class/infiniband").exists() {
        over("device_rdma", "-t all").run().is_refused(&["RDMA adapter", "UCX_TLS"]);
    }
}

#[test]
fn damage_is_counted_in_bytes_and_fails_the_run() {
    let cases = [
        ("sdma", "damage", 3.0),
        ("sdma", "drop", 30021.0),
        ("host_tcp", "damage", 3.0),
        ("host_rdma:posix", "damage", 3.0),
    ];
    each(cases, |(path, fault, wrong)| {
        let job = over(path, "-t all -ws 2 --stride 16K").args(ODD_BLOCKS).keep_results();
        let run = with_fault(job, fault).run().fails(&["verification failed in h2rh"]);
        assert_eq!(Vec::from_iter(lines(&run.stdout).iter().map(|line| line.wrong)), [wrong; 4], "{run}");
        assert!(run.rows().iter().all(|row| row["validation"] == "fail"));
    });
}

#[test]
fn a_copy_is_timed_until_its_last_block_has_arrived() {
    each(["sdma", "host_tcp"], |path| {
        despite_noise(|| {
            let run = with_fault(over(path, "-t all -ws 1").args(ODD_BLOCKS), "delay").run().succeeds();
            assert_verified(&run.stdout, &HOST_DIRECTIONS, 0..1);
            for line in lines(&run.stdout) {
                assert_eq!(line.kilobytes, 146.0);
                assert_near(line.call_us, 3000.0, &run);
                assert_near(line.total_us, 15_000.0, &run);
                assert_near(line.rate, 0.01, &run);
            }
        });
    });
}

#[test]
fn ranks_that_take_turns_on_one_core_do_not_add_up() {
    let sum = |under: &[&str]| {
        let job = fabric("-ot sdma -t h2rh -ws 2").args(ODD_BLOCKS).args("-cc 1 -bs 1 -x 0").under(under);
        with_fault(job.keep_results(), "delay").run().succeeds().rows()[2]["value"].as_f64().unwrap()
    };
    despite_noise(|| assert_near(sum(&["taskset", "-c", "0"]), 0.01, "on one core"));
    if std::thread::available_parallelism().unwrap().get() > 1 {
        despite_noise(|| assert_near(sum(&[]), 0.02, "on two cores"));
    }
}

#[test]
fn a_sweep_gives_results_in_the_common_format() {
    let job =
        fabric("-ot host_tcp -t all -ws 2 -m 1K:4K:4 --adaptive --max-time 0.005 --csv a.csv").keep_results();
    let run = job.env("OSU_RS_FABRIC_KEY", "hunter2").run().succeeds().prints("copy_size:4096");
    let rows = run.rows();
    let series: Vec<&str> = rows.iter().map(|row| row["series"].as_str().unwrap()).collect();
    assert_eq!(
        series[..6],
        ["H2RH rank 0", "H2RH rank 1", "H2RH sum", "RH2H rank 0", "RH2H rank 1", "RH2H sum"]
    );
    assert_eq!((rows.len(), run.read("a.csv").lines().count()), (12, 13));
    assert!(
        rows.iter().all(|row| row["unit"] == "GB/s"
            && row["stopped"] != "count"
            && row["value"].as_f64() > Some(0.0))
    );
    assert_eq!(run.runs()[0]["settings"]["transport"], "TCP at 127.0.0.1");
    assert!(!run.read("results.json").contains("hunter2"));
}
