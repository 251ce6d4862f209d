//! `plan --gitops --base`: what differs between a commit and the working tree, with no cluster.

use std::collections::{HashMap, HashSet};

use ashore_deploy::diff;
use ashore_health::{
    Access, HealthRules, Scope, Snapshot, View,
    gitops::{AppKind, describe_hook},
    invalid_images, plan_warnings, template_path, unread_fields,
};
use ashore_manifest::Manifest;
use ashore_report::{
    Action, Code, Event, Failure, FieldChange, FieldPath, Finding, Health, ObjectKey, ObjectReport, Reporter, Severity,
};

use crate::{
    app::{App, Repository, not_expanded},
    dropped::{self, Before},
    expand::Request,
    sources::checkout::Checkout,
};

/// By the cluster and the key.
type Objects<'a> = HashMap<(&'a Option<String>, &'a ObjectKey), &'a Manifest>;

pub async fn compare(request: &Request, base: &str, tolerated: &[Code], reporter: &Reporter) -> Result<(), Failure> {
    ashore_manifest::fence::forbid("--gitops would follow the repository's sources")?;
    let checkout = Checkout::around(&request.path).await.with_base(base).await;
    let (earlier, _files) = checkout.at(base).await?;
    let (path, muted) = (earlier.counterpart_of(&request.path), reporter.muted());
    let (now, then) = tokio::join!(
        request.expand_in(&checkout, &request.path, None, reporter),
        request.expand_in(&earlier, &path, None, &muted)
    );
    let mut now = now?;
    let is_removed = |name: &&String| {
        let has_it = |repository: &Repository| repository.apps.iter().any(|app| app.is_called(name));
        !has_it(&now) && then.as_ref().is_ok_and(has_it)
    };
    if let Some(name) = request.only.iter().find(is_removed) {
        let fix = "leave out --only, or name the app that managed it, to see what its removal prunes";
        return Err(Failure::usage(format!("app {name} exists only at {base}"), fix));
    }
    now.choose_names(&request.only)?;
    if request.destination.is_some() {
        now.choose_cluster(request.destination.as_deref(), "")?;
    }
    let unknown = |title: &str, reason: Option<&Finding>| {
        let cause =
            format!("{title} cannot be expanded at {base}, so its objects are shown as new, and none as pruned");
        not_expanded(cause, "plan against the cluster to see what would be pruned", "spec")
            .quoting(reason.map(|own| &own.cause))
    };
    let then = then.unwrap_or_else(|failure| {
        let had_apps = path.exists() && failure.findings.iter().all(|finding| finding.code != Code::Usage);
        reporter.found(had_apps.then(|| unknown(&request.path.display().to_string(), failure.findings.first())));
        Repository { apps: Vec::new() }
    });
    for (earlier, reasons) in then.apps.iter().filter_map(|app| Some((app, app.content.as_ref().err()?))) {
        let app = now.chosen().find(|own| own.title == earlier.title && own.content.is_ok());
        reporter.found(app.map(|app| app.locate(unknown(&app.title, reasons.first()))));
    }
    reporter.detail(|details| details.base = Some(base.into()));
    let errors = now.report_findings(tolerated, reporter);
    let before: Objects =
        then.apps.iter().flat_map(|app| app.objects().iter().map(|own| ((&app.cluster, &own.key), own))).collect();
    let objects = now.objects(reporter);
    let changed = report_changes(&objects, &then, &before, reporter).await;
    let gone = report_removals(&now, &then, &before, reporter).await?;
    for cluster in now.chosen().map(|app| &app.cluster).collect::<std::collections::BTreeSet<_>>() {
        let here: Vec<_> =
            objects.iter().filter(|(app, _)| app.cluster == *cluster).map(|(_, object)| *object).collect();
        let gone = gone.iter().filter(|(own, _)| own == cluster).map(|(_, key)| key);
        reporter.found(warnings(&here, |key| changed.contains(&(cluster, key)), gone));
    }
    Failure::unless_empty(errors).map_err(Failure::into_bad_input)
}

/// Returns those that are new or differ.
async fn report_changes<'a>(
    objects: &[(&'a App, &'a Manifest)],
    then: &Repository,
    before: &Objects<'_>,
    reporter: &Reporter,
) -> HashSet<(&'a Option<String>, &'a ObjectKey)> {
    let (mut changed, mut random) = (HashSet::new(), HashMap::new());
    for (app, object) in objects {
        let earlier = before.get(&(&app.cluster, &object.key));
        let mut changes = diff::between(earlier.map(|own| &own.body), &object.body);
        if earlier.is_some() && !changes.is_empty() {
            if !random.contains_key(&app.title) {
                random.insert(&app.title, random_fields(app, then, reporter).await);
            }
            let is_random = |change: &FieldChange| match &random[&app.title] {
                Random::All => true,
                Random::Fields(fields) => fields.contains(&(object.key.to_string(), change.path.clone())),
            };
            changes.retain(|change| !is_random(change));
            reporter.found(immutable_change(object, &changes));
        }
        let action = match earlier {
            None => Action::Created,
            Some(_) if changes.is_empty() => Action::Unchanged,
            Some(_) => Action::Updated,
        };
        if action.is_change() {
            changed.insert((&app.cluster, &object.key));
        }
        let template =
            template_path(&object.key.kind).filter(|_| object.key.kind.group == "apps").map(|path| path.to_string());
        let restarts = template.is_some_and(|path| changes.iter().any(|change| change.path.starts_with(&path)));
        reporter.emit(Event::Acted(ObjectReport {
            action: Some(action),
            changes,
            restarts,
            message: describe_hook(&object.body),
            synced_by: Some(app.title.clone()),
            ..ObjectReport::new(&object.key, object.api_version())
        }));
    }
    changed
}

