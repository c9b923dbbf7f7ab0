//! Makes one launch and collects its results.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use osu_rs_common::results::{Results, Validation};
use tempfile::TempDir;

use super::cases::Recipe;
use crate::Result;
use crate::read::{self, Contents};
use crate::study::is_only_a_link;

const MOST_OUTPUT_LINES: usize = 60;

static SIGNAL: AtomicI32 = AtomicI32::new(0);
static CHILD: AtomicI32 = AtomicI32::new(0);

extern "C" fn pass_on(signal: libc::c_int) {
    SIGNAL.store(signal, SeqCst);
    let child = CHILD.load(SeqCst);
    if child > 0 {
        // SAFETY: `kill` may be called in a handler, and the group is the one that `Launcher::run` made.
        unsafe { libc::kill(-child, libc::SIGTERM) };
    }
}

pub struct Launcher {
    scratch: TempDir,
}

impl Launcher {
    /// From now on a signal ends the launch, and leaves us to save what was measured.
    pub fn new() -> Result<Self> {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            // SAFETY: the handler uses only atomics and `kill`.
            unsafe {
                if libc::signal(signal, pass_on as *const () as libc::sighandler_t) == libc::SIG_IGN {
                    // As under nohup.
                    libc::signal(signal, libc::SIG_IGN);
                }
            }
        }
        // Rank 0 may be on another node, which shares the working directory but not /tmp.
        let scratch = TempDir::with_prefix_in(".osu_compare-", ".").or_else(|_| TempDir::new());
        scratch
            .map(|scratch| Self { scratch })
            .map_err(|error| format!("cannot make a scratch directory: {error}"))
    }

    pub fn run(&self, recipe: &Recipe) -> Result<Results> {
        let [json, stdout, stderr] =
            ["results.json", "stdout", "stderr"].map(|name| self.scratch.path().join(name));
        let _ = fs::remove_file(&json);
        let command = recipe.command();
        let status = (|| {
            // Sites define `module` as a function of bash.
            let mut shell = Command::new("bash");
            for name in &recipe.varied {
                shell.env_remove(name);
            }
            let mut child = (shell.args(["-o", "pipefail", "-c", "--", &command]))
                .env("OSU_RS_JSON", &json)
                .stdin(Stdio::null())
                .stdout(File::create(&stdout)?)
                .stderr(File::create(&stderr)?)
                .process_group(0)
                .spawn()?;
            CHILD.store(child.id() as i32, SeqCst);
            if SIGNAL.load(SeqCst) != 0 {
                pass_on(SIGNAL.load(SeqCst));
            }
            let status = child.wait();
            CHILD.store(0, SeqCst);
            status
        })();
        let status = status.map_err(|error| format!("cannot start bash: {error}"))?;
        if SIGNAL.load(SeqCst) != 0 {
            return Err(format!("stopped by signal {}", SIGNAL.load(SeqCst)));
        }
        let results = match status.success() {
            true => collect(&json, &stdout).and_then(|results| check(recipe, &results).map(|()| results)),
            false => Err(format!("it failed ({status})")),
        };
        results.map_err(|cause| {
            format!("{}: {cause}\n$ {command}\n{}{}", recipe.label, tail(&stdout), tail(&stderr))
                .trim_end()
                .into()
        })
    }
}

fn collect(json: &Path, stdout: &Path) -> Result<Results> {
    let printed = read::text_of(stdout).and_then(|text| read::contents(&text));
    let printed_runs = match &printed {
        Ok(Contents::Launches(launches, _)) => launches.iter().map(|launch| launch.runs.len()).sum(),
        _ => 0,
    };
    let contents = match json.exists().then(|| read::file(json)).transpose()? {
        // Of several programs in one command, the file holds only the last.
        Some(Contents::Launches(launches, links)) if launches[0].runs.len() >= printed_runs => {
            Contents::Launches(launches, links)
        }
        _ => printed.map_err(|cause| format!("its output cannot be read: {cause}"))?,
    };
    match contents {
        Contents::Launches(mut launches, _) if launches.len() == 1 => Ok(launches.remove(0)),
        _ => Err("it printed the same table several times; does the launcher belong to another MPI?".into()),
    }
}

fn check(recipe: &Recipe, results: &Results) -> Result<()> {
    if results.partial || results.runs.iter().any(|run| run.partial) {
        return Err("it ended before it had measured everything".into());
    }
    let rows = || results.runs.iter().flat_map(|run| &run.rows);
    if rows().next().is_none() || rows().any(is_only_a_link) {
        return Err("it gave no figures by message size to compare".into());
    }
    if rows().any(|row| row.validation == Some(Validation::Fail)) {
        return Err("its data validation failed".into());
    }
    for setup in results.runs.iter().map(|run| &run.setup).filter(|_| recipe.is_set()) {
        let own = setup.mpi.as_ref().and_then(|mpi| mpi.built_against.as_ref());
        // An update in place changes the file's name, and is still the set's own MPI.
        if let (Some(own), Some(loaded)) = (own, setup.libraries.get("mpi"))
            && Path::new(own).parent() != Path::new(loaded).parent()
        {
            return Err(format!(
                "the set was built for {own} but loaded {loaded}. Check LD_LIBRARY_PATH and the loaded modules, or give \
                 the set a --setup command when you install it"
            ));
        }
    }
    Ok(())
}

fn tail(path: &Path) -> String {
    let text = read::text_of(path).unwrap_or_default();
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(MOST_OUTPUT_LINES)..].iter().map(|line| format!("{line}\n")).collect()
}
