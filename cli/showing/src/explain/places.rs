//! Says where an address of the program is: in which function and line, called from where, or in which mapping.

use abi::trace::{Entry, Region};
use boot::{Files, Job, symbols::Place, symbols::demangle_auto};
use std::collections::HashMap;
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use super::binary::Binary;
use crate::{source, strace::quote};
use running::cpu;
use running::crossing::{Crossing, Regions, region_at};
use running::target::Target;

const MOST_FRAMES: usize = 64;

pub struct Places {
    files: Files,
    /// For the source of its kernel and its lessons.
    pub target: Target,
    /// By path in the guest.
    binaries: HashMap<Vec<u8>, Option<Binary>>,
    /// By a source file's name.
    is_own: HashMap<String, bool>,
}

/// The innermost line that the user wrote, on the way to where a thread is.
pub struct OwnLine {
    pub place: Place,
    /// An address in that line's code.
    pub pc: u64,
    /// The library's functions below it, with the one that it called last.
    pub below: Vec<String>,
}

/// Who wrote an instruction.
#[derive(Clone, Copy)]
pub enum Author {
    /// With its line, if the source is there.
    User {
        line: Option<u32>,
    },
    Library,
}

impl Places {
    pub fn new(job: &Job, target: &Target) -> Places {
        Places {
            files: job.files.clone(),
            target: target.clone(),
            binaries: HashMap::new(),
            is_own: HashMap::new(),
        }
    }

    /// Such as "`syscall` at 0x401000, in write, called from main (hello.c:3)".
    pub fn instruction(&mut self, crossing: &Crossing, address: u64) -> String {
        let place = if (crossing.machine().is_past)(&crossing.entry) {
            let function = self.function(&crossing.regions, address.wrapping_sub(1));
            format!("the instruction just before {address:#x}{function}")
        } else {
            self.code_at(crossing, address)
        };
        place + &self.called_from(crossing)
    }

    /// Such as "`syscall` at 0x401000, in write".
    pub fn code_at(&mut self, crossing: &Crossing, address: u64) -> String {
        let what = (crossing.machine().disassemble)(&crossing.entry, address)
            .map_or("the instruction".into(), |instruction| format!("`{instruction}`"));
        format!("{what} at {address:#x}{}", self.function(&crossing.regions, address))
    }

    /// Empty, or such as ", in main (hello.c:3)".
    pub fn function(&mut self, regions: &Regions, address: u64) -> String {
        let Some(region) = region_at(regions, address) else { return String::new() };
        let place = self
            .locate(regions, address)
            .and_then(|(binary, address)| binary.places(address).first().map(shown));
        format!(", in {}", place.unwrap_or_else(|| label(region)))
    }

    /// The one that any others there were inlined into.
    pub fn outermost_function(&mut self, regions: &Regions, address: u64) -> Option<String> {
        let (binary, address) = self.locate(regions, address)?;
        Some(binary.places(address).last()?.function.rsplit("::").next()?.into())
    }

    /// Empty unless the crossing began in a library.
    pub fn called_from(&mut self, crossing: &Crossing) -> String {
        let own = self.own_line(&crossing.regions, &crossing.entry, crossing.stack());
        own.filter(|own| !own.below.is_empty())
            .map_or(String::new(), |own| format!(", called from {}", shown(&own.place)))
    }

    /// Goes up through the callers, as a debugger's backtrace does.
    pub fn own_line(&mut self, regions: &Regions, entry: &Entry, stack: &[u8]) -> Option<OwnLine> {
        let cpu = cpu::of(entry);
        let word = |address: u64| {
            Some(u64::from_le_bytes(
                *stack.get(address.checked_sub(entry.sp)? as usize..)?.first_chunk()?,
            ))
        };
        let (mut frame_pointer, mut link) = (cpu.frames.registers)(entry);
        let (mut next, mut sp, mut below) = (entry.pc, entry.sp, Vec::new());
        let is_past = matches!(entry.cause, abi::trace::Cause::Call { .. }) || (cpu.is_past)(entry);
        for depth in 0..MOST_FRAMES {
            // A return address is that of the instruction after the call, which may be on another line.
            let pc = next.wrapping_sub((depth > 0 || is_past) as u64);
            let (places, rule, callee) = match self.locate(regions, pc) {
                Some((binary, linked)) => (
                    binary.places(linked),
                    binary.rule(cpu, linked),
                    binary.callee(cpu, linked + 1).filter(|_| depth > 0),
                ),
                None => ([].into(), None, None),
            };
            below.extend(
                callee
                    .map(|name| name.replace(char::is_control, "?"))
                    .filter(|name| below.last() != Some(name)),
            );
            for place in places.iter() {
                if self.is_own(place) {
                    return Some(OwnLine { place: place.clone(), pc, below });
                }
                below.push(place.function.replace(char::is_control, "?"));
            }
            below.extend(places.is_empty().then(|| "?".into()));
            // After a call through a bad pointer, nothing has happened but the call.
            let rule = rule.or((depth == 0).then_some(cpu.frames.on_entry))?;
            sp = if rule.is_from_frame_pointer { frame_pointer } else { sp }
                .wrapping_add_signed(rule.size);
            next = rule
                .return_at
                .map_or(link.take(), |offset| word(sp.wrapping_add_signed(offset)))?;
            frame_pointer = rule
                .frame_pointer_at
                .map_or(Some(frame_pointer), |offset| word(sp.wrapping_add_signed(offset)))?;
            link = None;
        }
        None
    }

