//! The benchmarks that `osu_suite` knows, and the words that choose among them.

use osu_rs_common::{Result, bail};
use osu_rs_harness::Benchmark;
use wildmatch::WildMatch;

pub struct Entry {
    pub family: &'static str,
    pub benchmark: Benchmark,
}

impl Entry {
    pub fn name(&self) -> &str {
        &self.benchmark.program.name
    }

    /// By family, name or pattern, with or without `osu_`.
    fn is_named_by(&self, word: &str) -> bool {
        let pattern = WildMatch::new_case_insensitive(word);
        [self.family, self.name(), self.name().trim_start_matches("osu_")]
            .iter()
            .any(|name| pattern.matches(name))
    }
}

pub fn all() -> Vec<Entry> {
    let families = [
        ("pt2pt", osu_rs_pt2pt::benchmarks()),
        ("collective", osu_rs_collective::benchmarks()),
        ("one-sided", osu_rs_one_sided::benchmarks()),
    ];
    let entries = |(family, benchmarks): (_, Vec<_>)| {
        benchmarks.into_iter().map(move |benchmark| Entry { family, benchmark })
    };
    families.into_iter().flat_map(entries).collect()
}

/// In the order of the words, each once; with no words, all.
pub fn choose<'a>(entries: &'a [Entry], words: &[String]) -> Result<Vec<&'a Entry>> {
    let mut chosen: Vec<&Entry> = Vec::new();
    for word in words {
        let named: Vec<&Entry> = entries.iter().filter(|entry| entry.is_named_by(word)).collect();
        if named.is_empty() {
            bail!("No benchmark or family has this name; --list shows them [{word}]");
        }
        let is_new = |entry: &&Entry| chosen.iter().all(|earlier| earlier.name() != entry.name());
        chosen.extend(named.into_iter().filter(is_new).collect::<Vec<_>>());
    }
    Ok(if words.is_empty() { entries.iter().collect() } else { chosen })
}
