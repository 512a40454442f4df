use std::io::ErrorKind::InvalidInput;

use waitany::*;

use crate::support::*;

const LARGEST: u32 = i32::MAX as u32;

#[test]
fn release_adds_and_each_wait_takes_one() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(2, 5)?;
    assert_eq!(semaphore.clone().release(3)?, 2);
    assert!(block_on(semaphore.wait_async(None))?);
    assert_eq!(semaphore.release(1)?, 4);
    assert_eq!(drain(&semaphore), 5);
    Ok(())
}

#[test]
fn bad_counts_are_refused_by_name() -> Result {
    assert_error(Semaphore::new(0, 0), InvalidInput, &["maximum", "not 0"]);
    assert_error(Semaphore::new(3, 2), InvalidInput, &["initial count, 3", "maximum, 2"]);
    assert_error(Semaphore::new(0, LARGEST + 1), InvalidInput, &["2147483648"]);
    assert_eq!(Semaphore::new(LARGEST - 1, LARGEST)?.release(1)?, LARGEST - 1);
    Ok(())
}

#[test]
fn a_bad_release_changes_nothing() -> Result {
    let semaphore = Semaphore::new(2, 3)?;
    assert_error(semaphore.release(0), InvalidInput, &["release", "not 0"]);
    assert_error(semaphore.release(u32::MAX), InvalidInput, &["release"]);
    assert!(semaphore.release(2).is_err() && semaphore.release(LARGEST).is_err());
    assert_eq!(drain(&semaphore), 2);
    Ok(())
}

#[test]
fn a_release_wakes_as_many_tasks_as_it_adds() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, 100)?;
    let task = Task::new();
    let waits: Vec<_> = (0..100).map(|_| task.start(semaphore.wait_async(None))).collect();
    semaphore.release(30)?;
    (0..30).for_each(|_| task.await_wake());
    assert!(!task.is_woken_within(ms(20)));
    let taken: Vec<bool> = waits.into_iter().map(SourceFuture::cancel).collect::<Result<_>>()?;
    assert_eq!(taken.iter().filter(|&&taken| taken).count(), 30);
    assert_eq!(drain(&semaphore), 0);
    Ok(())
}

#[test]
fn releases_that_race_never_pass_the_maximum() -> Result {
    let _watchdog = watchdog();
    let semaphore = Semaphore::new(0, 500)?;
    let fill = || (0..).take_while(|_| semaphore.release(1).is_ok()).count();
    for _ in 0..5 {
        let released = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(fill)).map(|thread| thread.join().unwrap())
        });
        assert_eq!((released.iter().sum::<usize>(), drain(&semaphore)), (500, 500));
    }
    Ok(())
}
