//! Each of OMB's programs, under each MPI.

use rig::catalogue::{self, Family, Program};
use rig::{Job, Outcome, each, setup, skip};

use crate::contract::assert_parsers_can_read;

fn first_size(program: &Program) -> u64 {
    match program {
        _ if program.is("reduce") => 4,
        _ if program.is("partitioned") => 8,
        _ => 1,
    }
}

fn assert_validates(program: &Program, flags: &str, sizes: impl Iterator<Item = u64>) -> Outcome {
    let run = program.job(flags).args("-c").limit(if setup().full { 600 } else { 60 }).run().validates();
    assert_parsers_can_read(&run);
    if program.has_one_row() {
        assert_eq!(run.table().rows.len(), 1, "{run}");
    } else {
        let sizes: Vec<u64> = sizes.filter(|&size| size >= first_size(program)).collect();
        assert_eq!(run.table().sizes(), sizes, "{run}");
    }
    run
}

fn with_tables() -> Vec<Program> {
    catalogue::matching(|program| program.family != Family::Startup)
}

#[test]
fn all_validate_on_a_short_sweep() {
    each(with_tables(), |program| {
        if !program.is_skipped() {
            let run =
                assert_validates(&program, "-z -m 1:262144:64 -i 2 -x 1", [1, 64, 4096, 262144].into_iter());
            let unit = if program.is("bw") { "BW(MB/s)" } else { "Lat(us)" };
            for percent in [50, 90, 99] {
                assert!(run.table().figures(&format!("P{percent} Tail {unit}")).pop() > Some(0.0), "{run}");
            }
        }
    });
}

#[test]
#[ignore = "long"]
fn all_validate_on_their_full_sweep() {
    each(with_tables(), |program| {
        if !program.is_skipped() {
            let largest = if program.is_collective() { 20 } else { 22 };
            // With more ranks than cores, an MPI that spins takes milliseconds for each call.
            let flags = if program.is("neighbor") { "-i 2 -x 0 -u 0" } else { "" };
            assert_validates(&program, flags, (0..=largest).map(|power| 1 << power));
        }
    });
}

#[test]
fn hello_counts_the_ranks() {
    each([1, 3], |ranks| {
        let run = Job::new("osu_hello").ranks(ranks).run().succeeds();
        assert_parsers_can_read(&run);
        run.prints(&format!("# OSU MPI Hello World Test v7.5\nThis is a test with {ranks} processes\n"));
    });
}

#[test]
fn init_shows_a_slow_start() {
    let run = Job::new("osu_init").fault("sleep call=Init us=300000").run().succeeds();
    assert_parsers_can_read(&run);
    let line = run.stdout.strip_prefix("# OSU MPI Init Test v7.5\n").unwrap_or_else(|| panic!("{run}"));
    let numbers: Vec<u128> = line.split([' ', ',']).filter_map(|word| word.parse().ok()).collect();
    let [_, min, max, mean] = numbers[..] else { panic!("{run}") };
    assert_eq!(line, format!("nprocs: 2, min: {min} ms, max: {max} ms, avg: {mean} ms\n"));
    assert!(300 <= min && min <= mean && mean <= max && max < run.elapsed.as_millis(), "{run}");
}

#[test]
fn partitioned_messages_mark_each_partition_or_name_the_missing_call() {
    let job = Job::new("osu_partitioned_latency -q 4 -m 2:8 -i 1 -x 0").record();
    if !setup().has_symbol("MPI_Psend_init") {
        job.run().is_refused(&["lacks MPI_Psend_init"]);
        return;
    }
    let run = job.run().succeeds().prints("# Partitions: 4\t\n");
    assert_eq!(run.table().sizes(), [4, 8]);
    let marked: Vec<u64> = run.calls_to("Pready", 0).iter().map(|call| call.number("partition")).collect();
    assert_eq!(marked, [0, 1, 2, 3].repeat(4), "two sizes of two passes each");
}

