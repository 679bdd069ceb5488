// What has crashed, hung or misled other tracers. A case that prints a number prints the writes that it made.
#include "cases.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/uio.h>

static int shared_fd;
static atomic_long writes;
static pthread_barrier_t barrier;

static void in_threads(int count, size_t stack_bytes, void *(*body)(void *)) {
    pthread_t threads[count];
    pthread_attr_t attributes;
    MUST(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, stack_bytes) == 0);
    MUST(pthread_barrier_init(&barrier, NULL, count) == 0);
    for (long index = 0; index < count; index++) MUST(pthread_create(&threads[index], &attributes, body, (void *)index) == 0);
    for (int index = 0; index < count; index++) MUST(pthread_join(threads[index], NULL) == 0);
}

static void *write_many(void *index) {
    char name[] = {'t', '0' + (long)index, 0};
    int own = create(name);
    for (int count = 0; count < 50000; count++) put(own, 3), put(shared_fd, 5);
    return NULL;
}

static void threads(void) {
    shared_fd = create("data");
    in_threads(8, 1 << 20, write_many);
}

static void *write_once(void *unused) {
    put(shared_fd, 1);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void short_lived_threads(void) {
    shared_fd = create("data");
    for (int round = 0; round < 300; round++) in_threads(5, 1 << 16, write_once);
}

static void too_many_threads(void) {
    shared_fd = create("data");
    in_threads(600, 1 << 16, write_once);
}

// Leaves little more than the calls themselves need.
static void *work_on_a_full_stack(void *unused) {
    volatile char taken[7 << 10];
    taken[0] = 0;
    int fd = create("first");
    for (int count = 0; count < 200000; count++) put(fd, 1);
    MUST(close(fd) == 0 && rename("first", "data") == 0 && taken[0] == 0);
    return unused;
}

static void small_stack(void) { in_threads(1, 16 << 10, work_on_a_full_stack); }

static void every_100_microseconds(void (*handler)(int)) {
    struct itimerval timer = {{0, 100}, {0, 100}};
    MUST(sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL) == 0);
    MUST(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

static void stop_timer(void) { signal(SIGALRM, SIG_IGN); }

static void write_in_handler(int signal) {
    put(shared_fd, signal / SIGALRM);
    writes++;
}

static void handlers(void) {
    struct stat tasks;
    int fd = create("data");
    shared_fd = create("handled");
    every_100_microseconds(write_in_handler);
    for (int count = 0; count < 300000; count++) {
        errno = EDOM;
        put(fd, 2);
        MUST(errno == EDOM);
    }
    stop_timer();
    MUST(stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3);
    printf("%ld", writes);
}

static sigjmp_buf landing;

static void jump(int signal) { siglongjmp(landing, signal); }

static void jumps(void) {
    static volatile int jumps_made;
    shared_fd = create("data");
    if (sigsetjmp(landing, 1) == 0) every_100_microseconds(jump);
    while (++jumps_made < 2000)
        for (;;) put(shared_fd, 1);
    stop_timer();
    int after = create("after");
    for (int count = 0; count < 1000; count++) put(after, 1);
    put(shared_fd, 7);
    printf("%d", jumps_made);
}

static pid_t children_that_wrote[300];

static void fork_in_handler(int signal) {
    if (writes >= 300) return;
    off_t before = lseek(shared_fd, 0, SEEK_CUR);
    pid_t child = fork();
    writes = child == 0 ? 1000 : writes + signal / SIGALRM;
    if (child == 0) return;
    await(child);
    if (lseek(shared_fd, 0, SEEK_CUR) > before) children_that_wrote[writes - 1] = child;
    // A signal that came meanwhile would interrupt the same instruction again.
    stop_timer();
    every_100_microseconds(fork_in_handler);
}

static void forks_in_handlers(void) {
    shared_fd = create("data");
    every_100_microseconds(fork_in_handler);
    // Each child finishes the call that the signal interrupted.
    long own = 0;
    for (; writes < 300; own++) put(shared_fd, 1);
    if (writes != 300) return;
    stop_timer();
    printf("%ld", own);
    for (int index = 0; index < 300; index++)
        if (children_that_wrote[index]) printf(" %d", children_that_wrote[index]);
}

static void clean_up(void *fd) { put((long)fd, 11); }

static void *block_in_read(void *stream) {
    pthread_cleanup_push(clean_up, (void *)(long)shared_fd);
    put(shared_fd, 1);
    pthread_barrier_wait(&barrier);
    MUST((writes++ % 2 ? fread(data, 1, 1, stream) : (size_t)read(fileno(stream), data, 1)) == 2);
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancels(void) {
    int ends[2];
    shared_fd = create("data");
    MUST(pipe(ends) == 0 && pthread_barrier_init(&barrier, NULL, 2) == 0);
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        void *result;
        MUST(pthread_create(&thread, NULL, block_in_read, fdopen(ends[0], "r")) == 0);
        pthread_barrier_wait(&barrier);
        usleep(50000);
        MUST(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
    put(shared_fd, 100);
}

static void *fork_or_write(void *index) {
    for (int round = 0; round < 40; round++) {
        for (int count = 0; index && count < 1000; count++) put(shared_fd, 1);
        pid_t child = index ? 1 : fork();
        if (child == 0) put(shared_fd, 1), _exit(0);
        if (!index) await(child);
    }
    return NULL;
}

static void forks_among_threads(void) {
    shared_fd = create("data");
    in_threads(4, 1 << 20, fork_or_write);
}

static char *const ECHO[] = {"echo", "child", NULL};

static void children(int by_vfork) {
    closefrom(3);
    int fd = create("data"), output = create("output");
    pid_t child;
    put(fd, 1);
    if (by_vfork) {
        if ((child = vfork()) == 0) {
            dup2(output, 1), dup2(fd, output), close(fd);
            execlp("no-such-program", "it", NULL);
            execvp(*ECHO, ECHO);
            _exit(1);
        }
    } else {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, output, 1);
        posix_spawn_file_actions_addclose(&actions, fd);
        MUST(posix_spawnp(&child, *ECHO, &actions, NULL, ECHO, environ) == 0);
    }
    await(child);
    put(fd, 10);
    put(output, 100);
}

static void vforks(void) { children(1); }
static void spawns(void) { children(0); }

static void hundred_writes(void) {
    int fd = create("data");
    for (int count = 0; count < 100; count++) put(fd, 1);
}

static void exits_at_once(void) { hundred_writes(), _exit(3); }
static void aborts(void) { hundred_writes(), setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), abort(); }
static void terminated(void) { hundred_writes(), raise(SIGTERM); }
static void killed(void) { hundred_writes(), raise(SIGKILL); }

static void execs(void) {
    hundred_writes();
    execle("/bin/sh", "sh", "-c", "exit $(($1 + $5 + $N))", "", "1", "", "", "", "2", NULL, (char *[]){"N=4", NULL});
}

static void fails_to_exec(void) {
    int script = open("no-program", O_WRONLY | O_CREAT, 0755), fd = create("data");
    put(fd, 1);
    MUST(close(script) == 0 && execl("./no-program", "it", NULL) == -1 && errno == ENOEXEC);
    put(fd, 10);
}

#define SHOW(call) (errno = 0, printf("%s: %ld", #call, (long)(call)), printf(" %d\n", errno))

static void pass_as_pointer(long address) {
    // Volatile, or the compiler would refuse them.
    void *volatile bad = (void *)address, *volatile null = NULL;
    volatile size_t huge = -1;
    volatile int negative = -1;
    int fd = open("data", O_RDWR | O_CREAT, 0644);
    struct stat status;
    MUST(lseek(fd, 0, SEEK_END) >= 0);
    put(fd, 10);
    SHOW(write(fd, bad, 5)), SHOW(pread(fd, bad, 5, 0)), SHOW(write(fd, data, huge)), SHOW(pwrite(fd, data, 1, -5));
    SHOW(write(-1, data, 1)), SHOW(read(1 << 30, data, 1)), SHOW(close(-7)), SHOW(close(900)), SHOW(dup(900));
    SHOW(dup2(fd, -1)), SHOW(lseek(fd, -5, SEEK_SET)), SHOW(fsync(900)), SHOW(ftruncate(fd, -1));
    SHOW(writev(fd, bad, 2)), SHOW(writev(900, bad, 2)), SHOW(readv(fd, bad, negative)), SHOW(pipe(bad));
    SHOW(open(bad, O_RDONLY)), SHOW(open(null, O_RDONLY)), SHOW(open(bad, O_TMPFILE)), SHOW(openat(900, "x", 0));
    SHOW(stat(bad, &status)), SHOW(stat("data", bad)), SHOW(fstatat(fd, bad, &status, -1)), SHOW(unlink(bad));
    SHOW(rename(bad, "x")), SHOW(rename("missing/x", bad)), SHOW(truncate(bad, -1)), SHOW(fopen("data", "?"));
    SHOW(renameat(AT_FDCWD, "missing/x", AT_FDCWD, bad)), SHOW(renameat2(AT_FDCWD, "missing/x", AT_FDCWD, bad, 0));
    SHOW(copy_file_range(fd, bad, fd, bad, 1, 0)), SHOW(splice(fd, bad, fd, bad, 0, 0)), SHOW(fwrite(data, 0, 1, bad));
    SHOW(execve(bad, ECHO, environ)), SHOW(execve("/bin/echo", bad, environ)), SHOW(execve("/bin/echo", ECHO, bad));
    SHOW(execve("/bin/echo", (char *[]){bad, NULL}, environ)), SHOW(execvp("", ECHO)), SHOW(fexecve(900, ECHO, environ));
    put(fd, 10);
}

// One that no process can map, and one that this process merely has not.
static void bad_arguments(void) { pass_as_pointer(8), pass_as_pointer(0x10000); }

// The tracer holds no descriptor, and may find none to borrow.
static void no_free_descriptor(void) {
    struct rlimit before, none = {0, 0};
    int fd = create("data");
    MUST(fd == 3 && getrlimit(RLIMIT_NOFILE, &before) == 0);
    none.rlim_max = before.rlim_max;
    MUST(setrlimit(RLIMIT_NOFILE, &none) == 0);
    for (int count = 0; count < 300000; count++) put(fd, 1);
    MUST(setrlimit(RLIMIT_NOFILE, &before) == 0);
    put(fd, 1);
}

static void high_descriptor(void) {
    struct rlimit limit;
    MUST(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max < 40000 ? limit.rlim_max : 40000;
    MUST(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    int fd = dup2(create("data"), limit.rlim_cur - 1);
    put(fd, 5), put(fd, 6);
}

int main(int argc, char **argv) {
    CASE(threads);
    CASE(short_lived_threads);
    CASE(too_many_threads);
    CASE(small_stack);
    CASE(handlers);
    CASE(jumps);
    CASE(forks_in_handlers);
    CASE(cancels);
    CASE(forks_among_threads);
    CASE(vforks);
    CASE(spawns);
    CASE(exits_at_once);
    CASE(aborts);
    CASE(terminated);
    CASE(killed);
    CASE(execs);
    CASE(fails_to_exec);
    CASE(bad_arguments);
    CASE(no_free_descriptor);
    CASE(high_descriptor);
    return 2;
}
