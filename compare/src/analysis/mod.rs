//! From launches to verdicts.
//!
//! A verdict is read off the interval of a ratio. The intervals are widened for their number (Bonferroni), so
//! that all of a study's hold together with 95% confidence, however the sizes depend on each other.

pub mod gate;
mod placement;
mod shift;
mod sweeps;
#[cfg(test)]
mod tests;
pub mod winners;

pub use placement::Placement;
use serde::Serialize;
use shift::Shifts;
pub use sweeps::{Benchmark, Curve, Point, Sweep, benchmarks};

use crate::study::Study;

/// Nothing less is called a difference.
pub const MARGIN: f64 = 0.02;
const RISK: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    Undecided,
    /// One side lacks this row.
    Missing,
}

pub struct Analysis<'a> {
    pub study: &'a Study,
    pub benchmarks: Vec<Benchmark<'a>>,
    pub sweeps: Vec<Sweep>,
    /// For each sweep, one for each curve after the first.
    pub contrasts: Vec<Vec<Contrast>>,
    /// How many ratios share the risk.
    pub ratio_count: usize,
}

/// One case against the first.
pub struct Contrast {
    pub reference: usize,
    pub case: usize,
    pub rows: Vec<Judged>,
}

pub struct Judged {
    pub size: u64,
    /// The reference's figure and the case's.
    pub figures: [Option<f64>; 2],
    /// The case's figure over the reference's.
    pub ratio: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
}

impl<'a> Analysis<'a> {
    pub fn of(study: &'a Study) -> Self {
        let benchmarks = benchmarks(study);
        let sweeps: Vec<Sweep> = benchmarks.iter().flat_map(Benchmark::sweeps).collect();
        let ratio_count = sweeps.iter().map(|sweep| sweep.sizes().len() * (sweep.curves.len() - 1)).sum();
        let mut shifts = shifts_for(ratio_count);
        let mut contrasts = |sweep: &Sweep| {
            let (first, later) = sweep.curves.split_first().expect("a sweep comes from a row");
            let is_fair = is_fair(study, &sweep.placement);
            later.iter().map(|curve| contrast(sweep, [first, curve], is_fair, &mut shifts)).collect()
        };
        Self {
            study,
            contrasts: sweeps.iter().map(&mut contrasts).collect(),
            benchmarks,
            sweeps,
            ratio_count,
        }
    }

    pub fn each_contrast(&self) -> impl Iterator<Item = (&Sweep, &Contrast)> {
        self.sweeps
            .iter()
            .zip(&self.contrasts)
            .flat_map(|(sweep, all)| all.iter().map(move |one| (sweep, one)))
    }

    pub fn label(&self, case: usize) -> &str {
        &self.study.cases[case].label
    }

    /// With fewer launches a side no verdict can be reached.
    pub fn fewest_launches(&self) -> usize {
        shifts_for(self.ratio_count).fewest_samples()
    }
}

fn shifts_for(ratio_count: usize) -> Shifts {
    Shifts::new(1.0 - RISK / ratio_count.max(1) as f64)
}

/// Against a baseline, another floor may just be another day, and would pass for a change in the software.
pub fn is_fair(study: &Study, placement: &Placement) -> bool {
    !study.has_baseline()
        || study.comparison.as_ref().is_some_and(|comparison| comparison.other_hardware_allowed)
        || matches!(placement, Placement::Unknown | Placement::Matched { .. })
}

fn contrast(sweep: &Sweep, curves: [&Curve; 2], is_fair: bool, shifts: &mut Shifts) -> Contrast {
    let judge = |size: u64| {
        let points = curves.map(|curve| curve.points.get(&size));
        let figures = points.map(|point| point.map(|point| point.figure));
        let [Some(a), Some(b)] = points else {
            return Judged { size, figures, ratio: None, interval: None, verdict: Verdict::Missing };
        };
        let ratio = (a.figure > 0.0 && b.figure > 0.0).then(|| b.figure / a.figure);
        let interval = ratio_interval(a, b, shifts).filter(|_| is_fair);
        let verdict =
            interval.map_or(Verdict::Undecided, |interval| verdict(sweep, b.figure / a.figure, interval));
        Judged { size, figures, ratio, interval, verdict }
    };
    let is_in_either = |size: &u64| curves.iter().any(|curve| curve.points.contains_key(size));
    let rows = sweep.sizes().into_iter().filter(is_in_either).map(judge).collect();
    Contrast { reference: curves[0].case, case: curves[1].case, rows }
}

/// For `b` over `a`. Each end takes the rounding of printed figures in the direction that widens it.
fn ratio_interval(a: &Point, b: &Point, shifts: &mut Shifts) -> Option<[f64; 2]> {
    let logs = |point: &Point, sign: f64| -> Option<Vec<f64>> {
        let moved = point.samples.iter().map(|sample| sample + sign * point.rounding);
        moved.map(|sample| Some(sample.ln()).filter(|log| log.is_finite())).collect()
    };
    let low = shifts.least(&logs(a, 1.0)?, &logs(b, -1.0)?)?.exp();
    let high = (-shifts.least(&logs(b, 1.0)?, &logs(a, -1.0)?)?).exp();
    let ratio = b.figure / a.figure;
    Some([low.min(ratio), high.max(ratio)])
}

/// An interval of figures as one of the time taken.
fn slowdown(sweep: &Sweep, [low, high]: [f64; 2]) -> [f64; 2] {
    if sweep.is_rate() { [1.0 / high, 1.0 / low] } else { [low, high] }
}

/// A difference must be both certain and large enough to matter. `ratio` and `interval` are of figures.
fn verdict(sweep: &Sweep, ratio: f64, interval: [f64; 2]) -> Verdict {
    let ([low, high], [ratio, _]) = (slowdown(sweep, interval), slowdown(sweep, [ratio; 2]));
    let edge = 1.0 + MARGIN;
    match () {
        () if low > 1.0 && ratio > edge => Verdict::Slower,
        () if high < 1.0 && ratio < 1.0 / edge => Verdict::Faster,
        () if low >= 1.0 / edge && high <= edge => Verdict::Same,
        () => Verdict::Undecided,
    }
}
