//! What QEMU itself saw of a run, as against what the kernel reported.

use abi::PAGE_SIZE;
use boot::{Ending, Machine, Sighting};

/// The program's side, for its constants.
#[allow(dead_code)]
#[path = "../../../user/src/witness.rs"]
pub mod witness;

const MOST_LOOKS: usize = 8;
const MOST_PAGES: u64 = 512;

#[derive(Clone, Default)]
pub struct Watched {
    pub sightings: Vec<Sighting>,
    /// Pieces of the code that ran, each with its address.
    pub code: Vec<(u64, Vec<u8>)>,
    /// For each time that the program showed some pages: the frame of each, if it was present.
    pub looks: Vec<Vec<Option<u64>>>,
    /// The `witness::hash` of the arguments that the program should have been given.
    pub arguments: u64,
    /// As the kernel reported it.
    pub ending: Option<Ending>,
}

impl Watched {
    /// If showing some is the last thing that the program did.
    pub fn look_at_pages(&mut self, machine: &Machine) {
        if self.looks.len() == MOST_LOOKS {
            return;
        }
        let sightings = machine.sightings();
        if let Some(Sighting { arguments: [event, start, count, _], page_table, .. }) =
            sightings.last()
            && *event == witness::PAGES as u64
            && sightings.len() > self.sightings.len()
        {
            let pages =
                (0..MOST_PAGES.min(*count)).map(|page| start.wrapping_add(page * PAGE_SIZE));
            self.looks.push(machine.frames_of(*page_table, &pages.collect::<Vec<u64>>()));
        }
        self.sightings = sightings;
    }
}
