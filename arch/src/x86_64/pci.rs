//! A PC's PCI bus.

use virtio_drivers::transport::pci::bus::{ConfigurationAccess, DeviceFunction, PciRoot};
use x86_64::instructions::port::Port;

use super::apic;

const INTERRUPT_LINE: u8 = 0x3c;

/// The firmware has given the device its addresses, and noted which line it interrupts on.
pub fn connect(_: &mut PciRoot<Settings>, device: DeviceFunction, vector: Option<u64>) {
    if let Some(vector) = vector {
        apic::route(Settings.read_word(device, INTERRUPT_LINE) as u8, vector);
    }
}

/// A PCI device's settings are reached by writing their address to one port and using another.
pub struct Settings;

impl Settings {
    fn select(device: DeviceFunction, register: u8) -> Port<u32> {
        let address =
            u32::from_be_bytes([0x80, device.bus, device.device << 3 | device.function, register]);
        // SAFETY: this only chooses a register.
        unsafe { Port::new(0xcf8).write(address) };
        Port::new(0xcfc)
    }
}

impl ConfigurationAccess for Settings {
    fn read_word(&self, device: DeviceFunction, register: u8) -> u32 {
        // SAFETY: reading a setting has no effect.
        unsafe { Settings::select(device, register).read() }
    }

    fn write_word(&mut self, device: DeviceFunction, register: u8, value: u32) {
        // SAFETY: only the virtio driver writes, and only to its own device.
        unsafe { Settings::select(device, register).write(value) }
    }

    unsafe fn unsafe_clone(&self) -> Settings {
        Settings
    }
}
