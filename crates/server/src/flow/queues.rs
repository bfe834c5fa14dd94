//! One priority level's seats, and the fair queues of the requests that wait for them.
//!
//! Each queue has an account of the seat-seconds that it has used, and the one with the least goes
//! next. A queue exists only while it has requests, and starts level with the last that was served.

use std::collections::VecDeque;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use foldhash::HashMap;
use slab::Slab;
use smallvec::SmallVec;

/// The seconds that a request is charged when it starts. The rest is charged when it ends.
pub(super) const ADVANCE: f64 = 0.003;

/// What a level does when it has no seat.
#[derive(Clone, Copy)]
pub(super) enum Overflow {
    /// It has no limit.
    Exempt,
    Reject,
    Queue(Shape),
}

impl Overflow {
    /// How many requests can wait.
    pub(super) fn places(self) -> f64 {
        if let Self::Queue(shape) = self { f64::from(shape.queues) * shape.length as f64 } else { 0.0 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) queues: u32,
    /// How many of them one flow may use.
    pub(super) hand: u32,
    pub(super) length: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) seats: u32,
    /// Large requests last long, so together they are kept out of a quarter of the seats.
    pub(super) is_large: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    NoSeat,
    QueueFull,
    TimedOut,
    Cancelled,
}

pub(super) struct Queues<T> {
    pub(super) overflow: Overflow,
    pub(super) limit: u32,
    pub(super) requests: Slab<Entry<T>>,
    pub(super) active: HashMap<u32, Queue>,
    pub(super) waiting: Usage,
    pub(super) executing: Usage,
    large_seats: u32,
    /// The account at which the last request was started.
    pub(super) clock: f64,
}

pub(super) struct Entry<T> {
    pub(super) about: T,
    pub(super) size: Size,
    pub(super) queue: Option<u32>,
    pub(super) started: Option<Instant>,
    waker: Option<Waker>,
}

#[derive(Default)]
pub(super) struct Queue {
    pub(super) waiting: VecDeque<usize>,
    pub(super) executing: Usage,
    pub(super) account: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub(super) requests: u32,
    pub(super) seats: u32,
}

impl Usage {
    pub(super) fn add(&mut self, size: Size) {
        (self.requests, self.seats) = (self.requests + 1, self.seats + size.seats);
    }

    fn remove(&mut self, size: Size) {
        (self.requests, self.seats) = (self.requests - 1, self.seats - size.seats);
    }
}

impl<T> Queues<T> {
    pub(super) fn new(overflow: Overflow, limit: u32) -> Self {
        let (waiting, executing) = Default::default();
        let (requests, active) = Default::default();
        Self { overflow, limit, requests, active, waiting, executing, large_seats: 0, clock: 0.0 }
    }

    /// Starts a request or queues it, and gives its key. `flow` is a hash of whose it is.
    pub(super) fn arrive(&mut self, about: T, size: Size, flow: u64, now: Instant) -> Result<usize, Refusal> {
        let can_start = self.has_seats(size) && self.has_share(size);
        let queue = match self.overflow {
            Overflow::Reject if !can_start => return Err(Refusal::NoSeat),
            Overflow::Exempt | Overflow::Reject => None,
            Overflow::Queue(shape) => Some(self.shortest_queue(shape, flow).ok_or(Refusal::QueueFull)?),
        };
        let key = self.requests.insert(Entry { about, size, queue, started: None, waker: None });
        let Some(index) = queue else {
            self.start(key, now);
            return Ok(key);
        };
        let queue = self.active.entry(index).or_default();
        if queue.waiting.is_empty() {
            // A queue earns no credit while it asks for nothing.
            queue.account = queue.account.max(self.clock);
        }
        if can_start && self.waiting.requests == 0 {
            self.start(key, now);
        } else {
            queue.waiting.push_back(key);
            self.waiting.add(size);
            self.dispatch(now);
        }
        Ok(key)
    }

    pub(super) fn poll_started(&mut self, key: usize, context: &Context<'_>) -> Poll<()> {
        match self.requests.get_mut(key) {
            Some(entry) if entry.started.is_none() => {
                entry.waker = Some(context.waker().clone());
                Poll::Pending
            }
            _ => Poll::Ready(()),
        }
    }

