//! Keys and other records, with line input off.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use waitany::*;
use windows_sys::Win32::System::Console::*;

use super::{screen, shown};
use crate::support::os::{key, record_of as other};
use crate::support::*;
use crate::windows::foreign::WAYS;
use crate::windows::imports::intercept;

struct Console(File);

impl Console {
    /// Also makes it the standard input, in raw mode.
    fn open() -> Result<(Self, Input)> {
        let file = File::options().read(true).write(true).open("CONIN$")?;
        assert_ne!(unsafe { SetStdHandle(STD_INPUT_HANDLE, file.as_raw_handle()) }, 0);
        assert_ne!(unsafe { FlushConsoleInputBuffer(file.as_raw_handle()) }, 0);
        os::make_raw(&file);
        Ok((Self(file), Input::stdin()?))
    }

    fn write(&self, records: &[INPUT_RECORD]) -> Result {
        os::write_records(records);
        Ok(())
    }

    fn press(&self, text: &str) -> Result {
        os::press(text);
        Ok(())
    }
}

/// Reads for as long as a wait says that there is something.
fn read_all(input: &Input, buffer_size: usize) -> Result<String> {
    let mut text = Vec::new();
    let mut bytes = vec![0; buffer_size];
    while input.wait(ZERO)? {
        let count = input.try_read(&mut bytes)?;
        assert_ne!(count, 0);
        text.extend(&bytes[..count]);
    }
    assert_error(input.try_read(&mut bytes), ErrorKind::WouldBlock, &[]);
    Ok(String::from_utf8(text).unwrap())
}

#[test]
fn records_without_text_end_no_wait() {
    alone_with(os::private_console, || {
        let (console, input) = Console::open()?;
        assert_eq!(input.kind(), InputKind::Terminal);
        let noise =
            [key(97, false, 1), key(0, true, 1), other(FOCUS_EVENT), other(MOUSE_EVENT)].repeat(40);
        let waits: [&dyn Fn(Timeout) -> Result<bool>; 3] = [
            &|timeout| input.wait(timeout),
            &|timeout| block_on(input.wait_async(timeout)),
            &|timeout| {
                let mut set = WaitSet::new()?;
                set.insert((), &input)?;
                Ok(set.wait(timeout)?.is_some())
            },
        ];
        for wait in waits {
            console.write(&noise[..1])?;
            assert!(!wait(ZERO)?);
            console.write(&noise)?;
            assert!(!during(|| console.write(&noise), || wait(ms(50).into()))?);
            let noise_then_key = || {
                console.write(&noise)?;
                std::thread::sleep(ms(10));
                console.press("k")
            };
            assert!(during(noise_then_key, || wait(Timeout::INFINITE))?);
            assert_eq!(read_all(&input, 8)?, "k");
        }
        Ok(())
    });
}

#[test]
fn noise_on_the_console_hides_no_later_handle() {
    alone_with(os::private_console, || {
        let (console, input) = Console::open()?;
        let event = Event::auto_reset()?;
        event.set()?;
        console.write(&[key(97, false, 1)])?;
        assert!(wait_for_handles(&[input.handle(), event.handle()], ZERO)?.unwrap().is(&event));

        let task = Task::new();
        let wait = task.start(input.wait_async(None));
        console.write(&[key(97, false, 1)])?;
        std::thread::sleep(ms(20));
        assert!(!wait.cancel()?);
        Ok(())
    });
}

#[test]
fn text_is_read_whole_through_any_buffer() {
    alone_with(os::private_console, || {
        let (console, input) = Console::open()?;
        for buffer_size in [1, 2, 3, 64] {
            console.press("aé😀\r\u{1a}")?;
            console.write(&[
                key(0xE9, true, 3),
                key(0xDC00, true, 1),
                key(0xD83D, true, 1),
                key(98, true, 1),
            ])?;
            assert_eq!(read_all(&input, buffer_size)?, "aé😀\r\u{1a}ééé\u{FFFD}\u{FFFD}b");
        }

        console.write(&[key(0xD83D, true, 1)])?;
        assert!(!input.wait(ms(10))?, "half a character is not text yet");
        console.write(&[key(0xDE00, true, 1)])?;
        assert_eq!(input.try_read(&mut [0])?, 1);
        let mut set = WaitSet::new()?;
        set.insert((), &input)?;
        assert_eq!((set.wait(None)?, input.try_read(&mut [0; 8])?), (Some(()), 3));
        Ok(())
    });
}

