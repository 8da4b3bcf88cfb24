//! Who a process is. Root is only a number that the kernel compares: its programs run in user mode
//! like any other.

use super::Process;
use crate::fs::User;

#[derive(Clone, Copy)]
pub struct Credentials {
    pub user: Ids,
    pub group: Ids,
}

#[derive(Clone, Copy)]
pub struct Ids {
    /// Who started the process.
    pub real: u32,
    /// Who it acts as.
    pub effective: u32,
    /// Who it may go back to acting as.
    pub saved: u32,
}

impl Ids {
    pub fn all(id: u32) -> Ids {
        Ids { real: id, effective: id, saved: id }
    }

    pub fn contains(self, id: u32) -> bool {
        [self.real, self.effective, self.saved].contains(&id)
    }
}

impl Credentials {
    /// Each user has a group of the same number.
    pub fn of_user(uid: u32) -> Credentials {
        Credentials { user: Ids::all(uid), group: Ids::all(uid) }
    }

    pub fn effective(self) -> User {
        User { uid: self.user.effective, gid: self.group.effective }
    }

    pub fn is_root(self) -> bool {
        self.user.effective == 0
    }

    /// A tracer can do all that its tracee can, so it must be the same user in every respect.
    pub fn may_inspect(self, target: &Process) -> bool {
        let Credentials { user, group } = target.credentials.get();
        let is_same = |ids: Ids, own: u32| [ids.real, ids.effective, ids.saved] == [own; 3];
        let is_own = is_same(user, self.user.real) && is_same(group, self.group.real);
        self.is_root() || (is_own && target.settings.get().is_dumpable)
    }

    pub fn may_signal(self, target: Credentials) -> bool {
        let is_target = |uid: u32| uid == target.user.real || uid == target.user.saved;
        self.is_root() || is_target(self.user.real) || is_target(self.user.effective)
    }
}
