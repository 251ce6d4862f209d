//! Findings, what each follows from, and which comes first.

use std::{cmp::Reverse, collections::HashMap};

use ashore_health::rules::stalled;
use ashore_report::{Certainty, Code, Effect, Finding, ObjectKey, Root, Severity};

/// What goes wrong with a program whose own pod is in order, and so may have its cause elsewhere.
pub(crate) const SYMPTOMS: &[Code] = &[
    Code::CrashLoop,
    Code::ExitsImmediately,
    Code::ReadinessProbe,
    Code::LivenessProbe,
    Code::StartupProbe,
    Code::LifecycleHook,
    Code::JobFailed,
    Code::PodFailed,
    Code::ProgressDeadline,
    Code::ResourceNotReady,
    Code::Timeout,
    Code::RequestsFail,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NodeId(usize);

#[derive(Clone, Debug)]
pub(crate) enum Cause {
    Finding(NodeId),
    /// Whatever is wrong with this object, if anything is.
    Object(ObjectKey),
    /// The same, if it is an error, shows in its log, or is that it has run out of something.
    Failing(ObjectKey),
    /// The same for one of its containers.
    Container(ObjectKey, String),
}

/// That `object` suffers from `cause`.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub object: ObjectKey,
    pub container: Option<String>,
    /// The findings of that object which it accounts for.
    pub explains: &'static [Code],
    pub cause: Cause,
    pub how: String,
    pub certainty: Certainty,
    /// The line of its log that shows it.
    pub line: Option<String>,
    /// What to say of its cause, if nothing else proves to be wrong with that.
    pub otherwise: Option<Box<Finding>>,
}

impl Link {
    pub fn new(object: &ObjectKey, how: impl Into<String>, cause: Cause) -> Self {
        let (object, how) = (object.clone(), how.into());
        Self {
            object,
            container: None,
            explains: SYMPTOMS,
            cause,
            how,
            certainty: Certainty::Certain,
            line: None,
            otherwise: None,
        }
    }
}

struct Node {
    object: Option<ObjectKey>,
    /// None for an object that looks well and still suffers.
    finding: Option<Finding>,
    /// The node that it follows from, and by which link.
    parent: Option<(usize, Link)>,
    /// Whether it was asked about. A chain is told if any of its nodes was.
    is_wanted: bool,
}

#[derive(Default)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    by_object: HashMap<ObjectKey, Vec<usize>>,
    links: Vec<Link>,
}

impl Graph {
    /// The same cause, come upon twice, is one node with the evidence of both.
    pub fn add(&mut self, finding: Finding, is_wanted: bool) -> NodeId {
        let is_same = |id: &usize| {
            self.nodes[*id]
                .finding
                .as_ref()
                .is_some_and(|known| known.is_same_as(&finding) && known.cause == finding.cause)
        };
        let Some(id) = finding.object.iter().flat_map(|object| self.of(object)).find(is_same) else {
            return NodeId(self.push(finding.object.clone(), Some(finding), is_wanted));
        };
        self.nodes[id].is_wanted |= is_wanted;
        if let Some(known) = &mut self.nodes[id].finding {
            known.severity = known.severity.min(finding.severity);
            known.certainty = known.certainty.min(finding.certainty);
            let new: Vec<_> = finding.evidence.into_iter().filter(|line| !known.evidence.contains(line)).collect();
            known.evidence.extend(new.into_iter().take(8_usize.saturating_sub(known.evidence.len())));
        }
        NodeId(id)
    }

    fn push(&mut self, object: Option<ObjectKey>, finding: Option<Finding>, is_wanted: bool) -> usize {
        let id = self.nodes.len();
        if let Some(object) = &object {
            self.by_object.entry(object.clone()).or_default().push(id);
        }
        self.nodes.push(Node { object, finding, parent: None, is_wanted });
        id
    }

    /// Takes back findings that have proved to be over.
    pub fn withdraw(&mut self, object: &ObjectKey, code: Code) {
        for id in self.of(object) {
            self.nodes[id].finding.take_if(|finding| finding.code == code);
        }
    }

    pub fn reweigh(&mut self, object: &ObjectKey, severity: Severity) {
        for id in self.of(object) {
            if let Some(finding) = &mut self.nodes[id].finding {
                finding.severity = severity;
            }
        }
    }

    pub fn link(&mut self, link: Link) {
        self.links.push(link);
    }

    fn of(&self, object: &ObjectKey) -> Vec<usize> {
        self.by_object.get(object).cloned().unwrap_or_default()
    }

    pub fn findings_of(&self, object: &ObjectKey) -> impl Iterator<Item = &Finding> {
        self.of(object).into_iter().filter_map(|id| self.nodes[id].finding.as_ref())
    }

