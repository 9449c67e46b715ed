//! The thread that spells out compressed blocks just before a sequential reader gets to them. It is not the compressor's,
//! which can be busy for longer than a reader takes to arrive.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crate::engine::codec;
use crate::engine::log::cache::{self, Decoded, ReadAhead, Request};

/// The thread then frees its working memory.
const IDLE: Duration = Duration::from_millis(200);

struct Link {
    requests: Sender<Request>,
    results: Receiver<Decoded>,
}

impl ReadAhead for Link {
    fn request(&self, request: Request) {
        self.requests.send(request).expect("the thread never stops");
    }

    fn collect(&self) -> Option<Decoded> {
        self.results.try_recv().ok()
    }
}

/// Serves the calling thread's cache.
pub fn start() -> bool {
    let ((requests, inbox), (outbox, results)) = (mpsc::channel(), mpsc::channel());
    cache::read_ahead_with(Box::new(Link { requests, results }));
    std::thread::Builder::new().name("xs-read-ahead".into()).spawn(move || work(&inbox, &outbox)).is_ok()
}

fn work(inbox: &Receiver<Request>, outbox: &Sender<Decoded>) {
    while let Ok(first) = inbox.recv() {
        for request in std::iter::once(first).chain(std::iter::from_fn(|| inbox.recv_timeout(IDLE).ok())) {
            // Sending fails only while the server exits.
            _ = outbox.send(request.run());
        }
        codec::release_thread_state();
    }
}
