//! Signals raced against every way of giving up. Each must arrive exactly once: a lost one hangs
//! the test, and a doubled one fails it.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures_lite::future::{poll_once, yield_now};
use tokio::runtime::Builder;
use tokio_util::sync::CancellationToken;
use waitany::*;

use crate::support::*;

const SIGNALS: usize = 20_000;
/// More than there are waiter threads that go unshared.
const LANES: u64 = 8;

fn micros(random: &mut fastrand::Rng, most: u64) -> Duration {
    Duration::from_micros(random.u64(..=most))
}

/// One task and the thread that signals it, one signal at a time.
async fn lane(seed: u64, with_tokio: bool) -> Result {
    let event = Event::auto_reset()?;
    let semaphore = Semaphore::new(0, 9)?;
    let (orders, inbox) = mpsc::channel::<(usize, Duration, CancellationToken)>();
    let signaler = thread::spawn({
        let event = event.clone();
        let semaphore = semaphore.clone();
        move || {
            for (round, (index, delay, token)) in inbox.into_iter().enumerate() {
                if delay > Duration::from_micros(100) {
                    thread::sleep(delay)
                } else {
                    spin(delay)
                }
                if round % 2 == 0 {
                    token.cancel();
                }
                if index == 0 { event.set() } else { semaphore.release(1).map(drop) }.unwrap();
                token.cancel();
            }
        }
    });

    let list = [event.handle(), semaphore.handle()];
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..SIGNALS / LANES as usize {
        let index = random.usize(..2);
        let token = CancellationToken::new();
        let way = random.u8(..if with_tokio { 6 } else { 4 });
        // The signal is aimed at the moment of giving up. Timeouts last about a millisecond.
        let delay = micros(&mut random, if matches!(way, 3 | 5) { 1500 } else { 60 });
        let mut wait = wait_for_handles_async(&list, None);
        assert!(poll_once(&mut wait).await.is_none(), "a signal came twice");
        orders.send((index, delay, token.clone())).unwrap();
        let raced = match way {
            0 | 1 => {
                if random.bool() {
                    spin(micros(&mut random, 60))
                } else {
                    thread::yield_now()
                }
                yield_now().await;
                if way == 0 { wait.cancel()? } else { dropped(wait) }
            }
            2 => wait.cancel_on(token.cancelled()).await?,
            3 => {
                drop(wait);
                wait_for_handles_async(&list, micros(&mut random, 1000)).await?
            }
            4 => tokio::select! { first = wait => first?, () = token.cancelled() => None },
            _ => tokio::time::timeout(micros(&mut random, 1000), wait).await.unwrap_or(Ok(None))?,
        };
        let first = match raced {
            Some(first) => first,
            None => wait_for_handles_async(&list, None).await?.unwrap(),
        };
        assert_eq!(first.index(), index);
    }
    drop(orders);
    signaler.join().unwrap();
    assert_eq!(wait_for_handles(&list, ZERO)?, None);
    Ok(())
}

fn dropped(_: WaitFuture<'_>) -> Option<Signaled<'_>> {
    None
}

fn on_tokio(builder: &mut Builder) -> Result {
    builder.enable_time().build()?.block_on(async {
        let lanes: Vec<_> = (0..LANES).map(|seed| tokio::spawn(lane(seed, true))).collect();
        for lane in lanes {
            lane.await??;
        }
        Ok(())
    })
}

#[test]
fn under_block_on() {
    let _watchdog = watchdog();
    thread::scope(|scope| {
        for seed in 0..LANES {
            scope.spawn(move || block_on(lane(seed, false)).unwrap());
        }
    });
}

#[test]
fn under_tokio_with_one_thread() -> Result {
    let _watchdog = watchdog();
    on_tokio(&mut Builder::new_current_thread())
}

#[test]
fn under_tokio_with_several_threads() -> Result {
    let _watchdog = watchdog();
    on_tokio(Builder::new_multi_thread().worker_threads(4))
}

#[test]
fn counts_are_conserved_across_sets_that_remove_drop_and_time_out() -> Result {
    const RELEASES: usize = 4000;
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, RELEASES as u32)?;
    let done = Event::new()?;
    let consume = |seed| -> Result<usize> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut set = WaitSet::new()?;
        let mut taken = 0;
        while !done.wait(ZERO)? {
            let key = random.u8(..2);
            if !set.contains(&key) {
                set.insert(key, &semaphore)?;
            }
            let served = match random.u8(..6) {
                0 => set.remove(&key).map(|_| None)?,
                1 => WaitSet::new().map(|empty| set = empty).map(|()| None)?,
                2 => set.wait(micros(&mut random, 300))?,
                3 => block_on(set.wait_async(micros(&mut random, 300)))?,
                4 => block_on(poll_once(set.wait_async(None))).unwrap_or(Ok(None))?,
                _ => set.wait(ZERO)?,
            };
            taken += usize::from(served.is_some());
        }
        Ok(taken)
    };
    let taken = thread::scope(|scope| {
        let consumers = [1, 2].map(|seed| scope.spawn(move || consume(seed).unwrap()));
        for _ in 0..RELEASES {
            semaphore.release(1).unwrap();
            thread::sleep(Duration::from_micros(100));
        }
        done.set().unwrap();
        consumers.map(|consumer| consumer.join().unwrap())
    });
    assert!(taken[0] > 0 && taken[1] > 0);
    assert_eq!(taken[0] + taken[1] + drain(&semaphore), RELEASES);
    Ok(())
}