    /// Every finding of the chains that were asked about: each root cause, the weightiest first, and then its effects.
    pub fn rank(mut self, is_subject: impl Fn(&ObjectKey) -> bool) -> Vec<Finding> {
        let mut open = std::mem::take(&mut self.links);
        open.sort_by_key(|link| (link.certainty, !matches!(link.cause, Cause::Finding(_))));
        // An object that looks well becomes a cause once a link has shown that it suffers.
        loop {
            let before = open.len();
            open.retain(|link| self.cause_of(link).map(|cause| self.attach(link, cause, &is_subject)).is_none());
            if open.len() == before {
                let Some(finding) = last_resort(&mut open) else { break };
                self.add(finding, false);
            }
        }
        let mut children = vec![Vec::new(); self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate() {
            if let Some((parent, _)) = &node.parent {
                children[*parent].push(id);
            }
        }
        let roots = (0..self.nodes.len()).filter(|id| self.nodes[*id].parent.is_none());
        let mut chains: Vec<_> = roots.filter_map(|root| self.chain(root, &children)).collect();
        // One fault on several workloads, such as a Secret that they all lack, weighs as much as they do together.
        // An effect that shows counts before any number that are only presumed.
        let mut weights = HashMap::<_, (usize, usize)>::new();
        let fault = |root: &Finding| {
            let own = (!root.code.names_its_culprit()).then(|| root.object.clone());
            (root.code, root.cause.clone(), own)
        };
        for (root, _) in &chains {
            let others = root
                .effects
                .iter()
                .flat_map(Effect::walk)
                .filter(|effect| Some(&effect.object) != root.object.as_ref());
            let (shown, presumed): (Vec<_>, Vec<_>) =
                others.partition(|effect| effect.symptom.is_some() || effect.certainty == Certainty::Certain);
            let weight = weights.entry(fault(root)).or_default();
            *weight = (weight.0 + 1 + shown.len(), weight.1 + presumed.len());
        }
        chains.sort_by_cached_key(|(root, _)| {
            (root.severity, Reverse(weights[&fault(root)]), SYMPTOMS.contains(&root.code), root.certainty)
        });
        chains.into_iter().flat_map(|(root, effects)| [root].into_iter().chain(effects)).collect()
    }

    fn cause_of(&self, link: &Link) -> Option<usize> {
        let (object, container) = match &link.cause {
            Cause::Finding(NodeId(id)) => return Some(*id),
            Cause::Object(object) | Cause::Failing(object) => (object, None),
            Cause::Container(object, name) => (object, Some(name)),
        };
        let is_trouble = |id: &usize| match (&self.nodes[*id].finding, &self.nodes[*id].parent) {
            (Some(finding), _) => {
                let must_be_an_error = finding.code == Code::StaleConfig || matches!(link.cause, Cause::Failing(_));
                (finding.is_error() || finding.code == Code::Exhausted || !must_be_an_error)
                    && (container.is_none() || finding.container.as_ref() == container)
            }
            (None, parent) => {
                container.is_none() && parent.as_ref().is_some_and(|(_, own)| own.line.is_some() || link.line.is_some())
            }
        };
        let order = |id: &usize| {
            let node = &self.nodes[*id];
            (node.finding.as_ref().map_or(Severity::Warning, |finding| finding.severity), node.parent.is_none())
        };
        self.of(object).into_iter().filter(is_trouble).min_by_key(order)
    }

    fn attach(&mut self, link: &Link, cause: usize, is_subject: &impl Fn(&ObjectKey) -> bool) {
        let is_explained = |id: &usize| {
            self.nodes[*id].finding.as_ref().is_none_or(|finding| {
                let containers = finding.container.as_ref().zip(link.container.as_ref());
                link.explains.contains(&finding.code) && containers.is_none_or(|(one, other)| one == other)
            })
        };
        let mut effects: Vec<_> = self.of(&link.object).into_iter().filter(is_explained).collect();
        let is_above = self.ancestors(cause).any(|id| self.nodes[id].object.as_ref() == Some(&link.object));
        // What has a fault of its own is not also listed as a presumed effect.
        let is_presumed = link.line.is_none() && link.certainty == Certainty::Likely;
        let stands_alone = is_presumed && self.findings_of(&link.object).any(Finding::is_error);
        if effects.is_empty() && !is_above && !stands_alone {
            effects.push(self.push(Some(link.object.clone()), None, is_subject(&link.object)));
        }
        for effect in effects {
            // Of two that wait for each other, the one with the weaker evidence stays the root.
            if self.nodes[effect].parent.is_none() && self.ancestors(cause).all(|id| id != effect) {
                self.nodes[effect].parent = Some((cause, link.clone()));
                if let Some(finding) = &mut self.nodes[effect].finding {
                    stalled::has_a_cause(finding);
                }
            } else if self.nodes[effect].parent.is_none() && self.nodes[cause].object != self.nodes[effect].object {
                self.close_circle(effect, cause, link);
            }
        }
    }

    /// `root` waits for one of its own effects. Where neither has any other fault, that is the cause.
    fn close_circle(&mut self, root: usize, other: usize, link: &Link) {
        let (Some(other), Some(finding)) = (self.nodes[other].object.clone(), &mut self.nodes[root].finding) else {
            return;
        };
        finding.evidence.push(format!("it {}, and {other} in turn depends on it", link.how));
        if finding.code == Code::Timeout {
            finding.cause = format!("{} and {other} wait for each other, so neither starts", link.object);
            (finding.fix, finding.severity) = ("let one of them start without the other".into(), Severity::Error);
            finding.certainty = Some(link.certainty);
        }
    }

    /// `id` first.
    fn ancestors(&self, id: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(id), |id| self.nodes[*id].parent.as_ref().map(|(parent, _)| *parent))
    }

