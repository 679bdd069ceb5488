//! Whether a traced checkpoint is still sound, by the trace and the disk together.
