// Usage: async_requests WAY SEED
//
// Makes seeded asynchronous reads and writes on the files "f0" to "f3", and prints what the kernel answered: a line for
// each file, with its reads, their bytes, its writes, their bytes, and its failures. WAY has "uring" or
// "aio", and any of the words that `has` is asked for.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <libaio.h>
#include <liburing.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MUST(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), exit(1)))

enum { FILES = 4, DEPTH = 16, ROUNDS = 300, MOST_BYTES = 9000, READ_ONLY = 3 };

static const char *way;
static int fds[FILES];
static long totals[FILES][5];
static char buffer[MOST_BYTES];

struct request {
    int file, writes;
    size_t size;
    off_t offset;
    struct iovec halves[2];
};

static int has(const char *word) { return strstr(way, word) != NULL; }

// Some reads pass the end of their file, and every write to the last file fails.
static struct request draw(void) {
    struct request drawn = {
        .file = rand() % FILES, .writes = rand() % 2, .size = has("alike") ? 4096 : 1 + rand() % MOST_BYTES};
    drawn.offset = rand() % (drawn.writes ? 50000 : 70000);
    drawn.halves[0] = (struct iovec){buffer, drawn.size / 2};
    drawn.halves[1] = (struct iovec){buffer, drawn.size - drawn.size / 2};
    return drawn;
}

static void count(const struct request *request, long result) {
    long *total = totals[request->file];
    if (result < 0) total[4]++;
    if (result >= 0) total[2 * request->writes]++, total[2 * request->writes + 1] += result;
}

// What the kernel must answer. No write makes a file longer.
static long expected(const struct request *request) {
    long left = request->offset < 60000 ? 60000 - request->offset : 0;
    if (request->writes) return request->file == READ_ONLY ? -EBADF : (long)request->size;
    return left < (long)request->size ? left : (long)request->size;
}

static struct io_uring ring;
static struct request requests[ROUNDS][DEPTH];

static void take_completions(int wanted) {
    for (struct io_uring_cqe *done; wanted > 0; wanted--) {
        MUST(io_uring_wait_cqe(&ring, &done) == 0);
        if (done->user_data > 1) count((struct request *)done->user_data, done->res);
        io_uring_cqe_seen(&ring, done);
    }
}

static void *take_all(void *unused) {
    take_completions(ROUNDS * (DEPTH + 1));
    return unused;
}

static void by_io_uring(void) {
    struct io_uring_params setup = {.flags = IORING_SETUP_CQSIZE, .cq_entries = has("threads") ? 8192 : 64};
    setup.flags |= has("sqpoll") ? IORING_SETUP_SQPOLL : has("wide") ? IORING_SETUP_SQE128 | IORING_SETUP_CQE32 : 0;
    // A wrapper may move the structure.
    struct io_uring made;
    MUST(io_uring_queue_init_params(2 * DEPTH, &made, &setup) == 0);
    ring = made;
    if (has("registered")) {
        MUST(io_uring_register_files(&ring, (int[]){fds[3], fds[1], -1, fds[0]}, FILES) == 0);
        MUST(io_uring_register_files_update(&ring, 0, (int[]){fds[0], IORING_REGISTER_FILES_SKIP, fds[2], fds[3]},
                                            FILES) == FILES);
        for (int file = 0; file < FILES; file++) MUST(close(fds[file]) == 0), fds[file] = file;
    }
    pthread_t taker = 0;
    if (has("threads")) MUST(pthread_create(&taker, NULL, take_all, NULL) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        for (struct request *it = requests[round]; it < requests[round] + DEPTH; it++) {
            struct io_uring_sqe *entry;
            while (!(entry = io_uring_get_sqe(&ring))) sched_yield();
            *it = draw();
            if (rand() % 2)
                io_uring_prep_rw(it->writes ? IORING_OP_WRITE : IORING_OP_READ, entry, fds[it->file], buffer, it->size,
                                 it->offset);
            else
                io_uring_prep_rw(it->writes ? IORING_OP_WRITEV : IORING_OP_READV, entry, fds[it->file], it->halves, 2,
                                 it->offset);
            entry->flags = has("registered") ? IOSQE_FIXED_FILE : 0;
            io_uring_sqe_set_data(entry, has("untagged") ? NULL : it);
            if (has("untagged")) count(it, expected(it));
        }
        struct io_uring_sqe *idle;
        while (!(idle = io_uring_get_sqe(&ring))) sched_yield();
        io_uring_prep_nop(idle);
        idle->user_data = 0;
        MUST(io_uring_submit(&ring) >= 0);
        if (!taker) take_completions(DEPTH + 1);
    }
    if (taker) MUST(pthread_join(taker, NULL) == 0);
    if (!has("unclosed")) io_uring_queue_exit(&ring);
}

