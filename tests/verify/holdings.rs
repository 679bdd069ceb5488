//! Runs a job that holds any mix of things, changes its files after a checkpoint, and sets `verify` against the real
//! restart and against the user's files afterwards.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::dmtcp::scene::Scene;
use crate::support::tools::Dmtcp;

const STEPS: &str = include_str!("holdings.sh");
/// In every file that a change makes or edits.
const USERS_WORD: &str = "precious";

#[derive(Clone, Debug, Default)]
pub struct Case {
    /// The arguments of `holdings.c`.
    pub kinds: Vec<&'static str>,
    pub options: &'static str,
    pub is_traced: bool,
    /// The job works on after its checkpoint.
    pub goes_on: bool,
    /// A line for the shell, in the job's folder. `$word` is the user's own text.
    pub change: String,
}

pub struct Ending {
    pub verdict: Value,
    pub text: String,
    /// What went wrong in the restart.
    pub harm: Option<String>,
}

impl Case {
    pub fn play(&self, dmtcp: &Dmtcp, program: &Path) -> Ending {
        let scene = Scene::single(dmtcp);
        fs::copy(program, scene.sandbox.path("holdings")).unwrap();
        let processes = 1 + self.kinds.iter().filter(|kind| ["fifo", "shared-memory", "child"].contains(kind)).count();
        let tracer = if self.is_traced { r#"ckptrace run -q -o "$top/trace" --"# } else { "" };
        let (Self { options, change, .. }, kinds, phases) = (self, self.kinds.join(" "), 1 + u8::from(self.goes_on));
        scene.play(&format!(
            r#"{STEPS}
            undisturbed {kinds}
            checkpoint_and_crash {processes} {phases} {tracer} dmtcp_launch {options} ../holdings "$steering" {kinds}
            word={USERS_WORD}
            {change}
            verify_and_restart"#
        ));
        Ending { verdict: scene.report("verdict"), text: scene.sandbox.read("verdict.txt"), harm: harm(&scene) }
    }
}

fn harm(scene: &Scene) -> Option<String> {
    let result = |steering: &str| fs::read_link(scene.sandbox.path(steering).join("result-3")).ok();
    match result("steering") {
        None => return Some(format!("it died or hung: {:.500}", scene.sandbox.read("restart.log"))),
        restarted if restarted != result("truth-steering") => return Some("its result is wrong".into()),
        _ => {}
    }
    let [truth, changed] = ["truth", "changed"].map(|name| files(&scene.sandbox.path(name)));
    let after = files(Path::new(scene.sandbox.read("place").trim()));
    let is_users = |content: &&String| content.contains(USERS_WORD);
    if changed.values().filter(is_users).count() > after.values().filter(is_users).count() {
        return Some("the user's bytes are gone".into());
    }
    // A file is right if it is as without any of this, or as the user left it.
    let is_wrong = |path: &&PathBuf| after.get(*path) != truth.get(*path) && after.get(*path) != changed.get(*path);
    truth.keys().find(is_wrong).map(|path| format!("{} is wrong", path.display()))
}

/// The regular files below `top`, without the checkpoint.
fn files(top: &Path) -> BTreeMap<PathBuf, String> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(path) = pending.pop() {
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ckpt_")) {
            continue;
        } else if path.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.is_file() {
            let content = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
            files.insert(path.strip_prefix(top).unwrap().into(), content);
        }
    }
    files
}

impl Ending {
    pub fn is_failed(&self) -> bool {
        self.verdict["ok"] == false
    }

    pub fn is_in_doubt(&self) -> bool {
        !self.is_failed() && self.verdict["checkpoints"][0]["doubts"] != 0
    }
}
