//! The kinds of entry in a recording.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::batch::foreign::{Content, ForeignKernel, ForeignWork, Link};
use crate::config::{Attribute, Attributes, Dim3};
use crate::kernel::Function;
use crate::stream::{CopyRows, Direction, EventState, Fill, FillRows, Transfer};

/// What a graph can patch of an entry that is no launch.
pub(in crate::batch) type Values = [u64; 6];

/// What an entry is. Its values, which a graph can be patched with, are in the recording's words.
#[derive(Clone)]
pub(in crate::batch) enum Step {
    Launch(LaunchStep),
    /// The values are the source, the target and the bytes.
    Copy(Direction),
    /// Has the bytes of one value. The values are the target, the value and the count.
    Fill(u8),
    /// A small upload. The values are its offset among the run's others, the target and the bytes.
    Upload,
    /// The values of these two are the arguments of their kernels, in `helper_kernels.ptx`.
    CopyRows,
    /// Has the bytes of the pattern.
    FillRows(u8),
    Record(Arc<EventState>),
    Wait(Arc<EventState>),
    /// The link of this index in another library's work. The values are the work's id and the index.
    ForeignKernel(Arc<ForeignWork>, usize),
    /// Work that stays a graph of its own. The value is its id.
    Foreign(Arc<ForeignWork>),
    /// Is followed by any number of branches, and then by a `Join`.
    Fork,
    /// Begins a branch, which lasts until the next `Branch` or `Join` of its fork.
    Branch,
    /// The branches are dealt out over so many lanes in turn.
    Join {
        lanes: usize,
    },
    /// Begins the body of a loop or a condition. The values are the flag and the most iterations.
    Loop {
        repeats: bool,
    },
    /// Has the same values as its `Loop`.
    EndLoop,
}

#[derive(Clone)]
pub(in crate::batch) struct LaunchStep {
    pub(in crate::batch) function: Function,
    pub(in crate::batch) attributes: Attributes,
    /// Whether the device may set its grid. For a cluster or a cooperative launch, that has been
    /// seen to run the wrong number of blocks with no error.
    pub(in crate::batch) has_plain_grid: bool,
    /// All zero for none.
    pub(in crate::batch) cluster: Dim3,
    /// Where the recording has its configuration. The range is empty if it has no attributes.
    pub(in crate::batch) config: Range<usize>,
    /// Where the recording has its arguments' sizes and first words.
    pub(in crate::batch) arguments: Range<usize>,
}

impl LaunchStep {
    pub(in crate::batch) fn has_events(&self) -> bool {
        self.attributes.has(Attribute::ProgrammaticEvent)
            || self.attributes.has(Attribute::CompletionEvent)
    }
}

impl Step {
    /// Which value of a step that [is tied to memory](Self::is_tied_to_memory) differs whenever other
    /// code's memory may be new at the same address. It is 0 if all of the memory is ours.
    pub(in crate::batch) const FOREIGN_ID: usize = 5;
    /// The longest pattern that fits into the values of a fill.
    pub(in crate::batch) const LONGEST_PATTERN: usize = 16;

    pub(in crate::batch) fn of_copy(
        Transfer { from, to, bytes, direction }: Transfer,
    ) -> (Self, Values) {
        (Self::Copy(direction), [from, to, bytes as u64, 0, 0, 0])
    }

    pub(in crate::batch) fn of_fill(
        Fill { to, value, value_bytes, count }: Fill,
    ) -> (Self, Values) {
        (Self::Fill(value_bytes), [to, value.into(), count as u64, 0, 0, 0])
    }

    pub(in crate::batch) fn of_copy_rows(it: CopyRows) -> (Self, Values) {
        (
            Self::CopyRows,
            [
                it.to,
                it.to_pitch as u64,
                it.width as u64,
                it.height as u64,
                it.from,
                it.from_pitch as u64,
            ],
        )
    }

    /// The pattern is at most [`LONGEST_PATTERN`](Self::LONGEST_PATTERN) long.
    pub(in crate::batch) fn of_fill_rows(it: FillRows<'_>) -> (Self, Values) {
        let mut pattern = [0; Self::LONGEST_PATTERN];
        pattern[..it.pattern.len()].copy_from_slice(it.pattern);
        let (pattern, step) =
            (u128::from_le_bytes(pattern), Self::FillRows(it.pattern.len() as u8));
        (
            step,
            [
                it.to,
                it.pitch as u64,
                it.width as u64,
                it.height as u64,
                pattern as u64,
                (pattern >> 64) as u64,
            ],
        )
    }

