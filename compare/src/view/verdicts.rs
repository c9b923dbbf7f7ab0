//! Figures and verdicts as tables and sentences.

use super::document::{Block, Table};
use super::words::{self, distinct, figure, is_sizeless, plural};
use crate::analysis::{Analysis, Contrast, Curve, Judged, MARGIN, Sweep, Verdict, winners};

/// The sweep's name, with the case where a baseline gives several groups the same one.
pub fn title(analysis: &Analysis, sweep: &Sweep) -> String {
    let has_groups = analysis.study.cases.last().is_some_and(|case| case.group > 0);
    let last = sweep.curves.last().filter(|_| has_groups);
    last.map_or(sweep.name(), |curve| format!("{} ({})", sweep.name(), analysis.label(curve.case)))
}

fn range([low, high]: [f64; 2], show: fn(f64) -> String) -> String {
    format!("{} to {}", show(low), show(high))
}

fn ratio(value: f64) -> String {
    format!("{value:.3}")
}

/// One for each case after the first, or for the only case.
pub fn tables(analysis: &Analysis, at: usize) -> Vec<Block> {
    let sweep = &analysis.sweeps[at];
    match &analysis.contrasts[at][..] {
        [] => vec![Block::Table(lone_table(analysis, sweep, &sweep.curves[0]))],
        contrasts => {
            contrasts.iter().map(|contrast| Block::Table(contrast_table(analysis, sweep, contrast))).collect()
        }
    }
}

fn column(analysis: &Analysis, sweep: &Sweep, case: usize) -> String {
    format!("{} ({})", analysis.label(case), sweep.unit)
}

fn lone_table(analysis: &Analysis, sweep: &Sweep, curve: &Curve) -> Table {
    let mut header = vec!["Size".into(), column(analysis, sweep, curve.case), "Median's interval".into()];
    let rows = curve.points.iter().map(|(size, point)| {
        vec![
            size.to_string(),
            figure(point.figure),
            point.interval.map_or(String::new(), |i| range(i, figure)),
        ]
    });
    let mut rows: Vec<Vec<String>> = rows.collect();
    if curve.points.values().all(|point| point.interval.is_none()) {
        rows.iter_mut().chain([&mut header]).for_each(|row| row.truncate(2));
    }
    Table { header, rows, numeric: 0..3, linked: false }
}

fn contrast_table(analysis: &Analysis, sweep: &Sweep, contrast: &Contrast) -> Table {
    let [first, second] = [contrast.reference, contrast.case].map(|case| column(analysis, sweep, case));
    let verdict = format!("{} is", analysis.label(contrast.case));
    let header = vec!["Size".into(), first, second, "Ratio".into(), "Interval".into(), verdict];
    let row = |row: &Judged| {
        let [first, second] = row.figures.map(|value| value.map(figure));
        let cells =
            [first, second, row.ratio.map(ratio), row.interval.map(|interval| range(interval, ratio))];
        let cells = cells.into_iter().map(|cell| cell.unwrap_or("-".into()));
        [row.size.to_string()].into_iter().chain(cells).chain([words::verdict(row.verdict).into()]).collect()
    };
    Table { header, rows: contrast.rows.iter().map(row).collect(), numeric: 0..5, linked: false }
}

fn count(rows: &[Judged], verdict: Verdict) -> usize {
    rows.iter().filter(|row| row.verdict == verdict).count()
}

