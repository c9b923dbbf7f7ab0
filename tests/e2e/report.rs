//! `osu_report`.

use rig::{Job, Outcome, each, on_path, repository, skip};
use serde_json::{Value, json};

const TABLE: &str = "# OSU MPI Latency Test v5.9\n# Size   Latency (us)\n0   1.25\n1   1.50\n2   2.00\n";

fn report(arguments: &str) -> Job {
    Job::new("osu_report").args(arguments).direct()
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/data").join(name)).unwrap()
}

/// The page as a browser has built it.
fn loaded(run: &Outcome, page: &str) -> Option<String> {
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
                 --disable-sync --user-data-dir=profile --dump-dom";
    // SAFETY: `geteuid` has no preconditions.
    let as_root = if unsafe { libc::geteuid() } == 0 { "--no-sandbox" } else { "" };
    let browser = Job::of(on_path("chromium")?).args(flags).args(as_root).arg(run.path(page));
    Some(browser.direct().run().succeeds().stdout)
}

#[test]
fn a_result_file_and_the_table_of_the_same_launch_give_the_same_figures() {
    let launch = Job::new("osu_bw -m 1:4 -i 5").keep_results().run().succeeds();
    let job = report("a.txt b.json -o out.csv")
        .file("a.txt", &launch.stdout)
        .file("b.json", launch.read("results.json"));
    let csv = job.run().succeeds().read("out.csv");
    let ratios: Vec<f64> = csv.lines().filter_map(|line| line.split(',').nth(8)?.parse().ok()).collect();
    assert!(ratios.len() == 3 && ratios.iter().all(|ratio| (ratio - 1.0).abs() < 0.02), "{csv}");
}

#[test]
fn the_matrix_of_osu_pairs_becomes_two_heat_maps() {
    let launch = Job::new("osu_pairs").keep_results().run().succeeds();
    let page =
        report("a.json").file("a.json", launch.read("results.json")).run().succeeds().read("report.html");
    assert!(page.contains("Latency between ranks") && page.contains("Bandwidth between ranks"), "{page}");
}

mod once {
    use super::*;

    #[test]
    fn the_directions_of_a_copy_benchmark_share_a_plot() {
        let copies = Job::new("bm_perf_benchmark -bw -ot host_tcp -t all -ws 2 --sizes 1K,4K -cc 5");
        let launch = copies.keep_results().direct().run().succeeds();
        let run = report("a.json -o x.svg").file("a.json", launch.read("results.json")).run().succeeds();
        let plot = run.read("x.svg");
        assert!(["H2RH", "RH2H", "GB/s (higher is better)"].iter().all(|text| plot.contains(text)), "{plot}");
    }

    #[test]
    fn files_of_format_1_are_still_read() {
        let run = report("a.json -o a.csv").file("a.json", fixture("results-format-1.json")).run().succeeds();
        assert!(run.read("a.csv").contains("\nosu_latency,,8,a,"), "{}", run.read("a.csv"));
        let run =
            report("a.json -o a.md").file("a.json", fixture("comparison-format-1.json")).run().succeeds();
        assert!(run.read("a.md").contains("- mpich against openmpi: "), "{}", run.read("a.md"));
    }

    #[test]
    fn the_page_loads_in_a_browser_with_its_plots_and_labels_stay_text() {
        let label = "<script>document.title='run'</script>";
        let job = report("-o page.html -o out.csv -o plot.svg a.json")
            .arg(format!("{label}=t.txt"))
            .arg("=1+1=t.txt");
        let run =
            job.file("a.json", fixture("comparison-format-1.json")).file("t.txt", TABLE).run().succeeds();
        assert!(run.read("out.csv").contains(",'=1+1,") && !run.read("out.csv").contains(",=1+1"));
        assert!(!run.read("plot.svg").contains("<script"));
        assert!(!run.read("page.html").contains("src="), "the page needs no other file");

        let Some(page) = loaded(&run, "page.html") else { skip!("there is no chromium") };
        assert!(!page.contains("<script") && page.contains("&lt;script&gt;document.title"), "{page}");
        assert_eq!(page.matches("<svg").count(), 3, "the curves, their ratios and the floor");
        for text in ["Ratio to a: openmpi", "Floor of each launch", "What differed", "Open MPI v", "MPICH"] {
            assert!(page.contains(text), "{text}");
        }
    }

