//! The `main` of every MPI program: from the command line to the exit status.

use std::io::{self, Write};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use osu_rs_common::memory::Devices;
use osu_rs_common::options::Options;
use osu_rs_common::output::{self, Files};
use osu_rs_common::peers::Peers;
use osu_rs_common::program::{self, Program, Request};
use osu_rs_common::{Error, Result, alarm, machine};

use crate::launcher::Launcher;
use crate::world::SessionCalls;
use crate::{Threads, World, failure, identity};

/// A job that has started, with a command line that makes sense.
pub struct Launch<'a> {
    pub world: &'a World,
    pub options: &'a Options,
    pub devices: &'a Devices,
}

impl Launch<'_> {
    /// The files of `--json` and `--csv`, which rank 0 writes.
    pub fn open_files(&self) -> Result<Files> {
        let Options { json, csv, percentiles, .. } = self.options;
        let open = || Files::open(json.as_deref(), csv.as_deref(), percentiles);
        self.world.comm.peers().agree(if self.world.comm.rank() == 0 { open() } else { Ok(Files::default()) })
    }
}

/// How a job ends without having run.
enum Refusal {
    Usage(Error),
    /// In OMB's words, which scripts may look for.
    RankCount(Error),
    Other(Error),
}

/// Parses the command line, starts MPI, runs the body on every rank, and reports any failure once.
pub fn run_program(
    program: &Program,
    threads: Threads,
    body: impl FnOnce(&Launch) -> Result<()>,
) -> ExitCode {
    let launcher = Launcher::of_several();
    let introduce =
        |rank| alarm::introduce(&format!("{}: rank {rank} on {}", program.name, machine::host_name()));
    introduce(launcher.as_ref().map_or(0, |launcher| launcher.rank));
    failure::catch_panics();

    let request = program::arguments().and_then(|arguments| program.parse(&arguments));
    let options = match &request {
        Ok(Request::Run(options)) => options.as_ref(),
        _ if launcher.is_some() => &program.defaults,
        // With nobody to agree with, help and usage errors need no MPI, as on a login node.
        Ok(request) => return conclude(program, answer(program, request).map_err(Refusal::Other)),
        Err(error) => return conclude(program, Err(Refusal::Usage(error.clone()))),
    };
    alarm::watch(options.timeout);
    alarm::doing("while opening its device", "");
    let devices = Devices::open(options);
    let sessions = options.session.then(SessionCalls::find).transpose();
    let world =
        World::start(threads, sessions.clone().unwrap_or(None)).unwrap_or_else(|error| fail_alone(&error));
    let comm = world.comm;
    if let Some(launcher) = launcher.filter(|_| comm.size() == 1) {
        return refuse_launcher(program, &launcher, world);
    }
    introduce(comm.rank());
    failure::catch_errors(comm);
    alarm::catch_signals();

    let run = || {
        let peers = comm.peers();
        let request = peers.agree(request.as_ref().map_err(Error::clone)).map_err(Refusal::Usage)?;
        if !matches!(request, Request::Run(_)) {
            return peers
                .agree(if comm.rank() == 0 { answer(program, request) } else { Ok(()) })
                .map_err(Refusal::Other);
        }
        program.check_ranks(comm.size()).map_err(Refusal::RankCount)?;
        let devices = peers.agree(sessions.and(devices)).map_err(Refusal::Other)?;
        body(&Launch { world: &world, options, devices: &devices }).map_err(Refusal::Other)
    };
    let outcome = match run() {
        Err(Refusal::Other(error)) if !error.is_agreed() => fail_alone(&error),
        outcome => outcome,
    };
    let has_failed = outcome.is_err();
    let status =
        if comm.rank() == 0 { conclude(program, outcome) } else { ExitCode::from(u8::from(has_failed)) };
    if has_failed {
        alarm::silence();
        // The first rank to exit gets the others killed, rank 0 perhaps before it has spoken.
        comm.meet();
    }
    world.end();
    status
}

/// Prints the text once, however many ranks were launched, without starting MPI.
pub fn answer_once(program: &Program, text: &str) -> ExitCode {
    let is_first = Launcher::of_several().is_none_or(|launcher| launcher.rank == 0);
    conclude(program, if is_first { output::print(text).map_err(Refusal::Other) } else { Ok(()) })
}

fn answer(program: &Program, request: &Request) -> Result<()> {
    let title = format!("{}\n", program.title_line(""));
    output::print(&match request {
        Request::Title => title,
        Request::Version => {
            let (version, mpi) = (program::VERSION, identity::record());
            let files = [("loaded", identity::loaded()), ("built against", mpi.built_against.as_deref())];
            let files = files.map(|(what, path)| format!("{what}: {}\n", path.unwrap_or("unknown"))).concat();
            format!("{title}osu-rs {version}\n{}\n{files}", mpi.version)
        }
        _ => program.help(),
    })
}

fn conclude(program: &Program, outcome: Result<(), Refusal>) -> ExitCode {
    let Err(refusal) = outcome else { return ExitCode::SUCCESS };
    let message = match &refusal {
        Refusal::Usage(error) => format!("{error}\n\n"),
        Refusal::RankCount(error) => format!("{error}\n"),
        Refusal::Other(error) => format!("{}: {error}\n", program.name),
    };
    // There is nowhere left to report that these fail.
    let _ = io::stderr().write_all(message.as_bytes());
    if matches!(refusal, Refusal::Usage(_)) {
        let _ = output::print(&program.help());
    }
    ExitCode::FAILURE
}

fn fail_alone(error: &Error) -> ! {
    alarm::report(&error.to_string());
    failure::abort()
}

fn refuse_launcher(program: &Program, launcher: &Launcher, world: World) -> ExitCode {
    world.end();
    if launcher.rank == 0 {
        return conclude(program, Err(Refusal::Other(Error::new(launcher.mismatch()))));
    }
    // These ranks cannot talk, and the launcher would kill rank 0 before it has spoken.
    thread::sleep(Duration::from_secs(1));
    ExitCode::FAILURE
}
