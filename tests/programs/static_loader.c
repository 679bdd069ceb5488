// Usage: mtcp_restart --fd NUMBER
//
// Stands in for DMTCP's mtcp_restart on x86-64, in the ways that the restart observer depends on: it is static, makes
// raw system calls, maps its own code again at the start of a reservation, and reads the image from that copy.
//
// Its image is a list of orders, not DMTCP's format. An order is two 64-bit words, a kind and a length, and then that
// many bytes. The bytes that it loads go to the standard output. Once it has closed the image, it copies
// /proc/self/status to the standard error. It exits with 3 if the image is cut short, and with 2 on any other failure.
//
// -DHIDDEN_NUMBERS passes each call's number in a register, so that the observer cannot recognise the program.
// -DNO_RESERVATION leaves no reserved memory beside the copy, so that the probe has no room for its log.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum kind { END, READ, PREAD, SKIP, MAP, DIE };
enum { PAGE = 4096, BUFFER_BYTES = 1 << 20, RESERVED_BYTES = 32 << 20, KILL_SIGNAL = 9 };

#ifdef HIDDEN_NUMBERS
#define LOAD_NUMBER "mov %k[number], %%eax"
#define NUMBER(value) [number] "b"(value)
#else
#define LOAD_NUMBER "mov %[number], %%eax"
#define NUMBER(value) [number] "i"(value)
#endif

#define CALL6(name, a, b, c, d, e, f)                                                                \
    ({                                                                                               \
        long result_, a_ = (long)(a), b_ = (long)(b), c_ = (long)(c), d_ = (d), e_ = (e), f_ = (f);  \
        register long r10 __asm__("r10") = d_, r8 __asm__("r8") = e_, r9 __asm__("r9") = f_;         \
        __asm__ volatile(LOAD_NUMBER "; syscall"                                                     \
                         : "=&a"(result_)                                                            \
                         : NUMBER(SYS_##name), "D"(a_), "S"(b_), "d"(c_), "r"(r10), "r"(r8), "r"(r9) \
                         : "rcx", "r11", "memory", "cc");                                            \
        result_;                                                                                     \
    })
#define CALL(name, a, b, c) CALL6(name, a, b, c, 0, 0, 0)

extern char __executable_start[], etext[];
static char buffer[BUFFER_BYTES];

static void leave(int status) { CALL(exit_group, status, 0, 0); }

static long checked(long result) {
    if (result < 0) leave(2);
    return result;
}

static long whole_pages(long bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

// The kernel may cut a write to a pipe short when the process's tracer dies.
static void put(int descriptor, const char *bytes, long length) {
    while (length > 0) {
        long written = checked(CALL(write, descriptor, bytes, length));
        bytes += written, length -= written;
    }
}

// A pipe may give less than was asked for.
static void read_all(int image, char *into, long length) {
    while (length > 0) {
        long got = checked(CALL(read, image, into, length));
        if (got == 0) leave(3);
        into += got, length -= got;
    }
}

static void copy_status(int descriptor) {
    long status = checked(CALL(open, "/proc/self/status", O_RDONLY, 0));
    long length = checked(CALL(read, status, buffer, BUFFER_BYTES));
    checked(CALL(close, status, 0, 0));
    if (descriptor >= 0) put(descriptor, buffer, length);
}

static long seek(int image, long distance) { return checked(CALL(lseek, image, distance, SEEK_CUR)); }

static void obey(int image, long kind, long length) {
    if (kind == READ) {
        read_all(image, buffer, length);
        put(1, buffer, length);
    } else if (kind == PREAD) {
        long offset = seek(image, length) - length;
        put(1, buffer, checked(CALL6(pread64, image, buffer, length, offset, 0, 0)));
    } else if (kind == SKIP) {
        seek(image, length);
        // Calls on another file, which the observer must leave out.
        copy_status(-1);
    } else if (kind == MAP) {
        long offset = seek(image, length) - length, lead = offset % PAGE;
        long mapping = checked(CALL6(mmap, 0, lead + length, PROT_READ, MAP_PRIVATE, image, offset - lead));
        put(1, (const char *)(mapping + lead), length);
    } else if (kind == DIE) {
        CALL(kill, checked(CALL(getpid, 0, 0, 0)), KILL_SIGNAL, 0);
    } else {
        leave(2);
    }
}

// Runs in the copy. It reaches the other functions by relative calls, so those are the copy's too.
// A jump table would lead back to the original, so build with -fno-jump-tables.
static void load(int image) {
    for (;;) {
        long order[2] = {END, 0};
        read_all(image, (char *)order, sizeof order);
        if (order[0] == END) break;
        if (order[1] > BUFFER_BYTES) leave(2);
        obey(image, order[0], order[1]);
    }
    checked(CALL(close, image, 0, 0));
    copy_status(2);
    leave(0);
}

__attribute__((used)) static void begin(const long *stack) {
    if (stack[0] != 3) leave(2);
    int image = 0;
    for (const char *digit = (const char *)stack[3]; *digit; digit++) image = 10 * image + *digit - '0';

    long first = (long)__executable_start, code_bytes = whole_pages((long)etext - first);
#ifdef NO_RESERVATION
    long reserved_bytes = code_bytes;
#else
    long reserved_bytes = RESERVED_BYTES;
#endif
    long copy = checked(CALL6(mmap, 0, reserved_bytes, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    long program = checked(CALL(open, "/proc/self/exe", O_RDONLY, 0));
    checked(CALL6(mmap, copy, code_bytes, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, program, 0));
    checked(CALL(close, program, 0, 0));
    ((void (*)(int))(copy + (long)load - first))(image);
}

__asm__(".text; .globl _start; _start: mov %rsp, %rdi; call begin");
