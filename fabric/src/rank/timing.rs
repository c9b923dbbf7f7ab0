//! Times one direction on all ranks of a node at once.

use std::cell::RefCell;
use std::ops::Range;
use std::thread;

use osu_rs_common::measure::{self, Figure, Method, Operation, Stop, Work};
use osu_rs_common::peers::{Fold, Peers};
use osu_rs_common::results::Row;
use osu_rs_common::{Result, clock};

use crate::layout::Layout;
use crate::settings::Settings;
use crate::table::CALL_TIME;
use crate::transport::Route;

/// Nanoseconds in which every rank hears of a start: so many, and so many more for each rank.
const NOTICE: (i64, i64) = (300_000, 30_000);

/// Work that starts on all ranks at one instant, and remembers when it ran.
struct Clocked<'a> {
    work: Box<dyn Work + 'a>,
    node: &'a dyn Peers,
    first_timed: u64,
    /// Each interval's calls, start and end.
    intervals: &'a RefCell<Vec<(u64, [i64; 2])>>,
}

impl Work for Clocked<'_> {
    fn time(&mut self, calls: Range<u64>) -> f64 {
        // A barrier lets ranks go tens of microseconds apart, and a whole run can be shorter than that.
        if calls.start == self.first_timed && self.node.size() > 1 {
            let origin = self.node.share(0, clock::now());
            let last = origin + self.node.fold((clock::now() - origin) as f64, Fold::Max) as i64;
            while clock::now() < last + NOTICE.0 + NOTICE.1 * self.node.size() as i64 {
                thread::yield_now();
            }
        }
        let count = calls.end - calls.start;
        let start = clock::now();
        let seconds = self.work.time(calls);
        self.intervals.borrow_mut().push((count, [start, start + (seconds * 1e9) as i64]));
        seconds
    }
}

/// This rank's row and, on the node's first rank, the row of their sum.
pub fn time(route: Route, settings: &Settings, layout: Layout, node: &dyn Peers) -> Result<(Row, Row)> {
    let mut method = Method::new(&settings.options, layout.size);
    (method.keeps_ranks_apart, method.least_batch) = (true, route.least_batch);
    if !settings.options.adaptive {
        method.stop = Stop::Count(settings.copy_count);
    }
    if !settings.options.has("warmup") {
        method.warmup = method.warmup.min(settings.copy_count);
    }
    let intervals = RefCell::new(Vec::with_capacity(256));
    let work = Clocked { work: route.work, node, first_timed: method.warmup, intervals: &intervals };
    let figure = Figure::rate(layout.bytes() as f64 / 1e9, "GB/s");
    let mut operation = Operation::new(route.means, work)
        .messages(layout.blocks)
        .figure(figure)
        .further_figure(CALL_TIME, Figure::latency(1.0));
    let mut row = measure::measure(&mut operation, node, &method)?.row;
    row.figures.retain(|name, _| name == CALL_TIME);

    let mut calls = 0;
    let is_timed = |&(count, _): &(u64, [i64; 2])| {
        calls += count;
        calls <= row.iterations
    };
    let timed: Vec<[i64; 2]> =
        intervals.take().into_iter().rev().take_while(is_timed).map(|it| it.1).collect();
    let busy = clock::seconds(covered(node.collect(&timed).concat()));
    let value = if node.size() == 1 {
        row.value
    } else {
        figure.of(busy / (row.iterations as f64 * node.size() as f64))
    };
    let sum = Row { value, samples: None, figures: Default::default(), ..row.clone() };
    Ok((row, sum))
}

/// The time during which at least one interval lasted.
///
/// Adding up the ranks' rates instead would credit those that only took turns with having run at once.
fn covered(mut intervals: Vec<[i64; 2]>) -> i64 {
    intervals.sort_unstable();
    let add = |(total, reached): (i64, i64), [start, end]: [i64; 2]| {
        (total + (end - start.max(reached)).max(0), reached.max(end))
    };
    intervals.into_iter().fold((0, i64::MIN), add).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_counts_once_however_many_ranks_use_it() {
        assert_eq!(covered(vec![[0, 10], [0, 10]]), 10);
        assert_eq!(covered(vec![[30, 40], [0, 10]]), 20);
        assert_eq!(covered(vec![[0, 10], [2, 3], [5, 12]]), 12);
    }
}
