//! Packs a [`Usage`] into a few bytes, since a large job has tens of millions.
//!
//! Numbers come in groups. A group is a mask of its numbers that are not zero, and then those, all as varints. Each
//! number is stored as its difference from what the ones before it predict, so one open, read and close take about 15
//! bytes.
//! These bytes never leave the process and its temporary file.

use ckptrace_shared::codec::Sink;

use super::both::{Both, READ, WRITE};
use super::pattern::{AccessPattern, Distance};
use super::tally::{Request, Sampler, Tally, bucket_of};
use super::usage::{Calls, Data, LayerUse, Span, Usage};
use crate::model::report::{Bucket, ByLayer, UpperLayer};
use crate::read::Time;

/// What is asked of a usage too often to unpack it each time.
#[derive(Clone, Copy)]
pub struct Gist {
    pub bytes: Both<u64>,
    /// It made POSIX requests.
    pub has_data: bool,
    pub writes: bool,
    /// It read or wrote, at any layer.
    pub moves_data: bool,
    pub is_mapped: bool,
}

/// Appends `usage` to `out`. Its times are stored as counted from `since`.
pub fn pack(usage: &Usage, since: Time, out: &mut Vec<u8>) {
    let Usage { calls, data, layers } = usage;
    put_flags(out, [data.is_some(), usage.writes(), usage.moves_data(), calls.maps > 0, !layers.is_empty()]);
    if let Some(data) = data {
        put(out, [data.tallies[READ].bytes, data.tallies[WRITE].bytes]);
        pack_data(data, since, out);
    }
    pack_calls(calls, out);
    if !layers.is_empty() {
        pack_layers(layers, out, |LayerUse { tallies, collective, nonblocking, calls, datasets }, out| {
            pack_tallies(tallies, out);
            put(out, [collective[READ], collective[WRITE], *nonblocking]);
            pack_calls(calls, out);
            *out = postcard::to_extend(datasets, std::mem::take(out)).expect("datasets always pack");
        });
    }
}

pub fn gist(mut packed: &[u8]) -> Gist {
    let [has_data, writes, moves_data, is_mapped] = take_flags(&mut packed);
    Gist { bytes: if has_data { take(&mut packed) } else { [0; 2] }, has_data, writes, moves_data, is_mapped }
}

/// No bytes at all stand for no calls.
pub fn unpack(mut packed: &[u8], since: Time) -> Usage {
    if packed.is_empty() {
        return Usage::default();
    }
    let input = &mut packed;
    let [has_data, _, _, _, has_layers] = take_flags(input);
    let data = has_data.then(|| unpack_data(take(input), since, input));
    let calls = unpack_calls(input);
    let layer = |input: &mut &[u8]| {
        let (tallies, [reads, writes, nonblocking]) = (unpack_tallies(input), take(input));
        let (calls, datasets);
        (calls, (datasets, *input)) = (unpack_calls(input), postcard::take_from_bytes(input).unwrap_or_default());
        LayerUse { tallies, collective: [reads, writes], nonblocking, calls, datasets }
    };
    Usage { calls, data, layers: if has_layers { unpack_layers(input, layer) } else { ByLayer::default() } }
}

fn pack_calls(calls: &Calls, out: &mut Vec<u8>) {
    let &Calls {
        opens,
        seeks,
        stats,
        syncs,
        resizes,
        maps,
        read_maps,
        estimated_maps,
        mapped_bytes,
        name_changes,
        errors,
        sync_busy,
        other_busy,
    } = calls;
    put(
        out,
        [
            other_busy,
            opens ^ 1,
            stats,
            errors,
            seeks,
            name_changes,
            maps,
            read_maps,
            syncs,
            sync_busy,
            resizes,
            estimated_maps,
            mapped_bytes,
        ],
    );
}

