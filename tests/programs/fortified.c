// Flags and lengths that are known only at run time make a fortified build call glibc's checking forms.
#include "cases.h"

int main(int argc, char **argv) {
    MUST(argc == 3);
    int flags = atoi(argv[1]);
    long size = atol(argv[2]);
    char buffer[4096];
    put(create("data"), 1 << 16);
    int fd = open("data", flags), other = openat(AT_FDCWD, "data", flags);
    MUST(read(fd, buffer, size) == size && pread(other, buffer, size, 5000) == size);
    FILE *input = fopen("data", "r"), *output = fopen("text", "w");
    MUST(fread(buffer, 1, size, input) == (size_t)size && fgets(buffer, size, input));
    MUST(fprintf(output, "%ld", size) > 0);
}
