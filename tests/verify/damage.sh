# shellcheck shell=bash
# Makes checkpoints of dependent.c in job/, and damages them. Beside the steps of the DMTCP tests.

# checkpoint_twice FOLDER OPTION...: the first checkpoint is copied to FOLDER.older.
checkpoint_twice() (
    mkdir "$1" "$1.older"
    cd "$1" || exit
    coordinator
    traced dmtcp_launch "${@:2}" ../dependent
    step 1
    checkpoint 2
    cp -a ckpt_* "../$1.older"
    step 2
    checkpoint 2
    crash
    dmtcp_command --quit >/dev/null
)

# image N [FOLDER]: the path of the parent's image, which is 1, or of the child's.
image() {
    printf '%s\n' "${2:-.}"/ckpt_*.dmtcp | sed -n "$1p"
}

saved() {
    echo ckpt_*_files/"$1"_*
}

# overwrite FILE OFFSET: with eight bytes of text.
overwrite() {
    printf 'damaged!' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# An offset within the program's array, which comes early in an image.
export IN_NOISE=$((8 << 20))

# repack FILE COMMAND...: passes it through that filter.
repack() {
    "${@:2}" <"$1" >repacked
    mv repacked "$1"
}

has_ended_or_is_late() {
    [[ -e verified || -e wrong ]] || ((SECONDS > deadline))
}

# try_restart SECONDS COMMAND: lets the job make a third step and check itself. It may hang, or return at once.
try_restart() {
    touch step-3 stop
    coordinator
    deadline=$((SECONDS + $1))
    { bash -c "$2" >restart.log 2>&1 || touch died; } &
    until has_ended_or_is_late || [[ -e died ]]; do sleep 0.05; done
}
