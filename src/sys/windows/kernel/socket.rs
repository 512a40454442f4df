//! Winsock's calls, and opening the driver that lies beneath it.

use std::io;
use std::os::windows::io::{AsRawSocket, BorrowedSocket, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Wdk::Foundation::OBJECT_ATTRIBUTES;
use windows_sys::Wdk::Storage::FileSystem::NtOpenFile;
use windows_sys::Win32::Foundation::UNICODE_STRING;
use windows_sys::Win32::Networking::WinSock::{
    FIONBIO, SIO_BASE_HANDLE, SIO_BSP_HANDLE, SIO_BSP_HANDLE_POLL, SIO_BSP_HANDLE_SELECT, SOCKET,
    WSAENOTSOCK, WSAIoctl, WSANOTINITIALISED, ioctlsocket,
};
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_READ, FILE_SHARE_WRITE, SYNCHRONIZE};
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;

use super::error::check_status;
use super::handle::own;
use crate::sys::error::not_a_socket;

pub(crate) fn set_nonblocking(socket: BorrowedSocket<'_>) -> io::Result<()> {
    // SAFETY: Winsock checks the socket, and the argument is readable.
    if unsafe { ioctlsocket(socket.as_raw_socket() as SOCKET, FIONBIO, &mut 1) } == 0 {
        return Ok(());
    }
    let error = io::Error::last_os_error();
    Err(match error.raw_os_error() {
        // A process that has not started Winsock has no sockets.
        Some(WSAENOTSOCK | WSANOTINITIALISED) => not_a_socket(error),
        _ => error,
    })
}

pub(crate) fn open_driver() -> io::Result<OwnedHandle> {
    // With a path behind the device's name, this is a handle to the driver and not a socket.
    let mut path: Vec<u16> = r"\Device\Afd\waitany".encode_utf16().collect();
    let bytes = size_of_val(&*path) as u16;
    let name = UNICODE_STRING { Length: bytes, MaximumLength: bytes, Buffer: path.as_mut_ptr() };
    let size = size_of::<OBJECT_ATTRIBUTES>() as u32;
    let attributes = OBJECT_ATTRIBUTES { Length: size, ObjectName: &name, ..Default::default() };
    let mut handle = null_mut();
    let mut status = IO_STATUS_BLOCK::default();
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE;
    // SAFETY: every pointer is good for the call, and the handle is new.
    unsafe {
        check_status(NtOpenFile(&mut handle, SYNCHRONIZE, &attributes, &mut status, sharing, 0))?;
        own(handle)
    }
}

/// The socket that the driver knows, below any layered service providers.
pub(crate) fn base_of(socket: BorrowedSocket<'_>) -> io::Result<SOCKET> {
    let ask = |socket: SOCKET, question: u32| -> io::Result<SOCKET> {
        let mut answer: SOCKET = 0;
        let output = (&raw mut answer).cast();
        let size = size_of::<SOCKET>() as u32;
        // SAFETY: `output` is writable for `size` bytes, and the call does not outlast them.
        match unsafe {
            WSAIoctl(socket, question, null(), 0, output, size, &mut 0, null_mut(), None)
        } {
            0 => Ok(answer),
            _ => Err(io::Error::last_os_error()),
        }
    };
    let socket = socket.as_raw_socket() as SOCKET;
    ask(socket, SIO_BASE_HANDLE).or_else(|error| {
        // Some providers reject that query, but answer one of these.
        let others = [SIO_BSP_HANDLE_SELECT, SIO_BSP_HANDLE_POLL, SIO_BSP_HANDLE].into_iter();
        let mut answers = others.filter_map(|question| ask(socket, question).ok());
        let below = answers.find(|&below| below != socket).ok_or(error)?;
        Ok(ask(below, SIO_BASE_HANDLE).unwrap_or(below))
    })
}
