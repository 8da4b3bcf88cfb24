//! Each C program in cases/ must print on ringside what it prints on Linux. Linux's answers are kept
//! beside it, and are checked against the host where that is x86-64 Linux.

use std::fs;

use crate::support::*;

/// One for each `// run:` line.
pub fn runs(source: &str) -> Vec<Vec<String>> {
    let words =
        |line: &str| {
            let parts = line.split('\'').enumerate();
            parts
                .flat_map(|(index, part)| {
                    if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
                })
                .map(String::from)
                .collect()
        };
    let runs: Vec<Vec<String>> =
        source.lines().filter_map(|line| line.strip_prefix("// run:")).map(words).collect();
    if runs.is_empty() { vec![vec![]] } else { runs }
}

fn check(name: &str) {
    let (source, answers) =
        (project(&format!("tests/cases/{name}.c")), project(&format!("tests/cases/{name}.linux")));
    let scratch = Scratch::named("case");
    for compiler in compilers() {
        let program = scratch.compile(compiler, &source, &["-static"]);
        let transcript = |start: &dyn Fn(&[&str]) -> Ran| -> String {
            let one = |arguments: &Vec<String>| {
                let ran = start(
                    &[&program]
                        .into_iter()
                        .chain(arguments)
                        .map(String::as_str)
                        .collect::<Vec<_>>(),
                );
                format!(
                    "$ {name} {arguments:?}\n{}{}exit status {}\n",
                    ran.stdout, ran.stderr, ran.status
                )
            };
            runs(&fs::read_to_string(&source).unwrap()).iter().map(one).collect()
        };
        if ON_X86_LINUX {
            assert_file_is(&answers, &transcript(&|words| Scratch::new().on_host(words)));
        }
        for options in OPTIONS {
            let ours = transcript(&|words| run(&[options, words].concat()));
            assert_same_lines(
                &ours,
                &fs::read_to_string(&answers).unwrap(),
                &format!("{name}, built with {compiler}, by {options:?}"),
            );
        }
    }
}

const OPTIONS: &[&[&str]] = &[&["run"], &["run", "--pti"]];

macro_rules! cases {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            check(&stringify!($name).replace('_', "-"));
        })*

        #[test]
        fn every_case_is_listed() {
            for file in fs::read_dir(project("tests/cases")).unwrap() {
                let name = file.unwrap().file_name().into_string().unwrap().replace('-', "_");
                assert!(name.strip_suffix(".c").is_none_or(|name| [$(stringify!($name)),*].contains(&name)), "{name}");
            }
        }
    };
}

cases!(efault faults registers start table clocks fault_info pipes preemption signal_state
    files names mappings family usage signals threads polling segments tracers corners sockets waiting options stepping);
