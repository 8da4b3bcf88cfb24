//! Grades many submissions, on every core. Whatever one of them does, the others get their rows.

use anyhow::{Result, anyhow, ensure};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::thread;

use super::catalogue::Catalogue;
use super::grade::{self, Verdict};
use super::{sheet::Sheet, work::Work, workshop::Workshop};
use running::embedded;
use running::style::Progress;

/// Fills in the rows that have no verdict. `works` has an entry for each of those.
pub fn grade_all(
    catalogue: &Catalogue,
    works: &[Option<&Work>],
    only: Option<&str>,
    workshops: &[Workshop],
    mut sheet: Sheet,
) -> Result<()> {
    let mut waiting = Vec::new();
    for (index, work) in
        works.iter().enumerate().filter_map(|(index, work)| Some((index, (*work)?)))
    {
        let key = key(catalogue, work, only)?;
        sheet.rows[index].verdict = sheet.recall(&key);
        waiting.extend(sheet.rows[index].verdict.is_none().then_some((index, work, key)));
    }
    sheet.write()?;

    let (sheet, progress) = (Mutex::new(sheet), Progress::on_a_terminal());
    let outcomes = on_every_core(&waiting, workshops, |(index, work, key), workshop| {
        // The guest's records are the student's to forge, so even a panic here may be their doing.
        let graded =
            panic::catch_unwind(AssertUnwindSafe(|| grade::grade(catalogue, work, workshop, only)));
        let graded = graded.unwrap_or(Err(anyhow!("the grader crashed")));
        let mut sheet = sheet.lock().expect("nothing panics with it");
        let verdict = graded.as_ref().map_or_else(Verdict::unjudged, Verdict::clone);
        let failure = graded.and_then(|verdict| verdict.check_is_complete()).err();
        sheet.enter(*index, verdict, failure.is_none().then_some(key))?;
        let done = sheet.rows.iter().filter(|row| row.verdict.is_some()).count();
        progress.show(&format!("graded {done} of {}", sheet.rows.len()));
        Ok(failure)
    })?;

    let failures: Vec<anyhow::Error> = outcomes.into_iter().flatten().collect();
    ensure!(
        failures.is_empty(),
        "the grader itself failed on {} of the submissions, which have no mark. The same command tries those again. The first: {:#}",
        failures.len(),
        failures[0]
    );
    sheet.into_inner().expect("nothing panics with it").finish()
}

/// Does each job in the first workshop that is free. The results are in the jobs' order.
pub fn on_every_core<Job: Sync, Outcome: Send>(
    jobs: &[Job],
    workshops: &[Workshop],
    work: impl Fn(&Job, &Workshop) -> Result<Outcome> + Sync,
) -> Result<Vec<Outcome>> {
    let (queue, done) = (Mutex::new(jobs.iter().enumerate()), Mutex::new(Vec::new()));
    let next = || queue.lock().expect("nothing panics with it").next();
    thread::scope(|scope| {
        for workshop in workshops {
            scope.spawn(|| {
                while let Some((index, job)) = next() {
                    let outcome = work(job, workshop);
                    if outcome.is_err() {
                        while next().is_some() {}
                    }
                    done.lock().expect("nothing panics with it").push((index, outcome));
                }
            });
        }
    });
    let mut done = done.into_inner().expect("nothing panics with it");
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}

/// Everything that a verdict depends on.
fn key(catalogue: &Catalogue, work: &Work, only: Option<&str>) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    (serde_json::to_string(work)?, catalogue.files_of(&work.origin.lab), embedded::project(), only)
        .hash(&mut hasher);
    Ok(format!("{:016x}", hasher.finish()))
}
