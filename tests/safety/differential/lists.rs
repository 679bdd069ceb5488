//! Draws lists of calls from `signatures.txt` and `kinds.txt`.

use std::collections::BTreeMap;

use fastrand::Rng;

const CALLS_IN_A_LIST: usize = 30;
/// The functions that make a child for one call. Those after the first two run no handlers of the C library's.
pub const WAYS: [&str; 7] = ["fork", "__fork", "vfork", "_Fork", "clone", "__clone", "SYS_fork"];

macro_rules! numbers {
    ($($name:ident)*) => { [$((stringify!($name), libc::$name)),*] };
}

const SYSTEM_CALLS: &[(&str, i64)] = &numbers![
    SYS_write SYS_read SYS_pwrite64 SYS_pread64 SYS_writev SYS_readv SYS_pwritev SYS_preadv SYS_pwritev2 SYS_preadv2
    SYS_sendfile SYS_copy_file_range SYS_splice SYS_open SYS_openat SYS_openat2 SYS_creat SYS_memfd_create SYS_pipe
    SYS_pipe2 SYS_close SYS_close_range SYS_dup SYS_dup2 SYS_dup3 SYS_fcntl SYS_lseek SYS_fsync SYS_fdatasync
    SYS_ftruncate SYS_fallocate SYS_statx SYS_rename SYS_renameat SYS_renameat2 SYS_unlink SYS_unlinkat SYS_chdir
    SYS_fchdir SYS_execve SYS_execveat SYS_exit_group
];

#[derive(Clone)]
pub struct List {
    /// The player is started with a cleared environment, in which the tracer hides.
    pub is_cleared: bool,
    pub calls: Vec<String>,
}

pub struct Signature {
    result: &'static str,
    pub name: &'static str,
    arguments: &'static str,
}

pub struct Grammar {
    pub signatures: Vec<Signature>,
    kinds: BTreeMap<&'static str, &'static str>,
}

fn rules(text: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| line.split_once(':').unwrap())
}

impl Grammar {
    pub fn new() -> Self {
        let signatures = rules(include_str!("signatures.txt")).flat_map(|(head, arguments)| {
            let (result, names) = head.split_once(' ').unwrap();
            names.split(' ').map(move |name| Signature { result, name, arguments })
        });
        Self { signatures: signatures.collect(), kinds: rules(include_str!("kinds.txt")).collect() }
    }

    pub fn list(&self, seed: u64) -> List {
        let mut rng = Rng::with_seed(seed);
        let odd_share = rng.choice([0.1, 0.25, 0.5]).unwrap();
        List { is_cleared: rng.bool(), calls: (0..CALLS_IN_A_LIST).map(|_| self.call(&mut rng, odd_share)).collect() }
    }

    fn call(&self, rng: &mut Rng, odd_share: f64) -> String {
        let Signature { result, name, arguments } = rng.choice(&self.signatures).unwrap();
        let ways = if result.ends_with('*') { &WAYS[..2] } else { &WAYS };
        let child_share = if result.ends_with('!') { 0.9 } else { 0.1 };
        let way = if rng.f64() < child_share { rng.choice(ways).unwrap() } else { "here" };
        let mut words = vec![way.to_owned(), result.trim_end_matches(['*', '!']).to_owned()];
        words.push(match name.starts_with("SYS_") {
            true => format!("{name}={}", SYSTEM_CALLS.iter().find(|call| call.0 == *name).unwrap().1),
            false => (*name).to_owned(),
        });
        arguments.split_whitespace().for_each(|word| self.draw(word, rng, odd_share, &mut words));
        words.join(" ")
    }

    fn draw(&self, word: &str, rng: &mut Rng, odd_share: f64, words: &mut Vec<String>) {
        if !word.starts_with(|first: char| first.is_ascii_uppercase()) {
            return words.push(word.to_owned());
        }
        let rule = self.kinds[word];
        let (usual, odd) = rule.split_once('|').unwrap_or((rule, rule));
        let choices: Vec<_> = if rng.f64() < odd_share { odd } else { usual }.split_whitespace().collect();
        rng.choice(choices).unwrap().split(',').for_each(|part| self.draw(part, rng, odd_share, words));
    }
}
