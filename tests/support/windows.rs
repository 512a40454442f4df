use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, Read};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, Command, Stdio};
use std::ptr::{null, null_mut};

use waitany::{Input, Signal, Timeout};
use windows_sys::Wdk::System::SystemInformation::NtQuerySystemInformation;
use windows_sys::Win32::Foundation::{FreeLibrary, HANDLE, LocalFree, STATUS_INFO_LENGTH_MISMATCH};
use windows_sys::Win32::System::Console::*;
use windows_sys::Win32::System::Diagnostics::ToolHelp::*;
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress, LoadLibraryW};
use windows_sys::Win32::System::Threading::*;

pub const NULL_DEVICE: &str = "NUL";

pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// From the system's table, because `GetProcessHandleCount` always says 0 under Wine.
#[clippy::msrv = "1.87"]
pub fn handle_count() -> usize {
    const EXTENDED_HANDLE_INFORMATION: i32 = 64;
    // A count and a spare word, then entries: three words, of which the second is the process, and
    // 16 more bytes.
    const ENTRY_WORDS: usize = 3 + 16 / size_of::<usize>();
    // Win32 keeps one more handle open from a process's first anonymous pipe on.
    drop(std::io::pipe().unwrap());
    let mut table = vec![0_usize; 1 << 16];
    loop {
        let address = table.as_mut_ptr().cast();
        let size = size_of_val(&*table) as u32;
        match unsafe {
            NtQuerySystemInformation(EXTENDED_HANDLE_INFORMATION, address, size, &mut 0)
        } {
            0 => break,
            STATUS_INFO_LENGTH_MISMATCH => table.resize(table.len() * 4, 0),
            status => panic!("NtQuerySystemInformation: {status:#x}"),
        }
    }
    let entries = table[2..].chunks(ENTRY_WORDS).take(table[0]);
    entries.filter(|entry| entry[1] == process::id() as usize).count()
}

/// Counts only those whose names start with "waitany". Windows' loader starts and ends threads of
/// its own at any time.
pub fn thread_count() -> usize {
    let mut count = 0;
    unsafe {
        let snapshot = OwnedHandle::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0));
        let mut entry =
            THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
        let mut has_entry = Thread32First(snapshot.as_raw_handle(), &mut entry);
        while has_entry != 0 {
            let is_here = entry.th32OwnerProcessID == process::id();
            count += usize::from(is_here && thread_name(entry.th32ThreadID).starts_with("waitany"));
            has_entry = Thread32Next(snapshot.as_raw_handle(), &mut entry);
        }
    }
    count
}

/// Empty for a thread that has ended.
fn thread_name(id: u32) -> String {
    unsafe {
        let thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, id);
        if thread.is_null() {
            return String::new();
        }
        let thread = OwnedHandle::from_raw_handle(thread);
        let mut name = null_mut();
        if GetThreadDescription(thread.as_raw_handle(), &mut name) < 0 {
            return String::new();
        }
        let units: Vec<u16> = (0..).map(|at| *name.add(at)).take_while(|&unit| unit != 0).collect();
        LocalFree(name.cast());
        String::from_utf16_lossy(&units)
    }
}

pub fn allow_many_handles() {}

/// For a test that keeps the background threads busy. Windows would not run it beside them.
pub fn outrank_background_threads() {
    assert_ne!(unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST) }, 0);
}

/// Starts the thread that Windows would start for a console event, since Wine delivers only Ctrl-C.
pub fn start_control_thread(process: HANDLE, event: u32) -> OwnedHandle {
    unsafe {
        let module = GetModuleHandleW(wide("kernelbase.dll").as_ptr());
        let routine: LPTHREAD_START_ROUTINE =
            std::mem::transmute(GetProcAddress(module, c"CtrlRoutine".as_ptr().cast()));
        let argument = std::ptr::without_provenance(event as usize);
        let thread = CreateRemoteThread(process, null(), 0, routine, argument, 0, null_mut());
        assert!(!thread.is_null());
        OwnedHandle::from_raw_handle(thread)
    }
}

fn event_of(signal: Signal) -> u32 {
    match signal {
        Signal::Interrupt => CTRL_C_EVENT,
        Signal::Quit => CTRL_BREAK_EVENT,
        Signal::Terminate => CTRL_SHUTDOWN_EVENT,
        Signal::Hangup => CTRL_CLOSE_EVENT,
        other => panic!("{other:?} is no control event"),
    }
}

