//! Files that many streams append to, with what full disks and damage leave in them.

use std::fs;

use ckptrace_analyzer::internals::{Contents, Options, analyze};
use ckptrace_shared::block::{BLOCK_HEADER_BYTES, FILE_HEADER_BYTES, file_header, kind};
use ckptrace_shared::event::{Event, Op, unseen};
use ckptrace_shared::metadata::Note;
use ckptrace_shared::ring::PAGE_BYTES;
use serde_json::{Value, json};

use super::{each, one_node};
use crate::support::handmade::{Scribe, records, trace_file};
use crate::support::{Sandbox, list};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        a_hundred_thousand_interleaved_streams_are_all_read,
        streams_that_alternate_between_files_are_exported_with_few_descriptors,
        streams_that_could_not_begin_are_counted_in_shards_too,
        a_block_torn_at_any_byte_is_no_damage_once_it_is_repeated,
        a_torn_chunk_is_damage_unless_its_events_are_counted,
        a_thread_that_is_ended_in_a_write_leaves_loss_and_no_damage,
        a_write_that_an_exit_stops_between_pages_is_no_damage,
        a_cut_between_pages_is_damage_where_no_ended_thread_explains_it,
        a_file_header_torn_at_any_byte_hides_no_stream,
        damage_and_cuts_hit_only_the_streams_that_they_can_have,
        calls_under_way_at_the_end_count_as_lost,
        a_removed_file_makes_the_report_partial,
        what_a_later_release_adds_is_skipped_and_counted,
        a_library_that_passes_no_hook_is_named,
    ]
}

/// A sandbox whose `trace` has one file, which stream 1 made.
fn with_file(bytes: Vec<u8>) -> Sandbox {
    let (sandbox, _) = one_node();
    fs::write(Scribe::new(1).file_in(&sandbox.path("trace")), bytes).unwrap();
    sandbox
}

fn figures(report: &Value) -> [&Value; 3] {
    [&report["totals"]["writes"], &report["lost_events"], &report["incomplete_processes"]]
}

/// The events of each stream and whether it is damaged, and the number of processes that the file lacks.
fn read(file: Vec<u8>) -> (Vec<(u64, bool)>, u64) {
    let Contents { streams, shortfalls } = Contents::from_bytes("file", file).unwrap();
    let fates = streams.into_iter().map(|stream| stream.read(&|_| (), |_, _| Ok::<_, ()>(())).unwrap().0);
    (fates.map(|fate| (fate.events, fate.damaged)).collect(), shortfalls.iter().map(|it| it.processes).sum())
}

fn a_hundred_thousand_interleaved_streams_are_all_read() {
    let scribes: Vec<_> = (1..=100_000).map(Scribe::new).collect();
    let steps: [fn(&Scribe) -> Vec<u8>; 4] = [|it| it.chunk(0, 2), Scribe::process, |it| it.chunk(1, 3), Scribe::exit];
    let blocks: Vec<_> = steps.iter().flat_map(|step| scribes.iter().map(step)).collect();
    let report = analyze(&[with_file(trace_file(0, &blocks)).path("trace")], &Options::default()).unwrap();
    assert_eq!((report.totals.writes, report.incomplete_processes), (500_000, 0));
    assert_eq!((report.processes.count(), report.warnings), (100_000, Vec::new()));
}

fn streams_that_alternate_between_files_are_exported_with_few_descriptors() {
    let (sandbox, _) = one_node();
    for maker in 1..=100 {
        let lives = [0, 100, 200].map(|later| Scribe { start: maker + later, ..Scribe::new(maker + later) }.life(2));
        fs::write(Scribe::new(maker).file_in(&sandbox.path("trace")), trace_file(0, &lives)).unwrap();
    }
    let rows = sandbox.shell("ulimit -n 48; ckptrace export trace --format csv").stdout;
    assert_eq!(rows.lines().filter(|row| row.contains(",write,")).count(), 600);
}

fn streams_that_could_not_begin_are_counted_in_shards_too() {
    let (maker, late) = (Scribe::new(1), Scribe::deferred(2));
    let torn = Scribe::new(3).process()[..80].to_vec();
    let sandbox = with_file(trace_file(51, &[maker.life(1), late.process(), torn, late.life(2)]));
    fs::write(Scribe::new(4).file_in(&sandbox.path("trace")), b"").unwrap();
    let report = sandbox.report("trace");
    assert_eq!(figures(&report), [3, 0, 50 + 1]);
    let warnings: Vec<_> = list(&report["warnings"]).iter().map(|warning| warning.as_str().unwrap()).collect();
    assert!(warnings.len() == 2 && warnings.iter().all(|it| it.ends_with("this report is partial")), "{warnings:?}");
    assert!(warnings[0].contains("it is empty") && warnings[1].contains("lacks 50 processes"), "{warnings:?}");
    sandbox.shell("for shard in 0 1; do ckptrace summarize trace -o shards --shard $shard/2; done");
    assert_eq!(sandbox.report("shards"), report);
}

