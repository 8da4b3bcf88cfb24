//! `--mount`.

use abi::{archive::Launch, channel::ToHost, disk::Mount, errno::Errno};
use arch::{cpu, sync::Global};
use linux_raw_sys::general::AT_FDCWD;

use crate::fs::{User, ext3};
use crate::host;
use crate::process::{INIT, caller, fork};
use crate::sched::{WaitQueue, scheduler};

static IS_ASKED: Global<bool> = Global::new(false);
static ASKED: WaitQueue = WaitQueue::new();

pub fn mount(launch: &Launch) -> Result<(), Errno> {
    let Some(mount) = &launch.mount else { return Ok(()) };
    let place = caller::resolve(AT_FDCWD, &mount.folder, true)?;
    match ext3::mount(mount, User { uid: launch.uid, gid: launch.uid }) {
        Ok(top) => place.parent.mount(&place.text, top),
        Err(reason) => {
            host::send(&ToHost::CannotMount(reason.into()), &[]);
            cpu::power_off();
        }
    }
    if ext3::needs_writer() {
        scheduler::wake(&fork::kernel_thread(INIT, ext3::write_now_and_then)?);
    }
    Ok(())
}

/// For `ringside crash`, which has many states to recover and no time to boot for each.
pub fn recover_on_request(mount: &Mount) -> ! {
    loop {
        while !IS_ASKED.take() {
            ASKED.wait_through_signals();
        }
        let mounted = ext3::mount(mount, User::ROOT).map(drop);
        let answer = match mounted.and_then(|()| ext3::unmount().or(Err("it could not be written")))
        {
            Ok(()) => ToHost::Recovered,
            Err(reason) => ToHost::CannotMount(reason.into()),
        };
        host::send(&answer, &[]);
    }
}

pub fn recover_again() {
    IS_ASKED.set(true);
    ASKED.wake_all();
}
