//! The work on the GPU for one token: 11 kernels for each layer, and 4 more.

use cuda_launch::{Buffer, DevicePtr, Feature, LaunchConfig, Result, Stream};

use super::model::kernels::Kernels;
use super::model::{DeviceModel, HEADS, HIDDEN, HostModel, LAYERS, MAX_TOKENS, VOCABULARY, WIDTH};

/// A sequence that is being decoded on the GPU.
pub struct Decoder {
    stream: Stream,
    kernels: Kernels,
    model: DeviceModel,
    /// The keys and the values for each layer, with a row for each position.
    caches: Vec<(Buffer<f32>, Buffer<f32>)>,
    /// How many rows of the caches are filled.
    position: usize,
    shapes: Shapes,
}

/// The grid and block that each kernel's comment asks for.
#[derive(Clone, Copy)]
pub struct Shapes {
    pub pdl: bool,
}

impl Shapes {
    fn config(self, grid: (usize, usize), block: usize) -> LaunchConfig<'static> {
        let config = LaunchConfig::new((grid.0 as u32, grid.1 as u32), block as u32);
        if self.pdl { config.pdl() } else { config }
    }

    /// For `embed` and `append`.
    pub fn elementwise(self) -> LaunchConfig<'static> {
        self.config((WIDTH / 256, 1), 256)
    }

    pub fn normalize(self) -> LaunchConfig<'static> {
        self.config((1, 1), WIDTH / 4)
    }

    /// For the product of a matrix and a vector, with a warp for each row.
    pub fn rows(self, rows: usize) -> LaunchConfig<'static> {
        self.config((rows / 8, 1), 8 * 32)
    }

    pub fn score(self, tokens: usize) -> LaunchConfig<'static> {
        self.config((tokens.div_ceil(16), HEADS), 256)
    }

    pub fn attend(self) -> LaunchConfig<'static> {
        self.config((HEADS, 1), 256)
    }

    pub fn pick(self) -> LaunchConfig<'static> {
        self.config((1, 1), 1024)
    }
}

impl Decoder {
    pub fn new(stream: Stream, model: &HostModel) -> Result<Self> {
        let cache = || stream.zeros(MAX_TOKENS * WIDTH);
        Ok(Self {
            kernels: Kernels::load(stream.context())?,
            model: model.upload(&stream)?,
            caches: (0..LAYERS).map(|_| Ok((cache()?, cache()?))).collect::<Result<_>>()?,
            position: 0,
            shapes: Shapes { pdl: stream.context().device().supports(Feature::Pdl) },
            stream,
        })
    }

    /// Appends `token` to the sequence. Returns the likeliest next token, and the logits of all.
    ///
    /// # Panics
    ///
    /// If the token is not in the vocabulary, or the caches are full.
    pub fn step(&mut self, token: u32) -> Result<(u32, Buffer<f32>)> {
        assert!((token as usize) < VOCABULARY && self.position < MAX_TOKENS);
        let Self { stream, kernels, model, shapes, .. } = self;
        // The kernels take the position from the argument when the pointer after it is null.
        let (position, tokens, null) = (self.position as u32, self.position + 1, DevicePtr::NULL);
        let (elementwise, norm, rows) =
            (shapes.elementwise(), shapes.normalize(), shapes.rows(WIDTH));
        let vector = || stream.zeros::<f32>(WIDTH);

        let (token, mut x) = (stream.upload(&[token])?, vector()?);
        let (by_token, by_position) = (&model.token_embedding, &model.position_embedding);
        // SAFETY: the token and the position have rows in the two tables, and `x` has WIDTH values.
        unsafe {
            let arguments = (by_token, by_position, &token, position, null, &mut x);
            stream.launch(&kernels.embed, &elementwise, arguments)?;
        }

        for (layer, (keys, values)) in model.layers.iter().zip(&mut self.caches) {
            let (mut normal, mut q, mut k, mut v) = (vector()?, vector()?, vector()?, vector()?);
            let (mut scores, mut attended) = (stream.zeros(tokens * HEADS)?, vector()?);
            let mut y = vector()?;
            // SAFETY: each kernel has the shape and the buffer sizes that its comment asks for, the
            // caches have a row for the position, and each kernel waits for the one before it.
            unsafe {
                stream.launch(
                    &kernels.normalize,
                    &norm,
                    (&layer.attention_gain, &x, &mut normal),
                )?;
                stream.launch(&kernels.project, &rows, (&layer.query, &normal, &mut q))?;
                stream.launch(&kernels.project, &rows, (&layer.key, &normal, &mut k))?;
                stream.launch(&kernels.project, &rows, (&layer.value, &normal, &mut v))?;
                let arguments = (&k, &v, position, null, &mut *keys, &mut *values);
                stream.launch(&kernels.append, &elementwise, arguments)?;
                let arguments = (&q, &*keys, position, null, &mut scores);
                stream.launch(&kernels.score, &shapes.score(tokens), arguments)?;
                let arguments = (&scores, &*values, position, null, &mut attended);
                stream.launch(&kernels.attend, &shapes.attend(), arguments)?;
                let arguments = (&layer.output, &attended, &x, &mut y);
                stream.launch(&kernels.project_and_add, &rows, arguments)?;
            }

            let (mut normal, mut hidden, mut z) = (vector()?, stream.zeros(HIDDEN)?, vector()?);
            // SAFETY: each matrix has a row for each warp and a column for each input.
            unsafe {
                let arguments = (&layer.feed_forward_gain, &y, &mut normal);
                stream.launch(&kernels.normalize, &norm, arguments)?;
                let arguments = (&layer.expand, &normal, &mut hidden);
                stream.launch(&kernels.expand, &shapes.rows(HIDDEN), arguments)?;
                let arguments = (&layer.contract, &hidden, &y, &mut z);
                stream.launch(&kernels.contract_and_add, &rows, arguments)?;
            }
            x = z;
        }

        let (mut normal, mut logits, mut next) =
            (vector()?, stream.zeros(VOCABULARY)?, stream.zeros(1)?);
        // SAFETY: the matrix and `logits` have a row for each token, and `pick` writes one number.
        unsafe {
            stream.launch(&kernels.normalize, &norm, (&model.final_gain, &x, &mut normal))?;
            let arguments = (&model.unembedding, &normal, &mut logits);
            stream.launch(&kernels.project, &shapes.rows(VOCABULARY), arguments)?;
            stream.launch(
                &kernels.pick,
                &shapes.pick(),
                (&logits, VOCABULARY as u32, &mut next, null),
            )?;
        }
        let next = stream.download(&next)?[0];
        self.position += 1;
        Ok((next, logits))
    }
}
