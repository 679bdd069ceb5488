//! How much of the node one stand-in may take, when each rank on it runs one.

use std::env;

/// The one pipe from DMTCP cannot feed more.
const MOST_THREADS: usize = 8;
/// What launchers call the number of ranks on this node. Slurm's may go on, as in `16(x2),8`.
const RANKS_HERE: [&str; 4] =
    ["MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"];

pub fn threads() -> usize {
    // SAFETY: zeroes are an empty set, and the kernel writes no more than its size.
    let (allowed, online) = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (libc::CPU_COUNT(&set) as usize, libc::sysconf(libc::_SC_NPROCESSORS_ONLN).max(1) as usize)
    };
    share(allowed, online, RANKS_HERE.iter().find_map(|name| env::var(name).ok()).as_deref())
}

fn share(allowed: usize, online: usize, ranks_here: Option<&str>) -> usize {
    let ranks = ranks_here.and_then(|text| text.split(['(', ',']).next()?.parse().ok()).unwrap_or(1usize);
    allowed.min(online / ranks.max(1)).clamp(1, MOST_THREADS)
}

/// Once a user's pipes hold 64 MiB, Linux makes new ones tiny. At this size that takes 256 cores.
pub fn pipe_bytes(threads: usize) -> usize {
    (256 << 10) * threads.min(4)
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn ranks_divide_the_cores_and_keep_to_their_own() {
        assert_eq!(share(2, 2, None), 2);
        assert_eq!(share(128, 128, None), 8);
        assert_eq!(share(1, 128, None), 1);
        assert_eq!(share(128, 128, Some("128")), 1);
        assert_eq!(share(4, 128, Some("32")), 4);
        assert_eq!(share(64, 64, Some("16(x2),8")), 4);
        assert_eq!(share(2, 2, Some("4")), 1);
        assert_eq!(share(0, 4, Some("0")), 1);
    }
}
