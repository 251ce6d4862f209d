#!/usr/bin/env python3
"""Time the other commands through each source, on a small and a large app, beside the tool that people use for them.

The app is deployed twice, so that it has a history, and then its source is changed once more for the plans.
A peer reads what Ashore has deployed. A command that takes under a second is timed three times.
"""

import json
import statistics
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import everyday
import lab

SIZES = {"small": 2, "large": 20}
# Shell lines: the command's name, Ashore's arguments, and the peer.
Row = tuple[str, str, str]
# The command's name, Ashore's seconds, and the peer's.
Timed = tuple[str, float, float]

# kubectl diff exits with 1 when it has found a change.
DIFF = "{ kubectl diff --server-side --force-conflicts -n $NS -f - ; test $? = 1; }"
OF_A_NAMESPACE: list[Row] = [
    ("why", "why -n $NS", "kubectl describe pods -n $NS"),
    ("wait", "wait deployments -n $NS", "kubectl wait deployments --all --for condition=Available -n $NS"),
    ("get", "get deployments -n $NS", "kubectl get deployments -o json -n $NS"),
    ("images", "images -n $NS", "kubectl get all -n $NS -o 'jsonpath={..image}'"),
    ("secret", "secret c00-0 TOKEN -n $NS", "kubectl get secret c00-0 -n $NS -o 'jsonpath={.data.TOKEN}' | base64 -d"),
]
APP = "--app bench -n $NS"
LOGS = "kubectl logs -l app --all-containers --prefix --tail -1 -n $NS"
REVISIONS = "diff <(helm get manifest bench --revision 1 -n $NS) <(helm get manifest bench -n $NS); test $? = 1"


@dataclass
class Source:
    # Writes the source with one component at each of these revisions.
    write: Callable[[everyday.Bench, str, list[str]], None]
    # What names it to Ashore.
    words: str
    reads: list[Row]
    # The peer of a saved plan's apply, where there is one.
    sync: str
    delete: Row


def write_manifests(bench: everyday.Bench, _namespace: str, revisions: list[str]) -> None:
    objects = [body for i, revision in enumerate(revisions) for body in everyday.component(f"c{i:02}", revision)]
    (bench.folder / "app").mkdir(exist_ok=True)
    (bench.folder / "app/all.yaml").write_text(everyday.as_yaml(objects))


def write_kustomization(bench: everyday.Bench, namespace: str, revisions: list[str]) -> None:
    write_manifests(bench, namespace, revisions)
    (bench.folder / "app/kustomization.yaml").write_text("resources: [all.yaml]")


def write_chart(bench: everyday.Bench, namespace: str, revisions: list[str]) -> None:
    write_manifests(bench, namespace, revisions)
    (bench.folder / "app/all.yaml").replace(bench.write_chart([]) / "templates/all.yaml")


def write_helmfile(bench: everyday.Bench, namespace: str, revisions: list[str]) -> None:
    bench.write_helmfile(namespace, revisions)
    stack = {"name": "bench", "namespace": namespace, "steps": [{"name": "all", "helmfile": "helmfile.yaml"}]}
    (bench.folder / "ashore.yaml").write_text(json.dumps(stack))


def write_project(bench: everyday.Bench, project: str, revisions: list[str]) -> None:
    bench.write_project(project, revisions)


