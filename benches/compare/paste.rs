//! Reading a paste from a console. The benchmark starts itself again to get a console of its own.

use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{env, io};

use waitany::Input;
use windows_sys::Win32::System::Console::{
    INPUT_RECORD, KEY_EVENT, ReadConsoleInputW, SetConsoleMode, WriteConsoleInputW,
};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use crate::table::{compare, is_wanted, repeat};

const TITLE: &str = "A paste of 4,000 characters";
const CHARACTERS: usize = 4000;
const HELPER: &str = "WAITANY_BENCH_HAS_CONSOLE";

pub fn run() -> io::Result<()> {
    if is_wanted(TITLE) {
        let mut command = Command::new(env::current_exe()?);
        command.env(HELPER, "1").env_remove("WAITANY_PROC_IO").creation_flags(CREATE_NO_WINDOW);
        let output = command.output()?;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        print!("{}", String::from_utf8_lossy(&output.stdout));
    }
    Ok(())
}

pub fn run_as_helper() -> io::Result<bool> {
    if env::var_os(HELPER).is_none() {
        return Ok(false);
    }
    let console = File::options().read(true).write(true).open("CONIN$")?;
    // Raw mode, in which the text needs no Enter.
    assert_ne!(unsafe { SetConsoleMode(console.as_raw_handle(), 0) }, 0);
    let input = Input::new(console.try_clone()?)?;
    let read_records = || {
        let mut records = [INPUT_RECORD::default(); 1024];
        let mut count = 0;
        let mut left = 2 * CHARACTERS;
        while left > 0 {
            assert_ne!(
                unsafe {
                    ReadConsoleInputW(
                        console.as_raw_handle(),
                        records.as_mut_ptr(),
                        1024,
                        &mut count,
                    )
                },
                0
            );
            left -= count as usize;
        }
        Ok(())
    };
    let read_text = || {
        let mut left = CHARACTERS;
        while left > 0 {
            input.wait(None)?;
            left -= input.try_read(&mut [0; 8192])?;
        }
        Ok(())
    };
    compare(
        TITLE,
        3,
        &mut [
            ("its records, 1,024 at a time", &mut |times| {
                after_pasting(times, &console, read_records)
            }),
            ("waitany `Input`", &mut |times| after_pasting(times, &console, read_text)),
        ],
    )?;
    Ok(true)
}

fn after_pasting(
    times: u32,
    console: &File,
    read: impl Fn() -> io::Result<()>,
) -> io::Result<Duration> {
    let record = |number: usize| {
        let mut record = INPUT_RECORD { EventType: KEY_EVENT as u16, ..Default::default() };
        record.Event.KeyEvent.bKeyDown = (number % 2 == 0).into();
        record.Event.KeyEvent.wRepeatCount = 1;
        record.Event.KeyEvent.uChar.UnicodeChar = u16::from(b'a') + (number / 2 % 26) as u16;
        record
    };
    let records: Vec<INPUT_RECORD> = (0..2 * CHARACTERS).map(record).collect();
    let once = |_| {
        let handle = console.as_raw_handle();
        let count = records.len() as u32;
        assert_ne!(unsafe { WriteConsoleInputW(handle, records.as_ptr(), count, &mut 0) }, 0);
        repeat(1, &read)
    };
    (0..times).map(once).sum()
}