fn unpack_calls(input: &mut &[u8]) -> Calls {
    let [
        other_busy,
        opens,
        stats,
        errors,
        seeks,
        name_changes,
        maps,
        read_maps,
        syncs,
        sync_busy,
        resizes,
        estimated_maps,
        mapped_bytes,
    ] = take(input);
    Calls {
        opens: opens ^ 1,
        seeks,
        stats,
        syncs,
        resizes,
        maps,
        read_maps,
        estimated_maps,
        mapped_bytes,
        name_changes,
        errors,
        sync_busy,
        other_busy,
    }
}

fn pack_data(data: &Data, since: Time, out: &mut Vec<u8>) {
    let Data { tallies, patterns, within, bursts, extent, lowest, ticks, samples } = data;
    let is_used = [READ, WRITE].map(|way| tallies[way] != Tally::default() || patterns[way] != Default::default());
    let has_samples = *samples != Sampler::default();
    put_flags(out, [is_used[READ], is_used[WRITE], extent.is_some(), !within.is_empty(), has_samples]);
    for way in [READ, WRITE].into_iter().filter(|&way| is_used[way]) {
        pack_tally(&tallies[way], out);
        pack_pattern(&patterns[way], &tallies[way], out);
    }
    let (all_ops, all_bytes) =
        (tallies[READ].ops.wrapping_add(tallies[WRITE].ops), tallies.each_ref().map(|it| it.bytes));
    let reach = extent.map_or(0, |extent| extent ^ all_bytes[READ].max(all_bytes[WRITE]));
    put(out, [bursts.len() as u64 ^ 1, reach, *lowest, ticks.0, ticks.1.wrapping_sub(ticks.0)]);
    let mut reached = since;
    for &Span { start, end, ops, bytes } in bursts {
        let (idle, length) = (start.wrapping_sub(reached) as u64, end.wrapping_sub(start) as u64);
        put(
            out,
            [
                idle,
                length ^ all_busy(tallies),
                ops ^ all_ops,
                bytes[READ] ^ all_bytes[READ],
                bytes[WRITE] ^ all_bytes[WRITE],
            ],
        );
        reached = end;
    }
    if !within.is_empty() {
        pack_layers(within, out, pack_tallies);
    }
    if has_samples {
        put(out, [samples.kept.len() as u64, samples.doublings.into(), samples.seen]);
        for &Request { start, duration, offset, size, is_write } in &samples.kept {
            let start = start.wrapping_sub(since) as u64;
            put(out, [start, duration, offset.unwrap_or(0), offset.is_none().into(), size, is_write.into()]);
        }
    }
}

#[inline]
fn unpack_data(all_bytes: Both<u64>, since: Time, input: &mut &[u8]) -> Data {
    let mut data = Data::default();
    let [reads, writes, has_extent, has_within, has_samples] = take_flags(input);
    for way in [reads.then_some(READ), writes.then_some(WRITE)].into_iter().flatten() {
        data.tallies[way] = unpack_tally(all_bytes[way], input);
        data.patterns[way] = unpack_pattern(&data.tallies[way], input);
    }
    let [bursts, reach, lowest, first_tick, ticks] = take(input);
    data.extent = has_extent.then_some(reach ^ all_bytes[READ].max(all_bytes[WRITE]));
    (data.lowest, data.ticks) = (lowest, (first_tick, first_tick.wrapping_add(ticks)));
    let (all_ops, mut end) = (data.tallies[READ].ops.wrapping_add(data.tallies[WRITE].ops), since);
    for _ in 0..bursts ^ 1 {
        let [idle, length, ops, read, written] = take(input);
        let start = end.wrapping_add_unsigned(idle);
        end = start.wrapping_add_unsigned(length ^ all_busy(&data.tallies));
        data.bursts.push(Span {
            start,
            end,
            ops: ops ^ all_ops,
            bytes: [read ^ all_bytes[READ], written ^ all_bytes[WRITE]],
        });
    }
    if has_within {
        data.within = unpack_layers(input, unpack_tallies);
    }
    if has_samples {
        let [count, doublings, seen] = take(input);
        let request = |_| {
            let [start, duration, offset, lacks_offset, size, is_write] = take(input);
            let (start, offset) = (since.wrapping_add_unsigned(start), (lacks_offset == 0).then_some(offset));
            Request { start, duration, offset, size, is_write: is_write != 0 }
        };
        data.samples = Sampler { kept: (0..count).map(request).collect(), doublings: doublings as u32, seen };
    }
    data
}

