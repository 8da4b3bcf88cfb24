//! `--html`: one page that holds its own data, style and script.
//!
//! Crossings are written in batches as they come. What the timeline needs of each is plain JSON; the
//! rest is compressed, and the script unpacks a batch when one of its crossings is chosen.

mod details;
mod row;

use abi::errno::Errno;
use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::io::{BufWriter, Write};
use std::{mem, path::Path};

use crate::explain::Explainer;
use crate::source;
use row::Row;
use running::crossing::{Crossing, Kernel};
use running::output_file::OutputFile;
use running::target::Target;

const BATCH: usize = 256;
/// So many crossings of a run have their steps. After that, only the first few of each kind do.
const ALL_DETAILED: usize = 2000;
const DETAILED_OF_A_KIND: usize = 10;
/// Past so many, a run keeps only its last few.
const MOST_ROWS: usize = 200_000;
const LAST_ROWS: usize = 1000;

const SCRIPTS: [&str; 8] = [
    include_str!("data.js"),
    include_str!("view.js"),
    include_str!("timeline.js"),
    include_str!("list.js"),
    include_str!("details.js"),
    include_str!("lesson.js"),
    include_str!("state.js"),
    include_str!("main.js"),
];

pub struct Page {
    file: BufWriter<OutputFile>,
    target: Target,
    /// The files that steps point to.
    sources: BTreeSet<String>,
    batch: Vec<Row>,
    /// One for each row, or null.
    details: Vec<Value>,
    run: Run,
}

#[derive(Default)]
struct Run {
    rows: usize,
    listed: usize,
    /// By a name, whether it failed, and whether it was routine.
    kinds: HashMap<(String, bool, bool), usize>,
    last: VecDeque<(Crossing, bool)>,
    /// How many were left out, and between which times.
    gap: Option<(usize, u64, u64)>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Prose,
    /// Values from a run.
    Values,
    /// What a terminal would show of a run.
    Transcript,
    /// How a run went wrong.
    Trouble,
    Output,
}

impl Page {
    pub fn create(path: &Path, target: &Target) -> Result<Page> {
        let mut file = BufWriter::new(OutputFile::create(path)?);
        file.write_all(
            include_str!("page.html").replace("/* style */", include_str!("page.css")).as_bytes(),
        )?;
        Ok(Page {
            target: target.clone(),
            file,
            sources: BTreeSet::new(),
            batch: Vec::new(),
            details: Vec::new(),
            run: Run::default(),
        })
    }

    /// What follows belongs to it. A page with just one program has one, with no name.
    pub fn begin_lesson(&mut self, name: &str, title: &str) -> Result<()> {
        self.data(&json!({"kind": "lesson", "name": name, "title": title}))
    }

    pub fn add_text(&mut self, form: Form, text: &str) -> Result<()> {
        self.data(&json!({"kind": "text", "form": form, "text": text}))
    }

    /// Each run has a timeline of its own, since two have the same thread ids.
    pub fn begin_run(&mut self, command: &str, cpu: &running::cpu::Cpu) -> Result<()> {
        self.run = Run::default();
        self.data(&json!({"kind": "run", "title": command, "modes": [cpu.words.user_mode, cpu.words.kernel_mode]}))
    }

    /// The run opens on this crossing.
    pub fn open_on(&mut self, crossing: &Crossing) -> Result<()> {
        self.data(&json!({"kind": "focus", "tid": crossing.tid, "start": crossing.start}))
    }

    pub fn add(
        &mut self,
        explainer: &mut Explainer,
        kernel: &Kernel,
        crossing: Crossing,
        is_listed: bool,
    ) -> Result<()> {
        if self.run.rows < MOST_ROWS {
            return self.add_row(explainer, kernel, &crossing, is_listed);
        }
        self.run.last.push_back((crossing, is_listed));
        if self.run.last.len() > LAST_ROWS
            && let Some((dropped, _)) = self.run.last.pop_front()
        {
            let (count, from, _) = self.run.gap.unwrap_or((0, u64::MAX, 0));
            self.run.gap = Some((count + 1, from.min(dropped.start), dropped.end()));
        }
        Ok(())
    }

    pub fn end_run(&mut self, explainer: &mut Explainer, kernel: &Kernel) -> Result<()> {
        self.run.kinds.clear();
        for (crossing, is_listed) in mem::take(&mut self.run.last) {
            self.add_row(explainer, kernel, &crossing, is_listed)?;
        }
        self.end_batch()?;
        self.run.gap.map_or(Ok(()), |(count, from, to)| {
            self.data(&json!({"kind": "gap", "count": count, "from": from, "to": to}))
        })
    }

    fn add_row(
        &mut self,
        explainer: &mut Explainer,
        kernel: &Kernel,
        crossing: &Crossing,
        is_listed: bool,
    ) -> Result<()> {
        let row = Row::new(kernel, crossing, explainer.style, is_listed);
        self.run.rows += 1;
        self.run.listed += is_listed as usize;
        let is_detailed =
            is_listed && (self.run.listed <= ALL_DETAILED || self.is_rare(&row, crossing));
        self.details.push(if is_detailed {
            details::of(explainer, kernel, crossing, &mut self.sources)
        } else {
            Value::Null
        });
        self.batch.push(row);
        if self.batch.len() == BATCH { self.end_batch() } else { Ok(()) }
    }

    fn is_rare(&mut self, row: &Row, crossing: &Crossing) -> bool {
        let has_failed =
            crossing.result().is_none_or(|result| Errno::from_register(result).is_some());
        let count =
            self.run.kinds.entry((row.4.clone(), has_failed, crossing.is_routine())).or_default();
        *count += 1;
        *count <= DETAILED_OF_A_KIND || crossing.fatal_signal().is_some()
    }

    fn end_batch(&mut self) -> Result<()> {
        #[derive(Serialize)]
        struct Batch {
            kind: &'static str,
            rows: Vec<Row>,
            detailed: Vec<usize>,
            details: String,
        }
        let (rows, details) = (mem::take(&mut self.batch), mem::take(&mut self.details));
        let detailed: Vec<usize> =
            (0..details.len()).filter(|index| !details[*index].is_null()).collect();
        let mut packed = Vec::new();
        if !detailed.is_empty() {
            let mut packer = GzEncoder::new(&mut packed, Compression::new(3));
            packer.write_all(&serde_json::to_vec(&details)?)?;
            packer.finish()?;
        }
        self.data(&Batch { kind: "batch", rows, detailed, details: BASE64_STANDARD.encode(packed) })
    }

    /// With no `<` in it, nothing that a program wrote can end the element or start another.
    fn data(&mut self, value: &impl Serialize) -> Result<()> {
        let text = serde_json::to_string(value)?.replace('<', "\\u003c");
        Ok(writeln!(self.file, "<script type=\"application/json\">{text}</script>")?)
    }

    pub fn finish(mut self) -> Result<()> {
        let files: BTreeMap<&str, _> = self
            .sources
            .iter()
            .map(|name| (source::short_name(name), source::text(self.target.sources(), name)))
            .collect();
        self.data(&json!({"kind": "sources", "files": files}))?;
        write!(
            self.file,
            "<script>\n\"use strict\";\n{}</script>\n</body>\n</html>\n",
            SCRIPTS.concat()
        )?;
        self.file.into_inner().map_err(|error| error.into_error())?.keep()
    }
}
