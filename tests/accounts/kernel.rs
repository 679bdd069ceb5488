//! The kernel as a witness: no false 100%, and no false alarm.

use libtest_mimic::Trial;
use serde_json::Value;

use super::{assert_all_explained, program, traced};
use crate::support::{Sandbox, list, number, seeds};

const MIB: u64 = 1 << 20;

pub fn tests() -> Vec<Trial> {
    trials![
        everyday_programs_are_explained: ["tar", "gzip", "gcc", "sqlite3"],
        sockets_and_the_like_raise_no_alarm: ["python3"],
        what_came_before_the_tracer_is_not_the_jobs,
        a_static_program_gets_its_totals: ["gcc"],
        a_go_program_gets_its_totals: ["go", "gcc"],
        seeded_families_hide_nothing: ["gcc"],
        a_child_that_is_not_waited_for_hides_nothing: ["gcc", "python3"],
        a_gate_fails_on_a_remainder: ["python3"],
    ]
}

#[track_caller]
fn assert_remainder(report: &Value, written: u64, program: &str) {
    let coverage = &report["coverage"];
    assert!(number(&coverage["unexplained_bytes_written"]).abs_diff(written) <= written / 100, "{written}: {coverage}");
    let is_named = |it: &Value| it.as_str().unwrap().ends_with(program);
    assert!(list(&coverage["remainders"][0]["programs"]).iter().any(is_named), "{coverage}");
}

fn everyday_programs_are_explained() {
    let sandbox = Sandbox::new();
    let inserts = "begin; insert into t values (randomblob(9000)); commit;\n".repeat(100);
    sandbox.write("fill.sql", format!("pragma journal_mode = wal; create table t (a);\n{inserts}"));
    let compile = format!("gcc -O1 -pthread {} -o stepper", program("stepper.c"));
    for line in [&format!("tar -czf archive -C {} .", program("")), "tar -xf archive", &compile, "sqlite3 db <fill.sql"]
    {
        let (_, report) = traced(&sandbox, line);
        assert_all_explained(&report);
        assert!(
            report["coverage"]["unchecked_processes"] == 0
                && number(&report["coverage"]["explained_bytes_written"]) > 0
        );
    }
    traced(&sandbox, "tar -xf archive");
    assert!(
        sandbox.ckptrace(&["report", "trace"]).stdout.lines().nth(1).unwrap().ends_with("explains 100% of the I/O.")
    );
}

fn sockets_and_the_like_raise_no_alarm() {
    let sandbox = Sandbox::new();
    let script = "import os, socket, sys
ours, theirs = socket.socketpair()
source = os.open(sys.executable, os.O_RDONLY)
if os.fork() == 0:
    for _ in range(500):
        os.write(theirs.fileno(), bytes(10000))
        os.writev(theirs.fileno(), [bytes(5000)] * 2)
        os.sendfile(theirs.fileno(), source, 0, 4096)
    os.kill(os.getpid(), 9)
theirs.close()
while os.read(ours.fileno(), 65536): pass
os.wait()
counter, (out, into) = os.eventfd(0), os.pipe()
for _ in range(20000):
    os.eventfd_write(counter, 1)
    os.eventfd_read(counter)
for _ in range(500):
    os.read(out, os.splice(source, into, 4096, 0))";
    sandbox.write("talk.py", script);
    let (_, report) = traced(&sandbox, "python3 -B talk.py");
    assert_all_explained(&report);
    assert_eq!(report["coverage"]["unchecked_processes"], 0);
}

