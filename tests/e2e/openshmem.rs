//! The OpenSHMEM programs, on Open MPI's OpenSHMEM.

use rig::{Job, c_library, despite_noise, each, setup, skip};

const TRANSFERS: &str = "put get put_nb get_nb put_overlap get_overlap put_bw get_bw put_nb_bw get_nb_bw put_mr put_mr_nb get_mr_nb";
const COLLECTIVES: &str = "broadcast collect fcollect reduce";

macro_rules! need_openshmem {
    () => {
        if !setup().is_open_mpi {
            skip!("this MPI comes with no OpenSHMEM");
        }
    };
}

fn job(command: &str) -> Job {
    Job::new(&format!("osu_oshm_{command}")).env("OMPI_MCA_memory", "^patcher")
}

fn disturbed(command: &str, fault: &str) -> Job {
    job(command).preload(&c_library("shmem_faults.c", "libshmem_faults.so")).env("SHMEM_FAULT", fault)
}

#[test]
fn transfers_pass_their_checks_in_both_kinds_of_memory() {
    need_openshmem!();
    let segments = ["heap", "global"].into_iter().cycle();
    let names =
        TRANSFERS.split(' ').chain(TRANSFERS.split(' ').take(if setup().full { usize::MAX } else { 2 }));
    each(names.zip(segments), |(name, segment)| {
        let sizes = if setup().full { "" } else { "--sizes 1,4099,64K -i 60" };
        let run = job(name).args(&format!("-c {sizes} {segment}")).run().validates();
        assert!(run.stdout.starts_with("# OSU OpenSHMEM ") && run.table().rows.len() >= 3, "{run}");
    });
}

#[test]
fn collectives_pass_their_checks_on_three_pes() {
    need_openshmem!();
    each(COLLECTIVES.split(' ').chain(["barrier"]), |name| {
        job(name).args("-c -f -m 4:65536:128 -i 4 -x 1").ranks(3).run().validates();
    });
}

#[test]
fn every_atomic_call_passes_its_check_and_is_recorded() {
    need_openshmem!();
    let run = job("atomics -c global").keep_results().run().succeeds();
    let passed: Vec<&str> = run.stdout.lines().filter(|line| line.ends_with("Pass")).collect();
    let left_out = usize::from(run.stdout.contains("is left out"));
    assert!(passed.len() == 16 - left_out && passed[0].starts_with("shmem_int_fadd "), "{run}");
    assert_eq!(run.rows()[15 - left_out]["series"], "shmem_longlong_fetch");
}

#[test]
fn lost_data_fails_the_check() {
    need_openshmem!();
    let transfers = if setup().full { TRANSFERS } else { "put get_nb put_mr" };
    let transfers = transfers.split(' ').map(|name| format!("{name} -m 64:64 heap"));
    let collectives = COLLECTIVES.split(' ').map(|name| format!("{name} -m 64:64"));
    each(transfers.chain(collectives).chain(["atomics heap".into()]), |command| {
        disturbed(&command, "short").args("-c -i 4").run().fails(&["validation failed"]).prints("Fail");
    });
}

#[test]
fn a_known_delay_shows_in_each_kind_of_figure() {
    need_openshmem!();
    let cases = [
        ("put heap", "Latency (us)", 200.0),
        ("get_overlap heap", "Pure Comm.(us)", 200.0),
        ("put_bw heap", "Bandwidth (MB/s)", 4000.0 / 200.0),
        ("put_mr heap", "Messages/s", 1e6 / 200.0),
        ("fcollect", "Avg Latency(us)", 200.0),
    ];
    each(cases, |(command, title, expected)| {
        despite_noise(|| {
            let run = disturbed(command, "delay").args("--sizes 4000 -i 50 -x 10").run().succeeds();
            let figure = run.table().figures(title)[0];
            assert!((figure / expected - 1.0).abs() < 0.15, "{run}");
        });
    });
}

#[test]
fn what_cannot_run_is_refused() {
    if !setup().is_open_mpi {
        job("put heap").direct().run().fails(&["no OpenSHMEM", "OSHCC"]);
        return;
    }
    job("put").direct().run().fails(&["heap or global"]);
    job("put_mr heap").ranks(3).run().fails(&["an even number of"]);
    job("put -m 64M:64M global").run().fails(&["static memory", "heap"]);
    job("put -m 2G:2G heap").run().fails(&["SHMEM_SYMMETRIC_SIZE"]);
}
