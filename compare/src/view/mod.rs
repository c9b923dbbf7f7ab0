//! Thin printers of an analysis. Pages are built as a `Document`, and only its renderers know any syntax.

mod bug_report;
mod charts;
pub mod csv;
mod document;
mod heat_map;
mod image;
mod notes;
mod original;
mod page;
mod plot;
mod redact;
mod setups;
mod verdicts;
pub mod words;

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub use original::flags_of;
pub use page::{markdown, terminal};
pub use redact::redact;

use crate::Result;
use crate::analysis::Analysis;

/// What `osu_report -o` writes, by the file's extension.
#[derive(Clone, Copy)]
pub enum Format {
    Html,
    Svg,
    Png,
    BugReport,
    Csv,
}

impl Format {
    pub fn of(path: &str) -> Result<Self> {
        match Path::new(path).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("html" | "htm") => Ok(Self::Html),
            Some("svg") => Ok(Self::Svg),
            Some("png") => Ok(Self::Png),
            Some("md") => Ok(Self::BugReport),
            Some("csv") => Ok(Self::Csv),
            _ => Err(format!("{path}: the name must end in .html, .svg, .png, .md or .csv")),
        }
    }

    pub fn render(self, analysis: &Analysis) -> Result<Vec<u8>> {
        match self {
            Self::Html => page::html(analysis).map(String::into_bytes),
            Self::Svg => image::svg_sheet(&charts::all(analysis)).map(String::into_bytes),
            Self::Png => image::png_sheet(&charts::all(analysis)),
            Self::BugReport => Ok(bug_report::markdown(analysis).into_bytes()),
            Self::Csv => Ok(csv::of(analysis)),
        }
    }
}

pub fn print(text: &str) -> Result<()> {
    save("-", text.as_bytes())
}

/// To a file, which is replaced only by a whole new one, or for `-` to the standard output.
pub fn save(path: &str, bytes: &[u8]) -> Result<()> {
    let outcome = if path == "-" {
        // A reader such as `head` may leave early; the exit status still tells the verdict.
        let written = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
        written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    } else if is_stream(path) {
        fs::OpenOptions::new().append(true).open(path).and_then(|mut stream| stream.write_all(bytes))
    } else {
        let target = fs::canonicalize(path).unwrap_or(path.into());
        draft_beside(&target).and_then(|mut draft| {
            draft.as_file_mut().write_all(bytes)?;
            draft.persist(target).map(drop).map_err(|failure| failure.error)
        })
    };
    outcome
        .map_err(|error| format!("cannot write {}: {error}", if path == "-" { "the output" } else { path }))
}

/// Leaves an existing file as it is.
pub fn check_writable(path: &str) -> Result<()> {
    if Path::new(path).is_dir() {
        return Err(format!("cannot write {path}: it is a directory"));
    }
    if path != "-" && !is_stream(path) {
        draft_beside(Path::new(path)).map_err(|error| format!("cannot write {path}: {}", error.kind()))?;
    }
    Ok(())
}

fn is_stream(path: &str) -> bool {
    path.starts_with("/dev/std") || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

fn draft_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let permissions = fs::metadata(path).map_or(Permissions::from_mode(0o666), |file| file.permissions());
    tempfile::Builder::new().permissions(permissions).tempfile_in(directory)
}
