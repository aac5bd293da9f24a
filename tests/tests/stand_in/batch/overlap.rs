//! Which launches of a batch overlap without being asked to, and which code they then run.

use cuda_launch::ErrorKind::{Block, KernelCannotWait};
use cuda_launch::{Batch, Feature, Grid, Hint, Kernel, LaunchConfig, Queue, Recorder, Result};
use cuda_launch_tests::kernels::{EARLY, declared, load};
use cuda_launch_tests::{H100, L4, NEWEST, refused};

use crate::support::{Rig, launch, one, record, rig};

const KERNELS: &str = ".version 7.8 .target sm_90 .address_size 64
    .const .u32 table;
    .extern .func outside();
    .func inside() { ret; }
    .entry plain() { ret; }
    .entry calls_inside() { call inside, (); }
    .entry calls_outside() { call outside, (); }
    .entry reads_constant() { .reg .u32 %r; ld.const.u32 %r, [table]; }
    .entry samples() { .reg .u64 %t; .reg .f32 %f; tex.1d.v4.f32.f32 {%f, %f, %f, %f}, [%t, {%f}]; }
    .entry waits_first() { .reg .u64 %a; bra next; next: griddepcontrol.wait; st.u64 [%a], %a; }
    .entry reads_first() { .reg .u64 %a; ld.u64 %a, [%a]; griddepcontrol.wait; }
    .entry may_skip_wait() { .reg .pred %p; @%p ret; griddepcontrol.wait; }
    .entry triggers_first() { griddepcontrol.launch_dependents; griddepcontrol.wait; }";

