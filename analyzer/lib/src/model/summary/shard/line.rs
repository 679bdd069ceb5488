//! One summary as a line of a shard. Like those of `stored`, these structs' names are keys that releases have stored.

use std::sync::{Mutex, PoisonError};

use serde::ser::{Error, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::mirror::{Mirror, mirror};
use super::stored::{Account, Calls, Data, Dmtcp, Effort, Fate, Identity, LayerUse, NameChange, Passes, Survey};
use crate::model::report::{ByLayer, UpperLayer};
use crate::model::summary::file_use::{self, FileUse};
use crate::model::summary::name_table::NameTable;
use crate::model::summary::packing;
use crate::model::summary::spill::{self, FileRecord};
use crate::model::summary::stream::{Extras, Summary};
use crate::model::summary::usage::Usage;
use crate::model::summary::use_list::UseList;

#[derive(Serialize, Deserialize)]
pub struct Line {
    identity: Identity,
    fate: Fate,
    uses: Vec<Use>,
    name_changes: Vec<NameChange>,
    #[serde(default)]
    past: Past,
    exec: Option<String>,
    spawns: Vec<(i64, String)>,
    called_mpi: bool,
    last_tick: u64,
    unseen: Vec<u64>,
    #[serde(default)]
    unseen_in: Vec<(u64, String)>,
    dmtcp: Dmtcp,
    #[serde(default)]
    passes: Passes,
    #[serde(default)]
    effort: Option<Effort>,
    #[serde(default)]
    survey: Survey,
    #[serde(default)]
    account: Option<Box<Account>>,
}

impl Line {
    pub fn of(summary: &Summary, table: &NameTable) -> Self {
        let Summary {
            identity,
            fate,
            uses,
            name_changes,
            called_mpi,
            last_tick,
            dmtcp,
            own_io,
            account,
            exec,
            extras: _,
        } = summary;
        // Only a page shows a stream's activity, and shards do not keep it.
        let Extras { spilled, spawns, unseen, unseen_in, passes, survey, activity: _ } = summary.extras();
        Self {
            identity: Mirror::store(identity),
            fate: Mirror::store(fate),
            uses: uses.iter(table).map(|listed| Use::of(&listed.file)).collect(),
            name_changes: Mirror::store(name_changes),
            past: Mirror::store(spilled),
            exec: exec.as_deref().map(Into::into),
            spawns: spawns.clone(),
            called_mpi: *called_mpi,
            last_tick: *last_tick,
            unseen: Mirror::store(unseen),
            unseen_in: Mirror::store(unseen_in),
            dmtcp: Mirror::store(dmtcp),
            passes: Mirror::store(passes),
            effort: Mirror::store(own_io),
            survey: Mirror::store(survey),
            account: Mirror::store(account),
        }
    }

    /// The paths of its uses go into `table`.
    pub fn load(mut self, table: &Mutex<NameTable>) -> Box<Summary> {
        self.uses.sort_by_key(|file| file.since);
        let (mut uses, mut table) = (UseList::default(), table.lock().unwrap_or_else(PoisonError::into_inner));
        table.begin_stream();
        self.uses.into_iter().for_each(|file| uses.push(&file.borrowed(), &mut table));
        let mut identity = self.identity.load();
        table.share(&mut identity);
        drop(table);
        uses.shrink_to_fit();
        let extras = Extras {
            spilled: self.past.load(),
            spawns: self.spawns,
            unseen: self.unseen.load(),
            unseen_in: self.unseen_in.load(),
            passes: self.passes.load(),
            survey: self.survey.load(),
            activity: Default::default(),
        };
        Box::new(Summary {
            identity,
            fate: self.fate.load(),
            uses,
            name_changes: self.name_changes.load(),
            called_mpi: self.called_mpi,
            last_tick: self.last_tick,
            dmtcp: self.dmtcp.load(),
            own_io: self.effort.load(),
            account: self.account.load(),
            exec: self.exec.map(Into::into),
            extras: extras.boxed_unless_empty(),
        })
    }
}

/// A use is spelled out only while it is read or written, since one line may hold millions.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "SpelledUse", into = "SpelledUse")]
struct Use {
    key: u64,
    path: Option<Box<str>>,
    /// `is_pipe`, `is_device`, `has_identity` and `opened`.
    flags: [bool; 4],
    since: i64,
    packed: Box<[u8]>,
}

impl Use {
    fn of(&FileUse { key, path, is_pipe, is_device, has_identity, opened, since, packed }: &FileUse) -> Self {
        let flags = [is_pipe, is_device, has_identity, opened];
        Self { key, path: path.map(Into::into), flags, since, packed: packed.into() }
    }

    fn borrowed(&self) -> FileUse<'_> {
        let &Self { key, ref path, flags: [is_pipe, is_device, has_identity, opened], since, ref packed } = self;
        FileUse { key, path: path.as_deref(), is_pipe, is_device, has_identity, opened, since, packed }
    }
}

