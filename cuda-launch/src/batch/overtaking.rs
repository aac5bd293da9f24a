//! The debug switch's warning of work that reaches a batch's stream without the recorder.
//!
//! No query tells what has been enqueued in a stream. So the stream is captured while the closure
//! runs, and whatever the capture caught is reported and then enqueued, still ahead of the batch.
#![allow(unsafe_code)]

use std::panic::Location;
use std::sync::atomic::Ordering;

use super::watched_streams::Watch;
use crate::debug;
use crate::error::Result;
use crate::stream::{Capture, Stream};

pub(super) struct OvertakingWatch<'s> {
    stream: &'s Stream,
    /// `None` once the watch has ended.
    capture: Option<(Capture<'s>, Watch)>,
    run_at: &'static Location<'static>,
}

impl<'s> OvertakingWatch<'s> {
    /// `None` with the switch off, and for a stream that cannot be captured now, or that another
    /// thread is giving work to.
    pub(super) fn begin(stream: &'s Stream, run_at: &'static Location<'static>) -> Option<Self> {
        let watch =
            (stream.0.is_observed && debug::switch().check).then(|| Watch::begin(stream))??;
        let capture = (stream.begin_capture().ok()?, watch);
        stream.0.shared.is_watched.store(true, Ordering::Relaxed);
        Some(Self { stream, capture: Some(capture), run_at })
    }

    pub(super) fn end(&mut self) -> Result<()> {
        let Some((capture, _until_replayed)) = self.capture.take() else { return Ok(()) };
        let (graph, run_at) = (capture.finish(), self.run_at);
        self.stream.0.shared.is_watched.store(false, Ordering::Relaxed);
        let graph = graph.map_err(|error| {
            error.during(format_args!(
                "other code waited for the stream inside the batch's closure at {run_at}, which \
                 CUDA_LAUNCH_DEBUG=check does not allow"
            ))
        })?;
        let count = graph.node_count()?;
        if count == 0 {
            return Ok(());
        }
        debug::warn(format_args!(
            "{count} operations reached stream {} without the recorder during the batch's closure \
             at {run_at}, so they run before all of the batch; wrap them in `Queue::foreign`",
            self.stream.label()
        ));
        // SAFETY: other code enqueued this work a moment ago, and it runs once, as it would have.
        unsafe { graph.replay(self.stream) }
    }
}

impl Drop for OvertakingWatch<'_> {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
