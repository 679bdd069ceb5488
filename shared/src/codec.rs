//! Records to bytes and back. Each event stores only the fields that the ones before it did not predict.

use crate::event::{Event, FileKind, MpiContext, NO_OFFSET, Op};

/// Room for the longest event, the longest context, and the longest name less its path.
pub const MAX_EVENT_BYTES: usize = 96;
pub const MAX_PATH_BYTES: usize = 4096;

const HAS_FILE: u8 = 1;
const HAS_OP: u8 = 1 << 1;
const HAS_OFFSET: u8 = 1 << 2;
const HAS_SIZE: u8 = 1 << 3;
const HAS_RESULT: u8 = 1 << 4;
const HAS_AUX: u8 = 1 << 5;
const WITHOUT_OFFSET: u8 = 1 << 6;
const NAME: u8 = 0x80;
const CONTEXT: u8 = 0x81;
const CONTEXT_WITHIN_IO: u8 = 0x82;

const SLOTS: usize = 8;
const NEW_SLOT: u8 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Event(Event),
    Name {
        key: u64,
        kind: FileKind,
        path: &'a [u8],
    },
    /// Holds for the events after it in the same chunk.
    Context(MpiContext),
    /// An event or another record of a kind that a later release added.
    Unknown,
}

/// The bytes are no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// What the next event on a recently used file will probably be.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Slot {
    file: u64,
    offset: u64,
    size: u64,
    aux: u64,
    op: u8,
}

impl Slot {
    #[inline(always)]
    fn learn(&mut self, event: &Event, op: u8) {
        if event.offset != NO_OFFSET {
            self.offset = event.offset.wrapping_add(event.moved());
        }
        self.size = event.size;
        self.aux = event.aux;
        self.op = op;
    }
}

/// The state of one chunk, kept alike by its writer and its reader. All zero bytes is the initial state.
#[derive(Clone, Default)]
#[repr(C)]
pub struct Predictor {
    end: u64,
    context: MpiContext,
    current: u8,
    newest: u8,
    slots: [Slot; SLOTS],
}

impl Predictor {
    pub fn context(&self) -> MpiContext {
        self.context
    }

    /// Appends `event` to `out`.
    #[inline(always)]
    pub fn encode(&mut self, event: &Event, out: &mut impl Sink) {
        let tag_at = out.reserve_byte();
        let mut tag = 0;
        if self.slots[self.current as usize % SLOTS].file != event.file {
            tag = HAS_FILE;
            match self.slots.iter().position(|slot| slot.file == event.file) {
                Some(index) => {
                    self.current = index as u8;
                    out.byte(self.current);
                }
                None => {
                    self.admit(event.file);
                    out.byte(NEW_SLOT);
                    out.bytes(&event.file.to_le_bytes());
                }
            }
        }
        let slot = &mut self.slots[self.current as usize % SLOTS];
        if slot.op != event.op as u8 {
            tag |= HAS_OP;
            out.byte(event.op as u8);
        }
        if event.offset == NO_OFFSET {
            tag |= WITHOUT_OFFSET;
        } else if event.offset != slot.offset {
            tag |= HAS_OFFSET;
            out.varint(zigzag(event.offset.wrapping_sub(slot.offset)));
        }
        if event.size != slot.size {
            tag |= HAS_SIZE;
            out.varint(event.size);
        }
        if event.result as u64 != event.size {
            tag |= HAS_RESULT;
            out.varint(zigzag(event.result as u64));
        }
        if event.aux != slot.aux {
            tag |= HAS_AUX;
            out.varint(event.aux);
        }
        slot.learn(event, event.op as u8);
        out.varint(zigzag(event.start.wrapping_sub(self.end)));
        out.varint(event.duration);
        self.end = event.end();
        out.fill_byte(tag_at, tag);
    }

    /// Appends `context` to `out`.
    pub fn encode_context(&mut self, context: MpiContext, out: &mut impl Sink) {
        out.byte(if context.within_io { CONTEXT_WITHIN_IO } else { CONTEXT });
        out.varint(zigzag(context.tick.wrapping_sub(self.context.tick)));
        self.context = context;
    }

