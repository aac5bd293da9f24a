//! Steps that mix a batch with cudarc's own calls. They only copy and fill, so the tests on the GPU
//! and those on the stand-in both run them.

use std::sync::Arc;

use cuda_launch::{
    Batch, CudarcViews, ErrorKind, Kernel, LaunchConfig, PlainReason, Queue, Route, Stream,
};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream};

use crate::kernels::{PORTABLE, load};
use crate::refused;

/// cudarc's default stream, its per-thread stream, or a new one.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Default,
    PerThread,
    New,
}

const KINDS: [Kind; 3] = [Kind::Default, Kind::PerThread, Kind::New];

/// What a step has cudarc do, without telling the recorder.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stray {
    Nothing,
    Clear,
    Copy,
    Download,
}

struct Step {
    theirs: Arc<CudaStream>,
    stream: Stream,
    first: CudaSlice<u32>,
    second: CudaSlice<u32>,
    out: CudaSlice<u32>,
}

impl Step {
    fn new(kind: Kind, is_tracked: bool) -> Self {
        let context = CudaContext::new(0).unwrap();
        if !is_tracked {
            // SAFETY: all memory of this step is used on one stream.
            unsafe { context.disable_event_tracking() };
        }
        // cudarc waits for its events only once the context has made a stream.
        let new = context.new_stream().unwrap();
        let theirs = match kind {
            Kind::Default => context.default_stream(),
            Kind::PerThread => context.per_thread_stream(),
            Kind::New => new,
        };
        let [first, second, out] = [(); 3].map(|()| theirs.alloc_zeros(1).unwrap());
        Self { stream: Stream::from_cudarc(&theirs).unwrap(), theirs, first, second, out }
    }

    fn exclusive(&self) -> Batch {
        // SAFETY: no other thread uses the stream.
        unsafe { Batch::exclusive(&self.stream) }
    }

    /// Runs the step, and if that succeeds, asserts that cudarc's call has taken its place in it.
    fn run(&mut self, batch: &mut Batch, stray: Stray, value: u32) -> cuda_launch::Result<Route> {
        let (Self { theirs, first, second, out, .. }, mut downloaded) = (self, None);
        let report = batch.run(|on| {
            on.upload_into(&[value], &mut *first)?;
            on.fill(&mut *second, 1)?;
            // A call that fails must fail the run, even if the closure ignores that.
            match stray {
                Stray::Nothing => {}
                Stray::Clear => _ = theirs.memset_zeros(second),
                Stray::Copy => _ = theirs.memcpy_dtod(first, second),
                Stray::Download => downloaded = theirs.clone_dtoh(first).ok(),
            }
            on.copy(&*second, &mut *out)?;
            on.fill_zero(&mut *first)
        })?;
        let expected = match stray {
            Stray::Clear => 0,
            Stray::Copy => value,
            _ => 1,
        };
        assert_eq!(theirs.clone_dtoh(out).unwrap(), [expected], "{stray:?}, {report:?}");
        assert_eq!(downloaded, (stray == Stray::Download).then(|| vec![value]));
        Ok(report.route())
    }
}

/// A default batch keeps cudarc's calls in order on each of its streams, tracked or not.
pub fn calls_are_in_order_by_default() {
    for (kind, is_tracked) in KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let mut step = Step::new(kind, is_tracked);
        let mut batch = Batch::new(&step.stream);
        for (stray, value) in
            [Stray::Clear, Stray::Copy, Stray::Download].repeat(3).into_iter().zip(2..)
        {
            let route = step.run(&mut batch, stray, value).unwrap();
            assert_eq!(route, Route::Plain(PlainReason::SharedStream), "{kind:?}");
        }
    }
}

/// An exclusive batch puts cudarc's fills and copies into its graph, if tracking is off.
pub fn untracked_calls_join_an_exclusive_graph() {
    for kind in [Kind::PerThread, Kind::New] {
        for stray in [Stray::Clear, Stray::Copy] {
            let mut step = Step::new(kind, false);
            let mut batch = step.exclusive();
            let routes = [2, 3, 4, 5].map(|value| step.run(&mut batch, stray, value).unwrap());
            assert!(matches!(routes[2..], [Route::Replayed(_), Route::Replayed(_)]), "{routes:?}");
        }
    }
}

