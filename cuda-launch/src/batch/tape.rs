//! The launches of one run.
//!
//! All that a later run is compared with lies in one list of words, which that run reads once,
//! from start to end. A launch there is a [`Head`], its geometry and its arguments.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::words::{Arguments, Words, update};
use crate::config::{Dim3, Feature, Features};
use crate::launch::{Geometry, Plan, marshal};
use crate::runtime::Function;
use crate::sys::CUlaunchAttribute as Attribute;

/// What a graph cannot patch: the kernel and its epoch, which attributes are set, the cluster, and
/// the launch's length in words. The values of other attributes are kept apart.
type Head = [u64; 3];

const GEOMETRY: usize = size_of::<Head>() / size_of::<u64>();
const ARGUMENTS: usize = GEOMETRY + 3;

#[derive(Default)]
pub(super) struct Tape {
    words: Words,
    nodes: Vec<Node>,
    attributes: Vec<Attribute>,
    /// The word at which each argument begins.
    starts: Vec<usize>,
    /// A bit for each launch whose values have changed since [`Tape::take_changes`].
    changes: Vec<u64>,
    /// The stream's attributes, which a plain launch would take on.
    pub(super) inherited: Vec<Attribute>,
}

// SAFETY: the only pointers are in attributes, and are device addresses and event handles, which
// the driver takes from any thread.
unsafe impl Send for Tape {}
// SAFETY: as for `Send`.
unsafe impl Sync for Tape {}

#[derive(Clone)]
struct Node {
    function: Arc<Function>,
    features: Features,
    words: Range<usize>,
    attributes: Range<usize>,
    starts: Range<usize>,
}

/// The place of a launch on a tape.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    pub(super) launch: usize,
    word: usize,
}

/// One launch on a tape.
#[derive(Clone, Copy)]
pub(super) struct Launch<'t> {
    tape: &'t Tape,
    node: &'t Node,
}

#[inline(always)]
fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// An axis of a block that has passed the check has fewer than 16 bits.
#[inline(always)]
fn pack(Dim3 { x, y, z }: Dim3) -> u64 {
    pair(x | y << 16, z)
}

/// An axis of a cluster that has passed the check has fewer than 8 bits.
#[inline(always)]
fn head(function: &Function, plan: &Plan, words: usize) -> Head {
    let Dim3 { x, y, z } = plan.cluster;
    [
        function.id,
        pair(function.epoch(), x | y << 8 | z << 16),
        (words as u64) << 32 | u64::from(plan.attributes.bits()),
    ]
}

pub(super) fn same_attributes(ours: &[Attribute], theirs: &[Attribute]) -> bool {
    ours.len() == theirs.len()
        && ours.iter().zip(theirs).all(|(our, their)| marshal::same(our, their))
}

impl Tape {
    pub(super) fn clear(&mut self) {
        self.words.resize(0);
        self.nodes.clear();
        self.attributes.clear();
        self.starts.clear();
        self.changes.clear();
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// All attributes that occur.
    pub(super) fn features(&self) -> Features {
        self.nodes.iter().fold(Features::NONE, |all, node| all | node.features)
    }

    pub(super) fn push(
        &mut self,
        function: &Arc<Function>,
        plan: &Plan,
        attributes: &[Attribute],
        arguments: Arguments<'_>,
    ) {
        let at = Cursor { launch: self.len(), word: self.words.len() };
        let (end, before) =
            (arguments.end(at.word + ARGUMENTS), (self.attributes.len(), self.starts.len()));
        self.words.resize(end);
        self.words[at.word..][..GEOMETRY].copy_from_slice(&head(function, plan, end - at.word));
        self.store(at, plan.geometry, arguments);
        self.attributes.extend_from_slice(attributes);
        self.starts.extend(arguments.starts(at.word + ARGUMENTS));
        self.nodes.push(Node {
            function: function.clone(),
            features: plan.attributes,
            words: at.word..end,
            attributes: before.0..self.attributes.len(),
            starts: before.1..self.starts.len(),
        });
        self.changes.resize(self.len().div_ceil(64), 0);
    }

    /// If the launch at `cursor` has the same head, gives it these values and moves on.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        cursor: &mut Cursor,
        function: &Function,
        plan: &Plan,
        arguments: Arguments<'_>,
    ) -> bool {
        let (at, end) = (*cursor, arguments.end(cursor.word + ARGUMENTS));
        let [x, y, z] = head(function, plan, end - at.word);
        if !matches!(self.words.get(at.word..end), Some(&[a, b, c, ..]) if a == x && b == y && c == z)
        {
            return false;
        }
        if self.store(at, plan.geometry, arguments) {
            self.mark(at.launch);
        }
        *cursor = Cursor { launch: at.launch + 1, word: end };
        true
    }

    #[inline(always)]
    fn store(
        &mut self,
        at: Cursor,
        Geometry { grid, block, shared }: Geometry,
        arguments: Arguments<'_>,
    ) -> bool {
        let geometry = &mut self.words[at.word + GEOMETRY..at.word + ARGUMENTS];
        update(&mut geometry[0], pair(grid.x, grid.y))
            | update(&mut geometry[1], pair(grid.z, shared))
            | update(&mut geometry[2], pack(block))
            | arguments.store(&mut self.words, at.word + ARGUMENTS)
    }

