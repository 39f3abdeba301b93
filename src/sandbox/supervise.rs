//! Watching a command: its time, its memory, its processes and its output.

use std::{
    collections::VecDeque,
    io::{self, Read},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, Stdio},
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{CommandOutput, platform};

/// Half of what is kept of a stream, less room for the note that says what was left out.
const KEPT: usize = (1 << 19) - 64;
const MOST_PROCESSES: usize = 256;
const MOST_MEMORY: u64 = 4 << 30;
const CENSUS_INTERVAL: Duration = Duration::from_millis(100);

pub(super) fn run(mut command: Command, program: &str, timeout: Duration) -> io::Result<CommandOutput> {
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
            let exit_code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            return Ok(CommandOutput {
                exit_code,
                stderr: format!("{program}: {error}\n"),
                ..CommandOutput::default()
            });
        }
        Err(error) => return Err(error),
    };
    let (stdout, stderr) = (Capture::start(child.stdout.take()), Capture::start(child.stderr.take()));
    let watched = watch(&mut child, timeout);
    end_group(child.id());
    let (status, (timed_out, excess)) = (child.wait()?, watched?);
    Ok(CommandOutput {
        exit_code: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1),
        stdout: stdout.finish(),
        stderr: stderr.finish()
            + &excess.map(|excess| format!("\n[ended for using more than {excess}]\n")).unwrap_or_default(),
        timed_out,
        changes: None,
    })
}

/// Waits until the command ends or must be ended. Gives whether its time ran out, or else what it used too much of.
fn watch(child: &mut Child, timeout: Duration) -> io::Result<(bool, Option<String>)> {
    let (began, mut counted) = (Instant::now(), Instant::now());
    while child.try_wait()?.is_none() {
        if began.elapsed() >= timeout {
            return Ok((true, None));
        }
        if counted.elapsed() >= CENSUS_INTERVAL {
            counted = Instant::now();
            match platform::census(child.id()) {
                (processes, _) if processes > MOST_PROCESSES => {
                    return Ok((false, Some(format!("{MOST_PROCESSES} processes"))));
                }
                (_, memory) if memory > MOST_MEMORY => {
                    return Ok((false, Some(format!("{} GiB of memory", MOST_MEMORY >> 30))));
                }
                _ => {}
            }
        }
        thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(20)));
    }
    Ok((false, None))
}

#[expect(unsafe_code, reason = "the standard library signals one process, and not a group")]
pub(crate) fn end_group(leader: u32) {
    // SAFETY: it takes no pointer. The group's id is its leader's, and is not reused while the group has members.
    unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
}

#[derive(Default)]
struct Kept {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: usize,
}

/// Reads a stream to its end, so that its writer never blocks, and keeps only its two ends.
struct Capture(Arc<Mutex<Kept>>, JoinHandle<()>);

impl Capture {
    fn start(stream: Option<impl Read + Send + 'static>) -> Self {
        let kept = Arc::<Mutex<Kept>>::default();
        let shared = kept.clone();
        let read = move || {
            let (Some(mut stream), mut buffer) = (stream, vec![0; 1 << 16]) else { return };
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                let kept = &mut *shared.lock();
                let (start, rest) = buffer[..length].split_at(length.min(KEPT - kept.start.len()));
                kept.start.extend(start);
                kept.end.extend(rest);
                kept.left_out += kept.end.drain(..kept.end.len().saturating_sub(KEPT)).len();
            }
        };
        Self(kept, thread::spawn(read))
    }

    /// An unconfined command can leave a process behind that keeps the stream open, so the wait is bounded.
    fn finish(self) -> String {
        let began = Instant::now();
        while !self.1.is_finished() && began.elapsed() < Duration::from_secs(1) {
            thread::sleep(Duration::from_millis(1));
        }
        let Kept { mut start, end, left_out } = std::mem::take(&mut *self.0.lock());
        if left_out > 0 {
            start.extend(format!("\n[{left_out} bytes are left out]\n").bytes());
        }
        start.extend(end);
        String::from_utf8_lossy(&start).into_owned()
    }
}
