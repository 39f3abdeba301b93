//! What a command has changed in its copy. It is read through a handle, so no link that the command left leads out.

use std::{collections::BTreeMap, io, path::Path};

use bytes::Bytes;
use cap_std::fs::Dir;
use ignore::gitignore::GitignoreBuilder;
use serde::{Deserialize, Serialize};

use super::copy::WORK;
use crate::protocol::FilePath;

const LARGEST_FILE: u64 = 4 << 20;
const MOST_BYTES: u64 = 16 << 20;
const MOST_FILES: usize = 2_000;
/// How many of the paths that are not kept are named.
const NAMED: usize = 20;
/// What toolchains leave behind, whether or not the project says to ignore it.
const BUILD_PRODUCTS: [&str; 6] =
    ["__pycache__/", "node_modules/", "target/", ".pytest_cache/", ".mypy_cache/", ".venv/"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Changes {
    /// The text files that are new or different.
    pub(crate) written: BTreeMap<FilePath, String>,
    /// Paths that were deleted, are ignored and no cache, or hold what is not text or too much of it.
    pub(crate) dropped: Vec<String>,
}

impl Changes {
    pub(super) fn in_copy(own: &Path, files: &[(FilePath, Bytes)]) -> Self {
        let (mut changes, mut before) = (Self::default(), files.iter().cloned().collect());
        // What cannot be read counts as deleted.
        let _ = changes.gather(own, &mut before);
        changes.dropped.extend(before.keys().map(ToString::to_string));
        changes.dropped.sort();
        changes.dropped.truncate(NAMED);
        changes
    }

    /// Takes each file that is still there out of `before`.
    fn gather(&mut self, own: &Path, before: &mut BTreeMap<FilePath, Bytes>) -> io::Result<()> {
        let (work, mut rules) =
            (Dir::open_ambient_dir(own, cap_std::ambient_authority())?.open_dir(WORK)?, GitignoreBuilder::new(""));
        let own_rules = before
            .iter()
            .find(|(path, _)| &***path == ".gitignore")
            .map(|(_, text)| String::from_utf8_lossy(text).into_owned());
        for line in BUILD_PRODUCTS.into_iter().chain(own_rules.iter().flat_map(|text| text.lines())) {
            let _ = rules.add_line(None, line);
        }
        let (ignored, mut folders, mut room) =
            (rules.build().map_err(io::Error::other)?, vec![String::from(".")], MOST_BYTES);
        while let Some(folder) = folders.pop() {
            for entry in work.read_dir(&folder).into_iter().flatten().flatten() {
                let path = entry.file_name().to_str().and_then(|name| FilePath::new(&format!("{folder}/{name}")).ok());
                let (Some(path), Ok(metadata)) = (path, entry.metadata()) else { continue };
                let was_there = before.contains_key(&path) || (metadata.is_dir() && path.clash_in(before).is_some());
                if !was_there && ignored.matched_path_or_any_parents(&*path, metadata.is_dir()).is_ignore() {
                    let is_cache = path.trim_end_matches('_').ends_with("cache");
                    self.dropped.extend((!is_cache).then(|| path.to_string()));
                    continue;
                } else if metadata.is_dir() {
                    folders.push(path.to_string());
                    continue;
                }
                let original = before.remove(&path);
                let is_worth_reading = metadata.len() <= LARGEST_FILE
                    || original.as_ref().is_some_and(|original| original.len() as u64 == metadata.len());
                let content = (metadata.is_file() && is_worth_reading).then(|| work.read(&*path).ok()).flatten();
                if content.is_some() && content.as_deref() == original.as_deref() {
                    continue;
                }
                let text = content.and_then(|content| String::from_utf8(content).ok());
                match text.filter(|text| text.len() as u64 <= room && self.written.len() < MOST_FILES) {
                    Some(text) => room -= self.written.entry(path).or_insert(text).len() as u64,
                    None => self.dropped.push(path.to_string()),
                }
            }
        }
        Ok(())
    }
}
