//! What the programs that parse OMB's output rely on.

use rig::catalogue::{self, Family};
use rig::{Job, Outcome, each, repository, setup, skip};

/// Asserts the rules that hold for every healthy run under OMB's flags.
#[track_caller]
pub fn assert_parsers_can_read(run: &Outcome) {
    assert!(run.stderr.is_empty(), "a healthy run writes nothing to stderr:\n{run}");
    let lines: Vec<&str> = run.stdout.lines().collect();
    let titles: Vec<usize> = (0..lines.len()).filter(|&index| lines[index].starts_with("# OSU")).collect();
    assert!(titles.len() == 1, "expected one title:\n{run}");
    let title = lines[titles[0]];
    assert!(title.ends_with(" Test v7.5") && title.matches(" v").count() == 1, "{run}");

    assert!(!lines[titles[0]..].iter().any(|line| line.starts_with("# note")), "a note is late:\n{run}");
    for note in run.notes() {
        let mut numbers = note.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
        let is_figure = |number: &str| number.trim_matches('.').len() > 2;
        assert!(!numbers.any(is_figure), "a note could be read as a figure:\n{run}");
        assert!(!note.contains("MB/s") && !note.to_lowercase().contains("error"), "{run}");
    }

    let Some(table) = run.tables().pop() else { return };
    let below = lines.iter().skip_while(|line| **line != table.header).skip(1);
    // OMB's atomic programs sum up their validation after the table, and so do ours.
    let below = below.take_while(|line| !line.starts_with("----") || !table.header.contains("Validation"));
    assert!(below.clone().count() == table.rows.len(), "something follows the table:\n{run}");
    for (line, fields) in below.zip(&table.rows) {
        assert!(!line.ends_with(' '), "a row ends in a blank:\n{run}");
        // OMB prints this program's figure in a narrower field than its title.
        let is_whole = line.len() == table.header.len() || title.contains("Multi-process");
        assert!(is_whole, "titles and values do not pair up:\n{run}");
        let has_size = table.header.starts_with("# Size");
        assert!(!has_size || line.starts_with(&fields[0].parse::<u64>().unwrap().to_string()), "{run}");
        let (whole, decimals) = fields[usize::from(has_size)].split_once('.').unwrap_or_default();
        assert!(whole.parse::<u64>().is_ok() && decimals.len() == 2, "a figure has two decimals:\n{run}");
    }
}

mod once {
    use super::*;

    /// Ramble passes `-z` to every program.
    #[test]
    fn start_up_programs_accept_percentiles() {
        each(["osu_init -z", "osu_hello -z"], |command| {
            assert_parsers_can_read(&Job::new(command).run().succeeds())
        });
    }

    #[test]
    fn optional_columns_keep_their_order() {
        let run = Job::new("osu_allgather -z90,10 -c -f -m 4:4 -i 10").run().validates();
        let header = "# Size       Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations        \
                      Validation  P90 Tail Lat(us)  P10 Tail Lat(us)";
        assert_eq!(run.table().header, header);
        assert_eq!(run.table().column("Iterations"), ["10"]);
    }

    #[test]
    fn writing_results_leaves_the_table_as_it_is() {
        let job = Job::new("osu_bw -m :64 -i 3");
        let (plain, recorded) = (job.run(), job.clone().args("--json a.json --csv a.csv").run());
        assert_parsers_can_read(&recorded);
        assert_eq!(rig::masked(&plain.stdout), rig::masked(&recorded.stdout));
    }

    #[test]
    fn fan_figures_are_titled_as_bandwidth() {
        each(catalogue::matching(|program| program.family == Family::Fan), |program| {
            if !program.is_skipped() {
                assert_eq!(program.brief("8:8").run().table().header, "# Size      Bandwidth (MB/s)");
            }
        });
    }

    #[test]
    fn several_sender_threads_print_one_header() {
        let run = Job::new("osu_latency_mt -t 2:2 -m 1:2 -i 2 -x 0").run().succeeds();
        assert_parsers_can_read(&run);
        assert_eq!(run.stdout.matches("# Size").count(), 1, "{run}");
    }

    #[test]
    #[ignore = "long"]
    fn reframe_passes_against_the_installed_programs() {
        if !setup().may_build {
            skip!("installing runs cargo, which --no-build forbids");
        }
        let python = setup().cache.join("python-reframe");
        let Some(library) = python.join("lib").read_dir().ok().and_then(|mut versions| versions.next())
        else {
            skip!("ReFrame comes with scripts/test --full");
        };
        let checks =
            library.unwrap().path().join("site-packages/eessi/testsuite/hpctestlib/microbenchmarks/mpi");

        let install = Job::of(repository().join("scripts/install")).direct().limit(900);
        let prefix = install.path("prefix");
        let set = format!("{}={}", setup().mpi, setup().mpicc.display());
        let _installed = install.arg("--prefix").arg(&prefix).arg("--mpi").arg(set).run().succeeds();

        let site = serde_json::json!({
            "systems": [{"name": "here", "hostnames": [".*"], "partitions": [{
                "name": "all", "scheduler": "local", "environs": ["plain"], "launcher": "mpirun",
            }]}],
            "environments": [{"name": "plain"}],
        });
        let reframe = Job::of(python.join("bin/reframe")).direct().file("site.json", site.to_string());
        let launchers = reframe.path("launchers");
        std::fs::create_dir(&launchers).unwrap();
        let launcher = format!("#!/bin/sh\nexec {} \"$@\"\n", setup().launcher.join(" "));
        std::fs::write(launchers.join("mpirun"), launcher).unwrap();
        let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        std::fs::set_permissions(launchers.join("mpirun"), executable).unwrap();
        let path =
            format!("{}/bin:{}:{}", prefix.display(), launchers.display(), std::env::var("PATH").unwrap());

        let job = reframe
            .env("HOME", &launchers)
            .env("PATH", path)
            .args("-C site.json -c")
            .arg(checks.join("osu.py"))
            .limit(600);
        let job = job.args("-n osu_run -S valid_systems=* -S valid_prog_environs=* -S num_tasks=2");
        job.args("--exec-policy serial --nocolor -r")
            .run()
            .succeeds()
            .prints("PASSED")
            .prints("(0 failure(s)");
    }
}

/// ReFrame's own command on a cluster without GPUs.
#[test]
fn device_positionals_run_on_the_host_where_there_is_no_card() {
    if crate::cuda::has_real_card() {
        skip!("this machine has a GPU");
    }
    let run = Job::new("osu_latency -m 8 -x 10 -i 1000 -c D D").run().validates().has_note("host memory");
    assert_parsers_can_read(&run);
    assert_eq!(run.prints("# OSU MPI Latency Test v7.5\n").table().sizes(), [1, 2, 4, 8]);
}
