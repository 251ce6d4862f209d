//! The real shop, from a pull request to production.

use crate::{
    fixture::{AT_ONCE, Fleet},
    support::{registry::Registry, run},
};

const STACK: &str = "name: shop
vars: {replicas: 1}
environments:
  preview: {context: near, namespace: '$NS-pr-{{pr}}', preview: {lifetime: 3d}}
  staging: {context: near, namespace: $NS}
  prod:
    context: far
    vars: {replicas: 2}
    targets:
      canary: {namespace: $NS, vars: {replicas: 1}}
      rest: {namespace: $NS-rest}
    waves: [{targets: [canary], bake: 2s}, {targets: [rest]}]
steps:
  - name: shop
    helm: {release: shop, chart: chart, set: {image.tag: '{{tag}}', replicas: '{{replicas}}'}}
";

#[test]
#[ignore = "scripts/test --all"]
fn the_shop_goes_from_a_preview_to_a_fleet_though_its_tag_is_pushed_again() {
    let mut fleet = Fleet::new(AT_ONCE);
    fleet.lab.copy_files_of("examples/shop");
    fleet.lab.environment.push(("USER", "deployer".into()));
    let (lab, tag) = (&fleet.lab, &fleet.lab.namespace);
    let ashore = |line: &str| run(&mut lab.bare(&format!("{line} --json")));
    let registries = [lab.registry(), Registry { lab, cluster: &fleet.second.name }];
    for (repository, tag) in [("shop", "1"), ("shop", "2"), ("postgres", "15"), ("redis", "7")] {
        registries[0].copy_to(&registries[1], repository, tag);
    }
    let push = |version: &str| registries.each_ref().map(|registry| registry.tag("shop", version, tag));
    lab.write("ashore.yaml", STACK);
    // The second cluster has no Ingress controller.
    let api = lab.read("chart/templates/api.yaml");
    lab.write("chart/templates/api.yaml", api.split("---\napiVersion: networking").next().unwrap());
    let commit = lab.commit();

    let [tried, _] = push("1");
    ashore("apply --env preview --var pr=12 --var tag=$NS").ok();
    push("2");
    lab.edit("chart/values.yaml", "redis:7", "redis:none");
    lab.commit();
    ashore("promote --from preview --var pr=12 --to staging --yes").ok().warns(&[]);
    ashore("delete --env preview --var pr=12 --yes").ok();
    assert_eq!(fleet.kubectl("canary", "get namespace/$NS-pr-12 --ignore-not-found"), "");

    ashore("promote --from staging --to prod --yes --create-namespace").ok().has("/targets/1/outcome", "done");
    for (namespace, replicas) in [("$NS", 1), ("$NS-rest", 2)] {
        let images = fleet.kubectl("us", &format!("-n {namespace} get pods -l app=shop-api -o jsonpath={{..imageID}}"));
        assert_eq!(images.matches(&tried).count(), replicas, "{images}");
    }
    ashore("history --env prod").ok().has("/targets/1/report/revisions/0/commit", commit);
    ashore("promote --from staging --to prod --yes").ok().changed(false);
    ashore("diff --from staging --to prod/rest").ok().did("Deployment/shop-api", "updated");
    ashore("status --drift --env prod").ok();
    fleet.kubectl("us", "set env deployment/shop-api DEBUG=1");
    ashore("status --drift --env prod").exits(4).has("/targets/0/report/drift/0/objects/0", "Deployment/shop-api");
}
