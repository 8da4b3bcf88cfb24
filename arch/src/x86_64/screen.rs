//! Text on the screen, when the boot loader has given us one. When it is full, it starts again at
//! the top: reading video memory back, to scroll, is very slow.

use bootloader_api::info::FrameBufferInfo;
use font8x8::legacy::BASIC_LEGACY;

use super::map_device;
use crate::sync::Lock;

/// The font is 8 by 8, and each of its rows is drawn twice.
const CELL: (usize, usize) = (8, 16);

struct Screen {
    /// Physical until `init`.
    address: u64,
    layout: FrameBufferInfo,
    column: usize,
    row: usize,
}

static SCREEN: Lock<Option<Screen>> = Lock::new(None);

pub(crate) fn describe(address: u64, layout: FrameBufferInfo) {
    *SCREEN.lock() = Some(Screen { address, layout, column: 0, row: 0 });
}

pub(crate) fn init() {
    if let Some(screen) = &mut *SCREEN.lock() {
        screen.address = map_device(screen.address, screen.layout.byte_len as u64);
        (0..screen.layout.height / CELL.1).for_each(|row| screen.clear(row));
    }
}

pub fn write(text: &[u8]) {
    let Some(screen) = &mut *SCREEN.lock() else { return };
    let (columns, rows) = (screen.layout.width / CELL.0, screen.layout.height / CELL.1);
    for byte in text {
        if *byte != b'\n' {
            screen.draw(screen.column, screen.row, BASIC_LEGACY[*byte as usize % 128]);
            screen.column += 1;
        }
        if *byte == b'\n' || screen.column == columns {
            (screen.column, screen.row) = (0, (screen.row + 1) % rows);
            screen.clear(screen.row);
            screen.clear((screen.row + 1) % rows);
        }
    }
}

impl Screen {
    fn clear(&self, row: usize) {
        let length = CELL.1 * self.layout.stride * self.layout.bytes_per_pixel;
        // SAFETY: `init` mapped the whole buffer, and the row is in it.
        unsafe { (self.address as *mut u8).add(row * length).write_bytes(0, length) };
    }

    fn draw(&self, column: usize, row: usize, glyph: [u8; 8]) {
        for (x, y) in (0..CELL.1)
            .flat_map(|y| (0..CELL.0).map(move |x| (x, y)))
            .filter(|(x, y)| glyph[y / 2] >> x & 1 != 0)
        {
            let pixel = (row * CELL.1 + y) * self.layout.stride + column * CELL.0 + x;
            // SAFETY: likewise. Grey is the same in every order of colours.
            unsafe {
                (self.address as *mut u8)
                    .add(pixel * self.layout.bytes_per_pixel)
                    .write_bytes(0xd0, self.layout.bytes_per_pixel)
            };
        }
    }
}
