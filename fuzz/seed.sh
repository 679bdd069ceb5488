#!/usr/bin/env bash
# Makes a first corpus for each fuzz target, in fuzz/corpus.
set -euo pipefail
cd "$(dirname "$0")"
mkdir -p corpus/{blocks,ring,strace,image,verify,formats}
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

# A script and an image of each kind. The last has DMTCP's record of an open file, and the static data that leads to it.
script=$'\ngiven_ckpt_files=" ckpt_a_0-1-0.dmtcp"\n\n  $ckpt_files\nFILE!'
for image in corpus/image/seed-*; do
    { echo -n "$script"; cat "$image"; } >"corpus/verify/${image##*/}"
done
perl -e 'sub area { pack("q<11", $_[0], $_[0] + 4096, 4096, 0, 3, 2, 0, 0, 0, 4096, 0) . "$_[1]PAD!" }
    sub chunk { pack("q< a* q< x!64", length $_[1], $_[1], 8192 + $_[0]) }
    $header = pack("a32 x16 q< x72 q<", "DMTCP_CHECKPOINT_IMAGE_v4.0\n", 1, 1) . "PAD!";
    $record = pack("x40 q<2 x16 q<3 x8" . " q<2 a16" x 4 . " x24 q< x16 q<", 0x21001, 0, 1, 8200, 8204,
        (map { (8264 + 120 + 32 * $_, 7, "monday$_") } 0 .. 3), 5, 9);
    print $ARGV[0], $header x 2, area(4096, "/libdmtcp_ipc.so"), pack("q<", 8264), "PAD!", area(8192, ""),
        chunk(0, "file"), chunk(64, $record), "PAD!", pack("q<3", 0, -1, -1), "PAD!PAD!"' "$script" >corpus/verify/seed-open

# Real files of each format. The first byte is the place of the name in the target's list.
samples=$PWD/../tests/verify
for format in hdf5 netcdf npy zip gzip safetensors; do
    (cd "$sandboxes" && python3 "$samples/formats.py" "$format" 1 0 >/dev/null)
done
for file in "$sandboxes"/*-whole.* "$samples"/torch/*.pt; do
    { printf '\0'; cat "$file"; } >"corpus/formats/seed-${file##*/}"
done
{ printf '\1'; cat "$samples"/torch/dcp/*.distcp; } >corpus/formats/seed-distcp
{ printf '\2'; cat "$samples/torch/dcp/.metadata"; } >corpus/formats/seed-metadata
