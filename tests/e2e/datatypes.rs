//! `-D`: derived datatypes.

use rig::catalogue::{self, Family, suite_of};

#[test]
fn every_program_that_takes_them_runs_with_them() {
    let programs = catalogue::matching(|program| {
        let needs_more =
            ["reduce", "neighbor", "latency_mt", "partitioned"].iter().any(|part| program.is(part));
        program.moves_data()
            && !needs_more
            && ![Family::OneSided, Family::Fan].contains(&program.family)
            && !program.is_skipped()
    });
    rig::each(["cont", "vect:4:3", "indx:blocks.txt"], |kind| {
        let job = suite_of(&programs, "-T mpi_int -m 64:65536:1024 -i 2 -x 0 -D").arg(kind);
        let run = job.file("blocks.txt", "0,2\n10,6\n").run().succeeds();
        assert_eq!(run.rows().len(), 2 * programs.len(), "{run}");
    });
}

mod once {
    use rig::{Job, Outcome, each};

    fn derived_types(run: &Outcome) -> Vec<String> {
        let sends = run.calls_to("Send", 0);
        let derived = sends.iter().filter(|call| call.get("count") == Some("1"));
        derived.filter_map(|call| Some(call.get("type")?.strip_prefix("derived:")?.to_owned())).collect()
    }

    fn with_blocks(text: impl AsRef<[u8]>) -> Job {
        Job::new("osu_latency -T mpi_int -m 64:64 -i 1 -x 0 -D indx:blocks.txt").file("blocks.txt", text)
    }

    #[test]
    fn the_transmit_size_is_what_mpi_is_given() {
        each(
            [("cont", "64", "64/64"), ("vect:4:3", "48", "48/60")],
            |(kind, payload, payload_and_extent)| {
                let run = Job::new("osu_latency -T mpi_int -m 64:64 -i 1 -x 0 -D")
                    .arg(kind)
                    .record()
                    .run()
                    .succeeds();
                assert_eq!(run.table().column("Transmit Size"), [payload]);
                assert_eq!(derived_types(&run), [payload_and_extent]);
            },
        );
    }

    #[test]
    fn an_index_file_is_read_to_its_last_block_as_people_save_it() {
        each(
            ["0,2\n4,1\n10,6\n", "\u{feff}# at, length\r\n\r\n0 , 2\r\n\t4,1 \r\n  # last\r\n10, 6"],
            |text| {
                let run = with_blocks(text).record().run().succeeds();
                assert_eq!(run.table().column("Transmit Size"), ["36"]);
                assert_eq!(derived_types(&run), ["36/64"]);
            },
        );
    }

    #[test]
    fn a_bad_block_is_named_by_its_line() {
        each(["4", "4,1,1", "-4,1", "4,-1", "four,1", "4,1.5", "4,99999999999999999999"], |block| {
            with_blocks(format!("# blocks\n0,1\n\n{block}\n")).run().is_refused(&["blocks.txt", "line 4"]);
        });
        with_blocks("# nothing\n").run().is_refused(&["blocks.txt"]);
        Job::new("osu_latency -D indx:missing.txt").run().is_refused(&["missing.txt"]);
    }

    #[test]
    fn blocks_beyond_the_message_never_overrun_a_buffer() {
        each(["osu_latency", "osu_bw -b multiple", "osu_alltoall"], |command| {
            let job = Job::new(command).args("-m 8:8 -i 1 -D indx:blocks.txt");
            let run = job.file("blocks.txt", "0,4\n10000000,4\n").run();
            if run.code == Some(0) {
                assert_eq!(run.table().column("Transmit Size"), ["8"]);
            } else {
                run.is_refused(&["-D"]);
            }
        });
    }

    #[test]
    fn blocks_for_different_peers_do_not_overlap() {
        let run = Job::new("osu_alltoallw -D vect:4:3 -m 64:64 -i 1 -x 0").record().run().succeeds();
        let call = run.calls_to("Alltoallw", 0).remove(0);
        assert_eq!(call.get("recvtype"), Some("derived:48/63"));
        let second: u64 = call.get("recvdispls").unwrap().strip_prefix("0,").unwrap().parse().unwrap();
        assert!(second >= 63, "{call}");
    }
}
