//! How much of what the kernel counted for the job's processes the trace explains.

use serde::Serialize;

/// It is of the whole trace, whatever the report's filters.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Coverage {
    /// The trace's requests on files.
    pub explained_bytes_read: u64,
    pub explained_bytes_written: u64,
    pub unexplained_bytes_read: u64,
    pub unexplained_bytes_written: u64,
    /// Those whose counters nobody read at their end, or whose counters could not be told from their children's.
    pub unchecked_processes: u64,
    /// The largest first.
    pub remainders: Vec<Remainder>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remainder {
    /// More than one if the kernel counted them together.
    pub programs: Vec<String>,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

impl Coverage {
    /// Of the bytes read, and of those written.
    pub fn unexplained_shares(&self) -> [f64; 2] {
        let of_reads = (self.unexplained_bytes_read, self.explained_bytes_read);
        [of_reads, (self.unexplained_bytes_written, self.explained_bytes_written)]
            .map(|(unexplained, explained)| unexplained as f64 / (unexplained as f64 + explained as f64).max(1.0))
    }
}
