//! One check: boot the student's kernel with fresh programs, and hold what QEMU saw against what is expected.

use abi::Arch;
use anyhow::{Context, Result, bail};
use boot::standalone::{Kernel, Machine, Options};
use goblin::elf::{Elf, program_header::PT_LOAD};
use std::{fs, path::Path, time::Duration};

use super::fact::{Expectation, Fact};
use super::run::{Program, QUARTER, Run};
use crate::lab::compiler::{BuildFailure, MissingTool};
use crate::lab::complaints::labelled;
use crate::lab::{definition::Check, project::Lab, workshop::Workshop};
use running::data_file::{self, Tree};
use running::own_kernel::ramdisk;
use running::program::compile;

/// Of instructions. It is more than the other labs allow, since a student's kernel is not optimised.
const USUAL_MILLIONS: u32 = 400;
const LONGEST_RUN: Duration = Duration::from_secs(300);

pub struct Checker {
    kernel: Kernel,
    /// The address of some of the kernel's writable data.
    kernel_data: u64,
    /// The lab's programs.
    folder: tempfile::TempDir,
}

/// Different in each run, so that no answer can be learned by heart.
struct Numbers {
    a: u64,
    b: u64,
    status: u64,
    unmapped: u64,
}

impl Checker {
    pub fn new(lab: &Lab, files: &Tree, workshop: &Workshop) -> Result<Checker> {
        let build = workshop.build(&lab.project_around(files)?, &Tree::new())?;
        let segments = Elf::parse(&build.kernel).map_or(Vec::new(), |elf| elf.program_headers);
        let data = segments.iter().rfind(|segment| segment.is_write() && segment.p_type == PT_LOAD);
        let mut kernel = Kernel::from_bytes(build.kernel).map_err(BuildFailure::no_kernel)?;
        let executable = kernel.executable.as_mut().context("it is an ELF file")?;
        executable.source_folder = build.root;
        let kernel_data =
            data.map_or(executable.entry, |it| it.p_vaddr.wrapping_add(executable.offset));

        // An instructor's own programs lie beside checks.toml.
        let (folder, mut programs) = (tempfile::tempdir()?, data_file::below(&lab.files, "files/"));
        programs.extend(lab.files.clone().into_iter().filter(|(path, _)| !path.contains('/')));
        programs.extend(
            lab.files
                .get("files/programs/common.inc")
                .map(|text| ("common.inc".into(), text.clone())),
        );
        data_file::write_tree(folder.path(), &programs)?;
        Ok(Checker { kernel, kernel_data, folder })
    }

    /// Returns the problem, if there is one.
    pub fn check(&self, check: &Check) -> Result<Option<String>> {
        let numbers = Numbers {
            a: fastrand::u64(10_000..40_000),
            b: fastrand::u64(10_000..40_000),
            status: fastrand::u64(130..250),
            unmapped: fastrand::u64(0x1000_0000..0x7000_0000) << 16,
        };
        let names = check.run.split_whitespace();
        let programs = (0..).zip(names).map(|(index, name)| self.build(name, index, &numbers));
        let programs = programs.collect::<Result<Vec<Program>>>()?;
        let mut ramdisk =
            ramdisk::archive(programs.iter().map(|it| (it.name.as_str(), &it.code[..])))?;
        ramdisk.resize(ramdisk.len() + 512 * fastrand::usize(200..2000), 0);
        let expected = Expectation::all_of(check, &|text| numbers.fill(text, ramdisk.len()))?;

        let options = |stop_at: Option<u64>| Options {
            ramdisk: ramdisk.clone(),
            instruction_limit: Some(
                u64::from(check.instructions.unwrap_or(USUAL_MILLIONS)) * 1_000_000,
            ),
            timeout: Some(LONGEST_RUN),
            stop_at,
            ..Options::default()
        };
        let mut run = Run::new(Machine::start(&self.kernel, options(None))?, &programs, &expected)?;
        let mut text = String::new();
        for expectation in &expected {
            if let Fact::Survives { .. } = expectation.fact {
                // A halted CPU can't be sent anywhere, so boot again, and stop before that `hlt`.
                while let Some(at) = run.halted_at()? {
                    run = Run::new(
                        Machine::start(&self.kernel, options(Some(at)))?,
                        &programs,
                        &expected,
                    )?;
                }
            }
            text += &run.judge(expectation, &programs, numbers.unmapped)?;
            // Whatever else is wrong follows from this.
            if !text.is_empty() && matches!(expectation.fact, Fact::Stop) {
                break;
            }
        }
        if text.is_empty() {
            return Ok(None);
        }
        let flags: String =
            check.run.split_whitespace().map(|name| format!("--program {name} ")).collect();
        let repeat = labelled("repeat", &format!("ringside boot --trace {flags}."));
        Ok(Some(format!(
            "{text}{}{repeat}{}",
            run.explain(&programs)?,
            labelled("look at", &check.look)
        )))
    }

    fn build(&self, name: &str, index: u64, numbers: &Numbers) -> Result<Program> {
        let path = self.folder.path().join(name);
        let entry = self.kernel.executable.as_ref().map_or(0, |kernel| kernel.entry);
        let symbols = [
            ("A", numbers.a),
            ("B", numbers.b),
            ("STATUS", numbers.status),
            ("UNMAPPED", numbers.unmapped),
            ("KERNEL_CODE", entry),
            ("KERNEL_DATA", self.kernel_data),
            ("PADDING", index * QUARTER + fastrand::u64(1..200)),
        ];
        let compiler = compile::find_compiler(Arch::X86_64, false)
            .map_err(|error| MissingTool(format!("{error:#}")))?;
        let name = Path::new(name).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if !compile::is_c_or_cpp(&path) {
            let (code, labels) = ramdisk::assemble(&path, &symbols)?;
            return Ok(Program {
                name,
                code,
                stop: labels.get("stop").map(|offset| offset % 4096),
            });
        }
        // glibc's start-up needs system calls that the lab does not ask for.
        if !compiler.join(" ").contains("musl") {
            let fix = boot::qemu::install_command(["musl-tools", "musl-gcc", "musl", "zig"]);
            bail!(MissingTool(format!("it needs the musl C library. To install it: {fix}")));
        }
        let built = self.folder.path().join("built");
        let mut command = compile::command(Arch::X86_64, &[&path], &built)?;
        compile::succeed(
            command.args(symbols.map(|(name, value)| format!("-D{name}={value}"))),
            &[&path],
        )?;
        Ok(Program { name, code: fs::read(built)?, stop: None })
    }
}

impl Numbers {
    fn fill(&self, text: &str, ramdisk: usize) -> String {
        let values = [
            ("{a}", self.a),
            ("{b}", self.b),
            ("{product}", self.a * self.b),
            ("{status}", self.status),
            ("{ramdisk}", ramdisk as u64),
            ("{other}", ramdisk as u64 + 512),
        ];
        values
            .iter()
            .fold(text.into(), |text: String, (name, value)| text.replace(name, &value.to_string()))
    }
}
