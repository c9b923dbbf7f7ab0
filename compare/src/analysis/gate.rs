//! `--fail-if-slower`: a gate passes only on evidence that nothing is slower.

use super::shift::Shifts;
use super::{Analysis, Verdict, is_fair, ratio_interval, slowdown};
use crate::words::{place, plural};

#[derive(Debug, PartialEq)]
pub enum Gate {
    Passed(String),
    Slower(String),
    CannotTell(String),
}

impl Gate {
    pub fn of(analysis: &Analysis, percent: f64) -> Self {
        let limit = 1.0 + percent / 100.0;
        let rows = || {
            let contrasts = analysis.each_contrast();
            contrasts
                .flat_map(|(sweep, contrast)| contrast.rows.iter().map(move |row| (sweep, contrast, row)))
        };
        let shown = rows().filter_map(|(sweep, contrast, row)| {
            Some((slowdown(sweep, row.interval?)[0], sweep, contrast, row.size))
                .filter(|shown| shown.0 > limit)
        });
        let shown: Vec<_> = shown.collect();
        if let Some((least, sweep, contrast, size)) = shown.iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
            return Self::Slower(format!(
                "Gate failed: more than {percent}% slower in {}. In the worst, {}, {} takes at least {:.1}% longer \
                 than {}.",
                plural(shown.len(), "row"),
                place(sweep, *size),
                analysis.label(contrast.case),
                (least - 1.0) * 100.0,
                analysis.label(contrast.reference),
            ));
        }
        let cannot_tell = |why: String| Self::CannotTell(format!("Gate cannot tell: {why}"));
        if let Some(why) = missing(analysis) {
            return cannot_tell(why);
        }
        if analysis.sweeps.iter().any(|sweep| !is_fair(analysis.study, &sweep.placement)) {
            return cannot_tell("these launches share no floor with the baseline's.".into());
        }

        // To pass, every row must pass its own one-sided test at 95%, which needs no correction for their number.
        let mut shifts = Shifts::new(0.90);
        let mut widest: Option<(f64, String)> = None;
        for (sweep, contrast, row) in rows() {
            let point =
                |case| &sweep.curves.iter().find(|c| c.case == case).expect("it is there").points[&row.size];
            let bound = row.interval.and(ratio_interval(
                point(contrast.reference),
                point(contrast.case),
                &mut shifts,
            ));
            let Some(bound) = bound else {
                return cannot_tell(format!(
                    "no slowdown could have been seen in {}. That takes {} launches a side, and figures above zero.",
                    place(sweep, row.size),
                    analysis.fewest_launches(),
                ));
            };
            let most = slowdown(sweep, bound)[1];
            if widest.as_ref().is_none_or(|(earlier, _)| most > *earlier) {
                widest = Some((most, place(sweep, row.size)));
            }
        }
        match widest {
            None => cannot_tell("the cases have no row in common.".into()),
            Some((most, _)) if most <= limit => Self::Passed(format!(
                "Gate passed: with 95% confidence no row is more than {percent}% slower."
            )),
            Some((most, place)) => cannot_tell(format!(
                "too noisy for {percent}%. The smallest slowdown that it could have seen in every row is {:.1}%; \
                 the limit is {place}. Raise --launches, or the percentage.",
                (most - 1.0) * 100.0
            )),
        }
    }

    pub fn status(&self) -> u8 {
        match self {
            Self::Passed(_) => 0,
            Self::Slower(_) => 1,
            Self::CannotTell(_) => 3,
        }
    }

    pub fn text(&self) -> &str {
        let (Self::Passed(text) | Self::Slower(text) | Self::CannotTell(text)) = self;
        text
    }
}

fn missing(analysis: &Analysis) -> Option<String> {
    for sweep in &analysis.sweeps {
        let mut peers = analysis.study.cases.iter().enumerate().filter(|(_, case)| case.group == sweep.group);
        if let Some((_, case)) = peers.find(|(at, _)| sweep.curves.iter().all(|curve| curve.case != *at)) {
            return Some(format!("{} in {} is missing from {}.", sweep.name(), sweep.unit, case.label));
        }
    }
    analysis.each_contrast().find_map(|(sweep, contrast)| {
        let row = contrast.rows.iter().find(|row| row.verdict == Verdict::Missing)?;
        let case = if row.figures[0].is_none() { contrast.reference } else { contrast.case };
        Some(format!("{} is missing from {}.", place(sweep, row.size), analysis.label(case)))
    })
}
