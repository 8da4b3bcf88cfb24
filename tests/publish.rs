//! `--publish`: a server in the guest, and clients on the host.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Child;
use std::thread;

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
