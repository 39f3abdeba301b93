//! The folder that receives a run's files. All writes go through a handle to it, so none can land outside.

mod folder;
pub(crate) mod git;
pub(crate) mod project;

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use cap_std::fs::{Dir, OpenOptions, Permissions, PermissionsExt};

use crate::protocol::{self, Digest, FilePath, RunId};

pub(crate) use folder::{check, create_named_after, discard, owner, private_folder, release};

/// What a run keeps for itself inside its folder.
const PRIVATE: &str = ".callboard";
/// In [`PRIVATE`], the id of the run that the folder belongs to.
const OWNER: &str = "run";
/// In [`PRIVATE`], all that belongs to that run. The owner is last, so that it is the last to go.
const RECORDS: [&str; 3] = ["journal", WRITTEN, OWNER];
/// In [`PRIVATE`], a log of what was written to each path.
const WRITTEN: &str = "written";
/// In [`PRIVATE`], a folder for each of a project's earlier runs.
const EARLIER: &str = "earlier";
/// Added to the name of a run's version of a file that the user has changed.
const BESIDE: &str = "callboard-new";

/// Why a folder cannot take a run's files.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FolderError {
    /// It holds something already.
    #[error("{} is not empty; give --out a new or empty folder", .0.display())]
    NotEmpty(PathBuf),
    /// It holds another run.
    #[error("{0} is not empty: it holds a run, which `callboard resume {0}` continues")]
    Taken(String),
    /// It is a project that a later run has worked on.
    #[error("a later run has worked on {}, so this one cannot go on there; start a new run, or resume this one with --out and a new folder", .0.display())]
    Superseded(PathBuf),
    /// A project cannot be read.
    #[error("cannot read the project at {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    /// The system refused.
    #[error("cannot write {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

#[derive(Debug)]
pub(crate) struct Workspace {
    pub(crate) path: PathBuf,
    /// Whether it was empty when it was claimed.
    pub(crate) is_new: bool,
    root: Dir,
    /// What was last written to each path.
    written: HashMap<FilePath, Digest>,
    /// The paths that were last found to hold the user's own version.
    pub(crate) kept: BTreeSet<FilePath>,
}

impl Workspace {
    /// Makes `folder` the run's, unless it is already. It must be new or empty.
    pub(crate) fn claim(folder: &Path, run: RunId) -> Result<Self, FolderError> {
        check(folder, run)?;
        let is_new = owner(folder).is_none();
        Ok(Self { is_new, ..Self::adopt(folder, run)? })
    }

    /// The same for a folder that holds a project, and no other run.
    pub(crate) fn adopt(folder: &Path, run: RunId) -> Result<Self, FolderError> {
        let open = || {
            if owner(folder).is_none() {
                let private = private_folder(folder);
                fs::create_dir_all(folder)?;

                let mut builder = fs::DirBuilder::new();

                std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
                builder.recursive(true).create(&private)?;
                // Of two runs that are given one folder at the same moment, one fails here.
                fs::File::create_new(private.join(OWNER))?.write_all(run.to_string().as_bytes())?;
                fs::write(private.join(".gitignore"), "*\n")?;
            }
            let (log, mut written) =
                (fs::read(private_folder(folder).join(WRITTEN)).unwrap_or_default(), HashMap::new());
            // An entry that a crash cut short makes its file count as the user's. It must not hide those that follow.
            if protocol::decode_each(&log, |entry| written.extend([entry])).is_err() {
                let mut sound = Vec::new();
                written.iter().for_each(|entry| protocol::encode(&entry, &mut sound));
                fs::write(private_folder(folder).join(WRITTEN), sound)?;
            }
            Ok(Self {
                is_new: false,
                kept: BTreeSet::new(),
                written,
                path: std::path::absolute(folder)?,
                root: Dir::open_ambient_dir(folder, cap_std::ambient_authority())?,
            })
        };
        open().map_err(|error| FolderError::Io(folder.into(), error))
    }

    /// Brings a file up to date, in one step. One that holds neither what was last written there nor, before that, its
    /// `original` was changed by the user: it is left alone, and this returns false.
    pub(crate) fn update(
        &mut self,
        path: &FilePath,
        content: &Bytes,
        original: Option<Digest>,
    ) -> Result<bool, FolderError> {
        let digest = Digest::of_bytes(content);
        let mut update = || {
            match self.root.read(&**path).map(|found| Digest::of_bytes(&found)) {
                Ok(found) if found == digest => {}
                Ok(found) if Some(found) != self.written.get(path).copied().or(original) => return Ok(false),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                // A file of the user's own that is gone was deleted on purpose.
                Err(_) if original.is_some() => return Ok(false),
                _ => self.replace(path, content)?,
            }
            if self.written.insert(path.clone(), digest) != Some(digest) {
                let mut entry = Vec::new();
                protocol::encode(&(path, digest), &mut entry);
                self.root
                    .open_with(format!("{PRIVATE}/{WRITTEN}"), OpenOptions::new().create(true).append(true))?
                    .write_all(&entry)?;
            }
            Ok(true)
        };
        let updated = update().map_err(|error| FolderError::Io(self.path.join(&**path), error))?;
        if updated {
            self.kept.remove(path);
        } else {
            self.kept.insert(path.clone());
        }
        Ok(updated)
    }

    /// Writes a version next to the user's own, under a name whose file they have not changed, and returns that.
    pub(crate) fn put_beside(&mut self, path: &FilePath, content: &Bytes) -> Result<Option<FilePath>, FolderError> {
        let numbered = (2..).map(|number| format!("{path}.{BESIDE}-{number}"));
        for beside in
            [format!("{path}.{BESIDE}")].into_iter().chain(numbered).map_while(|name| FilePath::new(&name).ok())
        {
            if self.update(&beside, content, None)? {
                return Ok(Some(beside));
            }
            self.kept.remove(&beside);
        }
        Ok(None)
    }

    /// Whether the run has ever written `path` here.
    pub(crate) fn has_written(&self, path: &FilePath) -> bool {
        self.written.contains_key(path)
    }

    /// The draft is synced, so that a power cut cannot leave an empty file that looks like the user's doing.
    fn replace(&self, path: &FilePath, content: &[u8]) -> io::Result<()> {
        let name = format!("{PRIVATE}/draft-{}", std::process::id());
        self.root.create_dir_all(path.folder())?;
        let mut draft = self.root.create(&name)?;
        if let Ok(earlier) = self.root.metadata(&**path) {
            draft.set_permissions(earlier.permissions())?;
        } else if protocol::is_script(content) {
            let mode = draft.metadata()?.permissions().mode();
            draft.set_permissions(Permissions::from_mode(mode | (mode & 0o444) >> 2))?;
        }
        draft.write_all(content).and_then(|()| draft.sync_data())?;
        self.root.rename(&name, &self.root, &**path)
    }
}
