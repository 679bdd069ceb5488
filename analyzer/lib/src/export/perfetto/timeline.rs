//! Tracks and slices, written as Perfetto's packets.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::schema::{self, Annotation, InternedData, InternedText, Packet, Phase, TrackDescriptor, TrackEvent};

pub struct Timeline<'a> {
    out: &'a mut dyn Write,
    encoded: Vec<u8>,
    tracks: u64,
    texts: FxHashMap<String, u64>,
}

#[derive(Clone, Copy)]
pub struct Track(u64);

/// Perfetto needs the slices of a track to nest, which asynchronous calls do not. So a slice that overlaps another
/// goes to a further track of the same name, and the viewer shows these as one.
pub struct Lanes {
    parent: Track,
    name: String,
    order: i32,
    /// Each with the end of its last slice.
    tracks: Vec<(Track, u64)>,
}

pub struct Slice<'a> {
    pub name: &'a str,
    pub category: &'a str,
    pub start_ns: i64,
    /// Without one, it is drawn as an instant.
    pub duration_ns: Option<u64>,
    pub texts: &'a [(&'a str, Option<&'a str>)],
    pub numbers: &'a [(&'a str, Option<u64>)],
}

impl Lanes {
    pub fn new(parent: Track, name: String, order: i32) -> Self {
        Self { parent, name, order, tracks: Vec::new() }
    }
}

impl<'a> Timeline<'a> {
    pub fn new(out: &'a mut dyn Write) -> io::Result<Self> {
        let mut timeline = Self { out, encoded: Vec::new(), tracks: 0, texts: FxHashMap::default() };
        timeline.send(Packet { flags: schema::INTERNED_DATA_STARTS, ..Packet::default() })?;
        Ok(timeline)
    }

    /// `order` places it among the children of `parent`.
    pub fn track(&mut self, parent: Option<Track>, name: &str, order: i32) -> io::Result<Track> {
        self.tracks += 1;
        let (uuid, parent, child_ordering) = (self.tracks, parent.map(|parent| parent.0), schema::EXPLICIT_ORDER);
        let track = TrackDescriptor { uuid, name: name.into(), parent, child_ordering, order };
        self.send(Packet { track: Some(track), ..Packet::default() })?;
        Ok(Track(uuid))
    }

    pub fn slice(&mut self, lanes: &mut Lanes, slice: Slice) -> io::Result<()> {
        let start = slice.start_ns.max(0).unsigned_abs();
        let end = slice.duration_ns.filter(|&duration| duration > 0).map(|duration| start.saturating_add(duration));
        let lane = lanes.tracks.iter().position(|&(_, busy_until)| busy_until <= start).unwrap_or(lanes.tracks.len());
        if lane == lanes.tracks.len() {
            lanes.tracks.push((self.track(Some(lanes.parent), &lanes.name, lanes.order)?, 0));
        }
        lanes.tracks[lane].1 = end.unwrap_or(start);
        let Track(track) = lanes.tracks[lane].0;

        let (annotations, texts) = self.annotations(&slice);
        let phase = if end.is_some() { Phase::Begin } else { Phase::Instant } as i32;
        let event = TrackEvent { annotations, phase, track, category: slice.category.into(), name: slice.name.into() };
        let (interned, flags) = ((!texts.is_empty()).then_some(InternedData { texts }), schema::NEEDS_INTERNED_DATA);
        self.send(Packet { timestamp: Some(start), event: Some(event), interned, flags, ..Packet::default() })?;
        if end.is_some() {
            let event = TrackEvent { phase: Phase::End as i32, track, ..TrackEvent::default() };
            self.send(Packet { timestamp: end, event: Some(event), ..Packet::default() })?;
        }
        Ok(())
    }

    /// Also returns the texts that no packet has carried yet.
    fn annotations(&mut self, slice: &Slice) -> (Vec<Annotation>, Vec<InternedText>) {
        let (mut annotations, mut new_texts) = (Vec::new(), Vec::new());
        for &(name, text) in slice.texts {
            let Some(text) = text else { continue };
            let id = self.texts.get(text).copied().unwrap_or_else(|| {
                let id = self.texts.len() as u64 + 1;
                self.texts.insert(text.into(), id);
                new_texts.push(InternedText { id, text: text.into() });
                id
            });
            annotations.push(Annotation { name: name.into(), text_id: Some(id), number: None });
        }
        annotations.extend(slice.numbers.iter().filter_map(|&(name, number)| {
            Some(Annotation { number: Some(crate::export::row::signed(number?)), name: name.into(), text_id: None })
        }));
        (annotations, new_texts)
    }

    fn send(&mut self, packet: Packet) -> io::Result<()> {
        self.encoded.clear();
        prost::encoding::message::encode(schema::PACKET_FIELD, &Packet { sequence: 1, ..packet }, &mut self.encoded);
        self.out.write_all(&self.encoded)
    }
}
