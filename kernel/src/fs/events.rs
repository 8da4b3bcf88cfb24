//! Tells of what happens to files, in inotify's terms. It costs one test until something listens.

use arch::sync::Global;

use super::Name;

type Listener = fn(&Name, u32);

pub static LISTENER: Global<Option<Listener>> = Global::new(None);

/// Not one of inotify's own: the file has gained or lost a name. Only its own watches hear of that.
pub const LINKS_CHANGED: u32 = 0;

pub fn announce(name: &Name, event: u32) {
    if let Some(listener) = LISTENER.get() {
        listener(name, event);
    }
}
