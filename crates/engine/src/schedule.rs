//! The order of a run: each step once those that it needs are done, and none after a failure.

use ashore_report::Failure;
use futures::{StreamExt, stream::FuturesUnordered};
use serde::{Deserialize, Serialize};

use crate::earlier_steps::{EarlierSteps, StepEndings};

/// What must be done before something starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Needs {
    #[default]
    AllBefore,
    /// Those at these positions.
    Only(Vec<usize>),
    /// The same, but the list may be incomplete. So it waits for all before it if its plan fails, and before it runs a Job or a hook.
    AtLeast(Vec<usize>),
}

/// A unit's place among the others of its source, as a release has in its helmfile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    /// The ids of those that must be done before it.
    pub follows: Vec<String>,
}

impl Order {
    pub fn may_run_beside(&self, earlier: &Self) -> bool {
        !self.follows.contains(&earlier.id)
    }
}

impl Needs {
    /// For each of a list. Nothing runs beside one that has no order.
    pub(crate) fn among(orders: &[Option<Order>]) -> Vec<Self> {
        let needs_of = |(position, own): (usize, &Option<Order>)| {
            let may_run_beside = |earlier: &usize| match (own, &orders[*earlier]) {
                (Some(own), Some(earlier)) => own.may_run_beside(earlier),
                _ => false,
            };
            let needed: Vec<_> = (0..position).filter(|earlier| !may_run_beside(earlier)).collect();
            if needed.len() < position { Self::AtLeast(needed) } else { Self::AllBefore }
        };
        orders.iter().enumerate().map(needs_of).collect()
    }
}

/// Runs at most `width` at once. Those that are under way when one fails are left to end.
pub(crate) async fn run(
    needs: &[Needs],
    width: usize,
    step: impl AsyncFn(usize, Option<EarlierSteps>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (mut waiting, mut is_done): (Vec<_>, _) = ((0..needs.len()).collect(), vec![false; needs.len()]);
    let endings = StepEndings::default();
    let (mut running, mut result) = (FuturesUnordered::new(), Ok(()));
    let run = async |index: usize| {
        let earlier = matches!(needs[index], Needs::AtLeast(_)).then(|| endings.before(index));
        (index, step(index, earlier).await)
    };
    loop {
        while result.is_ok() && running.len() < width {
            let is_ready = |index: &usize| match &needs[*index] {
                Needs::Only(needs) | Needs::AtLeast(needs) => {
                    needs.iter().all(|need| is_done.get(*need) != Some(&false))
                }
                Needs::AllBefore => is_done[..*index].iter().all(|done| *done),
            };
            let Some(ready) = waiting.iter().position(is_ready) else { break };
            running.push(run(waiting.remove(ready)));
        }
        let Some((index, ended)) = running.next().await else { return result };
        is_done[index] = true;
        endings.update(&is_done, ended.is_err());
        result = Failure::both(result, ended);
    }
}

/// The same for `items` of which none needs another.
pub async fn side_by_side<T>(
    items: &[T],
    width: usize,
    step: impl AsyncFn(&T) -> Result<(), Failure>,
) -> Result<(), Failure> {
    run(&vec![Needs::Only(Vec::new()); items.len()], width, async |index, _| step(&items[index]).await).await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(id: &str, follows: &[&str]) -> Option<Order> {
        Some(Order { id: id.into(), follows: follows.iter().map(|id| (*id).into()).collect() })
    }

    #[test]
    fn a_unit_waits_for_those_it_follows_and_for_those_with_no_order() {
        let (orders, expected): (Vec<_>, Vec<_>) = [
            (order("db", &[]), Needs::AllBefore),
            (order("cache", &[]), Needs::AtLeast(vec![])),
            (order("web", &["db"]), Needs::AtLeast(vec![0])),
            (None, Needs::AllBefore),
            (order("worker", &[]), Needs::AtLeast(vec![3])),
            (order("last", &["db", "cache", "web", "worker"]), Needs::AllBefore),
        ]
        .into_iter()
        .unzip();
        assert_eq!(Needs::among(&orders), expected);
    }
}
