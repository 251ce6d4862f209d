//! Keeps the run of one environment out of the place of another, as when the wrong context is current.

use ashore_compose::VolumeStore;
use ashore_engine::{Environment, Kind, RecordedEnvironment, Store};
use ashore_manifest::Manifests;
use ashore_report::{Failure, ObjectKey, differences};
use serde_json::Value;

use crate::{Choices, Deployment, EnvironmentAccess, Stack, Subject, stack::Placement};

/// Which of two environments the objects of a record were made from.
#[derive(Debug, PartialEq)]
enum RecordOwner {
    Own,
    Other,
    Unclear,
}

impl Deployment {
    /// Fails if this place is another environment's. Otherwise the record is marked as this one's when it is next written.
    pub(crate) async fn check_environment(&self) -> Result<(), Failure> {
        let Subject::Stack(stack) = &self.subject else { return Ok(()) };
        let Some(own) = stack.own_environment() else { return Ok(()) };
        let overrules_record = self.setting.access == EnvironmentAccess::Claim;
        let may_claim = match self.drivers.destination() {
            _ if overrules_record => true,
            Some(to) => self.check_cluster(stack, &own, to.session.cluster.context(), &to.home).await?,
            None => self.check_docker(stack, &own).await.map(|()| true)?,
        };
        if !may_claim {
            return Ok(());
        }
        self.engine.expect_environment(stack.expected_environment(own, &self.setting))
    }

    /// False if the record names no environment, and it has not been worked out whose it is.
    async fn check_cluster(
        &self,
        stack: &Stack,
        own: &Environment,
        context: &str,
        home: &str,
    ) -> Result<bool, Failure> {
        let is_pinned =
            stack.placements.iter().any(|placement| placement.environment == *own && placement.context.is_some());
        let default = self.session().map(|session| session.cluster.default_namespace());
        let has_this_home = |placement: &Placement| {
            placement.namespace.as_deref().or(stack.file_namespace.as_deref()).or(default) == Some(home)
        };
        // It may have been given the same -n.
        let shares_home = |placement: &&Placement| {
            has_this_home(placement) || (placement.namespace.is_none() && self.setting.namespace.is_some())
        };
        let is_here = |placement: &Placement| placement.context.as_deref() == Some(context);
        // An environment with no context may be anywhere, and one cluster may have several contexts.
        let may_be_here = |placement: &&Placement| !is_pinned || is_here(placement);
        let others = stack.placements.iter().filter(|placement| placement.environment != *own);
        let others: Vec<_> = others.filter(shares_home).filter(may_be_here).collect();
        if others.is_empty() {
            return Ok(true);
        }
        let recorded = self.engine.recorded_environment().await?;
        if recorded == RecordedEnvironment::Named {
            return Ok(true);
        }
        if let Some(other) =
            others.iter().find(|placement| !is_pinned && is_here(placement) && has_this_home(placement))
        {
            let place = format!("namespace {home} of context {context}");
            return Err(own.refusal(format!("{own} names no context, and {place} belongs to {}", other.environment)));
        }
        if recorded == RecordedEnvironment::NoRecord {
            return Ok(true);
        }
        // A saved plan has been held to this when it was made.
        if self.setting.access == EnvironmentAccess::Read || !stack.reviewed.is_empty() {
            return Ok(false);
        }
        let deployed = self.engine.last_objects().await?;
        let rendered = stack.render_as(own).await;
        for Placement { environment: other, context: pinned, .. } in others {
            let both = rendered.as_ref().zip(stack.render_as(other).await);
            let app = format!("app {} in namespace {home} of context {context}", stack.name);
            match both.map_or(RecordOwner::Unclear, |(own, other)| record_owner(&deployed, own, &other)) {
                RecordOwner::Own => {}
                RecordOwner::Unclear if pinned.as_ref().is_some_and(|pinned| pinned != context) => {}
                RecordOwner::Unclear => {
                    return Err(own.refusal(format!("the record of {app} does not say whether it is {own} or {other}")));
                }
                RecordOwner::Other => {
                    return Err(own.refusal(format!("{app} has the values of {other}, and this run is for {own}")));
                }
            }
        }
        Ok(true)
    }

