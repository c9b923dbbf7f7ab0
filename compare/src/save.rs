//! Writes outputs whole, and never over an input.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::Result;

pub fn print(text: &str) -> Result<()> {
    write("-", text.as_bytes())
}

/// To a file, which is replaced only by a whole new one, or for `-` to the standard output.
pub fn write(path: &str, bytes: &[u8]) -> Result<()> {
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

pub fn check_is_no_input<'a>(path: &str, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let identity =
        |path: &Path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    match identity(Path::new(path)) {
        Some(file) if inputs.into_iter().any(|input| identity(input) == Some(file)) => {
            Err(format!("{path} is an input too, and would be lost"))
        }
        _ => Ok(()),
    }
}

fn is_stream(path: &str) -> bool {
    path.starts_with("/dev/std") || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

fn draft_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let permissions = fs::metadata(path).map_or(Permissions::from_mode(0o666), |file| file.permissions());
    tempfile::Builder::new().permissions(permissions).tempfile_in(directory)
}
