#!/usr/bin/env python3
"""Time everyday jobs beside the tool that people use for them. Both sides wait for health.

Jobs: helmfile (20 releases of 10 objects), compose (8 independent services with healthchecks),
chart (30 objects), app (10 objects). What each step deployed is read back, so a tool that skips work fails the run.
"""

import json
import os
import statistics
import subprocess
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import lab
from lab import Object

RELEASES, SERVICES = 20, 8
Times = dict[str, float]


def component(name: str, revision: str) -> list[Object]:
    """Ten objects, of which one is a Deployment with one pod."""
    container = {
        "name": "app",
        "image": f"{lab.IMAGE}:v1",
        "env": [{"name": "REVISION", "value": revision}],
        "envFrom": [{"configMapRef": {"name": f"{name}-0"}}, {"secretRef": {"name": f"{name}-0"}}],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1},
    }
    pod = {"containers": [container], "serviceAccountName": name, "terminationGracePeriodSeconds": 1}
    others: list[tuple[str, str, Object]] = [
        ("ServiceAccount", name, {}),
        ("Service", name, {"spec": {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}}),
        *(("ConfigMap", f"{name}-{i}", {"data": {"SETTING": str(i)}}) for i in range(5)),
        *(("Secret", f"{name}-{i}", {"data": {"TOKEN": "c2VjcmV0"}}) for i in range(2)),
    ]
    made = [{"apiVersion": "v1", "kind": kind, "metadata": {"name": own}, **body} for kind, own, body in others]
    return [*made, lab.deployment(name, 1, pod)]


def as_yaml(objects: list[Object]) -> str:
    return "".join(f"---\n{json.dumps(body, indent=1)}\n" for body in objects)


@dataclass
class Bench:
    ashore: str
    folder: Path

    def seconds(self, *argv: str | Path) -> float:
        env = {**os.environ, "KUBECONFIG": str(self.folder / "kubeconfig")}
        return lab.measure([str(word) for word in argv], env=env).seconds

    def write_chart(self, names: list[str]) -> Path:
        chart = self.folder / "chart"
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text("{apiVersion: v2, name: bench, version: 1.0.0}")
        objects = [body for name in names for body in component(name, "{{ .Values.revision }}")]
        (chart / "templates/all.yaml").write_text(as_yaml(objects))
        return chart

    def write_helmfile(self, namespace: str, revisions: list[str]) -> Path:
        self.write_chart(["{{ .Release.Name }}"])
        releases = [
            {"name": f"r{i:02}", "namespace": namespace, "chart": "./chart", "values": [{"revision": revision}]}
            for i, revision in enumerate(revisions)
        ]
        path = self.folder / "helmfile.yaml"
        path.write_text(f"releases: {json.dumps(releases)}\n")
        return path

    def write_project(self, project: str, revisions: list[str]) -> Path:
        check = {"test": "wget -qO /dev/null http://127.0.0.1:8080", "interval": "1s"}
        common = {"image": f"{lab.IMAGE}:v1", "healthcheck": check}
        services = {f"s{i}": {**common, "environment": {"REVISION": own}} for i, own in enumerate(revisions)}
        path = self.folder / "compose.yaml"
        path.write_text(json.dumps({"name": project, "services": services}))
        return path

    def helmfile(self, namespace: str, *, is_ashore: bool) -> Times:
        times = {}
        for step, first in (("create", "1"), ("unchanged", "1"), ("one changed", "2")):
            revisions = [first, *["1"] * (RELEASES - 1)]
            path = self.write_helmfile(namespace, revisions)
            ours, peer = [self.ashore, "apply", str(path)], ["helmfile", "-f", str(path), "sync", "--wait"]
            times[step] = self.seconds(*(ours if is_ashore else peer))
            check_pods(namespace, revisions)
        return times

    def chart(self, namespace: str, *, is_ashore: bool) -> Times:
        chart, times = self.write_chart(["a", "b", "c"]), {}
        ours = [self.ashore, "apply", str(chart), "--app", "bench"]
        peer = ["helm", "upgrade", "--install", "--wait", "bench", str(chart)]
        for step, revision in (("create", "1"), ("change", "2")):
            times[step] = self.seconds(*(ours if is_ashore else peer), "-n", namespace, "--set", f"revision={revision}")
            check_pods(namespace, [revision] * 3)
        ours, peer = [self.ashore, "rollback", "--app", "bench", "--yes"], ["helm", "rollback", "--wait", "bench"]
        times["rollback"] = self.seconds(*(ours if is_ashore else peer), "-n", namespace)
        check_pods(namespace, ["1"] * 3)
        return times

    def app(self, namespace: str, *, is_ashore: bool) -> Times:
        path, times = self.folder / "app.yaml", {}
        ours = [self.ashore, "apply", str(path), "--app", "bench", "-n", namespace]
        script = 'kubectl apply -n "$1" -f "$2" && kubectl rollout status -n "$1" deployment/web'
        for step, revision in (("create", "1"), ("unchanged", "1"), ("change", "2")):
            path.write_text(as_yaml(component("web", revision)))
            times[step] = self.seconds(*(ours if is_ashore else ["sh", "-c", script, "sh", namespace, str(path)]))
            check_pods(namespace, [revision])
        return times

    def compose(self, project: str, *, is_ashore: bool) -> Times:
        path, times = self.folder / "compose.yaml", {}
        peer = ["docker", "compose", "-f", str(path)]
        for step, first, rest in (
            ("create", "1", "1"),
            ("unchanged", "1", "1"),
            ("one changed", "2", "1"),
            ("all changed", "3", "3"),
        ):
            revisions = [first, *[rest] * (SERVICES - 1)]
            self.write_project(project, revisions)
            times[step] = self.seconds(
                *([self.ashore, "apply", str(path)] if is_ashore else [*peer, "up", "-d", "--wait"])
            )
            check_containers(project, revisions)
        times["delete"] = self.seconds(*([self.ashore, "delete", str(path), "--yes"] if is_ashore else [*peer, "down"]))
        check_containers(project, [])
        return times