#[test]
fn sessions_replace_the_world_or_name_the_missing_call() {
    if !setup().has_symbol("MPI_Session_init") {
        Job::new("osu_latency -I").run().is_refused(&["lacks MPI_Session_init"]);
        return;
    }
    each(catalogue::listed("latency mbw_mr latency_mt allreduce ibcast put_latency init"), |program| {
        let run = program.brief("8:8").args("-I").record().run().succeeds();
        assert_parsers_can_read(&run);
        let calls = run.calls(0);
        assert_eq!(calls.iter().find(|call| call.name != "Wtime").unwrap().name, "Session_init");
        let strays: Vec<_> = calls
            .iter()
            .filter(|call| call.name.starts_with("Init") || call.get("comm") == Some("world"))
            .collect();
        assert!(strays.is_empty(), "{strays:?}");
    });
}

#[test]
fn threads_validate_in_equal_numbers_and_share_the_iterations_in_any() {
    Job::new("osu_latency_mt -t 2:2 -c -u 0 -m 64:64 -i 4 -x 0").run().validates();
    each(["1:2", "3:2"], |threads| {
        let run = Job::new("osu_latency_mt -m 24:24 -i 5 -x 2 -t").arg(threads).record().run().succeeds();
        assert_eq!(run.calls(0)[0].to_string(), "Init_thread level=multiple");
        for rank in [0, 1] {
            assert_eq!(crate::sweeps::messages_of(&run, "Send", rank, 24), 7);
            assert_eq!(run.calls(rank).last().unwrap().name, "Finalize");
        }
    });
}

mod once {
    use super::*;

    /// Asking for threads costs Open MPI a fifth of its message rate.
    #[test]
    fn only_the_threaded_program_asks_for_threads() {
        each(catalogue::listed("latency bw allreduce put_bw latency_mp hello"), |program| {
            let run = program.brief("8:8").record().run().succeeds();
            assert_eq!(run.calls_to("Init", 0).len(), 1);
        });
    }

    #[test]
    fn both_sides_fork_the_children_that_they_announce() {
        if !std::path::Path::new("/proc/thread-self/children").exists() {
            skip!("this kernel does not list a process's children");
        }
        let count_children = r#""$@" & sleep 1.2; cat /proc/$!/task/*/children | wc -w >>children; wait $!"#;
        let job =
            Job::new("osu_latency_mp -t 3:2 -m 8:8 -i 15 -x 0").fault("sleep call=Send rank=0 us=100000");
        let run = job.under(&["sh", "-c", count_children, "sh"]).run().succeeds();
        let run = run.prints("in sender: 3\n").prints("in receiver: 2\n");
        assert!(["3\n2\n", "2\n3\n"].contains(&run.read("children").as_str()), "{}", run.read("children"));
    }

    #[test]
    fn only_the_pairs_asked_for_communicate() {
        let run = Job::new("osu_mbw_mr -p 1 -W 2 -m 24:24 -i 3 -x 0").ranks(4).record().run().succeeds();
        let sent = [0, 1, 2, 3].map(|rank| crate::sweeps::messages_of(&run, "Isend", rank, 24));
        assert_eq!(sent, [6, 0, 0, 0]);
        run.prints("# [ pairs: 1 ] [ window size: 2 ]\n");
        Job::new("osu_mbw_mr -p 3").ranks(4).run().is_refused(&["-p"]);
    }

    #[test]
    fn several_pairs_validate() {
        each(["osu_mbw_mr", "osu_multi_lat"], |name| {
            Job::new(name).args("-c -m 1:65536:256 -i 2 -x 1").ranks(6).run().validates();
        });
    }

    #[test]
    fn windows_may_exceed_a_thousand_messages() {
        each(catalogue::listed("bw bibw_persistent mbw_mr put_bw"), |program| {
            program.brief("8:8").args("-W 2000 -c").run().validates();
        });
    }
}
