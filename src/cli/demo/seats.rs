//! The hall: seats that are free, held for a while, or sold.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// As many as a finger can tell apart on a small phone.
pub const PER_ROW: usize = 8;
pub const SEATS: usize = 12 * PER_ROW;
pub const MAX_PER_VISITOR: usize = 4;
pub const HOLD: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq)]
enum Seat {
    Free,
    Held { by: String, until: Instant },
    Sold { order: String },
}

/// A seat as one visitor sees it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Free,
    Yours,
    Held,
    Sold,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Taken,
    TooMany,
    Lapsed,
}

#[derive(Debug)]
pub struct Hall(Vec<Seat>);

impl Default for Hall {
    fn default() -> Self {
        Self(vec![Seat::Free; SEATS])
    }
}

pub fn label(seat: usize) -> String {
    format!("{}{}", char::from(b'A' + (seat / PER_ROW) as u8), seat % PER_ROW + 1)
}

pub fn labelled(text: &str) -> Option<usize> {
    (0..SEATS).find(|seat| label(*seat) == text)
}

impl Hall {
    fn status(&self, visitor: &str, seat: usize) -> Status {
        match &self.0[seat] {
            Seat::Free => Status::Free,
            Seat::Held { until, .. } if *until <= Instant::now() => Status::Free,
            Seat::Held { by, .. } if by == visitor => Status::Yours,
            Seat::Held { .. } => Status::Held,
            Seat::Sold { .. } => Status::Sold,
        }
    }

    pub fn map(&self, visitor: &str) -> Vec<Status> {
        (0..SEATS).map(|seat| self.status(visitor, seat)).collect()
    }

    pub fn held_by(&self, visitor: &str) -> Vec<usize> {
        (0..SEATS).filter(|seat| self.status(visitor, *seat) == Status::Yours).collect()
    }

    pub fn sold_in(&self, order: &str) -> Vec<usize> {
        let sold = Seat::Sold { order: order.to_owned() };
        (0..SEATS).filter(|seat| self.0[*seat] == sold).collect()
    }

    pub fn hold(&mut self, visitor: &str, seat: usize) -> Result<(), Refusal> {
        match self.status(visitor, seat) {
            Status::Held | Status::Sold => return Err(Refusal::Taken),
            Status::Free if self.held_by(visitor).len() >= MAX_PER_VISITOR => return Err(Refusal::TooMany),
            Status::Free => {
                self.0[seat] = Seat::Held { by: visitor.to_owned(), until: Instant::now() + HOLD }
            }
            // A double click.
            Status::Yours => {}
        }
        Ok(())
    }

    pub fn release(&mut self, visitor: &str, seat: usize) {
        if self.status(visitor, seat) == Status::Yours {
            self.0[seat] = Seat::Free;
        }
    }

    /// Sells all of `seats`, or none of them. Returns the order's code, which is also its secret.
    pub fn buy(&mut self, visitor: &str, seats: &[usize]) -> Result<String, Refusal> {
        if seats.is_empty() || seats.iter().any(|seat| self.status(visitor, *seat) != Status::Yours) {
            return Err(Refusal::Lapsed);
        }
        let order = format!("{:016x}", rand::random::<u64>());
        for seat in seats {
            self.0[*seat] = Seat::Sold { order: order.clone() };
        }
        Ok(order)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_lapsed_hold_frees_its_seat_and_the_others_are_not_sold_without_it() {
        let mut hall = Hall::default();
        hall.hold("first", 7).unwrap();
        assert_eq!(hall.hold("second", 7), Err(Refusal::Taken));
        tokio::time::advance(HOLD / 2).await;
        hall.hold("first", 8).unwrap();
        tokio::time::advance(HOLD / 2).await;

        assert_eq!(hall.buy("first", &[7, 8]), Err(Refusal::Lapsed));
        assert_eq!(hall.held_by("first"), [8]);
        hall.hold("second", 7).unwrap();
        let order = hall.buy("second", &[7]).unwrap();
        assert_eq!(hall.sold_in(&order), [7]);
        assert_eq!(hall.buy("second", &[7]), Err(Refusal::Lapsed));
    }

    #[test]
    fn a_visitor_holds_four_seats_and_releases_only_their_own() {
        let mut hall = Hall::default();
        for seat in [0, 1, 2, 3, 3] {
            hall.hold("first", seat).unwrap();
        }
        assert_eq!(hall.hold("first", 4), Err(Refusal::TooMany));
        hall.release("second", 0);
        hall.release("first", 1);
        assert_eq!(hall.held_by("first"), [0, 2, 3]);
    }
}
