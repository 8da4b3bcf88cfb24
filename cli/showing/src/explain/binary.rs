//! One executable or library of the program's: its names, its lines, and how to find a function's caller.

use boot::symbols::gimli::{
    self, BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EndianSlice, LittleEndian,
    Register, RegisterRule, UnwindContext, UnwindSection,
};
use boot::symbols::{Place, Symbols};
use goblin::elf::{Elf, ProgramHeader, SectionHeader, program_header::PT_LOAD, sym::STT_OBJECT};
use std::{cmp::Reverse, collections::HashMap, collections::HashSet, ops::Range, rc::Rc};

use running::cpu::{Cpu, FrameRule};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Addresses here are those that it was linked at.
pub struct Binary {
    bytes: Vec<u8>,
    symbols: Symbols,
    segments: Vec<ProgramHeader>,
    eh_frame: Option<SectionHeader>,
    debug_frame: Option<SectionHeader>,
    /// In order of address.
    functions: Vec<Range<u64>>,
    variables: Vec<(Range<u64>, String)>,
    main: Option<u64>,
    places: HashMap<u64, Rc<[Place]>>,
    rules: HashMap<u64, Option<FrameRule>>,
}

impl Binary {
    pub fn new(bytes: Vec<u8>) -> Option<Binary> {
        let elf = Elf::parse(&bytes).ok()?;
        let section = |name: &str| {
            elf.section_headers
                .iter()
                .find(|it| elf.shdr_strtab.get_at(it.sh_name) == Some(name))
                .cloned()
        };
        let (eh_frame, debug_frame) = (section(".eh_frame"), section(".debug_frame"));
        let extent = |symbol: &goblin::elf::Sym| {
            symbol.st_value..symbol.st_value.saturating_add(symbol.st_size)
        };
        let mut functions: Vec<Range<u64>> = elf
            .syms
            .iter()
            .filter(|symbol| symbol.is_function())
            .map(|symbol| extent(&symbol))
            .collect();
        functions.sort_by_key(|function| (function.start, Reverse(function.end)));
        functions.dedup_by_key(|function| function.start);
        // One that was written in assembly may not say where it ends.
        for index in 1..functions.len() {
            if functions[index - 1].is_empty() {
                functions[index - 1].end = functions[index].start;
            }
        }
        let variables = elf.syms.iter().filter(|symbol| symbol.st_type() == STT_OBJECT);
        let variables = variables
            .filter_map(|symbol| Some((extent(&symbol), elf.strtab.get_at(symbol.st_name)?.into())))
            .collect();
        let is_main = |name: &str| name == "main";
        let main =
            elf.syms.iter().find(|symbol| elf.strtab.get_at(symbol.st_name).is_some_and(is_main));
        let (symbols, segments, (places, rules)) =
            (Symbols::new(&bytes)?, elf.program_headers, Default::default());
        Some(Binary {
            bytes,
            symbols,
            segments,
            eh_frame,
            debug_frame,
            functions,
            variables,
            main: main.map(|symbol| symbol.st_value),
            places,
            rules,
        })
    }

