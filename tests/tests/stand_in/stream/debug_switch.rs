//! `CUDA_LAUNCH_DEBUG`. A process reads it once, so each test runs itself again in a child.

use std::process::Command;
use std::ptr::null_mut;

use cuda_launch::PlainReason::DebugSwitch;
use cuda_launch::Route::{Plain, Replayed};
use cuda_launch::{Batch, Buffer, DevicePtr, ErrorKind, LaunchConfig, Queue, Route, Stream};
use cuda_launch_tests::kernels::{STIR, load};
use cuda_launch_tests::refused;

use crate::batch::foreign_work::forked;
use crate::support::{Rig, launch, one, record, rig, store};

/// Runs `body` in a child for each of `values`, and gives `check` what each wrote to standard
/// error. The calling test must be on the thread that the harness named after it.
fn with_switch<const N: usize>(
    values: [&str; N],
    body: impl FnOnce(&Rig),
    check: impl FnOnce([String; N]),
) {
    const IS_CHILD: &str = "DEBUG_SWITCH_IS_SET";
    if std::env::var_os(IS_CHILD).is_some() {
        let rig = rig();
        rig.stream.set_label("main");
        return body(&rig);
    }
    check(values.map(|value| {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .envs([(IS_CHILD, "1"), ("CUDA_LAUNCH_DEBUG", value)])
            .output()
            .unwrap();
        let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success() && out.contains(" 1 passed"), "{value}: {out}{errors}");
        errors.into_owned()
    }));
}

fn is_set(value: &str) -> bool {
    std::env::var("CUDA_LAUNCH_DEBUG").unwrap().contains(value)
}

fn three_runs(rig: &Rig, config: LaunchConfig<'_>) -> [Route; 3] {
    let mut batch = Batch::new(&rig.stream);
    batch.set_label("the step");
    [(); 3].map(|()| {
        batch
            .run(|on| (0..3).try_for_each(|_| record(on, &rig.kernel, config, ())))
            .unwrap()
            .route()
    })
}

#[test]
fn log_prints_each_operation_and_each_route() {
    let body = |rig: &Rig| {
        let affine = load::<(*mut f32, f32, f32)>(&rig.stream, STIR, "affine");
        let (config, null) = (LaunchConfig::new(4, 32).cluster(2), DevicePtr::from_raw(0));
        (0..3).for_each(|_| launch(&rig.stream, &affine, config, (null, 1.5, -2.0)).unwrap());
        let mut values = rig.stream.alloc::<u32>(4).unwrap();
        rig.stream.fill(&mut values, 7).unwrap();
        assert_eq!(three_runs(rig, one())[2], Replayed(0));
    };
    with_switch(["log", ""], body, |[log, silence]| {
        let launch = "cuda-launch: stream main: kernel `affine` (0, 1.5, -2.0), grid 4x1x1, block \
                      32x1x1, 0 bytes of dynamic shared memory, cluster 2x1x1, launched at tests";
        for (part, count) in [
            (launch, 3),
            ("stream main: fill of 4 4-byte values", 1),
            ("stream main: kernel `k` (), grid 1x1x1", 9),
            ("stream main: the step ran 3 operations: Plain(NewShape)\n", 1),
            ("stream main: the step ran 3 operations: Built\n", 1),
            ("stream main: the step ran 3 operations: Replayed(0)\n", 1),
        ] {
            assert_eq!(log.matches(part).count(), count, "{part:?} in: {log}");
        }
        assert_eq!(silence, "");
    });
}

#[test]
fn sync_waits_after_each_operation_and_pins_a_fault_on_it() {
    let body = |rig @ Rig { stream, driver, .. }: &Rig| {
        assert_eq!(three_runs(rig, one()), [Plain(DebugSwitch); 3]);
        let is_told = |line: &String| line.starts_with("kernel") || line == "cuStreamSynchronize";
        let calls = Vec::from_iter(driver.record().into_iter().filter(is_told));
        let is_awaited =
            |pair: &[String]| pair[0].starts_with("kernel") && pair[1].starts_with("cu");
        assert_eq!(calls.windows(2).filter(|pair| is_awaited(pair)).count(), 9, "{calls:?}");

        let (kernel, arguments) = (store(stream), (DevicePtr::from_raw(0), 7));
        for in_batch in [false, true] {
            driver.tell("fail cuLaunchKernelEx 700 0");
            let outcome = match in_batch {
                true => {
                    Batch::new(stream).run(|on| record(on, &kernel, one(), arguments)).map(drop)
                }
                false => launch(stream, &kernel, one(), arguments),
            };
            let error = refused(outcome, ErrorKind::Fault, &["kernel `k` (0, 7)", "support.rs:"]);
            assert!(error.kernel() == Some("k") && !error.to_string().contains("=sync"), "{error}");
        }
        // This one was there before the launch, so it is not the launch's.
        driver.tell("fail cuStreamSynchronize 700 0");
        let earlier = refused(launch(stream, &kernel, one(), arguments), ErrorKind::Fault, &[]);
        assert_eq!(earlier.kernel(), None);
    };
    with_switch(["sync"], body, |[errors]| assert_eq!(errors, ""));
}

