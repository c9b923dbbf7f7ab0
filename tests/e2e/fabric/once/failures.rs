//! However a job on one node ends, it says why and leaves nothing behind.

use rig::each;

use crate::fabric::*;

/// The first size ends at once, and the second not within any test.
const ENDLESS: &str = "-t h2rh -ws 2 --sizes 8,64K -cc 1 -x 8:1:1000000000000";

#[test]
fn a_lost_process_ends_the_job_and_keeps_the_rows_so_far() {
    let cases = [
        ("sdma", true, libc::SIGKILL, "ended early, with signal: 9"),
        ("host_tcp", true, libc::SIGKILL, "ended early, with signal: 9"),
        ("host_rdma:tcp", true, libc::SIGKILL, "ended early, with signal: 9"),
        ("sdma", true, libc::SIGSTOP, "no sign of life for 1 s"),
        ("host_tcp", false, libc::SIGTERM, "terminated"),
        ("sdma", false, libc::SIGKILL, ""),
    ];
    each(cases, |(path, is_rank, signal, message)| {
        let job = over(path, ENDLESS).args("--timeout 1").keep_results();
        let running = job.spawn();
        running.wait_for("copy_size:65536");
        let is_victim = |pid: &libc::pid_t| {
            let variables = fs::read(format!("/proc/{pid}/environ")).unwrap();
            String::from_utf8_lossy(&variables).contains("OSU_RS_FABRIC_IS_RANK") == is_rank
        };
        // SAFETY: `kill` touches no memory, and the process is of this job.
        unsafe { libc::kill(processes_in(&job.path("")).into_iter().find(is_victim).unwrap(), signal) };
        let run = running.wait().fails(&[message]);
        assert_nothing_is_left(&run);
        assert_eq!((run.rows().len(), &run.runs()[0]["partial"]), (3, &true.into()), "{run}");
    });
}

#[test]
fn an_interrupt_prints_one_line_and_whole_json() {
    let job = fabric("-ot sdma --json - --csv a.csv").args(ENDLESS);
    let running = job.spawn();
    running.wait_for("H2RH sum");
    std::thread::sleep(std::time::Duration::from_millis(50));
    running.signal(libc::SIGINT);
    let run = running.wait().fails(&["interrupted"]);
    assert_nothing_is_left(&run);
    assert_eq!(run.stderr.lines().count(), 1, "{run}");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap()["partial"], true);
}

#[test]
fn a_hang_or_crash_names_the_copy() {
    let cases =
        [("sdma", "hang", "timed out"), ("host_tcp", "hang", "timed out"), ("sdma", "crash", "SIGSEGV")];
    each(cases, |(path, fault, message)| {
        let job = over(path, "-t all -ws 2 --timeout 0.5").args(ODD_BLOCKS);
        assert_nothing_is_left(&with_fault(job, fault).run().fails(&[
            message,
            "in h2rh at 10007 bytes",
            "Error: rank",
        ]));
    });
}

#[test]
fn what_cannot_be_held_or_written_is_an_error() {
    fabric("-ot sdma -t all -s 0x8000000000").run().is_refused(&["not enough memory"]);
    fabric("-ot sdma -t all --json none/a.json").run().is_refused(&["cannot write none/a.json"]);
    let under = |script| fabric("-ot sdma -t all -ws 2").under(&["sh", "-c", script, "sh"]);
    assert_nothing_is_left(&under(r#"exec "$@" >/dev/full"#).run().fails(&["standard output"]));
    under(r#"ulimit -v 600000; exec "$@" -s 0x30000000"#).run().is_refused(&["805306368 bytes"]);
}
