//! Drops that wait for the device, done on a thread that nobody waits for.
//!
//! The thread is started when there is something to drop, and ends when there is nothing left.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::sync::lock;

#[derive(Default)]
pub(super) struct BackgroundDrops(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    values: VecDeque<Box<dyn Send>>,
    has_thread: bool,
}

impl BackgroundDrops {
    pub(super) fn push(self: &Arc<Self>, value: Box<dyn Send>) {
        let mut queue = lock(&self.0);
        queue.values.push_back(value);
        if std::mem::replace(&mut queue.has_thread, true) {
            return;
        }
        drop(queue);
        let (shared, thread) = (self.clone(), std::thread::Builder::new());
        if thread.name("cuda-launch-free".into()).spawn(move || shared.work()).is_err() {
            self.work();
        }
    }

    fn work(&self) {
        loop {
            let mut queue = lock(&self.0);
            let Some(value) = queue.values.pop_front() else {
                queue.has_thread = false;
                return;
            };
            drop(queue);
            drop(value);
        }
    }

    /// Drops what is queued now, on this thread.
    pub(super) fn help(&self) {
        let values = std::mem::take(&mut lock(&self.0).values);
        drop(values);
    }
}
