"""Gives the dev cluster's claims a folder each. Run by scripts/dev-cluster as: provisioner.py SERVER STATE"""

import json
import logging
import shutil
import ssl
import sys
import threading
import time
from collections.abc import Callable
from http.client import HTTPResponse
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

Object = dict[str, Any]

NAME = "lab/folder"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
VOLUMES = "/api/v1/persistentvolumes"
# Each new watch begins with every object, which is how a step that failed is tried again.
WATCH_S = 30

SERVER, STATE = sys.argv[1], Path(sys.argv[2])
FOLDERS = STATE / "volumes"
LOG = logging.getLogger(NAME)
TOKEN = (STATE / "tokens.csv").read_text().split(",")[0]
TLS = ssl.create_default_context(cafile=STATE / "ca.crt")


def request(method: str, path: str, body: Object | None = None) -> HTTPResponse:
    content = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": content}
    data = None if body is None else json.dumps(body).encode()
    response: HTTPResponse = urlopen(
        Request(SERVER + path, data, headers, method=method), timeout=2 * WATCH_S, context=TLS
    )
    return response


def call(method: str, path: str, body: Object | None = None) -> Object:
    with request(method, path, body) as response:
        answer: Object = json.load(response)
    return answer


def annotation(item: Object, key: str) -> str | None:
    value: str | None = item["metadata"].get("annotations", {}).get(key)
    return value


def provision(claim: Object, name: str) -> None:
    spec = claim["spec"]
    storage_class = call("GET", f"/apis/storage.k8s.io/v1/storageclasses/{spec['storageClassName']}")
    folder = FOLDERS / name
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o777)  # the kubelet does not apply fsGroup to a hostPath
    volume = {
        "accessModes": spec["accessModes"],
        "capacity": {"storage": spec["resources"]["requests"]["storage"]},
        "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
        "hostPath": {"path": str(folder), "type": "Directory"},
        "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
        "storageClassName": spec["storageClassName"],
    }
    if node := annotation(claim, "volume.kubernetes.io/selected-node"):
        term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
        volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    call("POST", VOLUMES, {"metadata": {"name": name, "annotations": {PROVISIONED_BY: NAME}}, "spec": volume})


def grow(claim: Object, name: str) -> None:
    # The API server lets no request fall below the capacity, so one that differs has grown.
    capacity = {"storage": claim["spec"]["resources"]["requests"]["storage"]}
    if claim["status"]["capacity"] == capacity:
        return
    call("PATCH", f"{VOLUMES}/{name}", {"spec": {"capacity": capacity}})
    path = "/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}/status".format_map(claim["metadata"])
    call("PATCH", path, {"metadata": {"uid": claim["metadata"]["uid"]}, "status": {"capacity": capacity}})


def on_claim(claim: Object) -> None:
    # The controller manager names the provisioner once it is time: for a first-use class, when a node is chosen.
    if annotation(claim, "volume.kubernetes.io/storage-provisioner") != NAME:
        return
    if "deletionTimestamp" in claim["metadata"] or claim["spec"]["volumeMode"] != "Filesystem":
        return
    name = f"pvc-{claim['metadata']['uid']}"
    if not claim["spec"].get("volumeName"):
        provision(claim, name)
    elif claim["spec"]["volumeName"] == name and claim["status"]["phase"] == "Bound":
        grow(claim, name)


def on_volume(volume: Object) -> None:
    unwanted = volume["status"]["phase"] == "Released" and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
    if unwanted and annotation(volume, PROVISIONED_BY) == NAME:
        name = volume["metadata"]["name"]
        shutil.rmtree(FOLDERS / name, ignore_errors=True)
        call("DELETE", f"{VOLUMES}/{name}")


def handle(handler: Callable[[Object], None], item: Object) -> None:
    """One object's failure must not hold up those of other tests."""
    try:
        handler(item)
    except Exception as error:
        is_overtaken = isinstance(error, HTTPError) and error.code in (404, 409)
        if not is_overtaken:
            LOG.exception("could not handle %s", item["metadata"]["name"])


def follow(path: str, handler: Callable[[Object], None]) -> None:
    while True:
        try:
            # Without a version, the server waits for its cache to catch up with etcd, which an old etcd never confirms.
            with request("GET", f"{path}?watch=true&resourceVersion=0&timeoutSeconds={WATCH_S}") as events:
                for event in map(json.loads, events):
                    if event["type"] == "ERROR":
                        LOG.error("the watch on %s has ended: %s", path, event["object"]["message"])
                    if event["type"] in ("ADDED", "MODIFIED"):
                        handle(handler, event["object"])
        except Exception:
            LOG.exception("lost the watch on %s", path)
        time.sleep(0.5)


if __name__ == "__main__":
    threading.Thread(target=follow, args=(VOLUMES, on_volume), daemon=True).start()
    follow("/api/v1/persistentvolumeclaims", on_claim)
