//! The README and the manual: their commands run, in the order in which a user meets them, and their links hold.

use std::fs;

use libtest_mimic::Trial;

use crate::dmtcp::scene::Scene;
use crate::support::synthetic::{self, Actor, HEADER_BYTES, MIB, Node};
use crate::support::tools::{Dmtcp, Mpi, all_installed};
use crate::support::{Sandbox, in_repository, python, trial_if};

/// A command with one of these needs packages, hosts, Slurm or MANA, whose own suites run it; or is a benchmark.
const RUN_ELSEWHERE: [&str; 9] = [
    "pip ",
    "tar ",
    "scripts/",
    "cargo ",
    "-hosts ",
    "dmtcp_coordinator ",
    "./dmtcp_restart_script.sh",
    "mana_",
    "sbatch ",
];

/// Stands for the user's program. It writes three checkpoints of its own, and without MPI leaves the ranks' alone.
const APP: &str = "#!/bin/sh\nfor step in 1 2 3; do sleep 0.2; seq 9999 >restart.$step.${PMI_RANK-serial}; done\n";

const TUTORIAL: &str = "docs/tutorial.md";

/// What the tutorial shows, and its commands must print however many checkpoints a slow machine takes.
const TUTORIAL_SHOWS: [&str; 11] = [
    "stopped with all work saved; the same line goes on from checkpoint",
    "It is whole on disk.",
    "Work that no checkpoint holds: none",
    "Sound: /",
    "ckptrace: brought 1 file back to checkpoint",
    "done: the furthest walker is at 10.4570\nckptrace: the program has ended",
    "\nidentical\n",
    "at the peak, with the old images",
    "Restart 2, until its last process ran",
    "Checkpoint after every",
    "If the MTBF is wrong:",
];

pub fn tests() -> Vec<Trial> {
    let can_run = Mpi::mpich().is_some() && all_installed(&["strace"]);
    let has_python = all_installed(&["python3"]);
    let mut tests: Vec<_> = dmtcp_trials![every_command_runs if can_run, the_tutorial_runs_as_written if has_python];
    tests.extend(trials![every_link_leads_somewhere, every_page_is_listed]);
    let has_pandas = python::has("pandas") && python::has("pyarrow");
    tests.push(trial_if(has_pandas, "manual::the_pandas_example_runs".into(), the_pandas_example_runs));
    tests
}

fn read(page: &str) -> String {
    fs::read_to_string(in_repository(page)).unwrap()
}

fn pages_in(folder: &str) -> impl Iterator<Item = String> {
    let names = fs::read_dir(in_repository(folder)).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(move |name| format!("{folder}/{}", name.display())).filter(|page| page.ends_with(".md"))
}

/// In the order of reading, since a page's commands use the traces that earlier pages have made.
fn pages() -> Vec<String> {
    let guides = ["tutorial", "install", "job", "trace", "read", "decide", "verify", "glossary"];
    let guides = guides.map(|guide| format!("docs/{guide}.md"));
    ["README.md".into()].into_iter().chain(guides).chain(pages_in("docs/reference")).collect()
}

/// The language and the lines of each block of code.
fn blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

fn commands(text: &str) -> Vec<String> {
    let all = blocks(text).flat_map(|(language, lines)| {
        lines.lines().filter_map(move |line| match language {
            "sh" => Some(line.to_owned()),
            "console" => line.strip_prefix("$ ").map(String::from),
            _ => None,
        })
    });
    all.filter(|command| !RUN_ELSEWHERE.iter().any(|word| command.contains(word))).collect()
}

/// A job is checkpointed and ended as the manual says, from "another terminal".
fn acted_out(command: &str) -> String {
    match command {
        _ if command.starts_with("ckptrace job") => {
            format!(
                "rm -f said; {command} 2>said & job=$!; await grep -q 'starting the\\|restarted' said; kill $job; wait $job || (($? == 75))"
            )
        }
        _ if !command.starts_with("ckptrace run") || !command.contains(" dmtcp_") => command.into(),
        _ if command.contains("dmtcp_restart") => format!("in_background {command}; await running 6; crash"),
        _ => format!(
            "rm -f done-0; in_background {command}
            step 0; for _ in 1 2 3; do checkpoint 6; done; crash"
        ),
    }
}

fn every_command_runs(dmtcp: &Dmtcp) {
    let scene = Scene::parallel(dmtcp);
    scene.sandbox.write("app", APP);
    scene.sandbox.write("sim.py", "import time\ntime.sleep(600)\n");
    scene.sandbox.write("bt.A.x", "#!/bin/sh\nexec ./stepper 4\n");
    let script = |pages: &[String]| {
        let commands: Vec<_> = pages.iter().flat_map(|page| commands(&read(page))).collect();
        assert!(commands.len() >= 5, "{commands:?}");
        let step =
            |command: &String| format!("echo {} >&2\n{}", shlex::try_quote(command).unwrap(), acted_out(command));
        commands.iter().map(step).collect::<Vec<_>>().join("\n")
    };
    let pages: Vec<_> = pages().into_iter().filter(|page| page != TUTORIAL).collect();
    let (readme, manual) = pages.split_at(1);
    scene.play(&format!(
        "chmod +x app bt.A.x; coordinator\n{}\nrm -r trace ckpt_* ckptrace-job\n{}",
        script(readme),
        script(manual)
    ));
}

