//! Threads that stand in for ranks, for tests.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::Cluster;

struct Peer {
    rank: usize,
    outboxes: Vec<Sender<Vec<u8>>>,
    inboxes: Mutex<Vec<Receiver<Vec<u8>>>>,
}

/// Runs `work` once for each of `size` ranks.
pub fn launch(size: usize, work: impl Fn(&dyn Cluster) + Sync) {
    let mut peers: Vec<Peer> =
        (0..size).map(|rank| Peer { rank, outboxes: Vec::new(), inboxes: Mutex::default() }).collect();
    for (from, to) in (0..size).flat_map(|from| (0..size).map(move |to| (from, to))) {
        let (sender, receiver) = channel();
        peers[from].outboxes.push(sender);
        peers[to].inboxes.get_mut().unwrap().push(receiver);
    }
    std::thread::scope(|scope| {
        for peer in peers {
            let work = &work;
            scope.spawn(move || work(&peer));
        }
    });
}

impl Cluster for Peer {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.outboxes.len()
    }

    fn exchange(&self, to: usize, outgoing: &[u8], from: usize, incoming: &mut [u8]) {
        if !outgoing.is_empty() {
            self.outboxes[to].send(outgoing.to_vec()).unwrap();
        }
        if !incoming.is_empty() {
            incoming.copy_from_slice(&self.inboxes.lock().unwrap()[from].recv().unwrap());
        }
    }

    fn all_gather(&self, message: &[u8]) -> Vec<Vec<u8>> {
        self.outboxes.iter().for_each(|outbox| outbox.send(message.to_vec()).unwrap());
        self.inboxes.lock().unwrap().iter().map(|inbox| inbox.recv().unwrap()).collect()
    }
}
