//! Taking an existing project into a run.

use std::{collections::BTreeMap, fs, io, path::Path};

use super::{BESIDE, EARLIER, FolderError, PRIVATE, RECORDS, owner, private_folder};
use crate::protocol::{Digest, FilePath, RunId, Writes};

/// A larger file is data, and is left where it is.
const LARGEST_FILE: u64 = 4 << 20;
const MOST_BYTES: u64 = 512 << 20;

const SECRET_FOLDERS: &str = ".ssh .aws .gnupg .kube .docker";
const SECRET_NAMES: &str = ".netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials .dockercfg .dev.vars \
    credentials credentials.json credentials.toml secrets.json secrets.toml secrets.yaml secrets.yml";
const SECRET_ENDINGS: &str = ".env .pem .key .p8 .p12 .pfx .ppk .jks .keystore .creds .nk .kdbx .tfvars .tfstate";
const SECRET_BEGINNINGS: &str = ".env client_secret_ id_rsa id_dsa id_ecdsa id_ed25519";
/// A copy of a secret is one too.
const COPY_ENDINGS: &str = "~ .bak .backup .old .orig .save .swp .local";

fn is_secret(name: &str, is_folder: bool) -> bool {
    let name = name.to_lowercase();
    let mut name = name.as_str();
    while let Some(original) = COPY_ENDINGS.split_whitespace().find_map(|ending| name.strip_suffix(ending)) {
        name = original;
    }
    let any = |list: &str, test: &dyn Fn(&str) -> bool| list.split_whitespace().any(test);
    any(SECRET_BEGINNINGS, &|beginning| name.starts_with(beginning))
        || any(if is_folder { SECRET_FOLDERS } else { SECRET_NAMES }, &|secret| name == secret)
        || (!is_folder && any(SECRET_ENDINGS, &|ending| name.ends_with(ending)))
}

fn holds_a_private_key(content: &[u8]) -> bool {
    let text = String::from_utf8_lossy(content);
    ["-----", " BLOCK-----"].iter().any(|ending| text.contains(&format!("PRIVATE KEY{ending}")))
}

fn link_within(path: &Path) -> Option<std::path::PathBuf> {
    if path.is_symlink() {
        Some(path.into())
    } else {
        fs::read_dir(path).ok()?.flatten().find_map(|entry| link_within(&entry.path()))
    }
}

/// The project's files, but for those that git ignores, secrets, links, and very large ones. Those are left where
/// they are, and reach no prompt, sandbox, journal or bus.
pub(crate) fn read(folder: &Path) -> Result<Writes, FolderError> {
    let failed = |error: io::Error| FolderError::Unreadable(folder.into(), error);
    fs::read_dir(folder).map_err(failed)?;
    if let Some(link) = link_within(&private_folder(folder)) {
        return Err(failed(io::Error::other(format!(
            "{} is a link, which the run would write through; remove it",
            link.display()
        ))));
    }
    let mut walk = ignore::WalkBuilder::new(folder);
    // The rules of a folder above count only within one repository.
    let in_repository =
        std::path::absolute(folder).map_err(failed)?.ancestors().any(|folder| folder.join(".git").exists());
    walk.hidden(false).require_git(in_repository).parents(in_repository).max_filesize(Some(LARGEST_FILE));
    walk.filter_entry(|entry| {
        entry.file_name().to_str().is_some_and(|name| {
            ![".git", PRIVATE].contains(&name) && !is_secret(name, entry.file_type().is_some_and(|kind| kind.is_dir()))
        })
    });
    let (mut files, mut bytes) = (Writes::default(), 0);
    for entry in walk.build() {
        let entry = entry.map_err(io::Error::other).map_err(failed)?;
        let relative = entry.path().strip_prefix(folder).ok().and_then(Path::to_str);
        let path = relative.and_then(|text| FilePath::new(text).ok().filter(|path| **path == *text));
        let Some(path) = path.filter(|_| entry.file_type().is_some_and(|kind| kind.is_file())) else { continue };
        let content = fs::read(entry.path()).map_err(|error| FolderError::Unreadable(entry.path().into(), error))?;
        bytes += content.len() as u64;
        if bytes > MOST_BYTES {
            return Err(failed(io::Error::other(format!(
                "it holds more than {} MiB; add what is not source to .gitignore",
                MOST_BYTES >> 20
            ))));
        }
        if !holds_a_private_key(&content) {
            files.insert(path, content.into());
        }
    }
    if files.is_empty() {
        Err(failed(io::Error::other("it holds no files; for a new project, use --out")))
    } else {
        Ok(files)
    }
}

/// The paths at which the project in `folder` is not as a run knows it.
pub(crate) fn edits(folder: &Path, known: &BTreeMap<FilePath, Digest>) -> Result<Vec<String>, FolderError> {
    let now = read(folder)?.paths;
    let changed = now
        .iter()
        .filter(|(path, digest)| known.get(*path) != Some(digest) && !path.contains(BESIDE))
        .map(|(path, _)| path);
    let deleted = known.keys().filter(|path| !now.contains_key(*path) && !folder.join(&***path).exists());
    Ok(changed.chain(deleted).map(ToString::to_string).collect())
}

/// Moves the record of the folder's last run into a folder of its own, and gives that run and its new folder.
pub(crate) fn shelve(folder: &Path) -> Result<Option<(RunId, std::path::PathBuf)>, FolderError> {
    let Some(run) = owner(folder) else { return Ok(None) };
    let shelf = private_folder(folder).join(EARLIER).join(run.to_string());
    let shelve = || {
        fs::create_dir_all(private_folder(&shelf))?;

        let mut names = RECORDS.into_iter().filter(|name| private_folder(folder).join(name).exists());
        names.try_for_each(|name| fs::rename(private_folder(folder).join(name), private_folder(&shelf).join(name)))?;
        std::path::absolute(&shelf)
    };
    shelve().map(|shelf| Some((run, shelf))).map_err(|error| FolderError::Io(folder.into(), error))
}
