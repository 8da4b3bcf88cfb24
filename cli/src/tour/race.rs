//! The lesson in which an update is lost, and the same seed loses it again.

use abi::trace::Cause;
use anyhow::Result;

use crate::crossing::Crossing;
use crate::explain::places::Places;
use crate::options::RunOptions;
use crate::recording::{self, Recording, Script};
use crate::schedule::Schedule;
use crate::stage::{Scene, Stage, expect, found};

const MOST_SEEDS: u64 = 200;
const EXPECTED: i64 = 20;

fn scene(command: &'static str, show: &'static str, schedule: Option<u64>) -> Scene<'static> {
    let schedule = schedule.map(Schedule::Seed);
    Scene { options: RunOptions { schedule, ..RunOptions::default() }, ..Scene::new(command, show) }
}

fn total(run: &Recording) -> Option<i64> {
    run.output.split_whitespace().next_back()?.parse().ok()
}

/// The preemptions that fell after the load of the total and before the store, each with the address of the
/// instruction that came before.
fn in_the_gap<'a>(run: &'a Recording, places: &mut Places) -> Vec<(&'a Crossing, u64)> {
    let mut gaps = Vec::new();
    for crossing in &run.crossings {
        let Cause::Step { last } = crossing.entry.cause else { continue };
        let mut is_inside = |address: u64| {
            places.outermost_function(&crossing.regions, address).as_deref()
                == Some("load_add_store")
        };
        let next = (crossing.machine().disassemble)(&crossing.entry, crossing.entry.pc);
        if is_inside(last) && is_inside(crossing.entry.pc) && next.is_some_and(|text| text != "ret")
        {
            gaps.push((crossing, last));
        }
    }
    gaps
}

/// The first that loses an update through one such preemption, so that there is no doubt which it was.
fn find_a_seed(places: &mut Places) -> Result<u64> {
    for seed in 1..=MOST_SEEDS {
        let job = scene("race plain", "schedule", Some(seed)).job()?;
        let run = recording::record(&job, Script::default())?;
        if total(&run) != Some(EXPECTED) && in_the_gap(&run, places).len() == 1 {
            return Ok(seed);
        }
    }
    found(None, "some schedule to lose an update")
}

pub fn race(stage: &mut Stage) -> Result<()> {
    stage.say("Two threads each add 1 to a total, ten times. That is over in microseconds, so the timer will hardly ever interrupt it, and it passes its tests.")?;
    let usual = scene("race plain", "", None);
    stage.run(&usual)?;

    let places = &mut Places::new(usual.job()?.files);
    let seed = find_a_seed(places)?;
    stage.say(&format!("But a thread can be preempted between any two instructions. With `--schedule`, a seed picks the places, and not the timer. Many seeds lose updates. {seed} is the first to do it through one preemption alone."))?;
    let run = stage.run(&scene("race plain", "schedule", Some(seed)))?;
    let (gap, last) = *found(in_the_gap(&run, places).first(), "a preemption in the addition")?;
    stage.point_at(gap)?;
    let [before, after] = [last, gap.entry.pc].map(|address| places.code_at(gap, address));
    stage.show(&format!("thread {} had run {before}\nand had yet to run {after}", gap.tid))?;
    let sum = found(total(&run).filter(|sum| *sum < EXPECTED), "an update to be lost")?;
    stage.say(&format!("It had loaded the total into a register. While it was away the other thread went on adding, and then it came back and stored its own sum over that. So the total is {sum}, and not {EXPECTED}. The same seed does the same in every run, traced or not, and in the debugger."))?;

    let again = stage.run(&scene("race plain", "", Some(seed)))?;
    expect(total(&again) == Some(sum), "the same seed to give the same total")?;
    let mended = stage.run(&scene("race atomic", "", Some(seed)))?;
    expect(total(&mended) == Some(EXPECTED), "an atomic addition to lose nothing")?;
    stage.say("An atomic addition lets no other store come between its load and its own. For anything longer there are locks, which are built from such instructions.")
}
