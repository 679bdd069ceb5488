// A job that holds a mix of files, descriptors and mappings: `holdings STEERING KIND...`.
//
// It works on each in three phases, and its result is a digest of all that it saw. Item N keeps its file in the folder
// `dN`. Files in STEERING let it go on: `step-N` starts a phase, and it answers with `done-N` and at last `result`.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PIECE = 1000, PHASES = 3, LENGTH = PIECE * PHASES, MOST_ITEMS = 32 };

struct item {
    const char *kind;
    char folder[16], path[32];
    int fd, other;
    char *memory;
    pid_t child;
};

static const char *steering;
static uint64_t digest = 1;
static char piece[PIECE];

#define IS(name) (strcmp(item->kind, name) == 0)

static long see(long value) {
    digest = digest * 1000003 + (uint64_t)value;
    return value;
}

static void see_bytes(const char *bytes, long count) {
    for (long place = 0; place < count; place++) see(bytes[place]);
}

static void see_read(int fd, long count) {
    char bytes[PIECE];
    see_bytes(bytes, see(read(fd, bytes, count)));
}

static void see_file(int fd) {
    char bytes[4 * LENGTH];
    see_bytes(bytes, see(pread(fd, bytes, sizeof bytes, 0)));
}

static const char *steering_file(const char *name, int phase) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s-%d", steering, name, phase);
    return path;
}

static void await(int phase) {
    while (access(steering_file("step", phase), F_OK) != 0) usleep(5000);
}

static void make(const char *path, int length) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    for (int place = 0; place < length; place += PIECE) {
        memset(piece, 'k' + place / PIECE, PIECE);
        see(write(fd, piece, PIECE));
    }
    close(fd);
}

static int make_and_open(const struct item *item, int length, int flags) {
    make(item->path, length);
    return open(item->path, flags);
}

static void map(struct item *item, int protection, int flags) {
    int fd = make_and_open(item, LENGTH, O_RDWR);
    item->memory = mmap(NULL, LENGTH, protection, flags, fd, 0);
    close(fd);
}

// A second process, which does its part in the last phase.
static void start_child(struct item *item) {
    if ((item->child = fork()) != 0) return;
    int fd = IS("fifo") ? open(item->path, O_WRONLY) : -1;
    await(PHASES);
    if (IS("fifo")) see(write(fd, "last", 4));
    if (IS("shared-memory")) item->memory[0] = 1;
    _exit(0);
}

static void take(struct item *item) {
    int pair[2] = {-1, -1};
    mkdir(item->folder, 0755);
    if (IS("input")) item->fd = make_and_open(item, LENGTH, O_RDONLY);
    if (IS("log")) item->fd = make_and_open(item, 0, O_WRONLY | O_APPEND);
    if (IS("output") || IS("header") || IS("unused-output")) item->fd = make_and_open(item, 0, O_WRONLY);
    if (IS("journal") || IS("container") || IS("deleted")) item->fd = make_and_open(item, 0, O_RDWR);
    if (IS("update")) item->fd = make_and_open(item, LENGTH, O_RDWR);
    if (IS("deleted-output") || IS("renamed-over")) item->fd = make_and_open(item, 0, O_WRONLY);
    if (IS("deleted-input")) item->fd = make_and_open(item, LENGTH, O_RDONLY);
    if (IS("tailed")) item->fd = make_and_open(item, 0, O_WRONLY), item->other = open(item->path, O_RDONLY);
    if (IS("twice")) item->fd = make_and_open(item, 0, O_WRONLY), item->other = dup(item->fd);
    if (IS("tmpfile")) item->fd = fileno(tmpfile());
    if (IS("nameless")) item->fd = open(item->folder, O_TMPFILE | O_RDWR, 0600);
    if (IS("memfd")) item->fd = syscall(SYS_memfd_create, "cache", 0);
    if (IS("timerfd")) item->fd = timerfd_create(CLOCK_MONOTONIC, 0);
    if (IS("eventfd")) item->fd = eventfd(0, EFD_NONBLOCK);
    if (IS("epoll")) item->fd = epoll_create1(0);
    if (IS("device")) item->fd = open("/dev/zero", O_RDONLY);
    if (IS("pipe")) see(pipe(pair)), item->fd = pair[1], item->other = pair[0];
    if (IS("sockets")) socketpair(AF_UNIX, SOCK_STREAM, 0, pair), item->fd = pair[1], item->other = pair[0];
    if (IS("folder")) item->fd = open(item->folder, O_RDONLY | O_DIRECTORY);
    if (IS("mapped")) map(item, PROT_READ, MAP_PRIVATE);
    if (IS("shared") || IS("deleted-shared")) map(item, PROT_READ | PROT_WRITE, MAP_SHARED);
    if (IS("shared-memory")) item->memory = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (IS("closed-input") || IS("closed-counter") || IS("closed-later")) make(item->path, LENGTH);
    if (IS("fifo")) mkfifo(item->path, 0600);
    if (IS("fifo") || IS("shared-memory") || IS("child")) start_child(item);
    if (IS("fifo")) item->fd = open(item->path, O_RDONLY);
    if (strncmp(item->kind, "deleted", 7) == 0) unlink(item->path);
    if (IS("renamed-over")) make("new", LENGTH), rename("new", item->path);
}

