use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, Command, Stdio};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::pty::{grantpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use waitany::{Input, Signal};

pub const NULL_DEVICE: &str = "/dev/null";

/// What the crate's `Signal`s are here.
const NUMBERS: [(Signal, i32); 7] = [
    (Signal::Interrupt, libc::SIGINT),
    (Signal::Quit, libc::SIGQUIT),
    (Signal::Terminate, libc::SIGTERM),
    (Signal::Hangup, libc::SIGHUP),
    (Signal::Resize, libc::SIGWINCH),
    (Signal::User1, libc::SIGUSR1),
    (Signal::User2, libc::SIGUSR2),
];

pub fn handle_count() -> usize {
    if cfg!(target_os = "linux") {
        return fs::read_dir("/proc/self/fd").unwrap().count();
    }
    (0..1 << 15).filter(|&fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } >= 0).count()
}

pub fn thread_count() -> usize {
    if cfg!(target_os = "linux") {
        return fs::read_dir("/proc/self/task").unwrap().count();
    }
    let each_thread = if cfg!(target_os = "macos") { "-M" } else { "-H" };
    let listing = Command::new("ps").args([each_thread, "-p", &process::id().to_string()]).output();
    listing.unwrap().stdout.iter().filter(|&&byte| byte == b'\n').count() - 1
}

/// For a test that needs more than the usual soft limit.
pub fn allow_many_handles() {
    let limit = getrlimit(Resource::Nofile);
    // macOS may refuse more than its `OPEN_MAX`, whatever the hard limit says.
    let current = Some(limit.maximum.unwrap_or(u64::MAX).min(10_240)).max(limit.current);
    setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
}

pub fn outrank_background_threads() {}

/// Lets a process and its children get signals without that reaching the test run.
pub fn private_console(command: &mut Command) {
    // A shell starts a background job with some of them ignored, and so does `nohup`.
    let restore = || {
        NUMBERS.iter().for_each(|&(_, number)| _ = unsafe { libc::signal(number, libc::SIG_DFL) });
        Ok(())
    };
    unsafe { command.pre_exec(restore) };
}

pub fn number_of(signal: Signal) -> i32 {
    NUMBERS.into_iter().find(|(known, _)| *known == signal).unwrap().1
}

pub fn send_to_self(signal: Signal) {
    assert_eq!(unsafe { libc::raise(number_of(signal)) }, 0);
}

pub fn send(child: &Child, signal: Signal) {
    assert_eq!(unsafe { libc::kill(child.id() as i32, number_of(signal)) }, 0);
}

/// A terminal in its default mode, and a way to type on it.
pub fn line_terminal() -> (File, impl FnMut(&str)) {
    let (mut keyboard, terminal) = pty().unwrap();
    (terminal, move |text: &str| keyboard.write_all(text.as_bytes()).unwrap())
}

/// A terminal in raw mode, and a way to type on it.
pub fn terminal() -> (Input, impl FnMut(&str)) {
    let (mut keyboard, terminal) = pty().unwrap();
    make_raw(&terminal);
    (Input::new(terminal).unwrap(), move |text: &str| keyboard.write_all(text.as_bytes()).unwrap())
}

/// The master, which stands for the keyboard, and the terminal.
pub fn pty() -> io::Result<(File, File)> {
    let open = |path: &OsStr| {
        File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path)
    };
    #[cfg(not(target_os = "freebsd"))]
    let master = open("/dev/ptmx".as_ref())?;
    #[cfg(target_os = "freebsd")]
    let master = {
        use rustix::pty::{OpenptFlags, openpt};
        File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?)
    };
    grantpt(&master)?;
    unlockpt(&master)?;
    let terminal = open(OsStr::from_bytes(ptsname(&master, Vec::new())?.as_bytes()))?;
    Ok((master, terminal))
}

