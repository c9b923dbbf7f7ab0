//! A result file that parses at every moment, however the process ends.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::{Context, Result, alarm};

/// A file, or the standard output for `-`.
pub struct Destination {
    file: File,
    path: PathBuf,
    /// A pipe or terminal cannot take anything back, so it gets its ending only at the end.
    is_stream: bool,
    /// Nothing was at the path before.
    is_new: bool,
    /// The bytes that are there to stay.
    kept: u64,
    ending: String,
}

impl Destination {
    /// Checks that the path can be written, and leaves its contents alone.
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdout = path == Path::new("-");
        let is_new = !is_stdout && path.symlink_metadata().is_err();
        let file = if is_stdout {
            io::stdout().as_fd().try_clone_to_owned().map(File::from)
        } else {
            File::options().write(true).create(true).truncate(false).open(path)
        };
        let file = file.context(format_args!("cannot write {}", path.display()))?;
        let is_stream = is_stdout || !file.metadata().is_ok_and(|metadata| metadata.is_file());
        Ok(Self { file, path: path.into(), is_stream, is_new, kept: 0, ending: String::new() })
    }

    /// Two paths can spell one file.
    pub fn is_same_file_as(&self, other: &Self) -> bool {
        let identity = |it: &Self| it.file.metadata().map(|file| (file.dev(), file.ino())).ok();
        !self.is_stream && identity(self) == identity(other)
    }

    /// Adds `text` for good. `ending` makes the whole valid should nothing more follow.
    pub fn append(&mut self, text: &str, ending: &str) -> Result<()> {
        let written = if self.is_stream {
            self.file.write_all(text.as_bytes())
        } else {
            self.replace_ending(text, ending)
        };
        if written.is_err() && !self.is_stream {
            // The disk has room for what was there before.
            let _ = self.replace_ending("", &self.ending);
        }
        written.context(format_args!("cannot write {}", self.path.display()))?;
        self.kept += text.len() as u64;
        self.ending = ending.into();
        if self.is_stream {
            alarm::set_farewell(self.file.as_raw_fd(), ending);
        }
        Ok(())
    }

    /// Has the next text replace all that is there, and says whether it can.
    pub fn start_again(&mut self) -> bool {
        if !self.is_stream {
            self.kept = 0;
        }
        !self.is_stream
    }

    fn replace_ending(&self, text: &str, ending: &str) -> io::Result<()> {
        let length = (text.len() + ending.len()) as u64;
        if self.kept == 0 {
            self.file.set_len(0)?;
        }
        self.file.write_all_at([text, ending].concat().as_bytes(), self.kept)?;
        if length <= self.ending.len() as u64 { self.file.set_len(self.kept + length) } else { Ok(()) }
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // The run has failed if there is anything left to do here, and its error is the one to report.
        if self.is_stream {
            alarm::set_farewell(-1, "");
            let _ = self.file.write_all(self.ending.as_bytes());
        } else if self.is_new && self.kept == 0 {
            let _ = fs::remove_file(&self.path);
        }
    }
}
