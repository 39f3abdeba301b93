//! Confinement on Linux, with no root and no other program: Landlock for files, and seccomp for the rest.
//!
//! What runs between `fork` and `exec` only makes system calls, on values that were prepared before the fork.

#![expect(unsafe_code, reason = "confinement is applied between fork and exec, by raw system calls")]

mod namespace;
mod syscalls;

use std::{
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
    sync::LazyLock,
};

use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};

use self::namespace::Namespace;
use super::Cell;

/// With the first version of Landlock no file can be moved to another folder, which compilers do.
const LEAST_LANDLOCK: i64 = 2;
/// From this version on, Landlock keeps signals inside the sandbox.
const SIGNAL_SCOPE: i64 = 6;
/// For each process. The processor time also ends a busy process that has lost its supervisor.
const LIMITS: [(u32, u64); 4] = [
    (libc::RLIMIT_DATA as _, 8 << 30),
    (libc::RLIMIT_FSIZE as _, 2 << 30),
    (libc::RLIMIT_CPU as _, 3_600),
    (libc::RLIMIT_CORE as _, 0),
];

// SAFETY: with no attributes and this flag, the call only returns the version.
static LANDLOCK: LazyLock<i64> =
    LazyLock::new(|| unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) });

pub(super) fn missing() -> Option<String> {
    if *LANDLOCK < LEAST_LANDLOCK {
        return Some("the kernel does not offer Landlock (it needs Linux 5.19, with Landlock enabled)".into());
    }
    syscalls::filters(false, true, true).err().map(|error| format!("seccomp cannot be used ({error})"))
}

pub(super) fn confined(program: &str, cell: &Cell<'_>) -> io::Result<Command> {
    let rules =
        file_rules(cell).map_err(io::Error::other)?.ok_or_else(|| io::Error::other("Landlock is not available"))?;
    let namespace = Namespace::where_possible(cell.own)?;
    let filters =
        syscalls::filters(cell.network, *LANDLOCK >= SIGNAL_SCOPE, namespace.is_some()).map_err(io::Error::other)?;
    let confine = move || {
        if namespace.as_ref().map(Namespace::enter).transpose()? == Some(true) {
            allow_proc(&rules)?;
        }
        shed_rights()?;
        // SAFETY: the descriptor is an open ruleset.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) })?;
        filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error()))
    };
    // The first process of a namespace is deaf to signals and inherits every orphan, so a shell takes that place. It
    // reads none of the command's words.
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"(exec "$@"); exit $?"#, "sh", program]);
    // SAFETY: `confine` neither allocates nor takes a lock.
    unsafe { command.pre_exec(confine) };
    Ok(command)
}

fn file_rules(cell: &Cell<'_>) -> Result<Option<OwnedFd>, landlock::RulesetError> {
    let (all, read) = (AccessFs::from_all(ABI::V5), AccessFs::from_read(ABI::V5));
    let rules = Ruleset::default().handle_access(all)?.scope(Scope::from_all(ABI::V6))?.create()?;
    let rules = rules.add_rules(path_beneath_rules(&cell.readable, read))?;
    Ok(rules.add_rules(path_beneath_rules([cell.own, "/dev/null".as_ref()], all))?.into())
}

/// The namespace's own `/proc` is not there until after the fork, so its rule is added by hand.
fn allow_proc(rules: &OwnedFd) -> io::Result<()> {
    #[repr(C, packed)]
    struct Beneath(u64, libc::c_int);
    const PATH_BENEATH: u32 = 1;
    // SAFETY: the pointers are to a C string, and to a live value of the layout that the call expects.
    unsafe {
        let rule = Beneath(
            (AccessFs::ReadFile | AccessFs::ReadDir).bits(),
            libc::open(c"/proc".as_ptr(), libc::O_PATH | libc::O_CLOEXEC),
        );
        checked(libc::syscall(libc::SYS_landlock_add_rule, rules.as_raw_fd(), PATH_BENEATH, &raw const rule, 0u32))
    }
}

/// Root stays root by name, and loses every capability for good.
fn shed_rights() -> io::Result<()> {
    const CAPABILITIES_V3: u32 = 0x2008_0522;
    // SAFETY: each pointer is to a live value of the layout that its call expects.
    unsafe {
        for (resource, most) in LIMITS {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            checked(libc::getrlimit(resource as _, &raw mut limit))?;
            limit = libc::rlimit { rlim_cur: limit.rlim_cur.min(most), rlim_max: limit.rlim_max.min(most) };
            checked(libc::setrlimit(resource as _, &raw const limit))?;
        }
        checked(libc::syscall(libc::SYS_capset, [CAPABILITIES_V3, 0].as_mut_ptr(), [0u32; 6].as_ptr()))?;
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize))?;
        checked(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as usize))?;
        // Descriptors that callboard itself inherited must not reach the command.
        checked(libc::syscall(libc::SYS_close_range, 3u32, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))
    }
}

fn checked(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// How many processes a group has, and the bytes of their private memory.
pub(super) fn census(group: u32) -> (usize, u64) {
    let ids =
        fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    // SAFETY: it takes no pointer.
    let members = ids.filter(|id: &libc::pid_t| unsafe { libc::getpgid(*id) } == group as libc::pid_t);
    // Outside a namespace stands a fork of callboard itself, whose memory is not the command's.
    let members = members.filter(|id| !(Namespace::in_use() && *id == group as libc::pid_t));
    let private = |id| {
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    members.fold((0, 0), |(processes, bytes), id| (processes + 1, bytes + private(id).unwrap_or(0) * 1024))
}
