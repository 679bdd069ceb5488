// stdio in its many forms.
#include "cases.h"

#include <signal.h>
#include <wchar.h>

static FILE *small_items(void) {
    FILE *file = fopen("data", "w");
    for (int item = 0; item < 10000; item++) MUST(fwrite(data, 10, 1, file) == 1);
    return file;
}

static void killed(void) {
    small_items();
    raise(SIGKILL);
}

// Prints the bytes that it gave to stdio and took from it, by the functions' own results.
static void every_form(void) {
    FILE *file = fopen("data", "w+");
    char line[64], *grown = NULL;
    size_t room = 0;
    long given = 0, taken = 0;
    for (int round = 0; round < 500; round++) {
        given += fprintf(file, "%d %s %d %d %d %d %d %.1f %.1Lf", 1, "2", 3, 4, 5, 6, 7, 8.0, 9.0L);
        given += (fputc('\n', file) != EOF) + (putc('x', file) != EOF);
        given += fputs("second\n", file) == EOF ? 0 : 7;
        given += fwrite_unlocked("third;", 2, 3, file) * 2;
    }
    MUST(fflush(file) == 0);
    rewind(file);
    while (fgets(line, sizeof line, file)) {
        MUST(strcmp(line, "1 2 3 4 5 6 7 8.0 9.0\n") == 0);
        taken += strlen(line) + (getc(file) != EOF);
        taken += getline(&grown, &room, file);
        taken += fread(line, 1, 2, file);
        taken += getdelim(&grown, &room, ';', file);
    }
    int descriptor = create("direct");
    MUST(dprintf(descriptor, "%d-%.1f", 12, 0.5) == 6);
    printf("%ld %ld", given, taken);
}

// None of these calls passes a hook of the stdio layer, and no stream is closed before the exit.
static void out_of_sight(void) {
    FILE *inlined = fopen("inlined", "w+"), *wide = fopen("wide", "w");
    int number;
    for (int count = 0; count < 30000; count++) putc_unlocked(count % 5 ? '1' : ' ', inlined);
    rewind(inlined);
    while (fscanf(inlined, "%d", &number) == 1) fwprintf(wide, L"%d,", number);
    MUST(freopen("redirected", "a", stdout) && freopen("errors", "w", stderr));
    puts("left in the buffer");
    perror("through a stream of its own");
}

int main(int argc, char **argv) {
    CASE(small_items);
    CASE(killed);
    CASE(every_form);
    CASE(out_of_sight);
    return 2;
}
