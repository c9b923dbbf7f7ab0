//! Beside OMB 7.5 itself: the same output but for the figures, and the same MPI calls in the timed loop.

use rig::catalogue::{self, Family, Program};
use rig::{Call, Outcome, each, masked, setup, skip};

use crate::one_sided::{MODES, WINDOWS, is_active};

/// OMB's programs that the reference has, each with the flags to compare it under.
fn cases() -> Vec<(Program, String)> {
    let programs = catalogue::matching(|program| program.reference_job("").is_some());
    assert_eq!(programs.len(), 63);
    let cases = programs.into_iter().filter(|program| !program.is_skipped());
    cases
        .flat_map(|program| flags_for(&program).into_iter().map(move |flags| (program.clone(), flags)))
        .collect()
}

fn flags_for(program: &Program) -> Vec<String> {
    let mut sets = vec![String::new()];
    let mut add = |condition: bool, flags: &[&str]| {
        sets.extend(flags.iter().filter(|_| condition).map(|it| it.to_string()))
    };
    let is_two_sided = [Family::PointToPoint, Family::Fan].contains(&program.family);
    let has_types = program.moves_data() && program.family != Family::OneSided;

    add(is_two_sided, &["-z10,99 -T mpi_int -D vect:4:2"]);
    add(program.family == Family::PointToPoint, &["-c -T all"]);
    add(is_two_sided && program.is("bw"), &["-W 3 -b multiple"]);
    add(program.is("mbw_mr"), &["-V", "-R 0", "-V -R 0"]);
    add(program.is_collective() && !has_types, &["-f -z"]);
    add(program.is_collective() && has_types, &["-f -z -c -u 0 -T all"]);
    add(program.is_collective() && has_types && !program.is("reduce"), &["-T mpi_int -D vect:4:2"]);
    add(program.takes_in_place(), &["-l -T mpi_double"]);
    add(program.takes_root(), &["-k rotate", "-k fixed:1 -l"]);
    add(program.family == Family::NonBlocking, &["-t 2"]);
    add(["osu_acc", "fop", "cas"].iter().any(|part| program.is(part)), &["-c", "-T mpi_int -z"]);
    if program.family == Family::OneSided {
        let modes = MODES.iter().filter(|mode| is_active(mode) || !program.is("bibw"));
        sets.extend(
            modes.zip(WINDOWS.iter().cycle()).map(|(mode, window)| format!("-s {mode} -w {window} -z50")),
        );
    }
    sets
}

fn comparable_output(run: &Outcome) -> String {
    let lines = run.stdout.split_inclusive('\n').filter(|line| !line.starts_with("# note: "));
    let whole_milliseconds = |line: &str| match line.starts_with("nprocs") {
        true => line.replace(|letter: char| letter.is_ascii_digit(), ""),
        false => line.to_owned(),
    };
    masked(&lines.map(whole_milliseconds).collect::<String>())
}

/// OMB's output with the faults mended that `docs/from-omb.md` lists.
fn mended_output(program: &Program, output: String) -> String {
    match program.family {
        Family::Fan => {
            output.replace("  Avg Latency(us)", " Bandwidth (MB/s)").replace("Lat(us)", "BW(MB/s)")
        }
        _ => output,
    }
}

/// The rank's calls from its first message to its last, with buffers numbered as they appear.
fn timed_calls(run: &Outcome, rank: usize) -> Vec<String> {
    let is_statistic = |call: &Call| {
        let is_one_figure = |side| {
            call.get(&format!("{side}count")) == Some("1")
                && call.get(&format!("{side}type")) == Some("MPI_DOUBLE")
        };
        is_one_figure("send") || is_one_figure("recv") || call.get("type") == Some("MPI_AINT")
    };
    let mut calls = run.calls(rank);
    calls.retain(|call| !["Wtime", "Finalize"].contains(&call.name.as_str()) && !is_statistic(call));
    let mut buffers = Vec::new();
    for (key, value) in calls.iter_mut().flat_map(|call| &mut call.arguments) {
        if value.starts_with("0x") || key == "disp" {
            if !buffers.contains(value) {
                buffers.push(value.clone());
            }
            *value = format!("#{}", buffers.iter().position(|known| known == value).unwrap());
        }
    }
    calls.iter().map(Call::to_string).collect()
}

#[test]
fn output_and_timed_calls_are_the_same() {
    if setup().reference.is_none() {
        skip!("OMB 7.5 comes with --mpi mvapich");
    }
    each(cases(), |(program, flags)| {
        // Validation is a pass of its own here, so its calls differ; those runs compare a sweep instead.
        let compares_calls = !flags.contains("-c");
        let sweep = if compares_calls { "-m 96:96 -i 3 -x 2" } else { "-m 2:8 -i 1 -x 1" };
        let flags = if program.family == Family::Startup { flags } else { format!("{sweep} {flags}") };
        let jobs = [program.job(&flags), program.reference_job(&flags).unwrap()];
        let [ours, theirs] = jobs.map(|job| {
            let run = job.record().limit(10).run().succeeds();
            let calls =
                [0, 1].iter().filter(|_| compares_calls).map(|&rank| timed_calls(&run, rank).join("\n"));
            format!("{}{}\n", comparable_output(&run), calls.collect::<Vec<_>>().join("\n\n"))
        });
        let theirs = mended_output(&program, theirs);
        assert!(ours == theirs, "ours:\n{ours}OMB's:\n{theirs}END");
    });
}
