//! The decoder's sizes and its random weights, on the host and on the device.

use cuda_launch::{Buffer, Result, Stream};

/// The bindings for `kernels/decoder.cu`.
pub mod kernels {
    include!("../kernels/generated/decoder.rs");
}

/// A weight in a matrix.
pub type Weight = kernels::__nv_bfloat16;

pub const LAYERS: usize = 12;
/// The length of the vector for a token. The kernels are compiled for this and the next two.
pub const WIDTH: usize = 768;
pub const HIDDEN: usize = 4 * WIDTH;
pub const HEADS: usize = 12;
pub const VOCABULARY: usize = 8192;
/// The most tokens in a sequence.
pub const MAX_TOKENS: usize = 1024;

/// The weights of the whole decoder. Each matrix `M` has one row for each output, and each `G` is
/// the gain of a normalization.
pub struct Model<M, G> {
    pub token_embedding: M,
    pub position_embedding: M,
    pub layers: Vec<Layer<M, G>>,
    pub final_gain: G,
    pub unembedding: M,
}

pub struct Layer<M, G> {
    pub attention_gain: G,
    pub query: M,
    pub key: M,
    pub value: M,
    pub output: M,
    pub feed_forward_gain: G,
    pub expand: M,
    pub contract: M,
}

pub type HostModel = Model<Vec<Weight>, Vec<f32>>;
pub type DeviceModel = Model<Buffer<Weight>, Buffer<f32>>;

impl HostModel {
    /// The same weights for the same seed, scaled so that each matrix keeps its input's magnitude.
    pub fn random(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut gains = random.fork();
        let mut gain = || Vec::from_iter((0..WIDTH).map(|_| 0.5 + gains.f32()));
        let mut matrix = |rows: usize, columns: usize, inputs: usize| {
            let range = (12.0 / inputs as f32).sqrt();
            Vec::from_iter((0..rows * columns).map(|_| narrow((random.f32() - 0.5) * range)))
        };
        let layer = |_| Layer {
            attention_gain: gain(),
            query: matrix(WIDTH, WIDTH, WIDTH),
            key: matrix(WIDTH, WIDTH, WIDTH),
            value: matrix(WIDTH, WIDTH, WIDTH),
            output: matrix(WIDTH, WIDTH, WIDTH),
            feed_forward_gain: gain(),
            expand: matrix(HIDDEN, WIDTH, WIDTH),
            contract: matrix(WIDTH, HIDDEN, HIDDEN),
        };
        Self {
            layers: (0..LAYERS).map(layer).collect(),
            token_embedding: matrix(VOCABULARY, WIDTH, 1),
            position_embedding: matrix(MAX_TOKENS, WIDTH, 1),
            final_gain: gain(),
            unembedding: matrix(VOCABULARY, WIDTH, WIDTH),
        }
    }

    pub fn upload(&self, stream: &Stream) -> Result<DeviceModel> {
        let layers = self.layers.iter().map(|layer| {
            Ok(Layer {
                attention_gain: stream.upload(&layer.attention_gain)?,
                query: stream.upload(&layer.query)?,
                key: stream.upload(&layer.key)?,
                value: stream.upload(&layer.value)?,
                output: stream.upload(&layer.output)?,
                feed_forward_gain: stream.upload(&layer.feed_forward_gain)?,
                expand: stream.upload(&layer.expand)?,
                contract: stream.upload(&layer.contract)?,
            })
        });
        Ok(Model {
            token_embedding: stream.upload(&self.token_embedding)?,
            position_embedding: stream.upload(&self.position_embedding)?,
            layers: layers.collect::<Result<_>>()?,
            final_gain: stream.upload(&self.final_gain)?,
            unembedding: stream.upload(&self.unembedding)?,
        })
    }
}

/// A bfloat16 is the upper half of an `f32`.
fn narrow(value: f32) -> Weight {
    Weight { __x: (value.to_bits() >> 16) as u16 }
}

pub fn widen(weight: Weight) -> f32 {
    f32::from_bits(u32::from(weight.__x) << 16)
}
