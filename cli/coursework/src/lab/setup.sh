#!/bin/bash
# Gradescope runs this once, as root, when it builds the grader's image.
set -euo pipefail
root=${AUTOGRADER:-/autograder}
cd "$root/source"
RUSTUP_TOOLCHAIN=$(cat toolchain)
export PATH=$PATH:$HOME/.cargo/bin RINGSIDE_WORK=${RINGSIDE_WORK:-$root/work} RUSTUP_TOOLCHAIN

if ! command -v qemu-system-x86_64 || ! command -v qemu-system-aarch64 || ! command -v musl-gcc || ! command -v make; then
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-remove --no-install-recommends qemu-system-x86 qemu-system-arm gcc libc6-dev musl-tools make curl ca-certificates
fi
command -v rustup || curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
rustc --version || rustup toolchain install --profile minimal "$RUSTUP_TOOLCHAIN"
rustup target add x86_64-unknown-none x86_64-unknown-linux-musl aarch64-unknown-none-softfloat

# Where there is no Landlock, submissions are built by another user, who must not see these.
mkdir -p labs "$root/submission"
chmod 700 . "$root/submission"
chmod +x ringside

# Grade the starter now, so that grading needs no network and compiles only the student's files.
./ringside lab --labs labs start "$(cat lab-name)" warm
./ringside lab --labs labs grade --submissions warm --json /dev/null
rm -r warm
