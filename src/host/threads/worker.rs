//! A background thread that takes tasks and hands back their results, in order.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crate::engine::codec;

/// The thread then frees its working memory.
const IDLE: Duration = Duration::from_millis(200);

/// This process is a fork, which has none of the threads. The one behind `SCRIPT DEBUG` runs commands.
static IS_FORK: AtomicBool = AtomicBool::new(false);

extern "C" fn forked() {
    IS_FORK.store(true, Relaxed);
}

/// The main thread's end. A task that panics gives `None`, after the panic hook has logged it.
pub struct Worker<Task, Done> {
    tasks: Sender<Task>,
    results: Receiver<Option<Done>>,
    run_here: Box<dyn Fn(Task) -> Option<Done> + Send>,
    done_here: RefCell<VecDeque<Option<Done>>>,
}

/// Runs a task that changes nothing but its own tools, which a panic leaves new.
pub fn attempt<Tools: Default, Done>(
    tools: &mut Tools,
    task: impl FnOnce(&mut Tools) -> Done,
) -> Option<Done> {
    catch_unwind(AssertUnwindSafe(|| task(tools))).inspect_err(|_| *tools = Tools::default()).ok()
}

impl<Task: Send + 'static, Done: Send + 'static> Worker<Task, Done> {
    /// Gives nothing if the system refuses a thread. `run` keeps its `Tools` until the thread goes idle.
    pub fn start<Tools: Default + 'static>(name: &str, run: fn(Task, &mut Tools) -> Done) -> Option<Self> {
        static WATCH_FORKS: Once = Once::new();
        // SAFETY: the handler only sets a flag, which is allowed right after a fork.
        WATCH_FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forked)) });
        let ((tasks, inbox), (outbox, results)) = (mpsc::channel(), mpsc::channel());
        let work = move || {
            while let Ok(first) = inbox.recv() {
                let mut tools = Tools::default();
                for task in iter::once(first).chain(iter::from_fn(|| inbox.recv_timeout(IDLE).ok())) {
                    // Sending fails only while the server exits.
                    _ = outbox.send(attempt(&mut tools, |tools| run(task, tools)));
                }
                codec::release_thread_state();
            }
        };
        std::thread::Builder::new().name(name.into()).spawn(work).ok()?;
        let run_here = Box::new(move |task| attempt(&mut Tools::default(), |tools| run(task, tools)));
        Some(Worker { tasks, results, run_here, done_here: RefCell::default() })
    }

    pub fn give(&self, task: Task) {
        if IS_FORK.load(Relaxed) {
            let done = (self.run_here)(task);
            self.done_here.borrow_mut().push_back(done);
        } else {
            self.tasks.send(task).expect("the thread outlives a panic, and never stops");
        }
    }

    /// The next result, if it is ready.
    pub fn poll(&self) -> Option<Option<Done>> {
        if IS_FORK.load(Relaxed) {
            self.done_here.borrow_mut().pop_front()
        } else {
            self.results.try_recv().ok()
        }
    }

    /// The next result, for which a task must be out.
    pub fn wait(&self) -> Option<Done> {
        if IS_FORK.load(Relaxed) { self.poll() } else { self.results.recv().ok() }.flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::Worker;

    #[test]
    fn a_panic_costs_one_result_and_the_tools() {
        let add = |number: u32, sum: &mut u32| {
            *sum += number;
            assert!(number != 13, "an unlucky task");
            *sum
        };
        let worker = Worker::start("test", add).expect("a thread starts");
        [1, 13, 2].into_iter().for_each(|number| worker.give(number));
        assert_eq!([worker.wait(), worker.wait(), worker.wait()], [Some(1), None, Some(2)]);
    }
}
