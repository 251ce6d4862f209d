#!/usr/bin/env python3
"""Time rollback, promote, test, probe and init, on the small and the large app of commands.py, beside a peer.

A rollback and a promotion change every workload of the app.
"""

import json
import os
from collections.abc import Iterator

import commands
import everyday
import lab
from commands import Shell, Timed, ashore

# Jobs that are named after a source roll it back.
ROLLBACKS = {
    "manifests": (
        f"rollback {commands.APP} --yes",
        "kubectl rollout undo deployments -n $NS && kubectl rollout status deployments -n $NS",
    ),
    "stack": ("rollback ashore.yaml --yes", commands.SOURCES["stack"].sync),
    "compose": ("rollback compose.yaml --yes", commands.SOURCES["compose"].sync),
}
COMMIT = "git add -A && git -c user.name=bench -c user.email=bench@example.com commit -qm change"


def rollback(bench: everyday.Bench, name: str, count: int) -> Iterator[Timed]:
    source, shell = commands.SOURCES[name], Shell(bench, commands.new_place(name))
    check = everyday.check_containers if name == "compose" else everyday.check_pods
    ours, peer = ROLLBACKS[name]
    times = []
    source.write(bench, shell.namespace, ["1"] * count)
    shell.once(ashore(f"apply {source.words}"))
    for line in (ashore(ours), peer):
        source.write(bench, shell.namespace, ["2"] * count)
        shell.once(ashore(f"apply {source.words}"))
        # The peers that have no rollback deploy the old files again.
        source.write(bench, shell.namespace, ["1"] * count)
        times.append(shell.once(line))
        check(shell.namespace, ["1"] * count)
    yield "rollback", times[0], times[1]
    shell.once(source.delete[2] if name == "compose" else "kubectl delete deployments --all -n $NS")


def promote(bench: everyday.Bench, count: int) -> Iterator[Timed]:
    staging, prod, peers = (lab.new_namespace("promote") for _ in range(3))
    shell, environments = Shell(bench, peers), {"staging": {"namespace": staging}, "prod": {"namespace": prod}}
    stack = {"name": "bench", "environments": environments, "steps": [{"name": "app", "manifest": "app"}]}
    (bench.folder / "ashore.yaml").write_text(json.dumps(stack))
    shell.once("git init -q")
    for revision in "12":
        commands.write_manifests(bench, staging, [revision] * count)
        shell.once(f"{COMMIT} && {ashore('apply --env staging')}")
        ours = shell.once(ashore("promote --from staging --to prod --yes"))
        everyday.check_pods(prod, [revision] * count)
        peer = shell.once(commands.SOURCES["manifests"].sync)
    yield "promote", ours, peer
    for namespace in (staging, prod, peers):
        lab.kubectl("delete", "deployments", "--all", "-n", namespace)


def test(bench: everyday.Bench, count: int) -> Iterator[Timed]:
    shell = Shell(bench, lab.new_namespace("test"))
    commands.write_chart(bench, shell.namespace, ["1"] * count)
    container = {"name": "test", "image": f"{lab.IMAGE}:v1", "command": ["wget", "-qO", "/dev/null", "http://c00"]}
    metadata = {"name": "test", "annotations": {"helm.sh/hook": "test"}}
    spec = {"containers": [container], "restartPolicy": "Never"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    (bench.folder / "chart/templates/test.yaml").write_text(json.dumps(pod))
    shell.once(ashore(f"apply chart {commands.APP}"))
    ours, peer = ashore(f"test {commands.APP}"), "helm test bench -n $NS"
    # So that each side has the pod of an earlier test to replace.
    shell.once(peer)
    yield "test", shell.once(ours), shell.once(peer)
    peer = f"kubectl run probe -n $NS --rm -i --restart Never --image {os.environ['ASHORE_PROBE_IMAGE']}"
    yield "probe", shell.once(ashore("probe http://c00 -n $NS")), shell.once(f"{peer} --command -- curl -f http://c00")
    shell.once("kubectl delete deployments --all -n $NS")


def init(bench: everyday.Bench, count: int) -> Iterator[Timed]:
    """No tool writes such a file, so the peer only reads the same manifests."""
    shell = Shell(bench, "")
    commands.write_manifests(bench, "", ["1"] * count)
    ours = f"rm -f ashore.yaml; {ashore('init --app bench')}"
    yield "init", shell.median(ours), shell.median("kubectl label --local -f app -o yaml a=b")


OTHERS = {"promote": promote, "test": test, "init": init}


def rows(bench: everyday.Bench, name: str, count: int) -> Iterator[Timed]:
    return rollback(bench, name, count) if name in ROLLBACKS else OTHERS[name](bench, count)


if __name__ == "__main__":
    commands.run(__doc__, [*ROLLBACKS, *OTHERS], rows)