    #[inline(always)]
    fn mark(&mut self, launch: usize) {
        self.changes[launch / 64] |= 1 << (launch % 64);
    }

    /// Makes this tape the launches of `other` before `cursor`.
    pub(super) fn copy_start(&mut self, other: &Self, cursor: Cursor) {
        self.clear();
        self.words.resize(cursor.word);
        self.words.copy_from_slice(&other.words[..cursor.word]);
        self.nodes.extend_from_slice(&other.nodes[..cursor.launch]);
        if let Some(last) = self.nodes.last() {
            self.attributes.extend_from_slice(&other.attributes[..last.attributes.end]);
            self.starts.extend_from_slice(&other.starts[..last.starts.end]);
        }
        self.changes.resize(self.len().div_ceil(64), 0);
    }

    pub(super) fn duplicate(&self) -> Self {
        let mut copy = Self { inherited: self.inherited.clone(), ..Self::default() };
        copy.copy_start(self, Cursor { launch: self.len(), word: self.words.len() });
        copy
    }

    /// Takes the values of a tape of the same shape.
    pub(super) fn copy_values(&mut self, other: &Self) {
        for (launch, node) in other.nodes.iter().enumerate() {
            let pairs =
                self.words[node.words.clone()].iter_mut().zip(&other.words[node.words.clone()]);
            if pairs.fold(false, |changed, (stored, &word)| changed | update(stored, word)) {
                self.mark(launch);
            }
        }
    }

    /// Calls `apply` for each launch before `end` that has changed, and counts them.
    pub(super) fn take_changes<E>(
        &mut self,
        end: usize,
        mut apply: impl FnMut(usize, Launch<'_>) -> Result<(), E>,
    ) -> Result<usize, E> {
        let mut count = 0;
        for group in 0..end.div_ceil(64) {
            while let bits @ 1.. = self.changes[group]
                && let index = group * 64 + bits.trailing_zeros() as usize
                && index < end
            {
                apply(index, Launch { tape: self, node: &self.nodes[index] })?;
                (self.changes[group], count) = (bits & (bits - 1), count + 1);
            }
        }
        Ok(count)
    }

    pub(super) fn launches(&self, range: Range<usize>) -> impl Iterator<Item = Launch<'_>> {
        self.nodes[range].iter().map(|node| Launch { tape: self, node })
    }

    /// Those of the launch at `cursor`, if there is one.
    pub(super) fn attributes_at(&self, cursor: Cursor) -> Option<&[Attribute]> {
        self.nodes.get(cursor.launch).map(|node| Launch { tape: self, node }.attributes())
    }

    fn heads(&self) -> impl Iterator<Item = u64> {
        self.nodes.iter().flat_map(|node| &self.words[node.words.start..][..GEOMETRY]).copied()
    }

    /// Whether a graph of one can be patched into the other.
    pub(super) fn same_shape(&self, other: &Self) -> bool {
        self.words.len() == other.words.len()
            && self.heads().eq(other.heads())
            && same_attributes(&self.attributes, &other.attributes)
            && same_attributes(&self.inherited, &other.inherited)
    }

    /// Equal for tapes of one shape. A collision only builds a graph sooner or not at all.
    pub(super) fn shape_hash(&self) -> u64 {
        let attributes = self.attributes.iter().chain(&self.inherited).flat_map(marshal::words);
        self.heads().chain(attributes).fold(0, |hash, word| {
            (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1)
        })
    }
}

impl<'t> Launch<'t> {
    pub(super) fn function(self) -> &'t Function {
        &self.node.function
    }

    #[inline]
    pub(super) fn geometry(self) -> Geometry {
        let halves = |word: usize| {
            let word = self.tape.words[self.node.words.start + GEOMETRY + word];
            (word as u32, (word >> 32) as u32)
        };
        let ((x, y), (z, shared), (plane, depth)) = (halves(0), halves(1), halves(2));
        Geometry {
            grid: Dim3::new(x, y, z),
            block: Dim3::new(plane & 0xffff, plane >> 16, depth),
            shared,
        }
    }

    pub(super) fn has_pdl(self) -> bool {
        self.node.features.has(Feature::Pdl)
    }

    pub(super) fn attributes(self) -> &'t [Attribute] {
        &self.tape.attributes[self.node.attributes.clone()]
    }

    /// Fills `list` with the argument pointers that the driver takes, and only reads.
    #[inline]
    pub(super) fn arguments(self, list: &mut Pointers) -> *mut *mut c_void {
        let starts = &self.tape.starts[self.node.starts.clone()];
        if list.len() < starts.len() {
            list.resize(starts.len(), std::ptr::null_mut());
        }
        for (pointer, &start) in list.iter_mut().zip(starts) {
            *pointer = self.tape.words.as_ptr().wrapping_add(start).cast_mut().cast();
        }
        list.as_mut_ptr()
    }
}

/// Room for [`Launch::arguments`].
pub(super) type Pointers = SmallVec<[*mut c_void; 32]>;
