//! Names for the addresses in an ELF file.

use addr2line::Loader;
use std::{fmt, io::Write};

pub use addr2line::{demangle_auto, gimli};

pub struct Symbols(Loader);

#[derive(Clone, Debug)]
pub struct Place {
    pub function: String,
    /// The file and the line, where there is debug information.
    pub line: Option<(String, u32)>,
}

impl Symbols {
    pub fn new(elf: &[u8]) -> Option<Symbols> {
        // The loader maps the file, so it may be deleted afterwards.
        let mut file = tempfile::NamedTempFile::new().ok()?;
        file.write_all(elf).ok()?;
        Loader::new(file.path()).ok().map(Symbols)
    }

    /// Innermost first: one address can be several functions deep, since the compiler inlines them.
    pub fn places(&self, address: u64) -> Vec<Place> {
        let mut places = Vec::new();
        if let Ok(mut frames) = self.0.find_frames(address) {
            while let Ok(Some(frame)) = frames.next() {
                let line =
                    frame.location.and_then(|place| Some((shorten(place.file?), place.line?)));
                let name = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
                let function = name.map(without_type_arguments);
                places.extend(function.map(|function| Place { function, line }));
            }
        }
        // Rust's own library would only bury the lines that the reader wrote.
        places.retain(|place| {
            !place.line.as_ref().is_some_and(|(file, _)| file.contains("/library/"))
        });
        if places.is_empty() {
            let name =
                self.0.find_symbol(address).map(|name| addr2line::demangle_auto(name.into(), None));
            // An assembler records lines, but not functions.
            let place = self.0.find_location(address).ok().flatten();
            let line = place.and_then(|place| Some((shorten(place.file?), place.line?)));
            let line = line.filter(|(file, _)| !file.ends_with(".rs"));
            places.extend(name.map(|name| Place { function: name.into_owned(), line }));
        }
        places
    }
}

/// They can be many times as long as the name.
fn without_type_arguments(mut name: String) -> String {
    name.truncate(name.find('<').filter(|at| *at > 0 && name.ends_with('>')).unwrap_or(name.len()));
    name
}

/// Our own files are named from the top of the project, wherever it was built, and a library's from its folder.
fn shorten(file: &str) -> String {
    if let Some((_, in_registry)) = file.split_once("/registry/src/") {
        return in_registry.split_once('/').map_or(file, |(_, rest)| rest).into();
    }
    let start = ["/kernel/src/", "/arch/src/", "/user/src/", "/abi/src/"]
        .iter()
        .find_map(|folder| file.rfind(folder));
    start.map_or(file, |start| &file[start + 1..]).into()
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.line {
            Some((file, line)) => write!(f, "{} ({file}:{line})", self.function),
            None => f.write_str(&self.function),
        }
    }
}