/// What standard output can be beside a plain pipe: the reader's end, and the child's.
#[clippy::msrv = "1.87"]
pub fn other_streams() -> io::Result<Vec<(Box<dyn Read>, Stdio)>> {
    let (reader, non_blocking) = io::pipe()?;
    let (near, far) = UnixStream::pair()?;
    rustix::io::ioctl_fionbio(&non_blocking, true)?;
    let (client, server) = super::tcp_pair()?;
    let (master, terminal) = pty()?;
    make_raw(&terminal);
    Ok(vec![
        (Box::new(reader), non_blocking.into()),
        (Box::new(near), OwnedFd::from(far).into()),
        (Box::new(client), OwnedFd::from(server).into()),
        (Box::new(master), terminal.into()),
    ])
}

/// Makes it this process's standard input, output or error: 0, 1 or 2.
pub fn redirect(number: i32, to: impl Into<OwnedFd>) {
    let to: OwnedFd = to.into();
    assert_eq!(unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&to), number) }, number);
}

/// Every write to it fails, although its reader is still there.
pub fn failing_stream() -> io::Result<OwnedFd> {
    std::net::UdpSocket::bind("127.0.0.1:0").map(Into::into)
}

/// Each read of the first returns what one call wrote to the second.
pub fn message_stream() -> io::Result<(File, OwnedFd)> {
    let (reader, writer) = std::os::unix::net::UnixDatagram::pair()?;
    Ok((OwnedFd::from(reader).into(), writer.into()))
}

pub fn close_stdout() {
    assert_eq!(unsafe { libc::close(1) }, 0);
}

fn make_raw(terminal: &File) {
    let mut mode = tcgetattr(terminal).unwrap();
    mode.make_raw();
    tcsetattr(terminal, OptionalActions::Now, &mode).unwrap();
}

/// Passes `open` the path of a new FIFO, which is removed afterwards.
pub fn with_fifo<T>(open: impl FnOnce(&Path) -> T) -> T {
    let name = format!("waitany-fifo-{}-{}", process::id(), fastrand::u64(..));
    let path = std::env::temp_dir().join(name);
    let terminated = CString::new(path.as_os_str().as_bytes()).unwrap();
    assert_eq!(unsafe { libc::mkfifo(terminated.as_ptr(), 0o600) }, 0);
    let opened = open(&path);
    fs::remove_file(path).unwrap();
    opened
}

/// Tells the terminal's program that its size has changed.
pub fn resize() {
    send_to_self(Signal::Resize);
}

pub fn interrupt_self() {
    send_to_self(Signal::Interrupt);
}

/// Starts a child that can be interrupted, and whose output is to be read.
pub fn spawn_interruptible(command: &mut Command) -> Child {
    private_console(command);
    command.spawn().unwrap()
}

pub fn interrupt(child: &Child) {
    send(child, Signal::Interrupt);
}

/// Loads a library, calls a function of it and unloads it. True if it is still in memory.
pub fn call_and_unload(library: &Path, function: &std::ffi::CStr) -> bool {
    let path = CString::new(library.as_os_str().as_bytes()).unwrap();
    unsafe {
        let module = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!module.is_null());
        let function: Option<extern "C" fn()> =
            std::mem::transmute(libc::dlsym(module, function.as_ptr()));
        function.unwrap()();
        assert_eq!(libc::dlclose(module), 0);
        !libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD).is_null()
    }
}

/// The processor time that a running child has used so far.
#[cfg(not(target_os = "macos"))]
pub fn cpu_time(child: &Child) -> std::time::Duration {
    let mut clock = 0;
    let mut time = unsafe { std::mem::zeroed() };
    assert_eq!(unsafe { libc::clock_getcpuclockid(child.id() as libc::pid_t, &mut clock) }, 0);
    assert_eq!(unsafe { libc::clock_gettime(clock, &mut time) }, 0);
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// macOS has no clock for another process. Its `ps` prints minutes and seconds, as in `0:01.25`.
#[cfg(target_os = "macos")]
pub fn cpu_time(child: &Child) -> std::time::Duration {
    let ps = Command::new("ps").args(["-o", "time=", "-p", &child.id().to_string()]).output();
    let time = String::from_utf8(ps.unwrap().stdout).unwrap();
    let seconds =
        time.trim().split(':').fold(0.0, |sum, part| sum * 60.0 + part.parse::<f64>().unwrap());
    std::time::Duration::from_secs_f64(seconds)
}
