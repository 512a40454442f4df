use std::io::ErrorKind;
use std::thread;
use std::time::{Duration, Instant};

use waitany::*;

use crate::support::*;

#[test]
fn a_one_shot_timer_is_never_early_and_stays_due_until_its_tick() -> Result {
    let _watchdog = watchdog();
    for delay in [0, 100, 1500, 20_000].map(Duration::from_micros) {
        for blocking in [true, false] {
            let start = Instant::now();
            let timer = Timer::after(delay)?;
            assert!(if blocking { timer.wait(None)? } else { block_on(timer.wait_async(None))? });
            assert!(start.elapsed() >= delay);
            assert!(timer.wait(ZERO)? && timer.clone().wait(ZERO)?);
            assert_eq!((timer.tick()?, timer.tick()?), (1, 0));
            assert!(!timer.wait(ms(2))?);
        }
    }
    Ok(())
}

#[test]
fn set_clears_moves_and_stops_a_timer() -> Result {
    let _watchdog = watchdog();
    let timer = Timer::every(ms(1))?;
    assert!(timer.wait(None)?);
    timer.set(Timeout::INFINITE)?;
    assert!(!timer.wait(ms(5))?);
    assert_eq!(timer.tick()?, 0);

    for due in [ZERO, Instant::now().into()] {
        timer.set(due)?;
        assert!(timer.wait(ZERO)?);
        timer.set(ms(1_000_000))?;
        assert!(!timer.wait(ZERO)?);
    }

    let task = Task::new();
    let pending = task.start(timer.wait_async(None));
    let due = Instant::now() + ms(5);
    timer.set(due)?;
    assert!(task.finish(pending)? && Instant::now() >= due);
    assert_eq!(timer.tick()?, 1);
    assert!(!timer.wait(ms(5))?, "it has lost its period");
    Ok(())
}

#[test]
fn a_periodic_timer_read_late_counts_the_missed_periods_without_drift() -> Result {
    let _watchdog = watchdog();
    let period = Duration::from_micros(2500);
    let periods_in = |time: Duration| (time.as_nanos() / period.as_nanos()) as u64;
    let before = Instant::now();
    let timer = Timer::every(period)?;
    let after = Instant::now();
    let mut total = 0;
    for round in 0..40 {
        assert!(timer.wait(None)?);
        thread::sleep(ms(round % 4 * 4));
        let at_least = periods_in(after.elapsed());
        let ticks = timer.tick()?;
        total += ticks;
        assert!(ticks > 0 && (at_least..=periods_in(before.elapsed())).contains(&total));
    }
    Ok(())
}

#[test]
fn a_tick_before_the_first_period_is_zero() -> Result {
    for period in [ms(1_000_000), Duration::MAX] {
        let timer = Timer::every(period)?;
        assert_eq!((timer.tick()?, timer.wait(ms(1))?), (0, false));
    }
    Ok(())
}

#[test]
fn a_zero_period_is_refused() {
    assert_error(Timer::every(Duration::ZERO), ErrorKind::InvalidInput, &["period", "zero"]);
}

#[test]
fn set_every_clears_the_signal_and_changes_the_period_of_a_timer_in_a_set() -> Result {
    let _watchdog = watchdog();
    let timer = Timer::after(ms(0))?;
    let mut set = set_of(&[&timer]);
    assert_error(timer.set_every(ms(0)), std::io::ErrorKind::InvalidInput, &["period"]);
    assert_eq!(set.wait(ZERO)?, Some(0));
    timer.set_every(ms(999_999))?;
    assert_eq!((set.wait(ms(5))?, timer.tick()?), (None, 0));

    let task = Task::new();
    let pending = task.start(set.wait_async(None));
    let start = std::time::Instant::now();
    timer.set_every(ms(20))?;
    assert_eq!(task.finish(pending)?, Some(0));
    let mut periods = timer.tick()?;
    while periods < 3 {
        assert_eq!(set.wait(None)?, Some(0));
        periods += timer.tick()?;
    }
    assert!(start.elapsed() >= ms(20 * periods));
    Ok(())
}
