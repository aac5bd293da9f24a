//! Tests of the stand-in itself, by raw driver calls. The other tests rely on it to give wrong
//! values when order is missing, so these show that it does, and right ones when order is there.

#[macro_use]
mod calls;

mod captures;
mod graphs;
mod pools;
mod queries;
mod queues;
mod races;
mod reading;
mod rows;
mod user_objects;
mod waiting;