#[test]
fn values_combine_and_an_unknown_one_is_reported_once() {
    let body = |rig: &Rig| {
        let _: Stream = rig.stream.context().new_stream().unwrap();
        let route = if is_set("sync") { Plain(DebugSwitch) } else { Replayed(0) };
        assert_eq!(three_runs(rig, one().pdl())[2], route);
    };
    with_switch(["log, sync,check", "verbose,sync", "1"], body, |[all, verbose, number]| {
        assert!(all.contains("Plain(DebugSwitch)"), "{all}");
        let warning = |value| {
            format!(
                "cuda-launch: warning: CUDA_LAUNCH_DEBUG has the unknown value {value:?}; use log, \
                 sync, check, bounds or profile\n"
            )
        };
        assert_eq!([verbose, number], ["verbose", "1"].map(warning));
    });
}

#[test]
fn log_prints_the_body_of_a_graphs_loop_once() {
    let body = |Rig { stream, kernel, driver }: &Rig| {
        driver.tell("device runtime");
        let mut flag = stream.upload(&[1]).unwrap();
        let run = Batch::new(stream)
            .run(|on| on.repeat_while(&mut flag, 3, |on, _| record(on, kernel, one(), ())));
        assert_eq!((run.unwrap().route(), driver.kernels().len()), (Route::Built, 3));
    };
    with_switch(["log"], body, |[log]| {
        let lines = Vec::from_iter(log.lines());
        let [start, body, end, _route] = lines[..] else { panic!("{log}") };
        assert!(
            start.contains("loop") && body.contains("kernel `k`") && end.contains("end of"),
            "{log}"
        );
    });
}

#[test]
fn bounds_gives_each_pooled_buffer_and_temporary_an_allocation_of_exactly_its_size() {
    let body = |Rig { stream, driver, .. }: &Rig| {
        // A tool that watches the driver's allocations sees an overrun of even one byte.
        let assert_is_exact = |buffer: &Buffer<u8>| {
            let (context, address) = (stream.context(), buffer.as_ptr().as_raw());
            let is_allocated = |start, bytes| {
                let (api, mut host) = (context.device().driver().api(), vec![0u8; bytes]);
                let to = host.as_mut_ptr().cast();
                // SAFETY: `host` has room, and the stand-in refuses a range that is not allocated.
                let read = || unsafe { api.cuMemcpyDtoHAsync_v2(to, start, bytes, null_mut()) };
                context.with_current(read).unwrap().is_ok() & driver.violations().is_empty()
            };
            assert!(is_allocated(address, buffer.len()));
            assert!(!is_allocated(address, buffer.len() + 1) && !is_allocated(address - 1, 1));
        };
        let mut batch = Batch::new(stream);
        for len in [1000, 999, 1000, 3, 1000] {
            assert_is_exact(&stream.alloc(len).unwrap());
            assert_is_exact(&stream.alloc_zeros(len).unwrap());
            let (input, mut out) = (stream.alloc_from(&vec![7u8; len]).unwrap(), None);
            assert_is_exact(&input);
            let run = batch.run(|on| {
                let (mut first, mut second) = (on.alloc(len)?, on.alloc_zeros(len)?);
                [&first, &second].into_iter().for_each(assert_is_exact);
                on.copy(&input, &mut first).and_then(|()| on.copy(&first, &mut second))?;
                out = Some(second);
                Ok(())
            });
            run.unwrap();
            assert_eq!(stream.download(&out.unwrap()).unwrap(), vec![7; len]);
        }
        assert_eq!(driver.lines("cuMemAllocFromPoolAsync"), [""; 0]);
    };
    with_switch(["bounds"], body, |[errors]| assert_eq!(errors, ""));
}

