//! Servers with clients at work on them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, Scope, ScopedJoinHandle};

use super::history::{History, Kind};
use super::ledger::{self, LEDGER};
use super::link::{Link, Role, Route};
use super::rig::Rig;
use super::settings::{Setting, Setup};
use super::workload::{KEPT, QUEUES, Workload, is_drained};
use super::{filler, readers};
use crate::seeded;
use crate::support::wait_until;

const PRODUCERS: u64 = 2;
const CONSUMERS: [&str; 2] = ["ann", "bob"];
const POLLERS: usize = 4;

type Thread<'scope> = ScopedJoinHandle<'scope, ()>;

pub struct Scene<'a> {
    pub rig: &'a mut Rig,
    pub workload: &'a Workload<'a>,
    /// They stop first, so that the groups can be drained.
    producers: Vec<Thread<'a>>,
    consumers: Vec<Thread<'a>>,
}

/// Runs the clients on new servers for as long as `disturb` takes, then drains the groups.
pub fn run(setup: Setup, series: u64, disturb: impl FnOnce(&mut Scene)) -> History {
    let (mut rig, route) = (Rig::start(setup), Route::new(setup));
    let workload = Workload::new(&route);
    workload.create_streams(&mut rig.home.primary.client());
    rig.settle();
    rig.direct(&route);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        thread::scope(|scope| {
            let mut scene =
                Scene { rig: &mut rig, workload: &workload, producers: vec![], consumers: vec![] };
            (scene.producers, scene.consumers) = start_clients(scope, &workload, series);
            scene.let_work(50);
            scene.expect_settings_at_work();
            disturb(&mut scene);
            scene.finish();
        });
    }));
    // A crash explains whatever else went wrong.
    rig.assert_none_crashed();
    outcome.unwrap_or_else(|failure| resume_unwind(failure));
    // What is checked has been through the AOF or a snapshot once more.
    rig.crash(|_| ());
    rig.settle();
    note_disagreements(&rig, &workload, "after the last restart");
    workload.take_stock(&mut rig.home.primary.client());
    std::mem::take(&mut workload.history())
}

fn start_clients<'scope>(
    scope: &'scope Scope<'scope, '_>,
    workload: &'scope Workload,
    series: u64,
) -> (Vec<Thread<'scope>>, Vec<Thread<'scope>>) {
    let mut clients = 0;
    let mut start = |client: Box<dyn FnOnce(_) + Send + 'scope>| {
        clients += 1;
        let rng = seeded(series << 8 | clients);
        scope.spawn(move || client(rng))
    };
    let mut producers = vec![
        start(Box::new(|rng| ledger::append(workload, rng))),
        start(Box::new(|_| ledger::consume(workload))),
        start(Box::new(|rng| filler::churn(workload, rng))),
    ];
    for number in 0..PRODUCERS {
        producers.push(start(Box::new(move |rng| workload.produce(number, rng))));
    }
    for drill in &workload.drills {
        let link = Link::writer(workload.route);
        producers.push(start(Box::new(|rng| drill.run(link, &workload.is_producing, rng))));
    }
    if workload.route.setup.has(Setting::IoThreads) {
        producers.extend((0..POLLERS).map(|_| start(Box::new(|_| readers::poll(workload)))));
    }
    let mut consumers = Vec::new();
    for (queue, name) in QUEUES.into_iter().flat_map(|queue| CONSUMERS.map(|name| (queue, name))) {
        consumers.push(start(Box::new(move |rng| workload.work(queue, name, rng))));
    }
    for stream in [KEPT, LEDGER] {
        for role in [Role::Primary, Role::Replica] {
            consumers.push(start(Box::new(move |rng| readers::follow(workload, stream, role, rng))));
        }
    }
    (producers, consumers)
}

fn note_disagreements(rig: &Rig, workload: &Workload, when: &str) {
    let found = rig.disagreements();
    workload
        .history()
        .violations
        .extend(found.iter().map(|what| (Kind::Diverged, format!("{when}: {what}"))));
}

impl Scene<'_> {
    /// Gives up at once when a client or a server has failed.
    #[track_caller]
    fn wait_until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_until(what, || {
            self.rig.assert_none_crashed();
            let has_failed = self.producers.iter().chain(&self.consumers).any(Thread::is_finished);
            assert!(!has_failed, "a client has failed");
            condition()
        });
    }

    /// Waits until this many more appends and acknowledgements, and a tenth as many native appends, are confirmed.
    pub fn let_work(&self, count: u64) {
        let Workload { appends, acks, native_appends, .. } = self.workload;
        let goals = [(appends, count), (acks, count), (native_appends, count / 10)]
            .map(|(counter, more)| (counter, counter.load(SeqCst) + more));
        self.wait_until("the clients get through", || {
            goals.iter().all(|(counter, goal)| counter.load(SeqCst) >= *goal)
        });
    }

    fn expect_settings_at_work(&self) {
        let home = &self.rig.home;
        for row in self.rig.setup.rows() {
            let server = if row.needs == Some(Setting::Replica) { home.replica() } else { &home.primary };
            self.wait_until(&format!("{:?} is at work", row.setting), || (row.is_at_work)(server));
        }
    }

    pub fn compare_servers(&self, when: &str) {
        note_disagreements(self.rig, self.workload, when);
    }

    fn finish(mut self) {
        self.wait_until("every form of write is confirmed", || {
            self.workload.drills.iter().all(|drill| drill.is_complete())
        });
        self.workload.is_producing.store(false, SeqCst);
        self.producers.drain(..).for_each(|producer| producer.join().expect("the producer ran to its end"));
        let mut client = self.rig.home.primary.client();
        self.wait_until("the groups are drained", || is_drained(&mut client));
        self.compare_servers("at the end");
        drop(self);
        // On Redis 7.2 a blocking command that waited out a pause never times out.
        client.ok("CLIENT KILL TYPE normal");
    }
}

/// The clients stop even when the test fails.
impl Drop for Scene<'_> {
    fn drop(&mut self) {
        self.workload.is_producing.store(false, SeqCst);
        self.workload.is_working.store(false, SeqCst);
    }
}
