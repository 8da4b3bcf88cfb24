//! Root is not ring 0. Run it with `--uid 0`.

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    if getuid() != 0 {
        print(2, format_args!("this lesson has to start as root: ringside run --uid 0 root\n"));
        exit(2);
    }
    close(open(c"secret", O_WRONLY | O_CREAT, 0o600));
    try_to_open();
    wait(spawn(|| {
        setuid(1000);
        try_to_open();
    }));

    let ending = wait(spawn(machine::turn_interrupts_off));
    println!("uid {} runs {}: {ending}", getuid(), machine::INTERRUPTS_OFF);
}

fn try_to_open() {
    match open(c"secret", O_RDONLY, 0) {
        -1 => println!("uid {} opens the file: errno {}", getuid(), errno()),
        _ => println!("uid {} opens the file: allowed", getuid()),
    }
}
