//! The layers above POSIX, and the figures of a file at each.

use ckptrace_shared::event::Layer;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::dataset::Dataset;
use super::requests::{Sizes, Totals};

/// A library that a program calls, and that makes the POSIX requests for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpperLayer {
    Stdio,
    MpiIo,
    Hdf5,
}

const LAYERS: usize = UpperLayer::ALL.len();

impl UpperLayer {
    /// The layers, from the kernel upward.
    pub const ALL: [Self; 3] = [Self::Stdio, Self::MpiIo, Self::Hdf5];

    pub fn of(layer: Layer) -> Option<Self> {
        match layer {
            Layer::Stdio => Some(Self::Stdio),
            Layer::MpiIo => Some(Self::MpiIo),
            Layer::Hdf5 => Some(Self::Hdf5),
            Layer::Posix | Layer::Mark => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::MpiIo => "MPI-IO",
            Self::Hdf5 => "HDF5",
        }
    }
}

/// A value for each upper layer that was used. Most files use none, so each value is boxed.
#[derive(Clone, Debug, PartialEq)]
pub struct ByLayer<T>([Option<Box<T>>; LAYERS]);

impl<T> Default for ByLayer<T> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<T> From<[Option<T>; LAYERS]> for ByLayer<T> {
    /// `values` are in the order of [`UpperLayer::ALL`].
    fn from(values: [Option<T>; LAYERS]) -> Self {
        Self(values.map(|value| value.map(Box::new)))
    }
}

impl<T> ByLayer<T> {
    pub fn get(&self, layer: UpperLayer) -> Option<&T> {
        self.0[layer as usize].as_deref()
    }

    pub fn entry(&mut self, layer: UpperLayer) -> &mut T
    where
        T: Default,
    {
        self.0[layer as usize].get_or_insert_default()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (UpperLayer, &T)> {
        UpperLayer::ALL.into_iter().filter_map(|layer| Some((layer, self.get(layer)?)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }
}

/// The program's calls to one upper layer, on one file. The requests that they caused are in the file's totals.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct LayerFigures {
    #[serde(flatten)]
    pub totals: Totals,
    /// The ranks that read or wrote at this layer; under collective I/O, fewer may make POSIX requests.
    pub ranks: Vec<u32>,
    pub collective_reads: u64,
    pub collective_writes: u64,
    pub nonblocking: u64,
    pub opens: u64,
    pub syncs: u64,
    pub errors: u64,
    pub read_sizes: Sizes,
    pub write_sizes: Sizes,
    /// The POSIX requests on this file that were made inside these calls, where the tracer can tell.
    pub posix: Totals,
    /// Only HDF5 has any. Those that moved most come first.
    #[serde(skip)]
    pub datasets: Vec<Dataset>,
}

/// The JSON keys of stdio, which has fewer figures, and whose syncs are flushes.
#[derive(Serialize)]
struct StdioKeys<'a> {
    #[serde(flatten)]
    totals: Totals,
    flushes: u64,
    errors: u64,
    read_sizes: &'a Sizes,
    write_sizes: &'a Sizes,
}

impl<'a> StdioKeys<'a> {
    fn of(LayerFigures { totals, syncs, errors, read_sizes, write_sizes, .. }: &'a LayerFigures) -> Self {
        Self { totals: *totals, flushes: *syncs, errors: *errors, read_sizes, write_sizes }
    }
}

/// The JSON keys of HDF5, whose opens and syncs are not recorded.
#[derive(Serialize)]
struct Hdf5Keys<'a> {
    #[serde(flatten)]
    totals: Totals,
    ranks: &'a [u32],
    collective_reads: u64,
    collective_writes: u64,
    errors: u64,
    read_sizes: &'a Sizes,
    write_sizes: &'a Sizes,
    posix: Totals,
    datasets: &'a [Dataset],
}

impl<'a> Hdf5Keys<'a> {
    fn of(figures: &'a LayerFigures) -> Self {
        let &LayerFigures { totals, collective_reads, collective_writes, errors, posix, .. } = figures;
        let LayerFigures { ranks, read_sizes, write_sizes, datasets, .. } = figures;
        Self { totals, ranks, collective_reads, collective_writes, errors, read_sizes, write_sizes, posix, datasets }
    }
}

/// Gives each layer a key of its own in JSON, which is `null` if the layer was not used.
pub(super) fn keyed_by_layer<S: Serializer>(layers: &ByLayer<LayerFigures>, serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(None)?;
    for layer in UpperLayer::ALL {
        match layer {
            UpperLayer::Stdio => map.serialize_entry("stdio", &layers.get(layer).map(StdioKeys::of))?,
            UpperLayer::MpiIo => map.serialize_entry("mpi_io", &layers.get(layer))?,
            UpperLayer::Hdf5 => map.serialize_entry("hdf5", &layers.get(layer).map(Hdf5Keys::of))?,
        }
    }
    map.end()
}
