//! Streams, events, captures and futures.

mod capture;
mod captured_events;
mod debug_switch;
mod handles;
mod many;
mod order;
mod racing_captures;
mod soundness;
mod wakers;
