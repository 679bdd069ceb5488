#!/usr/bin/env bash
# Usage: import.sh [RUNS]
#
# Measures `ckptrace import strace`, with ckptrace from PATH, on a log of about 100 MB and on one ten times as long:
# the median of RUNS runs (default 3). It needs strace, GNU time, and 1.2 GB in TMPDIR.
set -euo pipefail
export LC_ALL=C
runs=${1:-3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

strace -f -ttt -T -y -o real dd if=/dev/urandom of=out bs=4k count=2000 status=none
printf '%10s %10s %10s %10s\n' MB seconds MB/s 'peak MiB'
for repeats in 150 1500; do
    # The real log, with its reads and writes repeated at later times.
    awk -v repeats="$repeats" '
        /^[0-9]+ +[0-9.]+ (read\(0|write\(1)/ { pid = $1; time = $2; sub(/^[0-9]+ +[0-9.]+ /, ""); calls[count++] = $0; next }
        !count { print }
        END { while (repeats--) for (i = 0; i < count; i++) printf "%s %.6f %s\n", pid, time += 0.0001, calls[i] }' real >log
    for ((run = 0; run < runs; run++)); do
        command time -f '%e %M' ckptrace import strace log -o trace 2>&1 | tail -n 1
        rm -r trace
    done | sort -g | sed -n "$(((runs + 1) / 2))p" |
        awk -v bytes="$(stat -c %s log)" '{ printf "%10d %10.2f %10d %10.1f\n", bytes / 1e6, $1, bytes / 1e6 / $1, $2 / 1024 }'
done
