//! An ordinary program, on Rust's standard library and a C library. It moves money between accounts, and
//! says so when each move is safe. `bank.rs audit` is its judge.

#[allow(dead_code)]
#[path = "user/src/witness.rs"]
mod witness;

use std::fs::{self, File};
use std::io::{self, Write};

const ACCOUNTS: &str = "/mnt/bank/accounts";
const TOTAL: i32 = 100;

fn load() -> io::Result<Vec<i32>> {
    match fs::read_to_string(ACCOUNTS) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(vec![TOTAL, 0]),
        text => text?.split(' ').map(|word| word.parse().map_err(io::Error::other)).collect(),
    }
}

fn save(accounts: &[i32]) -> io::Result<()> {
    let mut file = File::create("/mnt/bank/next")?;
    file.write_all(format!("{} {}", accounts[0], accounts[1]).as_bytes())?;
    file.sync_all()?;
    fs::rename("/mnt/bank/next", ACCOUNTS)?;
    File::open("/mnt/bank")?.sync_all()
}

fn main() -> io::Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    witness::note_arguments(words.iter().map(String::as_bytes));
    if words == ["audit"] {
        let (accounts, promised) = (load()?, io::stdin().lines().count() as i32);
        assert_eq!(accounts.iter().sum::<i32>(), TOTAL, "money has come or gone");
        assert!(accounts[1] >= 10 * promised, "a payment that was promised is lost");
        witness::finished();
        return Ok(());
    }
    fs::create_dir_all("/mnt/bank")?;
    for _ in 0..2 {
        let accounts = load()?;
        save(&[accounts[0] - 10, accounts[1] + 10])?;
        println!("paid");
    }
    witness::finished();
    Ok(())
}
