//! The wires to the host: two ports of a virtio serial device. (Port 0, the console, drops bytes when
//! the host reads slowly.)

use alloc::{boxed::Box, collections::VecDeque, vec, vec::Vec};
use virtio_drivers::queue::VirtQueue;
use virtio_drivers::transport::{DeviceType, Transport, pci::PciTransport};

use super::virtio::{self, Memory};
use crate::{Port, irq};

const CONTROL_QUEUE: u16 = 3;
const MULTIPORT: u64 = 1 << 1;
const BUFFERS: usize = 32;

pub struct Channel {
    // First, so that on a drop the device is reset before its memory is freed.
    transport: PciTransport,
    _control: VirtQueue<Memory, 2>,
    wires: Vec<Wire>,
}

struct Wire {
    send: VirtQueue<Memory, 2>,
    receive: VirtQueue<Memory, BUFFERS>,
    /// The buffers that the device may fill, in the order in which it will.
    lent: VecDeque<(u16, Box<[u8]>)>,
}

/// Each port has two queues: this one, and the next for sending.
fn receive_queue(port: Port) -> u16 {
    2 * (port as u16 + 1)
}

impl Channel {
    pub(crate) fn open(ports: &[Port]) -> Option<Channel> {
        let mut transport =
            virtio::find(DeviceType::Console, virtio::ANY_SLOT, Some(irq::CHANNEL))?;
        virtio::greet(&mut transport, MULTIPORT);
        let mut control = VirtQueue::new(&mut transport, CONTROL_QUEUE, false, false).ok()?;
        control.set_dev_notify(false);
        let wires = ports.iter().map(|port| Wire::new(&mut transport, *port));
        let mut wires = wires.collect::<Option<Vec<Wire>>>()?;
        transport.finish_init();

        for (port, wire) in ports.iter().zip(&mut wires) {
            // The port, the event "open", and the value 1.
            let message = [*port as u8, 0, 0, 0, 6, 0, 1, 0];
            control.add_notify_wait_pop(&[&message], &mut [], &mut transport).ok()?;
            (0..BUFFERS).for_each(|_| wire.lend(vec![0; 4096].into_boxed_slice()));
            virtio::notify(&mut transport, receive_queue(*port));
        }
        Some(Channel { transport, _control: control, wires })
    }

    pub fn send(&mut self, port: Port, bytes: &[u8]) {
        let queue = &mut self.wires[port as usize - 1].send;
        queue
            .add_notify_wait_pop(&[bytes], &mut [], &mut self.transport)
            .expect("the channel broke");
    }

    /// Appends whatever has arrived.
    pub fn receive(&mut self, port: Port, into: &mut Vec<u8>) {
        let (wire, before) = (&mut self.wires[port as usize - 1], into.len());
        while wire.receive.can_pop() {
            let (token, mut buffer) = wire.lent.pop_front().expect("the device has our buffers");
            // SAFETY: this is the buffer that was lent with this token.
            let count = unsafe { wire.receive.pop_used(token, &[], &mut [&mut buffer]) };
            into.extend_from_slice(&buffer[..count.expect("the channel broke") as usize]);
            wire.lend(buffer);
        }
        if into.len() > before {
            virtio::notify(&mut self.transport, receive_queue(port));
        }
    }

    /// The device holds its interrupt line up until this is called.
    pub fn acknowledge_interrupt(&mut self) {
        self.transport.ack_interrupt();
    }
}

impl Wire {
    fn new(transport: &mut PciTransport, port: Port) -> Option<Wire> {
        let mut receive = VirtQueue::new(transport, receive_queue(port), false, false).ok()?;
        let mut send = VirtQueue::new(transport, receive_queue(port) + 1, false, false).ok()?;
        // We wait for each send and for each answer, so only news needs to interrupt.
        send.set_dev_notify(false);
        receive.set_dev_notify(port == Port::News);
        Some(Wire { send, receive, lent: VecDeque::new() })
    }

    fn lend(&mut self, mut buffer: Box<[u8]>) {
        // SAFETY: the buffer waits untouched in `lent` until the device gives it back.
        let token = unsafe { self.receive.add(&[], &mut [&mut buffer]) };
        self.lent.push_back((token.expect("the queue has room"), buffer));
    }
}
