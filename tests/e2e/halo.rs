//! `osu_halo`, as a sweep and as QMP's test.

use rig::{Job, Outcome, assert_near, can_name_hosts, despite_noise, each, mpi_library, skip};

use crate::cuda::{buffers_are_on_the_device, with_stand_in};

fn brief(flags: &str) -> Job {
    Job::new("osu_halo --sizes 96 -i 2 -x 0").args(flags)
}

#[test]
fn every_schedule_passes_validation_unless_two_neighbours_are_swapped() {
    each(["sequential", "forward-backward", "concurrent"], |schedule| {
        let job = Job::new("osu_halo -c --sizes 1,70001 -i 2 -x 0 --grid 1,1,1,2 --schedule").arg(schedule);
        job.run().validates();
        job.preload(&mpi_library("swap_neighbours.c")).run().fails(&["rank 0", "from rank 1"]).prints("Fail");
    });
}

#[test]
fn runs_as_qmps_test_does() {
    despite_noise(|| {
        let job =
            Job::new("osu_halo 10 3000 -v").stdin("1 1\r\n1 2\r\n").fault("delay call=Startall us=1000");
        let run = job.run().validates();
        assert!(run.stderr.contains("Enter dimension information (Nx Ny Nz Nt)"), "{run}");
        for rank in 0..2 {
            let line = run
                .stderr
                .lines()
                .find(|line| line.starts_with(&format!("QMP m{rank},n2@")))
                .expect(&run.stderr);
            let (_, result) =
                line.split_once(": Sending using 2 channels with memory size 3000 yields ").expect(line);
            let result = result.strip_suffix(" (MB/s)").expect(line);
            let (latency, bandwidth) =
                result.split_once(" (mriro seconds) latency and bandwidth ").expect(line);
            assert!([latency, bandwidth].iter().all(|figure| figure.split_once('.').unwrap().1.len() == 6));
            assert_near(latency.parse().unwrap(), 1000.0, line);
            assert_near(bandwidth.parse().unwrap(), 3.0, line);
        }
    });
}

mod once {
    use super::*;

    #[test]
    fn larger_grids_pass_validation_unless_two_neighbours_are_swapped() {
        each([("1,1,2,3", 6), ("2,2,2,2", 16)], |(grid, ranks)| {
            let job = Job::new("osu_halo -c --sizes 8,70001 -i 2 -x 0 -u 0 --grid").arg(grid).ranks(ranks);
            job.run().validates().prints(&format!("# Grid: {grid};"));
            job.preload(&mpi_library("swap_neighbours.c")).run().fails(&["validation failed on rank 0"]);
        });
    }

