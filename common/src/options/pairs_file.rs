//! Files with two whole numbers on each line: the blocks of `-D indx` and the edges of `-N graph`.

use std::fs::File;
use std::io::Read;

use super::defaults::MOST_FILE_BYTES;
use crate::{Context, Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub line: usize,
    pub first: usize,
    pub second: usize,
}

/// `meaning` names the two numbers, as `source,destination`.
pub(super) fn read(path: &str, meaning: &str) -> Result<Vec<Pair>> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(MOST_FILE_BYTES + 1).read_to_string(&mut text))
        .context(format_args!("Cannot read {path}"))?;
    if text.len() as u64 > MOST_FILE_BYTES {
        bail!("{path} is longer than the limit of {} MiB", MOST_FILE_BYTES >> 20);
    }
    parse(&text, meaning).context(path)
}

fn parse(text: &str, meaning: &str) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    for (line, content) in (1..).zip(text.split(['\n', '\r'])) {
        let content = content.split('#').next().unwrap_or_default();
        let fields = content.split(|letter: char| letter.is_whitespace() || ",;".contains(letter));
        // MPI takes these numbers as `int`.
        let number = |text: &str| usize::try_from(text.parse::<i32>().ok()?).ok();
        match fields.filter(|field| !field.is_empty()).map(number).collect::<Vec<_>>()[..] {
            [] => {}
            [Some(first), Some(second)] => pairs.push(Pair { line, first, second }),
            _ => bail!("line {line} is not `{meaning}` in whole numbers from 0 to {}", i32::MAX),
        }
    }
    if pairs.is_empty() {
        bail!("there is no line with `{meaning}`");
    }
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_the_bad_line() {
        for bad in ["1", "1,2,3", "a,b", "-1,2", "1,99999999999"] {
            let error = parse(&format!("# blocks\r\n0,1\r\n{bad}\r\n"), "a,b").unwrap_err();
            assert!(error.to_string().starts_with("line 3 "), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded::config())]

        #[test]
        fn reads_files_however_they_were_saved(
            pairs in prop::collection::vec((0usize..9999, 0usize..9999), 1..20),
            mark in "\u{feff}?",
            comma in "[ \t]{0,2}[,; \t][ \t]{0,2}",
            end in ",?( # why)?(\n|\r\n|\r){1,2}",
        ) {
            let lines: String = pairs.iter().map(|(a, b)| format!("{a}{comma}{b}{end}")).collect();
            let read = parse(&format!("{mark}{lines}"), "a,b").unwrap();
            prop_assert_eq!(read.iter().map(|pair| (pair.first, pair.second)).collect::<Vec<_>>(), pairs);
        }

        #[test]
        fn any_text_gives_pairs_or_an_error(text in "[0-9, #\r\n\u{feff}é-]{0,40}") {
            prop_assert!(parse(&text, "a,b").map_or(true, |pairs| !pairs.is_empty()));
        }
    }
}
