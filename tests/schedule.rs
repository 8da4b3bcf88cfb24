//! A seeded schedule: the same seed preempts at the same instructions, however the run is watched.

use crate::support::*;

#[test]
fn a_seed_repeats_its_run_on_both_machines() {
    let (scratch, program) = (Scratch::with_disk(8), project("tests/programs/interleave.c"));
    for arch in ["x86-64", "arm64"] {
        let outputs = ["1", "2"].map(|seed| {
            let output = |words: &[&str]| {
                let options = ["--arch", arch, "--schedule", seed, "--mount", "disk"];
                let all = [words, &options, &[program.to_str().unwrap()]].concat();
                scratch.ringside(&all).succeeded().stdout
            };
            let plain = output(&["run"]);
            assert_eq!(output(&["trace", "-f", "--explain", "-o", "/dev/null"]), plain);
            plain
        });
        assert_ne!(outputs[0], outputs[1]);
        assert!(outputs.iter().any(|output| !output.contains("count 600")), "{outputs:?}");
    }
}

#[test]
fn gdb_sees_the_same_run_and_steps_by_lines() {
    let program = project("tests/programs/interleave.c");
    for arch in ["x86-64", "arm64"] {
        let options = ["--arch", arch, "--schedule", "2"];
        let plain = run(&[&["run"], &options[..], &[program.to_str().unwrap()]].concat());
        let commands =
            ["break 15 if round == 3", "continue", "delete", "next", "next", "next", "continue"];
        let mut words: Vec<&str> = commands.iter().flat_map(|line| ["--ex", line]).collect();
        words.extend(options.into_iter().chain(program.to_str()));
        run(&[&["debug"], &words[..]].concat())
            .said("16 order = order")
            .said("17 pthread_mutex_unlock(&lock);")
            .said("18 if (round == 50)")
            .said(plain.succeeded().stdout.lines().next_back().unwrap());
    }
}

#[test]
fn a_thread_that_never_sleeps_does_not_keep_a_sleeper_asleep() {
    let scratch = Scratch::new();
    let program = scratch.program("({ ualarm(20000, 0); for (;;); })");
    run(&["run", "--schedule", "1", &program]).exited(128 + 14);
}

#[test]
fn threads_that_sleep_side_by_side_still_race() {
    let program = project("tests/programs/sleepers.c");
    for microseconds in ["100", "200000"] {
        let totals = ["1", "2", "3", "4"].map(|seed| {
            let words = ["--schedule", seed, program.to_str().unwrap(), microseconds];
            let total = run(&[&["run"], &words[..]].concat()).succeeded().stdout;
            run(&[&["trace", "-f", "-o", "/dev/null"], &words[..]].concat()).printed(&total);
            total
        });
        assert!(totals.iter().any(|total| total != "400\n"), "{totals:?}");
    }
}

#[test]
fn the_trace_names_the_two_instructions() {
    run(&["trace", "-f", "--schedule", "1", "race"]).succeeded().said("*** schedule: between `");
    run(&["run", "--schedule", "-1", "race"]).exited(125).said("a seed is a whole number");
    run(&["trace", "-e", "trace=%schedule", "race"]).exited(125).said("needs --schedule SEED");
}

#[test]
fn a_program_keeps_its_own_trap_flag() {
    let scratch = Scratch::new();
    let program = scratch.program(r#"static volatile int traps; void count_trap(int number) { traps++; }
        signal(SIGTRAP, count_trap);
        if (!fork()) for (;;) if (getppid() == 1) _exit(0);
        TRY(__builtin_ia32_readeflags_u64() >> 8 & 1);
        __asm__ volatile("sub $128,%rsp; pushf; orw $256,(%rsp); popf; nop; nop; pushf; andw $~256,(%rsp); popf; add $128,%rsp");
        TRY(traps)"#);
    let plain = run(&["run", &program]).succeeded().said("traps: 5");
    run(&["run", "--schedule", "1", &program]).succeeded().printed(&plain.stdout);
}
