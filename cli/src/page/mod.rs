//! `--html`: one page that holds its own data, style and script.
//!
//! Crossings are written in batches as they come. What the timeline needs of each is plain JSON; the
//! rest is compressed, and the script unpacks a batch when one of its crossings is chosen.

use abi::trace::{Event, Region, Registers};
use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Write};
use std::{mem, path::Path};

use crate::crossing::{Crossing, Kernel, Way};
use crate::explain::{Explainer, places};
use crate::output_file::OutputFile;
use crate::strace::{Call, headline};
use crate::{cpu::Cpu, embedded};

const BATCH: usize = 256;
/// How many mappings are shown on each side of the pointer.
const NEIGHBOURS: usize = 6;

pub struct Page {
    file: BufWriter<OutputFile>,
    rows: Vec<Value>,
    details: Vec<Value>,
    sources: BTreeSet<String>,
    /// That of the current run, once it has had a crossing.
    machine: Option<&'static Cpu>,
    title: String,
}

impl Page {
    pub fn create(path: &Path) -> Result<Page> {
        let mut file = BufWriter::new(OutputFile::create(path)?);
        file.write_all(
            include_str!("page.html").replace("/* style */", include_str!("page.css")).as_bytes(),
        )?;
        Ok(Page {
            file,
            rows: Vec::new(),
            details: Vec::new(),
            sources: BTreeSet::new(),
            machine: None,
            title: String::new(),
        })
    }

    /// The crossings that follow belong to it.
    pub fn begin_run(&mut self, title: &str) -> Result<()> {
        self.end_batch()?;
        (self.machine, self.title) = (None, title.into());
        self.data(&json!({"kind": "run", "title": title}))
    }

    /// A lesson's second run has the same thread ids as its first, so it needs a timeline of its own.
    pub fn begin_scene(&mut self, command: &str) -> Result<()> {
        self.end_batch()?;
        if self.machine.take().is_none() {
            return Ok(());
        }
        self.data(&json!({"kind": "run", "title": format!("{} ({command})", self.title)}))
    }

    /// A paragraph about the current run.
    pub fn add_note(&mut self, text: &str) -> Result<()> {
        self.data(&json!({"kind": "note", "text": text}))
    }

    pub fn add(
        &mut self,
        explainer: &mut Explainer,
        kernel: &Kernel,
        crossing: &Crossing,
    ) -> Result<()> {
        let (name, line) = headline(kernel, crossing, explainer.style);
        // The times at which the thread left the CPU and came back, in turn.
        let switches: Vec<u64> = crossing
            .steps
            .iter()
            .filter(|step| matches!(step.event, Event::Switch { .. }))
            .map(|step| step.time)
            .collect();
        let returns = crossing.way_back().is_some();
        self.rows.push(json!([
            crossing.tid,
            crossing.way() as u8,
            crossing.start,
            crossing.end(),
            name,
            line,
            switches,
            crossing.is_routine(),
            returns
        ]));

        let cpu = crossing.machine();
        self.machine = Some(cpu);
        let steps = explainer.steps(kernel, crossing);
        self.sources
            .extend(steps.iter().filter_map(|step| Some(step.source.as_ref()?.file.clone())));
        let steps: Vec<Value> = steps
            .iter()
            .map(|step| {
                json!([
                    step.actor.name(cpu),
                    step.text,
                    step.source.as_ref().map(|span| json!([
                        span.file,
                        span.lines.start,
                        span.lines.end
                    ]))
                ])
            })
            .collect();
        let pointer = pointer(kernel, crossing, explainer);
        let values = |registers: &Registers| {
            Vec::from_iter((cpu.registers)(registers).iter().map(|(_, value)| hex(*value)))
                .join(" ")
        };
        self.details.push(json!({
            "steps": steps,
            "names": Vec::from_iter((cpu.registers)(&crossing.entry.registers).iter().map(|(name, _)| *name)).join(" "),
            "before": values(&crossing.entry.registers),
            "after": crossing.way_back().map(|back| values(&back.registers)),
            "stacks": (cpu.stacks)(&crossing.entry),
            "upperHalf": hex(cpu.linux.upper_half),
            "pointer": [pointer.0, hex(pointer.1)],
            "regions": regions_near(crossing, pointer.1),
        }));
        if self.rows.len() == BATCH { self.end_batch() } else { Ok(()) }
    }

    fn end_batch(&mut self) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let mut packer = GzEncoder::new(Vec::new(), Compression::new(3));
        packer.write_all(&serde_json::to_vec(&mem::take(&mut self.details))?)?;
        let batch = json!({"kind": "batch", "modes": self.machine.map(|cpu| [cpu.words.user_mode, cpu.words.kernel_mode]), "rows": mem::take(&mut self.rows), "details": BASE64_STANDARD.encode(packer.finish()?)});
        self.data(&batch)
    }

    /// With no `<` in it, nothing that a program wrote can end the element or start another.
    fn data(&mut self, value: &Value) -> Result<()> {
        Ok(writeln!(
            self.file,
            "<script type=\"application/json\">{}</script>",
            value.to_string().replace('<', "\\u003c")
        )?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_batch()?;
        let files: BTreeMap<&String, Option<&str>> =
            self.sources.iter().map(|name| (name, embedded::source(name))).collect();
        self.data(&json!({"kind": "sources", "files": files}))?;
        let script = [
            include_str!("data.js"),
            include_str!("timeline.js"),
            include_str!("details.js"),
            include_str!("main.js"),
        ]
        .concat();
        write!(self.file, "<script>\n\"use strict\";\n{script}</script>\n</body>\n</html>\n")?;
        self.file.into_inner().map_err(|error| error.into_error())?.keep()
    }
}

/// JavaScript's numbers hold only 53 bits.
fn hex(value: u64) -> String {
    format!("{value:x}")
}

/// The address that the crossing is about, and what to call it.
fn pointer(kernel: &Kernel, crossing: &Crossing, explainer: &Explainer) -> (&'static str, u64) {
    if let Some(address) = crossing.fault_address() {
        return ("the fault", address);
    }
    if crossing.way() == Way::SystemCall {
        let call = Call::new(kernel, crossing, explainer.style);
        if let Some((_, value)) = call
            .kinds
            .iter()
            .zip(call.values)
            .find(|(kind, value)| kind.is_pointer() && *value != 0)
        {
            return ("the pointer", value);
        }
    }
    (crossing.machine().words.pc, crossing.entry.pc)
}

/// From low addresses to high, with `null` where some are left out.
fn regions_near(crossing: &Crossing, address: u64) -> Vec<Value> {
    let show = |(_, region): (_, &Region)| {
        json!([
            hex(region.range.start),
            hex(region.range.end),
            String::from_utf8_lossy(&region.rights),
            places::label(region)
        ])
    };
    let mut below: Vec<Value> =
        crossing.regions.range(..address).rev().take(NEIGHBOURS + 1).map(show).collect();
    let mut above: Vec<Value> =
        crossing.regions.range(address..).take(NEIGHBOURS + 1).map(show).collect();
    for side in [&mut below, &mut above] {
        if let Some(last) = side.get_mut(NEIGHBOURS) {
            *last = Value::Null;
        }
    }
    below.into_iter().rev().chain(above).collect()
}
