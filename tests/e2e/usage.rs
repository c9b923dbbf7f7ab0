//! The command line. Help and usage errors need no launcher.

mod once {
    use rig::catalogue::{self, Family, Program};
    use rig::{Job, Outcome, each};

    fn direct(command: &str) -> Job {
        Job::new(command).direct().limit(10)
    }

    #[track_caller]
    fn assert_usage_error(run: Outcome, phrase: &str) {
        let run = run.is_refused(&[phrase]).prints("Usage: osu_");
        assert!(run.code == Some(1) && run.stderr.ends_with("\n\n"), "{run}");
    }

    /// The short flags that OMB gives the program, and `-c` wherever there is data to check.
    fn flags_of(program: &Program) -> String {
        let only_if = |condition: bool, flags| if condition { flags } else { "" };
        let own = match program.family {
            Family::Startup => return only_if(program.is("init"), "I").to_owned(),
            Family::Fan => "WbDTc".to_owned(),
            Family::OneSided => {
                let has_types = ["osu_acc", "fop", "cas"].iter().any(|part| program.is(part));
                ["wsc", only_if(program.is("bw"), "W"), only_if(has_types, "T")].concat()
            }
            Family::PointToPoint if program.is("latency_m") => "tcuDT".to_owned(),
            Family::PointToPoint if program.is("mbw") => "pWRVbcuDT".to_owned(),
            Family::PointToPoint => {
                ["bcuDT", only_if(program.is("bw"), "Wt"), only_if(program.is("partitioned"), "q")].concat()
            }
            _ => [
                "fau",
                only_if(program.name != "osu_barrier_persistent", "c"),
                only_if(program.moves_data(), "T"),
                only_if(program.moves_data() && !program.is("reduce"), "D"),
                only_if(program.takes_in_place(), "l"),
                only_if(program.takes_root(), "k"),
                only_if(program.is("neighbor"), "N"),
                only_if(program.family == Family::NonBlocking, "t"),
            ]
            .concat(),
        };
        ["hvmixGIzM", only_if(!program.is("latency_mt"), "P"), &own].concat()
    }

    #[test]
    fn help_lists_each_flag_that_the_program_has_in_omb() {
        each(catalogue::all(), |program| {
            let run = direct(&program.name).arg("-h").run().succeeds();
            assert!(run.stdout.starts_with(&format!("Usage: {} [options]", program.name)), "{run}");
            assert!(run.stderr.is_empty(), "{run}");
            let is_listed = |letter: &char| run.stdout.contains(&format!("\n  -{letter}, --"));
            let missing: String = flags_of(&program).chars().filter(|letter| !is_listed(letter)).collect();
            assert!(missing.is_empty(), "the help lacks {missing}:\n{run}");
        });
    }

    #[test]
    fn help_gives_the_real_defaults() {
        let cases = [
            ("osu_latency", ["10000", "1000", "100", "10"]),
            ("osu_bw", ["100", "20", "10", "2"]),
            ("osu_allreduce", ["1000", "100", "100", "10"]),
        ];
        each(cases, |(name, counts)| {
            let run = direct(name).arg("--help").run().succeeds().prints("mpi_double");
            let entry = |flag: &str| run.stdout.split("\n  -").find(|entry| entry.starts_with(flag)).unwrap();
            let text = [entry("i, "), entry("x, ")].concat();
            let mut numbers = text.split(|letter: char| !letter.is_ascii_digit());
            assert!(counts.iter().all(|count| numbers.any(|number| number == *count)), "{text}");
        });
    }

    #[test]
    fn the_short_version_is_the_title_and_the_long_one_names_the_mpi() {
        assert_eq!(direct("osu_bw -v").run().succeeds().stdout.trim(), "# OSU MPI Bandwidth Test v7.5");
        let run = direct("osu_bw --version").run().succeeds().prints(env!("CARGO_PKG_VERSION"));
        assert!(run.stdout.contains("Open MPI") == rig::setup().is_open_mpi, "{run}");
    }

    #[test]
    fn under_a_launcher_help_and_errors_come_once() {
        assert_eq!(Job::new("osu_bw -h").ranks(3).run().succeeds().stdout.matches("Usage:").count(), 1);
        Job::new("osu_bw -W none").ranks(3).run().is_refused(&["[-W none]"]);
    }

    #[test]
    fn flags_of_other_programs_are_refused() {
        let cases = "latency -W|latency -f|bw -k|bcast -k|bcast -l|allreduce -D|allreduce -t|gather_persistent -k|\
                     allgather -N|put_latency -W|put_bw -D|latency -Z|init -Z|init -m|hello -Z";
        each(cases.split('|'), |case| {
            let flag = case.split_once(' ').unwrap().1;
            assert_usage_error(direct(&format!("osu_{case} 1")).run(), &format!("Invalid option [{flag}]"));
        });
    }