/// Does what a block of the tutorial tells its reader: saves the program, or types the commands.
fn followed(language: &str, lines: &str) -> String {
    if language == "python" {
        return format!("cat >sim.py <<'END'\n{lines}END\n");
    }
    let typed = commands(&format!("```{language}\n{lines}```"));
    // The first command's output shows which key the reader presses, and after how many checkpoints.
    let keys = [("\n^C", "INT", 75), ("\n^\\", "QUIT", 76)];
    let Some((key, signal, status)) = keys.into_iter().find(|(key, ..)| lines.contains(key)) else {
        return typed.join("\n");
    };
    let checkpoints = lines.split(key).next().unwrap().matches(" is sound").count();
    format!(
        ": >../said; {} >>../said 2>&1 & job=$!
        await has_checkpoints {checkpoints}; await has_logged_past $(wc -l <sim.log)
        kill -{signal} $job; status=0; wait $job || status=$?; cat ../said; ((status == {status}))
        {}",
        typed[0],
        typed[1..].join("\n")
    )
}

fn the_tutorial_runs_as_written(dmtcp: &Dmtcp) {
    let (sandbox, page) = (Sandbox::new(), read(TUTORIAL));
    let steps: Vec<_> = blocks(&page).map(|(language, lines)| followed(language, lines)).collect();
    let script = format!(
        "has_checkpoints() {{ (($(grep -c ' is sound' ../said) >= $1)); }}
        has_logged_past() {{ (($(wc -l <sim.log) > $1)); }}
        exec 2>&1\n{}",
        steps.join("\n")
    );
    let printed = sandbox.job(&[&dmtcp.bin], &script).stdout;
    for words in TUTORIAL_SHOWS {
        assert!(page.contains(words), "the tutorial no longer shows {words:?}");
        assert!(printed.contains(words), "{words:?} is not in:\n{printed}");
    }
    assert!(!printed.contains("warning"), "{printed}");
}

fn every_page_is_listed() {
    let (known, readme) = (pages(), read("README.md"));
    for page in pages_in("docs").chain(pages_in("docs/reference")) {
        assert!(known.contains(&page), "these tests do not read {page}");
        assert!(readme.contains(&format!("]({page})")), "the README does not link to {page}");
    }
}

fn every_link_leads_somewhere() {
    let anchor = |line: &str| {
        let heading = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        Some(heading.replace(|c: char| !c.is_alphanumeric() && c != '-', ""))
    };
    let mut broken = Vec::new();
    for page in pages() {
        let text = read(&page);
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { in_repository(&page) } else { in_repository(&page).with_file_name(file) };
            let has_anchor = || fs::read_to_string(&target).unwrap().lines().filter_map(anchor).any(|it| it == wanted);
            if !target.exists() || !wanted.is_empty() && !has_anchor() {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

fn the_pandas_example_runs() {
    let sandbox = Sandbox::new();
    let mut ranks = [Node::new(&sandbox.path("trace"), "a").rank(0)];
    for (generation, mebibytes) in [(1, 1), (2, 5)] {
        let image = ranks[0].write_image(generation, generation as f64 * 10.0, mebibytes, false);
        ranks[0].finish_image(&image, generation as f64 * 10.0 + 1.0);
    }
    synthetic::checkpoint(&mut ranks, 3, 30.0, true);
    ranks.into_iter().for_each(Actor::exit);
    assert_eq!(sizes_from_pandas(&sandbox), [MIB + HEADER_BYTES, 5 * MIB + HEADER_BYTES, MIB / 4]);

    let sandbox = Sandbox::new();
    let saves =
        "for size in 1000 3000; do head -c $size /dev/zero >new; mv new state; sleep 1.2; echo step >>log; done";
    sandbox.ckptrace(&["run", "-o", "trace", "--checkpoint-files", "state", "--", "sh", "-c", saves]);
    assert_eq!(sizes_from_pandas(&sandbox), [1000, 3000], "of a program's own checkpoints");
}

fn sizes_from_pandas(sandbox: &Sandbox) -> Vec<u64> {
    let page = read("docs/reference/export.md");
    sandbox.write("example.py", blocks(&page).find(|(language, _)| *language == "python").unwrap().1);
    let printed = sandbox.shell(&format!("{} >/dev/null; python3 example.py", commands(&page)[0])).stdout;
    printed.lines().filter_map(|line| line.split_whitespace().nth(1)?.parse().ok()).collect()
}
