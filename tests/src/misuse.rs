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
    copy_onto_itself: "let other = stream.zeros(8)?; stream.copy(" ["&other" | "&data"] ", &mut data)?;";
    sync_policy_on_a_launch: "let _ = " ["stream.set_sync_policy" | "config.sync_policy"] "(SyncPolicy::Spin);";
    recorder_escapes: "let mut kept = None; Batch::new(&stream).run(|on| { kept = Some(" ["0" | "on"] "); Ok(()) })?;";
    batch_runs_inside_itself: "let (mut a, mut b) = (Batch::new(&stream), Batch::new(&stream)); a.run(|_| "
        ["b" | "a"] ".run(|_| Ok(())).map(drop))?;";
    capture_leaves_its_thread: "let capture = stream.begin_capture()?; fn send(_: impl Send) {} send(" ["capture.finish()?" | "capture"] ");";
    tensor_of_structs: "let _ = TensorMap::tiled(&stream.zeros::<" ["u64" | "[u32; 2]"] ">(2)?, [2], [2]);";
    tile_of_another_rank: "let _ = TensorMap::tiled(&data, [4, 2], " ["[4, 2]" | "[4]"] ");";
    argument_trait_is_sealed: "struct Own; impl" [" Own {}" | "<'a> Arg<'a, u32> for Own {}"] "";
}