pub fn send_to_self(signal: Signal) {
    match signal {
        Signal::Resize => {
            resize();
            assert!(!Input::new(console()).unwrap().wait(Timeout::ZERO).unwrap());
        }
        Signal::Interrupt => interrupt_self(),
        _ => drop(start_control_thread(unsafe { GetCurrentProcess() }, event_of(signal))),
    }
}

pub fn send(child: &Child, signal: Signal) {
    start_control_thread(child.as_raw_handle(), event_of(signal));
}

pub fn console() -> File {
    File::options().read(true).write(true).open("CONIN$").unwrap()
}

pub fn write_records(records: &[INPUT_RECORD]) {
    let console = console();
    let count = records.len() as u32;
    assert_ne!(
        unsafe { WriteConsoleInputW(console.as_raw_handle(), records.as_ptr(), count, &mut 0) },
        0
    );
}

pub fn key(unit: u16, down: bool, repeats: u16) -> INPUT_RECORD {
    let mut record = record_of(KEY_EVENT);
    record.Event.KeyEvent.bKeyDown = down.into();
    record.Event.KeyEvent.wRepeatCount = repeats;
    record.Event.KeyEvent.uChar.UnicodeChar = unit;
    record
}

pub fn record_of(kind: u32) -> INPUT_RECORD {
    INPUT_RECORD { EventType: kind as u16, ..Default::default() }
}

pub fn press(text: &str) {
    let strokes = text.encode_utf16().flat_map(|unit| [key(unit, true, 1), key(unit, false, 1)]);
    write_records(&strokes.collect::<Vec<_>>());
}

/// Types text, and keys such as `<left>` or `<ctrl-bs>`, with the key codes that a keyboard sends.
pub fn type_keys(mut keys: &str) {
    const NAMED: [(&str, u16, u16); 12] = [
        ("enter", 0x0D, 0x0D),
        ("bs", 0x08, 0x08),
        ("tab", 0x09, 0x09),
        ("esc", 0x1B, 0x1B),
        ("end", 0x23, 0),
        ("home", 0x24, 0),
        ("left", 0x25, 0),
        ("up", 0x26, 0),
        ("right", 0x27, 0),
        ("down", 0x28, 0),
        ("delete", 0x2E, 0),
        ("f7", 0x76, 0),
    ];
    let mut records = Vec::new();
    let mut add = |code: u16, unit: u16, held: u32| {
        for is_down in [true, false] {
            let mut record = key(unit, is_down, 1);
            record.Event.KeyEvent.wVirtualKeyCode = code;
            record.Event.KeyEvent.dwControlKeyState = held;
            records.push(record);
        }
    };
    while let Some(first) = keys.chars().next() {
        if first != '<' {
            first.encode_utf16(&mut [0; 2]).iter().for_each(|&unit| add(0, unit, 0));
            keys = &keys[first.len_utf8()..];
            continue;
        }
        let name;
        (name, keys) = keys[1..].split_once('>').unwrap();
        let plain = name.trim_start_matches("ctrl-");
        let (_, code, unit) = NAMED.into_iter().find(|known| known.0 == plain).unwrap();
        let held = if plain == name { 0 } else { LEFT_CTRL_PRESSED };
        add(code, if name == "ctrl-bs" { 0x7F } else { unit }, held);
    }
    write_records(&records);
}

pub fn make_raw(console: &File) {
    let console = console.as_raw_handle();
    let mut mode = 0;
    assert_ne!(unsafe { GetConsoleMode(console, &mut mode) }, 0);
    assert_ne!(
        unsafe { SetConsoleMode(console, mode & !(ENABLE_LINE_INPUT | ENABLE_ECHO_INPUT)) },
        0
    );
}

/// The test's `private_console` in its default mode, and a way to type on it.
pub fn line_terminal() -> (File, impl FnMut(&str)) {
    (console(), |text: &str| press(&text.replace('\n', "\r")))
}

/// The test's `private_console` in raw mode, and a way to type on it.
pub fn terminal() -> (Input, impl FnMut(&str)) {
    make_raw(&console());
    assert_ne!(unsafe { FlushConsoleInputBuffer(console().as_raw_handle()) }, 0);
    (Input::new(console()).unwrap(), press)
}

/// What standard output can be beside a plain pipe: the reader's end, and the child's.
#[clippy::msrv = "1.87"]
pub fn other_streams() -> io::Result<Vec<(Box<dyn Read>, Stdio)>> {
    use windows_sys::Win32::System::Pipes::{PIPE_NOWAIT, SetNamedPipeHandleState};
    let (reader, never_waits) = io::pipe()?;
    let pipe = never_waits.as_raw_handle();
    assert_ne!(unsafe { SetNamedPipeHandleState(pipe, &PIPE_NOWAIT, null(), null()) }, 0);
    Ok(vec![(Box::new(reader), never_waits.into())])
}

