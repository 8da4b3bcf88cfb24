#[derive(Clone, Copy)]
pub struct Ring {
    start: UserPtr,
    size: u32,
    /// The kernel's two counters are always equal. The program's memory has only a copy.
    done: u32,
    is_busy: bool,
}

/// What the requests of one crossing have come to so far.
#[derive(Default)]
struct Chain {
    has_failed: bool,
    opened: Option<u64>,
}

impl Ring {
    fn request(&self, count: u32) -> UserPtr {
        self.start.plus(size_of::<Counters>() + count as usize * size_of::<Request>())
    }

    fn answer(&self, count: u32) -> UserPtr {
        self.request(self.size).plus(count as usize * size_of::<Answer>())
    }
}

pub fn sys_ring_setup(start: UserPtr, size: u32, first: u32) -> SysResult {
    if !size.is_power_of_two() || size > 1024 || !start.0.is_multiple_of(8) {
        return Err(EINVAL);
    }
    let (ring, own) = (Ring { start, size, done: first, is_busy: false }, &current().process.ring);
    start.check((ring.answer(size).0.wrapping_sub(start.0)) as usize)?;
    if own.get().is_some_and(|old| old.is_busy) {
        return Err(EBUSY);
    }
    start.write(&[first; 4])?;
    own.set(Some(ring));
    Ok(0)
}

fn call(number: u32, [a, b, c, d, ..]: [u64; 6]) -> SysResult {
    let (fd, pointer, count) = (a as i32, UserPtr(b), c as usize);
    #[allow(non_upper_case_globals)]
    match number {
        __NR_read => io::sys_read(fd, pointer, count),
        __NR_write => io::sys_write(fd, pointer, count),
        __NR_pread64 => vectored::sys_pread64(fd, pointer, count, d as i64),
        __NR_fstat => status::sys_fstat(fd, pointer),
        __NR_close => descriptor::sys_close(fd),
        __NR_openat => open::sys_openat(fd, pointer, c as u32, d as u32),
        _ => Err(ENOSYS),
    }
}

fn carry_out(mut request: Request, chain: &mut Chain) -> SysResult {
    if request.flags & !(AFTER_SUCCESS | ON_OPENED) != 0 {
        return Err(EINVAL);
    }
    if request.flags & AFTER_SUCCESS != 0 && chain.has_failed {
        return Err(ECANCELED);
    }
    if request.flags & ON_OPENED != 0 {
        request.arguments[0] = chain.opened.ok_or(ECANCELED)?;
    }
    call(request.number, request.arguments)
        .map_err(|errno| if errno.is_restart() { EINTR } else { errno })
}

fn serve(ring: &mut Ring) -> Result<(), Errno> {
    let counters: Counters = ring.start.read()?;
    let waiting = counters.request_tail.wrapping_sub(ring.done);
    let unread = ring.done.wrapping_sub(counters.result_head);
    if waiting > ring.size || unread > ring.size {
        return Err(EINVAL);
    }
    let mut chain = Chain::default();
    for _ in 0..waiting.min(ring.size - unread) {
        let slot = ring.done % ring.size;
        let request: Request = ring.request(slot).read()?;
        let result = carry_out(request, &mut chain);
        chain.has_failed = result.is_err();
        if request.number == __NR_openat {
            chain.opened = result.ok();
        }
        ring.done = ring.done.wrapping_add(1);
        let value = result.unwrap_or_else(Errno::to_register);
        ring.answer(slot).write(&Answer { tag: request.tag, value })?;
        ring.start.plus(offset_of!(Counters, request_head)).write(&ring.done)?;
        ring.start.plus(offset_of!(Counters, result_tail)).write(&ring.done)?;
        if current().is_interrupted() {
            break;
        }
    }
    Ok(())
}

pub fn sys_ring_enter() -> SysResult {
    let own = &current().process.ring;
    let mut ring = own.get().ok_or(ENXIO)?;
    if ring.is_busy {
        return Err(EBUSY);
    }
    own.set(Some(Ring { is_busy: true, ..ring }));
    let (before, outcome) = (ring.done, serve(&mut ring));
    own.set(Some(ring));
    outcome.map(|()| ring.done.wrapping_sub(before) as u64)
}
