//! `trace --html`: a page of one run, with what it printed and how it ended.

use anyhow::Result;
use boot::Ending;
use std::{ffi::OsString, path::Path};

use running::crossing::{Crossing, Kernel};
use running::target::Target;
use showing::coroner;
use showing::page::{Form, Page};
use showing::{explain::Explainer, hang::Report};

/// Of the program's output, a page has no more.
const MOST_PRINTED: usize = 64 << 10;

pub struct Timeline {
    page: Page,
    printed: Vec<u8>,
    /// The call that would have completed a hang.
    last_stuck: Option<Crossing>,
}

impl Timeline {
    pub fn create(path: &Path, command: &[OsString], target: &Target) -> Result<Timeline> {
        let mut page = Page::create(path, target)?;
        page.begin_lesson("", &command.join(" ".as_ref()).to_string_lossy())?;
        page.begin_run("", target.cpu())?;
        Ok(Timeline { page, printed: Vec::new(), last_stuck: None })
    }

    pub fn add_output(&mut self, bytes: &[u8]) {
        self.printed.extend(bytes.iter().take(MOST_PRINTED - self.printed.len()));
    }

    pub fn add(
        &mut self,
        explainer: &mut Explainer,
        kernel: &Kernel,
        crossing: Crossing,
        is_chosen: bool,
    ) -> Result<()> {
        if self.last_stuck.as_ref().is_none_or(|last| last.start < crossing.start)
            && crossing.way_back().is_none()
            && !crossing.waits().is_empty()
        {
            self.last_stuck = Some(crossing.clone());
        }
        let is_shown = is_chosen || crossing.fatal_signal().is_some();
        self.page.add(explainer, kernel, crossing, is_shown)
    }

    /// `fatal` is the crossing in which the program was killed.
    pub fn finish(
        mut self,
        explainer: &mut Explainer,
        kernel: &Kernel,
        ending: Option<Ending>,
        fatal: Option<Crossing>,
        hang: Option<&Report>,
    ) -> Result<()> {
        self.page.end_run(explainer, kernel)?;
        let trouble = match (ending, &fatal) {
            (Some(Ending::Exited(0)), _) => String::new(),
            (Some(Ending::Killed(signal)), Some(crossing)) => {
                format!("The program was killed by {}\n", explainer.obituary(crossing, signal))
            }
            (Some(ending), _) => format!("The program {}.\n", coroner::describe(ending)),
            (None, _) => "The machine stopped before the program had ended.\n".into(),
        };
        if let Some(crossing) = self.last_stuck.filter(|_| hang.is_some()).or(fatal) {
            self.page.open_on(&crossing)?;
        }
        let more = if self.printed.len() == MOST_PRINTED { "\n(and so on)" } else { "" };
        let texts = [
            (Form::Trouble, trouble + &hang.map_or(String::new(), |report| report.text("", ""))),
            (Form::Output, format!("{}{more}", String::from_utf8_lossy(&self.printed))),
        ];
        for (form, text) in texts.iter().filter(|(_, text)| !text.is_empty()) {
            self.page.add_text(*form, text)?;
        }
        self.page.finish()
    }
}
