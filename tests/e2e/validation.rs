//! `-c` notices damage made beneath MPI, and says where it is.

use rig::catalogue::{self, Family, Program};
use rig::{Job, Outcome, each};

/// No call of the programs' own bookkeeping has this size, and every type divides it.
const SIZE: u64 = 96;

#[track_caller]
fn assert_damage_is_found(run: Outcome) -> Outcome {
    let run = run.fails(&[]);
    let verdict = run.table().column("Validation").pop().map(String::from);
    assert!(["Fail", "failed"].contains(&verdict.unwrap().as_str()), "{run}");
    run
}

/// A fault for each rank and buffer that receives data.
fn damages(program: &Program) -> Vec<String> {
    let operation = program.operation();
    let victims: &[(&str, usize)] = match program.family {
        Family::OneSided if program.is("bibw") => &[("damage-operand", 0), ("damage-operand", 1)],
        Family::OneSided if program.is("put") || operation == "acc_latency" => &[("damage-operand", 0)],
        Family::OneSided if program.call() == "Get" => &[("damage", 0)],
        Family::OneSided => &[("damage", 0), ("damage-operand", 0)],
        _ if ["gather", "gatherv", "reduce", "bw_fan_in"].contains(&operation) => &[("damage", 0)],
        _ if ["bcast", "bw", "mbw_mr", "bw_fan_out"].contains(&operation) => &[("damage", 1)],
        _ if program.is("neighbor") => &[("damage", 0), ("damage", 2)],
        _ => &[("damage", 0), ("damage", 1)],
    };
    let size = if program.has_one_row() { 1 } else { SIZE };
    let places = ["last", "first"].iter().cycle();
    let rule =
        |((action, rank), at)| format!("{action} rank={rank} at={at} call={} size={size}", program.call());
    victims.iter().copied().zip(places).map(rule).collect()
}

fn assert_each_damage_is_found(programs: Vec<Program>) {
    each(programs, |program| {
        if !program.is_skipped() {
            each(damages(&program), |rule| {
                assert_damage_is_found(program.brief("96:96").args("-c").fault(&rule).run());
            });
        }
    });
}

#[test]
fn damage_fails_each_kind_of_program() {
    assert_each_damage_is_found(catalogue::listed(
        "latency partitioned_latency iallreduce bcast_persistent put_bw",
    ));
}

mod once {
    use super::*;
    use crate::one_sided::{MODES, is_active};

    #[test]
    fn damage_on_any_rank_fails_every_program_that_moves_data() {
        assert_each_damage_is_found(catalogue::matching(Program::moves_data));
    }

    #[test]
    fn one_byte_of_any_checked_message_fails() {
        let cases = [("latency", 0), ("latency", 1), ("bw -W 2", 1), ("bibw -W 2", 0), ("bibw -W 2", 1)];
        each(cases, |(command, rank)| {
            let job = Job::new(&format!("osu_{command} -m 96:96 -i 2 -x 0 -c -u 0"));
            let (call, timed) = if command == "latency" { ("Recv", 2) } else { ("Irecv", 4) };
            let all = crate::sweeps::messages_of(&job.clone().record().run().validates(), call, rank, SIZE);
            let is_found = |nth: &usize| {
                let run = job
                    .clone()
                    .fault(&format!("damage call={call} rank={rank} size={SIZE} at=middle nth={nth}"))
                    .run();
                run.code != Some(0) && assert_damage_is_found(run).code.is_some()
            };
            let found = (1..=all).filter(is_found).count();
            assert!(
                found == all - timed && found >= timed,
                "{found} of {all} were noticed; {timed} are timed"
            );
        });
    }

    #[test]
    fn the_last_bit_of_every_type_counts() {
        let programs = [
            ("osu_latency", "damage call=Recv rank=0"),
            ("osu_bw", "damage call=Irecv rank=1"),
            ("osu_bibw", "damage call=Irecv rank=0"),
            ("osu_allgather", "damage call=Allgather rank=1"),
            ("osu_allreduce", "damage call=Allreduce rank=1"),
            ("osu_acc_latency", "damage-operand call=Accumulate"),
        ];
        // The lowest byte of the last element.
        let types = [("mpi_char", 1), ("mpi_int", 4), ("mpi_float", 4), ("mpi_double", 8)];
        each(
            programs.iter().flat_map(|program| types.map(|kind| (program, kind))),
            |((name, rule), (kind, width))| {
                let received = if *name == "osu_allgather" { 2 * SIZE } else { SIZE };
                let job = Job::new(name).args("-c -m 96:96 -i 2 -x 0 -T").arg(kind);
                assert_damage_is_found(
                    job.fault(&format!("{rule} size={SIZE} at={}", received - width)).run(),
                );
            },
        );
    }

