//! Earlier launches as the cases to compare with.

use std::path::Path;

use crate::Result;
use crate::read::{self, Contents};
use crate::study::{Case, Study};
use crate::words::{distinct, plural};

/// Puts the file's cases before those of the study, each in a group with those that it is the baseline of.
/// Returns the machine that the file was made on.
pub fn prepend(study: &mut Study, path: &str) -> Result<String> {
    let earlier = match read::file(Path::new(path))? {
        Contents::Comparison(earlier) => earlier,
        Contents::Launches(launches, _) => {
            Study { cases: vec![Case { launches, ..Case::default() }], ..Study::default() }
        }
    };
    let mut candidates: Vec<Case> = earlier.cases.into_iter().filter(|case| !case.baseline).collect();
    if candidates.is_empty() || candidates.iter().any(|case| case.runs().next().is_none()) {
        return Err(format!("{path}: it holds no figures"));
    }
    let baselines = if candidates.len() == 1 {
        vec![Case { label: "baseline".into(), group: 0, baseline: true, ..candidates.remove(0) }]
    } else {
        let namesake = |(group, case): (usize, &mut Case)| {
            let found = candidates.iter().find(|earlier| earlier.label == case.label).ok_or_else(|| {
                let labels: Vec<&str> = candidates.iter().map(|earlier| earlier.label.as_str()).collect();
                format!("{path} has no case `{}`; choose one with --name: {}", case.label, labels.join(", "))
            })?;
            case.group = group;
            Ok(Case { label: format!("baseline {}", case.label), group, baseline: true, ..found.clone() })
        };
        study.cases.iter_mut().enumerate().map(namesake).collect::<Result<_>>()?
    };
    study.cases.splice(..0, baselines);
    Ok(earlier.comparison.map(|comparison| comparison.machine).unwrap_or_default())
}

/// Host names do not count: a scheduler or a CI service hands out other nodes of the same kind.
fn hardware(case: &Case) -> Option<String> {
    let ranks = &case.runs().next().filter(|run| !run.setup.ranks.is_empty())?.setup.ranks;
    let devices = ranks.iter().filter_map(|rank| rank.device.as_ref()).map(|device| device.name.as_str());
    let mut parts = distinct(ranks.iter().map(|rank| rank.processor.as_str()).chain(devices));
    parts.sort_unstable();
    let hosts = distinct(ranks.iter().map(|rank| &rank.host)).len();
    Some(format!("{} on {} with {}", plural(ranks.len(), "rank"), plural(hosts, "host"), parts.join(", ")))
}

/// After each case's first launch.
pub fn check_hardware(study: &Study, earlier_machine: &str) -> Result<()> {
    let machine = study.comparison.as_ref().map_or("", |comparison| &comparison.machine);
    for case in study.cases.iter().filter(|case| !case.baseline) {
        let baseline =
            study.cases.iter().find(|other| other.group == case.group).expect("it is in its own group");
        let (then, now) =
            hardware(baseline).zip(hardware(case)).unwrap_or((earlier_machine.into(), machine.into()));
        if then != now && !then.is_empty() {
            return Err(format!(
                "the baseline is from other hardware: {then}, against {now} now. --allow-other-hardware compares anyway"
            ));
        }
    }
    Ok(())
}
