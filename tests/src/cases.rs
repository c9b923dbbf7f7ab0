//! Tables of cases, and figures on a busy machine.

use std::env;
use std::fmt::{Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Checks every case, and then fails with the list of those that failed.
///
/// `OSU_TEST_CASE=TEXT` leaves out the cases whose `Debug` form lacks the text.
#[track_caller]
pub fn each<Case: Debug>(cases: impl IntoIterator<Item = Case>, check: impl Fn(Case)) {
    let wanted = env::var("OSU_TEST_CASE").unwrap_or_default();
    let (mut count, mut failed) = (0, Vec::new());
    for case in cases {
        let label = format!("{case:?}");
        count += 1;
        if label.contains(&wanted) && catch_unwind(AssertUnwindSafe(|| check(case))).is_err() {
            eprintln!("(that was the case {label})");
            failed.push(label);
        }
    }
    assert!(count > 0, "there are no cases");
    assert!(failed.is_empty(), "{} of {count} cases failed:\n  {}", failed.len(), failed.join("\n  "));
}

/// Whether a figure shows an injected delay: real work adds a little, and a wrong formula a factor.
pub fn is_near(found: f64, expected: f64) -> bool {
    (0.85..1.15).contains(&(found / expected))
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, what: impl Display) {
    assert!(is_near(found, expected), "expected about {expected}, found {found}: {what}");
}

/// Passes if one of a few attempts does. For checks on measured times alone: another process can
/// spoil one launch, while a wrong formula spoils them all.
#[track_caller]
pub fn despite_noise(attempt: impl Fn()) {
    if !(0..5).any(|_| catch_unwind(AssertUnwindSafe(&attempt)).is_ok()) {
        attempt();
    }
}
