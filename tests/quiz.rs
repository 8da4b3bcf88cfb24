use crate::support::*;

#[test]
fn every_key_agrees_with_its_experiment() {
    let verdict = run(&["quiz", "--verify"]).succeeded().stdout;
    assert!(verdict.split(' ').nth(1).unwrap().parse::<u32>().unwrap() >= 40, "{verdict}");
    assert_eq!(run(&["quiz", "--list"]).stdout.lines().count(), 18);
}

#[test]
fn it_asks_then_shows_the_trace_and_ends_with_what_to_revisit() {
    let quiz = finish_with_input(&mut ringside(&["quiz", "efault"]), "-14\r\nEFAULT\nnone\n\n")
        .succeeded();
    assert!(
        quiz.stdout.find("Your answer").unwrap() < quiz.stdout.find("read(3, 0x1, 6)").unwrap()
    );
    quiz.said("Right: EFAULT.")
        .said("The run says: 0.")
        .said("2 right out of 4.")
        .said("Bad pointers (2 missed): ringside tour efault");
}

#[test]
fn an_answer_that_is_not_understood_is_asked_for_again() {
    let answers = "0 or 3\nno faults\nnot 50\n50 faults, one per page\n50\nlots\n";
    let quiz = finish_with_input(&mut ringside(&["quiz", "page-tables"]), answers)
        .succeeded()
        .said("That looks like more than one answer. Please give one number.")
        .said("That answer was not understood. Please give one number.")
        .said("2 right out of 3.");
    // Once for each line, and once more at the end of the input.
    assert_eq!(quiz.stdout.matches("Your answer").count(), 7);
}

#[test]
fn an_instructor_can_add_questions() {
    let scratch = Scratch::new();
    let topic = "\u{feff}format = 1\r\nname = 'mine'\r\ntitle = 'Mine'\r\n[[question]]\r\nask = 'And close(77)?'\r\nrun = 'close.c'\r\n\
                 show = 'close'\r\nfact = 'call close 1 result'\r\nkey = 'EBADF'\r\nexplain = 'It is not open.'\r\n";
    scratch.write("my questions/a topic.toml", topic);
    scratch.write("my questions/close.c", "#include <unistd.h>\nint main(void) { close(77); }");
    finish_with_input(
        &mut scratch.command(&["quiz", "--questions", "my questions", "mine"]),
        "9\n",
    )
    .said("close(77)")
    .said("1 right out of 1.");

    for (old, new, complaint) in [
        ("EBADF", "EIO", "the key is \"EIO\" but the run says \"EBADF\""),
        ("1 result", "1 colour", "no fact called"),
        ("ask =", "asks =", "line 5"),
        ("format = 1", "format = 2", "format 2"),
    ] {
        scratch.write("my questions/a topic.toml", topic.replace(old, new));
        scratch
            .ringside(&["quiz", "--questions", "my questions", "--verify", "mine"])
            .exited(125)
            .said(complaint);
    }
}

#[test]
fn the_interview_route_mixes_lessons_and_questions() {
    let answers = format!("no idea\nkernel mode\n{}", "\n".repeat(21));
    finish_with_input(&mut ringside(&["tour", "--interview"]), &answers)
        .succeeded()
        .said("That answer was not understood.")
        .said("11/11 power-cut")
        .said("1 right out of 22.")
        .said("To revisit:");
}

#[test]
fn a_ring_may_be_named_and_its_evidence_is_shown() {
    finish_with_input(&mut ringside(&["quiz", "rings"]), "kernel mode\nq\n")
        .said("CS was 0x33 (ring 3) in the program, and 0x10 (ring 0) in the kernel")
        .said("1 right out of 1.");
}
