use std::future::poll_fn;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use futures_lite::future::poll_once;
use tokio::io::AsyncReadExt;
use tokio::task::coop::has_budget_remaining;
use tokio::time::timeout;
use waitany::*;

use crate::support::*;

#[tokio::test]
async fn a_timeout_around_a_loop_over_a_ready_source_fires() -> Result {
    async fn is_ended_by_timeout(mut step: impl AsyncFnMut()) -> bool {
        let forever = async {
            loop {
                step().await;
            }
        };
        timeout(ms(50), forever).await.is_err()
    }
    let _watchdog = watchdog();
    let event = Event::new()?;
    let mut null = Input::new(std::fs::File::open(os::NULL_DEVICE)?)?;
    event.set()?;
    let mut set = set_of(&[&event]);
    assert!(is_ended_by_timeout(async || _ = event.wait_async(None).await).await);
    assert!(is_ended_by_timeout(async || _ = set.wait_async(GENEROUS).await).await);
    assert!(is_ended_by_timeout(async || _ = poll_fn(|cx| set.poll_wait(cx)).await).await);
    assert!(is_ended_by_timeout(async || _ = null.read(&mut [0]).await).await);
    Ok(())
}

#[tokio::test]
async fn with_no_budget_left_a_nested_block_on_goes_on_and_a_zero_timeout_never_yields() -> Result {
    let _watchdog = watchdog();
    let event = Event::new()?;
    let timer = Timer::after(ms(50))?;
    event.set()?;
    let mut set = set_of(&[&event]);
    for _ in 0..1000 {
        assert!(block_on(event.wait_async(None))?);
        assert_eq!(block_on(set.wait_async(None))?, Some(0));
        assert_eq!(block_on(poll_fn(|cx| set.poll_wait(cx)))?, 0);
    }
    assert!(!has_budget_remaining());
    assert!(block_on(timer.wait_async(None))?);
    assert!(block_on(poll_once(event.wait_async(None))).is_none());
    assert!(block_on(poll_once(event.wait_async(ZERO))).is_some());
    assert!(block_on(poll_once(set.wait_async(ZERO))).is_some());
    Ok(())
}

#[test]
fn async_stdin_can_be_cancelled_loses_no_byte_and_does_not_hold_up_exit() -> Result {
    let _watchdog = watchdog();
    let mut child =
        child(&["echo-lines=30"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut stdin = child.stdin.take().unwrap();
    let stdout = child.stdout.take().unwrap();
    let mut echoes = BufReader::new(stdout).lines();
    for number in 0..30 {
        write!(stdin, "line ")?;
        std::thread::sleep(ms(number % 4));
        writeln!(stdin, "{number}")?;
        assert_eq!(echoes.next().unwrap()?, format!("line {number}"));
    }
    assert!(child.wait()?.success(), "its stdin is still open");
    Ok(())
}

#[test]
fn a_read_touches_no_more_of_a_roomy_buffer_than_of_a_small_one() -> Result {
    use tokio::io::{AsyncRead, ReadBuf};
    let _watchdog = watchdog();
    let (reader, mut writer) = std::io::pipe()?;
    let mut input = Input::new(reader)?;
    for capacity in [64 << 10, 128 << 20] {
        writer.write_all(&[7; 1000])?;
        let mut room = Vec::with_capacity(capacity);
        let mut buffer = ReadBuf::uninit(room.spare_capacity_mut());
        block_on(poll_fn(|cx| std::pin::Pin::new(&mut input).poll_read(cx, &mut buffer)))?;
        assert_eq!((buffer.filled(), buffer.initialized().len()), (&[7; 1000][..], 64 << 10));
    }
    Ok(())
}
