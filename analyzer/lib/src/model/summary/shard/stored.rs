//! The structs of a shard file. Their names are its JSON keys, which releases have stored and must go on reading.
//!
//! A field that is added here needs a default, since earlier shards lack it.

use ckptrace_shared::{metadata, witness};
use serde::{Deserialize, Serialize};

use super::header;
use super::mirror::{Mirror, mirror, mirror_enum};
use crate::model::report::{self, ByLayer, Record, UpperLayer};
use crate::model::summary::{account, datasets, dmtcp, file_use, own_io, passes, pattern, survey, tally, usage};
use crate::read;

#[derive(Serialize, Deserialize)]
pub struct Header {
    shard: Shard,
    gap_s: f64,
    #[serde(default)]
    checkpoint_files: Vec<String>,
    #[serde(default)]
    recognised: Vec<String>,
    /// As `ckptrace job` stores them in its trace.
    #[serde(default)]
    records: Vec<Record>,
    sources: Vec<String>,
    files_seen: usize,
    /// How many lines follow.
    summaries: usize,
    errors: Vec<Shortfall>,
}

impl Header {
    pub fn new(header: &header::Header, summaries: usize) -> Self {
        Self {
            shard: Mirror::store(&header.shard),
            gap_s: header.gap_s,
            checkpoint_files: header.checkpoint_files.clone(),
            recognised: header.recognised.clone(),
            records: header.records.clone(),
            sources: header.sources.clone(),
            files_seen: header.files_seen,
            summaries,
            errors: Mirror::store(&header.errors),
        }
    }

    /// The header, and the number of summaries that follow it.
    pub fn into_parts(self) -> (header::Header, usize) {
        let Self { shard, gap_s, checkpoint_files, recognised, records, sources, files_seen, summaries, errors } = self;
        let (shard, errors) = (shard.load(), errors.load());
        (header::Header { shard, gap_s, checkpoint_files, recognised, records, sources, files_seen, errors }, summaries)
    }
}

/// The first shards have only the text, of a file of which nothing could be read.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Shortfall {
    Counted { text: String, processes: u64 },
    Text(String),
}

impl Mirror<read::Shortfall> for Shortfall {
    fn store(read::Shortfall { text, processes }: &read::Shortfall) -> Self {
        Self::Counted { text: text.clone(), processes: *processes }
    }

