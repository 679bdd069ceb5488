// A DMTCP plugin that fills 64 MiB and keeps them out of every image. Like most, it does not pass the question on.
#include <string.h>
#include <sys/mman.h>

enum { BYTES = 64 << 20, PAGE = 4096 };
static char *skipped;

__attribute__((constructor)) static void fill(void) {
    // The pages on either side keep the kernel from merging it with a neighbour.
    skipped = (char *)mmap(NULL, BYTES + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    mprotect(skipped, BYTES, PROT_READ | PROT_WRITE);
    memset(skipped, 1, BYTES);
}

int dmtcp_skip_memory_region_ckpting(char **area) { return *area == skipped; }