    /// Ends a request, whether it has started or not, and passes its seats on.
    pub(super) fn leave(&mut self, key: usize, now: Instant) -> Option<Entry<T>> {
        let entry = self.requests.try_remove(key)?;
        let size = entry.size;
        if entry.started.is_some() {
            self.executing.remove(size);
            self.large_seats -= if size.is_large { size.seats } else { 0 };
        } else {
            self.waiting.remove(size);
        }
        if let Some(index) = entry.queue
            && let Some(queue) = self.active.get_mut(&index)
        {
            match entry.started {
                Some(started) => {
                    queue.executing.remove(size);
                    queue.account += f64::from(size.seats) * ((now - started).as_secs_f64() - ADVANCE);
                }
                None => queue.waiting.retain(|other| *other != key),
            }
            if queue.waiting.is_empty() && queue.executing.requests == 0 {
                self.active.remove(&index);
            }
        }
        self.dispatch(now);
        Some(entry)
    }

    /// Starts as many as there are seats for. One whose turn it is keeps the later ones waiting until
    /// it fits, unless it waits only for other large ones.
    pub(super) fn dispatch(&mut self, now: Instant) {
        while self.waiting.requests > 0 {
            let heads = self.active.iter().filter_map(|(index, queue)| {
                let key = *queue.waiting.front()?;
                let size = self.requests.get(key)?.size;
                let finish = queue.account + f64::from(size.seats) * ADVANCE;
                self.has_share(size).then_some((finish, *index, key, size))
            });
            let next = heads.min_by(|one, other| one.0.total_cmp(&other.0));
            let Some((_, index, key, size)) = next.filter(|(.., size)| self.has_seats(*size)) else { return };
            self.active.get_mut(&index).and_then(|queue| queue.waiting.pop_front());
            self.waiting.remove(size);
            self.start(key, now);
        }
    }

    fn start(&mut self, key: usize, now: Instant) {
        let Some(entry) = self.requests.get_mut(key) else { return };
        entry.started = Some(now);
        self.executing.add(entry.size);
        self.large_seats += if entry.size.is_large { entry.size.seats } else { 0 };
        if let Some(queue) = entry.queue.and_then(|index| self.active.get_mut(&index)) {
            self.clock = self.clock.max(queue.account);
            queue.account += f64::from(entry.size.seats) * ADVANCE;
            queue.executing.add(entry.size);
        }
        if let Some(waker) = entry.waker.take() {
            waker.wake();
        }
    }

    /// An idle level takes any request, so that none waits for ever.
    fn has_seats(&self, size: Size) -> bool {
        self.executing.requests == 0 || self.executing.seats + size.seats <= self.limit
    }

    fn has_share(&self, size: Size) -> bool {
        !size.is_large
            || self.large_seats == 0
            || self.large_seats + size.seats <= self.limit - self.limit.div_ceil(4)
    }

    /// Of the flow's hand, unless all of those are full.
    fn shortest_queue(&self, shape: Shape, flow: u64) -> Option<u32> {
        let mut shortest = None;
        for index in hand(shape, flow) {
            let Some(queue) = self.active.get(&index) else { return Some(index) };
            let load = (queue.waiting.len(), queue.executing.seats, index);
            shortest = Some(shortest.map_or(load, |other| load.min(other)));
        }
        shortest.filter(|(length, ..)| *length < shape.length).map(|(.., index)| index)
    }
}