/// Where cudarc's call cannot be captured, the run fails and enqueues nothing. Without that call,
/// the same step makes a graph.
pub fn calls_that_cannot_be_captured_fail_an_exclusive_run() {
    for (kind, is_tracked) in KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        for stray in [Stray::Clear, Stray::Copy, Stray::Download] {
            if !is_tracked && kind != Kind::Default && stray != Stray::Download {
                continue;
            }
            println!("{kind:?}, tracked: {is_tracked}, {stray:?}");
            let mut step = Step::new(kind, is_tracked);
            let mut batch = step.exclusive();
            let routes =
                [2, 3, 4].map(|value| step.run(&mut batch, Stray::Nothing, value).unwrap());
            assert!(matches!(routes[2], Route::Replayed(_)), "{routes:?}");
            step.theirs.memset_zeros(&mut step.out).unwrap();
            refused(step.run(&mut batch, stray, 5), ErrorKind::Capture, &[]);
            // cudarc keeps the error of a wait for its next call, whichever that is.
            _ = step.theirs.context().check_err();
            assert_eq!(step.theirs.clone_dtoh(&step.out).unwrap(), [0]);
            assert!(matches!(step.run(&mut batch, Stray::Nothing, 6).unwrap(), Route::Replayed(_)));
        }
    }
}

/// cudarc's calls take views of our buffers, temporaries included, and ours take its views.
pub fn each_side_takes_views_of_the_others_memory() {
    fn step<'a>(
        on: &mut impl Queue<'a>,
        theirs: &Arc<CudaStream>,
        out: &mut CudaSlice<u32>,
        value: u32,
    ) -> anyhow::Result<()> {
        let (from, mut to) = (on.alloc_from(&[0, value])?, on.alloc_zeros::<u32>(2)?);
        theirs.memcpy_dtod(&on.view(from.slice(1..)?)?, &mut on.view_mut(to.slice_mut(..1)?)?)?;
        on.fill(&mut out.slice_mut(..1), value + 1)?;
        Ok(on.copy(&to, &mut out.slice_mut(1..))?)
    }
    let rig = Step::new(Kind::New, false);
    let (Step { theirs, stream, .. }, mut batch) = (&rig, rig.exclusive());
    let mut out = theirs.alloc_zeros(3).unwrap();
    stream.run(|on| step(on, theirs, &mut out, 1)).unwrap();
    assert_eq!(theirs.clone_dtoh(&out).unwrap(), [2, 1, 0]);
    for value in 2..6 {
        let route = batch.try_run(|on| step(on, theirs, &mut out, value)).unwrap().route();
        assert!(value < 4 || matches!(route, Route::Replayed(_)), "{route:?}");
        assert_eq!(theirs.clone_dtoh(&out).unwrap(), [value + 1, value, 0]);
    }
    let (private, buffer) =
        (stream.context().new_stream().unwrap(), stream.zeros::<u32>(1).unwrap());
    refused((&private).view(&buffer), ErrorKind::InvalidHandle, &["from_cudarc"]);
}

/// A tracked slice would spoil a plain capture, so it is refused and the capture stays valid.
pub fn a_tracked_slice_is_refused_in_a_plain_capture() {
    let Step { stream, first, .. } = &mut Step::new(Kind::New, true);
    let (store, one): (Kernel<(*mut u32, u32)>, _) =
        (load(stream, PORTABLE, "store"), LaunchConfig::new(1, 1));
    let capture = stream.begin_capture().unwrap();
    let checked = stream.check(&store, &one, (&mut *first, 1));
    refused(checked, ErrorKind::Capture, &["disable_event_tracking"]);
    // SAFETY: the kernel writes one value.
    let launched = unsafe { stream.launch(&store, &one, (&mut *first, 1)) };
    refused(launched, ErrorKind::Capture, &["disable_event_tracking"]);
    capture.finish().unwrap();
}

/// The driver gives the same address again, and a graph's node would still mean the earlier slice.
pub fn a_slice_may_be_made_anew_for_each_run() {
    let Step { theirs, stream, .. } = Step::new(Kind::New, false);
    let mut host = stream.context().pinned::<u32>(4).unwrap();
    // SAFETY: no other thread uses the stream.
    let mut batch = unsafe { Batch::exclusive(&stream) };
    for value in 0..8 {
        let mut slice = theirs.alloc_zeros::<u32>(4).unwrap();
        let run = batch.run(|on| {
            on.fill(&mut slice, 7)?;
            on.upload_into(&[value], &mut slice.slice_mut(..1))?;
            on.copy(&slice, &mut host)
        });
        let route = run.unwrap().route();
        assert_eq!(host.read().unwrap(), [value, 7, 7, 7]);
        assert!(value < 2 || route == Route::Replayed(3), "{route:?}");
        drop(slice);
        stream.synchronize().unwrap();
    }
}
