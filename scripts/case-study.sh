#!/usr/bin/env bash
# Usage: case-study.sh NAS_FOLDER [DMTCP_PREFIX...]
#
# Checkpoints and restarts NAS BT, CG and SP, class A, on 4 ranks, with and without gzip, under each DMTCP (default: the
# one on PATH), and prints the tables of docs/reference/case-study.md.
#
# NAS_FOLDER holds bt.A.x, cg.A.x and sp.A.x. ckptrace, python3 and the MPICH that built them must be on PATH. The jobs
# run in TMPDIR, which needs 1 GB. KEEP names a new folder to run in instead, where the traces then stay.
set -euo pipefail
export LC_ALL=C
scripts=$(cd "$(dirname "$0")" && pwd)

fail() {
    echo "case-study.sh: $*" >&2
    exit 1
}

# computes OUTPUT: the benchmark has begun a time step, or finished an iteration.
computes() {
    grep -Eqs 'Time step|^ +[0-9]+ +0\.[0-9]+E' "$1"
}

# one_job BINARY OPTION: leaves report.json and images.json in the current directory.
one_job() {
    # shellcheck source=scripts/job.sh
    . "$scripts/job.sh"
    export GFORTRAN_UNBUFFERED_PRECONNECTED=y
    # shellcheck disable=SC2119 # It needs no option.
    coordinator
    ckptrace run -o trace -- dmtcp_launch "$2" mpiexec -n 4 "$1" >launch.out &
    await computes launch.out
    running 6 || fail "the job ended before its checkpoint; run this script on fewer cores, with taskset"
    checkpoint 6
    kill_job
    wait
    ckptrace run -o trace -- dmtcp_restart ckpt_*.dmtcp >restart.out &
    await computes restart.out
    kill_job
    wait
    ckptrace report trace --format json >report.json
    ckptrace image ckpt_*.dmtcp --format json >images.json
    rm ckpt_*.dmtcp
}

if [[ ${1-} == --one-job ]]; then
    one_job "$2" "$3"
    exit
fi

(($# > 0)) || fail "usage: case-study.sh NAS_FOLDER [DMTCP_PREFIX...]"
nas=$(realpath "$1")
shift
for program in ckptrace mpiexec python3 "$nas"/{bt,cg,sp}.A.x; do
    command -v "$program" >/dev/null || fail "cannot find $program"
done
if (($# == 0)); then
    launcher=$(command -v dmtcp_launch) || fail "cannot find dmtcp_launch; name the folder where DMTCP is installed"
    set -- "$(dirname "$launcher")/.."
fi
for prefix; do
    [[ -x $prefix/bin/dmtcp_launch ]] || fail "cannot find $prefix/bin/dmtcp_launch"
done

if [[ -n ${KEEP-} ]]; then
    mkdir "$KEEP"
    work=$(realpath "$KEEP")
else
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
fi

for prefix; do
    bin=$(realpath "$prefix/bin")
    version=$({ "$bin/dmtcp_launch" --version 2>&1 || true; } | awk 'NR == 1 { print $NF }')
    for program in bt cg sp; do
        for way in no-gzip gzip; do
            echo "DMTCP $version, $program, $way" >&2
            job=$work/$version/$program/$way
            mkdir -p "$job"
            PATH=$bin:$PATH env --chdir="$job" bash "$scripts/isolate.sh" 900 \
                bash "$scripts/case-study.sh" --one-job "$nas/$program.A.x" "--$way" >"$job/log" 2>&1 ||
                fail "that job failed:"$'\n'"$(tail "$job/log")"
        done
    done
done
python3 "$scripts/case_study_tables.py" "$work"
