//! The single events of a trace, for what a report's totals do not show.

use ckptrace_analyzer::internals::{Options, Trace};
use ckptrace_shared::event::Layer;

use super::Sandbox;

#[derive(Clone, Debug)]
pub struct Seen {
    pub pid: u32,
    pub offset: Option<u64>,
    pub size: u64,
    pub moved: u64,
    /// The tick and the subtick.
    pub ticks: (u64, u64),
}

impl Sandbox {
    /// The POSIX reads and writes in `trace` on the file `name`, in the order of their starts.
    pub fn transfers(&self, name: &str) -> Vec<Seen> {
        let (path, mut seen) = (self.path(name), Vec::new());
        let trace = Trace::open(&[self.path("trace")], &Options::default()).unwrap();
        let visited = trace.for_each_event(|process, event| {
            let (op, ticks) = (event.op, (event.tick, event.subtick));
            if event.path == path.to_str() && op.layer() == Layer::Posix && op.direction().is_some() {
                let (pid, offset, size, moved) = (process.pid, event.offset, event.size, event.moved);
                seen.push((event.start_ns, Seen { pid, offset, size, moved, ticks }));
            }
            Ok(())
        });
        visited.unwrap();
        seen.sort_by_key(|(start, _)| *start);
        seen.into_iter().map(|(_, seen)| seen).collect()
    }

    /// The offset and the bytes moved of each of [`Sandbox::transfers`].
    pub fn places(&self, name: &str) -> Vec<(u64, u64)> {
        self.transfers(name).iter().map(|seen| (seen.offset.unwrap(), seen.moved)).collect()
    }
}
