use std::{collections::BTreeMap, fmt, ops::Deref};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Digest;
use crate::text::excerpt;

const MAX_PATH: usize = 1024;
const MAX_PART: usize = 240;

/// A path inside a run's folder, with `/` between its parts. Decoding checks it too, so none from the bus can escape.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub(crate) struct FilePath(String);

impl FilePath {
    pub(crate) fn new(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.trim().split(['/', '\\']).collect();
        // Some file systems ignore case, and dots or spaces at the end of a name.
        let reserved = |part: &&str| {
            [".git", ".callboard"].iter().any(|name| part.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(name))
        };
        let kept: Vec<&str> = parts.iter().copied().filter(|part| !matches!(*part, "" | ".")).collect();
        let why = match (parts.as_slice(), kept.first()) {
            ([""], _) => "is empty",
            (["", ..], _) => "is absolute",
            (_, Some(first)) if *first == "~" || first.as_bytes().get(1) == Some(&b':') => "is absolute",
            ([.., "" | "."], _) => "names a folder",
            _ if kept.contains(&"..") => "uses `..`, which could leave the run's folder",
            _ if kept.iter().any(reserved) => "enters `.git` or `.callboard`",
            _ if kept.iter().any(|part| part.trim() != *part) => "has a space at one end of a name",
            _ if text.trim().contains(char::is_control) => "holds a control character",
            _ if text.len() > MAX_PATH || kept.iter().any(|part| part.len() > MAX_PART) => "is too long",
            _ => return Ok(Self(kept.join("/"))),
        };
        Err(format!("the path {:?} {why}", excerpt(text, 120)))
    }

    /// The folder that holds the file, which is `.` at the top.
    pub(crate) fn folder(&self) -> &str {
        self.rsplit_once('/').map_or(".", |(folder, _)| folder)
    }

    /// A path in `files` that is one of this file's folders, or has this file as one of its own.
    pub(crate) fn clash_in<'a, V>(&self, files: &'a BTreeMap<Self, V>) -> Option<&'a Self> {
        let as_folder = format!("{}/", self.0);
        let below = files.range(Self(as_folder.clone())..).next().filter(|(path, _)| path.starts_with(&as_folder));
        let mut folders = self.0.match_indices('/').map(|(end, _)| Self(self.0[..end].to_owned()));
        below.or_else(|| folders.find_map(|folder| files.get_key_value(&folder))).map(|(path, _)| path)
    }
}

impl TryFrom<String> for FilePath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::new(&text)
    }
}

impl Deref for FilePath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A run's files have no modes, so one that is to be executable is known by its first bytes.
pub(crate) fn is_script(content: &[u8]) -> bool {
    content.starts_with(b"#!")
}

/// Files by content, with those contents that the receiver may not have yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Writes {
    pub(crate) paths: BTreeMap<FilePath, Digest>,
    #[cfg_attr(test, schemars(with = "BTreeMap<Digest, crate::published::Binary>"))]
    pub(crate) blobs: BTreeMap<Digest, Bytes>,
}

impl Writes {
    pub(crate) fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// The digest of `path`, if it is written here, and its content, if that is here too.
    pub(crate) fn find(&self, path: &FilePath) -> (Option<Digest>, Option<Bytes>) {
        let digest = self.paths.get(path).copied();
        (digest, digest.and_then(|digest| self.blobs.get(&digest).cloned()))
    }

    pub(crate) fn insert(&mut self, path: FilePath, content: Bytes) {
        let digest = Digest::of_bytes(&content);
        self.paths.insert(path, digest);
        self.blobs.insert(digest, content);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_inside_the_folder() {
        for bad in
            ["", " ", "/etc/x", "\\x", "C:\\x", "a/../../x", "..\\x", "a/", ".git/x", "a/.GIT./x", ".callboard", "a\0"]
        {
            assert!(FilePath::new(bad).is_err(), "{bad:?}");
        }
        assert_eq!(&*FilePath::new(" ./.github//a..b\\x\n").unwrap(), ".github/a..b/x");
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 5_000, ..crate::seeded() })]

        /// Decoding checks a path again, so one that changed on a second pass would make its journal unreadable.
        #[test]
        fn an_accepted_path_is_accepted_again_unchanged(text in "[./ a:~\\\\]{1,7}") {
            if let Ok(path) = FilePath::new(&text) {
                proptest::prop_assert_eq!(FilePath::new(&path), Ok(path.clone()));
            }
        }
    }

    #[test]
    fn a_file_cannot_also_be_a_folder() {
        let path = |text| FilePath::new(text).unwrap();
        let files = BTreeMap::from([(path("a.txt"), ()), (path("a/b"), ())]);
        assert_eq!(path("a").clash_in(&files), Some(&path("a/b")));
        assert_eq!(path("a/b/c").clash_in(&files), Some(&path("a/b")));
        assert_eq!([path("a/b").clash_in(&files), path("a/bc").clash_in(&files)], [None, None]);
    }
}
