//! A path of a room that may cover a request, and which of two such paths wins.

use crate::config::{Area, RoomConfig};
use crate::http::rule::{PathPattern, Target};

#[derive(Clone, Copy)]
pub struct Cover<'a> {
    /// The room's place among all rooms.
    pub number: usize,
    pub room: &'a RoomConfig,
    pub area: &'a Area,
    pub path: &'a PathPattern,
    pub host_fit: usize,
    /// All servers would find the area's `query` in the request.
    pub has_sure_query: bool,
}

impl<'a> Cover<'a> {
    fn place_rank(&self) -> impl Ord + use<'a> {
        (self.host_fit, self.path.rank())
    }

    pub fn rank(&self) -> impl Ord + use<'a> {
        (
            self.place_rank(),
            self.has_sure_query,
            self.area.query.rank(),
            self.room.by_api.is_none(),
            self.number,
        )
    }

    /// Whether the same passes open both.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self.area.is_shared, other.area.is_shared) {
            (false, false) => self.number == other.number,
            (true, true) => self.path.has_shape_of(other.path),
            _ => false,
        }
    }

    /// Whether the shop could take the request for the `loser`'s, although this one outranks it.
    /// A pass for a quiet room would then open a busy one.
    pub fn is_contested_by(&self, loser: &Self, target: &Target<'_>) -> bool {
        let fits_only_oddly = |cover: &Self| !cover.path.fits_names(target.path.names(), false);
        let has_both_queries =
            self.place_rank() == loser.place_rank() && !self.area.query.settles(&loser.area.query);
        target.path.is_uncertain
            || fits_only_oddly(self)
            || fits_only_oddly(loser)
            || !self.has_sure_query
            || has_both_queries
    }
}
