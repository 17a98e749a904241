//! Landlock keeps a program from files. A seccomp allow-list keeps it from everything else.

use std::collections::BTreeMap;

use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, path_beneath_rules};
use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::launch::Policy;

const SYSTEM_LIBRARIES: [&str; 9] = [
    "/usr/lib",
    "/usr/lib64",
    "/lib",
    "/lib64",
    "/usr/local/lib",
    "/nix/store",
    "/etc/ld.so.cache",
    "/dev/null",
    "/dev/urandom",
];
/// The kernel starts a dynamically linked program through one of these.
const LOADERS: [&str; 5] = [
    "/lib64/ld-linux-x86-64.so.2",
    "/lib/ld-linux-aarch64.so.1",
    "/lib/ld-musl-x86_64.so.1",
    "/lib/ld-musl-aarch64.so.1",
    "/nix/store",
];

#[rustfmt::skip]
const ALWAYS: &[libc::c_long] = &[
    libc::SYS_read, libc::SYS_readv, libc::SYS_pread64, libc::SYS_write, libc::SYS_writev, libc::SYS_close, libc::SYS_lseek,
    libc::SYS_fstat, libc::SYS_newfstatat, libc::SYS_statx, libc::SYS_faccessat, libc::SYS_readlinkat, libc::SYS_getdents64,
    libc::SYS_getcwd, libc::SYS_dup, libc::SYS_dup3, libc::SYS_mmap, libc::SYS_mprotect, libc::SYS_munmap, libc::SYS_mremap,
    libc::SYS_madvise, libc::SYS_brk, libc::SYS_rt_sigaction, libc::SYS_rt_sigprocmask, libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack, libc::SYS_futex, libc::SYS_set_tid_address, libc::SYS_set_robust_list, libc::SYS_rseq,
    libc::SYS_getpid, libc::SYS_getppid, libc::SYS_gettid, libc::SYS_getuid, libc::SYS_geteuid, libc::SYS_getgid,
    libc::SYS_getegid, libc::SYS_getrandom, libc::SYS_clock_gettime, libc::SYS_clock_getres, libc::SYS_clock_nanosleep,
    libc::SYS_gettimeofday, libc::SYS_sched_getaffinity, libc::SYS_sched_yield, libc::SYS_sysinfo, libc::SYS_uname,
    libc::SYS_execve, libc::SYS_exit, libc::SYS_exit_group,
    #[cfg(target_arch = "x86_64")] libc::SYS_arch_prctl,
    #[cfg(target_arch = "x86_64")] libc::SYS_stat,
    #[cfg(target_arch = "x86_64")] libc::SYS_lstat,
    #[cfg(target_arch = "x86_64")] libc::SYS_access,
    #[cfg(target_arch = "x86_64")] libc::SYS_readlink,
    #[cfg(target_arch = "x86_64")] libc::SYS_dup2,
];

/// For node's event loop.
#[rustfmt::skip]
const EVENT_LOOP: &[libc::c_long] = &[
    libc::SYS_epoll_create1, libc::SYS_epoll_ctl, libc::SYS_epoll_pwait, libc::SYS_eventfd2, libc::SYS_pipe2, libc::SYS_ppoll,
    libc::SYS_getsockname, libc::SYS_getsockopt,
    #[cfg(target_arch = "x86_64")] libc::SYS_epoll_wait,
    #[cfg(target_arch = "x86_64")] libc::SYS_poll,
];

pub(super) fn confine(policy: &Policy) -> Result<(), String> {
    nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGKILL).map_err(|error| error.to_string())?;
    close_inherited_descriptors();
    let status = restrict_files(policy).map_err(|error| format!("Landlock failed: {error}"))?;
    if status == RulesetStatus::NotEnforced {
        return Err(
            "this kernel has no Landlock, which needs Linux 5.13 and `landlock` among its security modules".into()
        );
    }
    let filter = allow_list(policy).map_err(|error| format!("seccomp failed: {error}"))?;
    seccompiler::apply_filter(&filter).map_err(|error| format!("seccomp failed: {error}"))
}

/// Landlock does not cover a file that is already open.
fn close_inherited_descriptors() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    open.into_iter().filter(|&descriptor| descriptor > 2).for_each(|descriptor| _ = nix::unistd::close(descriptor));
}

