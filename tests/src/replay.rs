//! Sends recorded launches through the public API to a stand-in that answers as recorded.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use cuda_launch::sys::CUresult;
use cuda_launch::{Driver, Stream};
use serde::Deserialize;

use crate::launch::{Launch, dim};
use crate::{FUTURE, StandIn};

/// A device and its kernels, as recorded.
#[derive(Debug, Deserialize)]
pub struct Recording {
    name: String,
    driver_version: u32,
    device_attributes: BTreeMap<u32, i64>,
    /// By name.
    pub kernels: BTreeMap<String, RecordedKernel>,
}

/// A kernel that writes its shapes through its one pointer.
#[derive(Debug, Deserialize)]
pub struct RecordedKernel {
    /// Its code.
    pub ptx: String,
    function_attributes: BTreeMap<u32, i64>,
}

impl RecordedKernel {
    /// Whether the driver takes its grid in clusters.
    pub fn counts_clusters(&self) -> bool {
        self.ptx.contains(".blocksareclusters")
    }
}

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    launch: Launch,
    #[serde(default)]
    occupancy: BTreeMap<String, Answer>,
    result: String,
    seen: Option<Seen>,
    foreseeable: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Count(i64),
    Error(String),
}

#[derive(Deserialize)]
struct Seen {
    grid: [u32; 3],
    block: [u32; 3],
    cluster: [u32; 3],
    smem: u32,
}

/// How the library's verdicts compare with the driver's.
#[derive(Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Tally {
    pub rows: usize,
    pub wrongly_refused: usize,
    pub wrongly_accepted: usize,
    pub left_to_the_driver: usize,
    /// Refused on purpose, since they would run wrong.
    pub exceptions: usize,
    /// One line for each wrong verdict.
    pub faults: Vec<String>,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.faults.iter().try_for_each(|fault| writeln!(f, "{fault}"))?;
        if self.exceptions != 0 {
            writeln!(
                f,
                "{} refused on purpose, since the driver would run them wrong",
                self.exceptions
            )?;
        }
        write!(
            f,
            "{} rows, {} wrongly refused, {} wrongly accepted, {} left to the driver",
            self.rows, self.wrongly_refused, self.wrongly_accepted, self.left_to_the_driver
        )
    }
}

/// The number of a result, which a file names without the common prefix.
fn code(name: &str) -> Result<u32> {
    let short =
        |name: &str| name.trim_start_matches("CUDA_").trim_start_matches("ERROR_").to_owned();
    let named =
        |code: &u32| CUresult(*code).name().is_some_and(|known| short(known) == short(name));
    (0..1000).find(named).or(name.parse().ok()).with_context(|| format!("unknown result {name}"))
}

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Replays the launches in the file `rows` on the device described in the file `device`.
pub fn replay(device: &Path, rows: &Path) -> Result<Tally> {
    let recording: Recording = serde_json::from_str(&read(device)?)
        .with_context(|| format!("cannot parse {}", device.display()))?;
    let stand_in = StandIn::new(FUTURE);
    stand_in.tell(format!("version {}", recording.driver_version));
    stand_in.tell(format!("name {}", recording.name));
    for (id, value) in &recording.device_attributes {
        stand_in.tell(format!("device 0 {id} {value}"));
    }
    let library = stand_in.library.clone();
    // SAFETY: the same symbols; this only reads the version again.
    let library =
        unsafe { cuda_launch::sys::Library::from_resolver(move |name| library.symbol(name))? };
    let stream = Driver::new(&library)?.device(0)?.context()?.new_stream()?;
    let mut tally = Tally::default();
    for (index, line) in read(rows)?.lines().enumerate().filter(|(_, line)| !line.trim().is_empty())
    {
        let place = || format!("{}, line {}", rows.display(), index + 1);
        let row = serde_json::from_str(line).with_context(place)?;
        if let Some(fault) =
            judge(&stand_in, &stream, &recording, &row, &mut tally).with_context(place)?
        {
            tally.faults.push(format!("line {}: {fault}", index + 1));
        }
        tally.rows += 1;
    }
    Ok(tally)
}

