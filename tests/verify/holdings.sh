# shellcheck shell=bash
# One case of holdings.c: a job is checkpointed in job/, its files are changed, and it is verified and restarted.

steering=$PWD/steering
top=$PWD

# undisturbed KIND...: what the job does without DMTCP.
undisturbed() (
    mkdir truth truth-steering
    touch truth-steering/step-{1,2,3}
    cd truth && ../holdings "$top/truth-steering" "$@"
)

# checkpoint_and_crash PROCESSES PHASES COMMAND...: the checkpoint follows the first phase.
checkpoint_and_crash() {
    mkdir job "$steering"
    coordinator
    cd job || return
    in_background "${@:3}"
    touch "$steering/step-1"
    await test -e "$steering/done-1"
    checkpoint "$1"
    rm .before-checkpoint
    if (($2 > 1)); then
        touch "$steering/step-2"
        await test -e "$steering/done-2"
    fi
    crash
    # A user's change comes later than the last tick of the file system's clock.
    sleep 0.05
}

has_result_or_is_late() {
    [[ -L $steering/result-3 || -e $top/died ]] || ((SECONDS > deadline))
}

# verify_and_restart: in the working directory, by verify's line if there is one.
verify_and_restart() {
    local line patience=90
    cp -a . "$top/changed"
    ckptrace verify . --format json >"$top/verdict.json" || true
    ckptrace verify . >"$top/verdict.txt" && line=$(sed -n '$s/^ *\$ //p' "$top/verdict.txt") || patience=8
    touch "$steering"/step-{2,3}
    deadline=$((SECONDS + patience))
    { bash -c "${line:-dmtcp_restart ckpt_*.dmtcp}" >"$top/restart.log" 2>&1 || touch "$top/died"; } &
    until has_result_or_is_late; do sleep 0.05; done
    pwd >"$top/place"
}
