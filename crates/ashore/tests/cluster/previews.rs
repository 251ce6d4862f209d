//! Environments that come and go with a pull request.

use crate::support::{Run, lab::*, run};

/// Its app has the name of the lab's namespace, so that `--expired` can be kept to it.
fn previews(lifetime: &str) -> Lab {
    let lab = Lab::new();
    let environments = format!(
        "{{preview: {{namespace: '$NS-{{{{pr}}}}', preview: {{lifetime: {lifetime}}}}}, prod: {{namespace: $NS}}}}"
    );
    let steps = "[{name: data, manifest: data.yaml}, {name: side, helm: {release: side, chart: c}}]";
    lab.write("ashore.yaml", &format!("name: $NS\nenvironments: {environments}\nsteps: {steps}\n"));
    lab.write("data.yaml", &claim("data", "ReadWriteOnce", "1Mi"));
    lab.chart(&annotated(&claim("kept", "ReadWriteOnce", "1Mi"), "helm.sh/resource-policy: keep"));
    lab
}

fn ashore(lab: &Lab, line: &str) -> Run {
    run(&mut lab.bare(&format!("{line} --json")))
}

fn exists(lab: &Lab, suffix: &str) -> bool {
    !lab.kubectl(&format!("get namespace/$NS{suffix} --ignore-not-found")).is_empty()
}

#[test]
fn a_preview_goes_with_its_claims_and_its_namespace() {
    let lab = previews("3d");
    ashore(&lab, "apply --env preview").fails(2, "invalid-manifest").says("pr has no value");
    ashore(&lab, "apply --env preview --var pr=Fix/12").fails(2, "usage");
    ashore(&lab, "apply --env preview --var pr=1 -n $NS").fails(2, "usage");
    ashore(&lab, "apply --no-wait --env preview --var pr=1").ok().warns(&[]);
    run(&mut lab.bare("apps -n $NS-1")).ok().says("EXPIRES");
    ashore(&lab, "delete --expired --app $NS --yes").ok().changed(false);

    let namespace = format!("Namespace/{}-1", lab.namespace);
    ashore(&lab, "delete --env preview --var pr=1 --dry-run").ok().did(&namespace, "deleted");
    ashore(&lab, "delete --env preview --var pr=1").fails(2, "not-confirmed");
    ashore(&lab, "delete --env preview --var pr=1 --yes").ok().did("PersistentVolumeClaim/kept", "deleted");
    assert!(!exists(&lab, "-1"));
    ashore(&lab, "delete --env preview --var pr=1 --yes").ok().changed(false);
}

#[test]
fn only_previews_expire_and_only_what_is_theirs_goes() {
    let lab = previews("1s");
    lab.kubectl("create namespace $NS-given");
    for line in
        ["--env prod", "--env preview --var pr=1", "--env preview --var pr=given", "--env preview --var pr=shared"]
    {
        ashore(&lab, &format!("apply --no-wait {line}")).ok();
    }
    lab.write("other.yaml", &config("other", ""));
    ashore(&lab, "apply other.yaml --app other -n $NS-shared").ok();
    lab.edit("ashore.yaml", "lifetime: 1s", "lifetime: 1h");
    ashore(&lab, "apply --no-wait --env preview --var pr=renewed").ok();
    // What a kill between making the namespace and the first record leaves.
    lab.edit("ashore.yaml", "lifetime: 1h", "lifetime: 0s");
    ashore(&lab, "apply --no-wait --env preview --var pr=killed --only data").ok();
    run(&mut lab.program("kubectl", "-n $NS-killed delete secrets,persistentvolumeclaims --all")).ok();

    let unconfirmed = || ashore(&lab, "delete --expired --app $NS");
    eventually("four have expired", || unconfirmed().stdout.contains("4 previews"));
    unconfirmed().fails(2, "not-confirmed");
    ashore(&lab, "delete --expired --app $NS --yes").ok().says("since it also has other");
    let left = ["", "-1", "-given", "-shared", "-renewed", "-killed"].map(|suffix| exists(&lab, suffix));
    assert_eq!(left, [true, false, true, true, true, false]);
    assert_eq!(lab.kubectl("get persistentvolumeclaims -o name").lines().count(), 2);
    assert!(!run(&mut lab.program("kubectl", "-n $NS-given get persistentvolumeclaims")).stdout.contains("data"));

    lab.edit("ashore.yaml", "prod: {", "prod: {preview: {lifetime: 1s}, ");
    for verb in ["apply", "delete --yes"] {
        ashore(&lab, &format!("{verb} --env prod")).fails(2, "wrong-environment").says("was not deployed as one");
    }
    lab.kubectl("delete namespace $NS-given $NS-shared $NS-renewed --wait=false");
}

#[test]
fn what_a_preview_never_deployed_or_only_shares_is_left() {
    let lab = previews("3d");
    lab.helm("install shared c");
    lab.write("data.yaml", &definition());
    lab.edit("ashore.yaml", "release: side", "release: shared, namespace: $NS");
    ashore(&lab, "apply --no-wait --env preview --var pr=1 --only data").ok();
    let definition = format!("CustomResourceDefinition/widgets.{}.example", lab.namespace);
    ashore(&lab, "delete --env preview --var pr=1 --yes").ok().did(&definition, "kept");
    assert_eq!((exists(&lab, "-1"), lab.helm("list -q")), (false, "shared\n".into()));
    lab.kubectl(&format!("delete {definition} --wait=false"));
}

#[test]
fn a_release_that_was_there_before_the_preview_stays_even_with_delete_data() {
    let lab = previews("3d");
    lab.edit("ashore.yaml", "release: side", "release: shared, namespace: $NS");
    ashore(&lab, "apply --no-wait --env prod").ok();
    for flags in ["", "--delete-data"] {
        ashore(&lab, "apply --no-wait --env preview --var pr=1").ok();
        ashore(&lab, &format!("delete --env preview --var pr=1 --yes {flags}")).ok().did("HelmRelease/shared", "kept");
        assert_eq!((exists(&lab, "-1"), lab.helm("list -q")), (false, "shared\n".into()));
    }
    lab.helm("uninstall shared");
    ashore(&lab, "status --drift --env prod").exits(4).did("HelmRelease/shared", "deleted");
}
