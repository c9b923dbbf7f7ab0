//! The command that measures the same with OMB's C programs, for readers who have only those.

use osu_rs_common::results::Run;

use crate::study::Case;
use crate::words::{distinct, quoted};

/// OMB's flags that take their value as the next word.
const SHORT_WITH_VALUE: &str = "mixWtbpRuTDGPkNwsqdraM";
/// Of all long flags, OMB's and ours, those that take no value from the next word.
const LONG_ALONE: &str = "full validation tail-lat session in-place vary-window adaptive staged list";
/// These only choose where results go.
const OUTPUT: &str = "json csv";
/// These choose sizes, how long to measure or what to show; the sizes are given anew from the rows.
const NOT_NEEDED: &str = "m message-size sizes M mem-limit adaptive precision max-time timeout columns";
const NO_EQUIVALENT: &str = "buffers start split staged";
const ONLY_OURS: [&str; 3] = ["osu_halo", "osu_pairs", "osu_suite"];
const MOST_COMMANDS: usize = 8;

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|known| known == name)
}

/// A flag's name and all its words. A word that is no flag has no name.
fn arguments(run: &Run) -> Vec<(&str, &[String])> {
    let mut rest = run.setup.command.get(1..).unwrap_or_default();
    let mut arguments = Vec::new();
    while let Some(word) = rest.first() {
        let (name, takes_next) = match (word.strip_prefix("--"), word.strip_prefix('-')) {
            (Some(long), _) => {
                long.split_once('=').map_or((long, !lists(LONG_ALONE, long)), |(name, _)| (name, false))
            }
            (_, Some(short)) => {
                (short.get(..1).unwrap_or(""), short.len() == 1 && SHORT_WITH_VALUE.contains(short))
            }
            _ => ("", false),
        };
        let (words, later) = rest.split_at(rest.len().min(1 + usize::from(takes_next)));
        arguments.push((name, words));
        rest = later;
    }
    arguments
}

/// The run's command line, without the program and without where its results went.
pub fn flags_of(run: &Run) -> Vec<&str> {
    let kept = arguments(run).into_iter().filter(|(name, _)| !lists(OUTPUT, name));
    kept.flat_map(|(_, words)| words).map(String::as_str).collect()
}

/// Shell lines for each benchmark of a case; comments say what OMB cannot do.
pub fn commands(case: &Case) -> Vec<String> {
    distinct(case.first_runs().into_iter().flat_map(|run| commands_for(case, run)))
}

fn commands_for(case: &Case, run: &Run) -> Vec<String> {
    let name = &run.benchmark;
    if !name.starts_with("osu_") || ONLY_OURS.contains(&name.as_str()) {
        return vec![format!("# OMB has no {name}.")];
    }
    if run.setup.command.is_empty() {
        // These figures came from a table, which does not say how it was launched.
        let guess =
            format!("mpirun -n RANKS {} {}", quoted(name), size_flags(run).first().map_or("", |flag| flag));
        return vec![if case.command.is_empty() { guess.trim_end().into() } else { case.command.clone() }];
    }

    let mut lines = Vec::new();
    let (mut flags, mut memories) = (Vec::new(), Vec::new());
    for (flag, words) in arguments(run) {
        let text = words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
        match flag {
            "" if lists("H D M MD MH heap global", &words[0]) => memories.push(text),
            _ if lists(NO_EQUIVALENT, flag) => lines.push(format!("# OMB has nothing like {text}.")),
            _ if flag.is_empty() || lists(OUTPUT, flag) || lists(NOT_NEEDED, flag) => {}
            _ => flags.push(text),
        }
    }
    // Given only -d, OMB's two-sided and one-sided programs stay in host memory.
    let has_two_sides =
        ["latency", "bw", "_lat"].iter().any(|part| name.contains(part)) && !name.contains("xccl");
    if has_two_sides && memories.is_empty() && run.setup.ranks.iter().any(|rank| rank.device.is_some()) {
        memories.push("D D".into());
    }
    let sizes = size_flags(run);
    for size in if sizes.is_empty() { vec![String::new()] } else { sizes } {
        let words = [launcher(case, run), quoted(name), size]
            .into_iter()
            .chain(flags.clone())
            .chain(memories.clone());
        lines.push(words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "));
    }
    lines
}

/// The part of the case's command before the program, or one made from what the run recorded.
fn launcher(case: &Case, run: &Run) -> String {
    let program = run.setup.command[0].rsplit('/').next().unwrap_or_default();
    let words: Vec<&str> = case.command.split(' ').collect();
    if let Some(at) =
        words.iter().position(|word| word.trim_matches('\'').rsplit('/').next() == Some(program))
    {
        return words[..at].join(" ");
    }
    let variables = run.setup.variables.iter().map(|(name, value)| quoted(&format!("{name}={value}")));
    let variables: Vec<String> = variables.collect();
    let environment =
        if variables.is_empty() { String::new() } else { format!("env {} ", variables.join(" ")) };
    format!("{environment}mpirun -n {}", run.setup.ranks.len())
}

/// One `-m` for a regular sweep, or else one for each size. OMB has no suffixes, and no size 0.
fn size_flags(run: &Run) -> Vec<String> {
    let mut sizes = distinct(run.rows.iter().map(|row| row.size).filter(|&size| size > 0));
    sizes.sort_unstable();
    let (Some(first), Some(last)) = (sizes.first(), sizes.last()) else { return Vec::new() };
    let factor = sizes.get(1).map_or(2, |second| second / first);
    match sizes.windows(2).all(|pair| pair[0].checked_mul(factor) == Some(pair[1])) {
        true if factor != 2 => vec![format!("-m {first}:{last}:{factor}")],
        false if sizes.len() <= MOST_COMMANDS => {
            sizes.iter().map(|size| format!("-m {size}:{size}")).collect()
        }
        _ => vec![format!("-m {first}:{last}")],
    }
}

#[cfg(test)]
mod tests {
    use osu_rs_common::results::Rank;

    use super::*;
    use crate::synthetic::launch;

    #[test]
    fn our_own_flags_are_translated_dropped_or_named() {
        let mut launch = launch([1.0; 3], None);
        let setup = &mut launch.runs[0].setup;
        let command =
            "/p/osu_suite osu_lat* -m 4 --adaptive --json=x -T mpi_int --precision 1 --buffers cold -z H D";
        setup.command = command.split(' ').map(String::from).collect();
        setup.ranks = vec![Rank::default(); 2];
        setup.variables.insert("UCX_TLS".into(), "a;b".into());
        let mut case = Case { launches: vec![launch], ..Case::default() };
        assert_eq!(
            commands(&case),
            [
                "# OMB has nothing like --buffers cold.",
                "env 'UCX_TLS=a;b' mpirun -n 2 osu_latency -m 1:4 -T mpi_int -z H D"
            ]
        );
        case.command = format!("srun -N2 {command}");
        case.launches[0].runs[0].rows[2].size = 3;
        assert_eq!(commands(&case)[3], "srun -N2 osu_latency -m 3:3 -T mpi_int -z H D");
    }
}