    /// On a Docker engine each environment has a record of its own, and they may still name one project.
    async fn check_docker(&self, stack: &Stack, own: &Environment) -> Result<(), Failure> {
        if !stack.has_compose() || self.engine.recorded_environment().await? != RecordedEnvironment::NoRecord {
            return Ok(());
        }
        let mut projects = None;
        for Placement { environment: other, .. } in
            stack.placements.iter().filter(|placement| placement.environment != *own)
        {
            let Some(record) = self.setting.stop.or(stack.volume_store(Some(other), &self.setting).load()).await?
            else {
                continue;
            };
            if projects.is_none() {
                projects = Some(self.setting.stop.or(stack.releases_and_projects(&self.drivers, true)).await?);
            }
            let is_theirs = |key: &ObjectKey| record.objects.get(key).is_some_and(|entry| entry.kind == Kind::Project);
            if let Some(project) = projects.iter().flatten().find(|project| is_theirs(&project.key)) {
                let name = &project.key.name;
                let mut failure =
                    own.refusal(format!("project {name} on this Docker engine is {other}, and this run is for {own}"));
                for finding in &mut failure.findings {
                    finding.fix = format!(
                        "give {own} its own docker_host or project; if this is the right place, deploy once with --claim-env"
                    );
                }
                return Err(failure);
            }
        }
        Ok(())
    }
}

impl Stack {
    pub(crate) fn own_environment(&self) -> Option<Environment> {
        Some(Environment { name: self.environment.clone()?, target: self.target.clone() })
    }

    /// Where a stack that needs no cluster keeps the record of `environment`.
    pub(crate) fn volume_store(&self, environment: Option<&Environment>, setting: &crate::Setting) -> VolumeStore {
        let place = environment.map(|Environment { name, target }| {
            let is_its_own = self.environment.as_ref() == Some(name) && self.has_templated_namespace;
            let namespace = self.namespace.as_ref().filter(|_| is_its_own);
            [name].into_iter().chain(target).chain(namespace).cloned().collect::<Vec<_>>().join(".")
        });
        let (host, folder) = (setting.host.clone(), setting.cluster.folder.clone());
        VolumeStore::of_stack(&self.name, place.as_deref(), host, folder, &setting.reporter)
    }

    /// The objects that this stack has for `environment`, with the same flags. `None` if they cannot be had here.
    async fn render_as(&self, environment: &Environment) -> Option<Manifests> {
        // A helmfile would run the hooks of that environment.
        if self.entries.iter().any(|entry| entry.step.helmfile.is_some()) {
            return None;
        }
        let reporter = self.reporter.of_target(&environment.name).muted();
        let choices = Choices {
            environment: Some(environment.name.clone()),
            target: environment.target.clone(),
            variables: self.flags.clone(),
            ..Choices::default()
        };
        match Subject::of_stack_file(self.file.clone(), self.folder.clone(), choices, &reporter).await {
            Ok(Subject::Stack(stack)) => stack.render(true).await.ok(),
            _ => None,
        }
    }
}

/// Goes by the objects and fields in which the two differ. A field that is neither's has been changed since.
fn record_owner(deployed: &[Value], own: &Manifests, other: &Manifests) -> RecordOwner {
    let is_same = |one: &Value, other: &Value| {
        one["kind"] == other["kind"] && one["metadata"]["name"] == other["metadata"]["name"]
    };
    let (mut is_like_own, mut is_like_other) = (false, false);
    for object in deployed {
        let [own, other] =
            [own, other].map(|all| all.objects.iter().map(|found| &found.body).find(|body| is_same(body, object)));
        let (Some(own), Some(other)) = (own, other) else {
            is_like_own |= own.is_some();
            is_like_other |= other.is_some();
            continue;
        };
        for difference in differences(own, other) {
            if let Some(value) = difference.path.get(object) {
                is_like_own |= difference.before == Some(value);
                is_like_other |= difference.after == Some(value);
            }
        }
    }
    match (is_like_own, is_like_other) {
        (true, false) => RecordOwner::Own,
        (false, true) => RecordOwner::Other,
        _ => RecordOwner::Unclear,
    }
}

#[cfg(test)]
mod tests {
    use ashore_manifest::Manifest;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_record_is_that_of_the_environment_whose_own_values_it_has() {
        let object = |name: &str, tier: &str, tag: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"tier": tier, "tag": tag}});
        let rendered = |objects: Vec<Value>| {
            let mut all = Manifests::default();
            all.objects.extend(objects.into_iter().filter_map(Manifest::from_value));
            all
        };
        let own = rendered(vec![object("a", "prod", "v2"), object("backup", "", "")]);
        let other = rendered(vec![object("a", "dev", "v3")]);
        for (deployed, expected) in [
            (object("a", "prod", "v1"), RecordOwner::Own),
            (object("a", "dev", "v1"), RecordOwner::Other),
            (object("backup", "", ""), RecordOwner::Own),
            (object("a", "prod", "v3"), RecordOwner::Unclear),
            (object("a", "qa", "v1"), RecordOwner::Unclear),
            (object("gone", "prod", "v2"), RecordOwner::Unclear),
        ] {
            assert_eq!(record_owner(std::slice::from_ref(&deployed), &own, &other), expected, "{deployed}");
        }
    }
}
