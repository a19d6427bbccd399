//! The lines that wait to be written, in order.

use std::collections::VecDeque;

/// A line is taken only while the whole queue stays within its rank's bound. A flood of lines of
/// one rank therefore leaves room for the ranks above it.
#[derive(Clone, Copy)]
pub enum Rank {
    /// Access and debug lines.
    Routine,
    /// Other information, and warnings.
    Notice,
    Error,
}

impl Rank {
    fn max_bytes(self) -> usize {
        match self {
            Self::Routine => 1 << 20,
            Self::Notice => 2 << 20,
            Self::Error => 8 << 20,
        }
    }
}

pub struct Queue {
    lines: VecDeque<Box<[u8]>>,
    bytes: usize,
}

impl Queue {
    pub const fn new() -> Self {
        Self { lines: VecDeque::new(), bytes: 0 }
    }

    /// Returns whether there was room for the line.
    pub fn push(&mut self, line: &[u8], rank: Rank) -> bool {
        let fits = self.bytes + line.len() <= rank.max_bytes();
        if fits {
            self.bytes += line.len();
            self.lines.push_back(line.into());
        }
        fits
    }

    pub fn pop(&mut self) -> Option<Box<[u8]>> {
        let line = self.lines.pop_front()?;
        self.bytes -= line.len();
        Some(line)
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_one_rank_leaves_room_for_the_next_and_order_is_kept() {
        let mut queue = Queue::new();
        let mut flood = |byte, rank| (0..).take_while(|_| queue.push(&[byte; 1024], rank)).count();
        assert_eq!(
            [flood(0, Rank::Routine), flood(1, Rank::Notice), flood(2, Rank::Error)],
            [1024, 1024, 6144]
        );
        assert!(std::iter::from_fn(|| queue.pop()).is_sorted());
        assert!(queue.is_empty() && queue.push(&[0; 1 << 20], Rank::Routine));
    }
}
