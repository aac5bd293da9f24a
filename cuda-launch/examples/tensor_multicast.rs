//! One bulk tensor copy delivers a tile to every block of a cluster.

use cuda_launch::{Context, Grid, LaunchConfig, Result, TensorMap};

mod kernels {
    include!("kernels/generated/multicast.rs");
}

const WIDTH: usize = 256;
const HEIGHT: usize = 128;
const TILE: usize = 32;
const CLUSTER: usize = 4;

fn main() -> Result<()> {
    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    let matrix = stream.upload(&Vec::from_iter(0..(WIDTH * HEIGHT) as u32))?;
    let map = TensorMap::tiled(&matrix, [WIDTH, HEIGHT], [TILE as u32; 2]).build()?;
    let multicast = kernels::Kernels::load(&context)?.multicast;

    let mut copies = stream.zeros::<u32>(matrix.len() * CLUSTER)?;
    let tiles = ((WIDTH / TILE) as u32, (HEIGHT / TILE) as u32);
    let config = LaunchConfig::new(Grid::clusters(tiles), 1024).cluster(CLUSTER as u32);
    // SAFETY: the map's tile is the kernel's, `matrix` is alive, and each block writes one tile.
    unsafe { stream.launch(&multicast, &config, (&map, &mut copies))? };

    for (index, value) in stream.download(&copies)?.into_iter().enumerate() {
        let (tile, within) = (index / (TILE * TILE * CLUSTER), index % (TILE * TILE));
        let row = tile / (WIDTH / TILE) * TILE + within / TILE;
        let column = tile % (WIDTH / TILE) * TILE + within % TILE;
        assert_eq!(value as usize, row * WIDTH + column);
    }
    println!("all {CLUSTER} blocks of each cluster got their tile on {}", context.device());
    Ok(())
}
