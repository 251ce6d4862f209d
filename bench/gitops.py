#!/usr/bin/env python3
"""`plan --gitops` on a Flux repository of many releases of the shop's chart, with the chart in the cache.

The peer is what a script does today: `helm template` into `kubectl diff --server-side`, release by release.
"""

import functools
import http.server
import json
import os
import subprocess
import tempfile
import threading
from pathlib import Path

import lab
from lab import Object

CHART = lab.ROOT / "examples/shop/chart"
VERSION = "1.0.0"


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def flux(kind: str, name: str, namespace: str, spec: Object) -> str:
    group = {"HelmRelease": "helm.toolkit.fluxcd.io/v2", "HelmRepository": "source.toolkit.fluxcd.io/v1"}[kind]
    body = {"apiVersion": group, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}
    return json.dumps(body)


def write_repository(folder: Path, namespaces: list[str], url: str) -> None:
    folder.mkdir()
    source = {"kind": "HelmRepository", "name": "charts", "namespace": "default"}
    (folder / "source.yaml").write_text(flux("HelmRepository", "charts", "default", {"url": url, "interval": "1h"}))
    spec = {"interval": "1h", "chart": {"spec": {"chart": "shop", "version": VERSION, "sourceRef": source}}}
    for namespace in namespaces:
        (folder / f"{namespace}.yaml").write_text(flux("HelmRelease", "shop", namespace, spec))
    git = ["git", "-C", str(folder), "-c", "user.name=bench", "-c", "user.email=bench@example.org"]
    for words in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message", "All releases"]):
        subprocess.run([*git, *words], check=True)


def main() -> None:
    parser = lab.arguments(__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[25, 50, 100])
    args = parser.parse_args()
    lab.kubeconfig()
    namespaces = [lab.new_namespace("gitops") for _ in range(max(args.counts))]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ASHORE_CACHE_DIR"] = f"{scratch}/cache"
        package = ["helm", "package", str(CHART), "--version", VERSION, "--destination", scratch]
        subprocess.run(package, check=True, stdout=subprocess.DEVNULL)
        subprocess.run(["helm", "repo", "index", scratch], check=True)
        server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=scratch))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print("releases  live plan  --base  helm and kubectl  ratio")
        for count in args.counts:
            folder = Path(scratch, f"cluster-{count}")
            write_repository(folder, namespaces[:count], f"http://127.0.0.1:{server.server_port}")
            plan = [args.ashore, "plan", str(folder), "--gitops"]
            lab.measure([args.ashore, "render", str(folder), "--gitops"])
            live, base = lab.measure(plan).seconds, lab.measure([*plan, "--base", "HEAD"]).seconds
            each = 'helm template shop "$0" -n "$n" | kubectl diff --server-side -n "$n" -f -'
            script = f'for n in "$@"; do {each}; [ $? = 1 ] || exit 2; done'
            peer = lab.measure(["sh", "-c", script, f"{scratch}/shop-{VERSION}.tgz", *namespaces[:count]]).seconds
            print(f"{count:8}  {live:7.1f} s  {base:4.1f} s  {peer:14.1f} s  {peer / live:4.1f}x")
    lab.kubectl("delete", "namespace", "--wait=false", *namespaces)


if __name__ == "__main__":
    main()
