//! The board's PCI bus. No firmware has run, so the kernel gives each device its addresses.

use virtio_drivers::transport::pci::bus::{ConfigurationAccess, DeviceFunction, PciRoot};

use super::{direct, gic};
use crate::sync::Global;

const SETTINGS: u64 = 0x3f00_0000;
/// The bus has four interrupt lines, which the slots take in turn.
const FIRST_LINE: u64 = 35;
/// Which of a virtio device's six ranges has its registers.
const REGISTERS: u8 = 4;

static NEXT_ADDRESS: Global<u64> = Global::new(0x1000_0000);

pub fn connect(bus: &mut PciRoot<Settings>, device: DeviceFunction, interrupt: Option<u64>) {
    let range = bus.bar_info(device, REGISTERS).ok().flatten();
    let (_, size) =
        range.and_then(|range| range.memory_address_size()).expect("a bad virtio device");
    let address = NEXT_ADDRESS.get().next_multiple_of(size);
    NEXT_ADDRESS.set(address + size);
    bus.set_bar_64(device, REGISTERS, address);
    if let Some(number) = interrupt {
        assert!(number == FIRST_LINE + device.device as u64 % 4, "a device is in the wrong slot");
        gic::enable(number);
    }
}

/// Each function of each device has a page of settings.
pub struct Settings;

fn setting(device: DeviceFunction, register: u8) -> *mut u32 {
    direct(SETTINGS + (device.device as u64 * 8 + device.function as u64) * 4096 + register as u64)
}

impl ConfigurationAccess for Settings {
    fn read_word(&self, device: DeviceFunction, register: u8) -> u32 {
        // SAFETY: the direct map has it, and reading a setting has no effect.
        unsafe { setting(device, register).read_volatile() }
    }

    fn write_word(&mut self, device: DeviceFunction, register: u8, value: u32) {
        // SAFETY: only the virtio driver writes, and only to its own device.
        unsafe { setting(device, register).write_volatile(value) }
    }

    unsafe fn unsafe_clone(&self) -> Settings {
        Settings
    }
}