#[test]
fn after_a_timed_out_wait_another_reader_gets_every_key() {
    alone_with(os::private_console, || {
        let (mut console, input) = Console::open()?;
        assert_ne!(unsafe { SetConsoleMode(console.0.as_raw_handle(), 0) }, 0);
        assert!(!input.wait(ms(20))? && !block_on(input.wait_async(ms(20)))?);
        console.press("abc")?;
        assert!(input.wait(None)?);
        let mut bytes = [0; 3];
        console.0.read_exact(&mut bytes)?;
        assert_eq!(&bytes, b"abc");
        Ok(())
    });
}

#[test]
fn the_plain_handle_reports_every_record() {
    alone_with(os::private_console, || {
        let (console, _) = Console::open()?;
        let flush = || assert_ne!(unsafe { FlushConsoleInputBuffer(console.0.as_raw_handle()) }, 0);
        for wait in WAYS {
            wait(console.0.as_handle(), &mut || console.write(&[other(FOCUS_EVENT)]).unwrap())?;
            flush();
        }
        let mut set = WaitSet::new()?;
        console.press("a")?;
        set.insert((), &console.0.as_handle())?;
        flush();
        assert_eq!(set.wait(ms(2))?, None, "it must not come stale");

        let task = Task::new();
        assert!(set.poll_wait(&mut task.context()).is_pending());
        console.press("a")?;
        task.await_wake();
        flush();
        assert_eq!(set.wait(ms(2))?, None, "nor after its waiter has seen it");
        Ok(())
    });
}

#[test]
fn the_consoles_output_is_not_an_input() {
    alone_with(os::private_console, || {
        let screen = File::options().read(true).write(true).open("CONOUT$")?;
        assert_error(Input::new(screen), ErrorKind::Unsupported, &["ready"]);
        Ok(())
    });
}

#[test]
fn the_prompt_example_reads_a_line() {
    alone_with(os::private_console, || {
        let mut command = example("prompt");
        let mut prompt = command.arg("999").stdin(os::console()).stdout(screen()).spawn()?;
        eventually("it asks", || shown().0 == ["Continue? [Y/n] 999 s"]);
        os::type_keys("yo<left><bs>");
        // A tick must not move the cursor.
        std::thread::sleep(ms(1500));
        os::type_keys("n<enter>");
        assert!(prompt.wait()?.success());
        assert_eq!(shown().0, ["Continue? [Y/n] 999 s no", "", "no", ""]);
        Ok(())
    });
}

static CALLS: AtomicUsize = AtomicUsize::new(0);

#[test]
fn a_paste_is_read_in_batches() {
    alone_with(os::private_console, || {
        let (console, input) = Console::open()?;
        let text = "päste ".repeat(667);
        console.press(&text)?;
        intercept!(PeekConsoleInputW(a: usize, b: usize, c: u32, d: usize) -> i32, |real| {
            CALLS.fetch_add(1, SeqCst);
            real(a, b, c, d)
        });
        assert_eq!(read_all(&input, 8192)?, text);
        assert!(CALLS.load(SeqCst) < 40, "{CALLS:?} peeks");
        Ok(())
    });
}

#[test]
fn a_read_leaves_the_keys_that_do_not_fit_for_another_reader() {
    alone_with(os::private_console, || {
        let (mut console, input) = Console::open()?;
        assert_ne!(unsafe { SetConsoleMode(console.0.as_raw_handle(), 0) }, 0);
        console.press("abcd")?;
        let mut bytes = [0; 2];
        assert_eq!((input.try_read(&mut bytes)?, &bytes), (2, b"ab"));
        console.0.read_exact(&mut bytes)?;
        assert_eq!(&bytes, b"cd");
        Ok(())
    });
}

#[test]
fn a_typed_nul_arrives_and_other_keys_without_text_do_not() {
    alone_with(os::private_console, || {
        let (console, input) = Console::open()?;
        let chord = |code: u8, held: u32| {
            let mut record = key(0, true, 1);
            record.Event.KeyEvent.wVirtualKeyCode = code.into();
            record.Event.KeyEvent.dwControlKeyState = held;
            record
        };
        let ctrl = LEFT_CTRL_PRESSED;
        let control_key = 0x11;
        let left_arrow = 0x25;
        console.write(&[chord(control_key, ctrl), chord(left_arrow, ctrl), chord(b'2', 0)])?;
        console.write(&[chord(b'2', ctrl | RIGHT_ALT_PRESSED)])?;
        assert_eq!(read_all(&input, 8)?, "");
        console.write(&[chord(b'2', ctrl | SHIFT_PRESSED), chord(b' ', RIGHT_CTRL_PRESSED)])?;
        assert_eq!(read_all(&input, 8)?, "\0\0");
        Ok(())
    });
}

