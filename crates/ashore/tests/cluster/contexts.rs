//! `status` and `why` on several contexts at once.

use crate::support::{lab::*, run};

#[test]
fn each_context_is_a_row_and_one_that_is_down_hides_no_other() {
    let (lab, prod) = (Lab::new(), Lab::new());
    std::fs::copy(kubeconfig(), lab.path("kubeconfig")).unwrap();
    lab.add_prod_context(&prod);
    for line in ["set-cluster down --server https://127.0.0.1:1", "set-context prod-down --cluster down"] {
        run(&mut lab.program("kubectl", &format!("--kubeconfig kubeconfig config {line}"))).ok();
    }
    lab.apply(&web("v1"), "").ok();
    prod.apply(&workload("Deployment", "web", "v1", "", "envFrom: [{secretRef: {name: login}}]"), "--grace 1s")
        .exits(1);
    let look = |line: &str| run(&mut lab.bare(&format!("{line} --kubeconfig kubeconfig")));

    let table = look("status --all-contexts").exits(1).stdout;
    let rows: Vec<Vec<_>> = table.lines().skip(1).take(3).map(|row| row.split_whitespace().take(2).collect()).collect();
    assert_eq!(rows, [["lab", "healthy"], ["prod", "unhealthy"], ["prod-down", "unreachable"]], "{table}");
    look("status --contexts lab --app shop").ok();
    let why = look("why --contexts prod* --app shop -o json").exits(1).has("/findings/0/code", "missing-secret");
    why.has("/findings/0/targets/0", "prod").has("/targets/1/outcome", "unreachable");
    look("status --contexts staging-*").exits(2).says("the contexts are lab, prod and prod-down");
}
