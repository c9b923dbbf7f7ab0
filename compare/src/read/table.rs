//! Finds OMB's tables in any text, such as the log of a batch job.

use osu_rs_common::results::{FORMAT, Results, Row, Run, Validation};

use super::titles;
use crate::Result;
use crate::study::ROUNDING;

/// A launch ends where a table comes that it already has.
pub fn launches(text: &str) -> Result<Vec<Results>> {
    let mut tables: Vec<Table> = Vec::new();
    // Tables come pasted from web pages too.
    let text = &text.replace('\u{a0}', " ");
    // Lines end in CR where a terminal or a progress bar had a hand in the log.
    let lines =
        text.lines().zip(1..).flat_map(|(line, number)| line.split('\r').map(move |line| (line, number)));
    for (line, number) in lines {
        if let Some(table) = Table::starting_at(line, number) {
            tables.push(table);
        } else if let Some(table) = tables.last_mut() {
            table.take(line).map_err(|cause| format!("line {number}: {cause}"))?;
        }
    }
    let Some(first) = tables.first() else {
        return Err(match text.contains("O\0S\0U\0") {
            true => "it is in UTF-16; save it as UTF-8".into(),
            false => "it holds neither JSON from osu-rs nor an OMB table: no line starts with `# OSU`".into(),
        });
    };
    if tables.iter().all(|table| table.run.rows.is_empty()) {
        return Err(format!("line {}: no figures follow this title; is the file truncated?", first.line));
    }

    let mut launches = vec![Results { format: FORMAT, ..Results::default() }];
    for Table { mut run, .. } in tables {
        run.partial = run.rows.is_empty() && run.benchmark != "osu_hello_world";
        let runs = &mut launches.last_mut().expect("there is one").runs;
        let datatype = run.rows.first().and_then(|row| row.datatype.as_ref());
        match runs.iter_mut().find(|earlier| earlier.benchmark == run.benchmark) {
            None => runs.push(run),
            // One-sided programs repeat their title for each datatype.
            Some(earlier)
                if datatype.is_some() && earlier.rows.iter().all(|r| r.datatype.as_ref() != datatype) =>
            {
                earlier.rows.append(&mut run.rows)
            }
            Some(_) => launches.push(Results { format: FORMAT, runs: vec![run], partial: false }),
        }
    }
    Ok(launches)
}

#[derive(Default)]
struct Table {
    run: Run,
    line: usize,
    /// What the launcher or the log puts before each line, such as `0: ` or a time.
    tag: String,
    unit: &'static str,
    datatype: Option<String>,
    columns: Columns,
    /// The size and the number of fields of the last row under this column header.
    last: Option<(u64, usize)>,
}

#[derive(Default, PartialEq)]
enum Columns {
    /// No header has come yet, or the table has ended.
    #[default]
    None,
    BySize,
    /// One row with no size, as for a barrier.
    Sizeless,
    ByOperation,
    ByWindow(Vec<String>),
}

impl Table {
    fn starting_at(line: &str, number: usize) -> Option<Self> {
        let (tag, after) = line.match_indices('#').map(|(at, _)| line.split_at(at)).find(|(_, after)| {
            after[1..].trim_start().get(..4).is_some_and(|word| word.eq_ignore_ascii_case("OSU "))
        })?;
        let title = after[1..].trim_start()[4..].trim();
        let lower = title.to_lowercase();
        // A job script that is echoed into the log may have comments such as `# OSU benchmarks`.
        if !lower.split_whitespace().any(|word| word == "test") {
            return None;
        }
        let mut run = Run { benchmark: titles::program(title), ..Run::default() };
        run.setup.settings.insert("title".into(), format!("OSU {title}"));
        // The title outranks the column header, which says latency in the fan programs.
        let unit = match () {
            () if lower.contains("bandwidth") => "MB/s",
            () if lower.contains("message rate") => "Messages/s",
            () if lower.contains("operation rate") => "Million ops/s",
            () => "us",
        };
        let tag = tag.trim_start_matches('\u{feff}').trim().to_owned();
        Some(Self { run, line: number, tag, unit, ..Self::default() })
    }