    fn calls(run: &Outcome) -> String {
        let word = |call: rig::Call| match call.name.as_str() {
            "Recv_init" | "Send_init" => {
                Some(format!("{}{}/{}", &call.name[..1], call.number("peer"), call.number("tag")))
            }
            "Startall" | "Waitall" => {
                Some(format!("{}{}", &call.name[..1].to_lowercase(), call.number("requests")))
            }
            _ => None,
        };
        run.calls(0).into_iter().filter_map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn makes_qmps_calls_in_groups_that_follow_the_schedule() {
        let x_fastest = "R1/12 S1/12 R2/12 S4/12 R1/10 S1/10 R4/10 S2/10";
        let cases = [
            ("", x_fastest, "s4 w4 s4 w4"),
            ("--schedule sequential", x_fastest, "s2 w2 s2 w2 s2 w2 s2 w2"),
            (
                "--schedule concurrent --rank-order tzyx",
                "R3/12 S3/12 R1/12 S2/12 R3/10 S3/10 R2/10 S1/10",
                "s8 w8",
            ),
        ];
        each(cases, |(flags, requests, iteration)| {
            let run = brief(flags).ranks(6).record().run().succeeds().prints("# Grid: 1,1,2,3;");
            assert_eq!(calls(&run), format!("{requests} {iteration} {iteration}"));
        });
    }

    #[test]
    fn a_lattice_gives_each_axis_its_own_face() {
        let job =
            Job::new("osu_halo -c -i 1 -x 0 --lattice 2,2,2,4 --fermion domain-wall --ls 3 --prec half");
        let run = job.ranks(4).record().run().validates();
        let counts: Vec<u64> = run.calls_to("Send_init", 0).iter().map(|call| call.number("count")).collect();
        assert_eq!(counts[..2], [16 * 3 * 28, 8 * 3 * 28]);
        assert_eq!(run.table().sizes(), [12 * 3 * 28]);
        let run = Job::new("osu_halo -i 1 --lattice 2:6:2 --even-odd").run().succeeds();
        assert_eq!(run.table().sizes(), [4 * 96, 32 * 96, 108 * 96]);
    }

    #[test]
    fn a_delay_shows_in_every_column() {
        if !can_name_hosts() {
            skip!("naming hosts takes root");
        }
        despite_noise(|| {
            // Only the t axis leaves a node.
            let job = Job::new("osu_halo --sizes 100000 -i 5 -x 1").hosts(&["a", "a", "b", "b"]);
            let run = job.fault("sleep call=Startall us=10000").run().succeeds();
            let columns = [
                ("Avg Latency(us)", 20e3),
                ("Per Channel(us)", 5e3),
                ("Per Rank(MB/s)", 20.0),
                ("Off Node(MB/s)", 20.0),
            ];
            for (title, expected) in columns {
                assert_near(run.table().figures(title)[0], expected, &run);
            }
        });
    }

    #[test]
    fn device_buffers_reach_mpi_and_validate() {
        let run = with_stand_in(brief("-c -d cuda")).record().run().validates().prints("MPI-CUDA Halo");
        assert_eq!(buffers_are_on_the_device(&run, 1), [true]);
    }

    #[test]
    fn wrong_data_fails_qmps_test() {
        let job = Job::new("osu_halo 3 64 -v --grid auto").preload(&mpi_library("swap_neighbours.c"));
        assert!(!job.run().fails(&["validation failed"]).stderr.contains("yields"));
    }

    #[test]
    fn a_grid_that_does_not_fit_and_bad_input_are_refused() {
        brief("--grid 1,1,2,2").run().is_refused(&["needs 4 ranks, and there are 2"]);
        let cases = [
            ("2 2 2 2\n", "needs 16 ranks"),
            ("", "holds nothing"),
            ("1 1 2\n", "1 1 2"),
            ("1 one 1 2\n", "1 one 1 2"),
        ];
        each(cases, |(input, reason)| {
            drop(Job::new("osu_halo 10 64").stdin(input).run().is_refused(&[reason]))
        });
        Job::new("osu_halo --lattice 4096").run().is_refused(&["not enough memory"]);
        Job::new("osu_halo --lattice 3 --even-odd").run().is_refused(&["even extents"]);
    }

    #[test]
    fn bad_arguments_are_refused() {
        let cases = [
            ("10", "Usage: osu_halo numloops msgsize [-v]"),
            ("0 64", "numloops"),
            ("10 many", "msgsize"),
            ("10 64 -i 5", "[-i]"),
            ("--grid 1,1,0,2", "--grid"),
            ("--grid 1,1,-1,-2", "--grid"),
            ("--grid 1,2", "four"),
            ("--lattice 8:4:2", "above"),
            ("--lattice 4:8:0", "--lattice"),
            ("--lattice 99999999999999999999", "--lattice"),
            ("--lattice 8 -m 8", "together"),
            ("--lattice 8 --ls 4", "domain-wall"),
            ("--prec half", "needs --lattice"),
            ("--schedule 0", "sequential"),
        ];
        each(cases, |(flags, reason)| {
            drop(Job::new("osu_halo").args(flags).direct().run().is_refused(&[reason]))
        });
    }

    #[test]
    fn is_a_member_of_the_suite() {
        let job = Job::new("osu_suite halo -m 8:8 --grid 2,1,1,1");
        assert!(job.run().succeeds().prints("# Grid: 2,1,1,1;").table().sizes() == [8]);
    }
}
