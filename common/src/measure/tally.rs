//! Combines the ranks' timed intervals into samples, in memory that does not grow with their count.

use super::Role;
use super::overlap::Phases;
use crate::peers::{Fold, Peers};
use crate::results::Stopped;
use crate::stats;

/// Successive iterations. Times are sums over them.
#[derive(Clone, Copy, Default)]
struct Sample {
    iterations: u64,
    own: f64,
    /// The mean over the sampled ranks.
    pooled: f64,
    /// The sum of each interval's longest time on any rank.
    slowest: f64,
    phases: Phases,
}

/// Intervals that this rank has timed and not yet shared.
#[derive(Default)]
pub(super) struct Laps {
    pub seconds: Vec<f64>,
    /// Empty unless the laps were timed between barriers.
    pub phases: Vec<Phases>,
}

/// What a pass found. Times are seconds for one iteration.
pub(super) struct Pass {
    pub iterations: u64,
    pub stopped: Stopped,
    pub own: f64,
    /// The mean, least and greatest of the timers' `own`.
    pub mean: f64,
    /// The time at which each timer would reach the mean of their rates.
    pub harmonic_mean: f64,
    pub least: f64,
    pub greatest: f64,
    pub slowest: f64,
    pub phases: Phases,
    /// Whether the figure pools a group of ranks, as a collective's does.
    pub is_pooled: bool,
    pub series: Vec<f64>,
    pub series_is_of_iterations: bool,
}

pub(super) struct Tally<'a> {
    peers: &'a dyn Peers,
    role: Role,
    samples: Vec<Sample>,
    each: Option<Vec<f64>>,
}

impl<'a> Tally<'a> {
    pub fn new(peers: &'a dyn Peers, role: Role, keeps_each: bool) -> Self {
        Self { peers, role, samples: Vec::new(), each: keeps_each.then(Vec::new) }
    }

    /// Adds laps of `per_lap` iterations, the last perhaps shorter, to samples of `per_sample`.
    pub fn add(&mut self, laps: &Laps, mut iterations: u64, per_lap: u64, per_sample: u64) {
        let counted = |counts: bool| -> Vec<f64> {
            laps.seconds.iter().chain([&1.0]).map(|&seconds| if counts { seconds } else { 0.0 }).collect()
        };
        let (mut sums, mut longest) = (counted(self.role == Role::Timer), counted(self.role.is_timer()));
        self.peers.reduce(&mut sums, Fold::Sum);
        self.peers.reduce(&mut longest, Fold::Max);
        let sampled_ranks = sums[laps.seconds.len()];

        for (index, own) in laps.seconds.iter().enumerate() {
            if self.samples.last().is_none_or(|last| last.iterations >= per_sample) {
                self.samples.push(Sample::default());
            }
            let pooled = sums[index] / sampled_ranks;
            let lap = Sample {
                iterations: per_lap.min(iterations),
                own: *own,
                pooled,
                slowest: longest[index],
                phases: laps.phases.get(index).copied().unwrap_or_default(),
            };
            iterations -= lap.iterations;
            self.samples.last_mut().expect("one was just pushed").absorb(&lap);
            self.each.iter_mut().for_each(|each| each.push(pooled));
        }
    }

    /// Each sample's time for one iteration.
    pub fn series(&self) -> Vec<f64> {
        self.samples.iter().map(|sample| sample.pooled / sample.iterations as f64).collect()
    }

    /// A fixed count gives the mean, as in OMB. An adaptive pass is too short to average a stall away, so it
    /// gives the median sample; all its times come from that one sample, and so agree with each other.
    pub fn finish(self, stopped: Stopped) -> Pass {
        let series = self.series();
        let sorted = stats::sorted(&series);
        let middle = sorted[(sorted.len() - 1) / 2]..=sorted[sorted.len() / 2];
        let mut total = Sample::default();
        for (sample, seconds) in self.samples.iter().zip(&series) {
            if stopped == Stopped::Count || middle.contains(seconds) {
                total.absorb(sample);
            }
        }
        let each = |seconds: f64| seconds / total.iterations as f64;
        let own = each(total.own);

        let [start, compute, test, wait] = total.phases.map(each);
        let (mut sums, mut extremes) = if self.role.is_timer() {
            ([1.0, own, 1.0 / own.max(1e-12), start, compute, test, wait], [own, -own])
        } else {
            ([0.0; 7], [f64::MIN; 2])
        };
        self.peers.reduce(&mut sums, Fold::Sum);
        self.peers.reduce(&mut extremes, Fold::Max);
        let timers = sums[0];
        let [_, mean, mean_rate, phases @ ..] = sums.map(|sum| sum / timers);
        let iterations = self.samples.iter().map(|sample| sample.iterations).sum();
        let series = self.each.unwrap_or(series);
        Pass {
            iterations,
            stopped,
            own,
            mean,
            harmonic_mean: 1.0 / mean_rate,
            least: -extremes[1],
            greatest: extremes[0],
            slowest: each(total.slowest),
            phases,
            is_pooled: timers > 1.0 || self.peers.size() == 1,
            series_is_of_iterations: series.len() as u64 == iterations,
            series,
        }
    }
}

impl Sample {
    fn absorb(&mut self, other: &Self) {
        self.iterations += other.iterations;
        self.own += other.own;
        self.pooled += other.pooled;
        self.slowest += other.slowest;
        self.phases.iter_mut().zip(other.phases).for_each(|(sum, part)| *sum += part);
    }
}
