//! `bm_perf_benchmark`: copy bandwidth between host, device and remote memory.
//!
//! The command that a user starts is the node's [`launcher`]. It starts itself again for each [`rank`], carries
//! the ranks' messages ([`control`]) and prints their results. A [`transport`] moves the bytes.

mod command;
mod control;
mod device;
mod direction;
mod launcher;
mod layout;
mod rank;
mod settings;
mod table;
mod transport;

#[cfg(test)]
#[path = "../../common/src/seeded.rs"]
mod seeded;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use osu_rs_common::{Result, output, program};

use command::Request;

const NAME: &str = "bm_perf_benchmark";

fn run() -> Result<()> {
    match command::parse(&program::arguments()?)? {
        Request::Help => output::print(&command::help()),
        Request::Version => output::print(&format!("{NAME} of osu-rs {}\n", program::VERSION)),
        Request::Run(settings) if env::var_os(launcher::RANK_MARK).is_some() => rank::run(&settings),
        Request::Run(settings) => launcher::run(&settings),
    }
}

/// Unlike `eprintln!`, it writes the line whole, and survives a closed stream.
fn say(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| say(&format!("Error: {error}")))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
