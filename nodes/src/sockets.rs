//! Whether this process talks to another node. It asks the kernel directly, so that no tracer records it.

use ckptrace_shared::descriptors::{DMTCPS, numbers_in};

use crate::dmtcp::SYSCALL;

/// True also if there is no telling.
pub fn any_leaves_node() -> bool {
    let (syscall, mut buffer) = (SYSCALL.get(), [0u8; 1024]);
    let (here, flags) = (i64::from(libc::AT_FDCWD), i64::from(libc::O_RDONLY | libc::O_DIRECTORY));
    // SAFETY: the path ends with a zero byte, and the kernel writes no more than `buffer` holds.
    unsafe {
        let folder = syscall(libc::SYS_openat, here, c"/proc/thread-self/fd".as_ptr(), flags);
        let leaves = loop {
            let length = syscall(libc::SYS_getdents64, folder, buffer.as_mut_ptr(), buffer.len());
            match buffer.get(..length as usize) {
                Some([]) => break false,
                Some(entries) if !numbers_in(entries).any(|fd| !DMTCPS.contains(&fd) && leaves_node(fd)) => {}
                _ => break true,
            }
        };
        syscall(libc::SYS_close, folder);
        leaves
    }
}

fn leaves_node(fd: i32) -> bool {
    let peer = address(libc::SYS_getpeername, fd);
    peer.is_some() && peer != address(libc::SYS_getsockname, fd)
}

/// One end of an internet socket, without its port. `None` for any other descriptor, and for IPv4's loopback.
fn address(call: i64, fd: i32) -> Option<[u8; 16]> {
    // SAFETY: zeroes are a valid address, the kernel writes no more than `length`, and the family tells the type.
    unsafe {
        let mut end: libc::sockaddr_in6 = core::mem::zeroed();
        let mut length = size_of_val(&end) as libc::socklen_t;
        SYSCALL.get()(call, i64::from(fd), &raw mut end, &raw mut length);
        match i32::from(end.sin6_family) {
            libc::AF_INET6 => Some(end.sin6_addr.s6_addr),
            libc::AF_INET => {
                let bytes = (*(&raw const end).cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes();
                Some(core::net::Ipv4Addr::from(bytes))
                    .filter(|it| !it.is_loopback())
                    .map(|it| it.to_ipv6_mapped().octets())
            }
            _ => None,
        }
    }
}
