//! The machine that a command boots, and the kernel that it boots there. main.rs makes one, and passes it on.

use abi::Arch;
use anyhow::{Context, Result};
use boot::Files;
use std::{borrow::Cow, collections::BTreeMap, path::Path, sync::Arc};

use crate::cpu::{self, Cpu};
use crate::data_file::{self, Tree};
use crate::{embedded, options::RunOptions};

#[derive(Clone, Default)]
pub struct Target {
    /// By `--arch`, or by a lab. If it is None, an executable picks its own machine.
    pub chosen: Option<Arch>,
    /// In a lab's folder, what the student has built. Elsewhere everything is the built-in one.
    pub own: Option<Arc<Build>>,
}

/// A student's kernel and programs.
#[derive(Clone, Default)]
pub struct Build {
    pub arch: Arch,
    pub kernel: Vec<u8>,
    pub programs: BTreeMap<String, Vec<u8>>,
    /// Some of those, and the names that each has in /bin.
    pub commands: BTreeMap<String, Vec<String>>,
    /// The student writes part of ext3.
    pub edits_file_system: bool,
    /// The student writes the page table, or the handler of page faults.
    pub edits_paging: bool,
    /// Its arch differs from ours, so the CPU may be set up wrongly.
    pub may_triple_fault: bool,
    pub sources: Tree,
    /// Where it was built, which is where its debug information says that the source is.
    pub root: String,
}

impl Target {
    /// The built-in kernel, on this machine.
    pub fn built_in(arch: Arch) -> Target {
        Target { chosen: Some(arch), own: None }
    }

    /// For explaining a run. With `--finished-kernel`, only the programs' source is the student's.
    pub fn as_run_with(&self, options: &RunOptions) -> Target {
        let Some(own) = self.own.as_deref().filter(|_| options.finished_kernel) else {
            return self.clone();
        };
        let programs = data_file::only(&own.sources, &["user/".into()]);
        let sources = data_file::overlaid(embedded::project(), &programs);
        Target { own: Some(Arc::new(Build { sources, ..own.clone() })), ..self.clone() }
    }

    pub fn arch(&self) -> Arch {
        self.chosen.unwrap_or_default()
    }

    pub fn cpu(&self) -> &'static Cpu {
        cpu::named(self.arch())
    }

    /// For a command that we suggest, with a space after it.
    pub fn arch_option(&self) -> String {
        self.chosen.map_or(String::new(), |_| format!("--arch {} ", self.cpu().option))
    }

    pub fn kernel(&self) -> Result<Cow<'static, [u8]>> {
        Ok(match &self.own {
            Some(own) => own.kernel.clone().into(),
            None => embedded::kernel(self.arch())?.into(),
        })
    }

    /// One of those in user/.
    pub fn program(&self, name: &str) -> Option<Cow<'static, [u8]>> {
        let own = self.own.as_ref().and_then(|own| own.programs.get(name));
        own.cloned().map(Cow::from).or_else(|| embedded::program(self.arch(), name).map(Cow::from))
    }

    pub fn sources(&self) -> &Tree {
        self.own.as_ref().map_or(embedded::project(), |own| &own.sources)
    }

    /// The folder in which the kernel was built.
    pub fn root(&self) -> &str {
        self.own.as_ref().map_or(embedded::ROOT, |own| &own.root)
    }

    pub fn edits_file_system(&self) -> bool {
        self.own.as_ref().is_some_and(|own| own.edits_file_system)
    }

    pub fn edits_paging(&self) -> bool {
        self.own.as_ref().is_some_and(|own| own.edits_paging)
    }

    pub fn may_triple_fault(&self) -> bool {
        self.own.as_ref().is_some_and(|own| own.may_triple_fault)
    }

    /// The kernel in a lab folder from 0.2.0 can't follow a list of switches.
    pub fn follows_switches(&self) -> bool {
        self.sources().contains_key("abi/src/schedule.rs")
    }
}

impl Build {
    /// Only into a guest that has no software of the host's.
    pub fn install_commands(&self, files: &mut Files) -> Result<()> {
        if !files.root.is_none() {
            return Ok(());
        }
        for (program, names) in &self.commands {
            let bytes =
                self.programs.get(program).context(format!("there is no program {program}"))?;
            for name in names {
                files.add_bytes(&Path::new("/bin").join(name), bytes.clone(), 0o755)?;
            }
        }
        Ok(())
    }
}
