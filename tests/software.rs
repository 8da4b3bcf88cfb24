//! The host's installed software, as the guest sees it; and all that it does not see.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

fn sh(options: &[&str], script: &str) -> Ran {
    run(&[&["run"], options, &["/bin/sh", "-c", script]].concat())
}

#[test]
fn it_has_the_hosts_bytes_and_names() {
    let script =
        "cksum /bin/sh /usr/bin/env; ls -a /usr/bin /usr/include | cksum; readlink -f /bin/sh";
    sh(&[], script).succeeded().printed(&Scratch::new().on_host(&["sh", "-c", script]).stdout);
}

#[test]
fn more_can_be_read_than_memory_holds() {
    let scratch = Scratch::new();
    let bytes: Vec<u8> = (0..10 << 20).flat_map(u32::to_le_bytes).collect();
    scratch.write("tree/large", &bytes);
    (0..9000).for_each(|number| _ = scratch.write(&format!("tree/many/{number}"), ""));
    let program = scratch.program(r#"static unsigned block[1024]; long wrong = 0, found = 0; char name[99]; int fd = open("/large", 0);
        for (int pass = 0; pass < 2; pass++) for (unsigned at = 0; pread(fd, block, 4096, at * 4L) > 0; at += 1024) wrong += block[9] != at + 9;
        for (int i = 0; i < 9000; i++) found += !access((sprintf(name, "/many/%d", i), name), R_OK);
        memset(pages(4000, PROT_WRITE), 1, 4000 * PAGE), printf("%ld %ld\n", wrong, found)"#);
    scratch
        .ringside(&["run", "--memory", "32", "--root", "tree", &program])
        .succeeded()
        .printed("0 9000\n");
}

#[test]
fn a_folder_is_listed_whole_though_the_kernel_cannot_keep_it_all() {
    let scratch = Scratch::new();
    (1..=4096).for_each(|number| _ = scratch.write(&format!("tree/many/{number:0200}"), ""));
    let program = scratch.program(r#"for (int pass = 0; pass < 2; pass++) { static char list[4096]; long sum = 0, fd = open("/many", 0), size;
        while ((size = syscall(SYS_getdents64, fd, list, sizeof list)) > 0)
            for (char *entry = list; entry < list + size; entry += *(short *)(entry + 16)) sum += atol(entry + 19);
        printf("%ld\n", sum); }"#);
    scratch
        .ringside(&["run", "--memory", "32", "--root", "tree", &program])
        .succeeded()
        .printed("8390656\n8390656\n");
}

#[test]
fn not_even_root_can_change_it() {
    let script = "for try in 'touch /usr/include/x' 'rm /usr/bin/env' 'chmod 0 /usr/bin/env' 'mv /usr/bin/env /usr/bin/x' 'touch /usr/bin/env' 'truncate -s0 /usr/bin/env'
        do $try 2>&1 | grep -c Read-only; done";
    sh(&["--uid", "0"], script).succeeded().printed(&"1\n".repeat(6));
}

#[test]
fn files_that_are_brought_lie_on_top() {
    let scratch = Scratch::new();
    scratch.write_executable("mine", "#!/bin/sh\necho mine\n");
    let options = [
        "run",
        "--file",
        "mine:/bin/tac",
        "--file",
        "mine:/usr/share/new",
        "--save",
        "/usr/share:saved",
    ];
    let script = "/usr/bin/tac; /usr/share/new; ls /bin/ | grep -cx tac; ls -d /usr/share/doc";
    scratch
        .ringside(&[&options[..], &["sh", "-c", script]].concat())
        .succeeded()
        .printed("mine\nmine\n1\n/usr/share/doc\n");
    assert_eq!(fs::read_dir(scratch.path("saved")).unwrap().count(), 1);
}

#[test]
fn an_installation_is_seen_and_nothing_beside_it() {
    let scratch = Scratch::new();
    let secrets = [
        "home/secret",
        "home/tool/secret",
        "home/work/secret",
        "home/work/lib/secret",
        "home/lib/secret",
    ];
    secrets.iter().for_each(|path| _ = scratch.write(path, "private\n"));
    scratch.write("home/tool/lib/data", "public\n");
    let private = scratch.write("home/tool/lib/secret", "private\n");
    fs::set_permissions(private, fs::Permissions::from_mode(0o600)).unwrap();
    symlink("../../secret", scratch.path("home/tool/lib/relative")).unwrap();
    symlink(scratch.path("home/work"), scratch.path("home/tool/lib/absolute")).unwrap();
    symlink(scratch.path("home"), scratch.path("home/tool/share")).unwrap();
    let script = r#"#!/bin/sh
        cd "$1/home" && cat tool/lib/data tool/lib/secret tool/lib/relative tool/lib/absolute/secret tool/lib/../secret tool/share/secret secret lib/secret work/secret work/lib/secret
        cat /etc/shadow /etc/hostname /etc/fstab; find "$1" -name secret ! -path "*/tool/lib/*"; echo end"#;
    for (program, seen) in [
        ("home/tool/bin/it", "public\nend\n"),
        ("home/bin/it", "end\n"),
        ("home/work/bin/it", "end\n"),
    ] {
        let program = scratch.write_executable(program, script);
        let mut command =
            scratch.command(&["run", "--uid", "0", &program, scratch.path("").to_str().unwrap()]);
        finish(command.env("HOME", scratch.path("home")).current_dir(scratch.path("home/work")))
            .printed(seen);
    }
}

#[test]
fn a_program_finds_a_library_of_its_own() {
    let scratch = Scratch::new();
    let library = scratch.write("answer.c", "int answer(void) { return 42; }");
    fs::rename(
        scratch.compile("gcc", library.as_ref(), &["-shared", "-fPIC"]),
        scratch.path("libanswer.so"),
    )
    .unwrap();
    let main = scratch.write("main.c", "int answer(void); int main(void) { return answer(); }");
    let folder = format!("-L{}", scratch.path("").display());
    run(&[
        "run",
        &scratch.compile(
            "gcc",
            main.as_ref(),
            &["-Wl,--no-as-needed,-rpath,$ORIGIN", &folder, "-lanswer"],
        ),
    ])
    .exited(42);
}

#[test]
fn another_root_or_none() {
    let scratch = Scratch::new();
    let program = scratch.program(r#"char text[99] = ""; read(open("/etc/link", 0), text, 99), printf("%d %s\n", access("/usr/bin/env", F_OK), text)"#);
    scratch.write("my tree/etc/shadow", "the tree's");
    symlink("/etc/shadow", scratch.path("my tree/etc/link")).unwrap();
    fs::create_dir(scratch.path("my tree/bin")).unwrap();
    fs::copy(&program, scratch.path("my tree/bin/tool")).unwrap();
    scratch.ringside(&["run", "--root", "my tree", "tool"]).succeeded().printed("-1 the tree's\n");
    run(&["run", "--root", "none", &program]).succeeded().printed("-1 \n");
    run(&["run", "--root", "none", "/bin/ls"]).exited(127).said("--root does not have");
    run(&["run", "--root", "missing", "rings"]).exited(125).said("cannot use missing as --root");
    run(&["shell", "--root", "none", "-c", "ls /usr"]).succeeded().printed("bin\nlocal\n");
}

#[test]
fn cpp_and_several_sources_and_capitals() {
    let scratch = Scratch::new();
    scratch.write("MAIN.C", "#include <stdio.h>\nint twice(int);\nint main(int class, char **words) { printf(\"%d %s\\n\", twice(class), words[1]); }");
    scratch.write("twice.c", "int twice(int new) { return 2 * new; }");
    scratch.write("data.c", "not C at all");
    scratch
        .ringside(&["run", "--file", "data.c", "MAIN.C", "twice.c", "data.c"])
        .succeeded()
        .printed("4 data.c\n");
    scratch.write("a b.CPP", "#include <iostream>\nextern \"C\" int twice(int);\nint main() { try { throw twice(4); } catch (int it) { std::cout << it; } }");
    scratch.ringside(&["run", "a b.CPP", "twice.c"]).succeeded().printed("8");
}

#[test]
fn a_script_finds_modules_that_are_brought() {
    let scratch = Scratch::new();
    scratch.write("src/helper.py", "word = 'found'");
    scratch.write("src/MAIN.PY", "import helper; print(helper.word)");
    for file in ["src/helper.py", "src/helper.py:helper.py", "src"] {
        scratch.ringside(&["run", "--file", file, "src/MAIN.PY"]).succeeded().printed("found\n");
    }
    scratch.ringside(&["run", "src/MAIN.PY"]).exited(1).said("No module named 'helper'");
}

#[test]
fn a_script_may_write_beside_itself_and_nice_runs_its_command() {
    let scratch = Scratch::new();
    scratch.write_executable(
        "it.sh",
        "#!/bin/sh\ncd \"$(dirname \"$0\")\" && echo hi > out && nice cat out",
    );
    scratch.ringside(&["run", "it.sh"]).succeeded().printed("hi\n");
}

#[test]
fn pythons_library() {
    let script = "import asyncio, curses, multiprocessing, os, shutil, zoneinfo, http.server, threading, urllib.request
print(asyncio.run(asyncio.sleep(0.01, 'slept')), flush=True)
here, there = multiprocessing.Pipe(); here.send('piped'); print(there.recv(), flush=True)
os.system('echo copied > one'); shutil.copy2('one', 'two')
server = http.server.HTTPServer(('localhost', 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.handle_request).start()
print(urllib.request.urlopen(f'http://localhost:{server.server_port}/two').read())
curses.setupterm('xterm'); print(curses.tigetnum('colors'), zoneinfo.ZoneInfo('Europe/Paris'))";
    run(&["run", "python3", "-c", script])
        .succeeded()
        .printed("slept\npiped\nb'copied\\n'\n8 Europe/Paris\n");
}

#[test]
fn make_drives_gcc_and_gdb_steps_what_it_built() {
    let scratch = Scratch::new();
    scratch.write("work/Makefile", "sum: sum.o\nCFLAGS = -g\n");
    scratch.write("work/sum.c", "int add(int a, int b) {\n  int total = a + b;\n  return total;\n}\nint main(void) { return add(2, 3); }\n");
    let script = "cd work && make && gdb -nx -batch -ex 'break add' -ex run -ex next -ex 'print total' -ex delete -ex 'print add(4, 5)' -ex continue ./sum";
    scratch
        .ringside(&["shell", "--file", "work", "-c", script])
        .said("add (a=2, b=3)")
        .said("$1 = 5")
        .said("$2 = 9")
        .said("exited with code 05");
}

fn set_mode(scratch: &Scratch, path: &str, mode: u32) {
    fs::set_permissions(scratch.path(path), fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_projects_private_files_are_never_shown() {
    let venv = "/usr/bin/python3 -m venv --without-pip .";
    for (keys, prepare) in [
        (0o600, "chmod 750 bin/tool"),
        (0o640, "chmod 700 bin/tool"),
        (0o644, "chmod 700 ."),
        (0o644, "chmod 700 .."),
        (0o644, "chmod 700 lib conf src"),
        (0o600, "mkdir -p pkg/tool"),
        (0o600, "mkdir -p pkg/tool src/runtime"),
        (0o600, "mkdir conda-meta && chmod 700 conda-meta bin/tool"),
        (0o600, venv),
        (0o644, &format!("{venv} && chmod 700 .")),
        (0o600, &format!("{venv} && chmod -R go= .")),
    ] {
        let scratch = Scratch::new();
        let tool =
            scratch.write_executable("work/app/bin/tool", "#!/bin/sh\necho ran; cat \"$@\"\n");
        let paths = ["lib", "conf", "src"].map(|folder| format!("work/app/{folder}/key"));
        let secrets = paths.each_ref().map(|path| scratch.write(path, "SECRET\n"));
        paths.iter().for_each(|path| set_mode(&scratch, path, keys));
        scratch.sh(&format!("cd work/app && {prepare}")).succeeded();
        for folder in ["", "work/app"] {
            let mut command = scratch.command(&["run", "--uid", "0", &tool]);
            let ran = finish(command.args(&secrets).current_dir(scratch.path(folder)));
            assert_eq!((prepare, &ran.stdout[..], ran.status), (prepare, "ran\n", 1));
            ran.said("is hidden from the guest").said("--file");
        }
    }
}

#[test]
fn an_installation_runs_under_a_closed_home_folder_and_with_a_strict_umask() {
    let scratch = Scratch::new();
    let script = "#!/bin/sh\ncat \"$1\"\n";
    for (program, data, mark) in [
        ("home/.pyenv/versions/3/bin/python3", "home/.pyenv/versions/3/lib/python3.9/os.py", ""),
        (
            "home/.pyenv/versions/2:old/bin/python2",
            "home/.pyenv/versions/2:old/lib/python2.7/os.py",
            "",
        ),
        ("home/conda/bin/tool", "home/conda/lib/data", "home/conda/conda-meta/history"),
        ("home/.dotnet/dotnet", "home/.dotnet/shared/data", "home/.dotnet/host/fxr/10"),
        ("home/.nvm/v20/bin/node", "home/.nvm/v20/lib/data", "home/.nvm/v20/include/node/node.h"),
    ] {
        let (program, data) =
            (scratch.write_executable(program, script), scratch.write(data, "data"));
        scratch.write(if mark.is_empty() { "unused" } else { mark }, "");
        set_mode(&scratch, "home", 0o700);
        scratch.ringside(&["run", &program, &data]).succeeded().printed("data");
    }
    scratch.sh("umask 077 && /usr/bin/python3 -m venv --without-pip home/venv && for at in home/venv/lib/*/site-packages; do echo 'print(42)' > $at/mine.py; done").succeeded();
    scratch
        .ringside(&["run", "home/venv/bin/python", "-c", "import mine"])
        .succeeded()
        .printed("42\n");
}

#[test]
fn a_hidden_file_is_named_only_when_the_program_fails_and_can_be_brought_in() {
    let scratch = Scratch::new();
    let tool =
        scratch.write_executable("app/bin/tool", "#!/bin/sh\ncat \"$1\" 2>/dev/null || exit $2\n");
    let key = scratch.write("app/lib/key", "key");
    set_mode(&scratch, "app/lib/key", 0o600);
    scratch.ringside(&["run", &tool, &key, "3"]).exited(3).said(&format!("--file '{key}'"));
    assert_eq!(scratch.ringside(&["run", &tool, &key, "0"]).succeeded().stderr, "");
    scratch.ringside(&["run", "--file", &key, &tool, &key, "3"]).succeeded().printed("key");

    let (list, folder) = (
        scratch.write_executable("app/bin/list", "#!/bin/sh\nls \"$1\"\n"),
        scratch.path("app/lib/closed"),
    );
    scratch.write("app/lib/closed/inner", "");
    set_mode(&scratch, "app/lib/closed", 0o700);
    let folder = folder.to_str().unwrap();
    scratch.ringside(&["run", &list, folder]).printed("").said(&format!("--file '{folder}'"));
    scratch.ringside(&["run", "--file", folder, &list, folder]).succeeded().printed("inner\n");
}

#[test]
fn a_program_cannot_ask_for_a_folder_as_its_loader() {
    let scratch = Scratch::new();
    let secret = scratch.write("keys/secret", "SECRET");
    let main = scratch.write("main.c", "int main(void) {}");
    let loader = format!("--dynamic-linker={}", scratch.path("keys").display());
    let program = scratch.compile("gcc", main.as_ref(), &["-Xlinker", &loader]);
    scratch.ringside(&["run", "--file", &program, "cat", &secret]).exited(1).printed("");
}

#[test]
fn a_file_that_changes_on_the_host_is_never_seen_half_new() {
    let scratch = Scratch::new();
    scratch.write("tree/data", vec![b'a'; 1 << 20]);
    let program = scratch.program(r#"char byte; int fd = open("/data", 0); read(fd, &byte, 1), puts("up"), fflush(stdout), getchar();
        show("the start", pread(fd, &byte, 1, 0) == 1 ? byte : -1), show("the end", pread(fd, &byte, 1, 999999))"#);
    let mut child = start_with_pipes(&mut scratch.command(&["run", "--root", "tree", &program]));
    crate::streams::first_line(child.stdout.as_mut().unwrap());
    scratch.write("tree/data", vec![b'b'; 1 << 20]);
    drop(child.stdin.take());
    Ran::from(child.wait_with_output().unwrap())
        .printed("the start: 97\nthe end: errno 116\n")
        .said("changed on the host during the run");
}

#[test]
fn the_settings_in_proc_sys_are_read_only_even_for_root() {
    let script = "for file in /proc/sys/kernel/hostname /proc/sys/vm/max_map_count; do test -w $file || echo no; (echo 1 > $file) 2>&1 | grep -c denied; done";
    sh(&["--uid", "0"], script).printed("no\n1\nno\n1\n");
}
