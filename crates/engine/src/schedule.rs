//! The order of a run: each step once those that it needs are done, and none after a failure.

use ashore_report::Failure;
use futures::{StreamExt, stream::FuturesUnordered};

use crate::graph::Node;

/// Runs at most `width` at once. Those that are under way when one fails are left to end.
pub(crate) async fn run(
    nodes: &[Node],
    width: usize,
    step: impl AsyncFn(usize) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (mut waiting, mut is_done): (Vec<_>, _) = ((0..nodes.len()).collect(), vec![false; nodes.len()]);
    let (mut running, mut result) = (FuturesUnordered::new(), Ok(()));
    let run = async |index| (index, step(index).await);
    loop {
        while result.is_ok() && running.len() < width {
            let is_ready = |index: &usize| match &nodes[*index].needs {
                Some(needs) => needs.iter().all(|need| is_done.get(*need) != Some(&false)),
                None => is_done[..*index].iter().all(|done| *done),
            };
            let Some(ready) = waiting.iter().position(is_ready) else { break };
            running.push(run(waiting.remove(ready)));
        }
        let Some((index, ended)) = running.next().await else { return result };
        is_done[index] = true;
        result = Failure::both(result, ended);
    }
}

/// The same for `items` of which none needs another.
pub(crate) async fn side_by_side<T>(
    items: &[T],
    width: usize,
    step: impl AsyncFn(&T) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let nodes = vec![Node { needs: Some(Vec::new()), ..Node::default() }; items.len()];
    run(&nodes, width, async |index| step(&items[index]).await).await
}