// The kernel's ring, which a program may read without a call.
struct aio_ring {
    unsigned id, count, head, tail, more[4];
    struct io_event events[];
};

static int take_from_ring(struct aio_ring *own, struct io_event *events) {
    int taken = 0;
    for (; own->head != __atomic_load_n(&own->tail, __ATOMIC_ACQUIRE); own->head = (own->head + 1) % own->count)
        events[taken++] = own->events[own->head];
    return taken;
}

static void by_kernel_aio(void) {
    io_context_t context = NULL;
    MUST((has("syscall") ? syscall(SYS_io_setup, DEPTH, &context) : io_setup(DEPTH, &context)) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        struct iocb blocks[DEPTH], *list[DEPTH];
        for (int index = 0; index < DEPTH; index++) {
            struct request *it = &requests[round][index];
            *it = draw();
            if (rand() % 2)
                (it->writes ? io_prep_pwrite : io_prep_pread)(&blocks[index], fds[it->file], buffer, it->size,
                                                              it->offset);
            else
                (it->writes ? io_prep_pwritev : io_prep_preadv)(&blocks[index], fds[it->file], it->halves, 2,
                                                                it->offset);
            blocks[index].data = it, list[index] = &blocks[index];
        }
        int under_way = 0;
        for (int next = 0; next < DEPTH;) {
            long taken = has("syscall") ? syscall(SYS_io_submit, context, DEPTH - next, list + next)
                                        : io_submit(context, DEPTH - next, list + next);
            if (taken < 0) count(&requests[round][next++], taken);
            if (taken > 0) next += taken, under_way += taken;
        }
        while (under_way > 0) {
            struct io_event events[DEPTH];
            int taken = has("ring") ? take_from_ring((struct aio_ring *)context, events)
                                    : io_getevents(context, 1, DEPTH, events, NULL);
            for (int index = 0; index < taken; index++, under_way--) count(events[index].data, events[index].res);
        }
    }
    // The tracer must leave each refusal as it is.
    struct iocb *bad[] = {NULL, (struct iocb *)8};
    printf("refused %d %d %d %d %d\n", io_submit(context, 1, NULL), io_submit(context, 1, bad),
           io_submit(context, 1, bad + 1), io_submit(context, -1, bad), io_submit((io_context_t)4096, 1, bad));
    if (!has("unclosed")) MUST(io_destroy(context) == 0);
}

int main(int argc, char **argv) {
    MUST(argc == 3);
    way = argv[1];
    srand(atoi(argv[2]));
    for (int file = 0; file < FILES; file++) {
        char name[] = {'f', '0' + file, 0};
        MUST(close(creat(name, 0600)) == 0 && truncate(name, 60000) == 0);
        MUST((fds[file] = open(name, file == READ_ONLY ? O_RDONLY : O_RDWR)) >= 0);
    }
    has("uring") ? by_io_uring() : by_kernel_aio();
    for (long (*total)[5] = totals; total < totals + FILES; total++)
        printf("f%d %ld %ld %ld %ld %ld\n", (int)(total - totals), (*total)[0], (*total)[1], (*total)[2], (*total)[3],
               (*total)[4]);
}
