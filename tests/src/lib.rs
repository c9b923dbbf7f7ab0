//! The rig of the end-to-end tests: launches programs as a user would, and reads what they print.
//!
//! `scripts/test` names the MPI, its launcher and the built programs. See `docs/testing.md`.

mod cases;
pub mod catalogue;
mod compile;
mod job;
mod outcome;
mod setup;
mod table;

use std::io::Write;

pub use cases::{assert_near, despite_noise, each, is_near};
pub use compile::{c_library, c_program, faults_library, mpi_library, named_mpi_library};
pub use job::{Job, Running};
pub use outcome::{Call, Outcome};
pub use setup::{Setup, can_name_hosts, on_path, program, repository, setup};
pub use table::{Table, masked};

/// Ends the test, and says that it was skipped and why.
#[macro_export]
macro_rules! skip {
    ($($reason:tt)+) => {{
        $crate::skipped(&format!($($reason)+));
        return;
    }};
}

/// Says that the test, or one case of it, was skipped.
pub fn skipped(reason: &str) {
    // The test runner hides `eprint!` when a test passes.
    let _ = write!(std::io::stderr(), "[skipped: {reason}] ");
}