    /// Each flag with a number: the program, the flag, its argument's form, and whether zero has a meaning.
    const NUMBERS: [(&str, &str, &str, bool); 29] = [
        ("latency", "-m", "{}:64", true),
        ("latency", "-m", "1:{}", false),
        ("latency", "-m", "1:64:{}", false),
        ("latency", "-i", "{}", false),
        ("latency", "-i", "8:{}:5", false),
        ("latency", "-i", "8:5,16:{}", false),
        ("latency", "-x", "{}", true),
        ("latency", "-u", "{}", true),
        ("latency", "-z", "50,{}", true),
        ("latency", "-D", "vect:{}:1", false),
        ("latency", "-D", "vect:4:{}", false),
        ("latency", "--sizes", "8,{}", true),
        ("latency", "--timeout", "{}", true),
        ("latency", "--precision", "{}", false),
        ("latency", "--max-time", "{}", false),
        ("bw", "-W", "{}", false),
        ("mbw_mr", "-p", "{}", false),
        ("mbw_mr", "-R", "{}", true),
        ("latency_mt", "-t", "{}", false),
        ("latency_mt", "-t", "{}:1", false),
        ("latency_mp", "-t", "1:{}", false),
        ("partitioned_latency", "-q", "{}", false),
        ("bcast", "-M", "{}", true),
        ("ibcast", "-t", "{}", true),
        ("ibcast", "-a", "{}", false),
        ("reduce", "-k", "fixed:{}", true),
        ("neighbor_alltoall", "-N", "cart:{}:1", false),
        ("neighbor_alltoall", "-N", "cart:1:{}", false),
        ("put_bw", "-W", "{}", false),
    ];

    #[test]
    fn bad_numbers_are_refused_by_name() {
        let bad = ["-1", "99999999999999999999", "18446744073709551615", "ten", "4x", "nan", "inf", "0"];
        let cases = NUMBERS.iter().flat_map(|&(name, flag, form, takes_zero)| {
            let values = bad.iter().filter(move |&&value| value != "0" || !takes_zero);
            values.map(move |value| (name, flag, form.replace("{}", value)))
        });
        each(cases, |(name, flag, argument)| {
            let joint = if flag.starts_with("--") { "=" } else { "" };
            let run = direct(&format!("osu_{name} {flag}{joint}{argument}")).run();
            assert_usage_error(run, &format!("[{flag} {argument}]"));
        });
    }

    #[test]
    fn bad_words_and_forms_are_refused_by_name() {
        let cases = "latency -m 64:8|latency -m 1:64:1|latency -m 1:2:2:2|latency -m 2^|latency -m 2^64|latency -m 1.5|\
                     latency -i 1e3|latency -i 5:6|latency -i 16:5,8:3,32:1|latency -u 11|latency -T foo|latency -b both|\
                     latency -D vect:4|latency -D vect:2:4|latency -D indx|latency -D other|latency -G svg|latency -d tpu|\
                     latency --buffers warm|latency --sizes ,|latency_mt -t 128|reduce -k fixed|reduce -k 1|\
                     neighbor_alltoall -N cart|neighbor_alltoall -N ring:1|put_bw -w shared|put_bw -s never|\
                     put_bibw -s lock|bcast --start never|bcast --split rack|bcast --columns fastest";
        each(cases.split('|'), |case| {
            let (_, flag_and_argument) = case.split_once(' ').unwrap();
            assert_usage_error(direct(&format!("osu_{case}")).run(), &format!("[{flag_and_argument}]"));
        });
    }

    #[test]
    fn what_would_be_ignored_is_refused() {
        let cases = [
            ("osu_latency -z 50", "50"),
            ("osu_latency -z1,2,3,4,5,6", "-z"),
            ("osu_latency -z101", "-z"),
            ("osu_latency -cfile", "-c"),
            ("osu_latency -c -D cont", "--ddt"),
            ("osu_latency -i", "-i"),
            ("osu_latency --json=", "--json"),
            ("osu_latency --json - --csv -", "--csv"),
            ("osu_latency H", "H"),
            ("osu_latency H X", "X"),
            ("osu_latency H H H", "H"),
            ("osu_latency --val", "--val"),
            ("osu_latency --nonsense", "nonsense"),
        ];
        each(cases, |(command, phrase)| assert_usage_error(direct(command).run(), phrase));
    }

    #[test]
    fn an_argument_that_is_not_text_is_refused() {
        let job = direct("osu_latency -m").under(&["sh", "-c", r#"exec "$@" "$(printf '\377')""#, "sh"]);
        assert_eq!(job.run().fails(&[]).code, Some(1));
    }
}