/// Deals a flow its distinct queues. Two flows may share some, but hardly ever all.
fn hand(shape: Shape, flow: u64) -> impl Iterator<Item = u32> {
    let (mut random, mut dealt) = (fastrand::Rng::with_seed(flow), SmallVec::<[u32; 16]>::new());
    let draws = std::iter::repeat_with(move || random.u32(..shape.queues.max(1)));
    let is_new = move |index: &u32| {
        !dealt.contains(index) && {
            dealt.push(*index);
            true
        }
    };
    draws.filter(is_new).take(shape.hand.min(shape.queues) as usize)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const SHAPE: Shape = Shape { queues: 64, hand: 2, length: 3 };
    const SMALL: Size = Size { seats: 1, is_large: false };
    const LARGE: Size = Size { seats: 4, is_large: true };

    fn running(queues: &Queues<u64>) -> Vec<usize> {
        queues.requests.iter().filter(|(_, entry)| entry.started.is_some()).map(|(key, _)| key).collect()
    }

    #[test]
    fn a_flood_fills_only_its_own_queues() {
        let (mut queues, now) = (Queues::new(Overflow::Queue(SHAPE), 1), Instant::now());
        let taken = (0..20).filter(|_| queues.arrive(1, SMALL, 1, now).is_ok()).count();
        assert_eq!(taken, 1 + 2 * 3);
        assert_eq!(queues.arrive(1, SMALL, 1, now), Err(Refusal::QueueFull));
        let other = queues.arrive(2, SMALL, 2, now).unwrap();
        // Each of the flood's two queues may be served once before it.
        for second in 1..=2 {
            if running(&queues) != [other] {
                queues.leave(running(&queues)[0], now + Duration::from_secs(second));
            }
        }
        assert_eq!(running(&queues), [other]);
    }

    #[test]
    fn flows_get_equal_time_however_long_their_requests_are() {
        let shape = Shape { hand: 1, ..SHAPE };
        let (mut queues, mut now) = (Queues::new(Overflow::Queue(shape), 1), Instant::now());
        let mut used = [0; 3];
        for _ in 0..1000 {
            for flow in [1, 2] {
                while queues.arrive(flow, SMALL, flow, now).is_ok() {}
            }
            let key = running(&queues)[0];
            let flow = queues.requests[key].about as usize;
            let milliseconds = [0, 10, 100][flow];
            (used[flow], now) = (used[flow] + milliseconds, now + Duration::from_millis(milliseconds));
            queues.leave(key, now);
        }
        assert!(used[1].abs_diff(used[2]) <= 110, "{used:?}");
    }

    #[test]
    fn small_requests_pass_large_ones_that_wait_for_each_other() {
        let (mut queues, now) = (Queues::new(Overflow::Queue(SHAPE), 16), Instant::now());
        let large: Vec<_> = (0..6).map(|_| queues.arrive(1, LARGE, 1, now).unwrap()).collect();
        assert_eq!(running(&queues), large[..3]);
        let small = queues.arrive(2, SMALL, 2, now).unwrap();
        assert!(running(&queues).contains(&small));
    }

    #[test]
    fn small_requests_cannot_starve_a_large_one() {
        let (mut queues, mut now) = (Queues::new(Overflow::Queue(SHAPE), 4), Instant::now());
        while queues.arrive(1, SMALL, 1, now).is_ok() {}
        let large = queues.arrive(2, LARGE, 2, now).unwrap();
        for _ in 0..10 {
            if running(&queues) != [large] {
                now += Duration::from_millis(10);
                queues.leave(running(&queues)[0], now);
                _ = queues.arrive(1, SMALL, 1, now);
            }
        }
        assert_eq!(running(&queues), [large]);
    }

    #[test]
    fn nothing_is_left_behind_in_any_order_of_events() {
        let (mut queues, now) = (Queues::new(Overflow::Queue(SHAPE), 8), Instant::now());
        let (mut random, mut keys) = (fastrand::Rng::with_seed(5), Vec::new());
        for _ in 0..5000 {
            if random.u8(..9) < 5 || keys.is_empty() {
                let size = if random.bool() { SMALL } else { LARGE };
                keys.extend(queues.arrive(0, size, random.u64(..6), now));
            } else {
                queues.leave(keys.swap_remove(random.usize(..keys.len())), now);
            }
            assert!(queues.executing.seats <= 8 && (queues.executing.requests > 0 || keys.is_empty()));
        }
        keys.into_iter().for_each(|key| drop(queues.leave(key, now)));
        assert!(queues.active.is_empty() && queues.requests.is_empty());
        assert_eq!([queues.waiting.seats, queues.executing.seats, queues.large_seats], [0; 3]);
    }
}
