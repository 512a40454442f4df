//! What other kernels do and this one does not. Seccomp makes it do the same.

use std::io::{self, ErrorKind};

use waitany::*;

use super::seccomp::{intercept, real};
use crate::support::*;

#[test]
fn an_empty_pipe_blocks_no_read_where_nowait_is_ignored() {
    alone(|| {
        // gVisor.
        intercept(libc::SYS_preadv2, |[fd, b, c, d, e, _]| {
            real(libc::SYS_preadv2, [fd, b, c, d, e, 0])
        });
        let (reader, _writer) = io::pipe()?;
        assert_error(Input::new(reader)?.try_read(&mut [0]), ErrorKind::WouldBlock, &[]);
        Ok(())
    });
}
