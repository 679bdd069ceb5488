//! Seeded property tests of the formats and parsers.
//! Literal bytes are worked out from `docs/reference/trace-format.md`.

mod block;
mod codec;
mod metadata;
mod platforms;
mod ring;
mod settings;
mod witness;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