/// Such as "b against a: 1.20 to 1.31 times slower from 1 B to 4 KiB; undecided at 2 sizes."
fn sentence(analysis: &Analysis, sweep: &Sweep, contrast: &Contrast) -> String {
    let mut clauses = Vec::new();
    for stretch in contrast.rows.chunk_by(|a, b| a.verdict == b.verdict) {
        let verdict = stretch[0].verdict;
        if ![Verdict::Faster, Verdict::Slower].contains(&verdict) {
            continue;
        }
        let factors = stretch.iter().filter_map(|row| row.ratio).map(|ratio| ratio.max(1.0 / ratio));
        let (least, most) = factors.fold((f64::MAX, 0.0), |(least, most), f| (f.min(least), f.max(most)));
        let factor = distinct([format!("{least:.2}"), format!("{most:.2}")]).join(" to ");
        let sizes = words::sizes([stretch[0].size, stretch[stretch.len() - 1].size]);
        let place = if is_sizeless(sweep) { String::new() } else { format!(" {sizes}") };
        clauses.push(format!("{factor} times {}{place}", words::verdict(verdict)));
    }
    let is_judged = contrast.rows.iter().any(|row| row.interval.is_some());
    if clauses.is_empty() && is_judged {
        clauses.push("no difference shown".into());
    }
    let same = format!("the same within {}%", MARGIN * 100.0);
    for (verdict, text) in
        [(Verdict::Same, &*same), (Verdict::Undecided, "undecided"), (Verdict::Missing, "missing")]
    {
        match count(&contrast.rows, verdict) {
            0 => {}
            _ if is_sizeless(sweep) => clauses.push(text.into()),
            count => clauses.push(format!("{text} at {}", plural(count, "size"))),
        }
    }
    format!(
        "{} against {}: {}.",
        analysis.label(contrast.case),
        analysis.label(contrast.reference),
        clauses.join("; ")
    )
}

/// For each sweep, its verdicts in words, and among many cases the best for each range of sizes.
pub fn summaries(analysis: &Analysis) -> Vec<Vec<String>> {
    let sentences = |(sweep, contrasts): (&Sweep, &Vec<Contrast>)| {
        contrasts.iter().map(|contrast| sentence(analysis, sweep, contrast)).collect()
    };
    let mut summaries: Vec<Vec<String>> =
        analysis.sweeps.iter().zip(&analysis.contrasts).map(sentences).collect();
    let Some(comparison) = &analysis.study.comparison else { return summaries };
    for ((summary, sweep), ranges) in summaries.iter_mut().zip(&analysis.sweeps).zip(winners::of(analysis)) {
        if sweep.curves.len() < if comparison.varied.is_empty() { 3 } else { 2 } {
            continue;
        }
        for range in ranges {
            let labels: Vec<&str> = range.best.iter().map(|&case| analysis.label(case)).collect();
            let best =
                if labels.len() == sweep.curves.len() { "no winner".into() } else { labels.join(" or ") };
            let place =
                if is_sizeless(sweep) { String::new() } else { format!(" {}", words::sizes(range.sizes)) };
            summary.push(format!("Best{place}: {best}."));
        }
    }
    summaries
}

/// Of many sweeps: a row for each and a column for each later case, with the counts of its verdicts.
pub fn overview(analysis: &Analysis) -> Table {
    let cases = distinct(analysis.each_contrast().map(|(_, contrast)| contrast.case));
    let tally = |contrast: &Contrast| {
        let verdicts =
            [Verdict::Faster, Verdict::Slower, Verdict::Same, Verdict::Undecided, Verdict::Missing];
        let counts = verdicts.map(|verdict| (count(&contrast.rows, verdict), words::verdict(verdict)));
        let found =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
        found.collect::<Vec<_>>().join(", ")
    };
    let rows = analysis.sweeps.iter().zip(&analysis.contrasts).map(|(sweep, contrasts)| {
        let cell = |case: &usize| contrasts.iter().find(|c| c.case == *case).map_or("-".into(), tally);
        let reference = analysis.label(sweep.curves[0].case).to_owned();
        [title(analysis, sweep), reference].into_iter().chain(cases.iter().map(cell)).collect()
    });
    let labels = cases.iter().map(|&case| analysis.label(case));
    let header = ["Benchmark", "Against"].into_iter().chain(labels).map(String::from).collect();
    Table { header, rows: rows.collect(), numeric: 0..0, linked: true }
}

pub fn method(analysis: &Analysis) -> String {
    let seed = analysis.study.comparison.as_ref().map(|comparison| comparison.seed);
    format!(
        "A figure is the median over launches, and a ratio is the later case's figure over the first's. All intervals \
         ({}) hold together with 95% confidence; faster and slower mean by more than {}%.{}",
        analysis.ratio_count,
        MARGIN * 100.0,
        seed.map_or(String::new(), |seed| format!(" Seed {seed}."))
    )
}
