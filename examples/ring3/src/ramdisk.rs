//! The programs to run. The boot loader puts a tar archive of them in memory.

use bootloader_api::BootInfo;
use core::{ffi::CStr, slice};

/// A tar archive is a header of one block, then the file padded to whole blocks, and so on.
const BLOCK: usize = 512;

/// Empty if there is no ramdisk.
pub fn contents(boot: &BootInfo) -> &'static [u8] {
    let Some(address) = boot.ramdisk_addr.into_option() else { return &[] };
    // SAFETY: the boot loader mapped that many bytes there, and nothing changes them.
    unsafe { slice::from_raw_parts(address as *const u8, boot.ramdisk_len as usize) }
}

/// Takes the first file off the archive, and returns its name and its contents.
pub fn next_file(archive: &mut &'static [u8]) -> Option<(&'static str, &'static [u8])> {
    let (header, rest) = archive.split_at_checked(BLOCK)?;
    let name = CStr::from_bytes_until_nul(header).ok()?.to_str().unwrap_or("?");
    // The size is text, in octal. The archive ends with a block of zeros, which has no digits.
    let size = usize::from_str_radix(str::from_utf8(&header[124..135]).ok()?, 8).ok()?;

    *archive = rest.get(size.next_multiple_of(BLOCK)..)?;
    Some((name, &rest[..size]))
}
