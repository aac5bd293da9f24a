//! What the types forbid. Each misuse is a test that must fail to compile, beside a twin that
//! differs only in the fragment and must compile.

macro_rules! misuses {
    ($($name:ident: $before:literal [$right:literal | $wrong:literal] $after:literal;)*) => {$(
        #[doc = misuses!(@test "no_run", $before, $right, $after)]
        #[doc = misuses!(@test "compile_fail", $before, $wrong, $after)]
        mod $name {}
    )*};
    (@test $mode:literal, $($code:literal),*) => {
        concat!(
            "```", $mode, "\n",
            "use cuda_launch::*;
            unsafe fn program(context: Context, stream: Stream, kernel: Kernel<(u32, *mut f32)>) -> Result<()> {
                let (mut data, config) = (stream.zeros::<f32>(8)?, LaunchConfig::new(1, 1));\n",
            $($code,)*
            "\nOk(()) }\n```"
        )
    };
}

misuses! {
    too_few_arguments: "stream.launch(&kernel, &config, " ["(1, &mut data)" | "(1,)"] ")?;";
    too_many_arguments: "stream.launch(&kernel, &config, " ["(1, &mut data)" | "(1, &mut data, 1)"] ")?;";
    wrong_scalar: "stream.launch(&kernel, &config, (" ["1u32" | "1u64"] ", &mut data))?;";
    wrong_element: "stream.launch(&kernel, &config, (1, &mut stream.zeros::<" ["f32" | "f64"] ">(1)?))?;";
    shared_buffer_for_output: "stream.launch(&kernel, &config, (1, " ["&mut data" | "&data"] "))?;";
    shared_slice_for_output: "stream.launch(&kernel, &config, (1, data." ["slice_mut" | "slice"] "(..)?))?;";
    host_pointer: "stream.launch(&kernel, &config, (1, " ["DevicePtr::NULL" | "[0f32].as_mut_ptr()"] "))?;";
    untyped_list_for_typed_kernel: "let k: Kernel<" ["Dynamic" | "(u32,)"]
        "> = context.load_ptx(\"\")?.kernel(\"\")?; stream.launch(&k, &config, &[AnyArg::value(1u32)][..])?;";
    one_buffer_as_input_and_output: "let k: Kernel = context.load_ptx(\"\")?.kernel(\"\")?; stream.launch(&k, &config, (&data, "
        ["&data" | "&mut data"] "))?;";
    launch_without_unsafe: "fn safe(s: Stream, k: Kernel<()>, c: LaunchConfig) { let _ = s." ["check" | "launch"] "(&k, &c, ()); }";
    reference_in_signature: "context.load_ptx(\"\")?.kernel::<(" ["*const u8" | "&'static u8"] ",)>(\"\")?;";
    element_with_invalid_bits: "stream.zeros::<" ["u8" | "bool"] ">(1)?;";
    timed_event_as_attribute: "let _ = config.completion_event(&context." ["new_event" | "new_timed_event"] "()?);";
    untimed_event_for_timing: "let event = context." ["new_timed_event" | "new_event"] "()?; event.elapsed_since(&event)?;";
    event_dropped_before_its_launch: "let event = context.new_event()?; let config = config.completion_event(&event);"
        ["" | "drop(event);"] "stream.plan(&kernel, &config)?;";
    slice_outlives_its_buffer: "let part = data.slice(..)?;" ["" | "drop(data);"] "stream.download(part)?;";
    overlapping_mutable_slices: "let first = data.slice_mut(..)?;" ["" | "data.slice_mut(..)?;"] "stream.fill_zero(first)?;";
    copy_onto_itself: "let other = stream.zeros::<f32>(8)?; stream.copy(" ["&other" | "&data"] ", &mut data)?;";
    sync_policy_on_a_launch: "let _ = " ["stream.set_sync_policy" | "config.sync_policy"] "(SyncPolicy::Spin);";
    recorder_escapes: "let mut kept = None; Batch::new(&stream).run(|on| { kept = Some(" ["0" | "on"] "); Ok(()) })?;";
    batch_runs_inside_itself: "let (mut a, mut b) = (Batch::new(&stream), Batch::new(&stream)); a.run(|_| "
        ["b" | "a"] ".run(|_| Ok(())).map(drop))?;";
    capture_leaves_its_thread: "let capture = stream.begin_capture()?; fn send(_: impl Send) {} send(" ["capture.finish()?" | "capture"] ");";
    tensor_of_structs: "let _ = TensorMap::tiled(&stream.zeros::<" ["u64" | "[u32; 2]"] ">(2)?, [2], [2]);";
    tile_of_another_rank: "let _ = TensorMap::tiled(&data, [4, 2], " ["[4, 2]" | "[4]"] ");";
    argument_trait_is_sealed: "struct Own; impl" [" Own {}" | "<'a> Arg<'a, u32> for Own {}"] "";
    pinned_values_read_during_a_copy: "let mut host = context.pinned::<f32>(8)?; let values = host.read()?" [".to_vec()" | ""]
        "; stream.copy(&data, &mut host)?; let _first = values[0];";
    pinned_values_written_during_a_copy: "let mut host = context.pinned::<f32>(8)?; let mut values = host.write()?" [".to_vec()" | ""]
        "; stream.copy(&host, &mut data)?; values[0] = 1.0;";
    pinned_values_without_a_wait: "let host = context.pinned::<f32>(8)?; let _first = host" [".read()?" | ""] "[0];";
    shared_pinned_buffer_for_output: "let mut host = context.pinned::<f32>(8)?; stream.launch(&kernel, &config, (1, " ["&mut host" | "&host"] "))?;";
    pinned_element_with_invalid_bits: "context.pinned::<" ["u8" | "bool"] ">(1)?;";
    pooled_element_with_invalid_bits: "stream.alloc::<" ["u8" | "bool"] ">(1)?;";
    two_branches_write_one_buffer: "let mut other = stream.zeros::<f32>(8)?; (&stream).join(|on| on.fill(&mut data, 1.0), |on| on.fill("
        ["&mut other" | "&mut data"] ", 2.0))?;";
    one_branch_reads_what_the_other_writes: "let (from, mut to) = (stream.zeros::<f32>(8)?, stream.zeros::<f32>(8)?);
        (&stream).join(|on| on.fill(&mut data, 1.0), |on| on.copy(" ["&from" | "&data"] ", &mut to))?;";
    all_branches_write_one_buffer: "let mut rows = [stream.zeros::<f32>(8)?]; (&stream).join_all(&mut rows, |on, row| on.fill("
        ["row" | "&mut data"] ", 1.0))?;";
    branch_reaches_past_its_queue: "Batch::new(&stream).run(|outer| outer.join(|on| " ["on" | "outer"] ".fill_zero(&mut data), |_| Ok(())))?;";
    flag_dropped_in_its_loop: "let mut flag = Some(stream.zeros(1)?); (&stream).repeat_while(flag.as_mut().unwrap(), 9, |_, _| { "
        ["" | "flag = None;"] " Ok(()) })?;";
    flag_of_floats: "(&stream).run_if(&stream.zeros::<" ["u32" | "f32"] ">(1)?, |_| Ok(()))?;";
    foreign_work_without_unsafe: "fn safe(mut s: &Stream) { let _ = " ["unsafe" | ""] " { s.foreign(|_| Ok(())) }; }";
    key_that_borrows: "let name = String::new(); (&stream).foreign_keyed(name." ["clone" | "as_str"] "(), |_| Ok(()))?;";
    recorders_change_places: "Batch::new(&stream).run(|a| Batch::new(&stream).run(|b| { " ["let _ = (&a, &b);" | "std::mem::swap(a, b);"] " Ok(()) }).map(drop))?;";
}