    /// Of the byte at this offset in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let holds_it = |segment: &&ProgramHeader| {
            segment.p_type == PT_LOAD && segment.file_range().contains(&(offset as usize))
        };
        self.segments
            .iter()
            .find(holds_it)
            .map(|segment| (offset - segment.p_offset).wrapping_add(segment.p_vaddr))
    }

    pub fn places(&mut self, address: u64) -> Rc<[Place]> {
        self.places.entry(address).or_insert_with(|| self.symbols.places(address).into()).clone()
    }

    pub fn main(&self) -> Option<u64> {
        self.main
    }

    /// Its name and its size.
    pub fn variable(&self, address: u64) -> Option<(&str, u64, u64)> {
        let (extent, name) = self.variables.iter().find(|(extent, _)| extent.contains(&address))?;
        Some((name, address - extent.start, extent.end - extent.start))
    }

    /// The function that the call before this address goes to, which may have jumped on to another.
    pub fn callee(&mut self, cpu: &Cpu, return_address: u64) -> Option<String> {
        let bytes = *self.code(return_address.checked_sub(5)?..return_address)?.first_chunk()?;
        let target = return_address.wrapping_add_signed((cpu.frames.call_distance)(bytes)?);
        self.functions.binary_search_by_key(&target, |function| function.start).ok()?;
        Some(self.places(target).last()?.function.clone())
    }

    pub fn rule(&mut self, cpu: &Cpu, address: u64) -> Option<FrameRule> {
        if !self.rules.contains_key(&address) {
            let rule =
                self.rule_from_notes(cpu, address).or_else(|| self.rule_from_code(cpu, address));
            self.rules.insert(address, rule);
        }
        self.rules[&address]
    }

    fn rule_from_notes(&self, cpu: &Cpu, address: u64) -> Option<FrameRule> {
        let ((eh_frame, debug_frame, bases), mut context) = (self.notes(), UnwindContext::new());
        if let Ok(row) = eh_frame.unwind_info_for_address(
            &bases,
            &mut context,
            address,
            EhFrame::cie_from_offset,
        ) {
            return from_row(cpu, row);
        }
        from_row(
            cpu,
            debug_frame
                .unwind_info_for_address(&bases, &mut context, address, DebugFrame::cie_from_offset)
                .ok()?,
        )
    }

    /// musl is built with no such notes.
    fn rule_from_code(&self, cpu: &Cpu, address: u64) -> Option<FrameRule> {
        let function = self.functions.iter().rfind(|function| function.contains(&address))?;
        let rules = (cpu.frames.from_code)(self.code(function.clone())?);
        rules.range(..=(address - function.start) as usize).next_back().map(|(_, rule)| *rule)
    }

    /// Each with its code.
    pub fn functions_without_notes(&self) -> Vec<(u64, &[u8])> {
        let (eh_frame, debug_frame, bases) = self.notes();
        let noted = &starts_in(&eh_frame, &bases) | &starts_in(&debug_frame, &bases);
        let wanted = self.functions.iter().filter(|function| !noted.contains(&function.start));
        wanted.filter_map(|function| Some((function.start, self.code(function.clone())?))).collect()
    }

    fn notes(&self) -> (EhFrame<Bytes<'_>>, DebugFrame<Bytes<'_>>, BaseAddresses) {
        let mut debug_frame = DebugFrame::new(self.section(&self.debug_frame), LittleEndian);
        debug_frame.set_address_size(8);
        let bases = BaseAddresses::default()
            .set_eh_frame(self.eh_frame.as_ref().map_or(0, |section| section.sh_addr));
        (EhFrame::new(self.section(&self.eh_frame), LittleEndian), debug_frame, bases)
    }

    fn section(&self, section: &Option<SectionHeader>) -> &[u8] {
        section
            .as_ref()
            .and_then(|section| self.bytes.get(section.file_range()?))
            .unwrap_or_default()
    }

    fn code(&self, range: Range<u64>) -> Option<&[u8]> {
        let segment = self.segments.iter().find(|segment| {
            segment.p_type == PT_LOAD && segment.vm_range().contains(&(range.start as usize))
        })?;
        self.bytes
            .get(segment.file_range())?
            .get((range.start - segment.p_vaddr) as usize..(range.end - segment.p_vaddr) as usize)
    }
}

/// Of the functions that a section has notes on.
fn starts_in<'a, Section: UnwindSection<Bytes<'a>>>(
    section: &Section,
    bases: &BaseAddresses,
) -> HashSet<u64> {
    let (mut entries, mut starts) = (section.entries(bases), HashSet::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(entry) = entry {
            starts.extend(
                entry.parse(Section::cie_from_offset).ok().map(|entry| entry.initial_address()),
            );
        }
    }
    starts
}

fn from_row(cpu: &Cpu, row: &gimli::UnwindTableRow<usize>) -> Option<FrameRule> {
    let [stack_pointer, frame_pointer, return_address] = cpu.frames.numbers.map(Register);
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
    let saved = |register: Register| match row.register(register) {
        Some(RegisterRule::Offset(offset)) => Some(offset),
        _ => None,
    };
    let rule = FrameRule {
        is_from_frame_pointer: register == frame_pointer,
        size: offset,
        return_at: saved(return_address),
        frame_pointer_at: saved(frame_pointer),
    };
    (register == frame_pointer || register == stack_pointer).then_some(rule)
}
