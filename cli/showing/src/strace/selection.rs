//! Which crossings to show: `-e trace=`, `-f`, `-P` and `-Z`.

use abi::call::Kind;
use abi::trace::{Cause, IDLE};
use anyhow::{Result, bail};

use super::{Call, Style, classes};
use running::crossing::{Crossing, Kernel, Way};
use running::{cpu, data_file::Tree};

/// The program's own id. It is the child of process 1.
pub const FIRST_TID: i32 = 2;
const OTHER_WAYS: [&str; 4] = ["fault", "irq", "switch", "schedule"];

/// A student's table may have calls that Linux's does not.
fn is_in_table(sources: &Tree, call: &str) -> bool {
    sources.get("kernel/src/table.rs").is_some_and(|table| table.contains(&format!("__NR_{call},")))
}

#[derive(Clone, Default)]
pub struct Selection {
    /// Names of calls and classes. None is the default choice.
    words: Option<Vec<String>>,
    is_negated: bool,
    pub follow: bool,
    pub only_failed: bool,
    pub paths: Vec<Vec<u8>>,
    /// Leaves out the writes that are the program's own output.
    pub hide_output: bool,
    /// Adds the faults and interrupts that are not routine to whatever else is chosen.
    pub show_refusals: bool,
}

/// What to do with a fault, an interrupt or a switch.
#[derive(PartialEq, Eq)]
pub enum Verdict {
    Show,
    Fold,
    Hide,
}

impl Selection {
    /// `sources` are those of the kernel.
    pub fn parse(expression: &str, sources: &Tree) -> Result<Selection> {
        let list = match expression.split_once('=') {
            None => expression,
            Some(("trace" | "t", list)) => list,
            Some((other, _)) => bail!("-e {other}= is not supported; only -e trace= is"),
        };
        let (is_negated, list) = list.strip_prefix('!').map_or((false, list), |rest| (true, rest));
        let mut words = Vec::new();
        for word in list.split(',') {
            let bare = word.trim().trim_start_matches(['%', '?']);
            let is_class = classes::NAMES.contains(&bare)
                || OTHER_WAYS.contains(&bare)
                || matches!(bare, "syscall" | "all" | "none");
            if !is_class
                && !word.starts_with('?')
                && !is_in_table(sources, bare)
                && !cpu::ALL.iter().any(|cpu| (cpu.linux.is_call)(bare))
            {
                bail!(
                    "{word:?} is not a system call or a class. The classes are %syscall, %{}, %{}",
                    OTHER_WAYS.join(", %"),
                    classes::NAMES.join(", %")
                );
            }
            words.push(bare.to_owned());
        }
        Ok(Selection { words: Some(words), is_negated, ..Selection::default() })
    }

    pub fn follows(&self, tid: i32) -> bool {
        self.follow || tid == FIRST_TID || tid == IDLE
    }

    pub fn wants_name(&self, name: &str, kinds: &[Kind]) -> bool {
        let matches = |word: &String| {
            word == name
                || matches!(word.as_str(), "syscall" | "all")
                || classes::contains(word, name, kinds)
        };
        self.words.as_ref().is_none_or(|words| words.iter().any(matches) != self.is_negated)
    }

    /// With `-Z`, this is true only once the call has failed.
    pub fn wants_call(&self, call: &Call) -> bool {
        self.wants_name(&call.name, &call.kinds)
            && (self.paths.is_empty()
                || call.paths().iter().any(|path| self.paths.iter().any(|wanted| wanted == path)))
            && (!self.only_failed || call.errno().is_some())
            && !(self.hide_output && call.name == "write" && call.values[0] == 1)
    }

    fn names(&self, way: &str) -> bool {
        self.words.as_ref().is_some_and(|words| words.iter().any(|word| word == way))
    }

    pub fn asks_for(&self, way: &str) -> bool {
        self.names(way) && !self.is_negated
    }

    /// `way` is one of `OTHER_WAYS`. Asked for by name, even the routine ones are shown.
    pub fn verdict(&self, way: &str, is_routine: bool) -> Verdict {
        let is_default =
            (self.words.is_none() || self.is_negated) && self.paths.is_empty() && !self.only_failed;
        let is_refusal = !is_routine && matches!(way, "fault" | "irq");
        if self.asks_for(way) || (self.show_refusals && is_refusal) {
            Verdict::Show
        } else if self.names(way) || !is_default {
            Verdict::Hide
        } else if is_routine {
            Verdict::Fold
        } else {
            Verdict::Show
        }
    }

    pub fn judge(&self, kernel: &Kernel, crossing: &Crossing) -> Verdict {
        match crossing.way() {
            _ if !self.follows(crossing.tid) => Verdict::Hide,
            Way::SystemCall if self.wants_call(&Call::new(kernel, crossing, Style::default())) => {
                Verdict::Show
            }
            Way::SystemCall => Verdict::Hide,
            _ if matches!(crossing.entry.cause, Cause::Step { .. }) => {
                self.verdict("schedule", false)
            }
            Way::Exception => self.verdict("fault", crossing.is_routine()),
            Way::Interrupt => self.verdict("irq", crossing.is_routine()),
        }
    }
}