    fn load(self) -> read::Shortfall {
        match self {
            Self::Counted { text, processes } => read::Shortfall { text, processes },
            Self::Text(text) => text.into(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Remark {
    Unobserved { reason: String },
    Untraceable { program: String, reason: String },
    Filtered { include: String, exclude: String },
    SizeLimit { bytes: u64 },
    Warning(String),
}

impl Mirror<read::Remark> for Remark {
    fn store(remark: &read::Remark) -> Self {
        match remark.clone() {
            read::Remark::Unobserved { reason } => Self::Unobserved { reason },
            read::Remark::Untraceable { program, reason } => Self::Untraceable { program, reason },
            read::Remark::Filtered { include, exclude } => Self::Filtered { include, exclude },
            read::Remark::SizeLimit { bytes } => Self::SizeLimit { bytes },
            read::Remark::Warning(text) => Self::Warning(text),
        }
    }

    fn load(self) -> read::Remark {
        match self {
            Self::Unobserved { reason } => read::Remark::Unobserved { reason },
            Self::Untraceable { program, reason } => read::Remark::Untraceable { program, reason },
            Self::Filtered { include, exclude } => read::Remark::Filtered { include, exclude },
            Self::SizeLimit { bytes } => read::Remark::SizeLimit { bytes },
            Self::Warning(text) => read::Remark::Warning(text),
        }
    }
}

mirror_enum! {
    enum Source for metadata::Source { Preload, Observer, Strace, Runner }
    enum Origin for metadata::Origin { Start, Fork, Exec, Restart }
    enum Timing for metadata::Timing { Full, StartsOnly, DurationsOnly, None }
    enum Standing for metadata::Standing { None, Leader, Passed, Helper }
    enum Ending for metadata::Ending { Exit(status: u8), Signal(signal: u8), Exec, Recovered, Detached }
}

mirror! {
    struct Shard for header::Shard {
        place: Option<(u32, u32)>,
        host: Option<String>,
    }


    struct Identity for read::Identity {
        stream: u64,
        predecessor: u64,
        source: Source,
        origin: Origin,
        timing: Timing,
        pid: u32,
        parent: u32,
        standing: Standing,
        claimed_rank: Option<u32>,
        leader: u64,
        host: String,
        program: String,
        command: Vec<String>,
        start: i64,
    }

    struct Fate for read::Fate {
        ending: Option<Ending>,
        running: bool,
        damaged: bool,
        end: i64,
        whole_until: i64,
        events: u64,
        lost: u64,
        #[serde(default)]
        skipped: u64,
        remarks: Vec<Remark>,
    }

    struct NameChange for file_use::NameChange {
        time: i64,
        from: String,
        to: Option<String>,
        exchange: bool,
    }


    struct Effort for own_io::OwnIo {
        bytes: u64,
        data_busy: u64,
        metadata_busy: u64,
    }

    struct Calls for usage::Calls {
        opens: u64,
        seeks: u64,
        stats: u64,
        syncs: u64,
        resizes: u64,
        maps: u64,
        #[serde(default)]
        read_maps: u64,
        #[serde(default)]
        estimated_maps: u64,
        #[serde(default)]
        mapped_bytes: u64,
        name_changes: u64,
        errors: u64,
        sync_busy: u64,
        other_busy: u64,
    }

    struct Data for usage::Data {
        tallies: Both<Tally>,
        steps = patterns: Both<Steps>,
        under_mpi = within: UnderMpi,
        bursts: Vec<Span>,
        extent: Option<u64>,
        #[serde(default)]
        lowest: u64,
        ticks: (u64, u64),
        samples: Sampler,
    }

    struct LayerUse for usage::LayerUse {
        tallies: Both<Tally>,
        collective: Both<u64>,
        nonblocking: u64,
        calls: Calls,
        #[serde(default)]
        datasets: Vec<(String, Dataset)>,
    }

    struct Dataset for datasets::DatasetUse {
        calls: Both<Amount>,
        collective: Both<u64>,
        errors: u64,
        flush_busy: u64,
        requests: Both<Amount>,
        read_back: u64,
        storage: Storage,
    }

    struct Amount for datasets::Amount {
        ops: u64,
        bytes: u64,
        busy: u64,
    }

    struct Storage for datasets::Storage {
        time: i64,
        element_bytes: Option<u64>,
        cache_bytes: Option<u64>,
        shape: Vec<u64>,
        chunk: Vec<u64>,
        selection: Vec<u64>,
        filters: Vec<u64>,
    }

    struct Account for account::Account {
        look: Option<KernelLook>,
        until_look: Both<i64>,
        in_all: Both<i64>,
        in_files: Both<u64>,
        later_trace_bytes: u64,
        jumps: u64,
        changes: u64,
        mapped_for_writing: u64,
    }

    struct KernelLook for account::KernelLook {
        time: i64,
        now: Counters,
        start: Counters,
        parent: u32,
    }

    struct Counters for witness::Counters {
        moved: Both<u64>,
        stored: Both<u64>,
    }

    struct Span for usage::Span {
        start: i64,
        end: i64,
        ops: u64,
        bytes: Both<u64>,
    }

    struct Steps for pattern::AccessPattern {
        judged: u64,
        sequential: u64,
        #[serde(default)]
        misaligned: u64,
        last: Option<(u64, u64)>,
        reopened: bool,
        #[serde(default)]
        interrupted: bool,
        distances: Option<Box<[Distance; 4]>>,
    }

    struct Distance for pattern::Distance {
        bytes: i64,
        requests: u64,
        jumps: u64,
    }

    struct Tally for tally::Tally {
        ops: u64,
        bytes: u64,
        busy: u64,
        smallest: u64,
        largest: u64,
        buckets: Vec<Bucket>,
    }

    struct Bucket for report::Bucket {
        from: u64,
        ops: u64,
        bytes: u64,
    }

    struct Transfer for tally::Transfer {
        tally: Tally,
        span: Option<(i64, i64)>,
        pauses: Vec<Pause>,
        paused: i64,
    }

    struct Pause for tally::Pause {
        start: i64,
        duration: i64,
        offset: u64,
    }

    struct Sampler for tally::Sampler {
        kept: Vec<Request>,
        doublings: u32,
        seen: u64,
    }

    struct Request for tally::Request {
        start: i64,
        duration: u64,
        offset: Option<u64>,
        size: u64,
        is_write: bool,
    }

    struct Dmtcp for dmtcp::Dmtcp {
        episodes: Vec<Episode>,
        restored_from: Option<Label>,
        running: Option<i64>,
        restored: Option<i64>,
        observer: Option<(u64, u64)>,
        images: Vec<ImageWrite>,
        feeds: Vec<Channel>,
        side_files: Vec<Channel>,
        reads: Vec<Channel>,
    }

    struct Label for dmtcp::Label {
        stamp: u64,
        generation: u64,
    }

    struct Episode for dmtcp::Episode {
        start: i64,
        presuspend: Option<i64>,
        #[serde(default)]
        suspended: Option<i64>,
        precheckpoint: Option<i64>,
        #[serde(default)]
        released: Option<i64>,
        resume: Option<i64>,
        label: Option<Label>,
        memory: Option<(u64, u64)>,
        #[serde(default)]
        local_files: Vec<String>,
    }

    struct ImageWrite for dmtcp::ImageWrite {
        path: String,
        opened: i64,
        is_first_io: bool,
        through_pipe: bool,
        header: Transfer,
        memory: Transfer,
        synced: Option<i64>,
        sync_busy: u64,
        renamed: Option<i64>,
        #[serde(default)]
        open_busy: u64,
        #[serde(default)]
        rename_busy: u64,
        #[serde(default)]
        closed: Option<(i64, i64)>,
        error: Option<u64>,
        samples: Sampler,
    }

    struct Channel for dmtcp::Channel {
        name: String,
        since: i64,
        image: Option<String>,
        #[serde(default)]
        is_header: bool,
        transfer: Transfer,
        samples: Sampler,
    }

    #[derive(Default)]
    struct Passes for passes::Passes {
        writes: Vec<Pass>,
        reads: Vec<Pass>,
        renames: Vec<Rename>,
        last_other_write: i64,
        #[serde(default)]
        last_stderr_write: i64,
        #[serde(default)]
        cuts: Vec<Cut>,
        #[serde(default)]
        sequels: Vec<Sequel>,
        #[serde(default)]
        crossings: Vec<Rename>,
        #[serde(default)]
        syncs: Vec<(i64, i64)>,
        #[serde(default)]
        forks: Vec<(i64, i64)>,
    }

    struct Pass for passes::Pass {
        path: String,
        opening: u64,
        opened: Option<i64>,
        closed: Option<i64>,
        is_fresh: bool,
        transfer: Transfer,
        span: (i64, i64),
        bulk_start: Option<i64>,
        range: Option<(u64, u64)>,
        is_synced: bool,
        sync_busy: u64,
        other_busy: u64,
        error: Option<u64>,
        samples: Sampler,
        #[serde(default)]
        tick: u64,
        #[serde(default)]
        base: u64,
        #[serde(default)]
        has_header: bool,
        #[serde(default)]
        read_back: u64,
        #[serde(default)]
        mapped: u64,
        #[serde(default)]
        touched: Option<u64>,
        #[serde(default)]
        looks: [Option<Look>; 2],
    }

    struct Look for passes::Look {
        time: i64,
        cpu: u64,
        is_parent: bool,
        is_asleep: bool,
    }

    #[derive(Default)]
    struct Survey for survey::Survey {
        writings: Vec<Writing>,
        readings: Vec<(String, i64)>,
        changes: Vec<NameChange>,
    }

    struct Writing for survey::Writing {
        path: String,
        key: u64,
        span: (i64, i64),
        bytes: u64,
        range: (u64, u64),
        is_synced: bool,
        continues: bool,
    }

    struct Rename for passes::Rename {
        time: i64,
        #[serde(default)]
        end: i64,
        from: String,
        to: String,
    }

    struct Cut for passes::Cut {
        time: i64,
        end: i64,
        path: String,
        length: Option<u64>,
    }

    struct Sequel for passes::Sequel {
        time: i64,
        follows: i64,
        file: u64,
        bytes: u64,
        is_stderr: bool,
        #[serde(default)]
        has_met: bool,
    }
}

/// For reads, then for writes.
type Both<T> = [T; 2];

/// The requests that were made within the calls of MPI-IO, the only layer that the tracer marks them for.
#[derive(Serialize, Deserialize)]
pub struct UnderMpi(Option<Both<Tally>>);

impl Mirror<ByLayer<Both<tally::Tally>>> for UnderMpi {
    fn store(within: &ByLayer<Both<tally::Tally>>) -> Self {
        Self(within.get(UpperLayer::MpiIo).map(Mirror::store))
    }

    fn load(self) -> ByLayer<Both<tally::Tally>> {
        ByLayer::from([None, self.0.load(), None])
    }
}
