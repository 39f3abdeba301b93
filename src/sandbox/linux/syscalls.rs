//! The system calls that would reach past Landlock.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen::Dword, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// Other processes' memory, kernel key rings, shared memory and queues, and ways around this very filter.
const NEVER: [i64; 17] = [
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_msgget,
    libc::SYS_msgrcv,
    libc::SYS_semget,
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_truncate,
];
const SIGNALS: [i64; 6] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];

/// Each with the place of its mode. 452 is `fchmodat2`, everywhere.
const MODE_CHANGES: &[(i64, u8)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, 1),
    (libc::SYS_fchmod, 1),
    (libc::SYS_fchmodat, 2),
    (452, 2),
];

/// A call matches if it has no rules, or if any of them holds.
type Rules = BTreeMap<i64, Vec<SeccompRule>>;

pub(super) fn filters(
    network: bool,
    signals_are_scoped: bool,
    mounts_are_read_only: bool,
) -> Result<[BpfProgram; 3], BackendError> {
    let when = |argument, test, value: i32| {
        SeccompRule::new(vec![SeccompCondition::new(argument, Dword, test, value as u64)?])
    };
    let mut denied: Rules =
        NEVER.iter().chain(SIGNALS.iter().filter(|_| !signals_are_scoped)).map(|call| (*call, Vec::new())).collect();
    denied.insert(libc::SYS_socket, if network { vec![when(0, SeccompCmpOp::Eq, libc::AF_UNIX)?] } else { Vec::new() });
    // A datagram socket can be aimed at any other, even if it was made as one of a pair.
    let datagrams = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| when(1, SeccompCmpOp::MaskedEq(0xf), kind));
    denied.insert(libc::SYS_socketpair, datagrams.into_iter().collect::<Result<_, _>>()?);
    denied.insert(libc::SYS_prlimit64, vec![when(0, SeccompCmpOp::Ne, 0)?]);
    // These succeed without effect. Nothing then leaves the process group, by which all is counted and ended.
    let mut ignored: Rules = [(libc::SYS_setsid, Vec::new()), (libc::SYS_setpgid, Vec::new())].into();
    // Landlock lets any file's mode be changed. Linkers need to make one executable, and every other change is ignored.
    for &(call, mode) in MODE_CHANGES.iter().filter(|_| !mounts_are_read_only) {
        let taken_away = [0o400, 0o200, 0o100].map(|bit| when(mode, SeccompCmpOp::MaskedEq(bit), 0));
        let given = [0o4000, 0o2000, 0o020, 0o002].map(|bit| when(mode, SeccompCmpOp::MaskedEq(bit as u64), bit));
        ignored.insert(call, taken_away.into_iter().chain(given).collect::<Result<_, _>>()?);
    }
    let compile = |rules, errno: i32| {
        SeccompFilter::new(
            rules,
            SeccompAction::Allow,
            SeccompAction::Errno(errno as u32),
            std::env::consts::ARCH.try_into()?,
        )?
        .try_into()
    };
    Ok([compile(denied, libc::EPERM)?, compile(ignored, 0)?, no_second_numbering()])
}

/// On x86-64 every call has a second number, with bit 30 set, which the other filters would not know it by.
fn no_second_numbering() -> BpfProgram {
    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1 << 30, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ]
}
