//! A server that answers each request with a word, and a child that plays all of its clients.
//! usage: server [plain|threads|epoll] [CLIENTS] [ROUNDS]

#![no_std]
#![no_main]

use user::net::*;
use user::*;

const MOST_CLIENTS: usize = 500;

#[unsafe(no_mangle)]
fn main() {
    let way = start::argument(1).unwrap_or(c"plain").to_bytes();
    let clients = if way == b"plain" {
        1
    } else {
        number_argument(2, "the number of clients", 20, MOST_CLIENTS)
    };
    let rounds = number_argument(3, "the number of rounds", 1, 100_000);

    let listener = socket();
    let port = bind_and_listen(listener, clients);
    let child = spawn(|| ask(port, clients, rounds));
    match way {
        b"plain" => serve(accept(listener) as usize),
        b"threads" => with_a_thread_each(listener, clients),
        b"epoll" => with_one_loop(listener, clients),
        _ => panic!("usage: server [plain|threads|epoll] [CLIENTS] [ROUNDS]"),
    }
    wait(child);
}

/// In each round every client sends a request, and then every client reads its answer.
fn ask(port: u16, clients: usize, rounds: usize) {
    let connections = &mut [0; MOST_CLIENTS][..clients];
    for fd in connections.iter_mut() {
        *fd = socket();
        assert!(connect(*fd, port) == 0);
    }
    let mut answers = 0;
    for _ in 0..rounds {
        connections.iter().for_each(|fd| _ = write(*fd, b"ping"));
        answers += connections.iter().filter(|fd| read(**fd, &mut [0; 16]) == 4).count();
    }
    println!("answers: {answers}");
}

/// Returns false when the client has gone.
fn answer(fd: i32) -> bool {
    let is_there = read(fd, &mut [0; 16]) > 0;
    _ = if is_there { write(fd, b"pong") } else { close(fd) };
    is_there
}

extern "C" fn serve(fd: usize) {
    while answer(fd as i32) {}
}

fn with_a_thread_each(listener: i32, clients: usize) {
    for _ in 0..clients {
        // SAFETY: the stack is new.
        assert!(unsafe {
            thread::start(serve, accept(listener) as usize, thread::new_stack(), None)
        });
    }
}

fn with_one_loop(listener: i32, mut clients: usize) {
    let (epoll, mut events) = (epoll_create(), [epoll_event { events: 0, data: 0 }; 64]);
    epoll_add(epoll, listener);
    while clients > 0 {
        let count = epoll_wait(epoll, &mut events);
        for fd in events[..count.max(0) as usize].iter().map(|event| event.data as i32) {
            if fd == listener {
                epoll_add(epoll, accept(listener));
            } else if !answer(fd) {
                clients -= 1;
            }
        }
    }
}
