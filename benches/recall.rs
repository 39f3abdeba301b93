//! How long a recall takes among 100,000 memories of 384 seeded numbers, once the question is embedded.

use std::time::Instant;

use callboard::{Host, Memory, Runtime};

const RECALLS: usize = 101;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Each memory is synced as it is stored, which on a disk makes the setting up take minutes.
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
    let runtime = Runtime::embedded(Host::new().state_folder(folder.path()))?;
    let (memories, memory) = (runtime.memories().await?, Memory::new("bench"));
    let vector = |seed: usize| {
        let mut bytes = [0; 384];
        blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
        bytes.map(|byte| f32::from(byte) - 127.5)
    };
    for range in [0..10_000, 10_000..100_000] {
        let count = range.end;
        for seed in range {
            memories.store(&memory, &seed.to_string(), &vector(seed)).await?;
        }
        let mut times = Vec::new();
        for seed in (0..RECALLS).map(|recall| recall * (count / RECALLS)) {
            let began = Instant::now();
            let found = memories.nearest(&memory, &vector(seed)).await?;
            times.push(began.elapsed());
            assert_eq!(*found[0].0.text, seed.to_string());
        }
        let loading = times.remove(0);
        times.sort();
        println!(
            "{count}: median {:.1?}, slowest {:.1?}; the first, which loads them, {loading:.1?}",
            times[times.len() / 2],
            times[times.len() - 1]
        );
    }
    Ok(())
}
