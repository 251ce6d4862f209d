//! Which history Helm renders against.
//!
//! An install that did not finish may have put its passwords to use, so it is rendered again as an upgrade, as Helm
//! would do it. What the chart has for an install alone is then added.

use std::{collections::HashMap, rc::Rc};

use ashore_helm::{Event, Hook, Rendered, Renderer, Revision, Status, Surroundings};
use ashore_report::{Failure, ObjectKey};

use crate::{
    change::Operation,
    store::{Recent, Stored},
    target::ReleaseTarget,
};
use ashore_deploy::{context::Context, plan::Plan};

impl ReleaseTarget {
    /// The next revision, with the warnings about its sources.
    pub async fn render(
        &self,
        context: &Context<'_>,
        renderer: &Renderer,
        recent: &Recent,
        earlier: &[Rc<Plan>],
    ) -> Result<Rendered, Failure> {
        let mut rendered = self.render_against_history(context, renderer, recent, earlier).await?;
        let mut earlier = recent.in_effect().iter().map(|stored| &stored.revision);
        let emptied = earlier.find_map(|last| renderer.emptied_file(last, &rendered, &context.session.reporter));
        let lost = recent
            .last_good()
            .filter(|_| emptied.is_none())
            .and_then(|last| renderer.lost_values(&last.revision, last.values_files(), &rendered));
        rendered.warnings.extend(emptied.or(lost));
        if let Some(entry) = self.release.entry() {
            rendered.warnings.extend(entry.settings.warnings(context.engine.timeout));
        }
        Ok(rendered)
    }

    /// Has Helm render against the history as it is to be once a dead run's revision has been marked failed.
    async fn render_against_history(
        &self,
        context: &Context<'_>,
        renderer: &Renderer,
        recent: &Recent,
        earlier: &[Rc<Plan>],
    ) -> Result<Rendered, Failure> {
        let (session, last) = (&context.session, recent.in_effect().last());
        let mut known: Vec<_> = recent.last_good().into_iter().chain(last).collect();
        known.dedup_by_key(|stored| stored.number());
        let upgraded = known.iter().find(|stored| stored.status() == Status::Deployed).or(known.last());
        let values = upgraded.map(|stored| &stored.revision.config);
        let render = |surroundings| renderer.on(&session.cluster, surroundings, values, &session.reporter);
        let surroundings = |known| self.surroundings(context, recent, known, earlier);
        let unfinished = last.filter(|_| Operation::after(recent) == Operation::Install);
        let Some(last) = unfinished.filter(|_| renderer.tells_an_install()) else {
            return render(surroundings(&known)?).await;
        };
        let install = render(surroundings(&[])?).await?;
        if last.has_written_nothing() {
            return Ok(install);
        }
        // An upgrade counts on finding all that the install was to write.
        let meant = self.resolve(self.read(last.revision.manifest.clone(), &Default::default())).await?.objects;
        let meant = meant.into_iter().map(|object| (object.path(), object.manifest.body)).collect();
        match render(Surroundings { meant, ..surroundings(&known)? }).await {
            Ok(mut upgrade) => {
                self.add_objects(&mut upgrade.revision, &install.revision, &last.revision);
                add_hooks(&mut upgrade.revision, &install.revision);
                Ok(upgrade)
            }
            // The chart refuses to upgrade half an install, and what was rendered for that still holds.
            Err(_) if install.revision.has_the_sources_of(&last.revision) => {
                Ok(Rendered { revision: last.revision.clone(), ..install })
            }
            Err(failure) => Err(failure),
        }
    }

    fn surroundings(
        &self,
        context: &Context<'_>,
        recent: &Recent,
        known: &[&Stored],
        earlier: &[Rc<Plan>],
    ) -> Result<Surroundings, Failure> {
        let (store, options) = (self.store()?, &context.options);
        let holder = |stored: &&Stored| {
            let mut stored = Stored::clone(stored);
            stored.marks = None;
            stored.revision.info.status =
                Some(stored.status()).filter(|status| !status.is_pending()).unwrap_or(Status::Failed);
            store.holder(&mut stored)
        };
        let due = earlier.iter().flat_map(|plan| &plan.steps).filter(|step| step.is_to_be_written());
        Ok(Surroundings {
            revisions: known.iter().map(holder).collect(),
            definitions: due
                .filter(|step| step.key().kind.group == "apiextensions.k8s.io")
                .map(|step| step.object.body().clone())
                .collect(),
            meant: HashMap::new(),
            skips_definitions: options.release.skips_definitions,
            adopts: options.adopt,
            is_server_side: recent.last().is_some_and(|last| last.revision.is_applied_server_side()),
        })
    }

    /// A Secret among them stays as the `first` try had it.
    fn add_objects(&self, upgrade: &mut Revision, install: &Revision, first: &Revision) {
        let objects = |revision: &Revision| -> Vec<(ObjectKey, String)> {
            let all = self.read(revision.manifest.clone(), &Default::default());
            all.into_iter().map(|manifest| (manifest.key, manifest.body.to_string())).collect()
        };
        let (wanted, present, first) = (objects(install), objects(upgrade), objects(first));
        for (key, body) in lacking(&wanted, &present, |(key, _)| (key.kind.clone(), key.clone())) {
            let kept = first.iter().find(|(own, _)| own == key && key.is("", "Secret"));
            upgrade.manifest += &format!("\n---\n# Only in an install\n{}\n", kept.map_or(body, |(_, body)| body));
        }
    }
}

fn add_hooks(upgrade: &mut Revision, install: &Revision) {
    for event in [Event::PreInstall, Event::PostInstall] {
        let of = |revision: &Revision| -> Vec<Hook> {
            revision.hooks.iter().filter(|hook| hook.events.contains(&event)).cloned().collect()
        };
        let (wanted, present) = (of(install), of(upgrade));
        for hook in lacking(&wanted, &present, |hook| ((hook.path.clone(), hook.kind.clone()), hook.name.clone())) {
            match upgrade.hooks.iter_mut().find(|own| (&own.kind, &own.name) == (&hook.kind, &hook.name)) {
                Some(own) => own.events.push(event),
                None => upgrade.hooks.push(hook.clone()),
            }
        }
    }
}

/// A name may be random, or have the revision in it. So one is missing only where there are fewer of its sort.
fn lacking<'a, T, Sort: PartialEq, Name: PartialEq>(
    wanted: &'a [T],
    present: &[T],
    identify: impl Fn(&T) -> (Sort, Name),
) -> Vec<&'a T> {
    let [all, there] = [wanted, present].map(|items| items.iter().map(&identify).collect::<Vec<_>>());
    let count = |items: &[(Sort, Name)], sort: &Sort| items.iter().filter(|(own, _)| own == sort).count();
    let is_lacking = |own: &(Sort, Name)| !there.contains(own) && count(&all, &own.0) > count(&there, &own.0);
    wanted.iter().zip(&all).filter(|(_, own)| is_lacking(own)).map(|(item, _)| item).collect()
}
