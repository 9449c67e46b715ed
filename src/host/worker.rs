//! A background thread that takes tasks and hands back their results, in order.

use std::iter;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crate::engine::codec;

/// The thread then frees its working memory.
const IDLE: Duration = Duration::from_millis(200);

/// The main thread's end.
pub struct Worker<Task, Done> {
    tasks: Sender<Task>,
    results: Receiver<Done>,
}

impl<Task: Send + 'static, Done: Send + 'static> Worker<Task, Done> {
    /// Gives nothing if the system refuses a thread. `run` keeps its `Tools` until the thread goes idle.
    pub fn start<Tools: Default + 'static>(name: &str, run: fn(Task, &mut Tools) -> Done) -> Option<Self> {
        let ((tasks, inbox), (outbox, results)) = (mpsc::channel(), mpsc::channel());
        let work = move || {
            while let Ok(first) = inbox.recv() {
                let mut tools = Tools::default();
                for task in iter::once(first).chain(iter::from_fn(|| inbox.recv_timeout(IDLE).ok())) {
                    // Sending fails only while the server exits.
                    _ = outbox.send(run(task, &mut tools));
                }
                codec::release_thread_state();
            }
        };
        std::thread::Builder::new().name(name.into()).spawn(work).ok().map(|_| Worker { tasks, results })
    }

    pub fn give(&self, task: Task) {
        self.tasks.send(task).expect("the thread never stops");
    }

    /// The next result, if it is ready.
    pub fn poll(&self) -> Option<Done> {
        self.results.try_recv().ok()
    }

    /// The next result, for which a task must be out.
    pub fn wait(&self) -> Done {
        self.results.recv().expect("the thread never stops")
    }
}
