//! Which memory the timed calls use: `-b` and `--buffers`.

mod once {
    use std::collections::BTreeSet;
    use std::fs;

    use rig::catalogue::{self, suite_of};
    use rig::{Job, despite_noise, each};

    fn addresses(command: &str, call: &str, key: &str, rank: usize) -> BTreeSet<u64> {
        let calls = Job::new(command).record().run().succeeds().calls_to(call, rank);
        let is_payload = |call: &&rig::Call| call.arguments.iter().any(|(_, value)| value == "262144");
        calls.iter().filter(is_payload).map(|call| call.number(key)).collect()
    }

    fn largest_cache() -> Option<u64> {
        let caches = fs::read_dir("/sys/devices/system/cpu/cpu0/cache").ok()?;
        let sizes = caches.filter_map(|cache| fs::read_to_string(cache.ok()?.path().join("size")).ok());
        sizes.filter_map(|size| Some(size.trim().strip_suffix('K')?.parse::<u64>().ok()? << 10)).max()
    }

    #[test]
    fn a_window_has_one_page_aligned_buffer_or_one_for_each_slot() {
        each([("", 1), ("-b multiple", 5)], |(flags, count)| {
            let found = addresses(&format!("osu_bw -m 256K:256K -i 3 -W 5 {flags}"), "Irecv", "buf", 1);
            assert_eq!(found.len(), count);
            assert!(found.iter().all(|address| address % 4096 == 0));
        });
    }

    #[test]
    fn cold_buffers_outgrow_the_largest_cache() {
        let Some(cache) = largest_cache() else { rig::skip!("the kernel does not tell the caches' sizes") };
        let messages = cache / 262144;
        let cases = [
            ("osu_latency", "Send", "buf", 0),
            ("osu_bw -W 2", "Irecv", "buf", 1),
            ("osu_allgather", "Allgather", "recvbuf", 0),
            ("osu_put_latency", "Put", "buf", 0),
        ];
        each(cases, |(command, call, key, rank)| {
            let command = format!("{command} --buffers cold -m 256K:256K -x 0 -i {}", 2 * messages);
            let found = addresses(&command, call, key, rank).len() as u64;
            assert!(2 * found >= messages, "{found} buffers of 256 KiB fit in a cache of {cache} bytes");
        });
    }

    #[test]
    fn every_state_validates_and_is_recorded() {
        let mut programs = catalogue::one_of_each_kind();
        programs.retain(|program| !program.is("latency_mt"));
        programs.extend(catalogue::listed("bibw_persistent latency_persistent alltoallw acc_latency"));
        each(["cold", "dirty"], |state| {
            let run =
                suite_of(&programs, "-c -m 8:65536:8192 -i 3 -x 1 --buffers").arg(state).run().succeeds();
            assert!(run.runs().iter().all(|record| record["settings"]["buffers"] == state), "{run}");
            crate::collectives::assert_all_validate(run, &programs);
        });
    }

    #[test]
    fn dirtying_a_buffer_is_not_timed() {
        // One element of a large buffer travels, so the time is small unless it includes the writing.
        despite_noise(|| {
            let latency = |state: &str| {
                let job =
                    Job::new("osu_latency -m 32M:32M -i 10 -x 2 -D vect:33554432:1 --buffers").arg(state);
                job.run().succeeds().table().figures("Avg Latency(us)")[0]
            };
            assert!(latency("dirty") < latency("hot") + 50.0);
        });
    }
}
