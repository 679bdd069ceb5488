// Usage: three_bursts
//
// Writes three bursts, two seconds apart, of 100 requests of 512 bytes to each of three files: "sequential-RANK",
// "strided-RANK" (every 4,096 bytes) and "random-RANK". The rank is PMI_RANK, or 0. It does not call MPI.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BURSTS = 3, REQUESTS = 100, BYTES = 512, STRIDE = 4096 };

static int create(const char *pattern) {
    char name[64];
    snprintf(name, sizeof name, "%s-%s", pattern, getenv("PMI_RANK") ?: "0");
    return open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
}

int main(void) {
    static const char data[BYTES];
    int sequential = create("sequential"), strided = create("strided"), scattered = create("random");
    for (int request = 0; request < BURSTS * REQUESTS; request++) {
        if (request > 0 && request % REQUESTS == 0) sleep(2);
        if (write(sequential, data, BYTES) != BYTES || pwrite(strided, data, BYTES, request * STRIDE) != BYTES ||
            lseek(scattered, random() % 4096 * BYTES, SEEK_SET) < 0 || write(scattered, data, BYTES) != BYTES)
            return 1;
    }
}
