//! A namespace for the command, where the system lets a user have one. It adds what Landlock cannot: files' modes and
//! times are guarded too, since every mount but the command's own is read-only; `/proc` shows only the command; and
//! all its processes die with callboard, however that dies.

use std::{
    ffi::{CStr, CString},
    io,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::Path,
    process::Command,
    ptr::null,
    sync::OnceLock,
};

use super::checked;
use crate::sandbox::copy::WORK;

const READ_ONLY: u64 = 1;
const SHARED_MEMORY: &CStr = c"/dev/shm";

static POSSIBLE: OnceLock<bool> = OnceLock::new();

#[derive(Clone)]
pub(super) struct Namespace {
    own: CString,
    work: CString,
    user: String,
    group: String,
}

impl Namespace {
    /// Whether it is possible is found out once, by trying: some systems allow the namespace and nothing in it.
    pub(super) fn where_possible(own: &Path) -> io::Result<Option<Self>> {
        // SAFETY: neither takes a pointer or can fail.
        let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
        let path = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let namespace = Self {
            own: path(own)?,
            work: path(&own.join(WORK))?,
            user: format!("{user} {user} 1"),
            group: format!("{group} {group} 1"),
        };
        let possible = POSSIBLE.get_or_init(|| {
            let (trial, mut probe) = (namespace.clone(), Command::new("/bin/sh"));
            // SAFETY: `enter` neither allocates nor takes a lock.
            unsafe { probe.args(["-c", ":"]).env_clear().pre_exec(move || trial.enter().map(drop)) };
            probe.status().is_ok_and(|status| status.success())
        });
        Ok(possible.then_some(namespace))
    }

    pub(super) fn in_use() -> bool {
        POSSIBLE.get() == Some(&true)
    }

    /// Returns in a new process, the first of the namespace. Gives whether that has a `/proc` of its own.
    pub(super) fn enter(&self) -> io::Result<bool> {
        // SAFETY: each pointer is to a live C string or buffer, given with its length.
        unsafe {
            checked(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWIPC | libc::CLONE_NEWPID))?;
            for (file, text) in [
                (c"/proc/self/setgroups", "deny"),
                (c"/proc/self/uid_map", &self.user),
                (c"/proc/self/gid_map", &self.group),
            ] {
                let descriptor = libc::open(file.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC);
                checked(libc::write(descriptor, text.as_ptr().cast(), text.len()) as i64)?;
                // A mount with a file open for writing cannot be made read-only.
                libc::close(descriptor);
            }
            checked(libc::mount(self.own.as_ptr(), self.own.as_ptr(), null(), libc::MS_BIND, null()))?;
            let change = |path: &CStr, flags: i32, set: u64, clear: u64| {
                let attributes = [set, clear, 0, 0];
                checked(libc::syscall(
                    libc::SYS_mount_setattr,
                    libc::AT_FDCWD,
                    path.as_ptr(),
                    flags,
                    attributes.as_ptr(),
                    size_of_val(&attributes),
                ))
            };
            change(c"/", libc::AT_RECURSIVE, READ_ONLY, 0)?;
            change(&self.own, 0, 0, READ_ONLY)?;
            // Semaphores, as of Python's `multiprocessing`, are files there. Not every system has the folder.
            if !self.own.as_bytes().starts_with(SHARED_MEMORY.to_bytes()) {
                libc::mount(self.own.as_ptr(), SHARED_MEMORY.as_ptr(), null(), libc::MS_BIND, null());
            }
            // The working folder was entered before its mount was there.
            checked(libc::chdir(self.work.as_ptr()))?;
            checked(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as usize))?;
            match libc::fork() {
                0 => {
                    Ok(libc::mount(c"proc".as_ptr(), c"/proc".as_ptr(), c"proc".as_ptr(), libc::MS_RDONLY, null()) == 0)
                }
                ..0 => Err(io::Error::last_os_error()),
                first => stand_in_for(first),
            }
        }
    }
}

/// Stays outside the namespace, and ends as its first process does.
fn stand_in_for(first: libc::pid_t) -> ! {
    let mut status = 0;
    // SAFETY: the only pointer is to a live integer. Closing every descriptor tells the parent that the start is over.
    unsafe {
        libc::syscall(libc::SYS_close_range, 0u32, u32::MAX, 0u32);
        while libc::waitpid(first, &raw mut status, 0) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        libc::_exit(if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { 128 + libc::WTERMSIG(status) })
    }
}
