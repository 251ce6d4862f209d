#!/usr/bin/env python3
"""`ashore forward` beside `kubectl port-forward`: a large download, new connections, and a rolling update."""

import json
import statistics
import subprocess
import time

import lab
import traffic

MIB = 200
CONNECTIONS = 200
PORT = 18080
URL = f"http://127.0.0.1:{PORT}"


def deploy(ashore: str, namespace: str, tag: str) -> None:
    serve = f"mkdir /w; cd /w; echo hello >index.html; truncate -s {MIB}M large; exec httpd -f -p 8080"
    container = {
        "name": "app",
        "image": f"{lab.IMAGE}:{tag}",
        "command": ["sh", "-c", serve],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1},
    }
    web = lab.deployment("web", 2, {"terminationGracePeriodSeconds": 2, "containers": [container]})
    argv = [ashore, "apply", "-", "-n", namespace, "-q"]
    subprocess.run(argv, input=json.dumps(web), text=True, check=True, stdout=subprocess.DEVNULL)


def speeds() -> str:
    download = ["curl", "--fail", "--silent", "--noproxy", "*", f"{URL}/large"]
    seconds = statistics.median(lab.measure(download).seconds for _ in range(5))
    start = time.monotonic()
    answered = sum(traffic.answers(URL) for _ in range(CONNECTIONS))
    return f"{MIB / seconds:.0f} MiB/s; {answered / (time.monotonic() - start):.0f} connections/s"


def main() -> None:
    ashore = lab.arguments(__doc__).parse_args().ashore
    lab.kubeconfig()
    namespace = lab.new_namespace("forward")
    for tool, argv in (("ashore", [ashore, "forward"]), ("kubectl", ["kubectl", "port-forward"])):
        deploy(ashore, namespace, "v1")
        time.sleep(5)  # kubectl may choose a pod that is still terminating
        argv += ["-n", namespace, "deployment/web", f"{PORT}:8080"]
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as tunnel:
            try:
                traffic.await_answer(URL)
                print(
                    f"{tool:8} {speeds()}; in a rollout", traffic.during(URL, lambda: deploy(ashore, namespace, "v2"))
                )
            finally:
                tunnel.terminate()
    lab.kubectl("delete", "namespace", namespace, "--wait=false")


if __name__ == "__main__":
    main()
