//! What ckptrace creates is its owner's alone, whatever the umask.

use super::DD;
use crate::support::Sandbox;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![every_output_is_private, what_exists_keeps_its_mode_and_the_job_its_umask]
}

fn every_output_is_private() {
    let sandbox = Sandbox::new();
    sandbox.compile("write_then.c", &[]);
    sandbox.write("log", "1 1.0 openat(AT_FDCWD, \"/a\", O_RDONLY) = 3</a> <0.1>\n");
    let listing = sandbox.shell(&format!(
        r#"umask 022
        mkdir out
        ckptrace run -o out/new/run --checkpoint-files copy -- sh -c '{DD}; exit 3' || true
        ckptrace run -o out/remade -- sh -c 'rm -r out/remade; exec ./write_then data 10 kill' || true
        (eval "$(ckptrace env -o out/env)"; CKPTRACE_DIR=$PWD/out/by/tracer {DD})
        ckptrace import strace log -o out/imported/trace
        ckptrace summarize out/new/run -o out/shards
        ckptrace report out/new/run --format html -o out/report.html
        ckptrace export out/new/run --format csv -o out/events.csv
        ckptrace export out/new/run --figures out/figures
        ln -s out/linked.json link
        ckptrace report out/new/run --format json -o link
        find out -mindepth 1 -printf '%y %m %p\n'"#
    ));
    let entries: Vec<_> = listing.stdout.lines().filter(|line| line.contains(" out/")).collect();
    for made in ["run/", "remade/", "tracer/", "imported/trace/", "shards/", "figures/", ".html", ".csv", ".json"] {
        assert!(entries.iter().any(|entry| entry.contains(made)), "no {made} in {entries:#?}");
    }
    assert!(entries.iter().all(|entry| entry.starts_with("d 700") || entry.starts_with("f 600")), "{entries:#?}");
}

fn what_exists_keeps_its_mode_and_the_job_its_umask() {
    let modes = Sandbox::new().shell(&format!(
        "umask 022
        mkdir -m 775 trace
        install -m 664 /dev/null report.txt
        ckptrace run -o trace -- {DD}
        ckptrace report trace -o report.txt
        stat -c %a trace report.txt copy"
    ));
    assert_eq!(modes.stdout, "775\n664\n644\n");
}
