#!/usr/bin/env bash
# Usage: package.sh [--cpu x86_64|aarch64] [--binary FILE] [DIR]
#
# Builds a tarball and a Python wheel for each CPU in DIR (default: target/package), with checksums, and prints their
# paths. Both hold a prefix with bin/ and share/, and need only glibc 2.17. docs/install.md says what it installs.
# --binary packs a ckptrace that is built already, as a tarball alone, since that may need a newer glibc. Its licence
# notices are those of this checkout and of the Rust on PATH, so build it with these.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")
parts=$repository/scripts/package
stage=$(mktemp -d)
notices=$stage/share/doc/ckptrace/THIRD-PARTY-NOTICES.txt
trap 'rm -rf "$stage"' EXIT
# shellcheck source=scripts/package/build.sh
. "$parts/build.sh"

usage() {
    echo "usage: package.sh [--cpu x86_64|aarch64] [--binary FILE] [DIR]" >&2
    exit 2
}

native=$(uname -m) cpus=(x86_64 aarch64) prebuilt=
while [[ ${1-} == -* ]]; do
    case $1=${2-} in
    --cpu=x86_64 | --cpu=aarch64) cpus=("$2") ;;
    --binary=?*) prebuilt=$(realpath -e -- "$2") ;;
    *) usage ;;
    esac
    shift 2
done
(($# <= 1)) || usage
destination=$(realpath -m -- "${1:-$repository/target/package}")
mkdir -p "$destination"

# write_share BINARY: all of a prefix but the program. BINARY must run here.
write_share() {
    local share=$stage/share
    generate() { "$1" "${@:3}" | install -D -m 644 /dev/stdin "$share/$2"; }
    generate "$1" man/man1/ckptrace.1 man
    generate "$1" bash-completion/completions/ckptrace completions bash
    generate "$1" zsh/site-functions/_ckptrace completions zsh
    generate "$1" fish/vendor_completions.d/ckptrace.fish completions fish
    install -D -m 644 "$parts/ckptrace.lua" "$share/modulefiles/ckptrace/$version.lua"
    mkdir -p "$share/doc/ckptrace"
    tar --create --directory "$repository" --exclude __pycache__ README.md LICENSE docs scripts |
        tar --extract --no-same-owner --directory "$share/doc/ckptrace"
}

# write_notices CPU [OPTION...]: of all that is linked into the binary, and into the two libraries that it carries.
write_notices() {
    python3 "$parts/notices.py" --target "$1-unknown-linux-gnu" "${@:2}" "$repository/Cargo.toml" \
        ckptrace ckptrace-tracer ckptrace-nodes >"$notices"
}

announce() {
    (cd "$destination" && sha256sum "$1" >"$1.sha256")
    echo "$destination/$1"
}

# pack_tarball CPU BINARY
pack_tarball() {
    local name=ckptrace-$version-$1-linux
    install -D -m 755 "$2" "$stage/$name/bin/ckptrace"
    cp -R "$stage/share" "$stage/$name"
    tar --create --gzip --directory "$stage" --sort name --owner 0 --group 0 --mode a+rX,go-w "$name" \
        >"$destination/$name.tar.gz"
    announce "$name.tar.gz"
}

# pack_wheel CPU BINARY
pack_wheel() {
    local root=$stage/wheel-$1/ckptrace-$version platforms=("manylinux2014_$1" "manylinux_2_17_$1")
    install -D -m 755 "$2" "$root.data/scripts/ckptrace"
    mkdir -p "$root.data/data" "$root.dist-info"
    cp -R "$stage/share" "$root.data/data"
    cp "$repository/LICENSE" "$notices" "$root.dist-info"
    sed "s/@VERSION@/$version/" "$parts/METADATA" | cat - "$repository/README.md" >"$root.dist-info/METADATA"
    printf '%s\n' 'Wheel-Version: 1.0' 'Generator: package.sh' 'Root-Is-Purelib: false' \
        "${platforms[@]/#/Tag: py3-none-}" >"$root.dist-info/WHEEL"
    wheel pack --dest-dir "$destination" "${root%/*}" >&2
    announce "ckptrace-$version-py3-none-${platforms[0]}.${platforms[1]}.whl"
}

if [[ -z $prebuilt ]]; then
    get_tools "$native" "${cpus[@]}"
    own=$(build "$native")
else
    own=$prebuilt
fi
version=$("$own" --version)
version=${version##* }
write_share "$own"

if [[ -n $prebuilt ]]; then
    write_notices "$native"
    pack_tarball "$native" "$prebuilt"
    exit
fi
for cpu in "${cpus[@]}"; do
    binary=$(build "$cpu")
    write_notices "$cpu" --zig "$(python3 -c 'import ziglang; print(ziglang.__path__[0])')"
    pack_tarball "$cpu" "$binary"
    pack_wheel "$cpu" "$binary"
done
