//! Reads images from end to end and adds up their bytes.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::AddAssign;

use serde::Serialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::format::{ImageReader, PAGE};
use super::gauge::Gauge;
use super::regions::{DMTCP_POOL, Divider, is_zero};
use super::sameness::{MOST_HASHES, Sameness};
use super::{Category, Identity, ImageError, Region, Sample};

const MOST_REGIONS: usize = 100;
const MOST_LIBRARIES: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Usage {
    /// In the uncompressed image.
    pub bytes: u64,
    /// Of these, the pages that hold only zeros.
    pub zero_bytes: u64,
    /// Zero or untouched memory that DMTCP left out of the image.
    pub omitted_bytes: u64,
    pub estimated_gzip_bytes: u64,
    /// Pages, other than zeros, that an earlier image holds too. Unknown for the first image.
    pub duplicate_bytes: Option<u64>,
    /// Such pages at the same address of the same process. Unknown without an earlier image of that process.
    pub unchanged_bytes: Option<u64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let sum = |ours: Option<u64>, theirs: Option<u64>| ours.into_iter().chain(theirs).reduce(u64::saturating_add);
        self.bytes += other.bytes;
        self.zero_bytes += other.zero_bytes;
        self.omitted_bytes = self.omitted_bytes.saturating_add(other.omitted_bytes);
        self.estimated_gzip_bytes += other.estimated_gzip_bytes;
        self.duplicate_bytes = sum(self.duplicate_bytes, other.duplicate_bytes);
        self.unchanged_bytes = sum(self.unchanged_bytes, other.unchanged_bytes);
    }
}

