//! What a finished job left behind.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::Table;

/// Displays as the command with all its output, for the message of a failed assertion.
pub struct Outcome {
    /// `None` if a signal ended the launcher.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    pub(crate) command: String,
    pub(crate) directory: Arc<TempDir>,
}

impl Outcome {
    /// Asserts a zero exit status.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert!(self.code == Some(0), "expected success:\n{self}");
        self
    }

    /// Asserts a non-zero exit status, each phrase on the standard error, and no panic.
    #[track_caller]
    pub fn fails(self, phrases: &[&str]) -> Self {
        assert!(self.code != Some(0), "expected a failure:\n{self}");
        assert!(!self.stderr.contains("panicked"), "expected no panic:\n{self}");
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "expected {phrase:?} on stderr:\n{self}");
        }
        self
    }

    /// As [`Self::fails`], for a job that must say why once, and measure nothing.
    #[track_caller]
    pub fn is_refused(self, phrases: &[&str]) -> Self {
        let run = self.fails(phrases);
        let reasons = run.stderr.lines().filter(|line| line.contains(phrases[0]));
        assert!(reasons.count() == 1, "expected {:?} on one line:\n{run}", phrases[0]);
        assert!(run.tables().is_empty(), "expected no figures:\n{run}");
        run
    }

    /// Asserts that one note holds this text.
    #[track_caller]
    pub fn has_note(self, text: &str) -> Self {
        let notes = self.notes().into_iter().filter(|note| note.contains(text));
        assert!(notes.count() == 1, "expected one note about {text:?}:\n{self}");
        self
    }

    /// Asserts that the standard output holds this text.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout:\n{self}");
        self
    }

    /// Asserts that `-c` ran and passed at every size.
    #[track_caller]
    pub fn validates(self) -> Self {
        let run = self.succeeds();
        assert!(!run.tables().is_empty(), "expected a table:\n{run}");
        for table in run.tables() {
            let passed =
                table.column("Validation").iter().all(|verdict| ["Pass", "passed"].contains(verdict));
            assert!(passed, "expected every size to pass:\n{run}");
        }
        run
    }

    /// The first table on the standard output.
    #[track_caller]
    pub fn table(&self) -> Table {
        self.tables().into_iter().next().unwrap_or_else(|| panic!("expected a table:\n{self}"))
    }

    pub fn tables(&self) -> Vec<Table> {
        Table::all_in(&self.stdout)
    }

    /// The text of each `# note: ` line.
    pub fn notes(&self) -> Vec<&str> {
        self.stdout.lines().filter_map(|line| line.strip_prefix("# note: ")).collect()
    }

    /// A path in the job's working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}\n{self}"))
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap_or_else(|error| panic!("{name}: {error}\n{self}"))
    }

    /// The runs in the result file, after [`Job::keep_results`](crate::Job::keep_results).
    #[track_caller]
    pub fn runs(&self) -> Vec<Value> {
        self.json("results.json")["runs"].as_array().expect("the file lists its runs").clone()
    }

    /// The rows of all those runs.
    #[track_caller]
    pub fn rows(&self) -> Vec<Value> {
        self.runs()
            .iter()
            .flat_map(|run| run["rows"].as_array().expect("a run lists its rows").clone())
            .collect()
    }

    /// One rank's MPI calls, in order, after [`Job::record`](crate::Job::record).
    #[track_caller]
    pub fn calls(&self, rank: usize) -> Vec<Call> {
        self.calls_in(&format!("calls.{rank}"))
    }

    /// Those of one rank's MPI calls that have this name.
    #[track_caller]
    pub fn calls_to(&self, name: &str, rank: usize) -> Vec<Call> {
        self.calls(rank).into_iter().filter(|call| call.name == name).collect()
    }

    /// The calls in any log whose lines are a name and `KEY=VALUE` words.
    #[track_caller]
    pub fn calls_in(&self, log: &str) -> Vec<Call> {
        let call = |line: &str| {
            let mut words = line.split_whitespace();
            let name = words.next().unwrap_or_default().to_owned();
            let pairs = words.filter_map(|word| word.split_once('='));
            Call { name, arguments: pairs.map(|(key, value)| (key.into(), value.into())).collect() }
        };
        self.read(log).lines().map(call).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr, .. } = self;
        write!(out, "$ {command}\nexit code {code:?}\n--- stdout\n{stdout}--- stderr\n{stderr}---")
    }
}

/// A recorded MPI call, such as `Send buf=0x7f00 count=8 type=MPI_CHAR peer=1 tag=1 comm=world`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// Without `MPI_`.
    pub name: String,
    pub arguments: Vec<(String, String)>,
}

impl Call {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.arguments.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// An argument that is a count or an address.
    #[track_caller]
    pub fn number(&self, key: &str) -> u64 {
        let text = self.get(key).unwrap_or_default();
        let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
        parsed.unwrap_or_else(|_| panic!("{key} is not a number in `{self}`"))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.name)?;
        self.arguments.iter().try_for_each(|(key, value)| write!(out, " {key}={value}"))
    }
}
