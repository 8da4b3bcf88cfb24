//! `tour --interview`: the lessons that interviews ask about, each followed by questions.

use anyhow::Result;

use crate::quiz::{self, Score};
use crate::{tour::find, tour::stage::Stage};
use running::target::Target;

/// About 45 minutes, at two for a lesson and one for a question.
const ROUTE: [(&str, &str); 11] = [
    ("rings", "rings"),
    ("write", "wrapper"),
    ("enosys", "table"),
    ("efault", "efault"),
    ("timer", "ways-in"),
    ("mode-switch", "switches"),
    ("root", "root"),
    ("vdso", "vdso"),
    ("buffering", "batching"),
    ("pti", "pti"),
    ("power-cut", "fsync"),
];
const QUESTIONS_EACH: usize = 2;

/// Returns whether every lesson went as it teaches.
pub fn take(target: &Target) -> Result<bool> {
    let stage = &mut Stage { target: target.clone(), page: None };
    let (topics, mut score, mut all_went_right) =
        (quiz::load(&[], target.arch())?, Score::default(), true);
    'route: for (index, (lesson, name)) in ROUTE.iter().enumerate() {
        all_went_right &= find(lesson)?.take(stage, &format!("{}/{}", index + 1, ROUTE.len()))?;
        for topic in topics.iter().filter(|topic| topic.name == *name) {
            for question in topic.question.iter().take(QUESTIONS_EACH) {
                if !score.ask(topic, question, "Question")? {
                    break 'route;
                }
            }
        }
    }
    score.report(target).map(|()| all_went_right)
}
