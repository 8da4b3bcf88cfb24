//! The stack at exec, descriptors and pending signals, on the pretend machine.

use abi::errno::{E2BIG, EFAULT};
use alloc::{string::String, vec, vec::Vec};
use arch::{pretend, signal::SigInfo, uaccess::UserPtr};
use linux_raw_sys::{auxvec::*, general::*};

use super::start_stack::{self, Strings};
use super::{fd_table::FdTable, pending::Pending};
use crate::fs::{self, File, random};
use crate::memory::{AddressSpace, user_string};

fn string_at(address: u64) -> String {
    String::from_utf8(user_string::read_path(UserPtr(address)).unwrap()).unwrap()
}

#[test]
fn a_new_stack_has_the_arguments_the_environment_and_the_auxiliary_vector() {
    pretend::run(|| {
        random::init([0; 32]);
        for arguments in [&["cat"][..], &["cat", ""], &["cat", "a b", "c"]] {
            let (list, environment) =
                (Strings::of(arguments).unwrap(), Strings::of(&["A=1"]).unwrap());
            let memory = AddressSpace::empty().unwrap();
            let sp =
                start_stack::build(&memory, b"/bin/cat", &list, &environment, &[(AT_PAGESZ, 4096)]);
            let sp = sp.unwrap();
            let mut words = (0..).map(|index| UserPtr(sp).plus(8 * index).read::<u64>().unwrap());

            assert_eq!((sp % 16, words.next()), (0, Some(arguments.len() as u64)));
            let mut strings = || -> Vec<String> {
                words.by_ref().take_while(|word| *word != 0).map(string_at).collect()
            };
            assert_eq!(strings(), arguments);
            assert_eq!(strings(), ["A=1"]);
            let pairs = [(); 5].map(|()| (words.next().unwrap() as u32, words.next().unwrap()));
            assert_eq!(
                pairs.map(|pair| pair.0),
                [AT_PAGESZ, AT_PLATFORM, AT_RANDOM, AT_EXECFN, AT_NULL]
            );
            assert_eq!(pairs[0].1, 4096);
            assert_eq!([pairs[1].1, pairs[3].1].map(string_at), ["pretend", "/bin/cat"]);
            assert_eq!(string_at(memory.lock().environment.start), "A=1");
        }
    });
}

#[test]
fn arguments_are_limited_singly_and_together() {
    pretend::run(|| {
        let longest = "x".repeat((128 << 10) - 1);
        assert!(Strings::of(&[&longest; 15]).is_ok());
        assert_eq!(Strings::of(&[&longest; 16]).err(), Some(E2BIG));
        assert_eq!(Strings::of(&[longest + "x"]).err(), Some(E2BIG));
    });
}

#[test]
fn a_bad_pointer_among_the_arguments_is_efault() {
    pretend::run(|| {
        let array = UserPtr(pretend::USER_MEMORY.start);
        array.plus(64).write(b"one\0").unwrap();
        array.write(&[array.0 + 64, 0]).unwrap();
        assert_eq!(Strings::from_user(array, 0).unwrap().size(), 4 + 8);
        array.write(&[array.0 + 64, 1, 0]).unwrap();
        assert_eq!(Strings::from_user(array, 0).err(), Some(EFAULT));
    });
}

#[test]
fn the_lowest_free_descriptor_is_found_from_anywhere() {
    pretend::run(|| {
        fs::init(fs::ramfs::directory());
        let (mut table, file) = (FdTable::default(), File::open(fs::root(), O_RDONLY).unwrap());
        for fd in 0..4096 {
            assert_eq!(table.lowest_free(0), fd);
            table.put(fd, file.clone(), false).unwrap();
        }
        for closed in [vec![], vec![4095], vec![0, 63, 64], vec![1000, 1001, 3000]] {
            closed.iter().for_each(|fd| _ = table.take(*fd).unwrap());
            for from in 0..4096 {
                let lowest = closed.iter().copied().find(|fd| *fd >= from);
                assert_eq!(table.lowest_free(from), lowest.unwrap_or(4096));
            }
            closed.iter().for_each(|fd| _ = table.put(*fd, file.clone(), false).unwrap());
        }
    });
}

#[test]
fn faults_go_first_and_only_real_time_signals_queue() {
    pretend::run(|| {
        let pending = Pending::default();
        for (sender, number) in (0..).zip([SIGRTMIN, SIGINT, SIGRTMIN, SIGINT, SIGSEGV]) {
            assert!(pending.add(SigInfo::sent_by(number, 0, sender, 0), 8));
        }
        assert!(!pending.add(SigInfo::from_kernel(SIGRTMIN), 4));
        let taken =
            core::iter::from_fn(|| pending.take(!0)).map(|info| (info.number, info.details[0]));
        assert_eq!(
            taken.collect::<Vec<_>>(),
            [(SIGSEGV, 4), (SIGINT, 1), (SIGRTMIN, 0), (SIGRTMIN, 2)]
        );
    });
}

#[test]
#[should_panic(expected = "pretend::run")]
fn no_other_thread_of_the_host_can_reach_the_kernels_state() {
    super::all();
}
