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
    let path = format!("PATH={}", std::env::var("PATH").unwrap());
    std::thread::scope(|scope| {
        for lesson in ["power-cut", "efault"] {
            let words = ["env", &temporary, &path, &copy, "tour", lesson];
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

/// Runs `./ringside` with no QEMU, an apt that would remove `conflict` to install anything that matches
/// `pattern`, and a sudo that only writes down what it is asked.
#[cfg(target_os = "linux")]
fn first_command(pattern: &str, conflict: &str) -> (Ran, String) {
    let scratch = Scratch::new();
    scratch.write_executable("bin/id", "#!/bin/sh\necho 1000\n");
    scratch.write_executable("bin/sudo", "#!/bin/sh\necho \"$*\" >>asked\n");
    scratch.write_executable("bin/cargo", "#!/bin/sh\nexit 1\n");
    scratch.write_executable(
        "bin/apt-get",
        format!(
            "#!/bin/sh\ncase \"$*\" in *--simulate{pattern}) echo 'Remv {conflict} [10]' ;; esac\n"
        ),
    );
    let path = format!("{}:{}", scratch.path("bin").display(), std::env::var("PATH").unwrap());
    let mut command = std::process::Command::new(project("ringside"));
    command.current_dir(scratch.path("")).env("PATH", path).env("RINGSIDE_QEMU", "no-such-qemu");
    let ran = finish(command.env("CARGO_TARGET_DIR", scratch.path("target")));
    (ran, scratch.read("asked"))
}

#[cfg(target_os = "linux")]
#[test]
fn the_first_command_never_lets_apt_remove_a_package() {
    let (_, asked) = first_command("nothing", "nothing");
    assert!(
        asked.contains("--no-remove --no-install-recommends install qemu-system-x86"),
        "{asked}"
    );

    let (ran, asked) = first_command("*qemu*", "qemu-utils");
    ran.said("installing QEMU would remove qemu-utils, so it is unpacked");
    assert!(asked.contains("tools/unpack-qemu") && !asked.contains(" install "), "{asked}");

    let (ran, asked) = first_command("*", "precious");
    ran.exited(125).said("only by removing precious").said("sudo apt-get install qemu-system-x86");
    assert_eq!(asked.lines().filter(|line| !line.ends_with("update")).count(), 0, "{asked}");
}
