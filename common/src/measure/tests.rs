//! The loop on one rank, with work that only claims to take time, so that every figure is exact.

use std::cell::RefCell;
use std::ops::Range;

use super::*;
use crate::options::defaults;
use crate::peers::Alone;
use crate::results::{SampleKind, Stopped};

struct Claimed<'a> {
    microseconds: fn(u64) -> f64,
    intervals: &'a RefCell<Vec<Range<u64>>>,
}

impl Work for Claimed<'_> {
    fn time(&mut self, iterations: Range<u64>) -> f64 {
        self.intervals.borrow_mut().push(iterations.clone());
        iterations.map(self.microseconds).sum::<f64>() * 1e-6
    }
}

fn run(pace: Pace, microseconds: fn(u64) -> f64, change: impl Fn(&mut Method)) -> (Row, Vec<Range<u64>>) {
    let (options, intervals) = (defaults::latency(), RefCell::default());
    let mut method = Method::new(&options, 8);
    change(&mut method);
    let mut operation = Operation::new("", Claimed { microseconds, intervals: &intervals }).pace(pace);
    (measure(&mut operation, &Alone, &method).unwrap().row, intervals.take())
}

fn assert_near(figure: f64, expected: f64) {
    assert!((figure / expected - 1.0).abs() < 1e-9, "{figure} is not {expected}");
}

#[test]
fn the_figure_is_the_mean_of_the_timed_iterations_alone() {
    let warm_up_is_slow = |iteration| if iteration < 100 { 1000.0 } else { (iteration % 2 * 2 + 1) as f64 };
    let (row, intervals) = run(Pace::BACK_TO_BACK, warm_up_is_slow, |_| {});
    assert_near(row.value, 2.0);
    assert_eq!((row.iterations, row.samples.unwrap().each), (10_000, SampleKind::Batch));
    assert!(intervals.iter().all(|interval| interval.end - interval.start >= 100));
    assert!(intervals.into_iter().flatten().eq(0..10_100));
}

#[test]
fn an_odd_count_is_timed_whole() {
    for pace in [Pace::BACK_TO_BACK, Pace::BARRIER_AFTER] {
        let (row, intervals) = run(pace, |_| 3.0, |method| method.stop = Stop::Count(20_011));
        assert_near(row.value, 3.0);
        assert_eq!(row.iterations, 20_011);
        assert!(row.samples.unwrap().count <= 4096);
        assert!(intervals.into_iter().flatten().eq(0..20_111));
    }
}

#[test]
fn percentiles_are_of_single_iterations_when_asked_for() {
    let (row, _) =
        run(Pace::BACK_TO_BACK, |iteration| (iteration % 100 + 1) as f64, |method| method.keeps_each = true);
    let samples = row.samples.unwrap();
    assert_eq!((samples.each, samples.count), (SampleKind::Iteration, 10_000));
    assert_near(samples.percentiles["p99"], 99.0);
}

#[test]
fn an_adaptive_pass_ignores_a_stall_and_says_why_it_stopped() {
    let adaptive =
        |precision| move |method: &mut Method| method.stop = Stop::Adaptive { precision, max_seconds: 0.02 };
    let (row, _) =
        run(Pace::BACK_TO_BACK, |iteration| if iteration == 1 << 17 { 1e4 } else { 2.0 }, adaptive(0.01));
    assert_near(row.value, 2.0);
    let (row, _) = run(Pace::BACK_TO_BACK, |iteration| iteration as f64, adaptive(1e-6));
    assert_eq!(row.stopped, Some(Stopped::Time));
}

#[test]
fn a_slow_first_iteration_does_not_end_an_adaptive_warm_up() {
    let options = Options { adaptive: true, ..defaults::bandwidth() };
    let (calls, first) =
        (std::cell::Cell::new(0), std::time::Duration::from_secs_f64(2.0 * options.max_seconds));
    let step = |iteration| {
        calls.set(calls.get() + 1);
        std::thread::sleep(if iteration == 0 { first } else { first / 64 });
    };
    let mut operation = Operation::new("", step).messages(64);
    let timed = measure(&mut operation, &Alone, &Method::new(&options, 256 << 10)).unwrap().row.iterations;
    assert!(calls.get() - timed > 1);
}

#[test]
fn an_adaptive_warm_up_outlasts_an_early_plateau_where_there_is_time() {
    let options = Options { adaptive: true, precision: 100.0, max_seconds: 4.0, ..defaults::bandwidth() };
    let calls = std::cell::Cell::new(0);
    let mut operation = Operation::new("", |_| {
        calls.set(calls.get() + 1);
        std::thread::sleep(std::time::Duration::from_millis(2));
    });
    let timed = measure(&mut operation, &Alone, &Method::new(&options, 512 << 10)).unwrap().row.iterations;
    assert!(calls.get() - timed >= 32);
}

#[test]
fn a_team_runs_each_iteration_once_on_its_own_thread() {
    let seen = std::sync::Mutex::new(Vec::new());
    let mut team = Team {
        card: None,
        threads: 3,
        meet: || {},
        step: |thread, iteration| seen.lock().unwrap().push((iteration, thread)),
    };
    let mut seconds = Vec::new();
    team.time(4..9);
    team.time_each(9..11, &mut seconds);
    let mut seen = seen.into_inner().unwrap();
    seen.sort_unstable();
    assert!(seen.into_iter().eq((4..11).map(|iteration| (iteration, iteration as usize % 3))));
    assert_eq!(seconds.len(), 2);
}

/// What that costs depends on which caches the cores share, so no timing can show it.
#[test]
fn dirty_buffers_are_rewritten_before_every_iteration() {
    let buffer = crate::memory::Buffer::new(&crate::memory::Host, 4).unwrap();
    let (span, rewritten) = (buffer.span(), std::cell::Cell::new(0));
    let step = |_| {
        rewritten.set(rewritten.get() + u64::from(span.to_vec().unwrap() == [1; 4]));
        span.set(0).unwrap();
    };
    let sent = move || vec![(span, crate::pattern::Content::Message { from: 0, block: 0 })];
    let mut operation = Operation::new("", step).flows(move |_| Flows { sent: sent(), ..Flows::default() });
    let options = Options { buffer_state: BufferState::Dirty, ..defaults::latency() };
    measure(&mut operation, &Alone, &Method::new(&options, 4)).unwrap();
    assert_eq!(rewritten.get(), 10_100);
}