def check_pods(namespace: str, revisions: list[str]) -> None:
    deployments = json.loads(lab.kubectl("get", "deployments", "-n", namespace, "-o", "json"))["items"]
    ready = [own for own in deployments if own["status"].get("readyReplicas") and own["status"].get("updatedReplicas")]
    found = [own["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] for own in ready]
    if found != revisions:
        raise SystemExit(f"{namespace} runs the revisions {found}, not {revisions}")


def docker(*words: str) -> str:
    return subprocess.run(["docker", *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def check_containers(project: str, revisions: list[str]) -> None:
    ids = docker("ps", "-aq", "--filter", f"label=com.docker.compose.project={project}").split()
    containers = json.loads(docker("inspect", *ids)) if ids else []
    healthy = [own for own in containers if own["State"].get("Health", {}).get("Status") == "healthy"]
    found = sorted(word for own in healthy for word in own["Config"]["Env"] if word.startswith("REVISION="))
    if len(containers) != len(revisions) or found != sorted(f"REVISION={own}" for own in revisions):
        raise SystemExit(f"{project} has {len(containers)} containers, and runs {found}")


def one_round(bench: Bench, job: str, *, is_ashore: bool) -> Times:
    if job == "compose":
        return bench.compose(f"bench-{uuid.uuid4().hex[:8]}", is_ashore=is_ashore)
    run: Callable[..., Times] = {"helmfile": bench.helmfile, "chart": bench.chart, "app": bench.app}[job]
    namespace = lab.new_namespace("everyday")
    try:
        return run(namespace, is_ashore=is_ashore)
    finally:
        # Its pods' probes would load the next round.
        lab.kubectl("delete", "deployments", "--all", "--cascade=foreground", "-n", namespace)


def main() -> None:
    parser = lab.arguments(__doc__)
    parser.add_argument("--rtt", type=int, default=40, help="milliseconds to add to each round trip to the cluster")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("jobs", nargs="*", default=("helmfile", "compose", "chart", "app"))
    args = parser.parse_args()
    print(f"{args.rtt} ms round trip, median seconds of {args.rounds}")
    with lab.distant(args.rtt) as config, tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.ashore, Path(folder))
        (bench.folder / "kubeconfig").write_text(json.dumps(config))
        for job in args.jobs:
            rounds: dict[bool, list[Times]] = {True: [], False: []}
            for number in range(args.rounds):
                for is_ashore in (True, False)[:: (-1) ** number]:
                    rounds[is_ashore].append(one_round(bench, job, is_ashore=is_ashore))
            for step in rounds[True][0]:
                ours, peer = (statistics.median(each[step] for each in rounds[side]) for side in (True, False))
                print(f"{job:9}{step:13} ashore {ours:6.2f}  peer {peer:6.2f}  {peer / ours:.2f}x", flush=True)


if __name__ == "__main__":
    main()
