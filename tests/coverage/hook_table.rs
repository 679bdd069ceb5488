//! The table of hooks, against the library's exports and against glibc's.

use std::collections::BTreeSet;
use std::fs;

use libtest_mimic::Trial;

use crate::support::{Sandbox, in_repository};

pub fn tests() -> Vec<Trial> {
    trials![the_library_exports_the_table_and_no_more: ["nm"], every_io_function_of_glibc_is_hooked: ["nm", "gcc"]]
}

/// Names that contain one of these do I/O, or make or end a descriptor or a process.
const STEMS: &str = "read write open close creat dup seek sync stat trunc fallocate rename unlink exec spawn fork \
                     clone splice sendfile copy_file aio_ lio_ pipe stemp tmpfile printf putc puts getc fgets getline";

/// Each entry is part of a name. What follows a colon is why those need no hook.
const UNHOOKED: &[&str] = &[
    "thread thrd pidfd process_vm dlopen dlmopen dlclose iconv duplocale wcsdup strdup strndup state malloc_stats \
     getcwd getcpu getcontext getcpuclockid timer_ key_ hcreate clnt svc auth xdr rpc res_ rexec regexec re_exec \
     argp_ argz_ timerfd tss_ create_module epoll_ eventfd mq_ sem_ openlog closelog openpt openpty fsopen open_tree obstack \
     __libc_ _dl_ nss posix_spawnattr posix_spawn_file_actions __register_atfork \
     __freading __freadable __fwriting __fwritable: they touch no file's data",
    "sprintf snprintf swprintf asprintf printf_ fmemopen fopencookie memstream: they work in memory",
    "readdir readlink opendir seekdir fts_ fts64_ statfs statvfs ustat readahead: they read no file's data",
    "_IO_ sgent spent ungetc wprintf putwc fseek fcloseall catopen catclose __gets_chk: their requests pass the hooks under stdio",
    "aio_cancel aio_init aio_fsync msync vmsplice llseek: they move no bytes of a file that a hook could count",
];

fn defined_in(sandbox: &Sandbox, library: &str) -> BTreeSet<String> {
    let listing = sandbox.shell(&format!("nm -D --defined-only {library}")).stdout;
    let symbols = listing.lines().filter(|line| !line.ends_with("GLIBC_PRIVATE"));
    symbols.filter_map(|line| Some(line.split([' ', '@']).nth(2)?.to_owned())).collect()
}

fn exports(sandbox: &Sandbox) -> BTreeSet<String> {
    defined_in(sandbox, r#""$(eval "$(ckptrace env -o trace)"; echo "$LD_PRELOAD")""#)
}

/// The names in the rows of one block of the table.
fn names_in(table: &str, block: &str) -> Vec<String> {
    let rows = table.split_once(&format!("\n{block}! {{")).unwrap().1.split_once("\n}").unwrap().0;
    let words = rows.split(';').filter_map(|row| row.split_once("=>")).flat_map(|(_, names)| names.split_whitespace());
    words.map(|word| word.split('(').next().unwrap().to_owned()).collect()
}

fn the_library_exports_the_table_and_no_more() {
    let table = fs::read_to_string(in_repository("tracer/src/hooks/table.rs")).unwrap();
    let transfers = names_in(&table, "mpi_transfers").into_iter().flat_map(|name| [format!("{name}_c"), name]);
    let mpi =
        transfers.chain(names_in(&table, "mpi_hooks")).flat_map(|name| ["", "P"].map(|p| format!("{p}MPI_{name}")));
    let asked_for = ["dmtcp_initialize_plugin", "dmtcp_skip_memory_region_ckpting", "__asan_default_options"];
    let listed = mpi.chain(names_in(&table, "hooks")).chain(asked_for.map(String::from)).collect();
    assert_eq!(exports(&Sandbox::new()), listed);
}

fn every_io_function_of_glibc_is_hooked() {
    let sandbox = Sandbox::new();
    let (glibc, hooked) = (defined_in(&sandbox, "$(gcc -print-file-name=libc.so.6)"), exports(&sandbox));
    let has_part = |name: &str, parts: &str| parts.split_whitespace().any(|part| name.contains(part));
    let is_excused = |name: &str| UNHOOKED.iter().any(|entry| has_part(name, entry.split(':').next().unwrap()));
    let missed: Vec<_> = glibc.difference(&hooked).filter(|name| has_part(name, STEMS) && !is_excused(name)).collect();
    assert_eq!(missed, [""; 0]);
    assert!(glibc.intersection(&hooked).count() > 150);
}
