//! A module of `src/source/timer.rs`, so that it sees what is private there.

use super::*;

#[test]
fn periods_stay_on_their_grid() {
    let start = Instant::now();
    let at = |micros| start + Duration::from_micros(micros);
    let period = Some(Duration::from_micros(100));
    let due = |micros| Schedule { due: Deadline::At(at(micros)), period };
    assert_eq!(due(100).advance(at(99)), None);
    assert_eq!(due(100).advance(at(100)), Some((1, due(200))));
    assert_eq!(due(100).advance(at(199)), Some((1, due(200))));
    assert_eq!(due(100).advance(at(730)), Some((7, due(800))));
}
