// Notes all that a process can see of itself.
#include <signal.h>
#include <sys/resource.h>

enum { WATCHED_DESCRIPTORS = 48, HIGH_DESCRIPTOR = 900 };

static void note_descriptor(int fd) {
    struct stat status = {0};
    if (RAW(fstat, fd, (long)&status) < 0) return;
    long flags = RAW(fcntl, fd, F_GETFL), size = S_ISREG(status.st_mode) ? status.st_size : 0;
    note("  descriptor %d: mode %o, size %ld, position %ld, flags %lo %ld\n", fd, status.st_mode, size,
         RAW(lseek, fd, 0, SEEK_CUR), flags, RAW(fcntl, fd, F_GETFD));
    // So that no later call waits for ever.
    if (S_ISFIFO(status.st_mode)) RAW(fcntl, fd, F_SETFL, flags | O_NONBLOCK);
}

static void note_signals(void) {
    uint64_t blocked = 0, pending = 0, ignored = 0, handled = 0;
    stack_t stack = {0};
    RAW(rt_sigprocmask, SIG_BLOCK, 0, (long)&blocked, 8);
    RAW(rt_sigpending, (long)&pending, 8);
    RAW(sigaltstack, 0, (long)&stack);
    for (int signal = 1; signal <= 64; signal++) {
        long action[4] = {0};
        RAW(rt_sigaction, signal, 0, (long)action, 8);
        ignored |= (uint64_t)(action[0] == 1) << (signal - 1);
        handled |= (uint64_t)(action[0] > 1) << (signal - 1);
    }
    note("  signals: blocked %lx, pending %lx, ignored %lx, handled %lx, stack %d\n", blocked, pending, ignored,
         handled, stack.ss_flags);
}

// The first few are spelled out.
static void note_strings(const char *what, char **strings) {
    unsigned count = 0, hash = 0, settings = 0;
    note("  %s:", what);
    for (; strings && *strings; strings++) {
        // Where the user's own variables show the tracer, it may add its lineage, and move its settings.
        if (strncmp(*strings, "CKPTRACE_", 9) == 0 && !logged->is_cleared) {
            if (strncmp(*strings, "CKPTRACE_LINEAGE=", 17) != 0) settings += digest(*strings, strlen(*strings));
            continue;
        }
        if (count++ < 8) note(" [%.30s]", *strings);
        hash = hash * 31 + digest(*strings, strlen(*strings));
    }
    note(", %u in all, digest %x, settings %x\n", count, hash, settings);
}

static void note_state(void) {
    char folder[4096] = "";
    struct rlimit files = {0}, size = {0};
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++) note_descriptor(fd);
    note_descriptor(HIGH_DESCRIPTOR);
    note_signals();
    note_strings("environment", environ);
    long mask = RAW(umask, 0);
    RAW(umask, mask);
    RAW(getcwd, (long)folder, sizeof folder);
    RAW(getrlimit, RLIMIT_NOFILE, (long)&files);
    RAW(getrlimit, RLIMIT_FSIZE, (long)&size);
    note("  in %.200s, umask %lo, limits %ld %ld\n", folder, mask, (long)files.rlim_cur, (long)size.rlim_cur);
}
