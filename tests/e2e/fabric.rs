//! `bm_perf_benchmark`, which needs no MPI.

use std::fs;
use std::path::Path;

use rig::{Job, Outcome, c_library};

mod once {
    mod devices;
    mod failures;
    mod hosts;
    mod nodes;
    mod usage;
}

const HOST_DIRECTIONS: [&str; 2] = ["H2RH", "RH2H"];
const ALL_DIRECTIONS: [&str; 10] =
    ["H2D", "D2H", "H2RD", "H2RH", "D2RD", "D2RH", "RH2D", "RH2H", "RD2D", "RD2H"];
/// Blocks of a length that nothing else copies, and that no word size divides.
const ODD_BLOCKS: &str = "-s 10007 -bs 3 -cc 5";

/// Hides a real card, so that each test has the same directions everywhere.
fn without_card(job: Job) -> Job {
    job.direct().env("CUDA_VISIBLE_DEVICES", "")
}

fn fabric(flags: &str) -> Job {
    without_card(Job::new("bm_perf_benchmark -bw").args(flags))
}

/// `op_type`, or `op_type:UCX_TLS`.
fn over(path: &str, flags: &str) -> Job {
    match path.split_once(':') {
        Some((op_type, transports)) => over(op_type, flags).env("UCX_TLS", transports),
        None => fabric(flags).args("-ot").args(path),
    }
}

/// See `tests/c/copy_faults.c`.
fn with_fault(job: Job, fault: &str) -> Job {
    job.preload(&c_library("copy_faults.c", "libfaults.so"))
        .env("COPY_FAULT", fault)
        .env("COPY_SIZE", "10007")
}

#[derive(Debug)]
struct Line {
    direction: String,
    device: f64,
    rank: f64,
    kilobytes: f64,
    total_us: f64,
    call_us: f64,
    rate: f64,
    wrong: f64,
}

/// The rows of all tables in this text.
fn lines(text: &str) -> Vec<Line> {
    let line = |line: &str| {
        let (direction, figures) =
            line.split_once(' ').filter(|(first, _)| ALL_DIRECTIONS.contains(first))?;
        let figures: Vec<f64> = figures.split_whitespace().map(|figure| figure.parse().unwrap()).collect();
        let [device, rank, kilobytes, total_us, call_us, rate, wrong] = figures.try_into().unwrap();
        Some(Line { direction: direction.into(), device, rank, kilobytes, total_us, call_us, rate, wrong })
    };
    text.lines().filter_map(line).collect()
}

/// Asserts one correct row for each of these directions and ranks, in order.
#[track_caller]
fn assert_verified(text: &str, directions: &[&str], ranks: std::ops::Range<usize>) {
    let lines = lines(text);
    let found: Vec<_> = lines.iter().map(|line| (line.direction.as_str(), line.rank as usize)).collect();
    let expected: Vec<_> =
        directions.iter().flat_map(|&it| ranks.clone().map(move |rank| (it, rank))).collect();
    assert_eq!(found, expected, "{text}");
    assert!(lines.iter().all(|line| line.wrong == 0.0 && line.rate > 0.0), "{text}");
}

/// The processes that work in a job's directory.
fn processes_in(directory: &Path) -> Vec<libc::pid_t> {
    let directory = directory.canonicalize().unwrap();
    let is_there =
        |process: &fs::DirEntry| fs::read_link(process.path().join("cwd")).is_ok_and(|it| it == directory);
    let processes = fs::read_dir("/proc").unwrap().flatten().filter(is_there);
    processes.filter_map(|process| process.file_name().to_str()?.parse().ok()).collect()
}

#[track_caller]
fn assert_nothing_is_left(run: &Outcome) {
    let is_gone = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        processes_in(&run.path("")).is_empty()
    };
    assert!((0..300).any(is_gone), "processes are left:\n{run}");
}
