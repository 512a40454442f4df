//! A server on standard input and output, as a language server is. It answers each line with that
//! line in capitals. It ends at the end of its input, on a shutdown signal, or when the process
//! with the given id exits, even if nobody reads its output.
//!
//!     cargo run --features tokio --example stdio_server [ID OF A PROCESS TO WATCH]

use std::error::Error;
use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use waitany::{Input, OutputPipe, Process, Signals, WaitSet};

/// A longer line is answered in parts.
const LONGEST_LINE: u64 = 1 << 20;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut reasons_to_stop = WaitSet::new()?;
    reasons_to_stop.insert("a signal", &Signals::shutdown()?)?;
    if let Some(id) = std::env::args().nth(1) {
        let id = id.parse().map_err(|_| format!("'{id}' is not a process id"))?;
        reasons_to_stop.insert("the watched process", &Process::open(id)?)?;
    }
    tokio::select! {
        served = serve() => served?,
        reason = reasons_to_stop.wait_async(None) => {
            reason?;
            // By default the exit waits until the answers have been read.
            OutputPipe::stdout()?.set_exit_timeout(Duration::from_millis(100));
        }
    }
    Ok(())
}

async fn serve() -> io::Result<()> {
    let mut input = BufReader::new(Input::stdin()?);
    let mut output = OutputPipe::stdout()?;
    let mut line = Vec::new();
    while (&mut input).take(LONGEST_LINE).read_until(b'\n', &mut line).await? > 0 {
        line.make_ascii_uppercase();
        output.write_all(&line).await?;
        line.clear();
    }
    // This reports an answer that could not be written.
    output.flush().await
}