    /// Whether its node refers to allocations. A kernel's takes an address as a mere number.
    pub(in crate::batch) fn is_tied_to_memory(&self) -> bool {
        matches!(self, Self::Copy(_) | Self::Upload | Self::Fill(_))
    }

    pub(in crate::batch) fn as_foreign_kernel(&self) -> Option<&ForeignKernel> {
        let Self::ForeignKernel(work, index) = self else { return None };
        match &work.links()[*index] {
            Link::Kernel(kernel) => Some(kernel),
            Link::Other(..) => None,
        }
    }

    /// Whether it launches a kernel of the user's or of another library's.
    pub(in crate::batch) fn is_launch(&self) -> bool {
        matches!(self, Self::Launch(_) | Self::ForeignKernel(..))
    }

    pub(in crate::batch) fn has_pdl(&self) -> bool {
        self.as_launch().is_some_and(|it| it.attributes.has(Attribute::Pdl))
            || self.as_foreign_kernel().is_some_and(|it| it.has_pdl)
    }

    /// What a graph cannot patch, for a step other than a launch. The first word is below the id of
    /// any function.
    pub(in crate::batch) fn shape(&self) -> [u64; 2] {
        let event = |state: &Arc<EventState>| Arc::as_ptr(state).addr() as u64;
        match self {
            Self::Launch(launch) => [launch.function.id, 0],
            Self::Copy(Direction::OnDevice) => [1, 0],
            Self::Copy(Direction::ToDevice) => [1, 1],
            Self::Copy(Direction::ToHost) => [1, 2],
            Self::Copy(Direction::FromContext(context)) => [2, context.0.addr() as u64],
            Self::Fill(value_bytes) => [3, (*value_bytes).into()],
            Self::Record(state) => [4, event(state)],
            Self::Wait(state) => [5, event(state)],
            Self::Foreign(work) => match work.content {
                Content::Whole { digest, .. } => [6, digest],
                Content::Chain(_) => [6, 0],
            },
            Self::Fork => [7, 0],
            Self::Branch => [8, 0],
            Self::Join { lanes } => [9, *lanes as u64],
            Self::Loop { repeats } => [10, (*repeats).into()],
            Self::EndLoop => [11, 0],
            Self::Upload => [12, 0],
            Self::CopyRows => [13, 0],
            Self::FillRows(bytes) => [14, (*bytes).into()],
            Self::ForeignKernel(..) => {
                [15, self.as_foreign_kernel().map_or(0, |kernel| kernel.shape)]
            }
        }
    }

    /// Whether it is work, and not only a mark of the structure around work.
    pub(in crate::batch) fn is_operation(&self) -> bool {
        !matches!(self, Self::Fork | Self::Branch | Self::Join { .. } | Self::EndLoop)
    }

    /// How many forks and loops it opens, or with -1 closes.
    pub(in crate::batch) fn nesting(&self) -> isize {
        match self {
            Self::Fork | Self::Loop { .. } => 1,
            Self::Join { .. } | Self::EndLoop => -1,
            _ => 0,
        }
    }

    pub(in crate::batch) fn as_launch(&self) -> Option<&LaunchStep> {
        match self {
            Self::Launch(launch) => Some(launch),
            _ => None,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Launch(launch) => &launch.function.limits.name,
            Self::ForeignKernel(..) => self.as_foreign_kernel().map_or("", |kernel| &kernel.name),
            Self::CopyRows => "copy of rows",
            Self::Copy(Direction::ToDevice) | Self::Upload => "copy to the device",
            Self::Copy(Direction::ToHost) => "copy to the host",
            Self::Copy(_) => "copy",
            Self::Fill(_) | Self::FillRows(_) => "fill",
            Self::Record(_) => "event record",
            Self::Wait(_) => "event wait",
            Self::Foreign(_) => "foreign work",
            Self::Fork => "start of branches",
            Self::Branch => "next branch",
            Self::Join { .. } => "end of branches",
            Self::Loop { repeats: true } => "loop",
            Self::Loop { repeats: false } => "condition",
            Self::EndLoop => "end of a body",
        })
    }
}
