//! Decides whether a check's program really ran to its end and was satisfied. A student's kernel can print
//! anything, so this goes only by what QEMU saw the CPU do in user mode. user/src/witness.rs is the other side.

use anyhow::{Result, ensure};
use boot::{Ending, Sighting, Watch, symbols::demangle_auto};
use goblin::elf::{Elf, header::ET_EXEC, program_header::PT_LOAD};
use std::{collections::BTreeSet, path::Path};

use running::watched::{Watched, witness};

pub const CONTRADICTION: &str = "the kernel reported success, but QEMU saw that";
const EXITS: [&str; 3] = ["exit", "_exit", "_Exit"];

/// The places to watch in one program.
pub struct Evidence<'a> {
    program: &'a [u8],
    elf: Elf<'a>,
    /// The student's files. A report that is made from one of them does not count.
    editable: &'a [String],
    witness: Option<u64>,
    /// For a program that has no witness: the C library's functions that end it.
    exits: Vec<u64>,
}

#[derive(Debug, PartialEq)]
pub enum Doubt {
    NeverRan,
    Failed,
    Unfinished,
    TooFewAssertions { seen: usize, wanted: usize },
    NoExit(u8),
    ChangedCode(u64),
}

impl<'a> Evidence<'a> {
    pub fn of(program: &'a [u8], editable: &'a [String]) -> Result<Evidence<'a>> {
        let elf = Elf::parse(program)?;
        ensure!(
            elf.header.e_type == ET_EXEC,
            "the compiler made a position-independent program, which the grader can't watch"
        );
        let (mut witness, mut exits) = (None, Vec::new());
        for symbol in elf.syms.iter().filter(|symbol| symbol.is_function()) {
            let name = elf.strtab.get_at(symbol.st_name).unwrap_or_default();
            if EXITS.contains(&name) {
                exits.push(symbol.st_value);
            } else if name.contains("watched")
                && demangle_auto(name.into(), None).ends_with("witness::watched")
            {
                witness = Some(symbol.st_value);
            }
        }
        Ok(Evidence { program, elf, editable, witness, exits })
    }

    pub fn arrivals(&self) -> Watch {
        Watch::Arrivals(match self.witness {
            Some(address) => vec![address],
            None => [&self.exits[..], &[self.elf.entry]].concat(),
        })
    }

    /// None for a program with no witness, which may well change its own code, or start another program.
    pub fn code(&self) -> Option<Watch> {
        let segment = self
            .elf
            .program_headers
            .iter()
            .find(|it| it.p_type == PT_LOAD && it.is_executable())?;
        self.witness.map(|_| Watch::Code(segment.p_vaddr..segment.p_vaddr + segment.p_filesz))
    }

    /// Did the CPU run any instruction that is not the one in the program's file?
    pub fn doubt_about_code(&self, run: &Watched) -> Option<Doubt> {
        let is_changed = |(address, bytes): &&(u64, Vec<u8>)| {
            self.bytes_at(*address, bytes.len()).is_some_and(|original| original != bytes)
        };
        run.code.iter().find(is_changed).map(|(address, _)| Doubt::ChangedCode(*address))
    }

    /// `assertions` is how many different ones the program makes on a correct kernel.
    pub fn doubt(&self, run: &Watched, assertions: usize) -> Option<Doubt> {
        if self.witness.is_none() {
            return self.doubt_without_witness(run);
        }
        let (seen, is_finished) =
            (self.assertions(run), self.places(run, witness::FINISHED, true) > 0);
        // A check may end by starting the program again with other arguments, once it has made its assertions.
        let has_handed_over = assertions > 0 && self.places(run, witness::FINISHED, false) > 0;
        if run.sightings.iter().any(|seen| seen.arguments[0] == witness::FAILED as u64) {
            Some(Doubt::Failed)
        } else if !is_finished && !has_handed_over {
            Some(Doubt::Unfinished)
        } else {
            (seen < assertions).then_some(Doubt::TooFewAssertions { seen, wanted: assertions })
        }
    }

    /// How many different ones held.
    pub fn assertions(&self, run: &Watched) -> usize {
        self.places(run, witness::PASSED, true)
    }

    /// How many lines of source reported `event`.
    fn places(&self, run: &Watched, event: usize, needs_same_arguments: bool) -> usize {
        let mut places: BTreeSet<(&str, u64)> = BTreeSet::new();
        for Sighting { arguments: [kind, file, line_and_length, arguments], .. } in &run.sightings {
            let has_same_arguments = [witness::NOT_NOTED as u64, run.arguments].contains(arguments);
            if *kind == event as u64 && (has_same_arguments || !needs_same_arguments) {
                let file = self.trusted_file(*file, *line_and_length as u32);
                places.extend(file.map(|file| (file, line_and_length >> 32)));
            }
        }
        places.len()
    }

    fn doubt_without_witness(&self, run: &Watched) -> Option<Doubt> {
        let has_exited_with = |status: u8| {
            let is_it = |seen: &Sighting| {
                self.exits.contains(&seen.pc) && seen.arguments[0] as u8 == status
            };
            run.sightings.iter().any(is_it)
        };
        match run.ending {
            Some(Ending::CannotExecute(_)) => None,
            _ if run.sightings.is_empty() => Some(Doubt::NeverRan),
            Some(Ending::Exited(status)) if !self.exits.is_empty() && !has_exited_with(status) => {
                Some(Doubt::NoExit(status))
            }
            _ => None,
        }
    }

    /// The name of a source file, read from the program's own constants, unless that file is the student's.
    fn trusted_file(&self, address: u64, length: u32) -> Option<&'a str> {
        let file = str::from_utf8(self.bytes_at(address, length as usize)?).ok()?;
        let is_students = self.editable.iter().any(|path| {
            path.starts_with("user/") && Path::new(path).file_name() == Path::new(file).file_name()
        });
        (file.ends_with(".rs") && !is_students).then_some(file)
    }

    /// As the program's file has them.
    fn bytes_at(&self, address: u64, length: usize) -> Option<&'a [u8]> {
        let mut segments = self.elf.program_headers.iter().filter(|it| it.p_type == PT_LOAD);
        let segment = segments.find(|it| it.vm_range().contains(&(address as usize)))?;
        let start = (address - segment.p_vaddr + segment.p_offset) as usize;
        self.program.get(start..)?.get(..length)
    }
}

impl Doubt {
    pub fn describe(&self) -> String {
        let seen = match self {
            Doubt::NeverRan => "the program never ran in user mode".into(),
            Doubt::Failed => "one of the program's assertions failed".into(),
            Doubt::Unfinished => "the program never reached its end".into(),
            Doubt::TooFewAssertions { seen, wanted } => {
                format!("the program made only {seen} of its {wanted} assertions")
            }
            Doubt::ChangedCode(address) => {
                format!("the program's code had been changed, at {address:#x}")
            }
            Doubt::NoExit(status) => format!("the program never called exit with {status}"),
        };
        format!("{CONTRADICTION} {seen}")
    }
}
