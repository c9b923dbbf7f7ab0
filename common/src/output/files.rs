//! The files of `--json` and `--csv`, written row by row.

use std::path::Path;

use super::csv::Csv;
use super::destination::Destination;
use super::json::Json;
use crate::results::{Floor, Row, Run};
use crate::{Result, bail};

/// Each call returns the text to add.
pub(super) trait Format {
    /// The run has no rows yet.
    fn begin(&mut self, run: &Run) -> String;
    fn row(&mut self, row: &Row) -> String;
    fn end(&mut self, floor: Option<Floor>) -> String;
    fn finish(&mut self) -> String;
    /// What would make the text so far a valid file that says it is partial.
    fn partial_ending(&self) -> String;
}

/// Dropping it before [`Files::finish`] leaves the files partial. The default writes nothing.
#[derive(Default)]
pub struct Files {
    files: Vec<(Destination, Box<dyn Format>)>,
    replaces_table: bool,
}

impl Files {
    /// `-` is the standard output. An existing file stays as it is until a run begins.
    pub fn open(json: Option<&Path>, csv: Option<&Path>, percentiles: &[u8]) -> Result<Self> {
        let formats: [(_, Box<dyn Format>); 2] =
            [(json, Box::new(Json::default())), (csv, Box::new(Csv::new(percentiles)))];
        let open =
            |(path, format): (Option<&Path>, _)| path.map(|path| Ok((Destination::open(path)?, format)));
        let files: Vec<(Destination, _)> = formats.into_iter().filter_map(open).collect::<Result<_>>()?;
        if matches!(&files[..], [(json, _), (csv, _)] if json.is_same_file_as(csv)) {
            bail!("--json and --csv name the same file");
        }
        Ok(Self { files, replaces_table: [json, csv].contains(&Some(Path::new("-"))) })
    }

    /// Opens a file for other output.
    pub fn open_beside(&self, path: &Path) -> Result<Destination> {
        let other = Destination::open(path)?;
        if self.files.iter().any(|(destination, _)| destination.is_same_file_as(&other)) {
            bail!("{} is the file of --json or --csv too", path.display());
        }
        Ok(other)
    }

    pub fn replaces_table(&self) -> bool {
        self.replaces_table
    }

    /// The run has no rows yet, and the floor from before them, if any.
    pub fn begin(&mut self, run: &Run) -> Result<()> {
        self.append(|format| format.begin(run))
    }

    pub fn row(&mut self, row: &Row) -> Result<()> {
        self.rows(std::slice::from_ref(row))
    }

    pub fn rows(&mut self, rows: &[Row]) -> Result<()> {
        self.append(|format| rows.iter().map(|row| format.row(row)).collect())
    }

    pub fn end(&mut self, floor: Option<Floor>) -> Result<()> {
        self.append(|format| format.end(floor))
    }

    /// Says that nothing is missing.
    pub fn finish(mut self) -> Result<()> {
        self.files.iter_mut().try_for_each(|(destination, format)| destination.append(&format.finish(), ""))
    }

    fn append(&mut self, text: impl Fn(&mut dyn Format) -> String) -> Result<()> {
        self.files.iter_mut().try_for_each(|(destination, format)| {
            let text = text(format.as_mut());
            destination.append(&text, &format.partial_ending())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::results::Results;

    #[test]
    fn the_files_parse_after_every_step_and_say_whether_they_are_whole() {
        let directory = tempfile::tempdir().unwrap();
        let (json, csv) = (directory.path().join("a.json"), directory.path().join("a.csv"));
        fs::write(&json, "earlier ".repeat(999)).unwrap();
        let read = || serde_json::from_str::<Results>(&fs::read_to_string(&json).unwrap()).unwrap();
        let floor = Floor { before_us: 0.5, after_us: None };
        let run = Run { benchmark: "=1+1".into(), floor: Some(floor), ..Run::default() };
        let row = Row { size: 8, value: 0.25, unit: "us".into(), ..Row::default() };

        let mut files = Files::open(Some(&json), Some(&csv), &[]).unwrap();
        assert!(fs::read_to_string(&json).unwrap().starts_with("earlier"));
        for index in 0..2 {
            files.begin(&run).unwrap();
            files.row(&row).unwrap();
            files.row(&row).unwrap();
            assert_eq!(read().runs[index], Run { rows: vec![row.clone(); 2], partial: true, ..run.clone() });
            files.end(Some(floor)).unwrap();
            assert!(read().partial && !read().runs[index].partial);
        }
        assert!(fs::read_to_string(&csv).unwrap().contains("partial"));
        files.finish().unwrap();
        assert!(!read().partial);
        let csv = fs::read_to_string(&csv).unwrap();
        assert_eq!(csv.lines().filter(|line| line.starts_with("'=1+1,8,0.25,us,")).count(), 4);
        assert_eq!(csv.lines().count(), 5);
    }

    #[test]
    fn a_refused_run_leaves_no_file() {
        let directory = tempfile::tempdir().unwrap();
        let json = directory.path().join("a.json");
        assert!(Files::open(Some(&json), Some(&directory.path().join("none/a.csv")), &[]).is_err());
        assert!(!json.exists());
    }
}