#[test]
fn check_warns_of_a_key_whose_work_differs_and_of_no_other() {
    let body = |Rig { stream, .. }: &Rig| {
        let (api, out) =
            (stream.context().device().driver().api(), stream.zeros::<u32>(1).unwrap());
        let fill = |raw, value| {
            // SAFETY: the buffer has one value.
            Ok(unsafe { api.cuMemsetD32Async(out.as_ptr().as_raw(), value, 1, raw) }?)
        };
        let mut batch = Batch::new(stream);
        for value in 0..5 {
            // SAFETY: the last key is wrong on purpose, but all of this work writes only `out`.
            let run = batch.run(|on| unsafe {
                on.foreign_keyed("constant", |raw| fill(raw, 7))?;
                on.foreign_keyed(value, |raw| fill(raw, value))?;
                on.foreign_keyed("lacks the value", |raw| fill(raw, value))
            });
            run.unwrap();
        }
    };
    let is_wrong = |line: &str| line.trim_start().starts_with("on.foreign_keyed(\"lacks");
    let line = 1 + include_str!("debug_switch.rs").lines().position(is_wrong).unwrap();
    with_switch(["check", ""], body, |[check, off]| {
        let is_told = check.contains("key") && check.contains(&format!("debug_switch.rs:{line}"));
        assert!(is_told && check.lines().count() == 1, "{check}");
        assert_eq!(off, "");
    });
}

#[test]
fn check_names_what_differs_in_the_kernels_of_a_key() {
    let body = |Rig { stream, .. }: &Rig| {
        let ([first, second], mut batch) = ([(); 2].map(|()| store(stream)), Batch::new(stream));
        for changes in [false, true] {
            let work = |raw, kernel, blocks, value, count| {
                // SAFETY: the stream is live until the foreign closure returns.
                let theirs = unsafe { Stream::from_raw(stream.context(), raw) }?;
                let (config, none) = (LaunchConfig::new(blocks, 1), DevicePtr::from_raw(0));
                Ok((0..count).try_for_each(|_| launch(&theirs, kernel, config, (none, value)))?)
            };
            let (kernel, number) = if changes { (&second, 2) } else { (&first, 1) };
            // SAFETY: all keys but the first are wrong on purpose, but the stand-in runs no kernel.
            let run = batch.run(|on| unsafe {
                on.foreign_keyed(0, |raw| work(raw, &first, 1, 1, 1))?;
                on.foreign_keyed(1, |raw| work(raw, kernel, 1, 1, 1))?;
                on.foreign_keyed(2, |raw| work(raw, &first, number, 1, 1))?;
                on.foreign_keyed(3, |raw| work(raw, &first, 1, number, 1))?;
                on.foreign_keyed(4, |raw| work(raw, &first, 1, 1, number))
            });
            run.unwrap();
        }
    };
    with_switch(["check"], body, |[told]| {
        let expected = ["other kernel", "other dimensions", "other arguments", "2 operations"];
        let is_named = told.lines().zip(expected).all(|(line, part)| line.contains(part));
        assert!(is_named && told.lines().count() == expected.len(), "{told}");
    });
}

#[test]
fn check_reads_packed_arguments_and_counts_the_operations_of_work_that_forks() {
    let body = |rig @ Rig { stream, .. }: &Rig| {
        let (api, kernel) = (stream.context().device().driver().api(), store(stream));
        let function = kernel.on(stream.context()).unwrap().as_raw();
        let packed = |raw, value: u64| {
            let (mut arguments, mut size) = ([0, value], 12usize);
            let key = std::ptr::without_provenance_mut;
            let mut extra =
                [key(1), (&raw mut arguments).cast(), key(2), (&raw mut size).cast(), key(0)];
            let extra = extra.as_mut_ptr();
            // SAFETY: the buffer has the kernel's pointer and its 4-byte value, and the list has its end.
            Ok(unsafe {
                api.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, raw, null_mut(), extra)
            }?)
        };
        let forks = |raw, count| (0..count).try_for_each(|_| forked(rig, &rig.kernel, raw, 1));
        let mut batch = Batch::new(stream);
        for number in [1, 2] {
            // SAFETY: the last two keys are wrong on purpose, but the stand-in runs no kernel.
            let run = batch.run(|on| unsafe {
                on.foreign_keyed(0, |raw| packed(raw, 1))?;
                on.foreign_keyed(1, |raw| forks(raw, 1))?;
                on.foreign_keyed(2, |raw| packed(raw, number))?;
                on.foreign_keyed(3, |raw| forks(raw, number))
            });
            run.unwrap();
        }
    };
    with_switch(["check"], body, |[told]| {
        let lines = Vec::from_iter(told.lines());
        let [packed, forks] = lines[..] else { panic!("{told}") };
        assert!(packed.contains("other arguments") && forks.contains("4 operations, and had 2"));
    });
}
