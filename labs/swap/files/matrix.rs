//! An ordinary program, on Rust's standard library and a C library. Its table takes 128 MiB, which is four
//! times the memory that `--memory 32` gives it.

#[allow(dead_code)]
#[path = "user/src/witness.rs"]
mod witness;

const ROWS: usize = 2048;
const ROW_BYTES: usize = 64 << 10;

fn main() {
    let table: Vec<Vec<u8>> = (0..ROWS).map(|row| vec![row as u8 | 1; ROW_BYTES]).collect();
    let diagonal: usize = (0..ROWS).map(|row| table[row][row * ROW_BYTES / ROWS] as usize).sum();
    let is_whole = |row: &Vec<u8>| *row == vec![row[0]; ROW_BYTES];
    let whole = table.iter().step_by(16).filter(|row| is_whole(row)).count();
    println!("the diagonal adds up to {diagonal}, and {whole} rows of 128 are whole");
    if (diagonal, whole) == (262_144, 128) {
        witness::finished();
    }
}
