//! Lessons on what outlives the machine.

use anyhow::Result;
use std::fs::File;

use super::stage::{Scene, Stage, expect, found};
use running::disk::{Blank, read::Reader};
use running::options::RunOptions;
use running::recording::{self, Script};
use showing::crash::{self, Exploration};
use showing::explain::Explainer;
use showing::strace::{Style, quote};

const SETTINGS: &[u8] = b"settings";

fn with<'a>(disk: &Blank, scene: Scene<'a>) -> Scene<'a> {
    Scene {
        options: RunOptions { mount: Some(disk.path().into()), ..RunOptions::default() },
        ..scene
    }
}

pub fn power_cut(stage: &mut Stage) -> Result<()> {
    stage.say("A logger puts one line in a file with write and fsync, gives one to the kernel with write alone, and keeps one in its buffer. Then it crashes. Then we kill the whole machine, boot another, and look at the file.")?;
    let disk = Blank::new()?;
    let script = Script { cut_power_after: Some("ready for the power cut"), ..Script::default() };
    let scene =
        Scene { script, ..with(&disk, Scene::new("power-cut", "write,fsync").with_refusals()) };
    let run = stage.run(&scene)?;

    // Any mount replays the journal.
    recording::record(&with(&disk, Scene::new("write", "")).job(stage.arch())?, Script::default())?;
    let file = File::open(disk.path())?;
    let reader = Reader::new(&file)?;
    let left =
        reader.bytes(&found(reader.tree()?.remove(&b"log"[..]), "a file called log")?, 512)?;
    stage.show(&format!("after the power cut, the file holds {}", quote(&left)))?;
    expect(
        run.output.contains(r#""written and fsynced\nwritten\n""#)
            && left == b"written and fsynced\n",
        "two lines after the crash, and one after the cut",
    )?;
    stage.say("The buffer is in the process, and died with it. write reaches the kernel's page cache, which outlives the process but not the machine. Only fsync waits for the disk. This is what it did:")?;
    let fsync = *found(run.calls("fsync").first(), "a call of fsync")?;
    stage.point_at(fsync)?;
    stage.show(
        Explainer::new(&scene.job(stage.arch())?, &stage.target, Style::default())
            .narrate(&run.kernel, fsync)
            .trim_end(),
    )?;
    stage.say("Each step towards the disk is slower than the last, so choose by what you can afford to lose.")
}

pub fn atomic_save(stage: &mut Stage) -> Result<()> {
    const ALL_FOUR: [&str; 4] = [r#""old""#, "empty", r#""\0\0\0""#, r#""new""#];
    let disk = Blank::new()?;
    recording::record(
        &with(&disk, Scene::new("atomic-save in-place old", "")).job(stage.arch())?,
        Script::default(),
    )?;
    stage.say("A file called settings holds \"old\", and a program saves \"new\" in it. The power may fail at any moment. `ringside crash` records what the program does to the disk, works out every state that a cut could leave on Linux, and lists what the files then hold. First, the plain way: open with O_TRUNC, and write.")?;
    let in_place = save(stage, &disk, "in-place")?;
    expect(in_place.can_leave(SETTINGS, false) == ALL_FOUR, "old, empty, zeros or new")?;

    stage.say("Between the open and the write the file is empty, and a cut can keep it so: both versions are lost. Or the new size can reach the disk before the bytes, which then read as zeros. Instead, write another file, and rename it over the first. A rename is one transaction in the journal.")?;
    let renamed = save(stage, &disk, "rename")?;
    expect(
        renamed.can_leave(SETTINGS, false) == ALL_FOUR
            && renamed.can_leave(SETTINGS, true).len() == ALL_FOUR.len(),
        "old, empty, zeros or new, even after the program has ended",
    )?;

    stage.say("The name now always leads to a file. But the new file's bytes wait in the page cache, so the rename can reach the disk before them, and settings is empty, or zeros, again. (ext4 tries to make that rare, and does not promise it.) And after the program has said \"saved\", a cut can still bring back the old one. So fsync the file before the rename, and its folder after.")?;
    let synced = save(stage, &disk, "fsync")?;
    expect(
        synced.can_leave(SETTINGS, false) == ["\"old\"", "\"new\""]
            && synced.can_leave(SETTINGS, true) == ["\"new\""],
        "old or new, and only new after the program has ended",
    )?;
    stage.say("Once the second fsync has returned, only one outcome is left. The rename makes the save atomic, and the two fsyncs make it durable. Editors and databases do all three.")
}

fn save(stage: &mut Stage, disk: &Blank, way: &str) -> Result<Exploration> {
    let command = format!("atomic-save {way}");
    let scene = with(disk, Scene::new(&command, "write,fsync,renameat"));
    let job = scene.job(stage.arch())?;
    let (run, found) = crash::record(&job)?;
    stage.present("crash", &scene, &job, &run)?;
    stage.show(&found.report(false, false).replace("\n\n", "\n"))?;
    Ok(found)
}