fn what_came_before_the_tracer_is_not_the_jobs() {
    let sandbox = Sandbox::new();
    sandbox.shell(r#"head -c 9M /dev/zero >in; eval "$(ckptrace env -o trace)"; exec cp --reflink=never in out"#);
    assert_all_explained(&sandbox.report("trace"));
    // A rank's `run` becomes its command, and a script may ask for a report.
    for script in ["PMI_RANK=0 ckptrace run -o trace -- cat in", "ckptrace verify in || ckptrace report trace; true"] {
        assert_all_explained(&traced(&sandbox, &format!("bash -c '{script}' >/dev/null")).1);
    }
}

fn a_static_program_gets_its_totals() {
    let sandbox = Sandbox::new();
    sandbox.compile_with(sandbox.compiler_for("write_then.c"), "write_then.c", &["-static"]);
    let command = "./write_then out 100000 exit";
    for line in [command.into(), format!("env {command}"), format!("sh -c '{command}; cp out copy'")] {
        assert_remainder(&traced(&sandbox, &line).1, sandbox.size("out"), "/write_then");
    }
    let text = sandbox.ckptrace(&["report", "trace"]).stdout;
    assert!(text.contains("The trace explains 66.") && text.contains("781.2 KiB written by write_then"), "{text}");
    assert!(sandbox.ckptrace(&["export", "trace"]).stdout.lines().nth(1).unwrap().contains("unexplained_write"));

    sandbox.shell("ckptrace summarize trace -o shards");
    assert_eq!(sandbox.report("shards")["coverage"], sandbox.report("trace")["coverage"]);
}

/// The tracer enters the one that is linked with the C library, and sees none of its calls, not even its exit.
fn a_go_program_gets_its_totals() {
    let sandbox = Sandbox::new();
    for linking in ["internal", "external"] {
        sandbox.shell(&format!("go build -ldflags=-linkmode={linking} -o writer {}", program("writer.go")));
        for line in ["./writer", "sh -c './writer; true'"] {
            let (_, report) = traced(&sandbox, line);
            assert_remainder(&report, 8 * MIB, "/writer");
            assert!(linking == "internal" || list(&report["runs"]).is_empty());
        }
    }
}

/// Scripts of traced and static writers, in subshells, pipelines and the background, some of which are killed.
fn seeded_families_hide_nothing() {
    fn draw(random: &mut fastrand::Rng, depth: u32, unseen: &mut u64) -> String {
        let (name, bytes) = (random.u32(..), random.u64(10_000..100_000));
        match random.u8(..if depth == 0 { 3 } else { 8 }) {
            0 => format!("head -c {bytes} /dev/zero >{name}"),
            1 => format!("./write_then {name} {} exit", (bytes / 8, *unseen += bytes / 8 * 8).0),
            2 => format!("bash -c 'printf %0{bytes}d 0 >{name}; kill -9 $$'"),
            shape => {
                let [first, second] = [(); 2].map(|()| draw(random, depth - 1, unseen));
                let joint = [";", "&", "|", "; cat /dev/null;", ";"][usize::from(shape - 3)];
                format!("( {first} {joint} {second}; wait )")
            }
        }
    }
    let sandbox = Sandbox::new();
    sandbox.compile_with(sandbox.compiler_for("write_then.c"), "write_then.c", &["-static"]);
    for seed in seeds(20) {
        let mut unseen = 0;
        let script = draw(&mut fastrand::Rng::with_seed(seed), 4, &mut unseen);
        sandbox.write("script", format!("{script}; true"));
        let coverage = &traced(&sandbox, "bash script").1["coverage"];
        let found = number(&coverage["unexplained_bytes_written"]);
        // Beside a process that was killed, a small remainder cannot be told from its last messages.
        let killed = script.matches("kill").count() as u64;
        assert!(
            found.abs_diff(unseen) <= unseen / 100 + killed * 70_000,
            "seed {seed}, {unseen}: {coverage}\n{script}"
        );
    }
}

fn a_child_that_is_not_waited_for_hides_nothing() {
    let sandbox = Sandbox::new();
    sandbox.compile_with(sandbox.compiler_for("write_then.c"), "write_then.c", &["-static"]);
    let leaves_a_zombie = "import os, sys
if (child := os.fork()) == 0:
    open('seen', 'wb').write(bytes(5000000))
    os._exit(0)
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
if sys.argv[1:]: os.spawnl(os.P_WAIT, './write_then', 'write_then', 'out', '100000', 'exit')";
    sandbox.write("parent.py", leaves_a_zombie);
    let coverage = &traced(&sandbox, "python3 -B parent.py").1["coverage"];
    assert_eq!([&coverage["unexplained_bytes_written"], &coverage["unchecked_processes"]], [0, 0]);
    let coverage = &traced(&sandbox, "python3 -B parent.py unseen").1["coverage"];
    assert!(number(&coverage["unchecked_processes"]) > 0, "{coverage}");
    assert!(!sandbox.ckptrace(&["report", "trace"]).stdout.contains("100%"));
}

/// A function that is taken from the C library by its handle passes no hook, and nothing else gives that away.
fn a_gate_fails_on_a_remainder() {
    let sandbox = Sandbox::new();
    let script = "import ctypes, os, sys
out = os.open('out', os.O_WRONLY | os.O_CREAT)
os.write(out, bytes(1000000))
ctypes.CDLL('libc.so.6').write(out, bytes(3000000), int(sys.argv[1]))";
    sandbox.write("save.py", script);
    sandbox.shell("ckptrace run -o before -- python3 -B save.py 0");
    let (_, report) = traced(&sandbox, "python3 -B save.py 3000000");
    assert!(list(&report["blind_spots"]).is_empty());
    assert_eq!(report["coverage"]["unexplained_bytes_written"], 3_000_000);
    let failed = sandbox.try_shell("ckptrace compare before trace --fail-on bytes_written=1.1");
    assert!(failed.status.code() == Some(1) && failed.stdout.contains("does not explain"), "{failed:?}");
    sandbox.shell("ckptrace compare before trace --fail-on bytes_read=1.1");
}
