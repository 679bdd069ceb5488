//! The hooks on the C library. A row reads: entry, handler, operation, form => the functions that it serves.
//!
//! `a(b)` exports `a` and goes on to `b`. A number in a form is the place of the argument that the handler needs.

use ckptrace_shared::event::Op;

use super::request::form::AT;
use super::stdio::STANDARD;
use super::{
    aio, characters, descriptor, exec, journal, libraries, mapping, open, path, process, stdio, syscall, transfer,
};
use crate::os::arch::stub;

macro_rules! hook {
    ($entry:ident, $handler:path, $op:ident, $form:expr, $name:expr) => {
        hook!($entry, $handler, $op, $form, $name, $name);
    };
    ($entry:ident, $handler:path, $op:ident, $form:expr, $name:expr, $target:expr) => {
        const _: () = {
            stub!(
                #[unsafe(export_name = $name)]
                hook,
                $entry,
                $handler,
                Op::$op,
                $form,
                $target
            );
        };
    };
}

macro_rules! hooks {
    ($($entry:ident $handler:path, $op:ident, $form:expr => $($name:ident $(($target:ident))?)+;)*) => {
        $($(hook!($entry, $handler, $op, $form, stringify!($name) $(, stringify!($target))?);)+)*
    };
}

hooks! {
    direct transfer::at_position, Write, 0 => write __write;
    direct transfer::at_position, Read, 0 => read __read __read_chk;
    direct transfer::at_offset, Pwrite, 0 => pwrite pwrite64 __pwrite64;
    direct transfer::at_offset, Pread, 0 => pread pread64 __pread64 __pread_chk __pread64_chk;
    around transfer::general, Writev, 0 => writev;
    around transfer::general, Readv, 0 => readv;
    around transfer::general, Pwritev, 0 => pwritev pwritev64;
    around transfer::general, Preadv, 0 => preadv preadv64;
    around transfer::general, Pwritev, transfer::WITH_FLAGS => pwritev2 pwritev64v2;
    around transfer::general, Preadv, transfer::WITH_FLAGS => preadv2 preadv64v2;
    around transfer::sendfile, CopyWrite, 0 => sendfile sendfile64;
    around transfer::copy_range, CopyWrite, 0 => copy_file_range;
    around transfer::copy_range, CopyWrite, transfer::UNCOUNTED => splice;
    around transfer::event_counter, Write, 0 => eventfd_write;
    around transfer::event_counter, Read, 0 => eventfd_read;

    around aio::submit, AioWrite, 0 => aio_write aio_write64;
    around aio::submit, AioRead, 0 => aio_read aio_read64;
    around aio::ask, AioRead, 0 => aio_error aio_error64 aio_return aio_return64;
    around aio::list, AioRead, 0 => aio_suspend aio_suspend64;
    around aio::list, AioRead, 1 | aio::SUBMITS => lio_listio lio_listio64;

    direct open::directly, Open, 0 => open open64 __open __open64 __open_2 __open64_2;
    direct open::directly, Open, AT => openat openat64 __openat_2 __openat64_2;
    direct open::directly, Open, open::CREATES => creat creat64;
    around journal::make_temporary, Open, 0 =>
        mkstemp mkstemp64 mkostemp mkostemp64 mkstemps mkstemps64 mkostemps mkostemps64;
    around journal::shared_memory, Open, 0 => shm_open;
    around journal::open_by_structure, Open, 0 => openat2;
    around open::unnamed, Open, 0 => memfd_create open_by_handle_at;
    around open::stream, Open, 0 => fopen fopen64;
    around open::stream, Open, open::REOPENS => freopen freopen64;
    around open::stream, Open, open::TEMPORARY => tmpfile tmpfile64;
    around open::stream_on_descriptor, Map, 0 => fdopen;
    around open::pipe, Pipe, 0 => pipe pipe2 __pipe;

    direct descriptor::close_directly, Close, 0 => close __close;
    around descriptor::close_range, Close, 0 => close_range;
    around descriptor::close_range, Close, descriptor::TO_THE_END => closefrom;
    around descriptor::close_directory, Close, 0 => closedir;
    around descriptor::duplicate, Dup, 0 => dup dup2 dup3 __dup2;
    around descriptor::fcntl, Dup, 0 => fcntl fcntl64 __fcntl;
    around descriptor::replace_some, Dup, 0 => login_tty daemon;
    around descriptor::take_over, Dup, 0 => pidfd_getfd;
    around descriptor::seek, Seek, 0 => lseek lseek64 __lseek;
    around descriptor::sync, Fsync, 0 => fsync;
    around descriptor::plain, Fdatasync, 0 => fdatasync;
    around descriptor::plain, SyncRange, 0 => sync_file_range;
    around descriptor::plain, SyncAll, 0 => syncfs;
    around descriptor::sync_everything, SyncAll, 0 => sync;
    around descriptor::plain, Stat, 0 => fstat fstat64;
    around descriptor::plain, Stat, 1 => __fxstat __fxstat64;
    around journal::truncate, Truncate, 0 => ftruncate ftruncate64;
    around journal::allocate, Allocate, 0 => fallocate fallocate64;
    around journal::allocate, Allocate, descriptor::PORTABLE => posix_fallocate posix_fallocate64;
    around descriptor::ioctl, Unseen, 0 => ioctl;

    // UCX and Open MPI write a jump of their own over whatever has this name.
    padded mapping::map, Map, 4 => mmap mmap64;

    around path::stat, Stat, 0 => stat stat64 lstat lstat64;
    around path::stat, Stat, 1 => __xstat __xstat64 __lxstat __lxstat64;
    around path::stat, Stat, AT => fstatat fstatat64 statx;
    around path::stat, Stat, 1 | AT => __fxstatat __fxstatat64;
    around path::truncate, Truncate, 0 => truncate truncate64;
    around path::rename, Rename, 0 => rename;
    around path::rename, Rename, AT => renameat;
    around path::rename, Rename, AT | path::WITH_FLAGS => renameat2;
    around path::unlink, Unlink, 0 => unlink;
    around path::unlink, Unlink, journal::ANY_KIND => remove;
    around path::unlink, Unlink, AT => unlinkat;
    around path::change_meaning, Stat, 0 => chdir fchdir chroot;

    around journal::remove_folder, Stat, journal::FOLDER => rmdir;
    around journal::shared_memory, Stat, journal::REMOVES => shm_unlink;
    around journal::make, Stat, journal::FOLDER => mkdir;
    around journal::make, Stat, journal::FOLDER | AT => mkdirat;
    around journal::make_temporary, Stat, journal::FOLDER => mkdtemp;
    around journal::make, Stat, 0 => mkfifo;
    around journal::make, Stat, AT => mkfifoat;
    around journal::make, Stat, 1 => symlink;
    around journal::make, Stat, 1 | AT => symlinkat;
    around journal::link, Stat, 0 => link;
    around journal::link, Stat, AT => linkat;
    around journal::open_for_child, Stat, 0 => posix_spawn_file_actions_addopen;

    direct stdio::items, StdioWrite, 1 => fwrite fwrite_unlocked;
    direct stdio::items, StdioRead, 1 => fread fread_unlocked;
    direct stdio::items, StdioRead, 2 => __fread_chk __fread_unlocked_chk;
    around stdio::put_text, StdioWrite, 0 => fputs fputs_unlocked;
    around stdio::put_text, StdioWrite, STANDARD => puts;
    around stdio::get_text, StdioRead, 2 => fgets fgets_unlocked;
    around stdio::get_text, StdioRead, 3 => __fgets_chk __fgets_unlocked_chk;
    around stdio::get_line, StdioRead, 2 => getline;
    around stdio::get_line, StdioRead, 3 => getdelim __getdelim;
    around stdio::print, StdioWrite, 0 => vfprintf __vfprintf_chk;
    around stdio::print, StdioWrite, STANDARD => vprintf __vprintf_chk;
    around stdio::print_to_descriptor, StdioWrite, 0 => vdprintf __vdprintf_chk;
    variadic stdio::print, StdioWrite, 1 | STANDARD => printf(vprintf);
    variadic stdio::print, StdioWrite, 2 | STANDARD => __printf_chk(__vprintf_chk);
    variadic stdio::print, StdioWrite, 2 => fprintf(vfprintf);
    variadic stdio::print, StdioWrite, 3 => __fprintf_chk(__vfprintf_chk);
    variadic stdio::print_to_descriptor, StdioWrite, 2 => dprintf(vdprintf);
    variadic stdio::print_to_descriptor, StdioWrite, 3 => __dprintf_chk(__vdprintf_chk);
    direct characters::one, StdioWrite, 0 => fputc putc _IO_putc fputc_unlocked putc_unlocked;
    direct characters::one, StdioWrite, STANDARD => putchar putchar_unlocked;
    direct characters::one, StdioRead, 0 => fgetc getc _IO_getc fgetc_unlocked getc_unlocked;
    direct characters::one, StdioRead, STANDARD => getchar getchar_unlocked;
    around stdio::flush, StdioFlush, 0 => fflush fflush_unlocked;
    around stdio::close, Close, 0 => fclose pclose;

    around process::fork, Fork, 0 => fork __fork _Fork;
    before process::vfork, Fork, 0 => vfork __vfork;
    before process::clone, Fork, 0 => clone __clone;
    before process::make_child, Fork, 0 => system popen forkpty;
    before process::exit_at_once, Unseen, 0 => _exit _Exit quick_exit;
    around exec::exec, Exec, 0 => execve;
    around exec::exec, Exec, exec::SEARCHES => execvpe;
    around exec::exec, Exec, exec::BY_DESCRIPTOR => fexecve;
    around exec::exec, Exec, AT => execveat;
    around exec::in_own_environment, Exec, 0 => execv(execve);
    around exec::in_own_environment, Exec, exec::SEARCHES => execvp(execvpe);
    listed exec::in_own_environment, Exec, 0 => execl(execve);
    listed exec::in_own_environment, Exec, exec::SEARCHES => execlp(execvpe);
    listed exec::with_last_argument, Exec, 0 => execle(execve);
    around exec::spawn, Spawn, 0 => posix_spawn;
    around exec::spawn, Spawn, exec::SEARCHES => posix_spawnp;
    around exec::spawn, Spawn, exec::GIVES_DESCRIPTOR => pidfd_spawn;
    around exec::spawn, Spawn, exec::GIVES_DESCRIPTOR | exec::SEARCHES => pidfd_spawnp;
    before libraries::load, Unseen, 0 => dlopen;
    before libraries::load, Unseen, 1 => dlmopen;
    before syscall::sort, Unseen, 0 => syscall;
}
