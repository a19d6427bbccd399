//! The hall: seats that are free, held for a while, or sold.

use std::time::Duration;

use tokio::time::Instant;

pub const ROWS: usize = 10;
pub const PER_ROW: usize = 16;
pub const MAX_PER_VISITOR: usize = 4;
pub const HOLD: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq)]
enum Seat {
    Free,
    Held { by: String, until: Instant },
    Sold { to: String },
}

#[derive(Debug)]
pub struct Hall(Vec<Seat>);

impl Default for Hall {
    fn default() -> Self {
        Self(vec![Seat::Free; ROWS * PER_ROW])
    }
}

pub fn label(seat: usize) -> String {
    format!("{}{}", char::from(b'A' + (seat / PER_ROW) as u8), seat % PER_ROW + 1)
}

impl Hall {
    /// How `visitor` sees each seat: free, yours, held, bought or sold.
    pub fn map(&self, visitor: &str) -> Vec<&'static str> {
        let now = Instant::now();
        let seen = |seat: &Seat| match seat {
            Seat::Held { by, until } if *until > now => {
                if by == visitor {
                    "yours"
                } else {
                    "held"
                }
            }
            Seat::Sold { to } => {
                if to == visitor {
                    "bought"
                } else {
                    "sold"
                }
            }
            _ => "free",
        };
        self.0.iter().map(seen).collect()
    }

    pub fn seats_seen_as(&self, visitor: &str, kind: &str) -> Vec<usize> {
        (0..).zip(self.map(visitor)).filter(|(_, seen)| *seen == kind).map(|(seat, _)| seat).collect()
    }

    /// Holds a free seat, or releases one that the visitor holds. Returns whether it could.
    pub fn toggle(&mut self, visitor: &str, seat: usize) -> bool {
        let has_room = self.seats_seen_as(visitor, "yours").len() < MAX_PER_VISITOR;
        self.0[seat] = match self.map(visitor).get(seat) {
            Some(&"yours") => Seat::Free,
            Some(&"free") if has_room => Seat::Held { by: visitor.to_owned(), until: Instant::now() + HOLD },
            _ => return false,
        };
        true
    }

    /// Sells the visitor whatever they still hold.
    pub fn buy(&mut self, visitor: &str) -> usize {
        let held = self.seats_seen_as(visitor, "yours");
        held.iter().for_each(|seat| self.0[*seat] = Seat::Sold { to: visitor.to_owned() });
        held.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_lapsed_hold_buys_nothing_and_frees_the_seat() {
        let mut hall = Hall::default();
        assert!(
            hall.toggle("first", 7) && !hall.toggle("second", 7) && !hall.toggle("second", ROWS * PER_ROW)
        );
        tokio::time::advance(HOLD).await;
        assert!(hall.toggle("second", 7));
        assert_eq!((hall.buy("first"), hall.buy("second"), hall.buy("second")), (0, 1, 0));
    }
}
