// Usage: own_checkpoints LAYOUT STEPS [restart | die | SIGNAL RANK POINT [tidy] | load]
//
// An MPI program that writes its own checkpoint after each step, in one of several layouts, beside a log and a
// trajectory. After each, rank 0 adds the bytes that its files have by `stat` to "sizes". With "restart" it first reads
// the checkpoint of step STEPS; with "die" it kills itself in the middle of one more.
//
// With a signal's number, RANK raises it at that POINT, counted over all that it does from step STEPS on. With "tidy" it
// first closes its file and complains, as Python does. "load" lists the steps up to STEPS that 3 ranks could go on from.
#include <fcntl.h>
#include <glob.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE = 64 << 10, STEP_MICROSECONDS = 150000 };
// A checkpoint holds the number of its step, over and over.
static int state[4 * PIECE / sizeof(int)];
static const char *layout;
static int rank, kept = -1, in_hand = -1;
static int fatal_signal, points_left = -1;
static bool is_dying, is_tidy;

static bool is(const char *name) { return strcmp(layout, name) == 0; }

// The names of a checkpoint's files, of which `whose` may be "*".
static const char *name(int step, const char *whose, const char *field) {
    static char text[64];
    if (is("numbered")) snprintf(text, sizeof text, "restart.%d", step * 100);
    if (is("ranks") || is("skewed")) snprintf(text, sizeof text, "restart.%d.%s", step * 100, whose);
    if (is("shared")) snprintf(text, sizeof text, "restart.all");
    if (is("turns")) snprintf(text, sizeof text, "restart.%c", "ab"[step % 2]);
    if (is("renamed")) snprintf(text, sizeof text, "restart.new");
    if (is("folders") || is("moved")) snprintf(text, sizeof text, "restart_%d/%s.%s", step, field, whose);
    if (is("open") || is("truncated")) snprintf(text, sizeof text, "restart.%s", whose);
    return text;
}

static void point(void) {
    if (points_left < 0 || points_left-- > 0) return;
    if (is_tidy && fatal_signal != SIGKILL) {
        close(in_hand);
        close(kept);
        fprintf(stderr, "interrupted\n");
        if (fatal_signal == SIGTERM) _exit(1);
    }
    signal(fatal_signal, SIG_DFL);
    raise(fatal_signal);
}

static int pieces_of(int step, int whose, int field) {
    if (is("ranks") || is("skewed")) return 3 + whose;
    if (is("folders") || is("moved")) return 2 + field;
    if (is("truncated")) return 12 / step;
    return is("open") || is("shared") ? 4 : 3 + step;
}

static void fill(int file, int pieces, off_t offset) {
    for (int i = 0; i < pieces; i++) {
        point();
        if (pwrite(file, state, PIECE, offset + i * PIECE) != PIECE) abort();
        if (is_dying && i == 0) raise(SIGKILL);
    }
}

static void write_file(const char *path, int pieces) {
    in_hand = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    fill(in_hand, pieces, 0);
    point();
    close(in_hand);
    in_hand = -1;
    point();
}

