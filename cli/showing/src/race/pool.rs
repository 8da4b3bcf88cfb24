//! A machine on each of the host's cores, and a thread that reads what it says.

use abi::schedule::{Note, Trial};
use abi::trace::Event;
use anyhow::Result;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{thread, time::Instant};

use super::footprint::{Footprint, Reader};
use super::runner::{Run, Runner, Setup};
use running::options::cores;

/// Each has a QEMU, with the guest's memory.
const MOST_WORKERS: usize = 16;

/// A moment at which the kernel chose a thread to run.
pub struct Choice {
    pub at: u64,
    pub chosen: i32,
    pub others: Vec<i32>,
    pub is_preemption: bool,
}

pub struct Answer {
    /// Without its records.
    pub run: Run,
    pub choices: Vec<Choice>,
    /// If the trial was observed.
    pub footprint: Option<Footprint>,
}

type Numbered<T> = (usize, T);

pub struct Pool {
    trials: Sender<Numbered<Trial>>,
    answers: Receiver<Numbered<Result<Option<Answer>>>>,
}

impl Pool {
    pub fn with<T>(setup: &Setup, deadline: Option<Instant>, work: impl FnOnce(&Pool) -> T) -> T {
        let ((trials, queue), (to_us, answers)) = (mpsc::channel(), mpsc::channel());
        let queue: Mutex<Receiver<Numbered<Trial>>> = Mutex::new(queue);
        let next = || queue.lock().expect("nothing panics with it").recv().ok();
        thread::scope(|scope| {
            for _ in 0..cores().min(MOST_WORKERS) {
                let to_us = to_us.clone();
                scope.spawn(move || {
                    let (mut runner, mut reader) =
                        (Runner::new(setup, deadline), Reader::new(&setup.job, &setup.target));
                    while let Some((number, trial)) = next() {
                        let run = runner.run(&trial);
                        let answer = run.map(|run| run.map(|run| digest(run, &trial, &mut reader)));
                        _ = to_us.send((number, answer));
                    }
                });
            }
            drop(to_us);
            work(&Pool { trials, answers })
        })
    }

    /// The answers are in the order of the trials, so the number of cores makes no difference to a search.
    /// One is None if the time ran out.
    pub fn run_all(&self, trials: Vec<Trial>) -> Result<Vec<Option<Answer>>> {
        let count = trials.len();
        trials.into_iter().enumerate().try_for_each(|trial| self.trials.send(trial))?;
        let mut answers: Vec<_> = self.answers.iter().take(count).collect();
        answers.sort_by_key(|(number, _)| *number);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }
}

fn digest(mut run: Run, trial: &Trial, reader: &mut Reader) -> Answer {
    let records = std::mem::take(&mut run.records);
    let choices = records.iter().filter_map(|record| {
        let Event::Schedule(Note::Chose { at, chosen, others, is_preemption }) = &record.event
        else {
            return None;
        };
        Some(Choice {
            at: *at,
            chosen: *chosen,
            others: others.clone(),
            is_preemption: *is_preemption,
        })
    });
    let footprint = (!trial.observed.is_empty()).then(|| reader.read(&records));
    Answer { run, choices: choices.collect(), footprint }
}
