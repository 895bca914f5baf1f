//! Who should run each shard next. Every node works this out from the same placement, so they agree without a leader.

use std::iter::repeat_n;

use outcry_store::{Placement, Role};
use outcry_types::ShardId;

pub struct Plan<'a> {
    placement: &'a Placement,
    /// For each shard, the nodes that follow its journal, those that have caught up first.
    followers: Vec<Vec<(Role, &'a str)>>,
    heirs: Vec<Option<Heir<'a>>>,
}

/// The node that should follow a shard's journal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Heir<'a> {
    pub node: &'a str,
    /// Whether the shard is on its way there. Otherwise the node only stands by.
    pub is_taking: bool,
}

impl<'a> Plan<'a> {
    pub fn new(placement: &'a Placement) -> Self {
        let Placement { nodes, owners, roles, .. } = placement;
        let rank = |node: &str| nodes.iter().position(|other| other == node);
        let (mut followers, mut offered) = (vec![Vec::new(); owners.len()], vec![false; owners.len()]);
        for (shard, role, node) in roles.iter().filter(|(shard, ..)| usize::from(*shard) < owners.len()) {
            let shard = usize::from(*shard);
            match (role, owners[shard].as_ref() == Some(node)) {
                (Role::Offering, true) => offered[shard] = true,
                (Role::Standby | Role::Loading, false) => followers[shard].push((*role, node.as_str())),
                _ => {}
            }
        }
        // A shard whose owner is gone or going counts for the node that is nearest to running it.
        let keepers: Vec<_> = owners.iter().map(|owner| rank(owner.as_ref()?)).collect();
        let mut loads = vec![0; nodes.len()];
        for (keeper, followers) in keepers.iter().zip(&followers) {
            keeper.or_else(|| rank(followers.first()?.1)).inspect(|&rank| loads[rank] += 1);
        }
        let mut vacancies = (nodes.iter().zip(loads).enumerate())
            .flat_map(|(rank, (node, load))| repeat_n(node.as_str(), share(placement, rank).saturating_sub(load)));
        // Each node's standbys go round the others, so that its failure leaves them evenly loaded.
        let mut turns = vec![0; nodes.len()];
        let mut next_standby = |keeper: usize| {
            let step = 1 + usize::checked_rem(turns[keeper], nodes.len() - 1)?;
            turns[keeper] += 1;
            Some(Heir { node: &nodes[(keeper + step) % nodes.len()], is_taking: false })
        };
        let taking = |node| Heir { node, is_taking: true };
        let heirs = (0..owners.len()).map(|shard| match (keepers[shard], followers[shard].first()) {
            (None, Some(&(_, node))) => Some(taking(node)),
            _ if offered[shard] => vacancies.next().map(taking),
            (keeper, _) => next_standby(keeper?),
        });
        Self { placement, heirs: heirs.collect(), followers }
    }

    /// How many shards the node should run; `None` if it is not willing to run any.
    pub fn share(&self, node: &str) -> Option<usize> {
        Some(share(self.placement, self.placement.nodes.iter().position(|other| other == node)?))
    }

    pub fn heir(&self, shard: ShardId) -> Option<Heir<'a>> {
        self.heirs[usize::from(shard)]
    }

    /// Whether some shard is on its way to a node.
    pub fn has_moves(&self) -> bool {
        self.heirs.iter().flatten().any(|heir| heir.is_taking)
    }

    pub fn has_standby(&self, shard: ShardId) -> bool {
        self.followers[usize::from(shard)].first().is_some_and(|&(role, _)| role == Role::Standby)
    }

    /// Whether the heir has caught up, so that no other node need follow the shard.
    pub fn is_heir_ready(&self, shard: ShardId) -> bool {
        self.heir(shard).is_some_and(|heir| self.followers[usize::from(shard)].contains(&(Role::Standby, heir.node)))
    }

    /// Whether the shard, if it were left now, would go at once to the node that is taking it.
    pub fn is_awaited(&self, shard: ShardId) -> bool {
        let first = self.followers[usize::from(shard)].first();
        self.heir(shard).is_some_and(|heir| heir.is_taking && first == Some(&(Role::Standby, heir.node)))
    }
}

fn share(Placement { nodes, owners, .. }: &Placement, rank: usize) -> usize {
    (owners.len() + nodes.len() - 1 - rank) / nodes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nodes are letters. Each of `roles` is an initial, a shard and a node. In the answer, an heir that is taking its
    /// shard is a capital.
    fn heirs(nodes: &str, owners: &str, roles: &[&str]) -> String {
        let role = |text: &&str| {
            let role = Role::ALL.into_iter().find(|role| role.name().starts_with(&text[..1])).unwrap();
            (text[1..2].parse().unwrap(), role, text[2..].to_owned())
        };
        let mut roles: Vec<_> = roles.iter().map(role).collect();
        roles.sort();
        let owners = owners.chars().map(|owner| (owner != '-').then(|| owner.into())).collect();
        let placement = Placement { time: 0, nodes: nodes.chars().map(String::from).collect(), owners, roles };
        let letter = |heir: &Option<Heir<'_>>| match heir {
            Some(Heir { node, is_taking: true }) => node.to_uppercase(),
            Some(Heir { node, .. }) => node.to_string(),
            None => "-".into(),
        };
        Plan::new(&placement).heirs.iter().map(letter).collect()
    }

    #[test]
    fn heirs_are_spread_and_follow_the_moves() {
        for (what, nodes, owners, roles, expected) in [
            ("a lone node", "a", "aa", &[][..], "--"),
            ("no willing node", "", "aa", &["o0a"], "--"),
            ("at rest", "abc", "aabbcc", &[], "bccaab"),
            ("a node joins", "abc", "aaabbb", &["o0a", "o4b", "s0b"], "CbccCa"),
            ("one of its shards is between owners", "abc", "-aabbb", &["s0c", "o4b"], "CbccCa"),
            ("a node has died", "bc", "--bbcc", &["s0b", "l1b", "s1c"], "BCccbb"),
            ("a node leaves, with one standby", "bc", "aabbcc", &["o0a", "o1a", "s1b"], "CBccbb"),
            ("an offer by a deposed owner", "ab", "bb", &["o0a"], "aa"),
            ("a role for no shard", "ab", "ab", &["s7a"], "ba"),
        ] {
            assert_eq!(heirs(nodes, owners, roles), expected, "{what}");
        }
    }
}