static void checkpoint(int step, const char *own) {
    char folder[32], path[64];
    int pieces = pieces_of(step, rank, 0);
    for (size_t i = 0; i < sizeof state / sizeof *state; i++) state[i] = step;
    point();
    if (is("numbered") || is("turns")) {
        if (rank == 0) write_file(name(step, own, ""), pieces);
    } else if (is("ranks") || is("skewed")) {
        if (is("skewed")) usleep(rank * STEP_MICROSECONDS / 2);
        write_file(name(step, own, ""), pieces);
    } else if (is("renamed")) {
        if (rank > 0) return;
        write_file("unfinished", pieces);
        rename("restart.new", "before");
        point();
        rename("unfinished", "restart.new");
    } else if (is("folders") || is("moved")) {
        snprintf(folder, sizeof folder, "restart_%d", step);
        mkdir(is("moved") ? "draft" : folder, 0755);
        for (int field = 0; field < 2; field++) {
            snprintf(path, sizeof path, "%s/%c.%d", is("moved") ? "draft" : folder, "uv"[field], rank);
            write_file(path, pieces_of(step, rank, field));
        }
        MPI_Barrier(MPI_COMM_WORLD);
        point();
        if (rank == 0 && is("moved")) rename("draft", folder);
    } else if (is("open") || is("truncated")) {
        if (is("truncated") && ftruncate(kept, 0) != 0) abort();
        // The header comes last, once the data's length is known.
        fill(kept, pieces, 64);
        point();
        if (pwrite(kept, state, 64, 0) != 64) abort();
    } else {
        MPI_File file;
        MPI_File_open(MPI_COMM_WORLD, name(step, own, ""), MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
        point();
        MPI_File_write_at_all(file, rank * sizeof state, state, sizeof state, MPI_BYTE, MPI_STATUS_IGNORE);
        point();
        MPI_File_close(&file);
    }
    point();
}

static bool holds(const char *path, off_t offset, size_t bytes, int step) {
    int file = open(path, O_RDONLY);
    bool is_whole = true;
    for (size_t done = 0, size; is_whole && done < bytes; done += size) {
        size = bytes - done < PIECE ? bytes - done : PIECE;
        is_whole = pread(file, state, size, offset + done) == (ssize_t)size;
        for (size_t i = 0; i < size / sizeof *state; i++) is_whole &= state[i] == step;
    }
    close(file);
    return is_whole;
}

static bool loads(int step) {
    bool is_whole = true;
    for (int whose = 0; whose < 3; whose++) {
        for (int field = 0; field < 2; field++) {
            const char *path = name(step, (char[]){'0' + whose, 0}, field ? "v" : "u");
            size_t bytes = pieces_of(step, whose, field) * PIECE + (is("open") || is("truncated") ? 64 : 0);
            off_t offset = is("shared") ? whose * bytes : 0;
            is_whole &= holds(path, offset, bytes, step) || (is("renamed") && holds("before", 0, bytes, step));
        }
    }
    return is_whole;
}

static long bytes_of(const char *pattern, bool reads) {
    glob_t found;
    long bytes = 0;
    if (glob(pattern, 0, NULL, &found) != 0) return 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (stat(found.gl_pathv[i], &status) != 0) abort();
        bytes += status.st_size;
        int file = reads ? open(found.gl_pathv[i], O_RDONLY) : -1;
        while (reads && read(file, state, sizeof state) > 0) continue;
        close(file);
    }
    globfree(&found);
    return bytes;
}

int main(int count, char **words) {
    layout = words[1];
    int steps = atoi(words[2]), first = 1;
    if (count > 3 && strcmp(words[3], "load") == 0) {
        for (int step = 1; step <= steps; step++)
            if (loads(step)) printf("%d\n", step);
        return 0;
    }
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (count > 5) fatal_signal = atoi(words[3]);
    is_tidy = count > 6;
    bool dies = count > 3 && strcmp(words[3], "die") == 0;
    char own[16];
    snprintf(own, sizeof own, "%d", rank);
    if (count == 4 && !dies) {
        // A start that takes longer than a step.
        usleep(2 * STEP_MICROSECONDS);
        if (rank == 0 || strchr(name(steps, "*", ""), '*') != NULL) bytes_of(name(steps, own, "*"), true);
        first = ++steps;
    }
    if (is("open") || is("truncated")) kept = open(name(0, own, ""), O_WRONLY | O_CREAT, 0644);
    FILE *log = fopen("run.log", "a"), *sizes = fopen("sizes", "a");
    int trajectory = open("positions", O_WRONLY | O_CREAT | O_APPEND, 0644);
    for (int step = first; step <= steps + dies || fatal_signal != 0; step++) {
        if (fatal_signal != 0 && step == steps && rank == atoi(words[4])) points_left = atoi(words[5]);
        usleep(STEP_MICROSECONDS);
        MPI_Barrier(MPI_COMM_WORLD);
        is_dying = step > steps && rank == 0;
        checkpoint(step, own);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank > 0) continue;
        fprintf(sizes, "%ld\n", bytes_of(name(step, "*", "*"), false));
        fprintf(log, "step %d\n", step);
        fflush(NULL);
        if (write(trajectory, state, sizeof state) < 0) abort();
        char frame[32];
        snprintf(frame, sizeof frame, "frame_%d.dat", step);
        write_file(frame, 2);
    }
    if (rank == 0 && is("numbered")) write_file("last", 3 + steps);
    MPI_Finalize();
}
