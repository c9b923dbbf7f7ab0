//! Whether the user sees a stream on a terminal.
//!
//! A rank's own streams do not tell: launchers give it pipes, and Open MPI a terminal of its own for the output.

use std::os::unix::process::parent_id;
use std::{fs, iter};

#[derive(Clone, Copy)]
pub enum Stream {
    Output = 1,
    Errors = 2,
}

/// Goes by the launcher's stream. Where it runs on another node, nothing is known to be on a terminal.
pub fn shows(stream: Stream) -> bool {
    let read = |process: u32, file| fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
    let parent = |&process: &u32| {
        read(process, "status").lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    let is_launcher = |&process: &u32| {
        let name = read(process, "comm");
        ["mpirun", "mpiexec", "orterun", "prterun"].iter().any(|launcher| name.starts_with(launcher))
    };
    let launcher = iter::successors(Some(parent_id()), parent).find(is_launcher);
    let file =
        launcher.and_then(|process| fs::read_link(format!("/proc/{process}/fd/{}", stream as u8)).ok());
    file.is_some_and(|file| {
        ["/dev/pts/", "/dev/tty"].iter().any(|start| file.to_string_lossy().starts_with(start))
    })
}
