// Turns the words of a call into its arguments. No path here leads out of the run's own folder, but to the player.
#include <dirent.h>
#include <limits.h>
#include <spawn.h>
#include <sys/uio.h>

enum { PAGE = 4096, BUFFER_BYTES = 20 * PAGE, SLOTS = 3, LONGEST_STRING = 32 * PAGE };

// Each is followed by a page that cannot be touched.
static char *buffer, *small, *status_page, *constants;
static FILE *streams[SLOTS];
static char template[32], *line;
static size_t line_room;
static long child_id;

// At the same address in each run: the kernel refuses a huge length only if it passes the end of the address space.
static char *fenced(size_t bytes) {
    static long next = 1L << 36;
    char *start = (char *)RAW(mmap, next, bytes + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    next += bytes + PAGE;
    RAW(mprotect, (long)start + bytes, PAGE, PROT_NONE);
    return start;
}

static void prepare_memory(void) {
    buffer = fenced(BUFFER_BYTES), small = fenced(PAGE), status_page = fenced(PAGE), constants = fenced(PAGE);
    for (int index = 0; index < BUFFER_BYTES; index++) buffer[index] = index % 61 ? 'a' + index % 23 : '\n';
    RAW(mprotect, (long)constants, PAGE, PROT_READ);
}

// A copy that ends at the last byte that can be read.
static void *at_edge(const void *bytes, size_t length) {
    size_t room = (length / PAGE + 1) * PAGE;
    return memcpy(fenced(room) + room - length, bytes, length);
}

// A copy, at an odd address, that starts on one page and goes on in the next.
static void *straddling(const void *bytes, size_t length) { return memcpy(fenced(2 * PAGE) + PAGE - 3, bytes, length); }

static char *repeated(const char *head, const char *part, size_t length, const char *tail) {
    char *text = fenced((length / PAGE + 1) * PAGE);
    for (size_t index = 0; index < length; index++) text[index] = part[index % strlen(part)];
    memcpy(text, head, strlen(head));
    memcpy(text + length - strlen(tail), tail, strlen(tail));
    return text;
}

static char **many_strings(int count) {
    char **strings = (char **)fenced((count * 32 / PAGE + 2) * PAGE), *text = (char *)(strings + count + 1);
    for (int index = 0; index < count; index++) text += 1 + sprintf(strings[index] = text, "V%d=1", index);
    return strings;
}

static void *file_actions(void) {
    static posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, 3, 1);
    posix_spawn_file_actions_addopen(&actions, 9, "b", O_RDONLY, 0);
    posix_spawn_file_actions_addchdir_np(&actions, "dir");
    return &actions;
}

static void *spawn_attributes(void) {
    static posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    return &attributes;
}

#define WORD(name, value) \
    if (strcmp(word, #name) == 0) return (long)(value)
#define ARRAY(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})
#define STRINGS(...) at_edge(ARRAY(const char *, __VA_ARGS__))
#define PIECES(...) at_edge(ARRAY(struct iovec, __VA_ARGS__))

// A number, a word of this list, or a string: after "=" as it is, with "~" for a space.
static long argument(char *word) {
    if (word[0] == '-' || (word[0] >= '0' && word[0] <= '9')) return strtol(word, NULL, 0);
    if (word[0] == '=') {
        char *text = at_edge(word + 1, strlen(word));
        for (char *space; (space = strchr(text, '~'));) *space = ' ';
        return (long)text;
    }
    WORD(null, NULL);
    WORD(low, 8);
    WORD(unmapped, 0x10000);
    WORD(fence, buffer + BUFFER_BYTES);
    WORD(kernel, -4096);
    WORD(noncanonical, 1L << 62);
    WORD(read_only, constants);

    WORD(buffer, buffer);
    WORD(buffer_straddling, buffer + PAGE - 3);
    WORD(buffer_cut, buffer + BUFFER_BYTES - 3);
    WORD(small, small);
    WORD(small_unaligned, small + 17);
    WORD(small_at_edge, small + PAGE - 8);
    WORD(small_cut, small + PAGE - 5);
    WORD(status, status_page);
    WORD(status_unaligned, status_page + 1025);
    WORD(status_cut, status_page + PAGE - 20);
    WORD(line, &line);
    WORD(line_room, &line_room);
    WORD(child_id, &child_id);
    WORD(template, strcpy(template, "temporary-XXXXXX"));
    WORD(bad_template, strcpy(template, "missing/XXXXXX"));
    WORD(how, at_edge(ARRAY(uint64_t, O_RDWR | O_CREAT, 0644, 0)));

    WORD(path_at_edge, at_edge("a", 2));
    WORD(path_straddling, straddling("dir/c", 6));
    WORD(path_unterminated, at_edge("abc", 3));
    WORD(longest_name, repeated("", "n", NAME_MAX, ""));
    WORD(too_long_name, repeated("", "n", NAME_MAX + 1, ""));
    WORD(longest_path, repeated("", "./", PATH_MAX - 1, "a"));
    WORD(too_long_path, repeated("", "./", PATH_MAX + 1, "a"));
    WORD(huge_path, repeated("", "./", 70001, "a"));
    WORD(player, PLAYER);

    WORD(pieces, PIECES({buffer, 10}, {buffer + 100, 0}, {buffer + PAGE - 3, 5000}));
    WORD(pieces_straddling, straddling(ARRAY(struct iovec, {buffer, 1}, {buffer, 2}, {buffer, 3})));
    WORD(pieces_bad, PIECES({buffer, 10}, {NULL, 5}, {buffer, 1}));
    WORD(pieces_huge, PIECES({buffer, SSIZE_MAX}, {buffer, SIZE_MAX}, {buffer, 2}));

    WORD(strings, STRINGS("A=1", "B=2", NULL));
    WORD(no_strings, STRINGS(NULL));
    WORD(odd_strings, STRINGS("", "A=1", "A=2", "=", "LD_PRELOAD", "LD_PRELOADED=1", NULL));
    WORD(strings_straddling, straddling(ARRAY(const char *, "A=1", NULL)));
    WORD(strings_unterminated, STRINGS("A=1"));
    WORD(bad_string, STRINGS("A=1", (char *)0x10000, NULL));
    WORD(unterminated_string, STRINGS(at_edge("LD_PRELOAD=x", 12), NULL));
    WORD(many_strings, many_strings(5000));
    WORD(too_long_string, STRINGS(repeated("A=", "x", LONGEST_STRING, ""), NULL));
    WORD(empty_preload, STRINGS("A=1", "LD_PRELOAD=", "B=2", NULL));
    WORD(two_preloads, STRINGS("LD_PRELOAD=libm.so.6", "A=1", "LD_PRELOAD= libdl.so.2:", NULL));
    WORD(longest_preload, STRINGS(repeated("LD_PRELOAD=", " ", LONGEST_STRING - 1, ""), NULL));
    WORD(environ, environ);
    WORD(file_actions, file_actions());
    WORD(spawn_attributes, spawn_attributes());

    WORD(stdin, stdin);
    WORD(stdout, stdout);
    WORD(folder, opendir("dir"));
    if (strncmp(word, "stream", 6) == 0) return (long)streams[word[6] - '0'];
    note("no such word: %s\n", word);
    _exit(96);
}
