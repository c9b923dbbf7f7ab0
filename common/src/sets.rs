//! The sets of programs that `scripts/install` puts under a prefix, one for each MPI.
//!
//! A set is the directory `PREFIX/lib/osu-rs/NAME`. Its programs are in `bin`, and the file `set` describes
//! it in lines of `KEY=VALUE`.

use std::path::{Path, PathBuf};
use std::{env, fs};

const SETS: &str = "lib/osu-rs";

#[derive(Clone, Debug, PartialEq)]
pub struct Set {
    pub name: String,
    /// A shell command, to be followed by `-n RANKS` and a program.
    pub launcher: String,
    /// A shell command that comes before a launch, such as `module load ...`. It may be empty.
    pub setup: String,
    /// `openmpi` or `mpich`: an MPI's programs start under the launchers of its own family.
    family: String,
    directory: PathBuf,
}

impl Set {
    fn read(directory: PathBuf) -> Option<Self> {
        let text = fs::read_to_string(directory.join("set")).ok()?;
        let value = |key: &str| {
            let found = text.lines().filter_map(|line| line.split_once('=')).find(|(k, _)| k.trim() == key);
            found.map_or("", |(_, value)| value.trim()).to_owned()
        };
        let name = directory.file_name()?.to_string_lossy().into_owned();
        Some(Self {
            name,
            launcher: value("launcher"),
            setup: value("setup"),
            family: value("family"),
            directory,
        })
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.directory.join("bin").join(name)
    }
}

/// The sets under a prefix, ordered by name.
pub fn installed(prefix: &Path) -> Vec<Set> {
    let entries = fs::read_dir(prefix.join(SETS)).into_iter().flatten().flatten();
    let mut sets: Vec<Set> = entries.filter_map(|entry| Set::read(entry.path())).collect();
    sets.sort_by(|a, b| a.name.cmp(&b.name));
    sets
}

/// The prefix that the running program was installed under, if it was.
pub fn own_prefix() -> Option<PathBuf> {
    prefix_of(&env::current_exe().ok()?).map(Path::to_owned)
}

fn prefix_of(program: &Path) -> Option<&Path> {
    // A program lies in PREFIX/bin or in PREFIX/lib/osu-rs/NAME/bin.
    [2, 5].into_iter().filter_map(|up| program.ancestors().nth(up)).find(|prefix| prefix.join(SETS).is_dir())
}

/// For an installed program under another MPI's launcher: which set fits that launcher.
pub fn hint_for_launcher() -> Option<String> {
    let is_set = |name| env::var_os(name).is_some();
    let family = match () {
        () if is_set("OMPI_COMM_WORLD_SIZE") || is_set("PMIX_RANK") => Some("openmpi"),
        () if is_set("PMI_RANK") || is_set("PMI_ID") => Some("mpich"),
        () => None,
    };
    hint(&env::current_exe().ok()?, family)
}

fn hint(program: &Path, launcher_family: Option<&str>) -> Option<String> {
    let name = program.file_name()?.to_str()?;
    let (own, others): (Vec<Set>, Vec<Set>) =
        installed(prefix_of(program)?).into_iter().partition(|set| set.program(name) == program);
    let own = own.first()?;
    let mut text =
        format!("This program is from the set `{}`, whose launcher is `{}`.", own.name, own.launcher);
    let fitting: Vec<String> = (others.iter())
        .filter(|set| launcher_family == Some(&set.family))
        .map(|set| format!("`{}` ({})", set.name, set.program(name).display()))
        .collect();
    if !fitting.is_empty() {
        text += &format!(" With this launcher, use the set {}.", fitting.join(" or "));
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hint_names_the_set_of_the_launchers_family() {
        let prefix = tempfile::tempdir().unwrap();
        for (name, family) in [("a", "openmpi"), ("b", "mpich"), ("c", "openmpi")] {
            let directory = prefix.path().join(SETS).join(name);
            fs::create_dir_all(&directory).unwrap();
            let text = format!("family={family}\r\nlauncher = run-{name} --mpi=x\nsetup=\n");
            fs::write(directory.join("set"), text).unwrap();
        }
        let sets = installed(prefix.path());
        let own = "This program is from the set `a`, whose launcher is `run-a --mpi=x`.";
        let program = sets[0].program("osu_bw");
        let other = sets[1].program("osu_bw");
        assert_eq!(
            hint(&program, Some("mpich")).unwrap(),
            format!("{own} With this launcher, use the set `b` ({}).", other.display())
        );
        assert_eq!(hint(&program, None).unwrap(), own);
        assert_eq!(hint(Path::new("/checkout/target/release/osu_bw"), Some("mpich")), None);
    }
}