fn restrict_files(policy: &Policy) -> Result<RulesetStatus, landlock::RulesetError> {
    let read = AccessFs::ReadFile | AccessFs::ReadDir;
    let ruleset = Ruleset::default().handle_access(AccessFs::from_all(ABI::V5))?.create()?;
    let ruleset = ruleset
        .add_rules(path_beneath_rules(SYSTEM_LIBRARIES, read))?
        .add_rules(path_beneath_rules(&policy.readable, read))?;
    let ruleset = ruleset.add_rules(path_beneath_rules(LOADERS, read | AccessFs::Execute))?;
    Ok(ruleset.add_rules(path_beneath_rules([&policy.program], read | AccessFs::Execute))?.restrict_self()?.ruleset)
}

fn masked(argument: u8, mask: u64, value: u64) -> Result<SeccompRule, seccompiler::BackendError> {
    SeccompRule::new(vec![SeccompCondition::new(
        argument,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::MaskedEq(mask),
        value,
    )?])
}

fn one_of(argument: u8, values: &[u64]) -> Result<Vec<SeccompRule>, seccompiler::BackendError> {
    values.iter().map(|&value| masked(argument, u32::MAX.into(), value)).collect()
}

fn compile(
    rules: BTreeMap<i64, Vec<SeccompRule>>,
    listed: SeccompAction,
    others: SeccompAction,
) -> Result<BpfProgram, seccompiler::BackendError> {
    SeccompFilter::new(rules, others, listed, std::env::consts::ARCH.try_into()?)?.try_into()
}

/// libc takes this error to mean an old kernel, and falls back to calls that can be filtered.
const DENIED: SeccompAction = SeccompAction::Errno(libc::ENOSYS as u32);

#[allow(clippy::unnecessary_cast, reason = "the type of these constants depends on the C library")]
fn allow_list(policy: &Policy) -> Result<BpfProgram, seccompiler::BackendError> {
    let calls = ALWAYS.iter().chain(if policy.may_start_threads { EVENT_LOOP } else { &[] });
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = calls.map(|&call| (call, Vec::new())).collect();
    // Early Landlock lets O_TRUNC empty any file that may be read.
    let changing = (libc::O_ACCMODE | libc::O_TRUNC | libc::O_CREAT) as u64;
    rules.insert(libc::SYS_openat, vec![masked(2, changing, 0)?]);
    #[cfg(target_arch = "x86_64")]
    rules.insert(libc::SYS_open, vec![masked(1, changing, 0)?]);
    rules.insert(libc::SYS_ioctl, one_of(1, &[libc::TCGETS as u64, libc::FIOCLEX as u64, libc::FIONBIO as u64])?);
    let harmless = [libc::F_GETFD, libc::F_SETFD, libc::F_GETFL, libc::F_SETFL, libc::F_DUPFD, libc::F_DUPFD_CLOEXEC];
    rules.insert(libc::SYS_fcntl, one_of(1, &harmless.map(|command| command as u64))?);
    // Reading its own limits only: root could raise them.
    let is_zero = |argument| SeccompCondition::new(argument, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, 0);
    rules.insert(libc::SYS_prlimit64, vec![SeccompRule::new(vec![is_zero(0)?, is_zero(2)?])?]);
    if policy.may_start_threads {
        rules.insert(libc::SYS_clone, vec![masked(0, libc::CLONE_THREAD as u64, libc::CLONE_THREAD as u64)?]);
    } else if policy.may_fork {
        let incidental = (libc::CLONE_CHILD_CLEARTID | libc::CLONE_CHILD_SETTID) as u32;
        rules.insert(libc::SYS_clone, vec![masked(0, (!incidental).into(), libc::SIGCHLD as u64)?]);
        rules.insert(libc::SYS_wait4, Vec::new());
        rules.insert(libc::SYS_prctl, one_of(0, &[libc::PR_SET_SECCOMP as u64, libc::PR_SET_PDEATHSIG as u64])?);
    }
    compile(rules, SeccompAction::Allow, DENIED)
}

/// The second filter, which each child of the Python server puts on itself before it sees a script.
/// A limit on processes would not do, since it does not bind root.
pub(super) fn child_filter() -> Vec<u8> {
    let rules = [libc::SYS_clone, libc::SYS_execve, libc::SYS_prctl].map(|call| (call, Vec::new()));
    let program = compile(rules.into(), DENIED, SeccompAction::Allow).unwrap_or_default();
    let encode = |step: &seccompiler::sock_filter| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    };
    program.iter().flat_map(encode).collect()
}
