//! What a batch tells of its last run: why it took its route, what was patched, and its graph.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::panic::Location;

use super::graph::{allocation_in_stream, topology};
use super::record::{Recording, Step, same_attributes};
use super::{Batch, PlainReason, Report, Route};
use crate::error::Error;
use crate::kernel::Readiness;

/// Why a batch's last run went as it did, from [`Batch::explain`]. It displays as a few lines.
///
/// ```no_run
/// # use cuda_launch::{Batch, Context, Queue};
/// # let stream = Context::new(0)?.new_stream()?;
/// # let (mut batch, mut counts) = (Batch::new(&stream), stream.zeros::<u32>(4)?);
/// batch.run(|on| on.fill(&mut counts, 1))?;
/// if let Some(explanation) = batch.explain() {
///     println!("{explanation}");
///     for change in explanation.changes() {
///         println!("{} had new {:?}", change.name(), change.parts());
///     }
/// }
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Explanation {
    report: Report,

    difference: Option<Difference>,
    refusal: Option<Error>,
    changes: Vec<Change>,
    overlaps: usize,
    /// Each kernel that keeps operations from overlapping, with its line and the reason, and how many.
    obstacles: BTreeMap<(&'static Location<'static>, String), usize>,
}

#[derive(Clone, Debug)]
struct Difference {
    operation: Option<usize>,
    location: Option<&'static Location<'static>>,
    text: String,
}

/// One operation whose node was patched. [`Explanation`] has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    operation: usize,
    name: String,
    parts: Vec<ChangedPart>,
    location: &'static Location<'static>,
}

/// What differed in an operation from the run before. [`Explanation`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChangedPart {
    /// A launch's grid.
    Grid,
    /// A launch's block.
    Block,
    /// A launch's dynamic shared memory.
    SharedMemory,
    /// The argument at this index. Index 58 stands for all from there on.
    Argument(usize),
    /// The addresses, size or value of a copy, a fill or a loop, or newly captured foreign work.
    /// Also a copy or a fill whose memory may be new, although its address is the same.
    Values,
}

impl Explanation {
    /// For a run of a new shape: the index of the first operation in which it differs from the most
    /// similar run that the batch remembers.
    pub fn first_difference(&self) -> Option<usize> {
        self.difference.as_ref()?.operation
    }

    /// The Rust line of that operation.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.difference.as_ref()?.location
    }

    /// For a run that went as a graph: how many of its launches may begin before those before them end.
    pub fn overlaps(&self) -> usize {
        self.overlaps
    }

    /// For a replayed run: the operations that were patched, in order.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }
}

impl Change {
    /// The operation's index in its run, from 0.
    pub fn operation(&self) -> usize {
        self.operation
    }

    /// The kernel's name, or the kind of any other operation.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The Rust line of the operation. For work that was caught in the stream, it is that of the
    /// recorder's next call.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    /// What differed.
    pub fn parts(&self) -> &[ChangedPart] {
        &self.parts
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operations = self.report.operations;
        match self.report.route {
            Route::Plain(reason) => write!(f, "{operations} operations went one by one: {reason}")?,
            Route::Built => write!(f, "{operations} operations went as a new graph")?,
            Route::Replayed(0) => write!(f, "{operations} operations were replayed unchanged")?,
            Route::Replayed(patched) => {
                let patcher = if self.report.patched_on_device { "device" } else { "host" };
                write!(
                    f,
                    "{operations} operations were replayed, {patched} patched by the {patcher}"
                )?;
            }
        }
        self.refusal.iter().try_for_each(|error| write!(f, "\n  {error}"))?;
        if self.report.captured > 0 {
            write!(f, "\n  {} pieces of foreign work were captured", self.report.captured)?;
        }
        if self.overlaps > 0 || !self.obstacles.is_empty() {
            write!(f, "\n  {} launches overlap the ones before them", self.overlaps)?;
        }
        for ((location, reason), count) in &self.obstacles {
            write!(f, "\n  {location}: {count} wait in full, since {reason}")?;
        }
        if let Some(Difference { location, text, .. }) = &self.difference {
            let place = location.map(|location| format!("{location}: ")).unwrap_or_default();
            write!(f, "\n  {place}{text}")?;
        }
        self.changes.iter().try_for_each(|Change { operation, name, parts, location }| {
            write!(f, "\n  {location}: operation {operation} ({name}): {parts:?}")
        })
    }
}

