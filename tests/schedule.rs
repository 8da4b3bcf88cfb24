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
        let commands = [
            "break 15 if round == 3",
            "continue",
            "delete",
            "next",
            "next",
            "next",
            "stepi 200",
            "continue",
        ];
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
fn the_clock_counts_the_programs_instructions_and_no_others() {
    let program = project("tests/programs/counted.c");
    for options in [["--arch", "x86-64"], ["--pti", "--icount"], ["--arch", "arm64"]] {
        let words = [&options[..], &["--schedule", "1", program.to_str().unwrap()]].concat();
        let plain = run(&[&["run"], &words[..]].concat()).succeeded();
        let plain = plain.said("page faults add 0 timer interrupts add 0 the date is 1893456000,");
        run(&[&["trace", "-o", "/dev/null"], &words[..]].concat()).printed(&plain.stdout);
        let commands = ["break 15", "continue", "delete", "crossing", "stepi 40", "continue"];
        let mut debug: Vec<&str> = commands.iter().flat_map(|line| ["--ex", line]).collect();
        debug.insert(0, "debug");
        run(&[debug, words].concat()).said(&plain.stdout);
    }
}

#[test]
fn threads_that_sleep_interleave_the_same_way_under_a_trace() {
    let scratch = Scratch::new();
    let program = scratch.program(
        "static volatile unsigned *order; order = mmap(0, 4, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        for (int me = 1; me <= 3; me++) if (!fork()) {
            for (int i = 0; i < 40; i++) { *order = *order * 31 + me; usleep(1700 * me); for (volatile int k = 0; k < 9000 * i; k++); }
            _exit(0);
        }
        while (wait(0) > 0); printf(\"%x\\n\", *order)",
    );
    let orders = ["1", "2"].map(|seed| {
        let order = run(&["run", "--schedule", seed, &program]).succeeded().stdout;
        run(&["trace", "-f", "--explain", "-o", "/dev/null", "--schedule", seed, &program])
            .printed(&order);
        order
    });
    assert_ne!(orders[0], orders[1]);
}

#[test]
fn an_exclusive_store_fails_only_if_another_thread_has_run() {
    let scratch = Scratch::new();
    let source = scratch.write(
        "x.c",
        r#"#include <pthread.h>
        #include <stdio.h>
        long total;
        void *add(void *unused) {
            long failures = 0, sum; int has_failed;
            for (int i = 0; i < 300; i++, failures--) do {
                __asm__ volatile("ldaxr %0, [%2]; add %0, %0, 1; nop; nop; stlxr %w1, %0, [%2]"
                                 : "=&r"(sum), "=&r"(has_failed) : "r"(&total) : "memory");
                failures++;
            } while (has_failed);
            return (void *)failures;
        }
        int main(void) {
            pthread_t other; void *theirs;
            pthread_create(&other, 0, add, 0);
            long mine = (long)add(0);
            pthread_join(other, &theirs);
            printf("%ld after %ld failures\n", total, mine + (long)theirs);
        }"#,
    );
    let program =
        scratch.compile(arm64_compiler(), source.as_ref(), &["-static", "-g", "-pthread"]);
    for seed in ["1", "2"] {
        let plain = run(&["run", "--schedule", seed, &program]).succeeded().said("600 after");
        assert!(!plain.has_said("after 0 failures"));
        run(&["trace", "-f", "-o", "/dev/null", "--schedule", seed, &program])
            .printed(&plain.stdout);
        run(&["debug", "--ex", "continue", "--schedule", seed, &program]).said(&plain.stdout);
    }
    run(&["race", "--schedules", "100", &program]).succeeded().said("| 600 after 0 failures");
}

#[test]
fn a_worker_gets_all_of_the_time_that_another_thread_sleeps() {
    let scratch = Scratch::new();
    let program = scratch.program(
        "static volatile long *turns; turns = mmap(0, 8, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        int worker = fork(); while (!worker) ++*turns;
        usleep(50000); kill(worker, SIGKILL); TRY(*turns > 2000000)",
    );
    run(&["run", "--schedule", "1", &program]).succeeded().said("2000000: 1");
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
    run(&["run", "--schedule", "1", "--kvm", "race"]).exited(125).said("cannot be used with");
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
