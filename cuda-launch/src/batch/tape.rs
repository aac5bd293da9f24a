//! The launches of one run.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::arena::Arena;
use crate::config::{Features, LaunchConfig};
use crate::launch::{Geometry, Plan, marshal};
use crate::runtime::Function;
use crate::sys::CUlaunchAttribute as Attribute;

/// The part of a launch that a graph cannot patch, as words that compare and hash as a block.
type Node = [u64; 5];

const FUNCTION: usize = 0;
const EPOCH: usize = 1;
/// Where the launch ends in each of three lists.
const ATTRIBUTES: usize = 2;
const OFFSETS: usize = 3;
const WORDS: usize = 4;

#[derive(Clone, Default)]
pub(super) struct Tape {
    nodes: Vec<Node>,
    attributes: Vec<Attribute>,
    /// Where each argument begins in the arena.
    offsets: Vec<usize>,
    /// The stream's attributes, which a plain launch would take on.
    pub(super) inherited: Vec<Attribute>,
    /// All attributes that occur.
    pub(super) features: Features,
    geometries: Vec<Geometry>,
    arena: Arena,
    /// Not cleared between runs, so that a kernel in its old place costs no atomic operation.
    functions: Vec<Arc<Function>>,
}

// SAFETY: the only pointers are in attributes, and are device addresses and event handles, which
// the driver takes from any thread.
unsafe impl Send for Tape {}
// SAFETY: as for `Send`.
unsafe impl Sync for Tape {}

/// One launch on a tape.
#[derive(Clone, Copy)]
pub(super) struct Launch<'t> {
    tape: &'t Tape,
    pub(super) index: usize,
}

impl Tape {
    pub(super) fn clear(&mut self) {
        self.nodes.clear();
        self.attributes.clear();
        self.offsets.clear();
        self.geometries.clear();
        self.arena.clear();
        self.features = Features::NONE;
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Comes between `begin_launch` and `end_launch`.
    ///
    /// # Safety
    ///
    /// Each pointer points to as many bytes as its layout has.
    #[inline(always)]
    pub(super) unsafe fn push_arguments(&mut self, pointers: &[*mut c_void], layouts: &[Layout]) {
        // SAFETY: the caller's contract.
        unsafe { self.arena.push(pointers, layouts, |offset| self.offsets.push(offset)) }
    }

    /// Notes all of a launch but its arguments.
    #[inline(always)]
    pub(super) fn begin_launch(
        &mut self,
        function: &Arc<Function>,
        config: &LaunchConfig<'_>,
        plan: &Plan,
    ) {
        match self.functions.get_mut(self.nodes.len()) {
            Some(old) if Arc::ptr_eq(old, function) => {}
            Some(old) => *old = function.clone(),
            None => self.functions.push(function.clone()),
        }
        marshal::marshal(config, plan.attributes, |attribute| self.attributes.push(attribute));
        self.features = self.features | plan.attributes;
        self.geometries.push(plan.geometry);
    }

    #[inline(always)]
    pub(super) fn end_launch(&mut self, function: &Function) {
        let mut node = Node::default();
        node[FUNCTION] = function.id;
        node[EPOCH] = function.epoch().into();
        node[ATTRIBUTES] = self.attributes.len() as u64;
        node[OFFSETS] = self.offsets.len() as u64;
        node[WORDS] = self.arena.len() as u64;
        self.nodes.push(node);
    }

    /// Makes the tape readable.
    pub(super) fn finish(&mut self) {
        self.functions.truncate(self.nodes.len());
        self.arena.freeze();
    }

    pub(super) fn launch(&self, index: usize) -> Launch<'_> {
        Launch { tape: self, index }
    }

    pub(super) fn launches(&self) -> impl Iterator<Item = Launch<'_>> {
        (0..self.len()).map(|index| self.launch(index))
    }

    /// Whether a graph of one can be patched into the other.
    pub(super) fn same_shape(&self, other: &Self) -> bool {
        let same = |ours: &[Attribute], theirs: &[Attribute]| {
            ours.len() == theirs.len()
                && ours.iter().zip(theirs).all(|(our, their)| marshal::same(our, their))
        };
        self.nodes == other.nodes
            && self.offsets == other.offsets
            && same(&self.attributes, &other.attributes)
            && same(&self.inherited, &other.inherited)
    }

    /// Equal for tapes of one shape. A collision only builds a graph sooner or not at all.
    pub(super) fn shape_hash(&self) -> u64 {
        let attributes = self.attributes.iter().chain(&self.inherited).flat_map(marshal::words);
        let words = self.nodes.as_flattened().iter().copied().chain(attributes);
        words.fold(0, |hash, word| {
            (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1)
        })
    }

    /// For tapes of one shape.
    pub(super) fn same_values(&self, other: &Self) -> bool {
        self.arena.words() == other.arena.words() && self.geometries == other.geometries
    }

    /// For tapes of one shape.
    pub(super) fn swap_values(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.arena, &mut other.arena);
        std::mem::swap(&mut self.geometries, &mut other.geometries);
    }
}

impl<'t> Launch<'t> {
    #[inline]
    fn range(self, list: usize) -> Range<usize> {
        let nodes = &self.tape.nodes;
        let start = self.index.checked_sub(1).map_or(0, |previous| nodes[previous][list]);
        start as usize..nodes[self.index][list] as usize
    }

    pub(super) fn function(self) -> &'t Function {
        &self.tape.functions[self.index]
    }

    pub(super) fn geometry(self) -> Geometry {
        self.tape.geometries[self.index]
    }

    pub(super) fn attributes(self) -> &'t [Attribute] {
        &self.tape.attributes[self.range(ATTRIBUTES)]
    }

    /// For launches of one shape.
    pub(super) fn same_values(self, other: Self) -> bool {
        let words = self.range(WORDS);
        let mut pairs =
            self.tape.arena.words()[words.clone()].iter().zip(&other.tape.arena.words()[words]);
        pairs.all(|(ours, theirs)| ours == theirs) && self.geometry() == other.geometry()
    }

    /// Calls `then` with the array of argument pointers that the driver takes, and only reads.
    #[inline]
    pub(super) fn with_arguments<R>(self, then: impl FnOnce(*mut *mut c_void) -> R) -> R {
        let words = self.tape.arena.words();
        let pointer = |&offset: &usize| words[offset..].as_ptr().cast_mut().cast();
        let mut pointers = SmallVec::<[*mut c_void; 32]>::new();
        pointers.extend(self.tape.offsets[self.range(OFFSETS)].iter().map(pointer));
        then(pointers.as_mut_ptr())
    }
}
