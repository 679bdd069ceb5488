// Streams in unusual states. Build it with -O0 -fno-builtin, so that each call is made as it is written.
#include "cases.h"

static const char *volatile empty = "";

static FILE *for_writing(void) { return fdopen(create("data"), "w"); }

static void flushes_after_an_error(void) {
    FILE *stream = for_writing();
    MUST(fgetc(stream) == EOF && ferror(stream));
    for (int count = 0; count < 100; count++) MUST(fflush(stream) == 0);
}

// The first call fails, and the last.
static void empty_writes_after_an_error(void) {
    FILE *stream = for_writing();
    MUST(fread(data, 1, 1, stream) == 0 && ferror(stream));
    for (int count = 0; count < 100; count++) MUST(fputs(empty, stream) >= 0 && fprintf(stream, "%s", empty) == 0);
    MUST(fread(data, 1, 1, stream) == 0 && errno == EBADF);
}

// The first call fails, and the last.
static void reads_at_the_end_after_an_error(void) {
    char *line = NULL;
    size_t room = 0;
    put(create("data"), 10);
    FILE *stream = fdopen(open("data", O_RDONLY), "r");
    MUST(fwrite(data, 1, 1, stream) == 0 && ferror(stream) && fseek(stream, 0, SEEK_SET) == 0);
    MUST(fread(data, 1, 10, stream) == 10);
    for (int count = 0; count < 100; count++) MUST(fread(data, 1, 1, stream) == 0 && feof(stream));
    for (int count = 0; count < 100; count++) MUST(!fgets(data, 9, stream) && getline(&line, &room, stream) == -1);
    MUST(fputs("x", stream) == EOF && errno == EBADF);
}

static void flushes_that_fail(void) {
    FILE *stream = fopen("/dev/full", "w");
    for (int count = 0; count < 3; count++) MUST(fputs("x", stream) >= 0 && fflush(stream) == EOF && errno == ENOSPC);
}

// With "m", glibc maps the file and never reads it.
static void mapped(void) {
    put(create("data"), 5000);
    FILE *stream = fopen("data", "rm");
    MUST(fread(data, 1, 9000, stream) == 5000 && fclose(stream) == 0);
}

static void mapped_by_descriptor(void) {
    put(create("data"), 5000);
    MUST(fread(data, 1, 9000, fdopen(open("data", O_RDONLY), "rm")) == 5000);
}

// Only the letters before a comma are flags, and a stream that writes is never mapped.
static void not_mapped(void) {
    put(create("data"), 5000);
    MUST(fread(data, 1, 9000, fopen("data", "r+m")) == 5000 && fopen("data", "r,ccs=ibm850"));
}

int main(int argc, char **argv) {
    CASE(flushes_after_an_error);
    CASE(empty_writes_after_an_error);
    CASE(reads_at_the_end_after_an_error);
    CASE(flushes_that_fail);
    CASE(mapped);
    CASE(mapped_by_descriptor);
    CASE(not_mapped);
    return 2;
}
