//! An auction's book at a glance: all that a router needs to tell any number of bidders where they stand.

use crate::{AuctionId, Millis, Ties};

crate::wire_types! {
    /// A place in the ranking: a higher amount ranks first, then a lower order.
    #[derive(Copy)]
    pub struct Standing {
        pub amount: u64,
        /// Breaks ties: the bid's row, or under `first_to_reach` one less than its latest `seq`.
        pub order: u32,
        pub paddle: u64,
    }

    #[derive(Copy)]
    pub struct Placed {
        pub paddle: u64,
        pub amount: u64,
        pub time: Millis,
    }

    #[derive(Default)]
    pub struct Tick {
        pub auction: AuctionId,
        pub version: u64,
        pub round: u32,
        /// The places at the ranks of [`Tick::ranks`], as far as there are bids.
        pub ladder: Vec<Standing>,
        pub active_bids: u64,
        pub accepted_bids: u64,
        pub price_to_win: Option<u64>,
        /// How many bids win the round.
        pub gifts: u32,
        /// The last place that wins if the round closes now. `None` while every active bid would win.
        pub line: Option<Standing>,
        pub ties: Ties,
        /// The least step of a raise, if there may be one, and the most that may be bid.
        pub min_raise: Option<u64>,
        pub max_amount: u64,
        /// The latest bids since the tick before, 10 at most, oldest first.
        pub placed: Vec<Placed>,
        pub time: Millis,
    }
}

impl Standing {
    /// Whether this place ranks at or above `line`.
    pub fn reaches(self, line: Self) -> bool {
        (self.amount, line.order) >= (line.amount, self.order)
    }
}

impl Tick {
    /// The ladder has every place up to this rank.
    pub const TOP_PLACES: usize = 100;

    /// 1 to 100, then 200 to 1,000 by hundreds, 2,000 to 10,000 by thousands, and so on.
    pub fn ranks() -> impl Iterator<Item = u64> {
        (0..).map(Self::rank_of)
    }

    /// The rank and the amount of each place on the ladder.
    pub fn rungs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.ladder.iter().enumerate().map(|(rung, place)| (Self::rank_of(rung), place.amount))
    }

    pub fn is_winning(&self, place: Standing) -> bool {
        self.line.is_none_or(|line| place.reaches(line))
    }

    /// The rank of an active bid, and whether that is an estimate. `None` if the tick shows that the bid is not there.
    pub fn rank(&self, place: Standing) -> Option<(u64, bool)> {
        let next = self.ladder.partition_point(|other| other.reaches(place));
        let rung = |index| Some((Self::rank_of(index), *self.ladder.get(index)?));
        let (mut above, mut below) = (rung(next.checked_sub(1)?)?, rung(next));
        // The line is one more rung.
        match self.line.map(|line| (u64::from(self.gifts), line)) {
            Some(line) if line.0 > above.0 && line.1.reaches(place) => above = line,
            Some(line) if line.0 > above.0 && below.is_none_or(|(rank, _)| line.0 < rank) => below = Some(line),
            _ => {}
        }
        let (above_rank, above) = above;
        if above == place {
            return Some((above_rank, false));
        }
        let below_rank = below.map_or(self.active_bids + 1, |(rank, _)| rank);
        let between = below_rank.checked_sub(above_rank + 1).filter(|&places| places > 0)?;
        let share = match below {
            Some((_, below)) if below.amount == above.amount => {
                f64::from(place.order - above.order) / f64::from(below.order - above.order)
            }
            Some((_, below)) => (above.amount - place.amount) as f64 / (above.amount - below.amount) as f64,
            None => 0.5,
        };
        Some((above_rank + 1 + ((between - 1) as f64 * share).round() as u64, true))
    }

    fn rank_of(rung: usize) -> u64 {
        match rung.checked_sub(Self::TOP_PLACES) {
            None => rung as u64 + 1,
            Some(deeper) => (deeper as u64 % 9 + 2) * 10_u64.pow(deeper as u32 / 9 + 2),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ladder_has_every_place_to_100_and_then_nine_in_each_power_of_ten() {
        let ranks: Vec<_> = Tick::ranks().skip(98).take(13).collect();
        assert_eq!(ranks, [99, 100, 200, 300, 400, 500, 600, 700, 800, 900, 1000, 2000, 3000]);
    }

    #[test]
    fn a_rank_is_exact_in_the_top_and_an_estimate_stays_between_its_rungs_and_on_its_side_of_the_line() {
        for ties in [1, 7, 5000] {
            let place = |rank: u64| Standing { amount: 9000 - rank / ties, order: rank as u32, paddle: rank };
            let ladder = Tick::ranks().take_while(|&rank| rank <= 2500).map(place).collect();
            let tick = Tick { ladder, active_bids: 2500, gifts: 150, line: Some(place(150)), ..Tick::default() };
            for rank in 1..=2500 {
                let (found, is_estimate) = tick.rank(place(rank)).unwrap();
                assert!(if is_estimate { rank > 100 } else { found == rank }, "{rank}");
                assert_eq!((found <= 150, tick.is_winning(place(rank))), (rank <= 150, rank <= 150));
                assert!(found.abs_diff(rank) <= if rank > 2000 { 250 } else { 10 }, "{rank} gave {found}");
            }
            assert_eq!(tick.rank(Standing { order: 0, ..place(50) }), None);
        }
    }
}
