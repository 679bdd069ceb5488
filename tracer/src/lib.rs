//! The preloaded tracer.
