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

fn transcript(name: &str, program: &str, start: &dyn Fn(&[&str]) -> Ran) -> String {
    let one = |arguments: &Vec<String>| {
        let ran = start(
            &[program].into_iter().chain(arguments.iter().map(String::as_str)).collect::<Vec<_>>(),
        );
        format!("$ {name} {arguments:?}\n{}{}exit status {}\n", ran.stdout, ran.stderr, ran.status)
    };
    runs(&fs::read_to_string(project(&format!("tests/cases/{name}.c"))).unwrap())
        .iter()
        .map(one)
        .collect()
}

fn check(name: &str) {
    let (source, answers) =
        (project(&format!("tests/cases/{name}.c")), project(&format!("tests/cases/{name}.linux")));
    let scratch = Scratch::named("case");
    for compiler in compilers() {
        let program = scratch.compile(compiler, &source, &["-static"]);
        if ON_X86_LINUX {
            assert_file_is(
                &answers,
                &transcript(name, &program, &|words| Scratch::new().on_host(words)),
            );
        }
        for options in OPTIONS {
            let ours = transcript(name, &program, &|words| run(&[options, words].concat()));
            assert_same_lines(
                &ours,
                &fs::read_to_string(&answers).unwrap(),
                &format!("{name}, built with {compiler}, by {options:?}"),
            );
        }
    }
}

/// Where ARM64's answers differ, they are in a file of their own, from Debian's Linux 6.1 in QEMU.
fn check_on_arm64(name: &str) {
    let (scratch, file) =
        (Scratch::named("case"), |end: &str| project(&format!("tests/cases/{name}.{end}")));
    let program = scratch.compile(arm64_compiler(), &file("c"), &["-static"]);
    let ours = transcript(name, &program, &|words| run(&[&["run"], words].concat()));
    assert_same_lines(
        &ours,
        &fs::read_to_string(file("linux-arm64")).or(fs::read_to_string(file("linux"))).unwrap(),
        name,
    );
}

/// With ext3 for the folder that it starts in, and blocks of 1 and of 4 KiB.
fn check_on_a_disk(name: &str) {
    let file = |end: &str| project(&format!("tests/cases/{name}.{end}"));
    for (compiler, mib) in [(compilers()[0], 16), (arm64_compiler(), 32)] {
        let (scratch, built) = (Scratch::with_disk(mib), Scratch::named("case"));
        let program = built.compile(compiler, &file("c"), &["-static"]);
        let ours = transcript(name, &program, &|words| {
            scratch.ringside(&[&["run", "--mount", "disk:."], words].concat())
        });
        assert_same_lines(&ours, &fs::read_to_string(file("linux")).unwrap(), name);
        scratch.assert_disk_is_clean();
    }
}

const OPTIONS: &[&[&str]] = &[&["run"], &["run", "--pti"]];

macro_rules! cases {
    (both: $($both:ident)*; x86_64: $($x86_64:ident)*; arm64: $($arm64:ident)*) => {
        cases!(check: $($both)* $($x86_64)*);

        mod on_arm64 {
            use super::*;
            cases!(check_on_arm64: $($both)* $($arm64)*);
        }

        #[test]
        fn every_case_is_listed() {
            let listed = stringify!($($both)* $($x86_64)* $($arm64)*);
            for file in fs::read_dir(project("tests/cases")).unwrap() {
                let name = file.unwrap().file_name().into_string().unwrap().replace('-', "_");
                assert!(name.strip_suffix(".c").is_none_or(|name| listed.split_whitespace().any(|it| it == name)), "{name}");
            }
        }
    };
    ($check:ident: $($name:ident)*) => {
        $(#[test]
        fn $name() {
            $check(&stringify!($name).replace('_', "-"));
        })*
    };
}

cases!(
    both: efault start table clocks pipes files names mappings family usage signals threads polling corners sockets waiting options contents itself lifetimes signal_limit;
    x86_64: faults registers fault_info preemption signal_state segments tracers stepping;
    arm64: arm64
);

mod on_a_disk {
    use super::*;
    cases!(check_on_a_disk: efault files names mappings corners sockets waiting options contents itself lifetimes);
}
