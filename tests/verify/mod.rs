//! `ckptrace verify`, on real checkpoints.

mod damage;
mod field;
mod formats;
mod generated;
mod holdings;
mod layouts;
mod own;
mod untraced;

use serde_json::Value;

use crate::support::list;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    [
        damage::tests(),
        field::tests(),
        formats::tests(),
        generated::tests(),
        layouts::tests(),
        own::tests(),
        untraced::tests(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn checks<'a>(verdict: &'a Value, status: &'a str) -> impl Iterator<Item = &'a Value> {
    list(&verdict["checks"]).iter().filter(move |check| check["status"] == status)
}