/// The chunk is long enough for each tear to leave it ending exactly where one of the later blocks begins.
fn a_block_torn_at_any_byte_is_no_damage_once_it_is_repeated() {
    // This header ends in the first byte of the next one's magic.
    let (writer, other) = (Scribe::new(u64::from(b'C') << 56), Scribe::new(2));
    let blocks = [writer.process(), writer.chunk(0, 100), writer.block(kind::WHOLE, 0, 0, &[]), writer.exit()];
    for (index, block) in blocks.iter().enumerate() {
        for length in 1..block.len() {
            for stub in [&[][..], &other.process()[..20]] {
                let torn = [&block[..length], stub].concat();
                let parts = [blocks[..index].concat(), torn, other.life(3), blocks[index..].concat()];
                let (mut streams, missing) = read(trace_file(0, &parts));
                streams.sort_unstable();
                assert_eq!((streams, missing), (vec![(3, false), (100, false)], 0), "{length} bytes of block {index}");
            }
        }
    }
}

fn a_torn_chunk_is_damage_unless_its_events_are_counted() {
    for (lost, is_damaged) in [(0, true), (5, false)] {
        let (writer, other) = (Scribe::new(1), Scribe::new(2));
        let torn = writer.chunk(0, 10)[..BLOCK_HEADER_BYTES + 20].to_vec();
        let parts = [writer.process(), writer.chunk(0, 5), torn, other.life(3), Scribe { lost, ..writer }.exit()];
        assert_eq!(read(trace_file(0, &parts)), (vec![(5, is_damaged), (3, false)], 0));
    }
}

fn a_thread_that_is_ended_in_a_write_leaves_loss_and_no_damage() {
    let (writer, successor) = (Scribe::new(1), Scribe::new(2));
    let calls = |lane| writer.block(kind::CALLS, lane, 0, &1u64.to_le_bytes());
    let (chunk, word) = (writer.chunk(1, 1), calls(0));
    for (lane, torn, is_damaged) in [(0, &chunk, false), (1, &chunk, true), (0, &word, false)] {
        let parts = [writer.life(5), calls(lane), torn[..torn.len() - 1].to_vec()].concat();
        assert_eq!(read(trace_file(0, &[parts.clone(), successor.life(3)])), (vec![(5, is_damaged), (3, false)], 0));
        assert_eq!(read(trace_file(0, &[parts])), (vec![(5, is_damaged)], 0));
    }
}

/// A file of `blocks` of stream 1 and then `torn`, filled up between them so that it ends with a page.
fn ending_with_a_page(blocks: &[u8], torn: &[u8]) -> Vec<u8> {
    let room = PAGE_BYTES - FILE_HEADER_BYTES - blocks.len() - BLOCK_HEADER_BYTES - torn.len();
    trace_file(0, &[blocks.into(), Scribe::new(1).block(99, 0, 0, &vec![0; room]), torn.into()])
}

fn a_write_that_an_exit_stops_between_pages_is_no_damage() {
    let (writer, successor) = (Scribe::new(1), Scribe::new(2));
    let (calls, whole) = (writer.block(kind::CALLS, 0, 0, &1u64.to_le_bytes()), writer.block(kind::WHOLE, 0, 0, &[]));
    for block in [writer.chunk(0, 6), writer.chunk(1, 1), calls, whole] {
        for length in 1..block.len() {
            let file = ending_with_a_page(&writer.life(5), &block[..length]);
            assert_eq!(read(file.clone()), (vec![(5, false)], 0), "{length} bytes");
            assert_eq!(read([file, successor.life(3)].concat()), (vec![(5, false), (3, false)], 0), "{length} bytes");
        }
    }
}

fn a_cut_between_pages_is_damage_where_no_ended_thread_explains_it() {
    let (writer, other) = (Scribe::new(1), Scribe::new(2));
    let cut = |blocks: &[Vec<u8>], torn: &[u8]| read(ending_with_a_page(&blocks.concat(), torn));
    // The thread of lane 1 has the id of the process.
    let [first, second] = [0, 1].map(|sequence| writer.block(kind::CHUNK, 1, sequence, &records(0..5)));
    let (one_thread, unended) = ([writer.process(), first, writer.exit()], [writer.process(), writer.chunk(0, 5)]);
    assert_eq!(cut(&one_thread, &second[..23]), (vec![(5, false)], 1));
    assert_eq!(cut(&one_thread, &second[..70]), (vec![(5, true)], 0));
    for length in [23, 70] {
        assert_eq!(cut(&unended, &writer.chunk(1, 1)[..length]), (vec![(5, true)], 0));
    }
    assert_eq!(cut(&[writer.life(5)], &other.process()[..23]), (vec![(5, false)], 1));
    assert_eq!(cut(&[writer.life(5), other.process()], &other.chunk(0, 1)[..23]), (vec![(5, false), (0, true)], 0));
}

