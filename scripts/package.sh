#!/usr/bin/env bash
# Usage: package.sh [--binary FILE] [DIR]
#
# Builds ckptrace-VERSION-x86_64-linux.tar.gz and its checksum in DIR (default: target/package), and prints its path.
# It unpacks to a prefix with bin/ and share/, and runs wherever glibc is no older than here.
# --binary packs a ckptrace that is built already.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

if [[ ${1-} == --binary ]]; then
    binary=$(realpath "${2:?usage: package.sh [--binary FILE] [DIR]}")
    shift 2
else
    cargo install --locked --path "$repository/analyzer" --root "$stage/built" >&2
    binary=$stage/built/bin/ckptrace
fi
destination=$(realpath -m -- "${1:-$repository/target/package}")
version=$("$binary" --version)
name=ckptrace-${version##* }-x86_64-linux

install -D -m 755 "$binary" "$stage/$name/bin/ckptrace"
share=$stage/$name/share
generate() { "$binary" "${@:2}" | install -D -m 644 /dev/stdin "$share/$1"; }
generate man/man1/ckptrace.1 man
generate bash-completion/completions/ckptrace completions bash
generate zsh/site-functions/_ckptrace completions zsh
generate fish/vendor_completions.d/ckptrace.fish completions fish
mkdir -p "$share/doc/ckptrace" "$destination"
cp -R "$repository"/{README.md,LICENSE,docs,scripts} "$share/doc/ckptrace"

cd "$destination"
tar --create --gzip --file "$name.tar.gz" --directory "$stage" --sort name --owner 0 --group 0 --mode a+rX,go-w "$name"
sha256sum "$name.tar.gz" >"$name.tar.gz.sha256"
echo "$destination/$name.tar.gz"