    /// What the call before left in the buffer must not pass for this one's result.
    #[test]
    fn a_call_that_does_nothing_fails() {
        let names = "bcast allreduce gather alltoall put_latency get_bw acc_latency fop_latency cas_latency";
        each(catalogue::listed(names), |program| {
            let size = if program.has_one_row() { 1 } else { SIZE };
            let rule = format!("drop call={} size={size} from=2", program.call());
            assert_damage_is_found(program.brief("96:96").args("-c").fault(&rule).run());
        });
        each(["osu_allreduce", "osu_alltoall"], |name| {
            let program = catalogue::named(name);
            let rule = format!("drop call={} size={SIZE}", program.call());
            assert_damage_is_found(program.brief("96:96").args("-c -l").fault(&rule).run());
        });
    }

    /// Blocks from the wrong rank, and parts of a message in the wrong order.
    #[test]
    fn data_in_the_wrong_place_fails() {
        let cases = catalogue::listed("latency allgather alltoall allreduce").into_iter();
        // A pattern of bytes is apt to repeat at powers of two.
        each(
            cases.flat_map(|program| [512, 131072].map(|size| (program.clone(), size))),
            |(program, size)| {
                let rule = format!("swap call={} size={size} rank=1", program.call());
                assert_damage_is_found(
                    program.brief(&format!("{size}:{size}")).args("-c").fault(&rule).run(),
                );
            },
        );
    }

    #[test]
    fn large_messages_are_checked_to_their_end() {
        each(["first", "middle", "last"], |at| {
            let job = Job::new("osu_latency -c --sizes 5000003 -i 1 -x 0 -u 0");
            assert_damage_is_found(job.fault(&format!("damage call=Recv rank=1 size=5000003 at={at}")).run());
        });
    }

    #[test]
    fn one_sided_damage_fails_in_every_mode() {
        each(MODES, |mode| {
            let origin = usize::from(is_active(mode));
            let cases =
                [("put_latency", "damage-operand call=Put", origin), ("get_bw", "damage call=Get", 0)];
            each(cases, |(name, rule, rank)| {
                let job = Job::new(&format!("osu_{name} -c -m 96:96 -i 2 -x 0 -s {mode}"));
                assert_damage_is_found(job.fault(&format!("{rule} rank={rank}")).run());
            });
        });
    }

    #[test]
    fn a_failure_ends_the_table_and_says_where() {
        let job = Job::new("osu_latency -clog:logs -m 48:192 -i 2 -x 0").keep_results();
        let run = assert_damage_is_found(job.fault("damage call=Recv rank=1 size=96 at=37").run());
        let run = run.fails(&["rank 1", "37", "expected", "found"]);
        assert_eq!(run.code, Some(1));
        assert_eq!(run.table().column("Validation"), ["Pass", "Fail"]);
        let program = rig::program("osu_latency");
        let last =
            format!("DATA VALIDATION ERROR: {} exited with status 1 on message size 96.", program.display());
        assert!(run.stdout.lines().any(|line| line == last), "{run}");
        assert_eq!(run.rows()[1]["validation"], "fail");

        let log = run.read("logs/log-1.log");
        let lines: Vec<Vec<&str>> = log
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
            .filter(|it| !it.is_empty())
            .collect();
        assert_eq!(lines[0].join(" "), "Size: 96, Iteration:0, Datatype: MPI_CHAR");
        assert_eq!(lines[1], ["Position", "Expected", "Actual"]);
        assert!(lines[2][0] == "37" && lines[2][1] != lines[2][2], "{log}");
    }

    #[test]
    fn an_earlier_log_is_not_overwritten() {
        let job = Job::new("osu_latency -clog -m 8:8 -i 2");
        std::fs::create_dir(job.path("validation_output")).unwrap();
        job.run().is_refused(&["validation_output"]);
    }

    #[test]
    fn repeats_run_once_a_size() {
        let sends = |repeats: &str| {
            let run =
                Job::new("osu_latency -c -m 96:96 -i 10 -x 0 -u").arg(repeats).record().run().validates();
            crate::sweeps::messages_of(&run, "Send", 0, SIZE)
        };
        assert_eq!(sends("7"), sends("0") + 7);
    }
}
