//! Confinement on macOS, by `sandbox-exec`. Other systems have none, and refuse.

use std::{io, path::Path, process::Command};

use super::Cell;

const PROGRAM: &str = "/usr/bin/sandbox-exec";
const PROFILE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata)
(allow signal (target same-sandbox))
(allow file-read* (literal "/") (subpath "/System") (subpath "/Library/Developer") (subpath "/Applications/Xcode.app"))
(allow file-read* (subpath "/opt/homebrew/Cellar") (subpath "/usr/local/Cellar") (subpath "/private/var/select"))
(allow file-read* file-write* (literal "/dev/null") (subpath (param "OWN")))
"#;
const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd") (global-name "com.apple.SystemConfiguration.configd"))
"#;

pub(super) fn missing() -> Option<String> {
    (!Path::new(PROGRAM).exists()).then(|| "this system has neither Landlock nor sandbox-exec".into())
}

/// Paths go in as parameters, so that none can be read as part of the profile.
pub(super) fn confined(program: &str, cell: &Cell<'_>) -> io::Result<Command> {
    let (mut command, mut profile) =
        (Command::new(PROGRAM), [PROFILE, if cell.network { NETWORK } else { "" }].concat());
    command.arg("-D").arg(format!("OWN={}", cell.own.display()));
    for (index, path) in cell.readable.iter().enumerate() {
        command.arg("-D").arg(format!("READ{index}={}", path.canonicalize()?.display()));
        profile += &format!("(allow file-read* (subpath (param \"READ{index}\")))\n");
    }
    command.args(["-p", &profile, "--", program]);
    Ok(command)
}

/// How many processes a group has, and their resident bytes.
pub(super) fn census(group: u32) -> (usize, u64) {
    let listing =
        Command::new("/bin/ps").args(["-o", "rss=", "-g", &group.to_string()]).output().map(|output| output.stdout);
    let listing = String::from_utf8_lossy(&listing.unwrap_or_default()).into_owned();
    let sizes = listing.split_whitespace().filter_map(|kibibytes| kibibytes.parse::<u64>().ok());
    sizes.fold((0, 0), |(processes, bytes), size| (processes + 1, bytes + size * 1024))
}