/// Where `now` departs from `before`. `None` if their shapes are the same.
fn difference(now: &Recording, before: &Recording) -> Option<Difference> {
    let at = now.common_start(before);
    let operation = now.steps().take(at).filter(|step| step.is_operation()).count();
    let text = match (now.entries.get(at), before.entries.get(at)) {
        (None, None) if same_attributes(&now.inherited, &before.inherited) => return None,
        (None, None) => {
            return Some(Difference {
                operation: None,
                location: None,
                text: "the stream's attributes have changed".to_owned(),
            });
        }
        (Some(new), Some(old)) if !new.step.is_operation() && old.step.is_operation() => {
            format!("is missing, and was `{}`", old.step)
        }
        (Some(new), Some(old)) if new.step.is_operation() && !old.step.is_operation() => {
            format!("is `{}`, where there was the {}", new.step, old.step)
        }
        (Some(new), Some(old)) if !new.step.is_operation() => {
            format!("comes after the {}, where there was the {}", new.step, old.step)
        }
        (None, Some(old)) => format!("is missing, and was `{}`", old.step),
        (Some(new), None) => format!("is `{}`, where the run used to end", new.step),
        (Some(new), Some(old)) => match (&new.step, &old.step) {
            (Step::Launch(ours), Step::Launch(theirs))
                if ours.function.id == theirs.function.id =>
            {
                let describe = crate::launch::marshal::describe;
                match (describe(&now.attributes(ours)), describe(&before.attributes(theirs))) {
                    (ours, theirs) if ours != theirs => {
                        format!("is `{}`{ours}, and was `{}`{theirs}", new.step, old.step)
                    }
                    _ => format!(
                        "is `{}`, with another value of an attribute or a setting",
                        new.step
                    ),
                }
            }
            (new, old) if new.to_string() == old.to_string() => {
                format!("is another `{new}` than before")
            }
            (new, old) => format!("is `{new}`, and was `{old}`"),
        },
    };
    let new = now.entries.get(at).filter(|entry| entry.step.is_operation());
    let location = new.or(before.entries.get(at)).or(now.entries.get(at)).map(|entry| entry.caller);
    Some(Difference {
        operation: Some(operation),
        location,
        text: format!("operation {operation} {text}"),
    })
}

/// Whether any kernel is ready to overlap, so that it is worth telling why others do not.
fn may_overlap(recording: &Recording) -> bool {
    recording
        .steps()
        .filter_map(Step::as_launch)
        .any(|it| !matches!(it.function.readiness(), Readiness::NotPrepared))
}

