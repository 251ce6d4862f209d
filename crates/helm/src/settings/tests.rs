use ashore_manifest::SourceFile;

use super::*;
use crate::values::content;

/// `file` and `release` are further keys, in flow style.
fn read(file: &str, release: &str) -> Result<Settings, Failure> {
    let parse = |text: String| Value::from(content(&SourceFile::new("helmfile.yaml", text)));
    let state =
        HelmfileState { file: "helmfile.yaml".into(), environment: "prod".into(), value: parse(format!("{{{file}}}")) };
    Settings::read(&state, &parse(format!("{{name: web, chart: ours/web, {release}}}")))
}

#[test]
fn the_destination_is_found_wherever_it_is_written() {
    let environments = "environments: {default: {kubeContext: dev}, prod: {kubeContext: live}}";
    for (file, release, context, namespace) in [
        ("", "", None, None),
        (&*format!("{environments}, helmDefaults: {{kubeContext: other}}"), "", Some("live"), None),
        (environments, "kubeContext: own, namespace: shop", Some("own"), Some("shop")),
        ("helmDefaults: {args: [--kube-context=live]}", "", Some("live"), None),
        ("helmDefaults: {args: ['--wait --kube-context live -n shop']}", "", Some("live"), Some("shop")),
        ("helmDefaults: {syncArgs: [--kube-context, live, -nshop]}", "", Some("live"), Some("shop")),
        ("helmDefaults: {args: [--namespace=shop], diffArgs: [-n=shop]}", "namespace: shop", None, Some("shop")),
    ] {
        let settings = read(file, release).ok().unwrap();
        assert_eq!((settings.context.as_deref(), settings.namespace.as_deref()), (context, namespace), "{file}");
    }
}

#[test]
fn a_flag_that_leads_elsewhere_is_refused() {
    for (defaults, release, said) in [
        ("args: [--kube-context=a]", "kubeContext: b", "says a, and kubeContext of release web says b"),
        ("args: [--kube-context=a], syncArgs: [--kube-context=b]", "", "syncArgs says b"),
        ("args: [-n, a]", "namespace: b", "says b"),
        ("diffArgs: [--kube-context=a]", "", "has no kubeContext"),
        ("args: [--kubeconfig, other]", "", "--kubeconfig in helmDefaults.args"),
        ("syncArgs: ['--kube-apiserver=https://127.0.0.1:1']", "", "--kube-apiserver"),
        ("args: [--kube-token=hunter2]", "", "--kube-token"),
        ("templateArgs: [--kube-as-user=admin]", "", "--kube-as-user"),
        ("syncArgs: [--dry-run]", "", "nothing is to be deployed"),
    ] {
        let cause = read(&format!("helmDefaults: {{{defaults}}}"), release).err().unwrap().findings.remove(0).cause;
        assert!(cause.contains(said) && !cause.contains("hunter2"), "{cause}");
    }
}

#[test]
fn a_signature_is_checked_wherever_that_is_asked_for() {
    for (file, release, verifies, keyring) in [
        ("helmDefaults: {verify: false}", "verify: true", true, None),
        ("helmDefaults: {verify: true, keyring: all}", "", true, Some("all")),
        ("helmDefaults: {verify: true}", "verify: false", false, None),
        (
            "helmDefaults: {keyring: all}, repositories: [{name: ours, verify: true, keyring: own}]",
            "",
            true,
            Some("own"),
        ),
        ("repositories: [{name: other, verify: true}]", "", false, None),
        ("helmDefaults: {syncArgs: [--verify, --keyring, own]}", "", true, Some("own")),
        ("repositories: [{name: ours, oci: true}]", "verify: true", false, None),
        ("repositories: [{name: ours, oci: true}], helmDefaults: {args: [--verify]}", "", true, None),
    ] {
        let settings = read(file, release).ok().unwrap();
        assert_eq!((settings.verifies, settings.keyring.as_deref()), (verifies, keyring), "{file}");
    }
}

#[test]
fn a_flag_counts_like_its_key() {
    let flags =
        "--take-ownership --no-hooks --skip-crds --history-max 3 --force-conflicts=false --reset-then-reuse-values";
    let settings = read(&format!("helmDefaults: {{syncArgs: ['{flags}']}}"), "forceConflicts: true").ok().unwrap();
    assert!(settings.adopts && settings.skips_hooks && settings.skips_definitions && !settings.forces_conflicts);
    assert_eq!((settings.history_max, settings.reuse()), (Some(3), Reuse::OverNewDefaults));
}

#[test]
fn only_a_setting_without_effect_draws_a_warning() {
    for (file, release, expected) in [
        ("helmBinary: helm, helmDefaults: {force: false, timeout: 0, newKey: false}", "", &[][..]),
        ("helmDefaults: {wait: true, timeout: 300, args: [--wait, --timeout=5m]}", "waitForJobs: true", &[]),
        ("helmDefaults: {force: true, diffArgs: [--suppress-secrets]}", "force: false, cascade: foreground", &[]),
        ("helmDefaults: {force: true}", "timeout: 900", &["helmDefaults.force", "timeout of release web"]),
        ("helmDefaults: {newKey: 1}", "otherKey: false", &["helmDefaults.newKey", "otherKey of release web"]),
        ("helmDefaults: {args: [--atomic]}", "", &["--atomic in helmDefaults.args"]),
        ("helmDefaults: {args: [--new-flag, x]}", "", &["--new-flag in helmDefaults.args"]),
        ("helmDefaults: {diffArgs: [--suppress, Job]}", "", &["--suppress in helmDefaults.diffArgs"]),
        ("helmBinary: helm3, newKey: x", "", &["helmBinary", "newKey"]),
        ("", "hooks: [{events: [preapply]}]", &["the preapply hook of release web"]),
    ] {
        let warnings = read(file, release).ok().unwrap().warnings(Duration::from_secs(300));
        let names: Vec<_> = warnings.iter().filter_map(|warning| warning.cause.split(" is not").next()).collect();
        assert_eq!(names, expected, "{file}");
    }
}
