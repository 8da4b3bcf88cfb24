//! `--json`: the Trace Event format, which Perfetto opens. Each crossing is a slice of its thread.

use anyhow::Result;
use serde_json::json;
use std::collections::HashSet;
use std::io::{BufWriter, Write};

use running::crossing::{Crossing, Kernel, Way};
use running::output_file::OutputFile;
use showing::strace::{Style, headline, other_ways};

pub struct Perfetto {
    file: BufWriter<OutputFile>,
    named: HashSet<i32>,
}

impl Perfetto {
    pub fn new(file: OutputFile) -> Result<Perfetto> {
        let mut file = BufWriter::new(file);
        let first = json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "ringside: time in the kernel"}});
        write!(file, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{first}")?;
        Ok(Perfetto { file, named: HashSet::new() })
    }

    pub fn add(&mut self, kernel: &Kernel, crossing: &Crossing, style: Style) -> Result<()> {
        let tid = crossing.tid;
        if self.named.insert(tid) {
            write!(
                self.file,
                ",\n{}",
                json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": tid, "args": {"name": other_ways::thread_name(tid)}})
            )?;
        }
        let category = match crossing.way() {
            Way::SystemCall => "syscall",
            Way::Exception => "fault",
            Way::Interrupt => "irq",
        };
        let (name, line) = headline(kernel, crossing, style);
        let (start, length) = (
            crossing.start as f64 / 1e3,
            crossing.end().saturating_sub(crossing.start) as f64 / 1e3,
        );
        let event = json!({"ph": "X", "name": name, "cat": category, "pid": 1, "tid": tid, "ts": start, "dur": length, "args": {"line": line}});
        Ok(write!(self.file, ",\n{event}")?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.file.write_all(b"\n]}\n")?;
        self.file.into_inner().map_err(|error| error.into_error())?.keep()
    }
}
