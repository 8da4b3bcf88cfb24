fn main() {
    // Where programs traditionally start on x86-64 Linux.
    println!("cargo::rustc-link-arg-bins=--image-base=0x400000");
}
