//! What the embedded back end costs: `cargo bench -p keelson-store`. CPU is read from Linux's `/proc`.

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use keelson_store::{Attributes, Backend, Codec, Expected, Key, Loaded, Options, Revision, Store, Write};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const LONE_COMMITS: usize = 20_000;
const LARGE_OBJECTS: usize = 10_000;

struct Copying;

impl Codec for Copying {
    fn load(&self, collection: &str, stored: &[u8], revision: Revision) -> Result<Loaded, String> {
        Ok(Loaded { bytes: self.stamp(collection, stored, revision), attributes: Attributes::default() })
    }

    fn stamp(&self, _: &str, bytes: &[u8], _: Revision) -> Bytes {
        Bytes::copy_from_slice(bytes)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let open = |name| {
        Store::open(Backend::Embedded(scratch.path().join(name)), Arc::new(Copying), Options::default())
    };
    let (small, large) = (object(400), object(8000));

    let database = redb::Database::create(scratch.path().join("alone.redb"))?;
    measure("400 bytes, one at a time, redb alone", LONE_COMMITS, async || {
        for number in 0..LONE_COMMITS {
            let transaction = database.begin_write()?;
            let table = redb::TableDefinition::<&str, &[u8]>::new("objects");
            transaction.open_table(table)?.insert(key(number).as_str(), &*small)?;
            transaction.commit()?;
        }
        Ok(())
    })
    .await?;

    let store = measure("open an empty directory", 1, async || Ok(open("small")?)).await?;
    measure("400 bytes, one at a time", LONE_COMMITS, async || fill(store, &small, LONE_COMMITS, 1).await)
        .await?;
    measure("8 KB, 32 at a time", LARGE_OBJECTS, async || {
        fill(open("large")?, &large, LARGE_OBJECTS, 32).await
    })
    .await?;
    measure("reopen with those 10,000", 1, async || Ok(open("large")?)).await?;
    Ok(())
}

/// Closes the store too, so that its last checkpoint is counted.
async fn fill(store: Store, object: &Bytes, count: usize, in_flight: usize) -> Outcome {
    let collection = store.collection("objects");
    let write = |number| {
        Write::put(&collection, key(number), Expected::Absent, object.clone(), Attributes::default())
    };
    for first in (0..count).step_by(in_flight) {
        let commits: Vec<_> =
            (first..count).take(in_flight).map(|number| store.commit(write(number))).collect();
        for commit in commits {
            commit.await?;
        }
    }
    Ok(())
}

async fn measure<T>(what: &str, count: usize, work: impl AsyncFnOnce() -> Outcome<T>) -> Outcome<T> {
    let (cpu, start) = (cpu_micros()?, Instant::now());
    let result = work().await?;
    let (wall, cpu) = (start.elapsed() / count as u32, (cpu_micros()? - cpu) / count as f64);
    println!("{what}: {wall:.1?}{}", if count > 1 { format!(", {cpu:.0}µs of CPU") } else { String::new() });
    Ok(result)
}

/// User and kernel time of all threads, which are reported in hundredths of a second.
fn cpu_micros() -> Outcome<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    Ok(stat.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? * 10_000.0)
}

fn key(number: usize) -> Key {
    Key::new(&format!("namespace-{}", number % 100), &format!("object-{number}"))
}

/// Words from a small vocabulary, which compress to about half.
fn object(size: usize) -> Bytes {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> = (0..size / 32).map(|_| (0..12).map(|_| random.alphabetic()).collect()).collect();
    std::iter::repeat_with(|| random.choice(&words))
        .flatten()
        .flat_map(|word| word.bytes())
        .take(size)
        .collect()
}
