#!/usr/bin/env python3
"""Time `ashore status -A` beside `kubectl get pods -A`, over many pods that no node can take.

The pods stay, and slow everything else: run `scripts/dev-cluster down` afterwards.
"""

import json
import statistics
import time

import lab

PODS_EACH = 100


def main() -> None:
    parser = lab.arguments(__doc__)
    parser.add_argument("--pods", type=int, default=10_000)
    args = parser.parse_args()
    lab.kubeconfig()
    pod = {"nodeSelector": {"no": "such-node"}, "containers": [{"name": "app", "image": f"{lab.IMAGE}:v1"}]}
    items = [lab.deployment(f"web-{i}", PODS_EACH, pod) for i in range(args.pods // PODS_EACH)]
    namespace = lab.new_namespace("status")
    lab.kubectl("apply", "-n", namespace, "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    deadline = time.monotonic() + 1200
    while lab.kubectl("get", "pods", "-n", namespace, "-o", "json").count('"Unschedulable"') < len(items) * PODS_EACH:
        if time.monotonic() > deadline:
            raise SystemExit("the scheduler has not turned down every pod in 20 minutes")
        time.sleep(20)
    time.sleep(20)
    commands = {"ashore": ([args.ashore, "status", "-A"], 1), "kubectl": (["kubectl", "get", "pods", "-A"], 0)}
    rounds = [{tool: lab.measure(*command) for tool, command in commands.items()} for _ in range(5)]
    for tool in commands:
        seconds = statistics.median(each[tool].seconds for each in rounds)
        print(f"{tool:8} {seconds:.2f} s, peak {max(each[tool].peak_mib for each in rounds):.0f} MiB")


if __name__ == "__main__":
    main()