    fn untagged<'a>(&self, line: &'a str) -> &'a str {
        let line = line.trim();
        let alike = |(a, b): (u8, u8)| a == b || a.is_ascii_digit() && b.is_ascii_digit();
        match line.split_at_checked(self.tag.len()) {
            Some((tag, rest)) if tag.bytes().zip(self.tag.bytes()).all(alike) => rest.trim(),
            _ => line,
        }
    }

    fn take(&mut self, line: &str) -> Result<()> {
        let line = self.untagged(line);
        if let Some(comment) = line.strip_prefix('#') {
            self.comment(comment.trim());
            return Ok(());
        }
        let fields: Vec<&str> = line.split_whitespace().collect();
        let size = fields.first().and_then(|field| field.parse::<u64>().ok());
        match (&self.columns, size, &fields[..]) {
            (_, _, ["nprocs:", .., "avg:", time, "ms"]) if self.run.rows.is_empty() => {
                let value = time.parse::<u32>().map_err(|_| format!("`{time}` is not a time"))?;
                self.unit = "ms";
                self.push(0, (value.into(), 1.0), None);
            }
            (Columns::Sizeless, _, [first, ..]) if first.contains('.') && is_numeric(first) => {
                self.push(0, figure(first)?, None);
                self.columns = Columns::None;
            }
            (Columns::ByOperation, _, [name, rate, _]) if name.starts_with("shmem_") => {
                self.push(0, figure(rate)?, Some((*name).into()))
            }
            (Columns::BySize | Columns::ByWindow(_), Some(size), [_, first, ..]) if is_numeric(first) => {
                self.sized_row(size, &fields[1..])?
            }
            _ => {}
        }
        Ok(())
    }

    fn sized_row(&mut self, size: u64, figures: &[&str]) -> Result<()> {
        let is_whole = |first: &str| first.bytes().all(|byte| byte.is_ascii_digit());
        match self.last {
            // Some other program's output, after the table.
            Some((last, _)) if size <= last && is_whole(figures[0]) => return Ok(()),
            Some((last, _)) if size <= last => {
                return Err(format!("size {size} comes after {last}; is the output of two jobs mixed?"));
            }
            Some((_, count)) if figures.len() < count => {
                return Err(format!(
                    "the row of size {size} is truncated: it has fewer columns than the last"
                ));
            }
            _ => self.last = Some((size, figures.len())),
        }
        if let Columns::ByWindow(windows) = &self.columns {
            for (window, field) in windows.clone().into_iter().zip(figures) {
                self.push(size, figure(field)?, Some(format!("window {window}")));
            }
        } else {
            self.push(size, figure(figures[0])?, None);
            if figures.iter().any(|field| field.to_lowercase().starts_with("fail")) {
                self.run.rows.last_mut().expect("it was pushed").validation = Some(Validation::Fail);
            }
        }
        Ok(())
    }

    fn comment(&mut self, text: &str) {
        let lower = text.to_lowercase();
        let first = lower.split_whitespace().next().unwrap_or_default();
        let header = match first {
            "size" => Columns::BySize,
            "operation" => Columns::ByOperation,
            "avg" | "latency" | "overall(us)" => Columns::Sizeless,
            "1" if self.run.benchmark == "osu_mbw_mr" && self.unit == "MB/s" => {
                Columns::ByWindow(text.split_whitespace().map(String::from).collect())
            }
            // The same figures again, as message rates.
            "message" if lower == "message rate profile" => {
                self.unit = "Messages/s";
                Columns::None
            }
            _ => return self.setting(text),
        };
        let is_repeated = self.columns == Columns::BySize && header == Columns::BySize;
        if !is_repeated {
            self.last = None;
        }
        self.columns = header;
    }

    fn setting(&mut self, text: &str) {
        let settings = &mut self.run.setup.settings;
        match text.split_once(':').map(|(key, value)| (key.to_lowercase(), value.trim())) {
            Some((key, value)) if key == "datatype" => {
                self.datatype = Some(value.trim_end_matches('.').to_uppercase());
                self.last = None;
            }
            _ if !self.run.rows.is_empty() => {}
            Some((key, value)) if ["window creation", "synchronization", "partitions"].contains(&&*key) => {
                settings.insert(key, value.into());
            }
            Some((key, _)) if key == "[ pairs" => drop(settings.insert("pairs".into(), text.into())),
            None if text.contains("Buffer on") || text.contains("Memory on") => {
                settings.insert("memory".into(), text.into());
            }
            _ => {}
        }
    }

    fn push(&mut self, size: u64, (value, rounding): (f64, f64), series: Option<String>) {
        let (unit, datatype) = (self.unit.into(), self.datatype.clone());
        let figures = [(ROUNDING.into(), rounding)].into();
        self.run.rows.push(Row { size, value, unit, datatype, series, figures, ..Row::default() });
    }
}

fn is_numeric(field: &str) -> bool {
    field.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
        || ["inf", "nan"].contains(&field.trim_start_matches('-'))
}

