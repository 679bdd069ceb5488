//! The README and the manual: their commands run, in the order in which a user meets them, and their links hold.

use std::fs;

use libtest_mimic::Trial;

use crate::dmtcp::scene::Scene;
use crate::support::synthetic::{self, Actor, HEADER_BYTES, MIB, Node};
use crate::support::tools::{Dmtcp, Mpi, all_installed};
use crate::support::{Sandbox, in_repository, python, trial_if};

/// A command with one of these needs packages, hosts, Slurm or MANA, whose own suites run it; or is a benchmark.
const RUN_ELSEWHERE: [&str; 8] =
    ["pip ", "tar ", "scripts/", "cargo ", "-hosts ", "./dmtcp_restart_script.sh", "mana_", "sbatch "];

/// Stands for the user's program. It writes three checkpoints of its own, and without MPI leaves the ranks' alone.
const APP: &str = "#!/bin/sh\nfor step in 1 2 3; do sleep 0.2; seq 9999 >restart.$step.${PMI_RANK-serial}; done\n";

pub fn tests() -> Vec<Trial> {
    let can_run = Mpi::mpich().is_some() && all_installed(&["strace"]);
    let mut tests: Vec<_> = dmtcp_trials![every_command_runs if can_run];
    tests.extend(trials![every_link_leads_somewhere]);
    let has_pandas = python::has("pandas") && python::has("pyarrow");
    tests.push(trial_if(has_pandas, "manual::the_pandas_example_runs".into(), the_pandas_example_runs));
    tests
}

fn read(page: &str) -> String {
    fs::read_to_string(in_repository(page)).unwrap()
}

fn pages() -> Vec<String> {
    let steps = ["install", "job", "trace", "read", "decide", "verify"].map(|step| format!("docs/{step}.md"));
    let reference = fs::read_dir(in_repository("docs/reference")).unwrap().map(|entry| entry.unwrap().file_name());
    let reference = reference.map(|name| format!("docs/reference/{}", name.display()));
    ["README.md".into()].into_iter().chain(steps).chain(reference).collect()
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
    let pages = pages();
    let (readme, manual) = pages.split_at(1);
    scene.play(&format!(
        "chmod +x app bt.A.x; coordinator\n{}\nrm -r trace ckpt_* ckptrace-job\n{}",
        script(readme),
        script(manual)
    ));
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
    let page = read("docs/reference/export.md");
    sandbox.write("example.py", blocks(&page).find(|(language, _)| *language == "python").unwrap().1);
    let printed = sandbox.shell(&format!("{} >/dev/null; python3 example.py", commands(&page)[0])).stdout;
    let sizes: Vec<u64> = printed.lines().filter_map(|line| line.split_whitespace().nth(1)?.parse().ok()).collect();
    assert_eq!(sizes, [MIB + HEADER_BYTES, 5 * MIB + HEADER_BYTES, MIB / 4], "{printed}");
}
