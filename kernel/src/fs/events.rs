//! Tells inotify of what happens to files. It costs one test until a program uses inotify.

use arch::sync::Global;

use super::Name;
use crate::linux::waiting::inotify;

pub static IS_INOTIFY_USED: Global<bool> = Global::new(false);

/// Not one of inotify's own: the file has gained or lost a name. Only its own watches hear of that.
pub const LINKS_CHANGED: u32 = 0;

pub fn announce(name: &Name, event: u32) {
    if IS_INOTIFY_USED.get() {
        inotify::hear(name, event);
    }
}
