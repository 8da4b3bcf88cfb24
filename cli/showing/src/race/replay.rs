//! Runs an outcome's schedule again on a new machine, with a trace. That checks that it repeats, and shows where
//! each preemption fell and what went wrong.

use abi::schedule::{Note, Switch, Trial};
use abi::trace::{Cause, Event, IDLE, Level, Record, Settings};
use anyhow::Result;
use boot::{Ending, stdio::Tracer, symbols::Place};
use std::time::{Duration, Instant};

use super::runner::{End, Runner, Setup};
use super::search::Outcome;
use crate::coroner::Coroner;
use crate::explain::places::{self, Places};
use running::crossing::{Crossing, Tracker, Way};
use running::style::{plural, shortened};

const MOST_PREEMPTIONS: usize = 4;
const STACKS: u32 = 2000;
/// A trace of a long run can take much longer than the run, and its explanation is not worth that.
const PATIENCE: Duration = Duration::from_secs(20);

/// Lines of text. None if the run did not end the same way.
pub fn explain(setup: &Setup, outcome: &Outcome) -> Result<Option<String>> {
    let trace = Settings { level: Level::Full, stacks: STACKS, ..Settings::OFF };
    let trial =
        Trial { switches: outcome.switches.clone(), limit: outcome.limit, observed: 0..0, trace };
    let run = Runner::new(setup, Some(Instant::now() + PATIENCE)).run(&trial)?;
    let Some(run) = run else { return Ok(Some(String::new())) };
    let expected = if outcome.end == End::Livelock { End::Unfinished } else { outcome.end };
    if (run.end, &run.output) != (expected, &outcome.output) {
        return Ok(None);
    }
    let mut text = switches(&run.records, &mut Places::new(&setup.job, &setup.target), outcome);
    let mut coroner = Coroner::new(&setup.job, &setup.target);
    coroner.feed(run.records)?;
    match outcome.end {
        End::Killed(signal) if !run.is_cut => {
            text += &format!("It is killed by {}\n", coroner.cause_of_death(signal))
        }
        End::ChildCrashed(signal) if !run.is_cut => {
            text += &format!("A child is killed by {}\n", coroner.cause_of_death(signal))
        }
        _ => text.extend(
            coroner.hangs.last_word(Ending::TimedOut).map(|report| report.text("Then ", "")),
        ),
    }
    Ok(Some(text))
}

/// Each place at which the run departs from letting threads run in their order, until they block.
fn switches(records: &[Record], places: &mut Places, outcome: &Outcome) -> String {
    let mut crossings = Tracker::default().gather(records);
    // A switch to the next sleeper may only bring an alarm's signal.
    crossings.retain(|crossing| {
        let is_planned = matches!(crossing.entry.cause, Cause::Step { .. });
        crossing.way() == Way::Interrupt && (is_planned || next_thread(crossing).is_some())
    });
    let (count, class) = outcome.simplicity;
    // Of many, nearly all come at the end of a time slice. Those that the search chose are the likely cause.
    let is_chosen = count > MOST_PREEMPTIONS && class.preemptions > 0;
    let shown = if is_chosen { class.preemptions as usize } else { MOST_PREEMPTIONS };
    let preemptions =
        crossings.iter().take(shown).map(|crossing| (crossing.start, preemption(crossing, places)));
    let choices =
        records.iter().filter_map(|record| Some((record.time, choice(record, &outcome.switches)?)));
    let mut parts: Vec<(u64, String)> = preemptions.chain(choices).collect();
    parts.sort();
    let mut text: String = parts.into_iter().map(|(_, part)| part).collect();
    if crossings.is_empty() && count == 0 {
        text += "No thread is preempted.\n";
    } else if count > shown {
        text += &format!(
            "There are {} in all, since a thread is also preempted when its time slice ends.\n",
            plural(count, "preemption")
        );
    }
    text
}

fn choice(record: &Record, switches: &[Switch]) -> Option<String> {
    let Event::Schedule(Note::Chose { at, chosen, others, is_preemption: false }) = &record.event
    else {
        return None;
    };
    let usual = others.first().filter(|_| switches.iter().any(|switch| switch.at == *at))?;
    let when = match record.tid {
        IDLE => "their sleeps end".into(),
        tid => format!("thread {tid} blocks, yields or ends"),
    };
    Some(format!("When {when}, thread {chosen} runs ahead of thread {usual}.\n"))
}

fn next_thread(crossing: &Crossing) -> Option<i32> {
    crossing.events().find_map(|event| match event {
        Event::Switch { to, preempted: true, .. } if *to != crossing.tid => Some(*to),
        _ => None,
    })
}

fn preemption(crossing: &Crossing, places: &mut Places) -> String {
    let (regions, pc) = (&crossing.regions, crossing.entry.pc);
    let heading = match next_thread(crossing) {
        Some(next) => format!("Thread {} is preempted, and thread {next} runs:", crossing.tid),
        None => format!("Thread {} is held up until the next timer fires:", crossing.tid),
    };
    let last = if let Cause::Step { last } = crossing.entry.cause { Some(last) } else { None };
    let own = places.own_line(regions, &crossing.entry, crossing.stack());
    let Some(own) = own else {
        let after = last
            .map_or(String::new(), |last| format!("  after  {}\n", places.code_at(crossing, last)));
        return format!("{heading}\n{after}  before {}\n", places.code_at(crossing, pc));
    };
    if !own.below.is_empty() {
        return format!(
            "{heading}\n  {}{}\n",
            places::whereabouts(&own),
            quoted(&own.place, places)
        );
    }
    // If a library's function has just returned, what counts is the line that called it.
    let earlier = last.and_then(|last| places.own_place(regions, last));
    let caller =
        || places.own_place(regions, pc - 1).filter(|place| place.function == own.place.function);
    match (earlier.or_else(caller), last) {
        (Some(earlier), _) if earlier.line != own.place.line => {
            format!(
                "{heading}\n  after  {}\n  before {}\n",
                line(&earlier, places),
                line(&own.place, places)
            )
        }
        (Some(_), Some(last)) => {
            let [last, next] = [last, pc].map(|at| {
                (crossing.machine().disassemble)(&crossing.entry, at).unwrap_or_default()
            });
            format!(
                "{heading}\n  inside {}\n  after `{last}` and before `{next}`\n",
                line(&own.place, places)
            )
        }
        _ => format!("{heading}\n  before {}\n", line(&own.place, places)),
    }
}

fn line(place: &Place, places: &Places) -> String {
    places::shown(place) + &quoted(place, places)
}

fn quoted(place: &Place, places: &Places) -> String {
    places.line_at(place).map_or(String::new(), |line| format!(": {}", shortened(&line, 100)))
}
