//! The same decoder on the CPU, to check the GPU's results.

use super::model::{HEADS, HostModel, LAYERS, WIDTH, Weight, widen};

/// How far a logit may be from the CPU's. The logits have a standard deviation of about 1, and the
/// two sides add in different orders.
const TOLERANCE: f32 = 1e-3;

const HEAD_WIDTH: usize = WIDTH / HEADS;

/// A sequence that is being decoded on the CPU.
pub struct Reference<'a> {
    model: &'a HostModel,
    /// The keys and the values so far, for each layer.
    caches: Vec<(Vec<f32>, Vec<f32>)>,
}

impl<'a> Reference<'a> {
    pub fn new(model: &'a HostModel) -> Self {
        Self { model, caches: vec![Default::default(); LAYERS] }
    }

    /// Appends `token` to the sequence, and returns the logits for the next one.
    pub fn step(&mut self, token: u32) -> Vec<f32> {
        let (model, position) = (self.model, self.caches[0].0.len() / WIDTH);
        let row = |matrix: &[Weight], index: usize| {
            Vec::from_iter(matrix[index * WIDTH..][..WIDTH].iter().copied().map(widen))
        };
        let mut x = row(&model.token_embedding, token as usize);
        add(&mut x, &row(&model.position_embedding, position));
        for (layer, (keys, values)) in model.layers.iter().zip(&mut self.caches) {
            let normal = normalize(&layer.attention_gain, &x);
            keys.extend(multiply(&layer.key, &normal));
            values.extend(multiply(&layer.value, &normal));
            let attended = attend(&multiply(&layer.query, &normal), keys, values);
            add(&mut x, &multiply(&layer.output, &attended));

            let mut hidden = multiply(&layer.expand, &normalize(&layer.feed_forward_gain, &x));
            hidden.iter_mut().for_each(|value| *value /= 1.0 + (-*value).exp());
            add(&mut x, &multiply(&layer.contract, &hidden));
        }
        multiply(&model.unembedding, &normalize(&model.final_gain, &x))
    }
}

/// Compares the GPU's logits and its choice of `token` with the CPU's logits, and returns the
/// largest difference. Of two tokens that nearly tie, either is right.
pub fn compare(expected: &[f32], logits: &[f32], token: u32) -> Result<f32, String> {
    let differences = expected.iter().zip(logits).map(|(cpu, gpu)| (cpu - gpu).abs());
    let difference = differences.max_by(f32::total_cmp).unwrap_or(f32::NAN);
    if difference.is_nan() || difference > TOLERANCE {
        return Err(format!("a logit is {difference} from the CPU's, and {TOLERANCE} is allowed"));
    }
    let best = expected.iter().copied().fold(f32::MIN, f32::max);
    match expected.get(token as usize) {
        Some(logit) if best - logit <= 2.0 * TOLERANCE => Ok(difference),
        _ => Err(format!("the GPU chose token {token}, which is not the CPU's best")),
    }
}

fn attend(query: &[f32], keys: &[f32], values: &[f32]) -> Vec<f32> {
    let mut out = vec![0.0; WIDTH];
    for head in (0..HEADS).map(|head| head * HEAD_WIDTH..(head + 1) * HEAD_WIDTH) {
        let score = |key: &[f32]| dot(&query[head.clone()], &key[head.clone()]);
        let scores = Vec::from_iter(keys.chunks(WIDTH).map(score));
        let highest = scores.iter().copied().fold(f32::MIN, f32::max);
        let weight = |score: &f32| ((score - highest) / (HEAD_WIDTH as f32).sqrt()).exp();
        let total: f32 = scores.iter().map(weight).sum();
        for (weight, value) in scores.iter().map(weight).zip(values.chunks(WIDTH)) {
            head.clone().for_each(|i| out[i] += weight / total * value[i]);
        }
    }
    out
}

fn multiply(matrix: &[Weight], input: &[f32]) -> Vec<f32> {
    let times_input = |row: &[Weight]| {
        // Sixteen separate sums let the compiler use vector instructions.
        let mut sums = [0.0; 16];
        for (weights, inputs) in row.as_chunks::<16>().0.iter().zip(input.as_chunks::<16>().0) {
            (0..16).for_each(|i| sums[i] += widen(weights[i]) * inputs[i]);
        }
        sums.iter().sum::<f32>()
    };
    matrix.chunks(input.len()).map(times_input).collect()
}

fn normalize(gain: &[f32], x: &[f32]) -> Vec<f32> {
    let root_mean_square = (dot(x, x) / WIDTH as f32 + 1e-5).sqrt();
    gain.iter().zip(x).map(|(gain, x)| gain * x / root_mean_square).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(sum: &mut [f32], other: &[f32]) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum += other);
}
