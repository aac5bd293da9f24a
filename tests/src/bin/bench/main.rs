//! `cargo xtask bench [--host] [--json]`

mod batches;
mod host;
mod single;
mod threads;
mod timing;
mod work;

use anyhow::{Result, bail};
use serde_json::json;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let as_json = arguments.contains(&"--json");
    arguments.retain(|&argument| argument != "--json");
    match arguments[..] {
        [] => on_gpu(as_json),
        ["--host"] => host::report(as_json),
        ["--count", kind, way] => host::count(kind.parse()?, way == "our"),
        _ => bail!("usage: bench [--host] [--json]"),
    }
}

fn on_gpu(as_json: bool) -> Result<()> {
    let context = cuda_launch::Context::new(0)?;
    let device = context.device();
    let mut tables = single::measure(&context)?;
    tables.push(threads::measure(&context)?);
    tables.extend([batches::measure(&context, 200)?, batches::measure(&context, 2000)?]);
    tables.push(batches::measure_new_shapes(&context, 200)?);
    let driver = device.driver().version().to_string();
    if as_json {
        println!("{}", json!({"device": device.name(), "driver": driver, "tables": tables}));
    } else {
        println!("{device}, driver for CUDA {driver}");
        tables.iter().for_each(|table| println!("\n{table}"));
    }
    Ok(())
}
