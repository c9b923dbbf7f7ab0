//! Decides which files are launches of one case, and what to call the cases.

use std::collections::HashMap;
use std::path::Path;

use osu_rs_common::results::{Results, Run};
use rayon::prelude::*;

use super::Contents;
use super::sources::Source;
use crate::Result;
use crate::study::{Case, Links, Study, differing_parts};

/// Up to this many launches of a benchmark are taken for as many cases; `ompi4` and `ompi5` are no repeats.
const MOST_UNGROUPED: usize = 8;

/// A launch that has no case yet.
struct Loose<'a> {
    source: &'a Source,
    /// Its place in a file that holds several.
    number: Option<usize>,
    launch: Results,
    matrices: Vec<Links>,
}

/// A case's label if the user gave one, or else its path without extension.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Name {
    Given(String),
    Path(String),
}

pub fn study_of(sources: &[Source]) -> Result<Study> {
    let contents: Vec<Result<Contents>> =
        sources.par_iter().map(|source| super::file(&source.path)).collect();

    let mut study = Study::default();
    let mut loose = Vec::new();
    for (source, contents) in sources.iter().zip(contents) {
        let contents = contents?;
        let launches: Vec<&Results> = match &contents {
            Contents::Comparison(study) => study.cases.iter().flat_map(|case| &case.launches).collect(),
            Contents::Launches(launches, _) => launches.iter().collect(),
        };
        if launches.iter().flat_map(|launch| &launch.runs).all(|run| run.rows.is_empty()) {
            return Err(format!("{}: it holds no figures; its run measured nothing", source.path.display()));
        }
        match contents {
            Contents::Comparison(comparison) if sources.len() == 1 => return Ok(comparison),
            Contents::Comparison(comparison) => {
                let file = source.label.clone().unwrap_or_else(|| stem(&source.path));
                study.partial |= comparison.partial;
                let cases = comparison.cases.into_iter().filter(|case| !case.baseline);
                let renamed =
                    cases.map(|case| Case { label: format!("{file}: {}", case.label), group: 0, ..case });
                study.cases.extend(renamed);
            }
            Contents::Launches(launches, mut matrices) => {
                let several = launches.len() > 1;
                loose.extend((1..).zip(launches).map(|(number, launch)| Loose {
                    source,
                    number: several.then_some(number),
                    launch,
                    matrices: std::mem::take(&mut matrices),
                }));
            }
        }
    }
    study.cases.extend(cases_of(loose));
    study.number_equal_labels();
    Ok(study)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn cases_of(launches: Vec<Loose>) -> Vec<Case> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for run in launches.iter().flat_map(|loose| &loose.launch.runs) {
        *counts.entry(run.benchmark.clone()).or_default() += 1;
    }
    let (mut cases, mut names) = (Vec::<Case>::new(), Vec::new());
    let mut namesakes: HashMap<Name, Vec<usize>> = HashMap::new();
    for Loose { source, number, launch, matrices } in launches {
        let are_repeats = launch.runs.iter().any(|run| counts[&run.benchmark] > MOST_UNGROUPED);
        let name = match &source.label {
            Some(label) => Name::Given(label.clone()),
            None => Name::Path(shared_path(&source.path, number, &launch, are_repeats)),
        };
        let fits = |case: &Case| {
            launch.runs.iter().all(|run| {
                let earlier = case.runs().find(|earlier| earlier.benchmark == run.benchmark);
                earlier.is_none_or(|earlier| same_setup(earlier, run))
            })
        };
        let candidates = namesakes.entry(name.clone()).or_default();
        let at = candidates.iter().copied().find(|&at| fits(&cases[at])).unwrap_or_else(|| {
            candidates.push(cases.len());
            names.push(name);
            cases.push(Case { label: stem(&source.path), ..Case::default() });
            cases.len() - 1
        });
        cases[at].launches.push(launch);
        if cases[at].matrices.is_empty() {
            cases[at].matrices = matrices;
        }
    }
    label(&mut cases, &names);
    cases
}

