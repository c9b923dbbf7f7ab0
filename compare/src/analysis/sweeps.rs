//! Sorts rows into sweeps, and reduces each case's launches to a curve. One launch is one sample.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use osu_rs_common::results::{Row, Run, is_rate};
use osu_rs_common::stats::{median_interval, quantile, sorted};

use super::placement::Placement;
use crate::study::{Case, ROUNDING, Study, is_only_a_link};
use crate::words::distinct;

/// The runs of one benchmark in one group of cases.
pub struct Benchmark<'a> {
    pub name: String,
    pub group: usize,
    /// Indices into the study, with each one's runs beside it in `runs`.
    pub cases: Vec<usize>,
    pub runs: Vec<Vec<&'a Run>>,
    pub placement: Placement,
}

/// The figures of one benchmark, datatype and series, in each case that has them.
pub struct Sweep {
    pub benchmark: String,
    /// The datatype and series, where the benchmark has several.
    pub part: String,
    pub unit: String,
    pub group: usize,
    pub placement: Placement,
    /// The first is the one that the others are set against.
    pub curves: Vec<Curve>,
}

pub struct Curve {
    pub case: usize,
    pub points: BTreeMap<u64, Point>,
}

pub struct Point {
    pub figure: f64,
    /// Of the median at 95%: over launches, or within the launch if there is only one.
    pub interval: Option<[f64; 2]>,
    /// One for each launch, sorted.
    pub samples: Vec<f64>,
    /// How far a printed sample may lie from the truth.
    pub rounding: f64,
}

impl Sweep {
    pub fn name(&self) -> String {
        format!("{} {}", self.benchmark, self.part).trim_end().to_owned()
    }

    pub fn is_rate(&self) -> bool {
        is_rate(&self.unit)
    }

    pub fn sizes(&self) -> Vec<u64> {
        let mut sizes: Vec<u64> = self.curves.iter().flat_map(|curve| curve.points.keys().copied()).collect();
        sizes.sort_unstable();
        sizes.dedup();
        sizes
    }
}

pub fn benchmarks(study: &Study) -> Vec<Benchmark<'_>> {
    let joint_name = joint_name(study);
    let mut groups: IndexMap<(usize, &str), BTreeMap<usize, Vec<&Run>>> = IndexMap::new();
    for (at, case) in study.cases.iter().enumerate() {
        for run in case.runs() {
            let name = joint_name.as_ref().unwrap_or(&run.benchmark);
            groups.entry((case.group, name)).or_default().entry(at).or_default().push(run);
        }
    }
    let benchmarks = groups.into_iter().map(|((group, name), by_case)| {
        let (cases, runs): (Vec<usize>, Vec<Vec<&Run>>) = by_case.into_iter().unzip();
        Benchmark { name: name.to_owned(), group, cases, placement: Placement::of(&runs), runs }
    });
    benchmarks.collect()
}

/// Whoever gives `osu_compare` one program a side wants them compared, whatever their names.
fn joint_name<'a>(study: &'a Study) -> Option<String> {
    study.comparison.as_ref().filter(|_| !study.has_baseline())?;
    let only_name = |case: &'a Case| match case.first_runs()[..] {
        [only] => Some(only.benchmark.as_str()),
        _ => None,
    };
    Some(distinct(study.cases.iter().map(only_name).collect::<Option<Vec<_>>>()?).join(" / "))
}

impl Benchmark<'_> {
    pub fn sweeps(&self) -> Vec<Sweep> {
        // Old tables name no datatype, and a lone one is the user's choice for that case.
        let has_datatypes = self
            .runs
            .iter()
            .flatten()
            .any(|run| run.rows.iter().any(|row| row.datatype != run.rows[0].datatype));
        type Rows<'a> = BTreeMap<usize, BTreeMap<u64, Vec<&'a Row>>>;
        let mut groups: IndexMap<(Option<&str>, Option<&str>, &str), Rows> = IndexMap::new();
        for (&case, runs) in self.cases.iter().zip(&self.runs) {
            let rows = runs.iter().filter(|run| self.placement.keeps(run)).flat_map(|run| &run.rows);
            for row in rows.filter(|row| !is_only_a_link(row)) {
                let key =
                    (row.datatype.as_deref().filter(|_| has_datatypes), row.series.as_deref(), &*row.unit);
                let by_size = groups.entry(key).or_default().entry(case).or_default();
                by_size.entry(row.size).or_default().push(row);
            }
        }
        let sweeps = groups.into_iter().map(|((datatype, series, unit), by_case)| {
            let use_medians = medians_compare(by_case.values().flat_map(BTreeMap::values));
            let curves = by_case.iter().map(|(&case, by_size)| Curve {
                case,
                points: by_size.iter().map(|(&size, rows)| (size, Point::of(rows, use_medians))).collect(),
            });
            Sweep {
                benchmark: self.name.clone(),
                part: [datatype, series].into_iter().flatten().collect::<Vec<_>>().join(" "),
                unit: unit.to_owned(),
                group: self.group,
                placement: self.placement.clone(),
                curves: curves.collect(),
            }
        });
        sweeps.collect()
    }
}

/// A launch's median ignores a stall, but only medians of like samples can be set against each other.
/// Lone launches keep the figures that their tables showed.
fn medians_compare<'a>(points: impl Iterator<Item = &'a Vec<&'a Row>> + Clone) -> bool {
    let mut kinds = points.clone().flatten().map(|row| (row.size, row.samples.as_ref().map(|s| s.each)));
    let mut by_size = HashMap::new();
    points.into_iter().any(|rows| rows.len() > 1)
        && kinds.all(|(size, kind)| kind.is_some() && *by_size.entry(size).or_insert(kind) == kind)
}

impl Point {
    fn of(rows: &[&Row], use_medians: bool) -> Self {
        let sample =
            |row: &&Row| row.samples.as_ref().filter(|_| use_medians).map_or(row.value, |s| s.median);
        let samples = sorted(&rows.iter().map(sample).collect::<Vec<_>>());
        let interval = match rows {
            [only] => only.samples.as_ref().and_then(|samples| samples.interval),
            _ => median_interval(&samples, 0.95),
        };
        let rounding = rows.iter().filter_map(|row| row.figures.get(ROUNDING)).fold(0.0, |a, &b| b.max(a));
        Self { figure: quantile(&samples, 0.5), interval, samples, rounding }
    }
}
