//! When one stream moved its bytes, in bounded room.

use crate::read::{Call, Time};

const MOST_SPANS: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// The start, the end and the bytes of each run of requests.
    pub spans: Vec<(Time, Time, u64)>,
    /// No run is made longer than this. It doubles whenever there are too many.
    width: Time,
}

impl Activity {
    pub fn add(&mut self, call: &Call, room: usize) {
        self.join((call.start(), call.end(), call.event.moved()));
        while self.spans.len() > room.min(MOST_SPANS) && self.width < Time::MAX {
            self.width = self.width.saturating_mul(2).max(1000);
            std::mem::take(&mut self.spans).into_iter().for_each(|span| self.join(span));
        }
    }

    fn join(&mut self, (start, end, bytes): (Time, Time, u64)) {
        match self.spans.last_mut().filter(|last| end.saturating_sub(last.0) <= self.width) {
            Some(last) => *last = (last.0.min(start), last.1.max(end), last.2.saturating_add(bytes)),
            None => self.spans.push((start, end, bytes)),
        }
    }
}
