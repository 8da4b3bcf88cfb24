//! `--publish`: a server in the guest, and clients on the host.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Child;
use std::{thread, time::Duration};

use crate::support::*;

/// It sends back all that each client sends, and ends after so many.
const ECHO: &str = r#"struct { short family, port; char rest[12]; } at = {2, 0x901f}; static char block[50000]; long size;
    int server = syscall(SYS_socket, 2, 1, 0);
    nap(300), syscall(SYS_bind, server, &at, 16), syscall(SYS_listen, server, 2);
    for (int left = atoi(words[1]); left--;) {
        int client = syscall(SYS_accept, server, 0, 0);
        if (!fork()) { while ((size = read(client, block, sizeof block)) > 0) write(client, block, size); _exit(0); }
        close(client);
    }"#;

fn start(scratch: &Scratch, clients: &str) -> (Child, u16) {
    let port = free_port();
    let words = ["run", "--publish", &format!("{port}:8080"), &scratch.program(ECHO), clients];
    (start_with_pipes(&mut ringside(&words)), port)
}

fn echo(port: u16, bytes: &[u8]) -> Vec<u8> {
    let (client, mut answer) = (connect(port), Vec::new());
    thread::scope(|scope| {
        scope.spawn(|| {
            (&client).write_all(bytes).and_then(|()| client.shutdown(Shutdown::Write)).unwrap()
        });
        (&client).read_to_end(&mut answer).unwrap();
    });
    answer
}

#[test]
fn many_clients_and_much_data_come_through_whole() {
    let scratch = Scratch::new();
    let (server, port) = start(&scratch, "41");
    thread::scope(|scope| {
        for number in 0..40u8 {
            scope.spawn(move || assert_eq!(echo(port, &[number; 3000]), [number; 3000]));
        }
    });
    let much: Vec<u8> = (0..3 << 20).flat_map(u32::to_le_bytes).collect();
    assert!(echo(port, &much) == much);
    Ran::from(server.wait_with_output().unwrap()).succeeded();
}

#[test]
fn it_is_on_127_0_0_1_only_and_a_client_that_leaves_ends_its_connection() {
    let scratch = Scratch::new();
    let (server, port) = start(&scratch, "1");
    let mut client = connect(port);
    assert!(TcpStream::connect(("127.0.0.2", port)).is_err());
    client.write_all(&[0; 100_000]).unwrap();
    drop(client);
    Ran::from(server.wait_with_output().unwrap()).succeeded();
}

#[test]
fn a_client_that_waited_in_vain_is_reported() {
    let port = free_port();
    let server = start_with_pipes(&mut ringside(&[
        "run",
        "--publish",
        &format!("{port}:81"),
        "device-interrupt",
        "10",
    ]));
    let _client = connect(port);
    Ran::from(server.wait_with_output().unwrap()).said("nothing in the guest listened on port 81");
}

