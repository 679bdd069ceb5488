/* DMTCP saves each mapping of the library with a header of 4 KiB, so the library has as few as it can. */
PHDRS {
    code PT_LOAD FILEHDR PHDRS FLAGS(5);
    data PT_LOAD FLAGS(6);
    dynamic PT_DYNAMIC;
    tls PT_TLS;
    unwinding PT_GNU_EH_FRAME;
    stack PT_GNU_STACK FLAGS(6);
}

SECTIONS {
    . = SIZEOF_HEADERS;
    .dynsym : { *(.dynsym) } :code
    .gnu.hash : { *(.gnu.hash) }
    .gnu.version : { *(.gnu.version) }
    .gnu.version_r : { *(.gnu.version_r) }
    .dynstr : { *(.dynstr) }
    .rela.dyn : { *(.rela.dyn) }
    .rodata : { *(.rodata .rodata.*) }
    .eh_frame_hdr : { *(.eh_frame_hdr) } :code :unwinding
    .eh_frame : { KEEP(*(.eh_frame)) } :code
    .text : { *(.text .text.*) }

    . = ALIGN(CONSTANT(MAXPAGESIZE));
    .tdata : { *(.tdata .tdata.*) } :data :tls
    .tbss : { *(.tbss .tbss.*) } :data :tls
    .init_array : { KEEP(*(.init_array .init_array.*)) } :data
    .dynamic : { *(.dynamic) } :data :dynamic
    .got : { *(.got) } :data
    /* Small zeroed values lie here too, so that the tables below stay untouched in most processes. */
    .data : { *(.data .data.* .bss .bss.*) }

    /* DMTCP leaves untouched memory out. The last page is wiped at a fork, which keeps the kernel from merging the
       tables with whatever is mapped after them. */
    .bss (NOLOAD) : ALIGN(CONSTANT(MAXPAGESIZE)) {
        /* On aarch64 a stub reaches only 1 MiB. */
        *(.sbss.slots)
        *(.sbss.tables)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        *(.sbss.wiped)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
    }

    /DISCARD/ : { *(.note.gnu.build-id .comment) }
}
