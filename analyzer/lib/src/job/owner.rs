//! Asks the kernel whose a TCP connection is.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener, TcpStream};
use std::os::fd::AsRawFd;

use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket};

/// Of `linux/sock_diag.h` and `linux/inet_diag.h`.
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const REQUEST_BYTES: u32 = 72;
const HEADER_BYTES: usize = 16;
const STATE: usize = HEADER_BYTES + 1;
const USER: usize = HEADER_BYTES + 64;
const INODE: usize = HEADER_BYTES + 68;
const LISTENING: u8 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    User(u32),
    /// Its process has closed it.
    Nobody,
    /// This node has no such socket.
    Elsewhere,
}

/// Who has the socket that leads `from` one address `to` another. One lookup, where `/proc/net/tcp` would take
/// milliseconds for each fork of the job.
pub fn of(from: SocketAddrV4, to: SocketAddrV4) -> io::Result<Owner> {
    let address = |end: SocketAddrV4| [&end.ip().octets()[..], &[0; 12]].concat();
    let request = [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        &[libc::AF_INET as u8, libc::IPPROTO_TCP as u8, 0, 0],
        // In any state.
        &[0xff; 4],
        &from.port().to_be_bytes(),
        &to.port().to_be_bytes(),
        &address(from),
        &address(to),
        // On any interface, and with any cookie.
        &[0; 4],
        &[0xff; 8],
    ];
    let kernel =
        socket(AddressFamily::Netlink, SockType::Datagram, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkSockDiag)?;
    send(kernel.as_raw_fd(), &request.concat(), MsgFlags::empty())?;
    let mut answer = [0; 1024];
    recv(kernel.as_raw_fd(), &mut answer, MsgFlags::empty())?;
    let number = |place: usize| u32::from_ne_bytes(answer[place..][..4].try_into().expect("four bytes"));
    if answer[4..6] != SOCK_DIAG_BY_FAMILY.to_ne_bytes() {
        let errno = -(number(HEADER_BYTES) as i32);
        return if errno == libc::ENOENT { Ok(Owner::Elsewhere) } else { Err(io::Error::from_raw_os_error(errno)) };
    }
    Ok(match (answer[STATE], number(INODE)) {
        // Where there is no connection, the kernel answers with whoever listens on that port.
        (LISTENING, _) => Owner::Elsewhere,
        (_, 0) => Owner::Nobody,
        _ => Owner::User(number(USER)),
    })
}

/// Whether this kernel tells. Without its module it knows of no socket at all.
pub fn can_be_known() -> bool {
    let own = || -> io::Result<_> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let end = TcpStream::connect(listener.local_addr()?)?;
        match (end.local_addr()?, end.peer_addr()?) {
            (SocketAddr::V4(from), SocketAddr::V4(to)) => of(from, to),
            _ => Ok(Owner::Elsewhere),
        }
    };
    own().is_ok_and(Owner::is_us)
}

impl Owner {
    pub fn is_us(self) -> bool {
        self == Self::User(nix::unistd::geteuid().as_raw())
    }
}