/// A burst of one request lasts this long.
fn all_busy([reads, writes]: &Both<Tally>) -> u64 {
    reads.busy.wrapping_add(writes.busy)
}

/// Leaves out the bytes, which the gist has.
fn pack_tally(tally: &Tally, out: &mut Vec<u8>) {
    let &Tally { ops, bytes, busy, smallest, largest, ref buckets } = tally;
    let has_one_bucket = buckets[..] == [Bucket { from: bucket_of(largest), ops, bytes }];
    let listed = if has_one_bucket { 0 } else { buckets.len() as u64 + 1 };
    put(out, [busy, ops ^ 1, largest ^ bytes, smallest ^ largest, listed]);
    buckets.iter().filter(|_| !has_one_bucket).for_each(|&Bucket { from, ops, bytes }| put(out, [from, ops, bytes]));
}

#[inline]
fn unpack_tally(bytes: u64, input: &mut &[u8]) -> Tally {
    let [busy, ops, largest, smallest, listed] = take(input);
    let (ops, largest) = (ops ^ 1, largest ^ bytes);
    let buckets = match listed {
        0 => [Bucket { from: bucket_of(largest), ops, bytes }].into(),
        _ => (1..listed).map(|_| take(input)).map(|[from, ops, bytes]| Bucket { from, ops, bytes }).collect(),
    };
    Tally { ops, bytes, busy, smallest: smallest ^ largest, largest, buckets }
}

fn pack_tallies(tallies: &Both<Tally>, out: &mut Vec<u8>) {
    put(out, [tallies[READ].bytes, tallies[WRITE].bytes]);
    tallies.iter().for_each(|tally| pack_tally(tally, out));
}

fn unpack_tallies(input: &mut &[u8]) -> Both<Tally> {
    take(input).map(|bytes| unpack_tally(bytes, input))
}

fn pack_pattern(pattern: &AccessPattern, tally: &Tally, out: &mut Vec<u8>) {
    let &AccessPattern { judged, sequential, misaligned, last, reopened, interrupted, ref distances } = pattern;
    let flags = bits([last.is_none(), reopened, interrupted, distances.is_some()]);
    let (end, size) = last.map_or((0, 0), |(start, end)| (end ^ tally.bytes, end.wrapping_sub(start) ^ tally.largest));
    put(out, [flags, end, size, judged, sequential ^ judged, misaligned]);
    for &Distance { bytes, requests, jumps } in distances.iter().flat_map(|distances| distances.iter()) {
        put(out, [bytes as u64, requests, jumps]);
    }
}

#[inline]
fn unpack_pattern(tally: &Tally, input: &mut &[u8]) -> AccessPattern {
    let [flags, end, size, judged, sequential, misaligned] = take(input);
    let [lacks_last, reopened, interrupted, has_distances] = from_bits(flags);
    let last = (!lacks_last).then_some(((end ^ tally.bytes).wrapping_sub(size ^ tally.largest), end ^ tally.bytes));
    let distance = |[bytes, requests, jumps]: [u64; 3]| Distance { bytes: bytes as i64, requests, jumps };
    let distances = has_distances.then(|| Box::new(std::array::from_fn(|_| distance(take(input)))));
    AccessPattern { judged, sequential: sequential ^ judged, misaligned, last, reopened, interrupted, distances }
}

fn pack_layers<T>(layers: &ByLayer<T>, out: &mut Vec<u8>, pack: impl Fn(&T, &mut Vec<u8>)) {
    put_flags(out, UpperLayer::ALL.map(|layer| layers.get(layer).is_some()));
    layers.iter().for_each(|(_, value)| pack(value, out));
}

