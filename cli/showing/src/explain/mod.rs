//! Tells a crossing step by step. The words are fixed; every value in them is from the run.

pub mod binary;
mod cause;
mod disk;
mod inside;
pub mod places;
mod way_in;

use boot::Job;
use std::collections::HashMap;

use crate::source::{self, Span};
use crate::strace::{Style, headline, other_ways, signals};
use places::Places;
use running::cpu::{self, Cpu, Line};
use running::crossing::{Crossing, Kernel, Way};
use running::style;
use running::target::Target;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    Program,
    Cpu,
    Kernel,
}

impl Actor {
    pub fn name(self, cpu: &Cpu) -> &'static str {
        match self {
            Actor::Program => cpu.words.user_mode,
            Actor::Cpu => "CPU",
            Actor::Kernel => cpu.words.kernel_mode,
        }
    }
}

pub struct Step {
    pub actor: Actor,
    pub text: String,
    /// The source that did it.
    pub source: Option<Span>,
}

pub struct Explainer {
    pub style: Style,
    pub places: Places,
    spans: HashMap<String, Option<Span>>,
}

/// The steps of one crossing, as they are gathered.
struct Story<'a> {
    explainer: &'a mut Explainer,
    kernel: &'a Kernel,
    crossing: &'a Crossing,
    steps: Vec<Step>,
}

impl Explainer {
    pub fn new(job: &Job, target: &Target, style: Style) -> Explainer {
        Explainer { style, places: Places::new(job, target), spans: HashMap::new() }
    }

    pub fn steps(&mut self, kernel: &Kernel, crossing: &Crossing) -> Vec<Step> {
        let mut story = Story { explainer: self, kernel, crossing, steps: Vec::new() };
        match crossing.call() {
            Some((number, _)) => story.system_call_in(number),
            None => story.trap_in(),
        }
        story.show_own_line();
        story.inside();
        story.steps
    }

    pub fn narrate(&mut self, kernel: &Kernel, crossing: &Crossing) -> String {
        let mut text = format!(
            "{}: {}\n",
            other_ways::thread_name(crossing.tid),
            headline(kernel, crossing, self.style).1
        );
        for Step { actor, text: words, source } in self.steps(kernel, crossing) {
            let label = format!("  {:<7} ", actor.name(crossing.machine()));
            let source = source.filter(|_| actor == Actor::Kernel);
            let words = source.map_or(words.clone(), |span| format!("{words} [{span}]"));
            text += &(style::wrap(&words, style::WIDE, &label, "          ") + "\n");
        }
        text + "\n"
    }

    /// The short form, for a crossing in which a signal killed.
    pub fn obituary(&mut self, crossing: &Crossing, signal: u32) -> String {
        let (signal, (short, long)) = (signals::name(signal), cpu::trap_name(&crossing.entry));
        let own = self.places.own_line(&crossing.regions, &crossing.entry, crossing.stack());
        let quoted = own.as_ref().and_then(|own| {
            let ((_, number), line) = (own.place.line.as_ref()?, self.places.line_at(&own.place)?);
            Some(format!("\n  line {number}: {line:.200}"))
        });
        if crossing.way() != Way::Exception || crossing.is_routine() {
            let place = own.map_or(String::new(), |own| format!(", {}", places::whereabouts(&own)));
            return format!("{signal}{place}{}", quoted.unwrap_or_default());
        }
        let instruction = self.places.instruction(crossing, crossing.entry.pc);
        let short = if short == long {
            (crossing.machine().trap_number)(&crossing.entry)
        } else {
            short.into()
        };
        let article = if long.starts_with(['a', 'e', 'i', 'o', 'u']) { "an" } else { "a" };
        format!(
            "{signal}, from {article} {long} ({short})\n  instruction: {instruction}\n  cause: {}{}",
            cause::of(crossing, &crossing.entry),
            quoted.unwrap_or_default()
        )
    }
}

impl Story<'_> {
    fn program(&mut self, text: String) {
        self.steps.push(Step { actor: Actor::Program, text, source: None });
    }

    fn show_own_line(&mut self) {
        let Crossing { regions, entry, .. } = self.crossing;
        let own = entry
            .from_user
            .then(|| self.explainer.places.own_line(regions, entry, self.crossing.stack()))
            .flatten();
        if let (Some((file, line)), Some(first)) =
            (own.and_then(|own| own.place.line), self.steps.first_mut())
        {
            first.source =
                Some(Span { file, lines: (line as usize).saturating_sub(1)..line as usize });
        }
    }

    fn cpu(&mut self, text: String) {
        self.steps.push(Step { actor: Actor::Cpu, text, source: None });
    }

    fn machine(&mut self, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            match line {
                Line::Cpu(text) => self.cpu(text),
                Line::Kernel(place, text) => self.kernel(&place, text),
            }
        }
    }

    /// `place` is a file and an item in it, or a handler as the table names it.
    fn kernel(&mut self, place: &str, text: String) {
        let sources = self.explainer.places.target.sources();
        let find = || match place.split_once(' ') {
            Some((file, item)) => source::find(sources, file, item),
            None => source::find_handler(sources, place),
        };
        let source = self.explainer.spans.entry(place.into()).or_insert_with(find).clone();
        self.steps.push(Step { actor: Actor::Kernel, text, source });
    }
}
