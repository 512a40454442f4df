//! Having the kernel refuse system calls, for the calling thread and those that it starts.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter, sock_fprog};

/// The calls in which the background thread may sleep.
pub const SLEEPS: &[c_long] = &[
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_pselect6,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_epoll_wait,
];

pub fn refuse(calls: &[c_long], errno: i32) {
    install(calls, libc::SECCOMP_RET_ERRNO | errno as u32, libc::SECCOMP_RET_ALLOW);
}

/// Any system call but exiting then kills the process.
pub fn forbid_all() {
    install(&[libc::SYS_exit_group], libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_KILL_PROCESS);
}

fn install(calls: &[c_long], if_listed: u32, otherwise: u32) {
    let step =
        |code: u32, skip_if_not, k| sock_filter { code: code as u16, jt: 0, jf: skip_if_not, k };
    let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for &call in calls {
        steps.extend([step(BPF_JMP | BPF_JEQ, 1, call as u32), step(BPF_RET, 0, if_listed)]);
    }
    steps.push(step(BPF_RET, 0, otherwise));
    let program = sock_fprog { len: steps.len() as u16, filter: steps.leak().as_mut_ptr() };
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program), 0);
    }
}