fn unpack_layers<T>(input: &mut &[u8], unpack: impl Fn(&mut &[u8]) -> T) -> ByLayer<T> {
    take_flags(input).map(|is_used| is_used.then(|| unpack(input))).into()
}

#[inline(always)]
fn put<const N: usize>(out: &mut Vec<u8>, numbers: [u64; N]) {
    put_flags(out, numbers.map(|number| number != 0));
    numbers.into_iter().filter(|&number| number != 0).for_each(|number| out.varint(number));
}

#[inline(always)]
fn take<const N: usize>(input: &mut &[u8]) -> [u64; N] {
    let (mut mask, mut numbers) = (take_varint(input), [0; N]);
    while mask != 0 {
        numbers[mask.trailing_zeros() as usize] = take_varint(input);
        mask &= mask - 1;
    }
    numbers
}

#[inline(always)]
pub fn put_flags<const N: usize>(out: &mut Vec<u8>, flags: [bool; N]) {
    out.varint(bits(flags));
}

#[inline(always)]
pub fn take_flags<const N: usize>(input: &mut &[u8]) -> [bool; N] {
    from_bits(take_varint(input))
}

#[inline(always)]
fn bits<const N: usize>(flags: [bool; N]) -> u64 {
    flags.into_iter().rev().fold(0, |bits, flag| bits << 1 | u64::from(flag))
}

#[inline(always)]
fn from_bits<const N: usize>(bits: u64) -> [bool; N] {
    std::array::from_fn(|place| bits >> place & 1 == 1)
}

/// No input at all reads as zero.
#[inline(always)]
pub fn take_varint(input: &mut &[u8]) -> u64 {
    let (mut value, mut shift) = (0, 0);
    while let Some(&byte) = input.split_off_first() {
        value |= u64::from(byte & 0x7f).wrapping_shl(shift);
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    value
}

#[cfg(test)]
mod tests {
    use ckptrace_shared::event::{Event, FileKind, Layer, MpiContext, NO_OFFSET, Op};

    use super::*;
    use crate::model::options::Options;
    use crate::model::summary::settings::Settings;
    use crate::read::{Call, Names};

    #[test]
    fn any_usage_comes_back_as_it_was() {
        let (mut random, mut names) = (fastrand::Rng::with_seed(1), Names::default());
        (1..4).for_each(|key| names.learn(key, FileKind::Unknown, format!("/é{key}").as_bytes()));
        for _ in 0..3000 {
            let mut number = |most_bits: u32| random.u64(..) >> random.u32(64 - most_bits..64);
            let settings =
                Settings { gap: 1000, sample_room: number(3) as usize, ..Settings::new(&Options::default(), 1) };
            let (mut usage, since) = (Usage::default(), number(62) as Time);
            for _ in 0..number(6) {
                let op = Op::ALL[number(20) as usize % Op::ALL.len()];
                let offset = [0, NO_OFFSET, number(63)][number(8) as usize % 3];
                let (size, result, aux) = (number(40), number(40) as i64 - 1, number(2));
                let event = Event { op, file: 1, offset, size, result, aux, start: number(61), duration: number(40) };
                let context = MpiContext { tick: number(63), within_io: number(4) > 4 };
                usage.add(&Call { event, thread: 0, context }, &settings, number(8) > 100, number(8) < 100);
                if op.layer() == Layer::Hdf5 || op == Op::Hdf5Property {
                    usage.add_to_dataset(&Call { event, thread: 0, context }, &names, Default::default());
                }
            }
            let mut packed = Vec::new();
            pack(&usage, since, &mut packed);
            assert_eq!(unpack(&packed, since), usage);
            let Gist { bytes, moves_data, .. } = gist(&packed);
            let due = usage.data.as_ref().map_or([0; 2], |data| data.tallies.each_ref().map(|tally| tally.bytes));
            assert_eq!((bytes, moves_data), (due, usage.moves_data()));
        }
        assert_eq!(unpack(&[], 7), Usage::default());
    }
}
