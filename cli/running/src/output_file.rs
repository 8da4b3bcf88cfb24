//! A file that takes its name only when it is whole, so that a failure leaves the old one as it was.

use anyhow::{Context, Result, ensure};
use boot::TempFolder;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{self, Path, PathBuf};

pub struct OutputFile {
    /// It has no name yet, so nothing is left of it if we are killed.
    file: File,
    is_in_place: bool,
    path: PathBuf,
}

/// Such as /dev/stdout, which can only be written in place.
pub fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<OutputFile> {
        OutputFile::open(path).with_context(|| format!("cannot write {}", path.display()))
    }

    /// For a name that is easy to get wrong. A file that is there must have `sign` in it, as ours would.
    pub fn create_over(path: &Path, sign: &str, kind: &str) -> Result<OutputFile> {
        let mut start = Vec::new();
        if !is_stream(path)
            && let Ok(old) = File::open(path)
        {
            old.take(4096).read_to_end(&mut start)?;
        }
        ensure!(
            start.is_empty() || String::from_utf8_lossy(&start).contains(sign),
            "{} exists and is not {kind}, so it will not be overwritten",
            path.display()
        );
        OutputFile::create(path)
    }

    fn open(path: &Path) -> io::Result<OutputFile> {
        if is_stream(path) {
            let file = File::options().append(true).open(path)?;
            return Ok(OutputFile { file, is_in_place: true, path: path.into() });
        }
        let path = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
        let file = tempfile::tempfile_in(path.parent().unwrap_or(&path))?;
        Ok(OutputFile { file, is_in_place: false, path })
    }

    pub fn keep(mut self) -> Result<()> {
        let kept = if self.is_in_place { Ok(()) } else { self.give_name() };
        kept.with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn give_name(&mut self) -> io::Result<()> {
        let folder = TempFolder::hidden_in(self.path.parent().unwrap_or(&self.path))?;
        let whole = folder.path().join("whole");
        self.file.rewind()?;
        io::copy(&mut self.file, &mut File::create_new(&whole)?)?;
        // A private file stays private.
        if let Ok(old) = fs::metadata(&self.path) {
            fs::set_permissions(&whole, old.permissions())?;
        }
        fs::rename(whole, &self.path)
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", self.path.display()))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