#[test]
fn nothing_leads_out() {
    let (scratch, outside) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let program = scratch.program(r#"struct { short family; unsigned short port; unsigned char ip[12]; } at = {2, __builtin_bswap16(atoi(words[1])), {127, 0, 0, 1}};
        show("the host's port", syscall(SYS_connect, syscall(SYS_socket, 2, 1, 0), &at, 16));
        at.ip[0] = 192, at.ip[2] = 2, show("elsewhere", syscall(SYS_connect, syscall(SYS_socket, 2, 1, 0), &at, 16))"#);
    let port = outside.local_addr().unwrap().port().to_string();
    run(&["run", "--publish", &free_port().to_string(), &program, &port])
        .printed("the host's port: errno 111\nelsewhere: errno 101\n");
    run(&["run", "--publish", &port, "rings"]).exited(125).said("cannot publish on 127.0.0.1:");
    run(&["run", "--publish", "0.0.0.0:80", "rings"]).exited(125).said("a port is from 1 to 65535");
}

/// `body` serves the one connection `client`.
fn serve_one(scratch: &Scratch, options: &[&str], body: &str) -> (Child, TcpStream) {
    let program = scratch.program(&format!(
        r#"struct {{ short family, port; char rest[12]; }} at = {{2, 0x901f}}; static char block[60000]; long size;
        int server = syscall(SYS_socket, 2, 1, 0);
        syscall(SYS_bind, server, &at, 16), syscall(SYS_listen, server, 2);
        int client = syscall(SYS_accept, server, 0, 0); {body}"#
    ));
    let port = free_port();
    let published = format!("{port}:8080");
    let words = [&["run", "--publish", &published], options, &[&program]].concat();
    (start_with_pipes(&mut ringside(&words)), connect(port))
}

fn ending(client: &mut TcpStream) -> Result<usize, ErrorKind> {
    client.read_to_end(&mut Vec::new()).map_err(|error| error.kind())
}

const SEND_8_MB: &str = r#"for (int i = 0; i < 140; i++) write(client, block, sizeof block)"#;

#[test]
fn a_slow_client_gets_all_of_the_reply_after_the_server_has_exited() {
    let scratch = Scratch::new();
    let (server, mut client) = serve_one(&scratch, &[], SEND_8_MB);
    let (mut total, mut block) = (0, vec![0; 100_000]);
    while let count @ 1.. = client.read(&mut block).unwrap() {
        total += count;
        thread::sleep(Duration::from_micros(count as u64));
    }
    assert_eq!(total, 8_400_000);
    assert_eq!(Ran::from(server.wait_with_output().unwrap()).succeeded().stderr, "");
}

#[test]
fn a_reply_that_is_cut_short_ends_in_a_reset() {
    let scratch = Scratch::new();
    let lingers =
        "read(client, block, 9), syscall(SYS_setsockopt, client, 1, 13, (int[]){1, 0}, 8)";
    let leaves_input = "poll(&(struct pollfd){client, POLLIN}, 1, -1)";
    for (how, options) in [
        (lingers, &[][..]),
        (leaves_input, &[]),
        ("read(client, block, 9), raise(SIGTERM)", &[]),
        ("read(client, block, 9), pause()", &["--timeout", "3"]),
    ] {
        let (mut server, mut client) =
            serve_one(&scratch, options, &format!(r#"write(client, "half", 4), {how}"#));
        client.read_exact(&mut [0; 4]).and_then(|()| client.write_all(b"x")).unwrap();
        let ended = ending(&mut client);
        assert!(ended == Err(ErrorKind::ConnectionReset), "{how}: {ended:?}");
        server.wait().unwrap();
    }

    let (mut server, mut client) = serve_one(&scratch, &[], r#"write(client, "half", 4), pause()"#);
    client.read_exact(&mut [0; 4]).unwrap();
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(ending(&mut client), Err(ErrorKind::ConnectionReset));
}

#[test]
fn a_client_that_stalls_is_reset_and_reported() {
    let scratch = Scratch::new();
    let body = r#"for (ioctl(client, FIONBIO, &(int){1}); write(client, block, sizeof block) > 0 || poll(&(struct pollfd){client, POLLOUT}, 1, 1000);) {}"#;
    let (server, mut client) = serve_one(&scratch, &["--timeout", "8"], body);
    Ran::from(server.wait_with_output().unwrap()).said("so its connection was reset");
    assert_eq!(ending(&mut client), Err(ErrorKind::ConnectionReset));
}

#[test]
fn a_clients_reset_reaches_the_server() {
    let scratch = Scratch::new();
    let body = r#"read(client, block, 1), write(client, "x", 1); TRY(read(client, block, 1))"#;
    let (server, mut client) = serve_one(&scratch, &[], body);
    client.write_all(b"x").and_then(|()| client.read_exact(&mut [0])).unwrap();
    rustix::net::sockopt::set_socket_linger(&client, Some(Duration::ZERO)).unwrap();
    drop(client);
    Ran::from(server.wait_with_output().unwrap()).printed("read(client, block, 1): errno 104\n");
}

#[test]
fn with_little_memory_many_transfers_are_slowed_down_and_stay_whole() {
    let (scratch, port) = (Scratch::new(), free_port());
    let program = scratch.program(r#"struct { short family, port; char rest[12]; } at = {2, 0x901f}; static char block[50000]; long size, total = 0;
        int server = syscall(SYS_socket, 2, 1, 0);
        syscall(SYS_bind, server, &at, 16), syscall(SYS_listen, server, 200), nap(1000);
        for (int left = 100; left--;) {
            int client = syscall(SYS_accept, server, 0, 0);
            if (fork()) { close(client); continue; }
            for (nap(500); (size = read(client, block, sizeof block)) > 0;) total += size;
            while (total > 0 && (size = write(client, block, total < sizeof block ? total : sizeof block)) > 0) total -= size;
            _exit(0);
        }"#);
    let published = format!("{port}:8080");
    let server = start_with_pipes(&mut ringside(&[
        "run",
        "--memory",
        "64",
        "--publish",
        &published,
        &program,
    ]));
    thread::scope(|scope| {
        for _ in 0..100 {
            scope.spawn(|| assert_eq!(echo(port, &vec![7; 200_000]).len(), 200_000));
        }
    });
    Ran::from(server.wait_with_output().unwrap()).succeeded();
}
