//! Builds the C under `tests/c`, once for each MPI and again when it changes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::{repository, setup};

/// A shared library that knows nothing of MPI, such as a stand-in for a device's driver.
///
/// `source` is a file under `tests/c`, or a directory there whose `.c` files all belong to the library.
/// The result lies alone in its directory, which can therefore go on `LD_LIBRARY_PATH`.
pub fn c_library(source: &str, file_name: &str) -> PathBuf {
    let soname = format!("-Wl,-soname,{file_name}");
    compile(Path::new("cc"), source, file_name, &["-shared", "-fPIC", &soname])
}

/// A shared library to preload over MPI's profiling interface; `source` as in [`c_library`].
pub fn mpi_library(source: &str) -> PathBuf {
    named_mpi_library(source, "libpreload.so")
}

/// A library that uses MPI and is loaded by this name; `source` as in [`c_library`].
pub fn named_mpi_library(source: &str, file_name: &str) -> PathBuf {
    compile(&setup().mpicc, source, file_name, &["-shared", "-fPIC"])
}

/// An MPI program; `source` as in [`c_library`].
pub fn c_program(source: &str) -> PathBuf {
    // Not every wrapper records where its library is.
    let run_path = format!("-Wl,-rpath,{}", setup().mpicc.with_file_name("../lib").display());
    compile(&setup().mpicc, source, "program", &[&run_path])
}

/// The library that records and disturbs MPI calls as `OSU_FAULT` says; see `tests/c/faults/rules.c`.
pub fn faults_library() -> PathBuf {
    mpi_library("faults")
}

fn compile(compiler: &Path, source: &str, file_name: &str, flags: &[&str]) -> PathBuf {
    static COMPILING: Mutex<()> = Mutex::new(());
    let _alone = COMPILING.lock().unwrap_or_else(PoisonError::into_inner);

    let directory = setup().programs.join("test-helpers").join(format!("{source}-{file_name}"));
    let output = directory.join(file_name);
    let source = repository().join("tests/c").join(source);
    let home = if source.is_dir() { &source } else { source.parent().expect("it lies under tests/c") };
    let neighbours = fs::read_dir(home).expect("the source exists").map(|entry| entry.unwrap().path());
    let has_extension = |path: &PathBuf, wanted| path.extension().is_some_and(|found| found == wanted);
    let inputs: Vec<PathBuf> =
        neighbours.filter(|path| path.starts_with(&source) || has_extension(path, "h")).collect();

    let modified = |path: &PathBuf| fs::metadata(path).and_then(|file| file.modified()).ok();
    if inputs.iter().map(modified).max().expect("the source exists") < modified(&output) {
        return output;
    }
    fs::create_dir_all(&directory).unwrap();
    let result = Command::new(compiler)
        .args(["-O1", "-g", "-Wall", "-pthread", "-o"])
        .arg(&output)
        .args(flags)
        .args(inputs.iter().filter(|path| has_extension(path, "c")))
        .args(["-ldl", "-lm"])
        .output()
        .expect("the compiler runs");
    assert!(result.status.success(), "{}:\n{}", source.display(), String::from_utf8_lossy(&result.stderr));
    output
}
