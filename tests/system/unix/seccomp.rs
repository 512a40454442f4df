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

#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
pub fn kill_on(calls: &[c_long]) {
    install(calls, libc::SECCOMP_RET_KILL_PROCESS, libc::SECCOMP_RET_ALLOW);
}

/// Any system call but exiting then kills the process.
pub fn forbid_all() {
    install(&[libc::SYS_exit_group], libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_KILL_PROCESS);
}

fn step(code: u32, skip_if_not: u8, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: skip_if_not, k }
}

fn install(calls: &[c_long], if_listed: u32, otherwise: u32) {
    let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for &call in calls {
        steps.extend([step(BPF_JMP | BPF_JEQ, 1, call as u32), step(BPF_RET, 0, if_listed)]);
    }
    steps.push(step(BPF_RET, 0, otherwise));
    load(steps);
}

fn load(steps: Vec<sock_filter>) {
    let program = sock_fprog { len: steps.len() as u16, filter: steps.leak().as_mut_ptr() };
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program), 0);
    }
}

/// Marks a call as the real one. The kernel ignores this half of a descriptor's number.
#[cfg(target_arch = "x86_64")]
const REAL: usize = 1 << 32;

/// Takes a call's arguments, and returns its result or a negated `errno`. It runs in a signal
/// handler.
#[cfg(target_arch = "x86_64")]
pub type Body = fn([usize; 6]) -> isize;

/// Puts `body` in the place of a call whose first argument is a descriptor, to play another kernel.
#[cfg(target_arch = "x86_64")]
pub fn intercept(call: c_long, body: Body) {
    use std::sync::OnceLock;

    use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RSI};

    static BODIES: [OnceLock<Body>; 512] = [const { OnceLock::new() }; 512];
    extern "C" fn trapped(_: i32, _: usize, context: &mut libc::ucontext_t) {
        let registers = &mut context.uc_mcontext.gregs;
        let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9]
            .map(|register| registers[register as usize] as usize);
        let call = &mut registers[REG_RAX as usize];
        *call = BODIES[*call as usize].get().unwrap()(arguments) as i64;
    }
    BODIES[call as usize].set(body).unwrap();
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = trapped as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER;
        assert_eq!(libc::sigaction(libc::SIGSYS, &action, std::ptr::null_mut()), 0);
    }
    const HIGH_HALF_OF_FIRST_ARGUMENT: u32 = 20;
    load(vec![
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, 3, call as u32),
        step(BPF_LD | BPF_W | BPF_ABS, 0, HIGH_HALF_OF_FIRST_ARGUMENT),
        step(BPF_JMP | BPF_JEQ, 1, 0),
        step(BPF_RET, 0, libc::SECCOMP_RET_TRAP),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ]);
}

/// The call that `intercept` has replaced.
#[cfg(target_arch = "x86_64")]
pub fn real(call: c_long, [fd, b, c, d, e, f]: [usize; 6]) -> isize {
    match unsafe { libc::syscall(call, fd | REAL, b, c, d, e, f) } {
        -1 => -std::io::Error::last_os_error().raw_os_error().unwrap() as isize,
        result => result as isize,
    }
}
