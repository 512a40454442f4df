//! A GUI thread's loop: window messages, a timer and a worker's result, from one wait. The window
//! is message-only, so it needs no display. Windows only.
//!
//!     cargo run --example message_loop

#[cfg(windows)]
fn main() -> std::io::Result<()> {
    use std::thread;
    use std::time::Duration;

    use waitany::win32::{HandleOrMessage, wait_for_handles_or_messages};
    use waitany::{Event, Timer, Waitable};

    let window = window::Window::new()?;
    let frame = Timer::every(Duration::from_millis(20))?;
    let done = Event::auto_reset()?;
    let worker = thread::spawn({
        let done = done.clone();
        move || {
            // A sent message blocks this thread until the loop below has dispatched it.
            window.set_title("working");
            thread::sleep(Duration::from_millis(100));
            done.set()
        }
    });

    let mut frames = 0;
    while let Some(news) = wait_for_handles_or_messages(&[frame.handle(), done.handle()], None)? {
        match news {
            HandleOrMessage::Message if window::dispatch_all() => {}
            HandleOrMessage::Message => break,
            // A timer that is not cleared would starve the window.
            HandleOrMessage::Handle(first) if first.is(&frame) => frames += frame.tick()?,
            HandleOrMessage::Handle(_) => {
                println!("the worker is done, and the title is \"{}\"", window.title());
                window::post_quit();
            }
        }
    }
    println!("quit after {frames} frames");
    worker.join().expect("the worker does not panic")
}

/// The program's own window calls, which a GUI library would make.
#[cfg(windows)]
mod window {
    use std::io;
    use std::ptr::{null, null_mut};

    use windows_sys::Win32::UI::WindowsAndMessaging::*;

    #[derive(Clone, Copy)]
    pub struct Window(usize);

    fn wide(text: &str) -> Vec<u16> {
        text.encode_utf16().chain([0]).collect()
    }

    impl Window {
        pub fn new() -> io::Result<Self> {
            let class = wide("STATIC");
            let none = null_mut();
            // SAFETY: the class's name ends with a NUL, and the other pointers may be null.
            let window = unsafe {
                CreateWindowExW(
                    0,
                    class.as_ptr(),
                    null(),
                    0,
                    0,
                    0,
                    0,
                    0,
                    HWND_MESSAGE,
                    none,
                    none,
                    null(),
                )
            };
            if window.is_null() {
                Err(io::Error::last_os_error())
            } else {
                Ok(Self(window as usize))
            }
        }

        pub fn set_title(self, title: &str) {
            let title = wide(title);
            // SAFETY: the text ends with a NUL, and the call returns only once it has been read.
            unsafe { SendMessageW(self.0 as _, WM_SETTEXT, 0, title.as_ptr() as isize) };
        }

        pub fn title(self) -> String {
            let mut units = [0; 64];
            // SAFETY: the buffer is writable for the length given.
            let length = unsafe { GetWindowTextW(self.0 as _, units.as_mut_ptr(), 64) };
            String::from_utf16_lossy(&units[..length as usize])
        }
    }

    /// Empties the thread's queue without blocking. Returns false after `WM_QUIT`.
    pub fn dispatch_all() -> bool {
        let mut message = MSG::default();
        // SAFETY: `message` is writable, and is dispatched as it came.
        unsafe {
            while PeekMessageW(&mut message, null_mut(), 0, 0, PM_REMOVE) != 0 {
                if message.message == WM_QUIT {
                    return false;
                }
                TranslateMessage(&message);
                DispatchMessageW(&message);
            }
        }
        true
    }

    pub fn post_quit() {
        // SAFETY: it takes no pointers.
        unsafe { PostQuitMessage(0) };
    }
}

#[cfg(not(windows))]
fn main() -> Result<(), &'static str> {
    Err("only Windows has window messages")
}
