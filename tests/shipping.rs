use crate::support::*;

fn commands(parent: &[&str]) -> Vec<String> {
    let help = run(&[parent, &["--help"]].concat()).succeeded().stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    listed
        .map(|line| line.split_whitespace().next().unwrap().into())
        .filter(|name| name != "help")
        .collect()
}

#[test]
fn every_command_has_examples_and_completions() {
    let completions = run(&["completions", "bash"]).succeeded().stdout;
    assert!(commands(&[]).len() >= 11);
    for name in commands(&[]) {
        run(&[&name, "--help"]).succeeded().said("Examples:").said(&format!("ringside {name}"));
        assert!(completions.contains(&name));
    }
    for name in commands(&["lab"]) {
        run(&["lab", &name, "--help"]).succeeded().said("Examples:");
    }
    run(&["--version"]).succeeded().printed(concat!("ringside ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn it_works_for_an_ordinary_user_in_an_awkward_folder_twice_at_once() {
    let scratch = Scratch::new();
    let copy = scratch.write_executable("ringside", std::fs::read(RINGSIDE).unwrap());
    let temporary = format!("TMPDIR={}", scratch.path("").display());
    std::thread::scope(|scope| {
        for lesson in ["power-cut", "efault"] {
            let words = ["env", &temporary, &copy, "tour", lesson];
            let scratch = &scratch;
            scope.spawn(move || scratch.on_host(&words).succeeded().said(lesson));
        }
    });
}

#[test]
fn a_cpu_without_smap_or_xsave_will_do() {
    let scratch = Scratch::new();
    let qemu = scratch
        .write_executable("plain-qemu", "#!/bin/sh\nexec qemu-system-x86_64 \"$@\" -cpu qemu64\n");
    finish(
        ringside(&["tour", "efault", "timer", "signal", "isolation"]).env("RINGSIDE_QEMU", qemu),
    )
    .succeeded();
}