fn a_file_header_torn_at_any_byte_hides_no_stream() {
    let (header, life) = (file_header(), Scribe::new(1).life(3));
    for length in 0..=FILE_HEADER_BYTES {
        for again in [&[][..], &header] {
            assert_eq!(read([&header[..length], again, &life].concat()), (vec![(3, false)], 0), "{length} bytes");
        }
    }
}

fn damage_and_cuts_hit_only_the_streams_that_they_can_have() {
    let [before, around, inside, after] = [1, 2, 3, 4].map(Scribe::new);
    let parts = [before.life(1), around.process(), inside.process(), inside.chunk(0, 3), inside.exit()];
    let parts = [&parts[..], &[around.chunk(0, 2), around.exit(), after.life(4)]].concat();
    let (file, place) = (trace_file(0, &parts), |part: usize| FILE_HEADER_BYTES + parts[..part].concat().len());
    let flipped = |place: usize| {
        let mut file = file.clone();
        file[place] ^= 1;
        read(file)
    };
    // A sound header tells whose payload is damaged.
    assert_eq!(flipped(place(4) - 1), (vec![(1, false), (2, false), (0, true), (4, false)], 0));
    assert_eq!(flipped(place(3) + 9), (vec![(1, false), (2, true), (0, true), (4, false)], 0));
    assert_eq!(flipped(place(3) - 1), (vec![(1, false), (2, false), (4, false)], 1));
    assert_eq!(read(file[..place(6) - 1].into()), (vec![(1, false), (0, true), (3, false)], 0));
    // Every stream that is left has ended, but others came after them.
    assert_eq!(read(file[..place(7) + 9].into()), (vec![(1, false), (2, false), (3, false)], 1));
    let gap = [before.life(1), around.process(), around.chunk(1, 2), around.exit()];
    assert_eq!(read(trace_file(0, &gap)), (vec![(1, false), (2, true)], 0));
}

fn calls_under_way_at_the_end_count_as_lost() {
    let scribe = Scribe { lost: 10, ..Scribe::new(1) };
    let words = [(0, 0x501), (0, 0x600), (1, 0x702), (1, 0x301), (2, 0x101)];
    let calls = words.map(|(lane, word): (u16, u64)| scribe.block(kind::CALLS, lane, 0, &word.to_le_bytes()));
    let report = with_file(trace_file(0, &[scribe.life(4), calls.concat()])).report("trace");
    assert_eq!(figures(&report), [4, 10 + 2 + 1, 0]);
}

fn a_removed_file_makes_the_report_partial() {
    let scribe = Scribe::new(1);
    let parts = [scribe.process(), scribe.note(Note::Removed), scribe.chunk(7, 4), scribe.exit()];
    let report = with_file(trace_file(0, &parts)).report("trace");
    assert_eq!(figures(&report), [4, 0, 1]);
    let [warning] = list(&report["warnings"]) else { panic!("{}", report["warnings"]) };
    assert!(warning.as_str().unwrap().contains("was deleted while the job ran, so this report is partial"));
}

fn what_a_later_release_adds_is_skipped_and_counted() {
    // An event with op 200, a record with tag 0x90, and a write like the first two.
    let later = [&records(0..2)[..], b"\x02\xc8\0\0", b"\x90\x03abc", b"\x02\0\0\0"].concat();
    let life = |it: Scribe| [it.process(), it.block(99, 0, 0, b"new"), it.block(kind::CHUNK, 0, 0, &later), it.exit()];
    let report = with_file(trace_file(0, &[1, 2].map(Scribe::new).map(life).concat())).report("trace");
    assert_eq!(figures(&report), [6, 0, 0]);
    assert_eq!(report["warnings"], json!(["skipped 4 records of unknown kinds; a later ckptrace wrote this trace"]));
}

fn a_library_that_passes_no_hook_is_named() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    for (aux, library) in [(unseen::DEEPBIND, "/lib/deep.so"), (unseen::NAMESPACE, "/lib/apart.so")] {
        let file = rank.name(library, 0);
        rank.call(Event { file, aux, ..Event::new(Op::Unseen) });
    }
    rank.mark(Op::Unseen, 0, unseen::LATE_HOOKS);
    rank.exit();
    let spots = &sandbox.report("trace")["blind_spots"];
    assert_eq!(each(spots, "kind"), json!(["deepbind", "namespace", "late_hooks"]));
    assert_eq!(each(spots, "subject"), json!(["/lib/deep.so", "/lib/apart.so", "/job/app"]));
    assert!(sandbox.ckptrace(&["report", "trace"]).stdout.contains("loaded /lib/deep.so with RTLD_DEEPBIND"));
}
