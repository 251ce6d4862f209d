#!/usr/bin/env python3
"""Time the same deploys with each tool, against the dev cluster, in one run.

Tools: ashore, no-preflight (Ashore with that flag, create only), kubectl, chart (Ashore with the same objects as
a chart), helm, floor. With --lookup, each Secret of the chart looks itself up to keep its value. `floor` is curl
sending the finished apply requests 32 at a time with nothing else to do: what the API server itself costs.
With --earlier, another build of Ashore runs both of its jobs in the same rounds, as earlier and earlier-chart.
Steps: create everything; apply it again unchanged; preview a change to 1%; apply that change.
No tool waits for health. After each write the cluster is read back, so a tool that skips work fails the run.
"""

import json
import os
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import lab
from lab import Measure, Object

STEPS = ("create", "unchanged", "preview", "change")
TOOLS = ("ashore", "no-preflight", "kubectl", "chart", "helm", "floor")
EARLIER = {"earlier": "ashore", "earlier-chart": "chart"}
PLURALS = {"ConfigMap": "configmaps", "Secret": "secrets", "Service": "services", "Deployment": "deployments"}
TOKEN = "c2VjcmV0"


def objects(count: int, revision: str) -> list[Object]:
    made = []
    for i in range(count // 5):
        name, labels = f"svc-{i}", {"app": f"svc-{i}"}
        container = {
            "name": "app",
            "image": f"{lab.IMAGE}:v1",
            "envFrom": [{"configMapRef": {"name": name}}, {"secretRef": {"name": name}}],
            "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}},
            "readinessProbe": {"httpGet": {"port": 8080}},
        }
        others: list[tuple[str, str, Object]] = [
            ("ConfigMap", name, {"data": {"REVISION": revision if i % 20 == 0 else "1"}}),
            ("ConfigMap", f"{name}-files", {"data": {"app.conf": f"setting = {i}\n" * 80}}),
            ("Secret", name, {"data": {"TOKEN": TOKEN}}),
            ("Service", name, {"spec": {"selector": labels, "ports": [{"port": 80}]}}),
        ]
        for kind, own_name, body in others:
            made.append({"apiVersion": "v1", "kind": kind, "metadata": {"name": own_name, "labels": labels}, **body})
        made.append(lab.deployment(name, 0, {"containers": [container]}))
    return made


def verify(namespace: str, wanted: list[Object]) -> None:
    items = json.loads(lab.kubectl("get", ",".join(PLURALS.values()), "-n", namespace, "-o", "json"))["items"]
    live = {(item["kind"], item["metadata"]["name"]): item for item in items}
    for body in wanted:
        found = live.get((body["kind"], body["metadata"]["name"]))
        if found is None or found.get("data") != body.get("data"):
            raise SystemExit(f"{body['kind']}/{body['metadata']['name']} is not as applied")


@dataclass
class Race:
    ashore: str
    count: int
    config: Object
    scratch: Path
    lookup: bool
    earlier: str | None

    def text(self, body: Object, *, is_a_template: bool) -> str:
        text = f"---\n{json.dumps(body, indent=1)}\n"
        found = f'(lookup "v1" "Secret" .Release.Namespace "{body["metadata"]["name"]}")'
        kept = f'{{{{ dig "data" "TOKEN" "{TOKEN}" {found} }}}}'
        return text.replace(TOKEN, kept) if self.lookup and is_a_template else text

    def floor(self, namespace: str, wanted: list[Object]) -> list[str]:
        cluster, token = self.config["clusters"][0]["cluster"], self.config["users"][0]["user"]["token"]
        requests = []
        for body in wanted:
            prefix = "api/v1" if body["apiVersion"] == "v1" else f"apis/{body['apiVersion']}"
            path = f"{prefix}/namespaces/{namespace}/{PLURALS[body['kind']]}/{body['metadata']['name']}"
            requests.append(
                f'url = "{cluster["server"]}/{path}?fieldManager=floor"\nrequest = PATCH\nfail\n'
                f'cacert = "{cluster["certificate-authority"]}"\nheader = "Authorization: Bearer {token}"\n'
                f'header = "Content-Type: application/apply-patch+yaml"\ndata = {json.dumps(json.dumps(body))}\n'
            )
        (self.scratch / "requests").write_text("next\n".join(requests))
        return ["curl", "--silent", "--parallel", "--parallel-max", "32", "--config", str(self.scratch / "requests")]

    def command(self, tool: str, step: str, namespace: str, wanted: list[Object]) -> list[str] | None:
        ashore = self.earlier if self.earlier and tool in EARLIER else self.ashore
        tool = EARLIER.get(tool, tool)
        manifest, preview = self.scratch / "chart/templates/all.yaml", step == "preview"
        manifest.write_text("".join(self.text(body, is_a_template=tool in ("chart", "helm")) for body in wanted))
        app = [str(self.scratch / "chart" if tool == "chart" else manifest), "--app", "race", "-n", namespace]
        if tool in ("ashore", "chart"):
            return [ashore, *(["plan"] if preview else ["apply", "--no-wait"]), *app]
        if tool == "no-preflight" and step == "create":
            return [self.ashore, "apply", "--no-wait", "--no-preflight", *app]
        if tool == "kubectl":
            return ["kubectl", "diff" if preview else "apply", "--server-side", "-f", str(manifest), "-n", namespace]
        if tool == "helm" and not preview:
            return ["helm", "upgrade", "--install", "race", str(self.scratch / "chart"), "-n", namespace]
        if tool == "floor" and step == "create":
            return self.floor(namespace, wanted)
        return None

    def round_of(self, tool: str) -> dict[str, Measure]:
        """The namespace stays: deleting it would load the server during the next round."""
        namespace, measured = lab.new_namespace("race"), {}
        env = {**os.environ, "KUBECONFIG": str(self.scratch / "kubeconfig")}
        for step in STEPS:
            wanted = objects(self.count, "1" if step in ("create", "unchanged") else "2")
            if not (argv := self.command(tool, step, namespace, wanted)):
                continue
            measured[step] = lab.measure(argv, int(argv[:2] == ["kubectl", "diff"]), env)
            if step != "preview":
                verify(namespace, wanted)
            if step == "create":
                time.sleep(self.count / 250)  # the controllers answer a create with writes of their own
        return measured


def report(rounds: list[dict[str, dict[str, Measure]]]) -> None:
    medians = {
        tool: {step: statistics.median(each[tool][step].seconds for each in rounds) for step in steps}
        for tool, steps in rounds[0].items()
    }
    for tool, row in medians.items():
        peak = max(step.peak_mib for each in rounds for step in each[tool].values())
        print(f"{tool:13}", *(f"{step} {seconds:<8.3f}" for step, seconds in row.items()), f"peak {peak:.0f} MiB")
    for ours, peer in (
        ("ashore", "kubectl"),
        ("chart", "helm"),
        ("no-preflight", "floor"),
        *((new, old) for old, new in EARLIER.items()),
    ):
        if ours in medians and peer in medians:
            ratios = (f"{step} {seconds / medians[ours][step]:.2f}x" for step, seconds in medians[peer].items())
            print(f"{peer} / {ours}:", *ratios)


def main() -> None:
    parser = lab.arguments(__doc__)
    parser.add_argument("--objects", type=int, default=1000)
    parser.add_argument("--rtt", type=int, default=0, help="milliseconds to add to each round trip")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--lookup", action="store_true")
    parser.add_argument("--earlier", metavar="PROGRAM")
    parser.add_argument("tools", nargs="*", default=TOOLS)
    args = parser.parse_args()
    with lab.distant(args.rtt) as config, tempfile.TemporaryDirectory() as folder:
        race = Race(args.ashore, args.objects, config, Path(folder), args.lookup, args.earlier)
        (race.scratch / "chart/templates").mkdir(parents=True)
        (race.scratch / "chart/Chart.yaml").write_text("{apiVersion: v2, name: race, version: 1.0.0}")
        (race.scratch / "kubeconfig").write_text(json.dumps(config))
        tools = [*args.tools, *(EARLIER if args.earlier else [])]
        # The server slows down as it fills, so no tool is always the last.
        rounds = [{tool: race.round_of(tool) for tool in tools[:: (-1) ** n]} for n in range(args.rounds)]
    print(f"{args.objects} objects, {args.rtt} ms round trip, median seconds of {args.rounds}")
    report(rounds)


if __name__ == "__main__":
    main()