    #[test]
    fn the_plot_alone_is_a_picture() {
        let run = report("a.txt b.txt -o x.png -o x.svg")
            .file("a.txt", TABLE)
            .file("b.txt", TABLE)
            .run()
            .succeeds();
        let png = std::fs::read(run.path("x.png")).unwrap();
        assert!(png.starts_with(b"\x89PNG") && png.ends_with(b"IEND\xaeB`\x82") && png.len() > 20_000);
        assert!(run.read("x.svg").starts_with("<svg") && run.read("x.svg").contains("Ratio to a"));
    }

    #[test]
    fn a_bug_report_has_the_commands_for_the_originals_and_can_hide_hosts_and_paths() {
        let file = fixture("comparison-format-1.json");
        let job = report("a.json -o bug.md").file("a.json", &file);
        let open = job.run().succeeds().read("bug.md");
        assert!(
            open.contains("\n/usr/bin/mpirun.mpich -n 2 osu_latency -m 8:32\n") && open.contains("node01"),
            "{open}"
        );
        let run = job.args("--redact -o page.html").run().succeeds();
        for hidden in [run.read("bug.md"), run.read("page.html")] {
            assert!(hidden.contains("host1") && hidden.contains("libmpich.so"), "{hidden}");
            assert!(["node01", "/usr", "/opt"].iter().all(|secret| !hidden.contains(secret)), "{hidden}");
        }
    }

    #[test]
    fn a_bad_file_is_named_with_its_cause_and_the_old_report_stays() {
        let whole = fixture("results-format-1.json");
        let mut newer: Value = serde_json::from_str(&whole).unwrap();
        newer["format"] = 2.into();
        let cases = [
            ("empty", String::new()),
            ("truncated", whole[..whole.len() / 2].into()),
            ("truncated", TABLE[..TABLE.len() - 2].into()),
            ("format 2", newer.to_string()),
            ("not from osu-rs", r#"{"benchmarks": []}"#.into()),
            ("no line starts with `# OSU`", "#bytes #repetitions t[usec]\n0 1000 0.21\n".into()),
            ("no figures", r#"{"format": 1, "runs": [], "partial": true}"#.into()),
        ];
        each(cases, |(cause, text)| {
            let job =
                report("good.txt bad").file("good.txt", TABLE).file("bad", text).file("report.html", "old");
            assert_eq!(job.run().fails(&["bad: ", cause]).read("report.html"), "old");
        });
    }

    #[test]
    fn an_input_is_never_replaced_however_it_is_named() {
        each(["notes.md", "old=./notes.md", "."], |input| {
            let run = report("-o notes.md").arg(input).file("notes.md", TABLE).run().fails(&["an input too"]);
            assert_eq!(run.read("notes.md"), TABLE);
        });
    }

    #[test]
    fn one_slow_link_among_many_nodes_stays_visible() {
        let row = |(from, to): (u32, u32)| {
            let value = if (from, to) == (17, 201) { 9.0 } else { 1.0 };
            json!({"size": 8, "value": value, "unit": "us", "iterations": 1, "series": format!("{from}-{to}"), "from": from, "to": to})
        };
        let rows: Vec<Value> = (0..300).flat_map(|to| (0..to).map(move |from| (from, to))).map(row).collect();
        let file = json!({"format": 1, "runs": [{"benchmark": "osu_pairs", "rows": rows}]});
        let page = report("a.json").file("a.json", file.to_string()).run().succeeds().read("report.html");
        assert!(page.contains("<tr><td>17 to 201</td><td class=\"n\">9.00</td>"), "{page}");
        assert_eq!(
            page.matches("fill=\"#82001E\"").count(),
            3,
            "the darkest shade: both ways, and in the key"
        );
    }
}
