// What a list can call beside the C library's functions: sequences whose parts alone would be a matter of chance, and
// changes to the surroundings. The player finds them by name.
#include <aio.h>
#include <dlfcn.h>
#include <linux/aio_abi.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define FUNCTION(type, name) ((type(*)())dlsym(RTLD_DEFAULT, name))

static const char *with_suffix(const char *name, const char *suffix) {
    static char joined[32];
    snprintf(joined, sizeof joined, "%s%s", name, suffix);
    return joined;
}

// `suffix` is "" or "64". The request is submitted alone if `list_mode` is negative.
long aio_round(const char *suffix, int writes, int list_mode, int fd, void *bytes, size_t size, off_t offset) {
    static struct aiocb request, *list[] = {NULL, &request};
    request = (struct aiocb){.aio_fildes = fd, .aio_buf = bytes, .aio_nbytes = size, .aio_offset = offset};
    request.aio_lio_opcode = writes ? LIO_WRITE : LIO_READ;
    request.aio_sigevent.sigev_notify = SIGEV_NONE;
    int submitted = list_mode < 0 ? FUNCTION(int, with_suffix(writes ? "aio_write" : "aio_read", suffix))(&request)
                                  : FUNCTION(int, with_suffix("lio_listio", suffix))(list_mode, list, 2, NULL);
    int error;
    while ((error = FUNCTION(int, with_suffix("aio_error", suffix))(&request)) == EINPROGRESS)
        FUNCTION(int, with_suffix("aio_suspend", suffix))(list, 2, NULL);
    long moved = FUNCTION(long, with_suffix("aio_return", suffix))(&request);
    note("  aio: submitted %d, error %d\n", submitted, error);
    // What glibc leaves there depends on whether it had to wait.
    errno = 0;
    return moved;
}

// It submits a list of its own if `given` is 1.
long kernel_aio_round(int code, int fd, void *bytes, size_t size, off_t offset, long given) {
    long (*call)() = FUNCTION(long, "syscall");
    aio_context_t context = 0;
    struct iocb request = {.aio_lio_opcode = code, .aio_fildes = fd, .aio_buf = (long)bytes, .aio_nbytes = size};
    struct iocb *list[] = {&request};
    struct io_event event = {0};
    request.aio_offset = offset;
    if (call((long)SYS_io_setup, 4L, &context) != 0) return -1;
    long submitted = call((long)SYS_io_submit, context, 1L, given == 1 ? (long)list : given);
    note("  io_submit: %ld, errno %d\n", submitted, errno);
    if (submitted == 1) call((long)SYS_io_getevents, context, 1L, 1L, &event, NULL);
    call((long)SYS_io_destroy, context);
    return event.res;
}

// It moves a mapping, and ends it in two parts.
long mapping_round(size_t size, int protection, int flags, int fd, off_t offset, size_t new_size) {
    char *start = mmap(NULL, size, protection, flags, fd, offset);
    if (start == MAP_FAILED) return -1;
    char *moved = mremap(start, size, new_size, MREMAP_MAYMOVE);
    note("  mremap: %d, errno %d\n", moved != MAP_FAILED, errno);
    if (moved != MAP_FAILED) start = moved, size = new_size;
    note("  munmap: %d\n", munmap(start + 1, size));
    if (size > PAGE) note("  munmap: %d\n", munmap(start + PAGE, size - PAGE));
    return munmap(start, 1);
}

long popen_round(const char *command, const char *mode) {
    FILE *stream = popen(command, mode);
    return stream ? pclose(stream) : -1;
}

long dlopen_round(const char *name, int flags, int by_dlmopen) {
    void *handle = by_dlmopen ? dlmopen(LM_ID_BASE, name, flags) : dlopen(name, flags);
    int error = errno;
    const char *message = dlerror();
    note("  dlerror: %.200s\n", message ? message : "none");
    if (handle) dlclose(handle);
    errno = error;
    return handle != NULL;
}

long own_descriptor_round(int fd, int flags) {
    long self = RAW(pidfd_open, RAW(getpid, 0), 0), copy = FUNCTION(int, "pidfd_getfd")(self, fd, flags);
    RAW(close, self);
    return copy;
}

long block_signal(int signal) { return RAW(rt_sigprocmask, SIG_BLOCK, (long)&(uint64_t){1UL << (signal - 1)}, 0, 8); }

long ignore_signal(int number) { return signal(number, SIG_IGN) == SIG_ERR; }

long limit(int resource, long most) {
    struct rlimit limits;
    getrlimit(resource, &limits);
    limits.rlim_cur = most;
    return setrlimit(resource, &limits);
}
