//! The lesson in which an update is lost, the same seed loses it again, and a search finds a deadlock.

use abi::trace::Cause;
use anyhow::Result;
use std::time::{Duration, Instant};

use super::stage::{Scene, Stage, expect, found};
use running::options::RunOptions;
use running::recording::{self, Recording, Script};
use running::schedule::Schedule;
use showing::explain::places::Places;
use showing::race::{self, End, Search};

const MOST_SEEDS: u64 = 50;
const EXPECTED: i64 = 20;
/// Enough to try the first few places for one preemption.
const SHORT_SEARCH: u32 = 400;
const TIME_LIMIT: Duration = Duration::from_secs(600);

fn scene(command: &'static str, show: &'static str, schedule: Schedule) -> Scene<'static> {
    let options = RunOptions { schedule: Some(schedule), ..RunOptions::default() };
    Scene { options, ..Scene::new(command, show) }
}

fn total(output: &str) -> Option<i64> {
    output.split_whitespace().next_back()?.parse().ok()
}

fn loses_updates(output: &str) -> bool {
    total(output).is_some_and(|sum| sum < EXPECTED)
}

fn search(stage: &Stage, command: &'static str, schedules: u32) -> Result<Search> {
    let job = scene(command, "", race::FIRST_SCHEDULE).job(stage.arch())?;
    Search::run(job, &stage.target, schedules, Instant::now().checked_add(TIME_LIMIT))
}

pub fn race(stage: &mut Stage) -> Result<()> {
    stage.say("Two threads each add 1 to a total, ten times. That is over in microseconds, so the timer will hardly ever interrupt it, and it passes its tests.")?;
    stage.run(&Scene::new("race plain", ""))?;

    let seed = Schedule::Seed(find_a_seed(stage)?);
    stage.say("But a thread can be preempted between any two instructions. With `--schedule`, a seed picks the places, and there are many. Most seeds lose updates. The same seed does the same in every run, traced or not, and in the debugger.")?;
    let mut run = || stage.run(&scene("race plain", "", seed.clone()));
    let (first, second) = (run()?, run()?);
    expect(first.output == second.output, "the same seed to give the same total")?;

    one_preemption(stage)?;

    let fixed = stage.run(&scene("race atomic", "", seed))?;
    expect(total(&fixed.output) == Some(EXPECTED), "an atomic addition to lose nothing")?;
    stage.say("An atomic addition lets no other store come between its load and its own. For anything longer there are locks, which are built from such instructions.")?;
    deadlock(stage)
}

fn find_a_seed(stage: &Stage) -> Result<u64> {
    for seed in 1..=MOST_SEEDS {
        let job = scene("race plain", "", Schedule::Seed(seed)).job(stage.arch())?;
        if loses_updates(&recording::record(&job, Script::default())?.output) {
            return Ok(seed);
        }
    }
    found(None, "some seed to lose an update")
}

fn one_preemption(stage: &mut Stage) -> Result<()> {
    let search = search(stage, "race plain", SHORT_SEARCH)?;
    let outcome = search.outcomes().iter().find(|outcome| {
        outcome.simplicity.0 == 1 && loses_updates(&String::from_utf8_lossy(&outcome.output.start))
    });
    let switches = found(outcome, "one preemption to lose an update")?.switches.clone();
    stage.say("One preemption is enough, in the right place. The command `ringside race` searches for such places. This value of `--schedule` is one that it has found: at that step of the run, another thread gets the CPU.")?;
    let traced = scene("race plain", "schedule", Schedule::Switches(switches));
    let run = stage.run(&traced)?;
    show_the_gap(stage, &run, &mut Places::new(&traced.job(stage.arch())?, &stage.target))?;
    let sum = found(total(&run.output).filter(|sum| *sum < EXPECTED), "an update to be lost")?;
    stage.say(&format!("It had loaded the total into a register. While it was away the other thread went on adding, and then it came back and stored its own sum over that. So the total is {sum}, and not {EXPECTED}."))
}

fn show_the_gap(stage: &mut Stage, run: &Recording, places: &mut Places) -> Result<()> {
    let mut preemptions = run.crossings.iter().filter_map(|crossing| match crossing.entry.cause {
        Cause::Step { last } => Some((crossing, [last, crossing.entry.pc])),
        _ => None,
    });
    let (gap, addresses) = found(preemptions.next(), "a preemption")?;
    let functions = addresses.map(|address| places.outermost_function(&gap.regions, address));
    let is_inside = functions.iter().all(|name| name.as_deref() == Some("load_add_store"));
    expect(is_inside, "the preemption to fall in the addition")?;
    stage.point_at(gap)?;
    let [before, after] = addresses.map(|address| places.code_at(gap, address));
    stage.show(&format!("thread {} had run {before}\nand had yet to run {after}", gap.tid))
}

fn deadlock(stage: &mut Stage) -> Result<()> {
    const WORDS: &str = "race opposite-orders";
    stage.say("Locks can fail too. In this program one thread takes two locks, and the other takes them in the opposite order. Here is the search itself, which begins with the schedules that have the fewest preemptions.")?;
    let (search, options) = (
        search(stage, WORDS, race::USUAL_SCHEDULES)?,
        RunOptions::default().as_words(stage.arch()),
    );
    let command =
        |schedule: &Schedule| format!("ringside run --schedule {schedule} {options}{WORDS}");
    stage.transcript(&format!("race {options}{WORDS}"), &search.report(false, &command)?)?;
    let failure = search.outcomes().iter().find(|outcome| outcome.end == End::Deadlock);
    expect(
        failure.is_some_and(|it| it.simplicity.0 == 1),
        "one preemption to bring about a deadlock",
    )?;
    stage.say("Each thread now holds one lock, and waits for the other. If every thread takes its locks in the same order, that can't happen. A search that finds a failure proves that there is a bug, but one that finds none proves only that those schedules pass.")
}
