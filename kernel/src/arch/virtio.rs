//! Finds QEMU's virtio devices on the PCI bus, and shares memory with them.

use alloc::alloc::{Layout, alloc_zeroed, dealloc};
use alloc::boxed::Box;
use core::ptr::{self, NonNull};
use virtio_drivers::transport::DeviceType;
use virtio_drivers::transport::pci::bus::{Command, ConfigurationAccess, DeviceFunction, PciRoot};
use virtio_drivers::transport::pci::{PciTransport, virtio_device_type};
use virtio_drivers::{BufferDirection, Hal, PhysAddr};
use x86_64::instructions::port::Port;

use super::apic;
use super::kernel_map::{DIRECT_MAP, KERNEL_STACKS, direct, map_device};

const INTERRUPT_LINE: u8 = 0x3c;

/// The first device of this type. Without a vector it is polled, and never interrupts.
pub(super) fn find(kind: DeviceType, vector: Option<u64>) -> Option<PciTransport> {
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

/// A device uses physical addresses. The heap is in the direct map, so its addresses convert by
/// subtraction; a buffer from anywhere else is copied through the heap.
pub(super) struct Memory;

fn physical(buffer: *const u8) -> Option<PhysAddr> {
    (DIRECT_MAP..KERNEL_STACKS).contains(&(buffer as u64)).then(|| buffer as u64 - DIRECT_MAP)
}

fn whole_pages(count: usize) -> Layout {
    Layout::from_size_align(count * 4096, 4096).expect("a few pages")
}

// SAFETY: all memory given to a device is contiguous, and stays allocated until it is taken back.
unsafe impl Hal for Memory {
    fn dma_alloc(pages: usize, _: BufferDirection) -> (PhysAddr, NonNull<u8>) {
        // SAFETY: the size is not zero.
        let memory = NonNull::new(unsafe { alloc_zeroed(whole_pages(pages)) }).expect("no memory");
        (memory.as_ptr() as u64 - DIRECT_MAP, memory)
    }

    unsafe fn dma_dealloc(_: PhysAddr, memory: NonNull<u8>, pages: usize) -> i32 {
        // SAFETY: it came from `dma_alloc`.
        unsafe { dealloc(memory.as_ptr(), whole_pages(pages)) };
        0
    }

    unsafe fn mmio_phys_to_virt(address: PhysAddr, size: usize) -> NonNull<u8> {
        NonNull::new(map_device(address, size as u64) as *mut u8)
            .expect("the direct map is not at 0")
    }

    unsafe fn share(buffer: NonNull<[u8]>, _: BufferDirection) -> PhysAddr {
        physical(buffer.as_ptr().cast()).unwrap_or_else(|| {
            // SAFETY: the driver promises that the buffer is valid.
            let copy: Box<[u8]> = unsafe { buffer.as_ref() }.into();
            Box::into_raw(copy).cast::<u8>() as u64 - DIRECT_MAP
        })
    }

    unsafe fn unshare(address: PhysAddr, mut buffer: NonNull<[u8]>, direction: BufferDirection) {
        if physical(buffer.as_ptr().cast()).is_some() {
            return;
        }
        // SAFETY: `share` made this copy, and the driver still has the buffer for the device to fill.
        unsafe {
            let copy =
                Box::from_raw(ptr::slice_from_raw_parts_mut(direct::<u8>(address), buffer.len()));
            if direction != BufferDirection::DriverToDevice {
                buffer.as_mut().copy_from_slice(&copy);
            }
        }
    }
}
