//! The rank that a process's environment states.
//!
//! A shell that `srun --pty` or the like has started is itself task 0, and hands its variables down to every job that
//! is launched from it. So several can be set at once, and only one of them is about this process.

use crate::settings::parse_number;

/// Each launcher that sets one of these sets it for all that it starts, and no batch system sets it for a shell.
const OWN_VARIABLES: &str = "OMPI_COMM_WORLD_RANK MV2_COMM_WORLD_RANK";
/// Hydra's sign that the first of [`COMMON_VARIABLES`] is its own.
const HYDRA_VARIABLE: &[u8] = b"MPI_LOCALRANKID";
const COMMON_VARIABLES: &str = "PMI_RANK PMIX_RANK PMI_ID PALS_RANKID ALPS_APP_PE FLUX_TASK_RANK";
/// Slurm sets none of these, so they are no leftover of its shell.
const FOREIGN_VARIABLES: &str = "PALS_RANKID ALPS_APP_PE FLUX_TASK_RANK";
/// torchrun's sign that `RANK` is its own. Any other variable is then the rank of its agent.
pub const TORCHRUN_VARIABLE: &[u8] = b"TORCHELASTIC_RUN_ID";
const BATCH_STEP: u32 = 0xffff_fffb;
/// Slurm numbers the steps of a batch script and of `salloc`'s shell from here.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

type Environment<'a, 'b> = &'b dyn Fn(&[u8]) -> Option<&'a [u8]>;

#[inline(never)]
fn number(variable: Environment, name: &[u8]) -> Option<u32> {
    parse_number(variable(name)?.trim_ascii(), 10)?.try_into().ok()
}

/// `variable` reads the environment, and `chosen` is the user's own choice of a variable.
pub fn rank_in_environment<'a>(variable: impl Fn(&[u8]) -> Option<&'a [u8]>, chosen: Option<&[u8]>) -> Option<u32> {
    let variable: Environment = &variable;
    let by_torchrun = variable(TORCHRUN_VARIABLE).map(|_| &b"RANK"[..]);
    // DeepSpeed and others set what PyTorch reads. `RANK` alone may be anything.
    let for_torch = variable(b"WORLD_SIZE").and(variable(b"LOCAL_RANK")).map(|_| &b"RANK"[..]);
    let by_hydra = variable(HYDRA_VARIABLE).map(|_| &b"PMI_RANK"[..]);
    let mut certain =
        chosen.into_iter().chain(by_torchrun).chain(names(OWN_VARIABLES)).chain(by_hydra).chain(for_torch);
    certain.find_map(|name| number(variable, name)).or_else(|| {
        // What is handed down from a shell is 0.
        let common = names(COMMON_VARIABLES).filter_map(|name| number(variable, name));
        let common = common.reduce(|first, next| if first == 0 { next } else { first });
        let task = number(variable, b"SLURM_PROCID");
        match common {
            Some(0) if is_from_another_step(variable) => task,
            Some(0) if is_launched_in_job(variable) => common,
            Some(0) | None if task == Some(0) && is_shell_of_job(variable) => None,
            _ => common.or(task),
        }
    })
}

fn names(names: &str) -> impl Iterator<Item = &[u8]> {
    names.as_bytes().split(|&byte| byte == b' ')
}

/// Whether one of [`COMMON_VARIABLES`] is there that Slurm cannot have set. It sets none for a batch script.
fn is_launched_in_job(variable: Environment) -> bool {
    let is_batch = variable(b"SLURM_JOB_ID").is_some() && step(variable).is_none_or(|step| step == BATCH_STEP);
    let has_other_pmix = variable(b"PMIX_NAMESPACE").is_some_and(|name| !name.starts_with(b"slurm"));
    let any = |of| names(of).any(|name| variable(name).is_some());
    any(FOREIGN_VARIABLES) || (is_batch || has_other_pmix) && any(COMMON_VARIABLES)
}

fn step(variable: Environment) -> Option<u32> {
    number(variable, b"SLURM_STEP_ID").or_else(|| number(variable, b"SLURM_STEPID"))
}

/// Slurm's PMI names its job `JOB.STEP`.
fn is_from_another_step(variable: Environment) -> bool {
    let of_pmi = || parse_number(variable(b"PMI_JOBID")?.split(|&byte| byte == b'.').nth(1)?, 10);
    of_pmi().zip(step(variable)).is_some_and(|(of_pmi, own)| of_pmi != u64::from(own))
}

/// Whether Slurm's task is a batch script or an interactive shell. Both get a `SLURM_PROCID` too.
fn is_shell_of_job(variable: Environment) -> bool {
    match step(variable) {
        Some(step) => step >= FIRST_SPECIAL_STEP,
        None => variable(b"SLURM_JOB_ID").is_some() && number(variable, b"PMI_RANK").is_none(),
    }
}

/// Whether this process, whose pid is `own`, is a rank only for being within task 0 of `srun`, which may be a shell.
pub fn may_be_typed_in_task<'a>(variable: impl Fn(&[u8]) -> Option<&'a [u8]>, own: u32) -> bool {
    let mut signs = [HYDRA_VARIABLE, TORCHRUN_VARIABLE].into_iter().chain(names(OWN_VARIABLES));
    let is_launched = signs.any(|name| variable(name).is_some()) || is_launched_in_job(&variable);
    !is_launched && number(&variable, b"SLURM_PROCID") == Some(0) && number(&variable, b"SLURM_TASK_PID") != Some(own)
}
