//! The lesson on waiting for others: one request, and then many clients.

use abi::trace::Event;
use anyhow::Result;
use std::collections::BTreeSet;

use super::stage::{Scene, Stage, expect, found};
use running::crossing::Crossing;
use running::options::RunOptions;
use running::recording::{self, Recording, Script};
use showing::strace::selection::FIRST_TID;

const SERVER: i32 = FIRST_TID;
const CLIENT: i32 = FIRST_TID + 1;

fn blocks(crossing: &Crossing) -> bool {
    let is_own = |tid: i32| tid == crossing.tid;
    crossing.steps.iter().any(|step| {
        is_own(step.tid) && matches!(step.event, Event::Switch { preempted: false, .. })
    })
}

pub fn server(stage: &mut Stage) -> Result<()> {
    stage.say("A server listens on a port, and its child connects, sends one request and reads the answer. Both ends are in this machine, so a socket is just a queue in the kernel.")?;
    let counted = RunOptions { icount: true, ..RunOptions::default() };
    let run = stage.run(&Scene {
        options: counted,
        ..Scene::new("server", "listen,accept4,connect,read,write,switch")
    })?;
    let mut story = Vec::new();
    for sleeper in run
        .crossings
        .iter()
        .filter(|it| blocks(it) && matches!(run.name_of(it).as_deref(), Some("accept4" | "read")))
    {
        let wakes_it = |other: &&Crossing| {
            other.steps.iter().any(|step| {
                step.time >= sleeper.start
                    && matches!(step.event, Event::Woke(tid) if tid == sleeper.tid)
            })
        };
        let waker = found(run.crossings.iter().find(wakes_it), "each sleeper to be woken")?;
        if story.is_empty() {
            stage.point_at(sleeper)?;
        }
        story.push(format!(
            "{} blocks, and {} wakes it",
            call_of(&run, sleeper),
            call_of(&run, waker)
        ));
    }
    stage.show(&story.join("\n"))?;
    expect(
        story.len() >= 2 && run.output.contains("answers: 1"),
        "both sides to block, and an answer",
    )?;
    stage.say("Nobody polls. A thread that can't go on joins the socket's wait queue, inside its own call, and it is the other side's call that makes it ready again. Now 20 clients send 10 requests each. The server has a thread for each client, or one thread that asks epoll who is ready.")?;

    let (threads, one_loop) = (count(stage, "threads")?, count(stage, "epoll")?);
    let row = |name: &str, [threads, calls, sleeps]: [usize; 3]| {
        format!("{name:<20}{threads:8}{calls:7}{sleeps:14}")
    };
    stage.show(&format!(
        "the server           threads  calls  that blocked\n{}\n{}",
        row("a thread per client", threads),
        row("one epoll loop", one_loop)
    ))?;
    expect(one_loop[0] == 1 && 4 * one_loop[2] < threads[2], "the loop to block far less often")?;
    stage.say(&format!("epoll saves few crossings: each request is still a read and a write. It saves sleeping. The threads blocked {} times, each a context switch, and each thread needs two stacks. The loop blocked {} times, since one call tells it of every client that is ready. To see it all: `ringside trace {}-f server epoll 3`.", threads[2], one_loop[2], stage.target.arch_option()))
}

fn call_of(run: &Recording, crossing: &Crossing) -> String {
    let who = if crossing.tid == SERVER { "server" } else { "client" };
    format!("the {who}'s {}", run.name_of(crossing).unwrap_or_default())
}

/// The server's threads, their calls, and how many of those blocked.
fn count(stage: &Stage, way: &str) -> Result<[usize; 3]> {
    let (command, options) =
        (format!("server {way} 20 10"), RunOptions { icount: true, ..RunOptions::default() });
    let run = recording::record(
        &Scene { options, ..Scene::new(&command, "none") }.job(stage.arch())?,
        Script::default(),
    )?;
    expect(run.output.contains("answers: 200"), "every request to be answered")?;
    let calls: Vec<&Crossing> =
        run.crossings.iter().filter(|it| it.tid != CLIENT && it.result().is_some()).collect();
    let threads: BTreeSet<i32> = calls.iter().map(|call| call.tid).collect();
    Ok([threads.len(), calls.len(), calls.iter().filter(|call| blocks(call)).count()])
}
