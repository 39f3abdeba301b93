//! `memory list` and `memory forget`.

use callboard::{Error, did_you_mean};

use super::{Exit, Failure, args::Memory, report, screen};
use crate::json::Line;

pub(super) async fn carry_out(command: Memory) -> Result<Exit, Failure> {
    let (Memory::List { bus, .. } | Memory::Forget { bus, .. }) = &command;
    // The runtime holds the connection.
    let runtime = bus.reader().await?;
    let memories = runtime.memories().await?;
    match command {
        Memory::List { namespace, json, .. } => {
            let mut found = Vec::new();
            for namespace in namespace.map_or(memories.namespaces().await.map_err(Error::Shelf)?, |one| vec![one]) {
                found.extend(
                    memories
                        .list(&namespace)
                        .await
                        .map_err(Error::Shelf)?
                        .into_iter()
                        .map(|memory| (namespace.clone(), memory)),
                );
            }
            let as_json = |out: &mut Vec<u8>| {
                found.iter().try_for_each(|(namespace, memory)| Line::Memory { namespace, memory }.write(out))
            };
            let lines = found.iter().map(|(namespace, memory)| {
                screen::inert_line(&format!("{namespace}  {}  {}", memory.id, memory.text), 400)
            });
            screen::answer(json, as_json, || {
                if found.is_empty() { "Nothing is remembered.".into() } else { lines.collect::<Vec<_>>().join("\n") }
            })
        }
        Memory::Forget { namespace, ids, all, .. } => {
            let known = memories.list(&namespace).await.map_err(Error::Shelf)?;
            if known.is_empty() {
                let others = memories.namespaces().await.map_err(Error::Shelf)?;
                screen::say(&format!(
                    "{namespace} holds no memories{}",
                    did_you_mean(&namespace, others.iter().map(String::as_str).filter(|other| *other != namespace))
                ));
            }
            if let Some(stray) = ids.iter().find(|id| known.iter().all(|memory| memory.id != **id)) {
                return Err(Error::Usage(format!("{namespace} has no memory {stray}, so none was forgotten")).into());
            }
            let count =
                memories.forget(&namespace, |memory| all || ids.contains(&memory.id)).await.map_err(Error::Shelf)?;
            screen::print(format!("Forgot {}.\n", report::count(count as u64, "fact")).as_bytes())?;
            Ok(Exit::Done)
        }
    }
}
