#!/usr/bin/env bash
# Usage: emulate.sh COMMAND...
#
# Runs COMMAND where aarch64 programs start through qemu-user. The rule lives in a user namespace of its own, which
# needs Linux 6.7.
set -euo pipefail
if [[ $1 != --inside ]]; then
    exec unshare --user --map-root-user --mount bash "$0" --inside "$@"
fi
magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
# A static one, since the job's LD_PRELOAD is not for the emulator. P passes the program's own name on.
echo ":aarch64:M::$magic:$mask:$(command -v qemu-aarch64-static):PF" >/proc/sys/fs/binfmt_misc/register
# With SVE, qemu 7.2 crashes on large pages whatever it runs.
QEMU_CPU=neoverse-n1 QEMU_LD_PREFIX=${QEMU_LD_PREFIX:-/usr/aarch64-linux-gnu} exec "${@:2}"
