//! What each format says of calls whose every figure is known.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::{read_back, varied_calls, with_reader};
use crate::support::synthetic::{self, Actor, Node};
use crate::support::{Sandbox, list};

pub fn tests() -> Vec<Trial> {
    let mut tests =
        trials![csv_has_a_row_for_each_event, piom_has_the_columns_of_the_paper, the_extension_picks_the_format];
    tests.push(with_reader("parquet", "columns::are_typed", parquet_is_typed));
    tests.push(with_reader("perfetto", "columns::calls_are_slices", perfetto_has_a_slice_for_each_call));
    tests.push(with_reader("perfetto", "columns::hosts_stay_apart", perfetto_shows_checkpoints_and_keeps_hosts_apart));
    tests
}

fn csv_has_a_row_for_each_event() {
    let expected = "\
pid,rank,op,path,offset,size,start_s,duration_s,layer,direction,kind,requested,errno,count,host,program,thread,tick,subtick,detail,class,checkpoint
103,3,open,/job/final,,0,2.000000000,0.001000000,posix,,file,,,1,a,/job/app,103,0,1,/job/draft,data,
103,3,write,/job/final,0,60,2.001000000,0.001000000,posix,write,file,100,,1,a,/job/app,103,0,2,/job/draft,data,
103,3,write,/job/final,60,0,2.002000000,0.001000000,posix,write,file,40,28,1,a,/job/app,103,7,1,/job/draft,data,
103,3,pread,/job/final,10,50,2.003000000,0.001000000,posix,read,file,9223372036854775807,,1,a,/job/app,103,7,2,/job/draft,data,
103,3,fwrite,/job/final,,25,2.004000000,0.001000000,stdio,write,file,25,,25,a,/job/app,103,7,2,/job/draft,data,
103,3,rename,/job/draft,,0,2.005000000,0.001000000,posix,,file,,,1,a,/job/app,103,7,3,/job/final,data,
";
    assert_eq!(varied_calls().ckptrace(&["export", "trace", "--format", "CSV"]).stdout, expected);
}

fn piom_has_the_columns_of_the_paper() {
    let expected = "\
rank file posix offset disp namefile iopcounter wtime rs tick subtick
3 3 open Null 0 /job/final 1 1700000002.000000 0 0 1
3 3 write 0 0 /job/final 2 1700000002.001000 60 0 2
3 3 pread 10 0 /job/final 3 1700000002.003000 50 7 2
3 Null rename Null 0 /job/draft 4 1700000002.005000 0 7 3
";
    assert_eq!(varied_calls().ckptrace(&["export", "trace", "--format", "piom"]).stdout, expected.replace(' ', "\t"));
}

fn the_extension_picks_the_format() {
    let sandbox = varied_calls();
    sandbox.shell("for name in a.Parquet b.piom c.txt; do ckptrace export trace -o $name; done");
    sandbox.shell("ckptrace export trace --format csv -o d.parquet");
    for (name, start) in [("a.Parquet", "PAR1"), ("b.piom", "rank\t"), ("c.txt", "pid,"), ("d.parquet", "pid,")] {
        assert!(sandbox.read(name).starts_with(start), "{name}");
    }
}

fn parquet_is_typed() {
    let expected = json!({
        "pid": 103, "rank": 3, "op": "write", "path": "/job/final", "offset": 0, "size": 60, "start_s": 2.001,
        "duration_s": 0.001, "layer": "posix", "direction": "write", "kind": "file", "requested": 100, "errno": null,
        "count": 1, "host": "a", "program": "/job/app", "thread": 103, "tick": 0, "subtick": 2, "detail": "/job/draft",
        "class": "data", "checkpoint": null,
    });
    assert_eq!(read_back(&varied_calls(), "rows", "parquet")[1], expected);
}

fn perfetto_has_a_slice_for_each_call() {
    let rows = read_back(&varied_calls(), "rows", "perfetto");
    let expected = json!({
        "op": "write", "layer": "posix", "track": ["trace", "rank 3: app, pid 103 on a", "thread 103 posix"],
        "start_ns": 2_001_000_000u64, "duration_ns": 1_000_000, "path": "/job/final", "detail": "/job/draft",
        "offset": 0, "size": 60, "requested": 100,
    });
    assert_eq!((list(&rows).len(), &rows[1], &rows[2]["errno"]), (6, &expected, &json!(libc::ENOSPC)));
}

fn perfetto_shows_checkpoints_and_keeps_hosts_apart() {
    let sandbox = Sandbox::new();
    let mut ranks = ["a", "b"].map(|host| Node::new(&sandbox.path("trace"), host).rank(0));
    synthetic::checkpoint(&mut ranks, 1, 10.0, false);
    ranks.into_iter().for_each(Actor::exit);
    let rows = read_back(&sandbox, "rows", "perfetto");
    let named = |op: &'static str| list(&rows).iter().filter(move |row| row["op"] == op);
    let pause = named("pause 1").next().unwrap();
    assert_eq!([&pause["start_ns"], &pause["duration_ns"]], [10_000_000_000u64, 1_001_000_000]);
    assert_eq!(named("checkpoint 1").next().unwrap()["stored_bytes"], 3 * synthetic::MIB + 2 * synthetic::HEADER_BYTES);
    let owners: Vec<&Value> = named("open").map(|row| &row["track"][1]).collect();
    assert_eq!(owners, ["rank 0: app, pid 100 on a", "rank 0: app, pid 100 on b"]);
}
