//! `osu_compare`.

mod baseline;
mod cases;
mod launch;
mod options;
mod rounds;

use options::{Options, Output};
use osu_rs_common::output::remark;
use osu_rs_common::results::FORMAT;
use serde::Serialize;

use crate::analysis::Analysis;
use crate::analysis::gate::Gate;
use crate::study::{Case, Comparison, Study};
use crate::{Result, save, view, words};

#[derive(Serialize)]
struct JsonFile<'a> {
    format: u32,
    verdicts: Vec<view::csv::Record>,
    #[serde(flatten)]
    study: &'a Study,
}

pub fn main(arguments: Vec<String>) -> Result<u8> {
    let Some(options) = Options::parse(arguments)? else { return save::print(&options::help()).map(|()| 0) };
    let recipes = cases::recipes(&options)?;
    if options.gate_percent.is_some() && recipes.len() == 1 && options.baseline.is_none() {
        return Err("--fail-if-slower needs a second case or --baseline".into());
    }
    let comparison = Comparison {
        seed: options.seed,
        machine: osu_rs_common::machine::processor(),
        varied: recipes[0].varied.clone(),
        other_hardware_allowed: options.allow_other_hardware,
    };
    let cases = recipes.iter().map(|recipe| Case {
        label: recipe.label.clone(),
        command: recipe.command(),
        ..Case::default()
    });
    let mut study = Study { comparison: Some(comparison), cases: cases.collect(), partial: false };
    study.number_equal_labels();
    let earlier_machine =
        options.baseline.as_ref().map(|path| baseline::prepend(&mut study, path)).transpose()?;
    study.number_equal_labels();

    let check = |study: &Study| match earlier_machine.as_ref().filter(|_| !options.allow_other_hardware) {
        Some(machine) => baseline::check_hardware(study, machine),
        None => Ok(()),
    };
    let launcher = launch::Launcher::new()?;
    if let Err(failure) =
        rounds::run(&mut study, options.launches, |case| launcher.run(&recipes[case]), check)
    {
        // A refusal leaves every file as it was.
        let is_refused = study.cases.iter().all(|case| !case.launches.is_empty()) && check(&study).is_err();
        study.partial = true;
        return Err(if is_refused { failure } else { failure + &keep(&study, &options) });
    }

    let analysis = Analysis::of(&study);
    let gate = options.gate_percent.map(|percent| Gate::of(&analysis, percent));
    let mut outcomes: Vec<Result<()>> = Vec::new();
    if options.outputs.iter().all(|(path, _)| path != "-") {
        outcomes.push(save::print(&view::terminal(&analysis, gate.as_ref())));
    } else if let Some(gate) = gate.as_ref().filter(|gate| gate.status() != 0) {
        remark(&(words::printable(gate.text()) + "\n"));
    }
    for (path, output) in &options.outputs {
        outcomes.push(render(output, &analysis, gate.as_ref()).and_then(|bytes| save::write(path, &bytes)));
    }
    outcomes.into_iter().collect::<Result<()>>()?;
    match gate {
        None if analysis.ratio_count == 0 && study.cases.len() > 1 => {
            Err("the cases have no benchmark and unit in common".into())
        }
        gate => Ok(gate.map_or(0, |gate| gate.status())),
    }
}

fn render(output: &Output, analysis: &Analysis, gate: Option<&Gate>) -> Result<Vec<u8>> {
    match output {
        Output::Json => {
            let verdicts = view::csv::records(analysis, str::to_owned);
            serde_json::to_vec(&JsonFile { format: FORMAT, verdicts, study: analysis.study })
                .map_err(|error| error.to_string())
        }
        Output::Csv => Ok(view::csv::of(analysis)),
        Output::Markdown => Ok(view::markdown(analysis, gate).into_bytes()),
        Output::Report(format) => format.render(analysis),
    }
}

/// Shows and saves the launches before a failure, and says where they are.
fn keep(study: &Study, options: &Options) -> String {
    let count: usize = study.cases.iter().filter(|case| !case.baseline).map(|case| case.launches.len()).sum();
    if count == 0 {
        return String::new();
    }
    let analysis = Analysis::of(study);
    if options.outputs.iter().all(|(path, _)| path != "-") {
        let _ = save::print(&view::terminal(&analysis, None));
    }
    let Some((path, _)) = options.outputs.iter().find(|(_, output)| matches!(output, Output::Json)) else {
        return String::new();
    };
    // A whole baseline is worth more than the part that was to replace it.
    let path = if options.baseline.as_ref() == Some(path) { format!("{path}.partial") } else { path.clone() };
    match render(&Output::Json, &analysis, None).and_then(|bytes| save::write(&path, &bytes)) {
        Ok(()) => format!("\n{path} keeps the {} so far.", words::plural(count, "launch")),
        Err(message) => format!("\n{message}"),
    }
}
