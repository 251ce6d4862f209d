#!/usr/bin/env python3
"""Show that `status`, `why` and the warnings of duplicate keys grow in step with their input. It needs no cluster."""

import json
import statistics
import tempfile
from pathlib import Path

import lab
from lab import Object

SIZES = (1000, 10000)
TIME = "2027-01-01T00:00:00Z"


def workload(number: int, count: int) -> list[Object]:
    """A Deployment with its ReplicaSet, pod, Service and ConfigMap. It calls the next one, and one in twenty crashes."""
    name, is_well = f"w{number}", number % 20 != 0
    labels = {"app": name}

    def metadata(kind: str, owner: str | None = None) -> Object:
        owners = [{"apiVersion": "apps/v1", "kind": owner, "name": name, "uid": f"{owner}{number}", "controller": True}]
        common = {"name": name, "namespace": "large", "uid": f"{kind}{number}", "creationTimestamp": TIME}
        annotations = {"deployment.kubernetes.io/revision": "1"}
        return {**common, "labels": labels, "annotations": annotations, "ownerReferences": owners if owner else []}

    container = {
        "name": "app",
        "image": "app:v1",
        "ports": [{"containerPort": 8080}],
        "env": [{"name": "NEXT", "value": f"http://w{(number + 1) % count}:80"}],
        "envFrom": [{"configMapRef": {"name": name}}],
    }
    pod = {"nodeName": "node", "containers": [container]}
    counts = {"replicas": 1, "updatedReplicas": 1, "readyReplicas": int(is_well), "availableReplicas": int(is_well)}
    controller = {"apiVersion": "apps/v1", "spec": lab.deployment(name, 1, pod)["spec"], "status": counts}
    running = {"ready": True, "state": {"running": {"startedAt": TIME}}}
    crashing = {
        "restartCount": 5,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "reason": "Error", "startedAt": TIME, "finishedAt": TIME}},
    }
    status = {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": str(is_well), "lastTransitionTime": TIME}],
        "containerStatuses": [{"name": "app", **(running if is_well else crashing)}],
    }
    service = {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}
    return [
        {**controller, "kind": "Deployment", "metadata": metadata("Deployment")},
        {**controller, "kind": "ReplicaSet", "metadata": metadata("ReplicaSet", "Deployment")},
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata("Pod", "ReplicaSet"), "spec": pod, "status": status},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata("Service"), "spec": service},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata("ConfigMap"), "data": {"A": "b"}},
    ]


def commands(folder: Path, count: int) -> dict[str, tuple[list[str], int]]:
    """Each with the exit status that it must have."""
    dump, repeated = folder / f"{count}.json", folder / f"{count}.yaml"
    items = [body for number in range(count) for body in workload(number, count)]
    dump.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    config = "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c{}\ndata:\n  a: b\n  a: c\n"
    repeated.write_text("".join(map(config.format, range(count))))
    return {
        "status": (["status", "--dump", str(dump), "-n", "large"], 1),
        "why": (["why", "--dump", str(dump), "-n", "large"], 1),
        "duplicate keys": (["render", str(repeated)], 0),
    }


def main() -> None:
    ashore = lab.arguments(__doc__).parse_args().ashore
    rows: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for count in SIZES:
            for name, (words, status) in commands(Path(folder), count).items():
                runs = [lab.measure([ashore, *words], status) for _ in range(3)]
                rows.setdefault(name, []).append((statistics.median(run.seconds for run in runs), runs[0].peak_mib))
    for name, ((few_s, few_mib), (many_s, many_mib)) in rows.items():
        print(
            f"{name:15} {few_s:5.2f} s {few_mib:4.0f} MiB  {many_s:5.2f} s {many_mib:4.0f} MiB",
            f" grows {many_s / few_s:.1f}x in time, {many_mib / few_mib:.1f}x in memory",
        )


if __name__ == "__main__":
    main()
