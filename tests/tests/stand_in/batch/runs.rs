//! A batch sends what plain launches would.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuda_launch::ErrorKind::{BatchOrder, Block, Capture, Driver, Fault};
use cuda_launch::PlainReason::{
    Attribute, Capturing, FewLaunches, GraphRefused, NewShape, OldDriver, TooManyShapes,
};
use cuda_launch::Route::{Built, Plain, Replayed};
use cuda_launch::{AccessWindow, Batch, Feature, Grid, LaunchConfig, MemoryDomain, Route, Stream};
use cuda_launch_tests::kernels::{declared, load};
use cuda_launch_tests::raw::handle;
use cuda_launch_tests::{H100, NEWEST, StandIn, eventually, refused};
use fastrand::Rng;

use crate::support::{Rig, launch, one, record, rig, store};

fn run(batch: &mut Batch, rig: &Rig, configs: &[LaunchConfig<'_>]) -> Route {
    rig.driver.record();
    let report = batch
        .run(|on| configs.iter().try_for_each(|&config| record(on, &rig.kernel, config, ())))
        .unwrap();
    assert_eq!((report.launches(), rig.driver.kernels().len()), (configs.len(), configs.len()));
    report.route()
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Padded(u8, u64);

// SAFETY: it is two numbers.
unsafe impl cuda_launch::Plain for Padded {}

#[test]
fn random_batches_equal_plain_launches() {
    let driver = StandIn::new(NEWEST);
    let stream = driver.stream(H100);
    let ptx = |name: &str| {
        declared(90, &[".u8 a", ".align 4 .b8 b[20]", ".align 16 .b8 c[16]"], "", 0)
            .replace(" k(", &format!(" {name}("))
    };
    let kernels = ["a", "b"].map(|name| load::<(u8, [u32; 5], u128)>(&stream, &ptx(name), name));
    let (mut batch, mut random, mut routes) =
        (Batch::new(&stream), Rng::with_seed(2), HashSet::new());
    for run in 0..1500u64 {
        // Shapes often share their start, so that a run follows the wrong graph for a while.
        let shape = run / 150 * 4 + random.u64(..6);
        let steps = Vec::from_iter(
            (0..Rng::with_seed(shape).choice([0, 2, 5, 5, 8, 8, 70]).unwrap()).map(|index: u64| {
                let mut fixed = Rng::with_seed(if index < 4 { index } else { shape << 8 | index });
                let mut varying =
                    |most: u32| if random.u8(..40) == 0 { random.u32(1..=most) } else { 1 };
                let config = LaunchConfig::new(
                    (4 * varying(9), varying(9), varying(9)),
                    (varying(9), varying(9), varying(9)),
                )
                .shared::<u8>(varying(90_000) as usize);
                let config = match fixed.u8(..8) {
                    0 if index > 0 => config.pdl_without_wait(),
                    1 => config.cluster(fixed.choice([1, 2, 4]).unwrap()),
                    2 => config.priority(fixed.i32(-2..0)),
                    3 => config.carveout(fixed.u32(..2)).access_window(AccessWindow::new(64, 64)),
                    _ => config,
                };
                (
                    &kernels[fixed.usize(..2)],
                    config,
                    (
                        varying(200) as u8,
                        [1, 2, 3, varying(9), varying(9)],
                        u128::from(varying(9)) << 100,
                    ),
                )
            }),
        );
        if run % 500 == 499 {
            stream.set_priority(-3).unwrap();
            stream.set_access_window((run < 500).then_some(AccessWindow::new(128, 128))).unwrap();
            stream
                .set_memory_domain(MemoryDomain::Remote)
                .and(stream.set_memory_domain_map(1, (run / 400) as u8))
                .unwrap();
        }
        if random.u8(..10) == 0 {
            let abandoned = batch.run(|on| {
                steps
                    .iter()
                    .try_for_each(|&(kernel, config, _)| record(on, kernel, config, (9, [9; 5], 9)))
                    .and(stream.synchronize())
            });
            refused(abandoned, BatchOrder, &[]);
        }
        let report = batch
            .run(|on| {
                steps
                    .iter()
                    .try_for_each(|&(kernel, config, args)| record(on, kernel, config, args))
            })
            .unwrap();
        let batched = driver.kernels();
        steps
            .iter()
            .for_each(|&(kernel, config, args)| launch(&stream, kernel, config, args).unwrap());
        assert_eq!(batched, driver.kernels(), "run {run}, {report:?}");
        routes.insert(format!("{:?}", report.route()));
    }
    let taken = |route: Route| routes.contains(&format!("{route:?}"));
    assert_eq!(
        [Built, Replayed(0), Replayed(2), Plain(NewShape), Plain(GraphRefused)].map(taken),
        [true, true, true, true, false]
    );
}

#[test]
fn only_what_changed_is_patched() {
    let Rig { stream, driver, .. } = rig();
    let mut batch = Batch::new(&stream);
    let plain = load::<(u32,)>(&stream, &declared(90, &[".u32 a"], "", 0), "k");
    let mut run = |changed: &[u32]| {
        let step = |on: &mut cuda_launch::Recorder<'_, '_>, index| {
            record(on, &plain, one(), (u32::from(changed.contains(&index)),))
        };
        batch.run(|on| (0..100).try_for_each(|index| step(on, index))).unwrap().route()
    };
    eventually(|| matches!(run(&[]), Replayed(_)));
    assert_eq!(
        [&[][..], &[0, 64, 99], &[0, 64, 99], &[64]].map(&mut run),
        [Replayed(0), Replayed(3), Replayed(0), Replayed(2)]
    );
    driver.record();
    run(&[64, 5]);
    assert_eq!(driver.lines("cuGraph"), ["ExecKernelNodeSetParams", "Launch"]);
}

/// Valgrind skips this one: it reports the comparison of padding, which is deliberate.
#[test]
fn padding_may_look_like_a_change_but_hides_none() {
    let Rig { stream, driver, .. } = rig();
    let kernel = load::<(Padded, u32)>(
        &stream,
        &declared(90, &[".align 8 .b8 a[16]", ".u32 b"], "", 0),
        "k",
    );
    let (mut batch, padded) = (Batch::new(&stream), Padded(1, 2));
    driver.tell("quiet");
    let routes = [1, 1, 2].map(|value| {
        batch
            .run(|on| (0..3).try_for_each(|_| record(on, &kernel, one(), (padded, value))))
            .unwrap()
            .route()
    });
    assert_eq!(routes[2], Replayed(3));
}

#[test]
fn a_plain_run_says_why() {
    let rig = rig();
    let (mut batch, event) = (Batch::new(&rig.stream), rig.stream.context().new_event().unwrap());
    for (configs, reason) in [
        (&[][..], FewLaunches),
        (&[one(); 2], FewLaunches),
        (&[one(), one(), one().completion_event(&event)], Attribute(Feature::CompletionEvent)),
    ] {
        assert_eq!([(); 3].map(|()| run(&mut batch, &rig, configs)), [Plain(reason); 3]);
    }
    for (version, config, route) in [
        (11080, one(), Plain(OldDriver)),
        (12000, one().pdl(), Plain(OldDriver)),
        (12000, one(), Built),
        (12040, one().pdl(), Built),
    ] {
        let rig = Rig::new(version, H100, "");
        let mut batch = Batch::new(&rig.stream);
        assert_eq!([(); 2].map(|()| run(&mut batch, &rig, &[config; 3]))[1], route);
    }

    assert_eq!([(); 2].map(|()| run(&mut batch, &rig, &[one(); 3])), [Plain(NewShape), Built]);
    let capture = rig.stream.begin_capture().unwrap();
    let report =
        batch.run(|on| (0..3).try_for_each(|_| record(on, &rig.kernel, one(), ()))).unwrap();
    // SAFETY: the kernel is alive.
    unsafe { capture.finish().unwrap().replay(&rig.stream) }.unwrap();
    assert_eq!((report.route(), rig.driver.kernels().len()), (Plain(Capturing), 3));
    let report =
        batch.run(|on| record(on, &rig.kernel, LaunchConfig::new(Grid::cover(0), 1), ())).unwrap();
    assert_eq!(report.launches(), 0);
}

#[test]
fn shapes_that_come_in_turn_do_not_push_each_other_out_and_an_idle_one_gives_way() {
    let rig = rig();
    let mut batch = Batch::new(&rig.stream);
    // A node counts 4 KiB, and half is kept for keys. So eight of these graphs fit, and not nine.
    batch.set_memory_budget(990 * 4096);
    let mut round = |shapes: std::ops::Range<usize>| {
        Vec::from_iter(shapes.map(|shape| run(&mut batch, &rig, &vec![one(); 50 + shape])))
    };
    assert_eq!(round(0..9), [Plain(NewShape); 9]);
    assert_eq!(round(0..9), [&[Built; 8][..], &[Plain(TooManyShapes)]].concat());
    assert_eq!(round(0..9), [&[Replayed(0); 8][..], &[Plain(TooManyShapes)]].concat());
    assert_eq!(round(1..9), [&[Replayed(0); 7][..], &[Built]].concat());
    assert_eq!(round(1..9), [Replayed(0); 8]);
    rig.stream.synchronize().unwrap();
    eventually(|| rig.driver.count("executable") == 8);
}

#[test]
fn a_new_setting_of_a_kernel_or_the_stream_makes_a_new_shape() {
    let rig = rig();
    let mut batch = Batch::new(&rig.stream);
    assert_eq!([(); 3].map(|()| run(&mut batch, &rig, &[one(); 3]))[2], Replayed(0));
    rig.kernel.on(rig.stream.context()).unwrap().set_carveout(Some(0)).unwrap();
    assert_eq!(run(&mut batch, &rig, &[one(); 3]), Plain(NewShape));
    rig.stream.set_priority(-1).unwrap();
    assert_eq!(
        [(); 3].map(|()| run(&mut batch, &rig, &[one(); 3])),
        [Plain(NewShape), Built, Replayed(0)]
    );
}

#[test]
fn a_graph_that_the_driver_refuses_falls_back_and_is_not_retried_at_once() {
    let rig = rig();
    let mut batch = Batch::new(&rig.stream);
    run(&mut batch, &rig, &[one(); 3]);
    rig.driver.tell("fail cuGraphAddKernelNode 1 0");
    let refusals =
        (0..100).take_while(|_| run(&mut batch, &rig, &[one(); 3]) == Plain(GraphRefused)).count();
    assert_eq!((refusals, run(&mut batch, &rig, &[one(); 3])), (64, Replayed(0)));
    rig.driver.tell("fail cuGraphExecKernelNodeSetParams 700 1");
    refused(
        batch.run(|on| {
            (0..3).try_for_each(|_| record(on, &rig.kernel, LaunchConfig::new(2, 1), ()))
        }),
        Fault,
        &[],
    );
    rig.driver.tell("mend");

    let rig = Rig::opaque(NEWEST, ".reqntid 8, 1, 1");
    let mut batch = Batch::new(&rig.stream);
    (0..2).for_each(|_| _ = run(&mut batch, &rig, &[one(); 3]));
    let result = batch.run(|on| {
        [1, 1, 4]
            .into_iter()
            .try_for_each(|threads| record(on, &rig.kernel, LaunchConfig::new(1, threads), ()))
    });
    refused(result, Driver, &["`k`", "the 2 operations before it"]);
    assert_eq!(run(&mut batch, &rig, &[one(); 3]), Plain(GraphRefused));
}

#[test]
fn a_refusal_or_a_panic_submits_nothing() {
    let rig = rig();
    let (mut batch, bad, wide) =
        (Batch::new(&rig.stream), LaunchConfig::new(1, 0), LaunchConfig::new(2, 1));
    for route in [Plain(NewShape), Built, Replayed(1)] {
        let ignored = batch.run(|on| {
            [wide, bad, one(), one()]
                .into_iter()
                .for_each(|config| _ = record(on, &rig.kernel, config, ()));
            Ok(())
        });
        refused(ignored, Block, &[]);
        let panics = AssertUnwindSafe(|| {
            batch.run(|on| {
                record(on, &rig.kernel, wide, ()).map(|()| std::panic::resume_unwind(Box::new(())))
            })
        });
        assert!(catch_unwind(panics).is_err());
        let own = batch.try_run(|on| {
            record(on, &rig.kernel, wide, ())?;
            anyhow::bail!("the closure's own error")
        });
        assert!(own.unwrap_err().to_string().contains("own") && rig.driver.kernels().is_empty());
        assert_eq!(run(&mut batch, &rig, &[one(); 3]), route);
        rig.stream.synchronize().unwrap();
    }
}

#[test]
fn what_is_dropped_while_recording_outlives_its_launches() {
    let driver = StandIn::new(NEWEST);
    let stream = driver.stream(H100);
    let (kept, mut batch) = (store(&stream), Batch::new(&stream));
    for run in 0..6 {
        let report = batch.run(|on| {
            let (mut first, mut second) = (stream.zeros(1)?, stream.upload(&[1])?);
            (0..3).try_for_each(|_| record(on, &kept, one(), (&mut first, 1)))?;
            record(on, &kept, one(), (&mut second, 1))?;
            if run > 3 {
                record(
                    on,
                    &store(&stream),
                    one().completion_event(&stream.context().new_event()?),
                    (&mut first, 1),
                )?;
            }
            std::thread::spawn(|| drop(second)).join().unwrap();
            Ok(())
        });
        assert_eq!(report.unwrap().launches(), driver.kernels().len());
        eventually(|| driver.count("memory") == 0);
    }
    drop((kept, batch, stream));
    eventually(|| driver.live().is_empty());
}

#[test]
fn work_that_would_overtake_the_recording_is_refused() {
    let Rig { stream, kernel, driver } = rig();
    let context = stream.context();
    let (other, promised, free) =
        (context.new_stream().unwrap(), context.new_event().unwrap(), context.new_event().unwrap());
    let (source, mut buffer) = (stream.zeros::<u8>(1).unwrap(), stream.zeros::<u8>(1).unwrap());
    // SAFETY: `stream` outlives the first, and the second is always valid.
    let [alias, legacy] = [handle(&stream), std::ptr::null_mut()]
        .map(|raw| unsafe { Stream::from_raw(context, raw) }.unwrap());
    launch(&stream, &kernel, one(), ()).unwrap();
    let empty_graph = stream.begin_capture().unwrap().finish().unwrap();
    let run = Batch::new(&stream).run(|on| {
        (0..2).try_for_each(|_| record(on, &kernel, one().completion_event(&promised), ()))?;
        for result in [
            launch(&stream, &kernel, one(), ()),
            launch(&alias, &kernel, one(), ()),
            launch(&legacy, &kernel, one(), ()),
            launch(&other, &kernel, one().completion_event(&promised), ()),
            stream.synchronize(),
            context.synchronize(),
            stream.download(&buffer).map(drop),
            stream.upload_into(&[1], &mut buffer),
            stream.copy(&source, &mut buffer),
            stream.fill_zero(&mut buffer),
            stream.record(&free),
            stream.wait(&free),
            stream.set_priority(-1),
            stream.begin_capture().map(drop),
            // SAFETY: it has no work.
            unsafe { empty_graph.replay(&stream) },
            // SAFETY: nor has this.
            unsafe { cuda_launch::Queue::foreign(&mut &stream, |_| Ok(())) },
            Batch::new(&stream).run(|_| Ok(())).map(drop),
            Batch::new(&other)
                .run(|on| record(on, &kernel, one().completion_event(&promised), ()))
                .map(drop),
            kernel.on(context)?.set_carveout(None),
            other.wait(&promised),
            other.record(&promised),
            promised.synchronize(),
            promised.is_done().map(drop),
        ] {
            refused(result, BatchOrder, &["Batch::run"]);
        }
        launch(&other, &kernel, one(), ())?;
        Batch::new(&other).run(|on| record(on, &kernel, one().completion_event(&free), ()))?;
        other.record(&free)
    });
    assert_eq!((run.unwrap().launches(), driver.kernels().len()), (2, 5));
}

#[test]
fn launches_meant_for_a_discarded_capture_never_run() {
    let Rig { stream, kernel, driver } = rig();
    let (capture, other) =
        (stream.begin_capture().unwrap(), stream.context().new_stream().unwrap());
    let run = Batch::new(&stream).run(|on| {
        record(on, &kernel, one(), ())?;
        drop(refused(capture.finish(), BatchOrder, &[]));
        Ok(())
    });
    refused(run, Capture, &["began or ended"]);
    assert!(driver.kernels().is_empty());
    Batch::new(&stream).run(|_| other.begin_capture().map(drop)).unwrap();
}

#[test]
fn a_preferred_cluster_gets_a_graph_if_the_driver_takes_it() {
    let (rig, preferred) = (rig(), [one().cluster(1).preferred_cluster(1); 3]);
    let mut batch = Batch::new(&rig.stream);
    assert_eq!([(); 3].map(|()| run(&mut batch, &rig, &preferred))[1..], [Built, Replayed(0)]);
    let mut batch = Batch::new(&rig.stream);
    rig.driver.tell("fail cuGraphKernelNodeSetAttribute 1 0");
    let refused = Plain(Attribute(Feature::PreferredCluster));
    assert_eq!([(); 3].map(|()| run(&mut batch, &rig, &preferred))[1..], [refused; 2]);
}

#[test]
fn the_host_goes_on_patching_where_the_patch_kernel_does_not_load() {
    let Rig { stream, driver, .. } = rig();
    let kernel = load::<(u32,)>(&stream, &declared(90, &[".u32 a"], "", 0), "k");
    let (mut batch, mut loads) = (Batch::new(&stream), 0);
    batch.warm(|on| (0..100).try_for_each(|_| record(on, &kernel, one(), (u32::MAX,)))).unwrap();
    driver.record();
    for run in 0..40 {
        let step = |on: &mut cuda_launch::Recorder<'_, '_>, index| {
            record(on, &kernel, one(), (run + index,))
        };
        let report = batch.run(|on| (0..100).try_for_each(|index| step(on, index))).unwrap();
        let lines = driver.record();
        loads += lines.iter().filter(|line| *line == "cuModuleLoadDataEx").count();
        (0..100).for_each(|index| launch(&stream, &kernel, one(), (run + index,)).unwrap());
        let kernels = Vec::from_iter(lines.iter().filter_map(|line| line.strip_prefix("kernel ")));
        assert_eq!(kernels, driver.kernels(), "run {run}");
        assert!(report.route() == Replayed(100) && !report.patched_on_device());
    }
    assert_eq!(loads, 1);
}

#[test]
fn any_change_of_an_attribute_makes_a_new_shape() {
    let rig = rig();
    let base = LaunchConfig::new((6, 6, 6), 1);
    let mut configs =
        vec![base, base.pdl(), base.cooperative(), base.priority(-1), base.priority(-2)];
    configs.extend(
        [(1, 1, 1), (2, 1, 1), (3, 1, 1), (1, 2, 1), (1, 3, 1), (1, 1, 2), (1, 1, 3)]
            .map(|shape| base.cluster(shape)),
    );
    for (index, &first) in configs.iter().enumerate() {
        for &second in configs.iter().take(index).chain(&configs[index + 1..]) {
            let mut batch = Batch::new(&rig.stream);
            let routes = [first, first, second, first]
                .map(|last| run(&mut batch, &rig, &[base, base, last]));
            assert_eq!(
                routes,
                [Plain(NewShape), Built, Plain(NewShape), Replayed(0)],
                "{first:?}, {second:?}"
            );
        }
    }
}

#[test]
fn a_fault_met_while_building_a_graph_is_reported() {
    let rig = rig();
    let mut batch = Batch::new(&rig.stream);
    run(&mut batch, &rig, &[one(); 3]);
    rig.driver.tell("fail cuGraphCreate 700 0");
    refused(
        batch.run(|on| (0..3).try_for_each(|_| record(on, &rig.kernel, one(), ()))),
        Fault,
        &["cuGraphCreate"],
    );
}

#[test]
fn a_kernel_that_is_looked_up_in_the_closure_replays_with_its_settings() {
    let Rig { stream, driver, .. } = rig();
    let module = stream.context().load_ptx(declared(90, &[], "", 0)).unwrap();
    let look_up = || module.kernel::<()>("k");
    let mut batch = Batch::new(&stream);
    let mut routes = |config| {
        [(); 3].map(|()| {
            let report =
                batch.run(|on| (0..3).try_for_each(|_| record(on, &look_up()?, config, ())));
            report.map(|report| report.route())
        })
    };
    let config = LaunchConfig::new(16, 1);
    assert_eq!(routes(config).map(Result::unwrap), [Plain(NewShape), Built, Replayed(0)]);

    // Each setting is made through a handle that is dropped at once.
    look_up().unwrap().on(stream.context()).unwrap().set_non_portable_cluster(false).unwrap();
    for outcome in routes(config.cluster(16)) {
        refused(outcome, cuda_launch::ErrorKind::ClusterSize, &["16"]);
    }
    look_up().unwrap().on(stream.context()).unwrap().set_required_cluster(4).unwrap();
    driver.record();
    launch(&stream, &look_up().unwrap(), config, ()).unwrap();
    assert_eq!(routes(config).map(Result::unwrap), [Plain(NewShape), Built, Replayed(0)]);
    let kernels = driver.kernels();
    assert_eq!(kernels, vec![kernels[0].clone(); 10]);
}
