// Usage: player --play LIST
//
// Makes the calls of a list, and logs all that it can observe after each. A line is WAY RESULT FUNCTION ARGUMENT...;
// WAY is "here", or the function that makes a child for the call. With any other arguments it logs how it was started.
#include "log.h"

#include "arguments.h"
#include "compounds.h"
#include "state.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

enum { MOST_WORDS = 16 };

struct call {
    char *way, *result, *name, *words[MOST_WORDS];
    long (*function)(long, ...), arguments[MOST_WORDS];
    int count;
};

static int is(const char *word, const char *expected) { return strcmp(word, expected) == 0; }

// A name such as "SYS_write=1" is a call through syscall().
static int prepare(struct call *call, va_list *items) {
    int is_raw = strncmp(call->name, "SYS_", 4) == 0;
    call->function = (long (*)(long, ...))dlsym(RTLD_DEFAULT, is_raw ? "syscall" : call->name);
    if (is_raw) call->arguments[0] = atol(strchr(call->name, '=') + 1);
    for (int index = 0; index < call->count; index++) {
        char *word = call->words[index];
        long value = call->arguments[index + is_raw] = is(word, "items") ? (long)*items : argument(word);
        if (strncmp(word, "stream", 6) == 0 && !value) return 0;
        // A sparse file can be one line that no memory holds.
        struct stat status = {0};
        if ((is(word, "stdin") || strncmp(word, "stream", 6) == 0) && is(call->words[0], "line"))
            if (RAW(fstat, ((FILE *)value)->_fileno, (long)&status) == 0 && status.st_size > 1 << 20) return 0;
    }
    return call->function != NULL;
}

static void follow_streams(const struct call *call, long result) {
    int reopens = strncmp(call->name, "freopen", 7) == 0;
    if (is(call->name, "fclose") || is(call->name, "pclose") || (reopens && !result))
        for (int slot = 0; slot < SLOTS; slot++)
            if ((long)streams[slot] == call->arguments[call->count - 1]) streams[slot] = NULL;
    static int opened;
    if (is(call->result, "stream") && result && !reopens) streams[opened++ % SLOTS] = (FILE *)result;
}

static void note_stream(const char *name, FILE *stream) {
    if (!stream) return;
    note("  %s: descriptor %d, flags %x, unread %ld, unwritten %ld\n", name, stream->_fileno, stream->_flags,
         stream->_IO_read_end - stream->_IO_read_ptr, stream->_IO_write_ptr - stream->_IO_write_base);
}

static void note_memory(void) {
    // Of a status, only some fields are the same in every run. Those of statx are within the first 48 bytes.
    const struct stat *status = (struct stat *)status_page;
    const struct statx *extended = (struct statx *)status_page;
    int is_extended = extended->stx_blksize == PAGE;
    note("  memory: %x %x, status %o %ld\n", digest(buffer, BUFFER_BYTES), digest(small, PAGE),
         is_extended ? extended->stx_mode : status->st_mode, is_extended ? (long)extended->stx_size : status->st_size);
    memset(status_page, 0, PAGE);
    note_stream("stdin", stdin), note_stream("stdout", stdout);
    for (int slot = 0; slot < SLOTS; slot++) note_stream("stream", streams[slot]);
}

static void await_children(void) {
    for (int status = 0; RAW(wait4, -1, (long)&status, __WALL, 0) > 0;) note("  child: status %x\n", status);
}

static void perform(struct call *call) {
    const long *a = call->arguments;
    errno = EDOM;
    long result = call->function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], 1.5, 2.5);
    int error = errno;
    await_children();
    follow_streams(call, result);
    if (is(call->result, "int")) result = (int)result;
    if (is(call->result, "void")) result = 0;
    if ((is(call->result, "pointer") || is(call->result, "stream")) && result != 0 && result != -1) result = 1;
    // Its name is random.
    if (template[0]) RAW(unlink, (long)template), template[0] = 0;
    note("  result %ld, errno %d\n", result, error);
    if (call->count && is(call->words[0], "line") && result > 0) note("  line: %x\n", digest(line, result));
    note_memory();
    note_state();
}

static int perform_and_exit(void *call) {
    perform(call);
    _exit(0);
}

static void perform_in_child(struct call *call) {
    static char stack[1 << 18] __attribute__((aligned(16)));
    pid_t (*make_child)() = (pid_t(*)())dlsym(RTLD_DEFAULT, is(call->way, "SYS_fork") ? "syscall" : call->way);
    if (!make_child) {
        note("  skipped\n");
    } else if (strstr(call->way, "clone")) {
        make_child(perform_and_exit, stack + sizeof stack, SIGCHLD, call);
    } else if (is(call->way, "vfork")) {
        if (vfork() == 0) perform_and_exit(call);
    } else if (make_child((long)SYS_fork) == 0) {
        perform_and_exit(call);
    }
    await_children();
    note_state();
}

// The further arguments are for the functions that take a va_list.
static void play(char *text, ...) {
    struct call call = {0};
    char *rest = NULL;
    va_list items;
    va_start(items, text);
    note("%s\n", text);
    call.way = strtok_r(text, " ", &rest), call.result = strtok_r(NULL, " ", &rest);
    call.name = strtok_r(NULL, " ", &rest);
    while ((call.words[call.count] = strtok_r(NULL, " ", &rest))) call.count++;
    if (!prepare(&call, &items))
        note("  skipped\n");
    else if (is(call.way, "here"))
        perform(&call);
    else
        perform_in_child(&call);
    va_end(items);
}

static int note_start(char **argv, int error) {
    char name[16] = "";
    RAW(prctl, PR_GET_NAME, (long)name);
    note("  started as %s from %.200s, errno %d\n", name, (char *)getauxval(AT_EXECFN), error);
    note_strings("arguments", argv);
    note_state();
    return 5;
}

int main(int argc, char **argv) {
    static char list[1 << 16];
    int error = errno;
    open_log();
    if (argc != 3 || !is(argv[1], "--play")) return note_start(argv, error);
    long fd = RAW(open, (long)argv[2], O_RDONLY);
    MUST(RAW(read, fd, (long)list, sizeof list - 1) >= 0 && RAW(close, fd) == 0);
    prepare_memory();
    MUST(open("a", O_RDWR) == 3 && open("b", O_RDWR | O_APPEND) == 4 && open("dir", O_RDONLY) == 5);
    MUST(pipe((int[2]){0}) == 0 && write(7, buffer, 100) == 100 && (streams[SLOTS - 1] = fopen("dir/c", "r+")));
    note_start(argv, error);
    char *rest = NULL;
    for (char *text = strtok_r(list, "\n", &rest); text; text = strtok_r(NULL, "\n", &rest))
        play(text, 7, "text", 1, 2, 3, 4, 5, 1.5, 2.5);
    note("end\n");
}
