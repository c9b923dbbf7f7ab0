//! The command line.

use rig::each;

use crate::fabric::*;

#[test]
fn help_comes_wherever_it_is_asked_for() {
    each(["", "-h", "--help", "-bw -h", "--bandwidth -t all --help"], |words| {
        Job::new("bm_perf_benchmark").direct().args(words).run().succeeds().prints("-lrs, --local-rank-size");
    });
}

#[test]
fn mistakes_get_the_originals_messages() {
    let cases = [
        ("-x", "unknown command: -x"),
        ("-bw -q 1", "unknown option: -q"),
        ("-bw -t", "missing value for -t"),
        ("-bw -t h2h", "invalid type: h2h ("),
        ("-bw -ot nvlink", "invalid Optype: nvlink ("),
        ("-bw -s 1K", "invalid numeric value for size: 1K"),
        ("-bw --copy-count 08", "invalid numeric value for copy-count: 08"),
        ("-bw -ws 4294967296", "value too large for world-size: 4294967296"),
        ("-bw -ip tcp://node1:80", "invalid IP address and port format: tcp://node1:80 ("),
        ("-bw -ot host_rdma", "missing required option: -t / --type"),
        ("-bw -ot host_rdma -t all", "missing required option: -rdma / --rdma"),
        ("-bw -t all", "missing required option: -ot / --op-type"),
        ("-bw -ot sdma -t all -ws 16", "missing required option: -ip / --ip"),
        ("-bw -ot sdma -t all -ws 4 -lrs 3", "world-size (4) must be"),
        ("-bw -ot sdma -t all -rs 8", "rank-start (8) must be"),
        ("-bw -ot sdma -t all --stride 8", "--stride must be at least"),
        ("-bw -ot sdma -t all -bs 1048576 --stride 1G", "a batch can span at most"),
        ("-bw -ot host_tcp -t all -rdma tcp://127.0.0.1:65535", "each rank adds its number"),
    ];
    each(cases, |(words, message)| {
        let run = Job::new("bm_perf_benchmark").direct().args(words).run();
        assert!(run.code == Some(1) && run.stderr.starts_with(&format!("Error: {message}")), "{run}");
    });
}

#[test]
fn every_flag_takes_or_refuses_every_odd_value() {
    let flags = "-ot -t -s -cc -bs -d -ws -lrs -rs -ip -rdma --stride --engine --backend --timeout -m --sizes -x \
                 --precision --max-time --accelerator";
    let values = ["0", "-1", "18446744073709551615", "1e400", "nan", "x", ""];
    each(flags.split(' ').flat_map(|flag| values.map(|value| (flag, value))), |(flag, value)| {
        let adaptive = if ["--precision", "--max-time"].contains(&flag) { "--adaptive" } else { "" };
        let run = fabric("-ot sdma -t h2rh -ws 1").args(adaptive).arg(flag).arg(value).run();
        if value == "0" && ["-d", "-rs", "--timeout", "-x"].contains(&flag) {
            assert_verified(&run.succeeds().stdout, &["H2RH"], 0..1);
        } else {
            assert!(
                run.code == Some(1) && run.stderr.starts_with("Error: ") && run.stdout.is_empty(),
                "{run}"
            );
        }
    });
}