/// What differs between two renders of a chart by chance, as a generated password does.
enum Random {
    /// The app is one chart, and nothing that goes into that has changed.
    All,
    /// By the object and the path.
    Fields(HashSet<(String, String)>),
}

async fn random_fields(app: &App, then: &Repository, reporter: &Reporter) -> Random {
    let (mut fields, muted) = (HashSet::new(), reporter.muted());
    let definition = |app: &App| app.definition.as_ref().map(|own| own.body.clone());
    let earlier = then.apps.iter().find(|own| own.title == app.title && definition(own) == definition(app));
    if let (Some(own), Some(earlier)) = (app.only_chart(), earlier.and_then(App::only_chart))
        && own.has_the_inputs_of(earlier, &muted).await
    {
        return Random::All;
    }
    for release in app.content.iter().flat_map(|content| &content.releases) {
        let (Ok(one), Ok(other)) = tokio::join!(release.render(true, &muted), release.render(true, &muted)) else {
            continue;
        };
        for (one, other) in one.objects.iter().zip(&other.objects) {
            fields.extend(
                diff::between(Some(&one.body), &other.body)
                    .into_iter()
                    .map(|change| (one.key.to_string(), change.path)),
            );
        }
    }
    Random::Fields(fields)
}

/// Those that every cluster refuses, and that people most often make.
fn immutable_change(object: &Manifest, changes: &[FieldChange]) -> Option<Finding> {
    let fields: &[&str] = match object.key.kind.parts() {
        ("apps", "Deployment" | "DaemonSet") => &["spec.selector"],
        ("apps", "StatefulSet") => {
            &["spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"]
        }
        ("", "PersistentVolumeClaim") => &["spec.storageClassName", "spec.accessModes"],
        ("rbac.authorization.k8s.io", _) => &["roleRef"],
        _ => &[],
    };
    let field = fields.iter().find(|field| changes.iter().any(|change| change.path.starts_with(*field)))?;
    let cause = format!("{field} of {} changes, and a cluster refuses that for an object that exists", object.key);
    let finding = Finding::new(Code::ImmutableField, cause, "undo that edit, or give the object another name");
    Some(object.locate(finding.at(FieldPath::parse(field))).with_severity(Severity::Warning))
}

/// Returns those that would be deleted, each with its cluster.
async fn report_removals(
    now: &Repository,
    then: &Repository,
    before: &Objects<'_>,
    reporter: &Reporter,
) -> Result<Vec<(Option<String>, ObjectKey)>, Failure> {
    let (dropped, warnings) = dropped::find(now, &Before::commit(then)).await?;
    reporter.found(warnings);
    let mut gone = Vec::new();
    for (cluster, dropped) in dropped {
        let key = &dropped.target.key;
        let stays = before.get(&(&cluster, key)).and_then(|object| dropped.why_it_stays(&object.body));
        let (action, health) =
            if stays.is_some() { (Action::Kept, Health::Unknown) } else { (Action::Deleted, Health::Neutral) };
        let report = ObjectReport::new(key, &dropped.target.api_version);
        reporter.emit(Event::Acted(ObjectReport {
            action: Some(action),
            health,
            message: stays,
            synced_by: Some(dropped.app.title.clone()),
            ..report
        }));
        if action == Action::Deleted {
            reporter.found(dropped.may_hold_data().then(|| dropped.data_warning(&[])));
            gone.push((cluster, key.clone()));
        }
    }
    Ok(gone)
}

/// By the rules of `plan`. Of what the repository does not declare, only that which it drops is known to be absent.
fn warnings<'a>(
    objects: &[&Manifest],
    is_changed: impl Fn(&ObjectKey) -> bool,
    gone: impl Iterator<Item = &'a ObjectKey>,
) -> Vec<Finding> {
    let mut snapshot = Snapshot::default();
    snapshot.is_final = true;
    snapshot.access.extend(gone.map(|key| (Scope::one(key), Access::Read)));
    // All that an app makes is among them, so it is no reason to expect more.
    objects
        .iter()
        .filter(|object| AppKind::of(&object.key).is_none())
        .for_each(|object| snapshot.insert(object.body.clone()));
    let rules = HealthRules::default();
    let view = View::new(&snapshot, &rules, jiff::Timestamp::now());
    let mut findings = Vec::new();
    for object @ Manifest { key, body, .. } in objects.iter().filter(|object| template_path(&object.key.kind).is_some())
    {
        let of_the_change = is_changed(key).then(|| [invalid_images(key, body), unread_fields(key, body)].concat());
        let all = plan_warnings(&view, key, body).into_iter().chain(of_the_change.unwrap_or_default());
        findings.extend(all.map(|finding| object.locate(finding).with_severity(Severity::Warning)));
    }
    findings
}