static void use_closed(const struct item *item, int flags, int reads, int writes) {
    int fd = open(item->path, flags, 0644);
    if (reads) see_file(fd);
    if (writes) see(write(fd, piece, PIECE));
    close(fd);
}

static void work(struct item *item, int phase) {
    int is_last = phase == PHASES;
    struct itimerspec timer;
    struct epoll_event event;
    struct stat status;
    memset(piece, 'a' + phase, PIECE);
    if (IS("update") || IS("container")) see_file(item->fd);
    int is_scratch = IS("journal") || IS("deleted") || IS("tmpfile") || IS("nameless") || IS("memfd");
    int is_output = IS("log") || IS("output") || IS("header") || IS("deleted-output") || IS("renamed-over");
    if (is_scratch || is_output || IS("container") || IS("tailed") || IS("twice") || IS("pipe") || IS("sockets"))
        see(write(item->fd, piece, PIECE));
    if (IS("update") || IS("container") || IS("header")) see(pwrite(item->fd, piece, 8, 0));
    if (is_scratch && is_last) see_file(item->fd);
    if (IS("twice")) see(write(item->other, piece, 10));
    if (IS("input") || IS("deleted-input") || IS("device")) see_read(item->fd, PIECE);
    if (IS("tailed") || IS("pipe") || IS("sockets")) see_read(item->other, PIECE / 2);
    if (IS("timerfd")) see(timerfd_gettime(item->fd, &timer));
    if (IS("eventfd")) is_last ? see_read(item->fd, 8) : (void)see(eventfd_write(item->fd, phase));
    if (IS("epoll")) see(epoll_wait(item->fd, &event, 1, 0));
    if (IS("folder")) see(fstat(item->fd, &status)), see(S_ISDIR(status.st_mode));
    if (item->child && is_last) {
        // The second read is of the pipe's end.
        if (IS("fifo")) see_read(item->fd, PIECE), see_read(item->fd, PIECE);
        while (waitpid(item->child, NULL, 0) < 0 && errno == EINTR) continue;
    }
    if (item->memory) see_bytes(item->memory, LENGTH);
    if (IS("shared") || IS("deleted-shared")) item->memory[phase]++;
    for (int time = 0; time < 3 && IS("closed-input"); time++) use_closed(item, O_RDONLY, 1, 0);
    if (IS("closed-counter")) use_closed(item, O_RDWR, 1, 1);
    if (IS("closed-later") && phase > 1) use_closed(item, O_RDONLY, 1, 0);
    if (IS("closed-log")) use_closed(item, O_WRONLY | O_CREAT | O_APPEND, 0, 1);
    if (IS("closed-output")) use_closed(item, O_WRONLY | O_CREAT | O_TRUNC, 0, 1);
}

int main(int count, char **arguments) {
    struct item items[MOST_ITEMS] = {0};
    int taken = 0;
    steering = arguments[1];
    for (int place = 2; place < count && taken < MOST_ITEMS; place++) {
        if (strcmp(arguments[place], "chdir") == 0) {
            mkdir("below", 0755);
            see(chdir("below"));
            continue;
        }
        struct item *item = &items[taken];
        item->kind = arguments[place];
        snprintf(item->folder, sizeof item->folder, "d%d", taken);
        snprintf(item->path, sizeof item->path, "d%d/file", taken++);
        take(item);
    }
    for (int phase = 1; phase <= PHASES; phase++) {
        await(phase);
        for (int place = 0; place < taken; place++) work(&items[place], phase);
        mkdir(steering_file("done", phase), 0755);
    }
    char result[32];
    snprintf(result, sizeof result, "%llx", (unsigned long long)digest);
    return symlink(result, steering_file("result", PHASES)) != 0;
}
