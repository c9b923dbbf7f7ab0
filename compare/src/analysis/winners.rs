//! Which cases are best in each range of sizes.

use super::{Analysis, Point, Sweep, Verdict, is_fair, ratio_interval, shifts_for, verdict};

#[derive(Debug, PartialEq)]
pub struct Range {
    pub sizes: [u64; 2],
    /// The cases that no other is shown to beat.
    pub best: Vec<usize>,
}

/// For each sweep of the analysis.
pub fn of(analysis: &Analysis) -> Vec<Vec<Range>> {
    let pair_count = |sweep: &Sweep| sweep.sizes().len() * sweep.curves.len() * (sweep.curves.len() - 1) / 2;
    let mut shifts = shifts_for(analysis.sweeps.iter().map(pair_count).sum());
    let ranges = |sweep: &Sweep| {
        let mut ranges: Vec<Range> = Vec::new();
        for size in sweep.sizes() {
            let points: Vec<_> =
                sweep.curves.iter().filter_map(|c| Some((c.case, c.points.get(&size)?))).collect();
            let mut beats = |a: &Point, b: &Point| {
                let interval =
                    ratio_interval(a, b, &mut shifts).filter(|_| is_fair(analysis.study, &sweep.placement));
                interval
                    .is_some_and(|interval| verdict(sweep, b.figure / a.figure, interval) == Verdict::Slower)
            };
            let unbeaten =
                points.iter().filter(|(_, point)| !points.iter().any(|(_, rival)| beats(rival, point)));
            let best: Vec<usize> = unbeaten.map(|(case, _)| *case).collect();
            match ranges.last_mut() {
                Some(last) if last.best == best => last.sizes[1] = size,
                _ => ranges.push(Range { sizes: [size, size], best }),
            }
        }
        ranges
    };
    analysis.sweeps.iter().map(ranges).collect()
}