/// What the paths of one case have in common: all but the benchmark's name and, of repeats, the last number.
fn shared_path(path: &Path, number: Option<usize>, launch: &Results, are_repeats: bool) -> String {
    let has_numbered_extension =
        path.extension().is_some_and(|e| e.as_encoded_bytes().iter().any(u8::is_ascii_digit));
    let mut name = match has_numbered_extension {
        true => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        false => stem(path),
    };
    if let [run] = &launch.runs[..] {
        name = name.replacen(&run.benchmark, "", 1);
    }
    if let Some(number) = number {
        name += &format!(" #{number}");
    }
    if let (true, Some(end)) = (are_repeats, name.rfind(|c: char| c.is_ascii_digit())) {
        let start = name[..end].trim_end_matches(|c: char| c.is_ascii_digit()).len();
        name.replace_range(start..=end, "");
    }
    path.with_file_name("").join(name.trim_matches(['-', '_', '.', ' ', '#'])).to_string_lossy().into_owned()
}

/// Hosts may differ: repeats of a batch job land where the scheduler puts them.
fn same_setup(a: &Run, b: &Run) -> bool {
    let hardware = |run: &Run| {
        run.setup.ranks.iter().map(|rank| (rank.processor.clone(), rank.memory.clone())).collect::<Vec<_>>()
    };
    let (x, y) = (&a.setup, &b.setup);
    (&x.mpi, &x.libraries, &x.variables, &x.settings) == (&y.mpi, &y.libraries, &y.variables, &y.settings)
        && crate::view::flags_of(a) == crate::view::flags_of(b)
        && hardware(a) == hardware(b)
}

/// A case keeps its first file's name where its path does not set it apart.
fn label(cases: &mut [Case], names: &[Name]) {
    let paths = names.iter().filter_map(|name| match name {
        Name::Path(path) => Some(path.split('/').collect()),
        Name::Given(_) => None,
    });
    let mut parts = differing_parts(&paths.collect::<Vec<_>>()).into_iter();
    for (case, name) in cases.iter_mut().zip(names) {
        let label = match name {
            Name::Given(label) => label.clone(),
            Name::Path(_) => parts.next().unwrap_or_default().join("/").trim_matches('/').to_owned(),
        };
        if !label.is_empty() {
            case.label = label;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Each case as `label:launches`. A file holds `osu_bw` if its name says so.
    fn grouped(files: &[String], arguments: &[&str]) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            let title = if file.contains("osu_bw") { "Bandwidth" } else { "Latency" };
            fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            fs::write(root.path().join(file), format!("# OSU MPI {title} Test\n# Size\n1 1.00\n")).unwrap();
        }
        let arguments: Vec<String> =
            arguments.iter().map(|word| word.replace('@', &format!("{}/", root.path().display()))).collect();
        let cases = study_of(&crate::read::sources(&arguments).unwrap()).unwrap().cases;
        cases.iter().map(|case| format!("{}:{}", case.label, case.launches.len())).collect()
    }

    #[test]
    fn a_few_files_are_as_many_cases_and_many_are_repeats() {
        let few = ["ompi-4.txt", "ompi-5.txt", "ompi-6.txt"].map(String::from);
        assert_eq!(grouped(&few, &["@"]), ["ompi-4:1", "ompi-5:1", "ompi-6:1"]);
        assert_eq!(grouped(&few, &["A=4=@"]), ["A=4:3"]);
        assert_eq!(grouped(&few, &["=1+1=@ompi-4.txt"]), ["=1+1:1"]);
        let many: Vec<String> = (0..24).map(|n| format!("ompi{}-{n}.txt", 4 + n % 2)).collect();
        assert_eq!(grouped(&many, &["@"]), ["ompi4:12", "ompi5:12"]);
    }

    #[test]
    fn the_benchmarks_of_one_directory_are_one_case() {
        let files = ["old/osu_latency.txt", "old/osu_bw.txt", "new/osu_latency.txt", "new/osu_bw.txt"];
        assert_eq!(grouped(&files.map(String::from), &["@old", "@new"]), ["old:2", "new:2"]);
    }
}