impl Batch {
    /// Why the last run did not replay a graph, or what it patched. `None` before the first run,
    /// and after one that failed.
    pub fn explain(&self) -> Option<Explanation> {
        let (history, report, recording) =
            (&self.history, self.history.last_report?, self.last_recording()?);
        let graph = history.last_graph.and_then(|index| history.cache.graphs().nth(index));
        let mut explanation = Explanation {
            report,
            difference: None,
            refusal: None,
            changes: Vec::new(),
            overlaps: 0,
            obstacles: BTreeMap::new(),
        };
        let places = graph.map_or(&[][..], |graph| graph.places());
        let is_told = may_overlap(recording);
        for (place, _) in places.iter().zip(recording.steps()).filter(|(_, step)| step.is_launch())
        {
            explanation.overlaps += usize::from(place.overlaps);
            if let Some((index, obstacle)) = place.obstacle.filter(|_| is_told) {
                let entry = &recording.entries[index];
                *explanation
                    .obstacles
                    .entry((entry.caller, format!("`{}` {obstacle}", entry.step)))
                    .or_default() += 1;
            }
        }
        match report.route {
            Route::Plain(PlainReason::NewShape | PlainReason::TooManyShapes) => {
                let known =
                    history.cache.graphs().map(|graph| &graph.recording).chain([&history.previous]);
                let nearest = known
                    .filter(|it| !it.entries.is_empty())
                    .max_by_key(|it| recording.common_start(it));
                explanation.difference = nearest.and_then(|nearest| difference(recording, nearest));
            }
            Route::Plain(PlainReason::GraphRefused | PlainReason::Attribute(_)) => {
                // A run that was not recorded follows several that allocated.
                let unrecorded = recording.entries.is_empty().then(allocation_in_stream);
                explanation.refusal =
                    unrecorded.or_else(|| history.cache.refusal(recording).cloned());
            }
            Route::Replayed(_) => {
                let patched = recording
                    .entries
                    .iter()
                    .zip(&graph?.last_patches)
                    .filter(|(entry, _)| entry.step.is_operation());
                let changed = patched.enumerate().filter(|(_, (_, changes))| !changes.is_empty());
                explanation.changes =
                    Vec::from_iter(changed.map(|(operation, (entry, changes))| Change {
                        operation,
                        name: entry.step.to_string(),
                        location: entry.caller,
                        parts: changes.parts(),
                    }));
            }
            _ => {}
        }
        Some(explanation)
    }

    /// The last run as a graph in Graphviz's DOT language, whether or not it went as one. Dashed
    /// edges overlap, and a label on another says why it does not. Dotted ones lead into a loop's body. `None` as for
    /// [`explain`](Self::explain).
    pub fn to_dot(&self) -> Option<String> {
        let recording = self.last_recording()?;
        let mut dot = String::from("digraph batch {\n    node [shape=box];\n");
        let graph =
            self.history.last_graph.and_then(|index| self.history.cache.graphs().nth(index));
        let places = graph.map_or_else(
            || topology::places(self.stream.context(), recording, &[]),
            |it| it.places().to_vec(),
        );
        let (places, is_told) =
            (recording.entries.iter().zip(places).enumerate(), may_overlap(recording));
        for (index, (entry, place)) in places.filter(|(_, (entry, _))| entry.step.is_operation()) {
            let mut label = entry.step.to_string().replace('\\', "\\\\").replace('"', "\\\"");
            if entry.step.is_launch() {
                let geometry = recording.geometry(entry);
                let _ = write!(label, "\\n{} by {}", geometry.grid, geometry.block);
            }
            let _ = writeln!(dot, "    n{index} [label=\"{label}\"];");
            let style = match place.obstacle.filter(|_| is_told && entry.step.is_launch()) {
                _ if place.overlaps => " [style=dashed, label=\"PDL\"]".to_owned(),
                Some((at, obstacle)) if at == index => format!(" [label=\"the later {obstacle}\"]"),
                Some((_, obstacle)) => format!(" [label=\"an earlier one {obstacle}\"]"),
                None => String::new(),
            };
            for earlier in &place.after {
                let _ = writeln!(dot, "    n{earlier} -> n{index}{style};");
            }
            if let Some(body_of) = place.body_of.filter(|_| place.after.is_empty()) {
                let _ = writeln!(dot, "    n{body_of} -> n{index} [style=dotted, label=\"body\"];");
            }
        }
        Some(dot + "}\n")
    }

    fn last_recording(&self) -> Option<&Recording> {
        let history = &self.history;
        history.last_report?;
        match history.last_graph {
            Some(index) => history.cache.graphs().nth(index).map(|graph| &graph.recording),
            None => Some(&history.fresh),
        }
    }
}
