#!/usr/bin/env bash
# Makes a first corpus for each fuzz target, in fuzz/corpus.
set -euo pipefail
cd "$(dirname "$0")"
mkdir -p corpus/{blocks,ring,strace,image}
sandboxes=$(mktemp -d)
trap 'rm -rf "$sandboxes"' EXIT

# The report tests write small jobs with every kind of checkpoint and restart.
(cd .. && CKPTRACE_KEEP_SANDBOX=1 TMPDIR=$sandboxes cargo test -q --test e2e -- report:: --skip damage --skip following --skip shared_files --skip shards --skip text)
number=0
for trace in "$sandboxes"/*/work/trace; do
    ((++number))
    cat "$trace"/*.trace >"corpus/blocks/seed-$number"
done
cat <(echo) corpus/blocks/seed-1 >corpus/blocks/seed-unsealed
for fixture in ../tests/fixtures/format-*; do
    { echo; find "$fixture" -size -8k -name '*.trace' -exec cat {} +; } >"corpus/blocks/seed-${fixture##*/}"
done

# Recorded logs, less their libraries and their repeated calls.
for log in ../tests/import/fixtures/*/*.strace.gz; do
    ((++number))
    zcat "$log" | awk '!/\.so|ENOENT/ && seen[$1 $3]++ < 2' | split -C 8K - "corpus/strace/seed-$number-"
done

# A name, a write and a call under way in lane 0, of a process that has exited.
perl -e '$chunk = pack("C Q< C C a C*", 0x80, 7, 1, 1, "/", 9, 255, 7, (0) x 7, 64, 2, 2);
    print pack("a8 V V Q<3 a4 v V5 Q<", "CKPTRING", 2, 0, 1, 0, 0, "LANE", 0, 5, length $chunk, 0, 5, 0, 0x101),
        $chunk, pack("a4 V", "SELF", 0x100)' >corpus/ring/seed

# Each version's two headers, then a library, a heap with a run of zeros, and the end mark.
perl -e 'sub area { my ($start, $size, $stored, $properties, $name) = @_;
        pack("q<11", $start, $start + $size, $size, 0, 3, 2, 0, 0, 0, $stored, $properties) . "${name}PAD!" }
    $areas = area(4096, 4096, 4096, 0, "/lib/libc.so.6") . "dataPAD!" . area(8192, 8192, -1, 2, "[heap]")
        . area(8192, 4096, -1, 4, "") . "dataPAD!" . area(12288, 4096, -1, 5, "") . area(0, -1, -1, 0, "") . "PAD!";
    $signature = "DMTCP_CHECKPOINT_IMAGE_";
    open V4, ">corpus/image/seed-v4";
    print V4 "${signature}v4.0\nPAD!" x 2, $areas;
    open V2, ">corpus/image/seed-v2";
    print V2 "${signature}v2.0\nProcessInfo:\0", pack("x32 (V/a)5", ("app") x 5), "PAD!MTCP_HEADER_v2.2\nPAD!", $areas'
perl -0777 -ne '$image .= $_ . "\0" x (-length() % 4096) for split /PAD!/; print $image' corpus/image/seed-v4 |
    gzip >corpus/image/seed-gzip
