//! Random launches, most of them near a limit.

use fastrand::Rng;

use crate::launch::{Attributes, Launch, Trigger, Window};

fn pick<T: Copy>(random: &mut Rng, values: &[T]) -> T {
    values[random.usize(..values.len())]
}

fn sometimes<T>(random: &mut Rng, percent: u8, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (random.u8(..100) < percent).then(|| make(random))
}

fn cluster(random: &mut Rng) -> [u32; 3] {
    match random.u8(..10) {
        0..3 => [2, 1, 1],
        3..6 => [random.u32(1..=9), 1, 1],
        6 => [random.u32(9..=18), 1, 1],
        7 | 8 => [random.u32(1..=4), random.u32(1..=3), random.u32(1..=2)],
        _ => [(); 3].map(|()| pick(random, &[0, 0, 1, 1, 2, 256, 65536])),
    }
}

fn grid(random: &mut Rng, step: [u32; 3]) -> [u32; 3] {
    let step = step.map(|axis| axis.clamp(1, 64));
    let mut grid = match random.u8(..10) {
        0..4 => [random.u32(1..5), random.u32(1..3), random.u32(1..3)],
        // Around a multiple of the multiprocessors, where cooperative launches stop fitting.
        4..8 => [
            (pick(random, &[120, 132]) * pick(random, &[1, 1, 2, 3, 4, 8, 16, 32]) / step[0]
                + random.u32(..3))
            .max(2)
                - 1,
            1,
            1,
        ],
        _ => [random.u32(1..600), 1, 1],
    };
    if random.u8(..10) != 0 {
        grid = [0, 1, 2].map(|axis| grid[axis] * step[axis]);
    }
    if random.u8(..25) == 0 {
        let axis = random.usize(..3);
        grid = step;
        grid[axis] =
            pick(random, &[0, 16383, 16384, 32767, 32768, 65534, 65535, 65536, 1 << 31, u32::MAX]);
    }
    grid
}

fn block(random: &mut Rng) -> [u32; 3] {
    match random.u8(..20) {
        0..14 => [pick(random, &[1, 32, 32, 32, 64, 128, 128, 256, 512, 1024]), 1, 1],
        14..17 => [random.u32(1..=1030), 1, 1],
        17 | 18 => [random.u32(1..=33), random.u32(1..=32), random.u32(1..=2)],
        _ => [(); 3].map(|()| pick(random, &[0, 1, 1, 1, 64, 65, 1024, 1025, 1 << 31])),
    }
}

/// A launch that is quick if it is accepted. Its kernel is left empty.
pub fn random_launch(random: &mut Rng) -> Launch {
    let cluster = sometimes(random, 45, cluster);
    let preferred = sometimes(random, 6, |random| {
        cluster
            .unwrap_or([2, 1, 1])
            .map(|axis| axis * pick(random, &[1, 1, 1, 2, 3]) + u32::from(random.u8(..20) == 0))
    });
    let window = |random: &mut Rng| Window {
        bytes: pick(random, &[0, 64, 64, 4096, 1 << 27, (1 << 27) + 1]),
        hit_ratio: pick(
            random,
            &[Some(0.0), Some(0.5), Some(0.5), Some(1.0), Some(1.0), Some(1.5), Some(-0.1), None],
        ),
        hit: random.u32(..3),
        miss: pick(random, &[0, 1, 1, 1, 2]),
    };
    let smem = match random.u8(..10) {
        0..5 => 0,
        5 | 6 => random.u32(..20_000),
        7 | 8 => random.u32(..240_000),
        _ => pick(
            random,
            &[16384, 16385, 49152, 49153, 199_680, 199_681, 232_448, 232_449, u32::MAX],
        ),
    };
    Launch {
        kernel: String::new(),
        grid: grid(random, preferred.or(cluster).unwrap_or([2, 1, 1])),
        block: block(random),
        smem,
        set_non_portable_cluster: random.bool(),
        attrs: Attributes {
            cluster,
            preferred_cluster: preferred,
            cluster_policy: sometimes(random, 15, |random| random.u32(..3)),
            cooperative: sometimes(random, 35, |_| 1),
            pdl: sometimes(random, 15, |_| 1),
            priority: sometimes(random, 10, |random| {
                pick(random, &[i32::MIN, -6, -5, -1, 0, 1, i32::MAX])
            }),
            domain: sometimes(random, 5, |random| random.u32(..2)),
            domain_map: sometimes(random, 5, |random| [random.u8(..5), random.u8(..5)]),
            carveout: sometimes(random, 15, |random| random.u32(..104)),
            nvlink: sometimes(random, 5, |random| random.u32(..2)),
            window: sometimes(random, 6, window),
            programmatic_event: sometimes(random, 5, |random| Trigger {
                at_block_start: random.bool(),
            }),
            completion_event: sometimes(random, 5, |_| 1),
        },
    }
}
