//! What must hold for any input to each parser. libFuzzer and a seeded test run the same [`TARGETS`].
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a panic is how a check fails")]

mod cel;
mod custom;
mod grammars;
mod kinds;
mod mutation;
mod openapi;
mod ownership;
mod patches;
mod protobuf;
mod random;
mod text;
mod watchdog;
mod wire;

// Small parsers that their crates keep private are compiled again here. These find others at the crate's root.
#[path = "../../store/src/journal.rs"]
#[allow(dead_code)]
mod journal;
#[path = "../../server/src/query.rs"]
mod query;
use std::time::Duration;

use keelson_store::{Error, Revision};
use wire as embedded;

pub use mutation::Mutator;
pub use watchdog::Watchdog;

pub struct Target {
    pub name: &'static str,
    /// Panics if the input breaks a property.
    pub check: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
    form: mutation::Form,
}

impl Target {
    /// An input that takes more CPU counts as a hang. CEL allows its loops 30 s.
    pub fn cpu_limit(&self) -> Duration {
        Duration::from_secs(if self.name == cel::TARGET.name { 60 } else { 10 })
    }
}

pub static TARGETS: [&Target; 8] = [
    &text::TARGET,
    &protobuf::TARGET,
    &patches::TARGET,
    &grammars::TARGET,
    &wire::TARGET,
    &cel::TARGET,
    &kinds::TARGET,
    &custom::TARGET,
];

/// One of several small parsers in a target, with its seeds. An input's first byte chooses among them.
struct Part(fn(&[u8]), &'static [&'static [u8]]);

impl Part {
    fn check(parts: &[Self], input: &[u8]) {
        if let Some((choice, rest)) = input.split_first() {
            parts[usize::from(*choice) % parts.len()].0(rest);
        }
    }

    fn seeds(parts: &[Self]) -> Vec<Vec<u8>> {
        let of_part =
            |(choice, part): (u8, &Self)| part.1.iter().map(move |seed| [&[choice], *seed].concat());
        (0..).zip(parts).flat_map(of_part).collect()
    }
}

/// The result of a future that has nothing to wait for.
fn ready<T>(future: impl Future<Output = T>) -> T {
    futures_util::FutureExt::now_or_never(future).expect("nothing here waits")
}
