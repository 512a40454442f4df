//! Running contenders in turn, and printing their medians.

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, process, thread};

use crate::os;

const ROUNDS: usize = 21;

/// Does its work this many times, and returns the time that counts.
pub type Run<'a> = &'a mut dyn FnMut(u32) -> io::Result<Duration>;

pub fn is_wanted(title: &str) -> bool {
    std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with("--"))
        .all(|word| title.contains(&word))
}

pub fn repeat(times: u32, mut work: impl FnMut() -> io::Result<()>) -> io::Result<Duration> {
    let start = Instant::now();
    (0..times).try_for_each(|_| work())?;
    Ok(start.elapsed())
}

/// The first contender is the yardstick.
pub fn compare(title: &str, times: u32, contenders: &mut [(&str, Run<'_>)]) -> io::Result<()> {
    if !is_wanted(title) {
        return Ok(());
    }
    let mut samples = vec![(Vec::new(), Vec::new()); contenders.len()];
    for _ in 0..ROUNDS {
        for ((name, run), (seconds, activity)) in contenders.iter_mut().zip(&mut samples) {
            let _watchdog = watchdog(format!("{title}: {name}"));
            run(times / 10 + 1)?; // To warm up.
            let (time, count) = with_activity(|| run(times));
            seconds.push(time?.as_secs_f64() / f64::from(times));
            activity.push(count.map_or(f64::NAN, |count| count as f64 / f64::from(times)));
        }
    }
    for (number, ((name, _), (seconds, activity))) in contenders.iter().zip(&samples).enumerate() {
        let title = if number == 0 { title } else { "" };
        print_times(title, name, seconds, &samples[0].0, median(activity));
    }
    Ok(())
}

/// Ends the program unless the result is dropped in time.
fn watchdog(name: String) -> mpsc::Sender<()> {
    let (alive, dropped) = mpsc::channel();
    thread::spawn(move || {
        if dropped.recv_timeout(Duration::from_secs(10)) == Err(mpsc::RecvTimeoutError::Timeout) {
            eprintln!("{name} hung");
            process::exit(1);
        }
    });
    alive
}

/// The ratio is the median of each round's own, which cancels the machine's slow changes.
pub fn print_times(title: &str, name: &str, seconds: &[f64], yardstick: &[f64], activity: f64) {
    let ratios: Vec<f64> = seconds.iter().zip(yardstick).map(|(time, base)| time / base).collect();
    let time = match median(seconds) {
        seconds @ 1e-3.. => format!("{:.1} ms", seconds * 1e3),
        seconds @ 1e-6.. => format!("{:.1} µs", seconds * 1e6),
        seconds => format!("{:.0} ns", seconds * 1e9),
    };
    let activity = if activity.is_nan() { String::new() } else { format!("{activity:.1}") };
    println!("| {title} | {name} | {time} | {:.2} | {activity} |", median(&ratios));
}

/// Also counts the process's activity, less that of the counting.
pub fn with_activity<T>(work: impl FnOnce() -> T) -> (T, Option<u64>) {
    let first = os::activity();
    let before = os::activity();
    let result = work();
    let after = os::activity();
    let count = || Some((after? - before?).saturating_sub(before? - first?));
    (result, count())
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}
