//! Lessons on the system call itself.

use abi::errno::{EBADF, EFAULT, ENOSYS};
use abi::trace::Event;
use anyhow::Result;

use super::stage::{Scene, Stage, expect, found};
use running::cpu::{Words, arm64, x86_64};
use showing::explain::Explainer;
use showing::strace::Style;

pub fn rings(stage: &mut Stage) -> Result<()> {
    stage.on(two_rings as fn(&mut Stage) -> Result<()>, two_levels)(stage)
}

fn two_levels(stage: &mut Stage) -> Result<()> {
    stage.say("The CPU runs either a program, at exception level 0, or the kernel, at level 1. The register CurrentEL says which, but EL0 may not even read it. This program has a child try, and then makes a system call, in which the kernel does read it. Lines that start with > are the program's; the rest is what the kernel recorded.")?;
    let run = stage.run(&Scene::new("rings", "getpid").with_refusals())?;
    let (user, kernel) =
        arm64::levels(&found(run.calls("getpid").first(), "a call of getpid")?.entry);
    stage.show(&format!(
        "it was EL{user} before the call, and EL{kernel} inside it\n\n{}",
        arm64::tables(run.kernel.cpu.as_ref())
    ))?;
    expect(
        (user, kernel) == (0, 1) && run.output.contains("at EL0"),
        "EL0 outside the call and EL1 inside",
    )?;
    stage.say("Those registers were read back from the CPU, and only EL1 can change them. So a program can choose when to enter EL1, but never where: every way in leads to an address that the kernel picked.")
}

fn two_rings(stage: &mut Stage) -> Result<()> {
    stage.say("The CPU runs either a program, in ring 3, or the kernel, in ring 0. The low two bits of the CS register say which. This program reads CS and then makes a system call, in which the kernel reads CS too. Lines that start with > are the program's; the rest is what the kernel recorded.")?;
    let run = stage.run(&Scene::new("rings", "getpid"))?;
    let call = *found(run.calls("getpid").first(), "a call of getpid")?;
    let (user, kernel) = x86_64::code_segments(&call.entry);
    stage.show(&format!(
        "CS was {user:#x} (ring {}) before the call, and {kernel:#x} (ring {}) inside it\n\n{}",
        user & 3,
        kernel & 3,
        x86_64::setup::tables(run.kernel.cpu.as_ref())
    ))?;

    expect(
        user & 3 == 3 && kernel & 3 == 0 && run.output.contains(&format!("{user:#x}")),
        "ring 3 outside the call and ring 0 inside",
    )?;
    stage.say("Those tables were read back from the CPU, and only ring 0 can change them. So a program can choose when to enter ring 0, but never where: every way in leads to an address that the kernel picked.")
}

pub fn write(stage: &mut Stage) -> Result<()> {
    stage.say("write(1, \"hi\", 2) looks like any function call. The function is only a wrapper: it puts a number and the arguments in registers, and runs one instruction. Then we try descriptor 99, which is not open.")?;
    let scene = Scene { show_output_calls: true, ..Scene::new("write", "write") };
    let run = stage.run(&scene)?;
    let writes = run.calls("write");
    let good = found(writes.first().filter(|call| call.result() == Some(2)), "write to return 2")?;
    let bad = found(
        writes.iter().find(|call| call.first_argument() == Some(99)).and_then(|call| call.result()),
        "a write to descriptor 99",
    )?;
    stage.show(
        Explainer::new(&scene.job(stage.arch())?, &stage.target, Style::default())
            .narrate(&run.kernel, good)
            .trim_end(),
    )?;

    expect(
        bad == EBADF.to_register() && run.output.contains("returned -1, and errno is 9"),
        "EBADF, as -1 and errno 9",
    )?;
    stage.say(&format!("The kernel knows nothing of errno. For descriptor 99 it left {} in {}. The wrapper takes anything from -4095 to -1 for an error, stores it in errno without the sign, and returns -1.", bad as i64, stage.words().result))
}

pub fn enosys(stage: &mut Stage) -> Result<()> {
    let number = stage.on(39, 172);
    stage.say(&format!("The kernel never sees the name of a call. This program puts {number} in {} with no wrapper at all, and then 9999.", stage.words().number))?;
    let run = stage.run(&Scene::new("enosys", "syscall"))?;
    let getpid = *found(
        run.calls("getpid").iter().find(|call| call.call().is_some_and(|(is, _)| is == number)),
        "that to be getpid",
    )?;
    let unknown = found(
        run.crossings
            .iter()
            .find(|call| matches!(call.call(), Some((9999, _))))
            .and_then(|call| call.result()),
        "a call of 9999",
    )?;
    expect(
        getpid.result() == Some(getpid.tid as u64) && unknown == ENOSYS.to_register(),
        "the pid, and then ENOSYS",
    )?;
    stage.say(&format!(
        "The number indexes an array of {} functions, {} of them real calls. Slot {number} is getpid, as on Linux for {}. An empty slot, or a number past the end, gives {}, which is ENOSYS. Without that range check, a program could make the kernel jump through any word of its memory.",
        run.kernel.slots, run.kernel.calls.len(), stage.target.cpu().name, unknown as i64
    ))
}

pub fn efault(stage: &mut Stage) -> Result<()> {
    stage.say("A pointer from a program is only a claim. We ask the kernel to read 6 bytes into five bad places.")?;
    let run = stage.run(&Scene::new("efault", "read").with_refusals())?;
    let reads = run.calls("read");
    let results: Vec<Option<u64>> = reads.iter().map(|call| call.result()).collect();
    let efault = Some(EFAULT.to_register());
    expect(
        results == [efault, efault, efault, Some(4), Some(0)],
        "EFAULT three times, then 4 bytes, then 0",
    )?;
    let was_fixed_up: Vec<bool> = reads
        .iter()
        .map(|call| call.events().any(|event| matches!(event, Event::Fixup { .. })))
        .collect();
    expect(
        was_fixed_up == [true, false, true, true, false],
        "a fix-up in just the copies that faulted",
    )?;
    stage.say(&format!("There are two defences. The kernel address failed a range check, so no copy was tried: in {} it would have worked. For the rest the kernel just copied, faulted, found the faulting instruction in its exception table, and resumed at a fix-up. That gives EFAULT, or a short count if some bytes got through. /dev/null had nothing to copy, so its bad pointer was never noticed. The process lived through all five.", stage.words().kernel_mode))
}

pub fn vdso(stage: &mut Stage) -> Result<()> {
    stage.say("Programs ask the time so often that the kernel maps a little library, the vDSO, into each of them. We read one clock three times through it, and three times by system call.")?;
    let run = stage.run(&Scene::new("vdso 3", "syscall"))?;
    let parts = run.calls_between_lines();
    expect(
        parts.len() == 3 && parts[0].is_empty() && parts[1] == ["clock_gettime"; 3],
        "no call for the vDSO's reads, and one for each of the others",
    )?;
    let (Words { user_mode, .. }, counter) =
        (stage.words(), stage.on("time-stamp counter", "counter, CNTVCT_EL0"));
    stage.say(&format!("The first three reads made no system call, which is why strace never shows them. The vDSO's code runs in {user_mode}: it reads the CPU's {counter}, and scales it by numbers that the kernel left on a read-only page. That works only for answers that are no secret and change nothing."))
}
