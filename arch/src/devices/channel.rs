//! The wire to the host: port 1 of a virtio serial device. (Port 0, the console, drops bytes when
//! the host reads slowly.)

use alloc::{boxed::Box, collections::VecDeque, vec, vec::Vec};
use virtio_drivers::queue::VirtQueue;
use virtio_drivers::transport::{DeviceStatus, DeviceType, Transport, pci::PciTransport};

use super::virtio::Memory;
use crate::{irq, machine::pci};

const CONTROL_QUEUE: u16 = 3;
const RECEIVE_QUEUE: u16 = 4;
const SEND_QUEUE: u16 = 5;
const MULTIPORT: u64 = 1 << 1;
const VERSION_1: u64 = 1 << 32;
/// A control message: port 1, the event "open", and the value 1.
const OPEN_PORT_1: [u8; 8] = [1, 0, 0, 0, 6, 0, 1, 0];
const BUFFERS: usize = 32;

pub struct Channel {
    // First, so that on a drop the device is reset before its memory is freed.
    transport: PciTransport,
    _control: VirtQueue<Memory, 2>,
    send: VirtQueue<Memory, 2>,
    receive: VirtQueue<Memory, BUFFERS>,
    /// The buffers that the device may fill, in the order in which it will.
    lent: VecDeque<(u16, Box<[u8]>)>,
}

impl Channel {
    pub(crate) fn open() -> Option<Channel> {
        let mut transport = pci::find(DeviceType::Console, Some(irq::CHANNEL))?;
        let greeted = DeviceStatus::ACKNOWLEDGE | DeviceStatus::DRIVER;
        transport.set_status(DeviceStatus::empty());
        transport.set_status(greeted);
        transport.write_driver_features(VERSION_1 | MULTIPORT);
        transport.set_status(greeted | DeviceStatus::FEATURES_OK);
        let mut control = VirtQueue::new(&mut transport, CONTROL_QUEUE, false, false).ok()?;
        let mut send = VirtQueue::new(&mut transport, SEND_QUEUE, false, false).ok()?;
        let receive = VirtQueue::new(&mut transport, RECEIVE_QUEUE, false, false).ok()?;
        // We wait for each send, so only input needs to interrupt.
        control.set_dev_notify(false);
        send.set_dev_notify(false);
        transport.finish_init();
        control.add_notify_wait_pop(&[&OPEN_PORT_1], &mut [], &mut transport).ok()?;

        let mut channel =
            Channel { transport, _control: control, send, receive, lent: VecDeque::new() };
        for _ in 0..BUFFERS {
            channel.lend(vec![0; 4096].into_boxed_slice());
        }
        channel.transport.notify(RECEIVE_QUEUE);
        Some(channel)
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.send
            .add_notify_wait_pop(&[bytes], &mut [], &mut self.transport)
            .expect("the channel broke");
    }

    /// Appends whatever has arrived.
    pub fn receive(&mut self, into: &mut Vec<u8>) {
        while self.receive.can_pop() {
            let (token, mut buffer) = self.lent.pop_front().expect("the device has our buffers");
            // SAFETY: this is the buffer that was lent with this token.
            let count = unsafe { self.receive.pop_used(token, &[], &mut [&mut buffer]) };
            into.extend_from_slice(&buffer[..count.expect("the channel broke") as usize]);
            self.lend(buffer);
        }
        self.transport.notify(RECEIVE_QUEUE);
    }

    /// The device holds its interrupt line up until this is called.
    pub fn acknowledge_interrupt(&mut self) {
        self.transport.ack_interrupt();
    }

    fn lend(&mut self, mut buffer: Box<[u8]>) {
        // SAFETY: the buffer waits untouched in `lent` until the device gives it back.
        let token =
            unsafe { self.receive.add(&[], &mut [&mut buffer]) }.expect("the queue has room");
        self.lent.push_back((token, buffer));
    }
}
