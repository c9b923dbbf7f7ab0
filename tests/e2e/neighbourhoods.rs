//! `-N`: grids, and graphs from a file.

mod once {
    use rig::catalogue::{self, suite_of};
    use rig::{Job, Outcome, each};

    use crate::collectives::assert_all_validate;

    fn neighbours(run: &Outcome, rank: usize) -> [String; 2] {
        let call = run.calls_to("Dist_graph_create_adjacent", rank).remove(0);
        ["sources", "destinations"].map(|key| call.get(key).unwrap().to_owned())
    }

    fn with_graph(text: impl AsRef<[u8]>) -> Job {
        Job::new("osu_neighbor_alltoall -c -m 8:8 -i 2 -x 0 -N graph:edges.txt")
            .ranks(3)
            .file("edges.txt", text)
    }

    #[test]
    fn a_grid_has_diagonal_neighbours() {
        let job = Job::new("osu_neighbor_allgather -c -m 8:8 -i 2 -x 0 -N cart:2:1").ranks(9);
        let run = job.record().run().validates().prints("Dimensions size = 3 3 \n");
        assert_eq!(neighbours(&run, 4), ["0,1,2,3,5,6,7,8"; 2]);
        assert_eq!(neighbours(&run, 0), ["8,6,7,2,1,5,3,4"; 2]);
    }

    #[test]
    fn a_grid_too_small_for_the_radius_is_refused() {
        each([("", 2), ("-N cart:1:2", 4), ("-N cart:2:1", 3)], |(flags, ranks)| {
            Job::new("osu_neighbor_alltoall").args(flags).ranks(ranks).run().is_refused(&["ranks"]);
        });
    }

    #[test]
    fn an_uneven_graph_validates() {
        let programs = catalogue::matching(|program| program.is("neighbor"));
        let job = suite_of(&programs, "-c -m 8:8192:32 -i 2 -x 0 -N graph:edges.txt").ranks(5);
        // Rank 0 only sends, rank 3 only receives, and rank 4 takes no part.
        assert_all_validate(job.file("edges.txt", "0,3\n0,1\n0,2\n2,1\n1,3\n").run(), &programs);
    }

    #[test]
    fn a_graph_file_is_read_as_people_save_it() {
        let saved = ["0,2\n0,1\n1,0\n", "\u{feff}# from, to\r\n\r\n0 , 2\r\n\t0,1 \r\n  # back\r\n1, 0"];
        each(saved, |text| {
            let run = with_graph(text).record().run().validates();
            assert_eq!(neighbours(&run, 0), ["1", "2,1"]);
        });
    }

    #[test]
    fn a_bad_edge_is_named_by_its_line() {
        each(["1,3", "1", "1,2,0", "-1,2", "one,2", "1.5,2", "1,99999999999999999999"], |edge| {
            with_graph(format!("# edges\n0,1\n\n{edge}\n")).run().is_refused(&["edges.txt", "line 4"]);
        });
    }

    #[test]
    fn a_file_with_no_graph_is_refused() {
        each([&b"# nothing\n"[..], b"\x89PNG\r\n\x1a\n\0\xff"], |bytes| {
            with_graph(bytes).run().is_refused(&["edges.txt"]);
        });
        each(["missing.txt", "/dev/zero"], |path| {
            Job::new(&format!("osu_neighbor_alltoall -N graph:{path}")).limit(10).run().is_refused(&[path]);
        });
    }
}
