#!/usr/bin/env python3
"""The small delays: `--help`, a warm `ashore kubectl`, and how soon a healthy rollout is reported."""

import json
import statistics
import subprocess
import time

import lab


def race(commands: dict[str, list[str]], rounds: int = 200) -> None:
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, argv in commands.items():
            start = time.monotonic()
            subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
            times[name].append(time.monotonic() - start)
    for name, seconds in times.items():
        print(f"{name:40} median {statistics.median(seconds) * 1000:6.1f} ms")


def report_delay(ashore: str, namespace: str, tag: str) -> float:
    """From when a kubectl watch sees the rollout complete, to when `apply` has written its record and exited."""
    probe = {"httpGet": {"port": 8080}, "periodSeconds": 1}
    container = {"name": "app", "image": f"{lab.IMAGE}:{tag}", "readinessProbe": probe}
    web = lab.deployment("web", 2, {"terminationGracePeriodSeconds": 1, "containers": [container]})
    fields = "{.metadata.generation}-{.status.observedGeneration} {.spec.template.spec.containers[0].image} "
    fields += '{.status.replicas}{.status.updatedReplicas}{.status.availableReplicas}{"\\n"}'
    watching = [
        "kubectl",
        "get",
        "deployments",
        "-n",
        namespace,
        "--watch",
        "--request-timeout=2m",
        f"-ojsonpath={fields}",
    ]
    applying = [ashore, "apply", "-", "--app", "web", "-n", namespace, "-q"]
    with (
        subprocess.Popen(watching, stdout=subprocess.PIPE, text=True) as watch,
        subprocess.Popen(applying, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as apply,
    ):
        assert apply.stdin and watch.stdout
        apply.stdin.write(json.dumps(web))
        apply.stdin.close()
        for generations, image, counts in (line.split(" ") for line in watch.stdout):
            if len(set(generations.split("-"))) == 1 and image == container["image"] and counts == "222\n":
                break
        complete = time.monotonic()
        status, delay = apply.wait(), time.monotonic() - complete
        watch.terminate()
    if status:
        raise SystemExit(f"apply exited with {status}")
    return delay


def main() -> None:
    ashore = lab.arguments(__doc__).parse_args().ashore
    lab.kubeconfig()
    race({"ashore --help": [ashore, "--help"], "kubectl --help": ["kubectl", "--help"]})
    call = ["kubectl", "get", "--raw", "/version"]
    race({"ashore kubectl get --raw /version": [ashore, *call], "kubectl get --raw /version": call})
    namespace = lab.new_namespace("latency")
    delays = [report_delay(ashore, namespace, tag) * 1000 for tag in ("v1", "v2") * 5]
    print(f"{'from healthy to exit':40} median {statistics.median(delays):6.1f} ms, longest {max(delays):.0f} ms")
    lab.kubectl("delete", "namespace", namespace, "--wait=false")


if __name__ == "__main__":
    main()