SOURCES = {
    "manifests": Source(
        write_manifests,
        f"app {APP}",
        [
            ("render", "render app", "kubectl label --local -f app -o yaml a=b"),
            ("plan", f"plan app {APP}", f"cat app/all.yaml | {DIFF}"),
            ("status", f"status {APP}", "kubectl get all -n $NS"),
            ("drift", f"status --drift {APP}", f"cat app/all.yaml | {DIFF}"),
            ("history", f"history {APP}", "kubectl rollout history deployments -n $NS"),
            ("logs", f"logs {APP}", LOGS),
            *OF_A_NAMESPACE,
        ],
        "kubectl apply --server-side --force-conflicts -n $NS -f app && kubectl rollout status deployments -n $NS",
        ("delete", f"delete {APP} --yes", "kubectl delete -n $NS -f app --cascade=foreground"),
    ),
    "kustomize": Source(
        write_kustomization,
        f"app {APP}",
        [
            ("render", "render app", "kubectl kustomize app"),
            ("plan", f"plan app {APP}", f"kubectl kustomize app | {DIFF}"),
        ],
        "",
        ("delete", f"delete app {APP} --yes", "kubectl delete -n $NS -k app --cascade=foreground"),
    ),
    "chart": Source(
        write_chart,
        f"chart {APP}",
        [
            ("render", "render chart --app bench", "helm template bench chart"),
            ("plan", f"plan chart {APP}", f"helm template bench chart -n $NS | {DIFF}"),
            ("status", f"status {APP}", "helm status bench -n $NS"),
            ("history", f"history {APP}", "helm history bench -n $NS"),
            ("diff", f"diff 1 2 {APP}", REVISIONS),
            ("apps", "apps -n $NS", "helm list -n $NS"),
            ("logs", f"logs {APP}", LOGS),
        ],
        "helm upgrade bench chart -n $NS --wait --force-conflicts",
        ("delete", f"delete {APP} --yes", "helm uninstall bench -n $NS --wait --cascade foreground"),
    ),
    "helmfile": Source(
        write_helmfile,
        "helmfile.yaml",
        [
            ("render", "render helmfile.yaml", "helmfile template"),
            ("plan", "plan helmfile.yaml", f"helmfile template | {DIFF}"),
            ("apps", "apps -n $NS", "helm list -n $NS"),
        ],
        "helmfile sync --wait --sync-args=--force-conflicts",
        ("delete", "delete helmfile.yaml --yes", "helmfile destroy --deleteWait --cascade foreground"),
    ),
    "stack": Source(
        write_helmfile,
        "ashore.yaml",
        [
            ("render", "render ashore.yaml", "helmfile template"),
            ("plan", "plan ashore.yaml", f"helmfile template | {DIFF}"),
            ("status", "status ashore.yaml", "helmfile status"),
            ("drift", "status --drift ashore.yaml", f"helmfile template | {DIFF}"),
        ],
        "helmfile sync --wait --sync-args=--force-conflicts",
        ("delete", "delete ashore.yaml --yes", "helmfile destroy --deleteWait --cascade foreground"),
    ),
    "compose": Source(
        write_project,
        "compose.yaml",
        [
            ("plan", "plan compose.yaml", "docker compose up -d --dry-run"),
            ("status", "status compose.yaml", "docker compose ps"),
            ("why", "why compose.yaml", "docker compose ps && docker compose logs --tail 50"),
            ("logs", "logs compose.yaml", "docker compose logs"),
        ],
        "docker compose up -d --wait",
        ("delete", "delete compose.yaml --yes", "docker compose down"),
    ),
}


@dataclass
class Shell:
    """Times shell lines in the bench's folder, in which $NS is the namespace or the project."""

    bench: everyday.Bench
    namespace: str

    def once(self, line: str) -> float:
        script = f'set -o pipefail; cd "$1"; NS=$2; ASHORE=$3; {line}'
        return self.bench.seconds("bash", "-c", script, "bash", self.bench.folder, self.namespace, self.bench.ashore)

    def median(self, line: str) -> float:
        first = self.once(line)
        return first if first > 1 else statistics.median([first, self.once(line), self.once(line)])


def ashore(words: str) -> str:
    return f'"$ASHORE" {words}'


def new_place(source: str) -> str:
    return f"commands-{uuid.uuid4().hex[:8]}" if source == "compose" else lab.new_namespace("commands")


def rows(bench: everyday.Bench, name: str, count: int) -> Iterator[Timed]:
    source, namespace = SOURCES[name], new_place(name)
    shell = Shell(bench, namespace)
    once, median = shell.once, shell.median

    def write(first: str) -> None:
        source.write(bench, namespace, [first, *["1"] * (count - 1)])

    def deploy(revision: str) -> float:
        write(revision)
        return once(ashore(f"apply {source.words}"))

    deploy("1")
    deploy("2")
    write("3")
    for command, ours, peer in source.reads:
        yield command, median(ashore(ours)), median(peer)
    command, ours, peer = source.delete
    once(ashore(f"plan {source.words} --out saved.json"))
    saved, deleted = once(ashore("apply --plan saved.json")), once(ashore(ours))
    deploy("1")
    if source.sync:
        changed = deploy("2")
        write("3")
        synced = once(source.sync)
        yield "apply", changed, synced
        yield "apply --plan", saved, synced
    yield command, deleted, once(peer)


def run(description: str | None, jobs: list[str], time: Callable[[everyday.Bench, str, int], Iterator[Timed]]) -> None:
    parser = lab.arguments(description)
    parser.add_argument("--rtt", type=int, default=40, help="milliseconds to add to each round trip to the cluster")
    parser.add_argument("--size", choices=SIZES, action="append")
    parser.add_argument("jobs", nargs="*", default=jobs)
    args = parser.parse_args()
    with lab.distant(args.rtt) as config:
        for name in args.jobs:
            for size in args.size or SIZES:
                with tempfile.TemporaryDirectory() as folder:
                    bench = everyday.Bench(args.ashore, Path(folder))
                    (bench.folder / "kubeconfig").write_text(json.dumps(config))
                    for command, ours, peer in time(bench, name, SIZES[size]):
                        times = f"ashore {ours:6.2f}  peer {peer:6.2f}  {peer / ours:.2f}x"
                        print(f"{name:10}{size:6}{command:13}{times}", flush=True)


if __name__ == "__main__":
    run(__doc__, list(SOURCES), rows)