/// The reader's end and the child's, which is not overlapped: Win32 promises a synchronous write on
/// no other kind.
pub fn socket_stream() -> io::Result<(Box<dyn Read>, Stdio)> {
    use std::os::windows::io::{AsRawSocket, FromRawSocket, IntoRawSocket};

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
    use windows_sys::Win32::Networking::WinSock::*;
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let flags = WSA_FLAG_NO_HANDLE_INHERIT;
    let raw = unsafe { WSASocketW(AF_INET.into(), SOCK_STREAM, 0, null(), 0, flags) };
    assert_ne!(raw, INVALID_SOCKET);
    let socket = unsafe { socket2::Socket::from_raw_socket(raw as _) };
    socket.connect(&listener.local_addr()?.into())?;
    let stream = unsafe { Stdio::from_raw_handle(socket.into_raw_socket() as _) };
    // A child that inherited the reader's end would never see it close.
    let reader = listener.accept()?.0;
    let handle = reader.as_raw_socket() as _;
    assert_ne!(unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) }, 0);
    Ok((Box::new(reader), stream))
}

/// Makes it this process's standard input, output or error: 0, 1 or 2.
pub fn redirect(number: usize, to: impl Into<OwnedHandle>) {
    let handle = std::os::windows::io::IntoRawHandle::into_raw_handle(to.into());
    let stream = [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE][number];
    assert_ne!(unsafe { SetStdHandle(stream, handle) }, 0);
}

/// Every write to it fails, although its reader is still there.
pub fn failing_stream() -> io::Result<OwnedHandle> {
    File::open(std::env::current_exe()?).map(Into::into)
}

/// Each read of the first returns what one call wrote to the second.
pub fn message_stream() -> io::Result<(File, OwnedHandle)> {
    use windows_sys::Win32::Storage::FileSystem::PIPE_ACCESS_DUPLEX;
    use windows_sys::Win32::System::Pipes::*;
    let path = format!(r"\\.\pipe\waitany-messages-{}-{}", process::id(), fastrand::u64(..));
    let name = wide(&path);
    let mode = PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE;
    let server = unsafe {
        let server = CreateNamedPipeW(
            name.as_ptr(),
            PIPE_ACCESS_DUPLEX,
            mode,
            1,
            1 << 16,
            1 << 16,
            0,
            null(),
        );
        File::from_raw_handle(server)
    };
    Ok((server, File::options().read(true).write(true).open(path)?.into()))
}

pub fn close_stdout() {
    assert_ne!(unsafe { SetStdHandle(STD_OUTPUT_HANDLE, null_mut()) }, 0);
}

/// Tells the terminal's program that its size has changed.
pub fn resize() {
    write_records(&[record_of(WINDOW_BUFFER_SIZE_EVENT)]);
}

/// Lets a process and its children be interrupted without that reaching the test run.
pub fn private_console(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

/// The "ignore Ctrl-C" flag is inherited, and a CI service may have set it.
pub fn heed_ctrl_c() {
    assert_ne!(unsafe { SetConsoleCtrlHandler(None, 0) }, 0);
}

/// It reaches every process on this console, so the test needs a `private_console`.
pub fn interrupt_self() {
    heed_ctrl_c();
    assert_ne!(unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) }, 0);
}

pub fn spawn_interruptible(command: &mut Command) -> Child {
    heed_ctrl_c();
    command.spawn().unwrap()
}

/// Windows cannot aim Ctrl-C at one process, so this one gets it too, and lets it pass.
pub fn interrupt(_: &Child) {
    extern "system" fn survive(_: u32) -> i32 {
        1
    }
    assert_ne!(unsafe { SetConsoleCtrlHandler(Some(survive), 1) }, 0);
    interrupt_self();
}

/// Loads a library, calls a function of it and unloads it. True if it is still in memory.
pub fn call_and_unload(library: &Path, function: &CStr) -> bool {
    let path = wide(library);
    unsafe {
        let module = LoadLibraryW(path.as_ptr());
        assert!(!module.is_null());
        let function: Option<extern "C" fn()> =
            std::mem::transmute(GetProcAddress(module, function.as_ptr().cast()));
        function.unwrap()();
        assert_ne!(FreeLibrary(module), 0);
        !GetModuleHandleW(path.as_ptr()).is_null()
    }
}
