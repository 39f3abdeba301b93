//! The folders that a command works in. What a command has touched is never followed: it may have left links.

use std::{
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use cap_std::fs::{Dir, Permissions};

use crate::protocol::{FilePath, is_script};

pub(super) const WORK: &str = "work";
pub(super) const HOME: &str = "home";
pub(super) const TEMPORARY: &str = "tmp";

/// A private folder that is removed when this is dropped.
pub(super) struct Scratch(PathBuf);

impl Scratch {
    pub(super) fn new() -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("callboard-").permissions(fs::Permissions::from_mode(0o700)).tempdir()?;
        folder.keep().canonicalize().map(Self)
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

/// Removes a tree as far as it can, also where a command has made its folders read-only.
pub(super) fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() && folder.exists() {
        let mut pending = vec![folder.to_owned()];
        while let Some(next) = pending.pop() {
            let _ = fs::set_permissions(&next, fs::Permissions::from_mode(0o700));
            let entries = fs::read_dir(next).into_iter().flatten().flatten();
            pending.extend(
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
            );
        }
        let _ = fs::remove_dir_all(folder);
    }
}

fn work_folder(own: &Path) -> io::Result<Dir> {
    fs::create_dir_all(own)?;
    let own = Dir::open_ambient_dir(own, cap_std::ambient_authority())?;
    [WORK, HOME, TEMPORARY].iter().try_for_each(|folder| own.create_dir_all(folder))?;
    own.open_dir(WORK)
}

pub(super) fn lay_out(own: &Path, files: &[(FilePath, Bytes)]) -> io::Result<()> {
    let work = work_folder(own)?;
    for (path, content) in files {
        work.create_dir_all(path.folder())?;
        work.write(&**path, content)?;
        if is_script(content) {
            work.set_permissions(&**path, Permissions::from_std(fs::Permissions::from_mode(0o755)))?;
        }
    }
    Ok(())
}

/// Leaves only what a set-up added.
pub(super) fn take_out(own: &Path, files: &[(FilePath, Bytes)]) -> io::Result<()> {
    let work = work_folder(own)?;
    files.iter().for_each(|(path, _)| drop(work.remove_file(&**path)));
    Ok(())
}

pub(super) fn tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        match entry.file_type()? {
            kind if kind.is_dir() => tree(&source, &target)?,
            kind if kind.is_symlink() => symlink(fs::read_link(source)?, target)?,
            kind if kind.is_file() => fs::copy(source, target).map(|_| ())?,
            _ => {}
        }
    }
    Ok(())
}