    /// The root's finding and those of its effects, unless none of them was asked about.
    fn chain(&self, root: usize, children: &[Vec<usize>]) -> Option<(Finding, Vec<Finding>)> {
        let mut members = vec![root];
        let mut next = 0;
        while let Some(id) = members.get(next) {
            members.extend(&children[*id]);
            next += 1;
        }
        let mut head =
            self.nodes[root].finding.clone().filter(|_| members.iter().any(|id| self.nodes[*id].is_wanted))?;
        let caused_by = Some(Root { code: head.code, object: head.object.clone() });
        let as_effect = |id: &usize| {
            let node = &self.nodes[*id];
            let certainty = node.parent.as_ref().map(|(_, link)| link.certainty);
            Some(Finding { caused_by: caused_by.clone(), certainty, ..node.finding.clone()? })
        };
        let effects: Vec<_> = members[1..].iter().filter_map(as_effect).collect();
        head.severity = effects.iter().map(|effect| effect.severity).fold(head.severity, Severity::min);
        head.effects = self.effects(root, children);
        let names_no_cause = matches!(head.code, Code::Timeout);
        head.certainty = head.certainty.or((!names_no_cause).then_some(Certainty::Certain));
        Some((head, effects))
    }

    fn effects(&self, id: usize, children: &[Vec<usize>]) -> Vec<Effect> {
        let effect = |id: &usize| {
            let Node { object, finding, parent, .. } = &self.nodes[*id];
            let (_, link) = parent.as_ref()?;
            Some(Effect {
                object: object.clone()?,
                how: link.how.clone(),
                certainty: link.certainty,
                code: finding.as_ref().map(|finding| finding.code),
                symptom: finding.as_ref().map(|finding| finding.cause.clone()).or(link.line.clone()),
                effects: self.effects(*id, children),
            })
        };
        children[id].iter().filter_map(effect).collect()
    }
}

/// Takes what one of the links that have found no cause has to say, from the far end of a chain.
fn last_resort(open: &mut [Link]) -> Option<Finding> {
    let passes_it_on = |finding: &Finding| {
        open.iter().any(|link| link.otherwise.is_some() && finding.object.as_ref() == Some(&link.object))
    };
    let offers = open.iter().enumerate().filter_map(|(index, link)| Some((index, link.otherwise.as_ref()?)));
    let (index, _) = offers.min_by_key(|(_, finding)| passes_it_on(finding))?;
    open[index].otherwise.take().map(|finding| *finding)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use ashore_health::model::kind;

    fn key(index: usize) -> ObjectKey {
        kind::apps("Deployment").named("a", &index.to_string())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_the_links_no_finding_is_lost_and_a_root_precedes_its_effects(
            codes in prop::collection::vec(prop::option::of(prop::sample::select(&[Code::CrashLoop, Code::OutOfMemory][..])), 1..8),
            links in prop::collection::vec((0..8_usize, 0..8_usize), 0..20),
        ) {
            let mut graph = Graph::default();
            for (index, code) in codes.iter().enumerate() {
                code.map(|code| graph.add(Finding::new(code, "", "").on(&key(index)), true));
            }
            for (from, to) in &links { graph.link(Link::new(&key(*from), "calls", Cause::Object(key(*to)))); }
            let ranked = graph.rank(|_| true);
            prop_assert_eq!(ranked.len(), codes.iter().flatten().count());
            for (position, finding) in ranked.iter().enumerate() {
                let Some(root) = &finding.caused_by else { continue };
                prop_assert_eq!(finding.code, Code::CrashLoop);
                let head = ranked[..position].iter().rfind(|earlier| earlier.caused_by.is_none()).unwrap();
                prop_assert_eq!(&head.object, &root.object);
                prop_assert!(head.effects.iter().flat_map(Effect::walk).any(|effect| Some(&effect.object) == finding.object.as_ref()));
            }
        }
    }
}