    /// Takes the next record off the front of `input`, which must not be empty.
    #[inline(always)]
    pub fn decode<'a>(&mut self, input: &mut &'a [u8]) -> Result<Record<'a>, Malformed> {
        match input.first() {
            Some(&tag) if is_event(tag) => Ok(self.decode_if_known(input)?.map_or(Record::Unknown, Record::Event)),
            _ => self.decode_other(take_byte(input)?, input),
        }
    }

    /// As [`Self::decode_if_known`], but an unknown operation is malformed.
    #[inline(always)]
    pub fn decode_event(&mut self, input: &mut &[u8]) -> Result<Event, Malformed> {
        self.decode_if_known(input)?.ok_or(Malformed)
    }

    /// As [`Self::decode`], for a record whose first byte [`is_event`]. It spares a reader's loop two copies.
    #[inline(always)]
    pub fn decode_if_known(&mut self, input: &mut &[u8]) -> Result<Option<Event>, Malformed> {
        let tag = take_byte(input)?;
        if tag & HAS_FILE != 0 {
            match take_byte(input)? {
                NEW_SLOT => self.admit(take_key(input)?),
                index if (index as usize) < SLOTS => self.current = index,
                _ => return Err(Malformed),
            }
        }
        let slot = &mut self.slots[self.current as usize % SLOTS];
        let code = if tag & HAS_OP != 0 { take_byte(input)? } else { slot.op };
        let offset = match tag & (HAS_OFFSET | WITHOUT_OFFSET) {
            0 => slot.offset,
            HAS_OFFSET => slot.offset.wrapping_add(unzigzag(take_varint(input)?)),
            WITHOUT_OFFSET => NO_OFFSET,
            _ => return Err(Malformed),
        };
        let size = if tag & HAS_SIZE != 0 { take_varint(input)? } else { slot.size };
        let result = if tag & HAS_RESULT != 0 { unzigzag(take_varint(input)?) } else { size } as i64;
        let aux = if tag & HAS_AUX != 0 { take_varint(input)? } else { slot.aux };
        let start = self.end.wrapping_add(unzigzag(take_time(input)?));
        let known = Op::from_code(code);
        let op = known.unwrap_or(Op::Write);
        let event = Event { op, file: slot.file, offset, size, result, aux, start, duration: take_time(input)? };
        slot.learn(&event, code);
        self.end = event.end();
        Ok(known.map(|_| event))
    }

    fn decode_other<'a>(&mut self, tag: u8, input: &mut &'a [u8]) -> Result<Record<'a>, Malformed> {
        match tag {
            NAME => {
                let key = take_key(input)?;
                let kind = FileKind::from_code(take_byte(input)?);
                let length = take_varint(input)?;
                if length > MAX_PATH_BYTES as u64 {
                    return Err(Malformed);
                }
                Ok(Record::Name { key, kind, path: input.split_off(..length as usize).ok_or(Malformed)? })
            }
            CONTEXT | CONTEXT_WITHIN_IO => {
                let tick = self.context.tick.wrapping_add(unzigzag(take_varint(input)?));
                self.context = MpiContext { tick, within_io: tag == CONTEXT_WITHIN_IO };
                Ok(Record::Context(self.context))
            }
            _ => {
                let length = take_varint(input)?;
                input.split_off(..length as usize).map(|_| Record::Unknown).ok_or(Malformed)
            }
        }
    }

    fn admit(&mut self, file: u64) {
        self.newest = self.newest.wrapping_add(1) % SLOTS as u8;
        self.current = self.newest;
        self.slots[self.current as usize] = Slot { file, ..Slot::default() };
    }
}

#[inline(always)]
pub const fn is_event(tag: u8) -> bool {
    tag < NAME
}

/// Appends the name of the file `key` to `out`. A path is cut at [`MAX_PATH_BYTES`].
pub fn encode_name(key: u64, kind: FileKind, path: &[u8], out: &mut impl Sink) {
    let path = path.get(..MAX_PATH_BYTES).unwrap_or(path);
    out.byte(NAME);
    out.bytes(&key.to_le_bytes());
    out.byte(kind as u8);
    out.varint(path.len() as u64);
    out.bytes(path);
}

/// Where encoded bytes go: a ring lane in the tracer, a vector in the analyzer.
pub trait Sink {
    fn bytes(&mut self, bytes: &[u8]);

    /// Appends a byte whose value is not known yet, and returns its place for [`Sink::fill_byte`].
    fn reserve_byte(&mut self) -> usize;

    fn fill_byte(&mut self, place: usize, value: u8);

    #[inline(always)]
    fn byte(&mut self, value: u8) {
        self.bytes(&[value]);
    }

    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }
}

#[cfg(feature = "alloc")]
impl Sink for alloc::vec::Vec<u8> {
    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn reserve_byte(&mut self) -> usize {
        self.push(0);
        self.len() - 1
    }

    #[inline]
    fn fill_byte(&mut self, place: usize, value: u8) {
        self[place] = value;
    }
}

#[inline(always)]
const fn zigzag(value: u64) -> u64 {
    (value << 1) ^ ((value as i64) >> 63) as u64
}

#[inline(always)]
const fn unzigzag(value: u64) -> u64 {
    (value >> 1) ^ (value & 1).wrapping_neg()
}

#[inline(always)]
fn take_byte(input: &mut &[u8]) -> Result<u8, Malformed> {
    input.split_off_first().copied().ok_or(Malformed)
}

fn take_key(input: &mut &[u8]) -> Result<u64, Malformed> {
    let (key, rest) = input.split_first_chunk().ok_or(Malformed)?;
    *input = rest;
    Ok(u64::from_le_bytes(*key))
}

/// As [`take_varint`], without a branch on a length of up to four bytes. The length of a time cannot be predicted.
#[inline(always)]
fn take_time(input: &mut &[u8]) -> Result<u64, Malformed> {
    let word = input.first_chunk().map_or(u32::MAX, |&bytes| u32::from_le_bytes(bytes));
    let last_bytes = !word & 0x8080_8080;
    if last_bytes == 0 {
        return take_varint(input);
    }
    *input = &input[last_bytes.trailing_zeros() as usize / 8 + 1..];
    let word = word & (last_bytes ^ (last_bytes - 1));
    Ok(u64::from(word & 0x7f | word >> 1 & 0x7f << 7 | word >> 2 & 0x7f << 14 | word >> 3 & 0x7f << 21))
}

#[inline(always)]
fn take_varint(input: &mut &[u8]) -> Result<u64, Malformed> {
    let mut value = 0;
    let mut shift = 0;
    while shift < u64::BITS {
        let byte = take_byte(input)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
        shift += 7;
    }
    Err(Malformed)
}
