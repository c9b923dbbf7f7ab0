//! Every figure and verdict as flat records, for CSV and for the JSON of a comparison.

use osu_rs_common::output::csv_text;
use serde::Serialize;

use crate::analysis::{Analysis, Curve, Verdict};

/// One case at one size. The first case has no ratio and no verdict.
#[derive(Serialize)]
pub struct Record {
    benchmark: String,
    series: String,
    size: u64,
    case: String,
    value: Option<f64>,
    unit: String,
    launches: usize,
    against: String,
    ratio: Option<f64>,
    ratio_low: Option<f64>,
    ratio_high: Option<f64>,
    verdict: Option<Verdict>,
}

pub fn records(analysis: &Analysis, text: fn(&str) -> String) -> Vec<Record> {
    let mut records = Vec::new();
    for (sweep, contrasts) in analysis.sweeps.iter().zip(&analysis.contrasts) {
        let record = |curve: &Curve, size: u64| Record {
            benchmark: text(&sweep.benchmark),
            series: text(&sweep.part),
            size,
            case: text(analysis.label(curve.case)),
            value: curve.points.get(&size).map(|point| point.figure),
            unit: text(&sweep.unit),
            launches: curve.points.get(&size).map_or(0, |point| point.samples.len()),
            against: "".into(),
            ratio: None,
            ratio_low: None,
            ratio_high: None,
            verdict: None,
        };
        let first = &sweep.curves[0];
        records.extend(first.points.keys().map(|&size| record(first, size)));
        for (curve, contrast) in sweep.curves[1..].iter().zip(contrasts) {
            records.extend(contrast.rows.iter().map(|row| Record {
                against: text(analysis.label(first.case)),
                ratio: row.ratio,
                ratio_low: row.interval.map(|[low, _]| low),
                ratio_high: row.interval.map(|[_, high]| high),
                verdict: Some(row.verdict),
                ..record(curve, row.size)
            }));
        }
    }
    records
}

pub fn of(analysis: &Analysis) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for record in records(analysis, csv_text) {
        writer.serialize(record).expect("a flat record can be written to memory");
    }
    writer.into_inner().expect("memory needs no flushing")
}
