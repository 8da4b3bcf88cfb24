fn main() {
    // Where programs traditionally start on Linux.
    println!("cargo::rustc-link-arg-bins=--image-base=0x400000");
}