fn script(stand_in: &StandIn, row: &Row, kernel: &RecordedKernel) -> Result<()> {
    let answer = |query: &str| match row.occupancy.get(query) {
        Some(Answer::Count(count)) => Ok(*count),
        Some(Answer::Error(name)) => code(name).map(|code| -i64::from(code)),
        None => Ok(0),
    };
    let own =
        [11, 12, 13].map(|id| kernel.function_attributes.get(&id).map_or(0, |&axis| axis as u32));
    let [x, y, z] = row
        .launch
        .attrs
        .cluster
        .filter(|&shape| shape != [0; 3])
        .unwrap_or(own)
        .map(|axis| axis as i32);
    // A block of one thread stands for a kernel's required block, and the library asks about that.
    let block = row.seen.as_ref().map_or(row.launch.block, |seen| seen.block);
    let (threads, shared) = (dim(block).volume() as i32, row.launch.smem as i32);
    let (blocks, clusters, largest) =
        (answer("blocks_per_sm")?, answer("active_clusters")?, answer("max_cluster_size")?);
    stand_in.tell(format!(
        "script {threads} {shared} {x} {y} {z} {blocks} {clusters} {largest} {}",
        code(&row.result)?
    ));
    Ok(())
}

/// Counts one row, and describes its verdict if that is wrong.
fn judge(
    stand_in: &StandIn,
    stream: &Stream,
    recording: &Recording,
    row: &Row,
    tally: &mut Tally,
) -> Result<Option<String>> {
    let (launch, context) = (&row.launch, stream.context());
    let recorded = recording
        .kernels
        .get(&launch.kernel)
        .with_context(|| format!("no kernel {}", launch.kernel))?;
    stand_in.tell("function clear");
    for (id, value) in &recorded.function_attributes {
        stand_in.tell(format!("function {id} {value}"));
    }
    // Each row gets a fresh kernel, so that no answer is remembered from another.
    stand_in.tell("script 0 0 0 0 0 0 0 0 0");
    let kernel = context.load_ptx(&recorded.ptx)?.kernel::<(*mut u32,)>(&launch.kernel)?;
    script(stand_in, row, recorded)?;
    let (mut out, events) =
        (stream.zeros::<u32>(10)?, [context.new_event()?, context.new_event()?]);
    let accepted = code(&row.result)? == 0;
    let config = match launch.config(recorded.counts_clusters(), out.as_ptr().as_raw(), &events) {
        Ok(config) => config,
        Err(error) => {
            tally.wrongly_refused += usize::from(accepted);
            return Ok(accepted.then(|| format!("wrongly refused: {error}")));
        }
    };
    stand_in.record();
    // SAFETY: the stand-in runs no kernel.
    let result = unsafe { stream.launch(&kernel, &config, (&mut out,)) };
    let reached = !stand_in.lines("cuLaunch").is_empty();
    Ok(match (result, accepted) {
        (Ok(()), true) => {
            let plan = stream.plan(&kernel, &config)?;
            let cluster = plan.cluster().unwrap_or(1.into());
            let planned = (plan.grid(), plan.block(), cluster, plan.shared_bytes());
            let seen = row.seen.as_ref().map_or(planned, |seen| {
                (dim(seen.grid), dim(seen.block), dim(seen.cluster), seen.smem)
            });
            (planned != seen).then(|| format!("planned {planned:?}, but the kernel saw {seen:?}"))
        }
        (Err(error), true) if launch.is_exception(&error) => {
            tally.exceptions += 1;
            None
        }
        (Err(error), true) => {
            tally.wrongly_refused += 1;
            Some(format!("wrongly refused: {error}"))
        }
        (Err(_), false) if !reached => None,
        (_, false) if row.foreseeable == Some(false) => {
            tally.left_to_the_driver += 1;
            None
        }
        (_, false) => {
            tally.wrongly_accepted += 1;
            Some(format!("wrongly accepted: the driver answered {}", row.result))
        }
    })
}
