//! A file that takes its name only when it is whole, so that a failure leaves the old one as it was.

use anyhow::{Context, Result};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use tempfile::TempPath;

pub struct OutputFile {
    file: File,
    /// None for the likes of /dev/stdout, which can only be written in place.
    temporary: Option<TempPath>,
    path: PathBuf,
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<OutputFile> {
        OutputFile::open(path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn open(path: &Path) -> io::Result<OutputFile> {
        if path.starts_with("/dev") && !path.starts_with("/dev/shm")
            || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
        {
            return Ok(OutputFile {
                file: File::options().append(true).open(path)?,
                temporary: None,
                path: path.into(),
            });
        }
        let path = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        fs::metadata(folder)?;
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".ringside-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?
            .into_parts();
        Ok(OutputFile { file, temporary: Some(temporary), path })
    }

    pub fn keep(self) -> Result<()> {
        let kept = self.temporary.map_or(Ok(()), |temporary| temporary.persist(&self.path));
        kept.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