/// The value and its rounding. OMB prints at least two decimals, so fewer mean that the line was cut.
fn figure(field: &str) -> Result<(f64, f64)> {
    let decimals = field.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    match field.parse::<f64>() {
        Ok(value) if value.is_finite() && decimals >= 2 => Ok((value, 0.5 * 0.1f64.powf(decimals as f64))),
        Ok(value) if value.is_finite() => {
            Err(format!("`{field}` lacks its two decimals; is the file truncated?"))
        }
        _ => Err(format!("`{field}` is not a figure as OMB prints them, such as 1234.56")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LATENCY: &str = "\n# OSU MPI Latency Test v7.5\n# Datatype: MPI_CHAR.\n# Size       Avg Latency(us)\n\
                           1                       0.21\n2                      10.16\n";

    /// Each launch as `benchmark size=value ...`.
    fn digest(text: &str) -> Vec<String> {
        let run = |run: &Run| {
            let rows = run.rows.iter().map(|row| format!(" {}={}{}", row.size, row.value, row.unit));
            run.benchmark.clone() + &rows.collect::<String>()
        };
        let launch = |launch: &Results| launch.runs.iter().map(run).collect::<Vec<_>>().join("; ");
        launches(text).unwrap().iter().map(launch).collect()
    }

    #[test]
    fn a_table_reads_alike_however_it_was_saved() {
        let tagged = |tag: fn(usize) -> String| -> String {
            LATENCY.lines().enumerate().map(|(at, line)| format!("{}{line}\n", tag(at))).collect()
        };
        for text in [
            LATENCY.replace('\n', "\r\n"),
            LATENCY.replace('\n', "\n\n"),
            LATENCY.replace("   ", "\t"),
            LATENCY.replace(' ', "\u{a0}"),
            LATENCY.to_lowercase(),
            format!("\u{feff}{}", LATENCY.trim()),
            format!(
                "Job 7 on 2 nodes\n1 2.00\n# OSU benchmarks\n{LATENCY}2 ranks ended\n0.01user 0.02system\n1 1\n"
            ),
            LATENCY.replace("\n2 ", "\n[node1:77] UCX WARN 3 things\n2 "),
            tagged(|_| " 0: ".into()),
            tagged(|_| "[1,0]<stdout>:".into()),
            tagged(|at| format!("2025-03-01T10:00:0{at}Z ")),
        ] {
            assert_eq!(digest(&text), ["osu_latency 1=0.21us 2=10.16us"], "{text}");
        }
    }

    #[test]
    fn every_layout_gives_its_first_figure() {
        for (text, expected) in [
            (
                "# OSU MPI Latency Test v4.4\n# Size  Latency (us)\n0  1.50\n1  1.60\n",
                "osu_latency 0=1.5us 1=1.6us",
            ),
            ("# OSU MPI Bandwidth Test v7.5\n# Size  Avg Latency(us)\n4  5.08  Pass\n", "osu_bw 4=5.08MB/s"),
            (
                "# OSU MPI Barrier Latency Test\n# Avg Latency(us)  Min\n   0.27  0.26\n3.00\n",
                "osu_barrier 0=0.27us",
            ),
            ("# OSU MPI Init Test v7.5\nnprocs: 2, min: 31 ms, max: 33 ms, avg: 32 ms\n", "osu_init 0=32ms"),
            (
                "# OSU MPI Non-blocking Barrier Latency Test v7.5\n# Overall = Coll. Init + Compute\n\n\
                 # Overall(us)  Compute(us)\n  12.52  6.89\n",
                "osu_ibarrier 0=12.52us",
            ),
            (
                "# OSU MPI Multiple Bandwidth / Message Rate Test v7.5\n#  1  2\n4  0.52  0.60\n\n\
                 # Message Rate Profile\n#  1  2\n4  129371.13  148908.13\n",
                "osu_mbw_mr 4=0.52MB/s 4=0.6MB/s",
            ),
        ] {
            assert_eq!(digest(text), [expected]);
        }
    }

    #[test]
    fn a_repeated_table_starts_a_new_launch_and_another_datatype_does_not() {
        assert_eq!(digest(&LATENCY.repeat(3)).len(), 3);
        assert_eq!(digest(&(LATENCY.to_owned() + &LATENCY.replace("CHAR", "INT"))).len(), 1);
    }

    #[test]
    fn a_cut_file_never_gives_a_wrong_figure() {
        for length in 0..LATENCY.len() {
            let rows =
                launches(&LATENCY[..length]).into_iter().flatten().flat_map(|l| l.runs).flat_map(|r| r.rows);
            for row in rows {
                assert!([(1, 0.21), (2, 10.16)].contains(&(row.size, row.value)), "{length}: {row:?}");
            }
        }
        assert!(launches(&LATENCY[..LATENCY.len() - 2]).unwrap_err().starts_with("line 6: `10.1` lacks"));
        assert!(launches(&LATENCY.replace("0.21", "0,21")).unwrap_err().starts_with("line 5: `0,21`"));
    }

    proptest! {
        #![proptest_config(crate::seeded::config())]

        #[test]
        fn printed_rows_come_back(hundredths in prop::collection::btree_map(0u64..1 << 40, 0u32..1 << 30, 1..30)) {
            let rows: Vec<(u64, f64)> = hundredths.into_iter().map(|(size, h)| (size, f64::from(h) / 100.0)).collect();
            let lines: String = rows.iter().map(|(size, value)| format!("{size:<10}{value:>18.2}\n")).collect();
            let read = launches(&format!("# OSU MPI Latency Test\n# Size\n{lines}")).unwrap();
            prop_assert_eq!(read[0].runs[0].rows.iter().map(|row| (row.size, row.value)).collect::<Vec<_>>(), rows);
        }

        #[test]
        fn no_edit_causes_a_panic(at in 0..LATENCY.len(), cut in 0usize..9, junk in "[#é .0-9\n]{0,9}") {
            let _ = launches(&[&LATENCY[..at], &junk, &LATENCY[LATENCY.len().min(at + cut)..]].concat());
        }
    }
}
