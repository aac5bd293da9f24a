//! Eight threads that launch one kernel on a stream each.

use std::cell::RefCell;

use anyhow::{Result, anyhow};
use cuda_launch::Context;
use cuda_launch::sys::Library;

use crate::timing::{Table, Way, compare};
use crate::work::{self, PLAIN, Work};

const THREADS: usize = 8;
const LAUNCHES: usize = 500;

pub fn measure(context: &Context) -> Result<Table> {
    let (library, kernel) = (Library::open()?, work::load(context)?);
    let works = (0..THREADS).map(|_| Work::new(&library, context.new_stream()?, kernel.clone()));
    let works = RefCell::new(works.collect::<Result<Vec<_>>>()?);
    let run = |way: fn(&mut Work, usize, usize) -> Result<()>| {
        let mut works = works.borrow_mut();
        std::thread::scope(|scope| {
            let threads: Vec<_> = works
                .iter_mut()
                .map(|work| scope.spawn(move || way(work, PLAIN, LAUNCHES)))
                .collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
        })
    };
    let ways: Vec<Way<'_>> = vec![
        ("raw", Box::new(|| run(Work::raw))),
        ("raw again", Box::new(|| run(Work::raw))),
        ("cuda-launch", Box::new(|| run(Work::ours))),
    ];
    compare(
        format!("{THREADS} threads on {THREADS} streams"),
        context,
        THREADS * LAUNCHES,
        101,
        ways,
    )
}
