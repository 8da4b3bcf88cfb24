//! Finds virtio devices on the PCI bus, and shares memory with them.

use alloc::alloc::{Layout, alloc_zeroed, dealloc};
use alloc::boxed::Box;
use core::ops::Range;
use core::ptr::{self, NonNull};
use virtio_drivers::transport::pci::bus::{Command, PciRoot};
use virtio_drivers::transport::pci::{PciTransport, virtio_device_type};
use virtio_drivers::transport::{DeviceStatus, DeviceType, Transport};
use virtio_drivers::{BufferDirection, Hal, PhysAddr};

use crate::machine::{DIRECT_MAP, KERNEL_STACKS, direct, map_device, mmu, pci};

pub(crate) const ANY_SLOT: Range<u8> = 0..32;

/// The first device of this type. Without an interrupt's number it is polled.
pub(crate) fn find(
    kind: DeviceType,
    slots: Range<u8>,
    interrupt: Option<u64>,
) -> Option<PciTransport> {
    let mut bus = PciRoot::new(pci::Settings);
    let (device, _) = bus
        .enumerate_bus(0)
        .find(|(at, info)| slots.contains(&at.device) && virtio_device_type(info) == Some(kind))?;
    pci::connect(&mut bus, device, interrupt);
    let transport = PciTransport::new::<Memory, _>(&mut bus, device).expect("a bad virtio device");
    let mut command = Command::MEMORY_SPACE | Command::BUS_MASTER;
    command.set(Command::INTERRUPT_DISABLE, interrupt.is_none());
    bus.set_command(device, command);
    Some(transport)
}

/// Resets a device, and says which of its features will be used.
pub(crate) fn greet(transport: &mut PciTransport, features: u64) {
    const VERSION_1: u64 = 1 << 32;
    let greeted = DeviceStatus::ACKNOWLEDGE | DeviceStatus::DRIVER;
    transport.set_status(DeviceStatus::empty());
    transport.set_status(greeted);
    transport.write_driver_features(VERSION_1 | features);
    transport.set_status(greeted | DeviceStatus::FEATURES_OK);
}

/// Tells a device that a queue has more for it. The device must see the queue's new entries first.
pub(crate) fn notify(transport: &mut PciTransport, queue: u16) {
    mmu::finish_stores_for_devices();
    transport.notify(queue);
}

/// A device uses physical addresses. The heap is in the direct map, so its addresses convert by
/// subtraction; a buffer from anywhere else is copied through the heap.
pub(crate) struct Memory;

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
