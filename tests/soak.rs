//! Threads, tasks and sets race for shared semaphores, and keep giving up, on a machine with more
//! busy threads than cores. `WAITANY_SOAK_SIGNALS` makes it longer; see `docs/testing.md`.

mod support;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;
use futures_lite::future::poll_once;
use support::*;
use waitany::*;

#[global_allocator]
static HEAP: CountingHeap = CountingHeap;

const SEMAPHORES: usize = 8;
const PHASES: usize = 10;
/// Fewer than there are consumers, so that most signals meet pending waits.
const IN_FLIGHT: usize = 12;

struct Arena {
    semaphores: [Semaphore; SEMAPHORES],
    /// Released and not yet reported, for each.
    owed: [AtomicUsize; SEMAPHORES],
    receipts: mpsc::Sender<()>,
    abandoned: AtomicUsize,
    done: AtomicBool,
}

impl Arena {
    fn pick(&self, random: &mut Rng) -> (Vec<usize>, Vec<Handle<'_>>) {
        (0..random.usize(1..5))
            .map(|_| random.usize(..SEMAPHORES))
            .map(|n| (n, self.semaphores[n].handle()))
            .unzip()
    }

    fn report(&self, number: Option<usize>) {
        match number {
            Some(number) => {
                assert!(self.owed[number].fetch_sub(1, SeqCst) > 0, "a signal was doubled");
                self.receipts.send(()).unwrap();
            }
            None => _ = self.abandoned.fetch_add(1, SeqCst),
        }
    }
}

fn brief(random: &mut Rng) -> Duration {
    Duration::from_micros(random.u64(..2000))
}

fn blocking_consumer(arena: &Arena, random: &mut Rng) -> Result {
    while !arena.done.load(SeqCst) {
        let (numbers, list) = arena.pick(random);
        arena.report(wait_for_handles(&list, brief(random))?.map(|first| numbers[first.index()]));
    }
    Ok(())
}

fn set_consumer(arena: &Arena, random: &mut Rng) -> Result {
    let mut set = WaitSet::new()?;
    while !arena.done.load(SeqCst) {
        let number = random.usize(..SEMAPHORES);
        if !set.remove(&number)? {
            set.insert(number, &arena.semaphores[number])?;
        }
        arena.report(match random.u8(..20) {
            0 => WaitSet::new().map(|empty| set = empty).map(|()| None)?,
            1..8 => block_on(set.wait_async(brief(random)))?,
            _ => set.wait(brief(random))?,
        });
    }
    Ok(())
}

async fn task_consumer(arena: Arc<Arena>, mut random: Rng) -> Result {
    while !arena.done.load(SeqCst) {
        let (numbers, list) = arena.pick(&mut random);
        let mut wait = wait_for_handles_async(&list, brief(&mut random) * 2);
        let first = match poll_once(&mut wait).await {
            Some(first) => first,
            None => {
                tokio::task::yield_now().await;
                match random.u8(..5) {
                    0 => Ok(None),
                    1 => wait.cancel(),
                    2 => wait.cancel_on(tokio::time::sleep(brief(&mut random))).await,
                    3 => tokio::time::timeout(brief(&mut random), wait).await.unwrap_or(Ok(None)),
                    _ => wait.await,
                }
            }
        };
        arena.report(first?.map(|first| numbers[first.index()]));
    }
    Ok(())
}

/// Returns the number of waits that were abandoned or timed out.
fn phase(signals: usize, random: &mut Rng) -> Result<usize> {
    let _watchdog = watchdog_for(ms(240_000 + 10 * signals as u64));
    let (receipts, received) = mpsc::channel();
    let semaphores = [(); SEMAPHORES].map(|()| Semaphore::new(0, 999).unwrap());
    let (owed, abandoned, done) = Default::default();
    let arena = Arc::new(Arena { semaphores, owed, receipts, abandoned, done });
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(3).enable_time().build()?;
    let tasks: Vec<_> =
        (0..16).map(|_| runtime.spawn(task_consumer(arena.clone(), random.fork()))).collect();

    let flowed = thread::scope(|scope| {
        let arena = &*arena;
        for _ in 0..=thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !arena.done.load(SeqCst) {
                    spin(ms(1))
                }
            });
        }
        for consume in [blocking_consumer, set_consumer].repeat(3) {
            let mut random = random.fork();
            scope.spawn(move || consume(arena, &mut random).unwrap());
        }
        let flowed = (0..signals).all(|signal| {
            let number = random.usize(..SEMAPHORES);
            arena.owed[number].fetch_add(1, SeqCst);
            arena.semaphores[number].release(1).unwrap();
            signal < IN_FLIGHT || received.recv_timeout(GENEROUS).is_ok()
        });
        arena.done.store(true, SeqCst);
        flowed
    });
    tasks.into_iter().try_for_each(|task| runtime.block_on(task)?)?;
    let owed = arena.owed.each_ref().map(|owed| owed.load(SeqCst));
    assert_eq!(arena.semaphores.each_ref().map(drain), owed, "signals were lost or doubled");
    assert!(flowed, "the signals stopped coming");
    Ok(arena.abandoned.load(SeqCst))
}

#[test]
fn no_signal_is_lost_or_doubled_and_nothing_grows() -> Result {
    let signals: usize =
        env::var("WAITANY_SOAK_SIGNALS").map_or(20_000, |text| text.parse().unwrap());
    let start = Instant::now();
    let mut random = Rng::with_seed(1);
    let mut first_bytes = None;
    let usage = || (os::handle_count(), os::thread_count());
    let at_rest = usage();
    for number in 1..=PHASES {
        let abandoned = phase(signals / PHASES, &mut random)?;
        let (handles, threads) = usage();
        let bytes = heap_bytes();
        let so_far = signals / PHASES * number;
        let seconds = start.elapsed().as_secs();
        eprintln!(
            "{seconds} s: {so_far} signals, {abandoned} more waits given up; {handles} handles, {threads} threads, {bytes} bytes"
        );
        assert!(bytes < *first_bytes.get_or_insert(bytes) + 64 * 1024);
    }
    eventually("handles and threads are as they were", || usage() == at_rest);
    Ok(())
}
