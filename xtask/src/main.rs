//! The project's own commands, one file each.

mod regen;
mod shell;
mod wheels;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(2).collect();
    regen::run(&arguments)
}
