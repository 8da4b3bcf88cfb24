//! Finds QEMU's virtio devices on the PCI bus.

use virtio_drivers::transport::DeviceType;
use virtio_drivers::transport::pci::bus::{Command, ConfigurationAccess, DeviceFunction, PciRoot};
use virtio_drivers::transport::pci::{PciTransport, virtio_device_type};
use x86_64::instructions::port::Port;

use super::apic;
use crate::devices::virtio::Memory;

const INTERRUPT_LINE: u8 = 0x3c;

/// The first device of this type. Without a vector it is polled, and never interrupts.
pub(crate) fn find(kind: DeviceType, vector: Option<u64>) -> Option<PciTransport> {
    let mut bus = PciRoot::new(PciPorts);
    let (device, _) =
        bus.enumerate_bus(0).find(|(_, info)| virtio_device_type(info) == Some(kind))?;
    let mut command = Command::MEMORY_SPACE | Command::BUS_MASTER;
    match vector {
        Some(vector) => apic::route(PciPorts.read_word(device, INTERRUPT_LINE) as u8, vector),
        None => command |= Command::INTERRUPT_DISABLE,
    }
    let transport = PciTransport::new::<Memory, _>(&mut bus, device).expect("a bad virtio device");
    bus.set_command(device, command);
    Some(transport)
}

/// A PCI device's settings are reached by writing their address to one port and using another.
struct PciPorts;

impl PciPorts {
    fn select(device: DeviceFunction, register: u8) -> Port<u32> {
        let address =
            u32::from_be_bytes([0x80, device.bus, device.device << 3 | device.function, register]);
        // SAFETY: this only chooses a register.
        unsafe { Port::new(0xcf8).write(address) };
        Port::new(0xcfc)
    }
}

impl ConfigurationAccess for PciPorts {
    fn read_word(&self, device: DeviceFunction, register: u8) -> u32 {
        // SAFETY: reading a setting has no effect.
        unsafe { PciPorts::select(device, register).read() }
    }

    fn write_word(&mut self, device: DeviceFunction, register: u8, value: u32) {
        // SAFETY: only the virtio driver writes, and only to its own device.
        unsafe { PciPorts::select(device, register).write(value) }
    }

    unsafe fn unsafe_clone(&self) -> PciPorts {
        PciPorts
    }
}
