//! A comparison through `srun`, on two nodes that are both this machine.

mod once {
    use std::net::TcpListener;
    use std::process::{Child, Command, Stdio};

    use rig::{can_name_hosts, on_path, skip};

    use crate::install::{both_mpis, shell};

    struct Daemon(Child);

    impl Drop for Daemon {
        fn drop(&mut self) {
            // SAFETY: `kill` touches no memory, and the process is our own child.
            unsafe { libc::kill(self.0.id() as libc::pid_t, libc::SIGTERM) };
            let _ = self.0.wait();
        }
    }

    #[test]
    #[ignore = "long"]
    fn a_comparison_runs_through_srun() {
        if on_path("slurmd").is_none() || !can_name_hosts() {
            skip!("it takes Slurm, and root");
        }
        let Some(prefix) = both_mpis(&[]) else { skip!("it builds for Debian's two MPIs") };
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [control, first, second] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let host = shell(prefix.path(), "hostname -s").run().succeeds().stdout;
        let (host, home) = (host.trim(), prefix.path().display());
        let settings = format!(
            "ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={control}\nAuthType=auth/none\n\
             CredType=cred/none\nCommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nSlurmUser=root\n\
             StateSaveLocation={home}/state\nSlurmdSpoolDir={home}/spool-%n\nSlurmctldPidFile={home}/control.pid\n\
             SlurmdPidFile={home}/%n.pid\nProctrackType=proctrack/pgid\nMailProg=/bin/true\n\
             SlurmdParameters=config_overrides\nReturnToService=2\n\
             NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port={first}\n\
             NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port={second}\n\
             PartitionName=all Nodes=n1,n2 Default=YES\n"
        );
        let file = prefix.path().join("slurm.conf");
        std::fs::write(&file, settings).unwrap();
        let _daemons = [&["slurmctld"][..], &["slurmd", "-N", "n1"], &["slurmd", "-N", "n2"]].map(|words| {
            let mut daemon = Command::new(words[0]);
            Daemon(
                daemon
                    .args(&words[1..])
                    .arg("-D")
                    .env("SLURM_CONF", &file)
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap(),
            )
        });

        let run = |flags: &str| {
            let idle = "until [ \"$(sinfo -h -t idle -o %D)\" = 2 ]; do sleep 0.2; done 2>/dev/null";
            let command = format!("{idle}; osu_compare --mpi mpich {flags} osu_latency -m 4096:4096");
            shell(prefix.path(), &command).env("SLURM_CONF", &file).limit(120).run()
        };
        let compared =
            run("--launcher 'srun --mpi=pmi2 -N2' --vary UCX_TLS=all,tcp --launches 6 --json all.json");
        let compared = compared.succeeds().prints("srun --mpi=pmi2 -N2 -n 2");
        assert_eq!(crate::compare::verdicts(&compared), [(4096, "slower".into())], "{compared}");
        run("--launcher 'srun --mpi=none -N2'").fails(&["mpich: it failed"]);
    }
}
