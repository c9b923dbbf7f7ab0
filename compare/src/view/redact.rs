//! `--redact`: hides hosts, addresses and paths in every text that a report shows.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use osu_rs_common::machine::short_name;

use crate::study::Study;

/// Launchers' flags whose value names hosts. `-w` counts only before the program, where it is `srun`'s.
const HOST_FLAGS: &str =
    "-H -host --host -hosts --hosts -w --nodelist --exclude -f -hostfile --hostfile -machinefile";

pub fn redact(study: &mut Study) {
    let (mut hider, mut count) = (Hider::default(), 0);
    for rank in
        study.cases.iter().flat_map(|case| &case.launches).flat_map(|l| &l.runs).flat_map(|r| &r.setup.ranks)
    {
        if !hider.aliases.contains_key(&rank.host) {
            count += 1;
            hider.aliases.insert(rank.host.clone(), format!("host{count}"));
            hider.aliases.entry(short_name(&rank.host).into()).or_insert(format!("host{count}"));
        }
    }
    for case in &mut study.cases {
        case.label = hider.command(&case.label);
        case.command = hider.command(&case.command);
        for run in case.launches.iter_mut().flat_map(|launch| &mut launch.runs) {
            let setup = &mut run.setup;
            let texts = (setup.command.iter_mut().chain(&mut setup.notes).chain(&mut run.skipped))
                .chain(
                    [&mut setup.libraries, &mut setup.variables, &mut setup.settings]
                        .into_iter()
                        .flat_map(|map| map.values_mut()),
                )
                .chain(setup.mpi.iter_mut().map(|mpi| &mut mpi.version))
                .chain(setup.ranks.iter_mut().map(|rank| &mut rank.host))
                .chain(run.rows.iter_mut().filter_map(|row| row.series.as_mut()));
            texts.for_each(|text| *text = hider.text(text));
        }
    }
    study.number_equal_labels();
}

#[derive(Default)]
struct Hider {
    aliases: HashMap<String, String>,
}

impl Hider {
    fn command(&self, command: &str) -> String {
        let mut words: Vec<String> = command.split(' ').map(String::from).collect();
        let is_program = |word: &String| word.rsplit('/').next().is_some_and(|name| name.starts_with("osu_"));
        let launcher = words.iter().position(is_program).unwrap_or(words.len());
        let names_hosts = |flag: &str| HOST_FLAGS.split(' ').any(|known| known == flag);
        for at in 0..launcher {
            match words[at].split_once('=') {
                Some((flag, _)) if names_hosts(flag) => words[at] = format!("{flag}=HOSTS"),
                None if names_hosts(&words[at]) && at + 1 < launcher => words[at + 1] = "HOSTS".into(),
                _ => {}
            }
        }
        self.text(&words.join(" "))
    }

    fn text(&self, text: &str) -> String {
        let separates = |c: char| c.is_whitespace() || ",;:='\"()`".contains(c);
        let pieces = text.split_inclusive(separates).map(|piece| {
            let word = piece.trim_end_matches(separates);
            self.word(word) + &piece[word.len()..]
        });
        pieces.collect()
    }

    fn word(&self, word: &str) -> String {
        let (head, file) =
            (word.split('/').next().unwrap_or_default(), word.rsplit('/').next().unwrap_or_default());
        if let Some(alias) =
            self.aliases.get(word).or(self.aliases.get(short_name(word))).filter(|_| !word.is_empty())
        {
            alias.clone()
        } else if head.parse::<Ipv4Addr>().is_ok() {
            "ADDRESS".into()
        } else if word.contains('@') {
            "USER@HOST".into()
        } else if word.len() > 1 && word.contains('/') && !word.starts_with("MPI_") {
            // The name of a program or library says what ran, and nothing about whose it is.
            let is_public = file.contains(".so")
                || ["osu_", "mpirun", "mpiexec", "srun"].iter().any(|s| file.starts_with(s));
            if is_public { file.into() } else { "PATH".into() }
        } else {
            self.within(word)
        }
    }

    /// For a host's name inside another, such as a file's.
    fn within(&self, word: &str) -> String {
        let is_edge = |at: usize| {
            at == 0
                || at == word.len()
                || !word.as_bytes()[at - 1].is_ascii_alphanumeric()
                || !word.as_bytes()[at].is_ascii_alphanumeric()
        };
        let edges: Vec<usize> =
            (0..=word.len().min(200)).filter(|&at| word.is_char_boundary(at) && is_edge(at)).collect();
        for (at, &start) in edges.iter().enumerate() {
            for &end in edges[at + 1..].iter().rev() {
                if let Some(alias) = self.aliases.get(&word[start..end]) {
                    return format!("{}{alias}{}", &word[..start], self.within(&word[end..]));
                }
            }
        }
        word.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_paths_go_and_the_rest_stays() {
        let hider = Hider { aliases: [("gpu-07".into(), "host1".into())].into() };
        for (before, after) in [
            (
                "/home/al/bin/mpirun -H n1,n2 --nodelist=n[1-2] ../x/osu_put_bw -w create",
                "mpirun -H HOSTS --nodelist=HOSTS osu_put_bw -w create",
            ),
            ("LD_PRELOAD=/home/al/libx.so.1:/home/al X=10.1.0.0/16", "LD_PRELOAD=libx.so.1:PATH X=ADDRESS"),
            ("on gpu-07.lab.example, in run_gpu-07-b (al@build)", "on host1, in run_host1-b (USER@HOST)"),
            ("Open MPI v4.1.4 / MPI_Win_lock/unlock", "Open MPI v4.1.4 / MPI_Win_lock/unlock"),
        ] {
            assert_eq!(hider.command(before), after);
        }
    }
}
