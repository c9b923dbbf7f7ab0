//! `--adaptive`: warms up until steady, and times until the interval is narrow or the time is up.
//!
//! Every decision rests on a reduced value, so all ranks decide alike.

use super::runner::{BATCHES, Runner};
use crate::peers::Fold;
use crate::results::Stopped;
use crate::{Result, clock, stats};

/// A time cap of up to `SHORT_CAP` seconds holds this many batches, unless one iteration outlasts a batch.
const BATCHES_IN_CAP: f64 = 2.0 * BATCHES as f64;
const SHORT_CAP: f64 = 0.004;
/// Fewer left large messages reading several percent high.
const LEAST_WARMUP_MESSAGES: u64 = 8;
/// Buffers that just fill a core's cache can stay a third slower, and steadily so, for about this many.
const SETTLING_MESSAGES: u64 = 32;
/// An iteration of this weight moves so much that neither setting up a connection nor a cache counts in it.
const HEAVY: u64 = 65_536;
const STILL_IMPROVING: f64 = 0.97;

fn iterations_in(seconds: f64, seconds_each: f64) -> u64 {
    ((seconds / seconds_each.max(1e-10)) as u64).max(1)
}

/// A longer cap lengthens the batches and adds to their count alike, so that a steady figure stops long before it.
fn batch_length(max_seconds: f64) -> f64 {
    (max_seconds * max_seconds.min(SHORT_CAP)).sqrt() / BATCHES_IN_CAP
}

/// Returns the wall time of one iteration, untimed work included.
pub(super) fn warm_until_steady(runner: &mut Runner, max_seconds: f64) -> Result<f64> {
    let batch_seconds = batch_length(max_seconds);
    let (mut batch, mut spent, mut best) = (1, 0.0, f64::INFINITY);
    loop {
        let start = clock::now();
        runner.warm(batch)?;
        let wall = runner.peers.fold(clock::seconds_since(start), Fold::Max);
        let is_improving = wall / (batch as f64) < STILL_IMPROVING * best;
        best = best.min(wall / batch as f64);

        let done = runner.next_iteration;
        // The first iteration can spend all the time on page faults, and a large cache then takes several to fill.
        if done > 1 || runner.weight() >= HEAVY {
            spent += wall;
        }
        let least = if spent < max_seconds / 2.0 { SETTLING_MESSAGES } else { LEAST_WARMUP_MESSAGES };
        let has_begun = done * runner.messages() >= least && spent > 0.0;
        let full_batch = iterations_in(batch_seconds, best);
        if has_begun && 2 * batch > full_batch && (!is_improving || spent >= max_seconds) {
            return Ok(best);
        }
        batch = full_batch.min(8 * batch);
    }
}

pub(super) fn time_until_precise(
    runner: &mut Runner,
    seconds_each: f64,
    precision: f64,
    max_seconds: f64,
) -> Result<Stopped> {
    let per_batch = iterations_in(batch_length(max_seconds), seconds_each).max(runner.least_batch());
    let mut batch_seconds = seconds_each * per_batch as f64;
    let (start, mut spent, mut done) = (clock::now(), 0.0, 0);
    loop {
        // Every look is a chance to stop on luck, so the count doubles between looks.
        let wanted = if done < BATCHES { BATCHES - done } else { done };
        let batches = wanted.min(iterations_in(max_seconds - spent, batch_seconds));
        runner.time(batches * per_batch, per_batch)?;
        done += batches;

        let is_vague = done < BATCHES || !is_precise(&runner.tally.series(), precision);
        let mut shared = [clock::seconds_since(start), f64::from(is_vague)];
        runner.peers.reduce(&mut shared, Fold::Max);
        spent = shared[0];
        batch_seconds = spent / done as f64;
        if shared[1] == 0.0 {
            return Ok(Stopped::Precision);
        } else if spent + batch_seconds > max_seconds {
            return Ok(Stopped::Time);
        }
    }
}

fn is_precise(series: &[f64], precision: f64) -> bool {
    let interval = stats::series_median_interval(series);
    interval.is_some_and(|[low, high]| (high - low) / 2.0 <= precision * stats::median(series))
}
