//! A commit for each stage of a new project.

use std::{
    io::{self, Write},
    path::Path,
    process::{Command, Stdio},
};

/// Nothing that a team wrote is run, and nothing asks the user for a passphrase.
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "user.name=callboard",
    "user.email=callboard@localhost",
];

/// Commits `paths`, and nothing else that the user may have staged. Does nothing where git is not installed.
pub(crate) fn commit(folder: &Path, paths: &[&str], subject: &str) -> io::Result<()> {
    let listed = paths.join("\0");
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command
            .current_dir(folder)
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .arg("--literal-pathspecs")
            .args(arguments);
        // Inside a hook, these would point git at another repository.
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].iter().fold(&mut command, Command::env_remove);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        child.stdin.take().map(|mut input| input.write_all(listed.as_bytes()));
        let output = child.wait_with_output()?;
        // With nothing to commit, git fails and says nothing here.
        let failed = !output.status.success() && !output.stderr.is_empty();
        if failed { Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned())) } else { Ok(()) }
    };
    let begun = if folder.join(".git").exists() { Ok(()) } else { git(&["init", "--quiet"]) };
    let from_input = ["--pathspec-from-file=-", "--pathspec-file-nul"];
    let committed = begun.and_then(|()| git(&[&["add", "--force"], &from_input[..]].concat()));
    match committed.and_then(|()| git(&[&["commit", "--quiet", "--message", subject], &from_input[..]].concat())) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