/// The graph of these launches, as their kernels with `=>` for an edge that overlaps. A twin has a
/// star. Also gives the batch's explanation.
fn chain(rig: &Rig, launches: &[(&str, LaunchConfig<'_>)]) -> (String, String) {
    let module = rig.stream.context().load_ptx_with_overlap(KERNELS).unwrap();
    let kernels =
        Vec::from_iter(launches.iter().map(|(name, _)| module.kernel::<()>(name).unwrap()));
    let mut batch = Batch::new(&rig.stream);
    let step = |on: &mut Recorder<'_, '_>| {
        kernels
            .iter()
            .zip(launches)
            .try_for_each(|(kernel, (_, config))| record(on, kernel, *config, ()))
    };
    batch.run(step).unwrap();
    assert!(
        rig.driver.kernels().iter().all(|line| !line.contains('$')),
        "a twin ran outside a graph"
    );
    batch.run(step).unwrap();
    let (edges, mut text) = (rig.driver.graph_edges(), String::new());
    for (index, line) in rig.driver.kernels().iter().enumerate() {
        let name = launches[index].0;
        let edge = edges.iter().find(|edge| edge.ends_with(&format!(">{index}")));
        text += edge.map_or("", |edge| if edge.contains('=') { " => " } else { " -> " });
        text += name;
        text += if line.contains(&format!("{name}$overlap")) { "*" } else { "" };
    }
    (text, batch.explain().unwrap().to_string())
}

/// As [`chain`], for one launch between two plain ones on each side.
fn among_plain(name: &str, config: LaunchConfig<'_>) -> (String, String) {
    let plain = ("plain", one());
    chain(&rig(), &[plain, plain, (name, config), plain, plain])
}

#[test]
fn prepared_kernels_overlap_but_for_the_last() {
    let (graph, explanation) = among_plain("calls_inside", one());
    assert_eq!(graph, "plain* => plain* => calls_inside* => plain* -> plain");
    assert!(
        explanation.contains("3 launches overlap") && explanation.contains("`plain` is the last"),
        "{explanation}"
    );
}

#[test]
fn what_we_cannot_vouch_for_keeps_its_code_and_its_full_edges() {
    for (name, config, reason) in [
        ("calls_outside", one(), "could not be prepared"),
        ("reads_constant", one(), "could not be prepared"),
        ("samples", one(), "could not be prepared"),
        ("plain", one().cooperative(), "is cooperative"),
        ("plain", LaunchConfig::new(Grid::cover(0), 1), "empty grid"),
    ] {
        let (graph, explanation) = among_plain(name, config);
        assert!(
            graph.starts_with("plain* => plain* -> ") && graph.matches(['*', '=']).count() == 3,
            "{graph}"
        );
        assert!(explanation.contains(reason), "{explanation}");
    }
}

#[test]
fn a_large_grid_keeps_its_code() {
    let (graph, explanation) = among_plain("plain", LaunchConfig::new(5000, 1));
    assert_eq!(graph, "plain* => plain* -> plain -> plain -> plain");
    assert!(explanation.contains("large grid"), "{explanation}");
}

#[test]
fn a_grid_is_large_sooner_in_a_partition() {
    let (mut rig, launches) = (rig(), [("plain", LaunchConfig::new(100, 1)); 3]);
    assert_eq!(chain(&rig, &launches).0, "plain* => plain* -> plain");
    rig.stream = rig.stream.context().partition(&[16]).unwrap()[0].new_stream().unwrap();
    assert_eq!(chain(&rig, &launches).0, "plain -> plain -> plain");
}

#[test]
fn no_twin_comes_before_a_kernel_with_pdl_of_its_own() {
    for name in ["reads_first", "may_skip_wait", "triggers_first"] {
        assert_eq!(
            among_plain(name, one()).0,
            format!("plain -> plain -> {name} -> plain -> plain")
        );
        assert_eq!(
            among_plain(name, one().pdl()).0,
            format!("plain -> plain => {name} -> plain -> plain")
        );
    }
    assert_eq!(
        among_plain("plain", one().pdl_without_wait()).0,
        "plain -> plain => plain -> plain -> plain"
    );
    assert_eq!(
        among_plain("waits_first", one()).0,
        "plain -> plain => waits_first => plain* -> plain"
    );
}

#[test]
fn a_kernel_that_waits_first_overlaps_in_a_module_that_was_not_prepared() {
    let Rig { stream, driver, .. } = &rig();
    let (kernel, mut batch) = (load::<()>(stream, KERNELS, "waits_first"), Batch::new(stream));
    for _ in 0..2 {
        batch.run(|on| (0..3).try_for_each(|_| record(on, &kernel, one(), ()))).unwrap();
    }
    assert_eq!(driver.graph_edges(), ["0=>1", "1=>2"]);
}

#[test]
fn older_devices_drivers_and_code_run_the_originals() {
    for (version, device, target, overlaps) in
        [(NEWEST, H100, 70, 2), (NEWEST, H100, 61, 0), (NEWEST, L4, 70, 0), (12000, H100, 70, 0)]
    {
        let Rig { stream, driver, .. } = &Rig::new(version, device, "");
        let module = stream.context().load_ptx_with_overlap(declared(target, &[], "", 0)).unwrap();
        let (kernel, mut batch) = (module.kernel::<()>("k").unwrap(), Batch::new(stream));
        for _ in 0..2 {
            driver.record();
            batch.run(|on| (0..4).try_for_each(|_| record(on, &kernel, one(), ()))).unwrap();
        }
        assert_eq!(batch.explain().unwrap().overlaps(), overlaps);
        assert_eq!(driver.kernels().iter().any(|line| line.contains('$')), overlaps > 0);
        assert_eq!(module.kernels(stream.context()).unwrap().len(), 1);
    }
}

#[test]
fn a_twin_gets_the_opt_ins_of_its_original() {
    let large = LaunchConfig::new(16, 1).shared::<u8>(200 << 10).cluster(16).non_portable_cluster();
    assert_eq!(among_plain("plain", large).0, "plain* => plain* => plain* => plain* -> plain");
}

#[test]
fn pdl_on_a_kernel_that_never_waits_needs_the_users_word() {
    let mut rig = rig();
    rig.kernel = load(&rig.stream, &declared(90, &[], "", 0), "k");
    assert_eq!(rig.attributes(one().pdl_without_wait()), "pdl=1");
    rig.refuses(one().pdl(), KernelCannotWait, &["pdl_without_wait"]);
    let plan = rig.stream.plan(&rig.kernel, &one().where_supported(Hint::Pdl)).unwrap();
    assert!(plan.left_out().eq([Feature::Pdl]));
}

#[test]
fn only_an_early_write_to_recycled_memory_waits_in_full() {
    fn step<'a>(on: &mut impl Queue<'a>, kernel: &Kernel<(*mut u32,)>) -> Result<()> {
        for _ in 0..2 {
            let mut new = on.alloc::<u32>(1)?;
            // SAFETY: the stand-in runs no kernel.
            (0..2).try_for_each(|_| unsafe { on.launch(kernel, &one().pdl(), (&mut new,)) })?;
        }
        Ok(())
    }
    for (name, expected) in [("clear_early", [false, true]), ("clear_late", [true; 2])] {
        let Rig { stream, driver, .. } = &rig();
        let (kernel, mut batch) = (&load(stream, EARLY, name), Batch::new(stream));
        for is_batched in [false, true, true, true] {
            driver.record();
            match is_batched {
                true => _ = batch.run(|on| step(on, kernel)).unwrap(),
                false => stream.run(|on| step(on, kernel)).unwrap(),
            }
            let has_pdl =
                Vec::from_iter(driver.kernels().iter().map(|line| line.contains("pdl=1")));
            assert_eq!(has_pdl[2..], expected, "{name}");
        }
    }
}

#[test]
fn a_fill_of_recycled_memory_does_that_waiting_unless_it_is_empty() {
    let Rig { stream, driver, .. } = &rig();
    let kernel = &load::<(*mut u32,)>(stream, EARLY, "clear_early");
    for (len, keeps_pdl) in [(1, true), (0, false)] {
        let run = Batch::new(stream).run(|on| {
            let mut old = on.alloc::<u32>(1)?;
            record(on, kernel, one(), (&mut old,))?;
            drop(old);
            let mut new = on.alloc::<u32>(1)?;
            on.fill(new.slice_mut(..len)?, 7)?;
            record(on, kernel, one().pdl(), (&mut new,))
        });
        run.unwrap();
        assert_eq!(driver.kernels()[1].contains("pdl=1"), keeps_pdl);
    }
}

#[test]
fn elements_are_not_counted_in_blocks_of_one_thread_for_code_that_may_need_larger_ones() {
    let Rig { stream, kernel, .. } = &Rig::opaque(NEWEST, ".reqntid 128");
    launch(stream, kernel, LaunchConfig::new(2, 1), ()).unwrap();
    refused(
        launch(stream, kernel, LaunchConfig::new(Grid::cover(256), 1), ()),
        Block,
        &["real block"],
    );
    assert_eq!(
        stream.plan(kernel, &LaunchConfig::new(Grid::cover(256), 128)).unwrap().grid(),
        2.into()
    );
}