impl Usage {
    /// A sample can overshoot.
    fn capped(self) -> Self {
        let cap = |bytes: Option<u64>| bytes.map(|bytes| bytes.min(self.bytes - self.zero_bytes));
        Self { duplicate_bytes: cap(self.duplicate_bytes), unchanged_bytes: cap(self.unchanged_bytes), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Anatomy {
    #[serde(flatten)]
    pub identity: Identity,
    pub compressed: bool,
    pub logical_bytes: u64,
    pub stored_bytes: u64,
    /// They add up to `logical_bytes`.
    pub categories: BTreeMap<Category, u64>,
    pub total: Usage,
    pub by_category: BTreeMap<Category, Usage>,
    /// The largest first.
    pub regions: Vec<Region>,
    pub libraries: BTreeMap<String, Usage>,
    /// Of the headers, those that describe DMTCP's allocator.
    pub allocator_header_bytes: u64,
    /// There were too many pages to remember, so the duplicate and unchanged bytes come from a sample.
    pub sameness_estimated: bool,
}

impl Anatomy {
    fn add(&mut self, mut region: Region) {
        *self.by_category.entry(region.category).or_default() += region.usage;
        region.usage = region.usage.capped();
        if region.name == DMTCP_POOL {
            self.allocator_header_bytes += region.header_bytes;
        }
        if region.category == Category::Libraries {
            let has_room = self.libraries.len() < MOST_LIBRARIES || self.libraries.contains_key(&region.name);
            *self.libraries.entry(if has_room { &region.name } else { "others" }.into()).or_default() += region.usage;
        }
        let place = self.regions.partition_point(|other| other.usage.bytes >= region.usage.bytes);
        if place < MOST_REGIONS && region.usage.bytes > 0 {
            self.regions.insert(place, region);
            self.regions.truncate(MOST_REGIONS);
        }
    }
}

/// Surveys one image after another.
pub struct Surveyor {
    compares: bool,
    by_content: Sameness,
    by_place: Sameness,
    /// Of each image that was read to its end.
    processes: Vec<Option<String>>,
    pub(super) sample: Sample,
}

impl Surveyor {
    /// If it `compares`, each image is set against those before it.
    pub fn new(compares: bool) -> Self {
        let table = || Sameness::new(MOST_HASHES);
        Self { compares, by_content: table(), by_place: table(), processes: Vec::new(), sample: Sample::default() }
    }

    pub fn survey(&mut self, file: impl Read) -> Result<Anatomy, ImageError> {
        let mut file = Counted { inner: file, bytes: 0 };
        let surveyed = ImageReader::open(&mut file).and_then(|reader| Survey::run(self, reader));
        match &surveyed {
            Ok(anatomy) => self.processes.push(anatomy.identity.process.clone()),
            Err(_) => {
                self.by_content.forget(self.processes.len() as u32);
                self.by_place.forget(self.processes.len() as u32);
            }
        }
        Ok(Anatomy { stored_bytes: file.bytes, ..surveyed? })
    }
}

/// One image being read.
struct Survey<'a> {
    surveyor: &'a mut Surveyor,
    anatomy: Anatomy,
    divider: Divider,
    gauge: Gauge,
    /// No bytes, with a zero for each comparison that can be made.
    nothing: Usage,
    process_hash: u64,
}

impl<'a> Survey<'a> {
    fn run(surveyor: &'a mut Surveyor, mut reader: ImageReader) -> Result<Anatomy, ImageError> {
        let identity = reader.identity()?;
        let has_earlier = surveyor.compares && !surveyor.processes.is_empty();
        let has_own = has_earlier && identity.process.is_some() && surveyor.processes.contains(&identity.process);
        let mut survey = Self {
            surveyor,
            divider: Divider::new(),
            gauge: Gauge::new(),
            nothing: Usage {
                duplicate_bytes: has_earlier.then_some(0),
                unchanged_bytes: has_own.then_some(0),
                ..Usage::default()
            },
            process_hash: xxh3_64(identity.process.as_deref().unwrap_or("").as_bytes()),
            anatomy: Anatomy { identity, compressed: reader.compressed, ..Anatomy::default() },
        };
        let estimated_gzip_bytes = survey.read_areas(&mut reader)?;
        let memory: u64 = survey.anatomy.by_category.values().map(|usage| usage.bytes).sum();
        let headers = Usage { bytes: reader.offset - memory, estimated_gzip_bytes, ..Usage::default() };
        let trailing = reader.finish()?;
        Ok(survey.finish(headers, trailing))
    }

    /// Returns the estimated gzip size of the areas' headers.
    fn read_areas(&mut self, reader: &mut ImageReader) -> Result<u64, ImageError> {
        let mut headers = Gauge::new();
        while let Some(area) = reader.area()? {
            headers.add(reader.page());
            self.surveyor.sample.add(reader.page());
            let (start, stored) = (area.start, area.stored);
            let omitted = if area.is_zero && area.accessible { area.end - area.start } else { 0 };
            if !area.is_run {
                self.anatomy.identity.look_for_executable(&area);
                let ended = self.divider.enter_mapping(area, self.anatomy.identity.executable.as_deref());
                self.close(ended);
            } else if !self.divider.holds(&area) {
                let cause = "a run of pages lies outside its memory area".into();
                return Err(ImageError::Damaged { offset: reader.offset - PAGE as u64, cause });
            } else if stored == 0 {
                let ended = self.divider.enter(start, &[]);
                self.close(ended);
            }
            for offset in (0..stored).step_by(PAGE) {
                self.count(start + offset, reader.read((stored - offset).min(PAGE as u64) as usize)?);
            }
            self.divider.region.header_bytes += PAGE as u64;
            self.divider.region.usage += Usage { omitted_bytes: omitted, ..Usage::default() };
        }
        self.close(Some(self.divider.region.clone()));
        Ok(headers.take(0))
    }

    fn count(&mut self, address: u64, page: &[u8]) {
        let ended = self.divider.enter(address, page);
        self.close(ended);
        self.surveyor.sample.add(page);
        let mut usage = Usage { bytes: page.len() as u64, ..Usage::default() };
        if is_zero(page) {
            usage.zero_bytes = usage.bytes;
        } else {
            self.gauge.add(page);
            if self.surveyor.compares {
                let (image, content) = (self.surveyor.processes.len() as u32, xxh3_64(page));
                let place = xxh3_64_with_seed(&address.to_le_bytes(), content ^ self.process_hash);
                let duplicate = self.surveyor.by_content.note(content, image).saturating_mul(usage.bytes);
                let unchanged = self.surveyor.by_place.note(place, image).saturating_mul(usage.bytes);
                usage.duplicate_bytes = self.nothing.duplicate_bytes.and(Some(duplicate));
                usage.unchanged_bytes = self.nothing.unchanged_bytes.and(Some(unchanged));
            }
        }
        self.divider.region.usage += usage;
    }

    fn close(&mut self, ended: Option<Region>) {
        let Some(mut region) = ended else { return };
        region.usage.estimated_gzip_bytes = self.gauge.take(region.usage.zero_bytes);
        region.usage += self.nothing;
        self.anatomy.add(region);
    }

    fn finish(self, headers: Usage, trailing: u64) -> Anatomy {
        let Self { mut anatomy, surveyor, .. } = self;
        anatomy.by_category.insert(Category::Headers, headers);
        if trailing > 0 {
            let usage = Usage { bytes: trailing, estimated_gzip_bytes: trailing, ..Usage::default() };
            anatomy.by_category.insert(Category::Trailing, usage);
        }
        for (&category, usage) in &mut anatomy.by_category {
            *usage = usage.capped();
            anatomy.total += *usage;
            anatomy.categories.insert(category, usage.bytes);
        }
        anatomy.logical_bytes = anatomy.total.bytes;
        anatomy.sameness_estimated = !surveyor.by_content.is_exact() || !surveyor.by_place.is_exact();
        anatomy
    }
}

struct Counted<R> {
    inner: R,
    bytes: u64,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&count| self.bytes += count as u64)
    }
}