#[derive(Serialize, Deserialize)]
struct SpelledUse {
    key: u64,
    path: Option<Box<str>>,
    is_pipe: bool,
    is_device: bool,
    has_identity: bool,
    since: i64,
    opened: bool,
    calls: Calls,
    data: Option<Data>,
    stdio: Option<LayerUse>,
    mpi_io: Option<LayerUse>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hdf5: Option<LayerUse>,
}

impl From<Use> for SpelledUse {
    fn from(file: Use) -> Self {
        let Usage { calls, data, layers } = file.borrowed().usage();
        let Use { key, path, flags: [is_pipe, is_device, has_identity, opened], since, .. } = file;
        let [stdio, mpi_io, hdf5] = UpperLayer::ALL.map(|layer| layers.get(layer).map(Mirror::store));
        let (calls, data) = (Mirror::store(&calls), Mirror::store(&data));
        Self { key, path, is_pipe, is_device, has_identity, since, opened, calls, data, stdio, mpi_io, hdf5 }
    }
}

impl From<SpelledUse> for Use {
    fn from(spelled: SpelledUse) -> Self {
        let SpelledUse { key, path, is_pipe, is_device, has_identity, since, opened, calls, data, stdio, mpi_io, hdf5 } =
            spelled;
        let (layers, mut packed) = (ByLayer::from([stdio.load(), mpi_io.load(), hdf5.load()]), Vec::new());
        packing::pack(&Usage { calls: calls.load(), data: data.load(), layers }, since, &mut packed);
        Self { key, path, flags: [is_pipe, is_device, has_identity, opened], since, packed: packed.into() }
    }
}

mirror! {
    #[derive(Default)]
    struct Past for spill::Spilled {
        batches: Vec<Batch>,
        has_uses: bool,
        bytes: [u64; 2],
        moved: Vec<String>,
        mapped: Vec<String>,
        unnamed: Vec<u64>,
    }
}

/// The records of a batch are spelled out, so that a shard does not depend on how they are packed.
struct Batch(spill::Batch);

#[derive(Serialize, Deserialize)]
enum Record {
    Use(Use),
    Change(NameChange),
}

impl Mirror<spill::Batch> for Batch {
    fn store(batch: &spill::Batch) -> Self {
        Self(batch.clone())
    }

    fn load(self) -> spill::Batch {
        self.0
    }
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut batch, mut list) = (self.0.open().map_err(S::Error::custom)?, serializer.serialize_seq(None)?);
        while let Some(record) = batch.next_record() {
            list.serialize_element(&match record {
                FileRecord::Use(file) => Record::Use(Use::of(&file)),
                FileRecord::Change(change) => Record::Change(Mirror::store(&change.owned())),
            })?;
        }
        list.end()
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (mut uses, mut changes) = (Vec::new(), Vec::<file_use::NameChange>::new());
        for record in Vec::deserialize(deserializer)? {
            match record {
                Record::Use(file) => uses.push(file),
                Record::Change(change) => changes.push(change.load()),
            }
        }
        let uses = uses.iter().map(|file| FileRecord::Use(file.borrowed()));
        let mut records: Vec<_> = uses.chain(changes.iter().map(|it| FileRecord::Change(it.borrowed()))).collect();
        records.sort_by_key(FileRecord::order);
        Ok(Self(spill::Batch::of(&records)))
    }
}
