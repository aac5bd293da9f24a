//! Prints each kernel in a PTX or cubin file. It needs no driver and no GPU.
//!
//! Usage: `cargo run --example inspect FILE`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use cuda_launch::code::{Catalog, KernelInfo};

fn main() -> ExitCode {
    let [path] = &env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()[..] else {
        eprintln!("usage: inspect FILE, where FILE is PTX or a cubin");
        return ExitCode::from(2);
    };
    let inspect = || -> io::Result<()> {
        let catalog = Catalog::read(fs::read(path)?).map_err(io::Error::other)?;
        print_catalog(&mut io::stdout().lock(), &catalog)
    };
    match inspect() {
        // A closed pipe means that the reader, such as `head`, has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("{}: {error}", path.display());
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn print_catalog(out: &mut impl Write, catalog: &Catalog) -> io::Result<()> {
    writeln!(out, "target: {}", catalog.target().unwrap_or("unknown"))?;
    writeln!(out, "kernels: {}", catalog.kernels().len())?;
    catalog.kernels().iter().try_for_each(|kernel| print_kernel(out, kernel))
}

fn print_kernel(out: &mut impl Write, kernel: &KernelInfo) -> io::Result<()> {
    writeln!(out, "\n{}", kernel.declaration())?;
    if kernel.name() != kernel.symbol() {
        writeln!(out, "  symbol: {}", kernel.symbol())?;
    }
    match kernel.parameters() {
        None => writeln!(out, "  parameters: unknown")?,
        Some([]) => writeln!(out, "  parameters: none")?,
        Some(parameters) => {
            for (index, parameter) in parameters.iter().enumerate() {
                let offset = parameter.offset().map(|bytes| format!(", at offset {bytes}"));
                let alignment = parameter.alignment().map(|bytes| format!(", aligned to {bytes}"));
                let place: String = offset.into_iter().chain(alignment).collect();
                writeln!(out, "  parameter {index}: {parameter}{place}")?;
            }
        }
    }
    let facts = [
        kernel.required_block().map(|shape| format!("required block: {shape}")),
        kernel.max_threads().map(|threads| format!("most threads in a block: {threads}")),
        kernel.required_cluster().map(|shape| format!("required cluster: {shape}")),
        kernel.max_cluster_blocks().map(|blocks| format!("most blocks in a cluster: {blocks}")),
        kernel.needs_cluster().then(|| "must run in clusters".to_owned()),
        kernel.grid_counts_clusters().then(|| "the driver counts its grid in clusters".to_owned()),
    ];
    facts.iter().flatten().try_for_each(|fact| writeln!(out, "  {fact}"))?;
    let waits = kernel.waits_for_dependency().map(|waits| if waits { "yes" } else { "no" });
    writeln!(out, "  waits for a programmatic dependency: {}", waits.unwrap_or("unknown"))
}
