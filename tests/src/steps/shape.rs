//! The random tree of operations that makes a step.

use fastrand::Rng;

/// What a random step is made of, beside launches, copies, fills and temporaries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contents {
    /// So many launches beyond the few that any step may have.
    pub launches: usize,
    /// Whether it has those alone. The driver then lets more runs be in flight.
    pub only_launches: bool,
    /// Whether it has loops and conditions. Without a graph, the host waits for those.
    pub loops: bool,
    /// Whether it copies and fills rectangles, which a graph does with kernels of the batch's own.
    pub strided: bool,
    /// Whether it has foreign work.
    pub foreign: bool,
    /// Whether some foreign work goes straight into the stream, without the recorder.
    pub stray: bool,
    /// Whether the number and the kinds of a piece of foreign work's calls change with its values.
    pub changing: bool,
    /// Whether it has events also in branches and bodies, where they keep it from being a graph.
    pub nested_events: bool,
}

/// The sources of one operation's values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seeds {
    /// For what a kernel can patch: a launch's arguments, and its grid if that is a plain one.
    pub(super) arguments: u64,
    /// For all else.
    pub(super) rest: u64,
}

impl Seeds {
    pub(super) fn new(random: &mut Rng) -> Self {
        Self { arguments: random.u64(..), rest: random.u64(..) }
    }
}

#[derive(Debug)]
pub(super) struct Shape {
    pub(super) steps: Vec<Step>,
    pub(super) operations: usize,
    /// The indexes of its launches.
    pub(super) launches: Vec<usize>,
    contents: Contents,
}

/// An operation, and the index of its seeds.
#[derive(Debug)]
pub(super) struct Step(pub(super) usize, pub(super) Kind);

#[derive(Debug)]
pub(super) enum Kind {
    /// Has the seed of its kernel and attributes.
    Launch(u64),
    Copy,
    Fill,
    FillZero,
    /// A fill with a value that is too wide for the driver.
    WideFill,
    Upload,
    ToPinned,
    FromPinned,
    /// These take rectangles.
    Copy2d,
    Fill2d,
    Upload2d,
    ToPinned2d,
    FromPinned2d,
    Record,
    Wait,
    Foreign {
        way: Way,
        /// The seed of its calls, and how many variants of them there are.
        calls: u64,
        variants: u64,
    },
    /// Steps during which a temporary holds some values.
    Temporary(Vec<Step>),
    Join([Vec<Step>; 2]),
    JoinAll(Vec<Vec<Step>>),
    Repeat(Vec<Step>),
    If(Vec<Step>),
}

/// How foreign work gets into a step.
#[derive(Clone, Copy, Debug)]
pub(super) enum Way {
    Captured,
    Keyed,
    Stray,
}

impl Shape {
    /// Each seed gives a part of the step.
    pub(super) fn new(seeds: [u64; 2], contents: Contents) -> Self {
        let mut shape = Self { steps: Vec::new(), operations: 0, launches: Vec::new(), contents };
        for mut random in seeds.map(Rng::with_seed) {
            let mut part =
                Vec::from_iter((0..random.u8(1..10)).map(|_| shape.step(&mut random, 0)));
            for _ in 0..contents.launches / 2 {
                part.push(shape.number(Kind::Launch(random.u64(..))));
            }
            if contents.loops {
                let body = shape.chain(&mut random, 1);
                part.push(shape.number(Kind::Repeat(body)));
            }
            random.shuffle(&mut part);
            shape.steps.extend(part);
        }
        shape
    }

    fn chain(&mut self, random: &mut Rng, depth: u8) -> Vec<Step> {
        Vec::from_iter((0..random.u8(..5 - depth)).map(|_| self.step(random, depth)))
    }

    fn step(&mut self, random: &mut Rng, depth: u8) -> Step {
        let Contents { loops, foreign, stray, changing, nested_events, strided, .. } =
            self.contents;
        let (may_nest, events) = (depth < 3, depth == 0 || nested_events);
        let variants = if changing { 2 } else { 1 };
        let kind = match random.u8(..28) {
            _ if self.contents.only_launches => Kind::Launch(random.u64(..)),
            0 => Kind::Copy,
            1 => Kind::Fill,
            2 => Kind::FillZero,
            3 => Kind::WideFill,
            4 => Kind::Upload,
            5 => Kind::ToPinned,
            6 => Kind::FromPinned,
            7 if events => Kind::Record,
            8 if events => Kind::Wait,
            9 | 10 if foreign => Kind::Foreign {
                way: if random.bool() { Way::Keyed } else { Way::Captured },
                calls: random.u64(..),
                variants,
            },
            21..=23 if stray => Kind::Foreign { way: Way::Stray, calls: random.u64(..), variants },
            24 if strided => Kind::Copy2d,
            25 if strided => Kind::Fill2d,
            26 if strided => Kind::Upload2d,
            27 if strided && random.bool() => Kind::ToPinned2d,
            27 if strided => Kind::FromPinned2d,
            11..=13 if may_nest => Kind::Temporary(self.chain(random, depth + 1)),
            14 | 15 if may_nest => Kind::Join([(); 2].map(|()| self.chain(random, depth + 1))),
            16 if depth < 2 => {
                let jobs = 0..random.u8(..11);
                Kind::JoinAll(jobs.map(|_| self.chain(random, depth + 1)).collect())
            }
            17 | 18 if may_nest && loops => Kind::Repeat(self.chain(random, depth + 1)),
            19 | 20 if may_nest && loops => Kind::If(self.chain(random, depth + 1)),
            _ => Kind::Launch(random.u64(..)),
        };
        self.number(kind)
    }

    fn number(&mut self, kind: Kind) -> Step {
        self.launches.extend(matches!(kind, Kind::Launch(_)).then_some(self.operations));
        self.operations += 1;
        Step(self.operations - 1, kind)
    }
}