#[test]
fn a_handle_that_is_signaled_with_an_empty_queue_does_not_spin_a_wait() {
    // As after a switch of screen buffers: it stays signaled until a read empties the queue.
    static IS_STUCK: AtomicBool = AtomicBool::new(false);
    fn is_stuck(handle: usize) -> bool {
        IS_STUCK.load(SeqCst) && unsafe { GetConsoleMode(handle as _, &mut 0) } != 0
    }
    alone_with(os::private_console, || {
        let (console, input) = Console::open()?;
        intercept!(WaitForMultipleObjectsEx(count: u32, list: *const usize, a: i32, b: u32, c: i32) -> u32, |real| {
            CALLS.fetch_add(1, SeqCst);
            let stuck = (0..count).find(|&at| is_stuck(unsafe { *list.add(at as usize) }));
            stuck.unwrap_or_else(|| real(count, list, a, b, c))
        });
        intercept!(WaitForSingleObject(handle: usize, millis: u32) -> u32, |real| {
            if is_stuck(handle) { 0 } else { real(handle, millis) }
        });
        intercept!(ReadConsoleInputW(a: usize, b: usize, c: u32, d: usize) -> i32, |real| {
            IS_STUCK.store(false, SeqCst);
            real(a, b, c, d)
        });
        intercept!(GetProcAddress(module: usize, name: *const i8) -> usize, |real| {
            let is_read = unsafe { std::ffi::CStr::from_ptr(name) } == c"ReadConsoleInputExW";
            if is_read { 0 } else { real(module, name) }
        });
        for wait in EVERY_WAY {
            IS_STUCK.store(true, SeqCst);
            CALLS.store(0, SeqCst);
            assert!(!wait(input.handle(), ms(200).into())?);
            assert!(CALLS.load(SeqCst) < 20, "{CALLS:?} waits");
        }
        IS_STUCK.store(true, SeqCst);
        assert!(
            input.try_read(&mut [0]).is_err() && !IS_STUCK.load(SeqCst),
            "a read loop would spin"
        );
        console.press("k")?;
        assert_eq!(read_all(&input, 8)?, "k");
        Ok(())
    });
}

#[test]
fn a_queue_that_is_emptied_after_our_peek_blocks_no_read() {
    /// Windows' own, which Wine lacks.
    extern "system" fn read_with_flags(
        console: usize,
        records: usize,
        room: u32,
        count: *mut u32,
        flags: u16,
    ) -> i32 {
        let console = console as _;
        unsafe {
            GetNumberOfConsoleInputEvents(console, count);
            if flags == 2 && *count == 0 {
                1
            } else {
                ReadConsoleInputW(console, records as _, room, count)
            }
        }
    }
    alone_with(os::private_console, || {
        let (console, input) = Console::open()?;
        intercept!(GetProcAddress(module: usize, name: *const i8) -> usize, |real| {
            match unsafe { std::ffi::CStr::from_ptr(name) }.to_bytes() {
                b"wine_get_version" => 0,
                b"ReadConsoleInputExW" => read_with_flags as *const () as usize,
                _ => real(module, name),
            }
        });
        console.press("a")?;
        assert_eq!(read_all(&input, 8)?, "a");
        // As Ctrl-Break does.
        intercept!(PeekConsoleInputW(console: usize, b: usize, c: u32, d: usize) -> i32, |real| {
            let result = real(console, b, c, d);
            unsafe { FlushConsoleInputBuffer(console as _) };
            result
        });
        console.press("b")?;
        assert_error(input.try_read(&mut [0; 8]), ErrorKind::WouldBlock, &[]);
        console.write(&[other(FOCUS_EVENT)])?;
        assert!(!input.wait(ZERO)?);
        Ok(())
    });
}

#[test]
fn a_plain_handle_whose_queue_was_emptied_ends_no_async_wait() {
    alone_with(os::private_console, || {
        let (console, _) = Console::open()?;
        let task = Task::new();
        let wait = task.start(wait_for_handles_async(&[console.0.as_handle().into()], None));
        console.press("a")?;
        task.await_wake();
        assert_ne!(unsafe { FlushConsoleInputBuffer(console.0.as_raw_handle()) }, 0);
        let wait = task.start(wait);
        console.press("b")?;
        assert!(task.finish(wait)?.is_some());
        Ok(())
    });
}
