//! Random changes over several journals, which the undo must take back without destroying anything.

use std::os::unix::fs::symlink;

use libtest_mimic::Trial;

use super::SINCE;
use super::scene::{AMPLE, Scene, Snapshot, assert_same};
use crate::support::{Outcome, Sandbox, seeds};

pub fn tests() -> Vec<Trial> {
    trials![
        random_changes_are_undone: ["gcc"],
        random_changes_are_undone_from_another_file_system: ["gcc"],
        an_undo_that_is_killed_can_be_repeated: ["gcc", "strace"],
        with_no_room_for_copies_a_file_is_right_or_stuck: ["gcc"],
    ]
}

/// A tree, and what it was when each of its journals began.
struct Case {
    scene: Scene,
    states: Vec<Snapshot>,
    random: fastrand::Rng,
    context: String,
    elsewhere: Option<tempfile::TempDir>,
}

fn for_each_case(usual: u64, max_bytes: u64, is_apart: impl Fn(u64) -> bool, test: impl Fn(&mut Case)) {
    let tools = Sandbox::new();
    tools.compile("file_changes.c", &[]);
    for seed in seeds(usual) {
        let (scene, mut random) = (Scene::new(), fastrand::Rng::with_seed(seed));
        let elsewhere = is_apart(seed).then(|| tempfile::tempdir_in("/dev/shm").unwrap());
        if let Some(folder) = &elsewhere {
            std::fs::remove_dir(scene.sandbox.path("job")).unwrap();
            symlink(folder, scene.sandbox.path("job")).unwrap();
        }
        let mut changes =
            |most| format!("{} {} {}", tools.path("file_changes").display(), random.u16(..), random.u32(5..most));
        scene.outside(&format!("{}; find . -type f -exec touch -d '-1 hour' {{}} +", changes(200)));
        let mut states = Vec::new();
        for _ in 0..3 {
            states.push(scene.tree());
            scene.begin(max_bytes);
            scene.run(&changes(120));
        }
        test(&mut Case { scene, states, random, context: format!("seed {seed}"), elsewhere });
    }
}

impl Case {
    /// Goes back to a random journal, and from there to the first.
    fn go_back(&mut self, interrupt: impl Fn(&mut Self, u64)) {
        for since in [self.random.u64(0..3), 0] {
            let before = self.scene.tree();
            interrupt(self, since);
            let (undone, context) = (self.scene.undo(since), format!("{}, back to {since}", self.context));
            assert!(undone.is_whole && undone.stuck.is_empty(), "{context}: {:?}", undone.stuck);
            assert!(undone.shared.is_empty(), "{context}: {:?}", undone.shared);
            let (mut now, due) = (self.scene.tree(), &mut self.states[since as usize]);
            // No link reaches another file system, so a removed name of a file comes back as a file of its own.
            if self.elsewhere.is_some() {
                now.values_mut().chain(due.values_mut()).for_each(|node| node.first_name.clear());
            }
            assert_same(&now, due, &context);
            assert_eq!(self.scene.journals.paths(since).unwrap().len(), 0, "{context}");
            self.assert_nothing_is_destroyed(&before);
        }
    }

    fn assert_nothing_is_destroyed(&self, before: &Snapshot) {
        let left: Vec<_> = self.scene.tree().into_iter().chain(self.scene.kept()).collect();
        let tail = |(path, node): &'_ (std::path::PathBuf, super::scene::Node)| {
            let offset = path.to_string_lossy().rsplit_once(".from-")?.1.split('.').next()?.parse::<usize>().ok()?;
            Some((offset, node.bytes.clone()))
        };
        let tails: Vec<_> = left.iter().filter_map(tail).collect();
        for (path, node) in before {
            let mut bytes = &node.bytes[..];
            while !bytes.is_empty() && !left.iter().any(|(_, it)| it.bytes == bytes) {
                let tail = tails.iter().find(|(offset, tail)| bytes.get(*offset..) == Some(tail));
                bytes = &bytes[..tail.unwrap_or_else(|| panic!("{path:?} is destroyed, {}", self.context)).0];
            }
        }
    }
}

fn random_changes_are_undone() {
    for_each_case(20, AMPLE, |_| false, |case| case.go_back(|_, _| {}));
}

fn random_changes_are_undone_from_another_file_system() {
    for_each_case(10, AMPLE, |_| true, |case| case.go_back(|_, _| {}));
}

fn an_undo_that_is_killed_can_be_repeated() {
    const CALLS: [&str; 9] =
        ["/^unlink", "/^rename", "/^link", "/^symlink", "/^mkdir", "/chmod", "fsync", "utimensat", "ftruncate"];
    let kills = std::cell::Cell::new(0);
    let interrupt = |case: &mut Case, since: u64| {
        for _ in 0..15 {
            let injection =
                format!("inject={}:signal=KILL:when={}", CALLS[case.random.usize(..9)], case.random.u8(1..4));
            let mut strace = case.scene.sandbox.command("strace");
            strace.args(["-o", "/dev/null", "-e", &injection]).arg(std::env::current_exe().unwrap());
            let outcome = Outcome::of(strace.env(SINCE, since.to_string()));
            if outcome.status.code().is_some() {
                outcome.succeeded();
                break;
            }
            kills.set(kills.get() + 1);
        }
    };
    for_each_case(10, AMPLE, |seed| seed % 2 == 1, |case| case.go_back(interrupt));
    assert!(kills.get() > 0);
}

fn with_no_room_for_copies_a_file_is_right_or_stuck() {
    let stuck_files = std::cell::Cell::new(0);
    let test = |case: &mut Case| {
        let before = case.scene.tree();
        let stuck_paths = || case.scene.undo(0).stuck.into_iter().map(|stuck| stuck.path).collect::<Vec<_>>();
        let (stuck, now) = (stuck_paths(), case.scene.tree());
        let is_stuck = |name: &std::path::Path| stuck.contains(&case.scene.path("").join(name));
        for (path, due) in &case.states[0] {
            // One of a file's names stands for all.
            let mut names = case.states[0].iter().filter(|(_, other)| other.first_name == due.first_name);
            let is_right = now.get(path).is_some_and(|node| (node.mode, &node.bytes) == (due.mode, &due.bytes));
            assert!(is_right || names.any(|(name, _)| is_stuck(name)), "{path:?}, {}", case.context);
        }
        assert_eq!(stuck_paths(), stuck, "{}", case.context);
        case.scene.journals.give_up(0).unwrap();
        assert!(stuck_paths().is_empty());
        case.assert_nothing_is_destroyed(&before);
        stuck_files.set(stuck_files.get() + stuck.len());
    };
    for_each_case(10, 0, |_| false, test);
    assert!(stuck_files.get() > 0);
}
