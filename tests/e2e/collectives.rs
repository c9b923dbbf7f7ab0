//! Collectives on many rank counts, in place, from every root, and their ways to start and split.

use rig::catalogue::{self, Program, suite_of};
use rig::{Job, Outcome, each, setup, skip};

/// Asserts that the suite ran each program, and that each row passed.
#[track_caller]
pub fn assert_all_validate(run: Outcome, programs: &[Program]) {
    let run = run.succeeds();
    for program in programs {
        let results = run.runs().into_iter().find(|results| results["benchmark"] == program.name);
        let rows = results.and_then(|results| results["rows"].as_array().cloned()).unwrap_or_default();
        let passed = !rows.is_empty() && rows.iter().all(|row| row["validation"] == "pass");
        assert!(passed, "{program:?} did not pass:\n{run}");
    }
}

fn assert_validate_on(ranks: usize, programs: &[Program], flags: &str) {
    // Sizes that ranks do not divide, below and above where libraries change their algorithms.
    let job = suite_of(programs, "-c -u 0 -x 0 --sizes 8,104,70000").args(flags);
    assert_all_validate(job.ranks(ranks).run(), programs);
}

macro_rules! needs_open_mpi {
    () => {
        if !setup().is_open_mpi {
            skip!("this MPI spins when ranks outnumber cores");
        }
    };
}

#[test]
fn validate_for_every_type() {
    let programs = catalogue::matching(|it| {
        it.is_collective() && it.moves_data() && !it.is("neighbor") && !it.is_skipped()
    });
    assert_validate_on(2, &programs, "-i 2 -T all");
    assert_validate_on(
        2,
        &catalogue::matching(|it| it.takes_in_place() && !it.is_skipped()),
        "-i 2 -T all -l",
    );
}

#[test]
fn validate_on_many_ranks_also_in_place() {
    needs_open_mpi!();
    let programs = catalogue::matching(|program| program.is_collective() && program.moves_data());
    each([3, 5, 8], |ranks| {
        assert_validate_on(ranks, &programs, "-i 2 -T mpi_char -T mpi_float");
        assert_validate_on(ranks, &catalogue::matching(Program::takes_in_place), "-i 2 -l");
    });
}

#[test]
fn validate_for_every_root_also_in_place() {
    needs_open_mpi!();
    let programs = catalogue::matching(Program::takes_root);
    each([3, 5, 8], |ranks| {
        let roots =
            (1..ranks).map(|root| format!("-i 1 -k fixed:{root}")).chain([format!("-i {ranks} -k rotate")]);
        each(roots, |flags| {
            assert_validate_on(ranks, &programs, &flags);
            assert_validate_on(ranks, &programs, &format!("{flags} -l"));
        });
    });
}

#[test]
#[ignore = "long"]
fn validate_on_64_ranks() {
    needs_open_mpi!();
    each(["osu_allreduce -T all", "osu_alltoall"], |command| {
        Job::new(command).args("-c -u 0 -m 8:32768:16 -i 3 -x 1").ranks(64).limit(300).run().validates();
    });
}

mod once {
    use super::*;

    #[test]
    fn roots_are_the_ones_asked_for() {
        each([("fixed:2", [2; 5]), ("rotate", [0, 1, 2, 0, 1])], |(choice, roots)| {
            let run =
                Job::new("osu_iscatter -m 24:24 -i 4 -x 1 -k").arg(choice).ranks(3).record().run().succeeds();
            let found: Vec<u64> =
                run.calls_to("Iscatter", 1).iter().map(|call| call.number("root")).collect();
            assert_eq!(found, roots.repeat(2), "in each of the two passes");
        });
        Job::new("osu_reduce -k fixed:2").run().is_refused(&["-k fixed:2"]);
    }

    #[test]
    fn in_place_reaches_mpi_on_the_ranks_that_may_use_it() {
        let cases = [
            ("osu_allreduce", "Allreduce", "sendbuf", [true, true]),
            ("osu_ialltoall", "Ialltoall", "sendbuf", [true, true]),
            ("osu_gatherv -k fixed:1", "Gatherv", "sendbuf", [false, true]),
            ("osu_scatter", "Scatter", "recvbuf", [true, false]),
        ];
        each(cases, |(command, name, key, expected)| {
            let run = Job::new(command).args("-l -m 96:96 -i 1 -x 0").record().run().succeeds();
            let in_place =
                |rank| run.calls_to(name, rank).iter().any(|call| call.get(key) == Some("in_place"));
            assert_eq!([0, 1].map(in_place), expected);
        });
    }

    #[test]
    fn characters_are_summed_as_signed_ones() {
        let run = Job::new("osu_reduce -T mpi_char -m 24:24 -i 1").record().run().succeeds();
        let calls = run.prints("# Datatype: MPI_SIGNED_CHAR.\n").calls_to("Reduce", 0);
        assert!(calls.iter().any(|call| call.get("sendtype") == Some("MPI_SIGNED_CHAR")));
        assert!(calls.iter().all(|call| call.get("sendtype") != Some("MPI_CHAR")));
    }

    #[test]
    fn a_start_by_the_clock_validates() {
        let programs = catalogue::listed("allreduce bcast ireduce alltoall_persistent");
        assert_validate_on(2, &programs, "-i 5 --start clock");
    }

    #[test]
    fn splitting_gives_each_node_its_own_result() {
        if !rig::can_name_hosts() {
            skip!("naming hosts takes root");
        }
        rig::despite_noise(|| {
            let job = Job::new("osu_allgather --split node -c -u 0 -m 96:96 -i 5 -x 1")
                .hosts(&["a", "b", "a", "b", "b"]);
            let job = job.fault("sleep call=Allgather size=96 rank=3 us=10000");
            let run = job.keep_results().run().validates();
            let on = |host: &str| {
                let row = run
                    .rows()
                    .into_iter()
                    .find(|row| row["series"].as_str().is_some_and(|it| it.ends_with(host)));
                row.unwrap_or_else(|| panic!("{run}"))["value"].as_f64().unwrap()
            };
            rig::assert_near(on("b"), 10000.0, &run);
            assert!(on("a") < 2000.0, "{run}");
        });
    }
}
