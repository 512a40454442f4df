//! A module of `src/sys/unix/wait/queue.rs`, so that it sees what is private there.

use super::*;

#[test]
fn it_serves_in_order_and_gaps_never_pile_up() {
    let (mut queue, mut waiting) = (WaitQueue::new(), VecDeque::new());
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..5000 {
        match random.u8(..5) {
            0..2 => waiting.push_back((queue.join(number), number)),
            2 => assert_eq!(queue.pop(), waiting.pop_front().map(|(_, number)| number)),
            _ => {
                if let Some((ticket, number)) = waiting.remove(random.usize(..=waiting.len())) {
                    assert!(!queue.has_served(ticket));
                    assert_eq!((queue.leave(ticket), queue.leave(ticket)), (Some(number), None));
                    assert!(queue.places.len() <= 2 * waiting.len());
                }
            }
        }
        assert_eq!(queue.places.len() - queue.gaps, waiting.len());
    }
}
