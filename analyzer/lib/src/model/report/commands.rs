//! The commands with which the user launched a job under its checkpointer, and restarted it.

/// The commands of the job that took the latest checkpoint. Each is known only if the trace has all its words.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Commands {
    pub launch: Option<Command>,
    /// The latest `dmtcp_restart`.
    pub restart: Option<Command>,
    /// The options of `ckptrace run` that the trace shows, but for `-o`. `None` if it was not made by the tracer.
    pub run_options: Option<Vec<String>>,
    pub is_running: bool,
    /// All its processes came from that launch, and not from others that joined its coordinator.
    pub is_one_launch: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    /// What runs the program, such as `env A=1` or `mpirun -n 2`.
    pub wrapper: Vec<String>,
    /// One of DMTCP's or MANA's.
    pub program: String,
    pub arguments: Vec<String>,
    /// The traced command that ran this one, if that is another, such as a script.
    pub within: Option<Vec<String>>,
    pub start_s: Option<f64>,
}