    /// The text of a place's line, fit to print.
    pub fn line_at(&self, place: &Place) -> Option<String> {
        let (file, number) = place.line.as_ref()?;
        let text = source::text(self.target.sources(), file)?;
        Some(
            text.lines()
                .nth((*number as usize).checked_sub(1)?)?
                .trim()
                .replace(char::is_control, " "),
        )
    }

    fn is_own(&mut self, place: &Place) -> bool {
        place.line.as_ref().is_some_and(|(file, _)| {
            *self.is_own.entry(file.clone()).or_insert_with(|| source::is_users(file))
        })
    }

    /// The innermost line that the user wrote, of those that were inlined at this address.
    pub fn own_place(&mut self, regions: &Regions, address: u64) -> Option<Place> {
        let (binary, linked) = self.locate(regions, address)?;
        binary.places(linked).iter().find(|place| self.is_own(place)).cloned()
    }

    /// For a program that came without its source, this can only go by the names of files and functions.
    pub fn author(&mut self, regions: &Regions, address: u64) -> Author {
        const LIBRARY_NAMES: [&str; 9] =
            ["_", "pthread_", "start", "sem_", "std::", "core::", "alloc::", "<", "runtime."];
        if let Some(place) = self.own_place(regions, address) {
            return Author::User { line: place.line.map(|(_, number)| number) };
        }
        let is_shared_library =
            region_at(regions, address).is_none_or(|region| label(region).contains(".so"));
        let Some((binary, linked)) = self.locate(regions, address).filter(|_| !is_shared_library)
        else {
            return Author::Library;
        };
        let function =
            binary.places(linked).last().map(|place| place.function.clone()).unwrap_or_default();
        let main = binary.main().map(|main| binary.places(main));
        let has_source = main.is_some_and(|places| places.iter().any(|place| self.is_own(place)));
        if has_source || LIBRARY_NAMES.iter().any(|start| function.starts_with(start)) {
            return Author::Library;
        }
        Author::User { line: None }
    }

    /// The name of a global variable in the file whose code is at `pc`, the offset in it, and its size.
    pub fn variable(
        &mut self,
        regions: &Regions,
        pc: u64,
        address: u64,
    ) -> Option<(String, u64, u64)> {
        let (binary, linked_pc) = self.locate(regions, pc)?;
        let (name, offset, size) =
            binary.variable(address.wrapping_sub(pc).wrapping_add(linked_pc))?;
        Some((demangle_auto(name.into(), None).replace(char::is_control, "?"), offset, size))
    }

    fn locate(&mut self, regions: &Regions, address: u64) -> Option<(&mut Binary, u64)> {
        let region = region_at(regions, address)?;
        let load = || {
            Binary::new(self.files.read(Path::new(OsStr::from_bytes(&region.label)))?.into_owned())
        };
        let binary = self.binaries.entry(region.label.clone()).or_insert_with(load).as_mut()?;
        let linked = binary.address_of(region.file_offset + (address - region.range.start))?;
        Some((binary, linked))
    }
}

/// Such as "in read, called from main (pipe.c:9)".
pub fn whereabouts(own: &OwnLine) -> String {
    let called = own
        .below
        .last()
        .map_or(String::new(), |name| format!("{}, called from ", public_name(name)));
    format!("in {called}{}", shown(&own.place))
}

/// A C library has its own names for what a program calls, such as _IO_printf.
fn public_name(name: &str) -> &str {
    let Some(inner) = name.strip_prefix('_') else { return name };
    let prefixes = ["GI_", "IO_", "libc_", "new_"];
    let bare = prefixes.iter().fold(inner.trim_start_matches('_'), |rest, prefix| {
        rest.trim_start_matches(prefix).trim_start_matches('_')
    });
    bare.trim_end_matches("64")
}

/// Its names are the program's to choose.
pub fn shown(place: &Place) -> String {
    let line = place.line.as_ref().map(|(file, line)| (source::short_name(file).into(), *line));
    Place { function: place.function.clone(), line }.to_string().replace(char::is_control, "?")
}

pub fn label(region: &Region) -> String {
    if region.label.is_empty() {
        "anonymous memory".into()
    } else {
        quote(&region.label).trim_matches('"').into()
    }
}

pub fn mapping(region: &Region) -> String {
    let rights = String::from_utf8_lossy(&region.rights[..3]);
    format!(
        "the mapping {:#x}-{:#x} ({rights}, {})",
        region.range.start,
        region.range.end,
        label(region)
    )
}
