//! A description of one run.

use abi::{Arch, archive::Launch, schedule::Scheduling, trace::Level};
use anyhow::{Context, Result, anyhow, ensure};
use goblin::elf::{Elf, program_header::PT_LOAD};
use std::borrow::Cow;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::{Files, Image, Publish, Save, TempFolder, Watch, private_folder};

/// Everything about one run.
#[derive(Clone)]
pub struct Job {
    /// The kernel's ELF file.
    pub kernel: Cow<'static, [u8]>,
    pub files: Files,
    pub launch: Launch,
    pub scheduling: Scheduling,
    pub saves: Vec<Save>,
    pub published: Vec<Publish>,
    /// /dev/vda.
    pub disk: Option<PathBuf>,
    /// What `Launch::mount` is about.
    pub image: Option<Image>,
    pub memory_mib: u64,
    pub timeout: Option<Duration>,
    pub icount: bool,
    pub kvm: bool,
    pub show_kernel_log: bool,
    /// The machine waits, before its first instruction, for gdb to connect here.
    pub gdb_socket: Option<PathBuf>,
    /// With `icount`: stop a guest that runs longer than this, or that halts for good.
    pub instruction_limit: Option<u64>,
    /// Have QEMU log every exception, so that a triple fault can be told as a chain.
    pub log_exceptions: bool,
    /// QEMU has one log, so `log_exceptions` takes the place of this.
    pub watch: Option<Watch>,
}

impl Job {
    pub fn arch(&self) -> Arch {
        self.files.arch
    }

    pub(crate) fn has_disk(&self) -> bool {
        self.disk.is_some() || self.image.is_some()
    }

    /// Is there a trace for someone to read?
    pub(crate) fn is_traced(&self) -> bool {
        self.launch.trace.level >= Level::Counts
    }

    /// A new folder with the two files that a machine boots from: `kernel` and `archive`.
    pub fn write_out(&self) -> Result<TempFolder> {
        let mut launch = self.launch.clone();
        launch.saves =
            self.saves.iter().map(|save| save.guest.as_os_str().as_bytes().to_vec()).collect();
        launch.has_root = !self.files.root.is_none();
        launch.published = self.published.iter().map(|port| port.guest).collect();
        launch.date = SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos() as u64;
        getrandom::fill(&mut launch.random_seed)
            .map_err(|error| anyhow!("no random seed: {error}"))?;

        let folder = private_folder()?;
        let kernel = match self.arch() {
            Arch::X86_64 => Cow::from(&*self.kernel),
            Arch::Arm64 => as_in_memory(&self.kernel)?.into(),
        };
        fs::write(folder.path().join("kernel"), kernel).context("cannot write a temporary file")?;
        let mut archive = File::create(folder.path().join("archive"))?;
        self.files.write_archive(launch, self.scheduling.clone(), &mut archive)?;

        Ok(folder)
    }
}

/// QEMU gives an ARM kernel a device tree and an archive only if it is laid out so, as Linux's is.
fn as_in_memory(elf: &[u8]) -> Result<Vec<u8>> {
    let (mut image, mut segments) = (Vec::new(), Elf::parse(elf)?.program_headers);
    segments.retain(|segment| segment.p_type == PT_LOAD);
    for segment in &segments {
        let offset = segment.p_vaddr.wrapping_sub(segments[0].p_vaddr);
        ensure!(offset < 1 << 30, "the kernel's segments are far apart");
        image.resize(offset as usize, 0);
        image.extend(elf.get(segment.file_range()).context("the kernel is cut short")?);
    }
    Ok(image)
}

pub const MIN_MEMORY_MIB: u64 = 32;
/// A PC's devices start just above this.
pub const MAX_MEMORY_MIB: u64 = 3072;
