"""Releases of real programs that become Ready: some broken, and some good and noisy. The causes are model-labelled."""

import hashlib
import json
from dataclasses import dataclass, field, replace

from lab import Object, deployment

REGISTRY = "registry.lab:5000"
# The requests that users make, in turn.
REQUESTS = [("GET", "/"), ("GET", "/orders"), ("GET", "/orders/17"), ("GET", "/search?q=rope"), ("POST", "/orders")]

FLASK = """import json, logging, os, random, sys, time
from flask import Flask, abort, render_template, request
app = Flask(__name__)
STARTED, PRICES, held = time.time(), {"rope": 3}, []
def cache():
    import redis
    return redis.Redis.from_url(os.environ["CACHE_URL"], socket_timeout=2)
def database():
    import psycopg2
    return psycopg2.connect(os.environ["DATABASE_URL"], connect_timeout=2)
def query(sql):
    connection = database()
    try:
        cursor = connection.cursor()
        cursor.execute(sql)
        return str(cursor.fetchall())
    finally:
        connection.close()
@app.get("/healthz")
def health():
    return "ok"
@app.route("PREFIX/", methods=["GET", "POST"])
@app.route("PREFIX/<path:path>", methods=["GET", "POST"])
def page(path=""):
    HANDLER
    return "ok"
"""
JSON_LOG = """
@app.after_request
def log(reply):
    print(json.dumps({"level": "info", "method": request.method, "path": request.path, "status": reply.status_code}))
    return reply
"""
LOGFMT = """
@app.after_request
def log(reply):
    print(f"level=info msg=served method={request.method} path={request.path} status={reply.status_code}")
    return reply
"""
NODE = """const prices = {rope: {cents: 300}}, started = Date.now();
async function page(request, reply) { HANDLER }
process.on("SIGTERM", () => process.exit());
require("http").createServer(async (request, reply) => {
  reply.on("finish", () => { LOG });
  try { if (request.url != "/healthz") await page(request, reply); }
  catch (error) { console.error(error); reply.statusCode = 500; }
  reply.end("ok");
}).listen(8000);
"""
MORGAN = "console.log(`${request.method} ${request.url} ${reply.statusCode} 2 - 0.4 ms`)"
PINO = """console.log(JSON.stringify({level: 30, req: {method: request.method, url: request.url},
  res: {statusCode: reply.statusCode}, msg: "request completed"}))"""
JAVA = """import com.sun.net.httpserver.HttpServer;
class App {
  static java.util.Map<String, Integer> prices = java.util.Map.of("rope", 3);
  public static void main(String[] words) throws Exception {
    var server = HttpServer.create(new java.net.InetSocketAddress(8000), 0);
    server.createContext("/", call -> {
      int status = 200;
      try { if (!call.getRequestURI().getPath().equals("/healthz")) { HANDLER } }
      catch (RuntimeException error) { error.printStackTrace(); status = 500; }
      System.out.printf("%s - - \\"%s %s HTTP/1.1\\" %d 0%n", call.getRemoteAddress(), call.getRequestMethod(), call.getRequestURI(), status);
      call.sendResponseHeaders(status, -1);
      call.close();
    });
    server.start();
  }
}
"""
NGINX = """daemon off; user root; error_log stderr; pid /tmp/nginx.pid; events {}
http { access_log /dev/stdout; server { listen 8000; location = /healthz { return 200; } location / { HANDLER } } }
"""
TRAEFIK = "http: {routers: {all: {rule: 'PathPrefix(`/shop`)', service: NAME}}, services: {shop: {loadBalancer: {servers: [{url: 'http://localhost:8000/ping'}]}}}}"
DATABASE = "postgresql://shop:sesame-street@db/shop"


@dataclass(frozen=True)
class Program:
    image: str
    command: list[str]
    files: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    # What is laid over its container.
    container: Object = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    replicas: int = 1
    port: int = 8000


@dataclass(frozen=True)
class Release:
    """An Ingress sends to the Service of `web`."""

    web: Program
    others: dict[str, Program] = field(default_factory=dict)
    migration: str = ""
    service: Object = field(default_factory=dict)
    backend: Object = field(default_factory=dict)


@dataclass(frozen=True)
class Broken:
    before: Release
    after: Release
    # What the first error must say.
    cause: str
    has_traffic: bool = True
    # Whether the old code fails too, so that nothing may be rolled back.
    stays: bool = False


def flask(
    handler: str = "", flags: str = "--access-logfile -", more: str = "", prefix: str = "", **env: str
) -> Program:
    code = FLASK.replace("HANDLER", handler).replace("PREFIX", prefix) + more
    command = ["gunicorn", "--chdir", "/code", "-b", "0.0.0.0:8000", "--preload", *flags.split(), "app:app"]
    return Program("python:3", command, {"app.py": code}, {"PYTHONUNBUFFERED": "1", **env})


def node(handler: str = "", log: str = MORGAN) -> Program:
    code = NODE.replace("HANDLER", handler).replace("LOG", log)
    return Program("node:18", ["node", "/code/app.js"], {"app.js": code})


def java(handler: str = "") -> Program:
    return Program("java:17", ["java", "/code/App.java"], {"App.java": JAVA.replace("HANDLER", handler)})


def nginx(handler: str = "return 200 ok;") -> Program:
    return Program("nginx:1", ["nginx", "-c", "/code/nginx.conf"], {"nginx.conf": NGINX.replace("HANDLER", handler)})


def traefik(service: str) -> Program:
    flags = ["--entrypoints.web.address=:8000", "--ping.entrypoint=web", "--providers.file.filename=/code/routes.yaml"]
    probe = {"readinessProbe": {"httpGet": {"port": 8000, "path": "/ping"}, "periodSeconds": 1, "timeoutSeconds": 5}}
    files = {"routes.yaml": TRAEFIK.replace("NAME", service)}
    return Program("traefik:3", ["traefik", "--global.checknewversion=false", *flags], files, container=probe)


def store(image: str, command: list[str], port: int, **env: str) -> Program:
    probe = {"readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1}, "lifecycle": {}}
    return Program(image, command, env=env, container=probe, port=port)


def redis(*flags: str) -> dict[str, Program]:
    return {"cache": store("redis:7", ["redis-server", "--protected-mode", "no", *flags], 6379)}


def with_cache(url: str = "redis://cache", flags: tuple[str, ...] = ()) -> Release:
    return Release(flask('cache().set(path or "home", "x" * 9999)', CACHE_URL=url), redis(*flags))


def with_database(handler: str = 'query("select total from orders")', url: str = DATABASE, then: str = "") -> Release:
    login = {"POSTGRES_USER": "shop", "POSTGRES_PASSWORD": "sesame-street", "POSTGRES_DB": "shop"}
    db = store("postgres:15", ["start-postgres"], 5432, **login)
    return Release(
        flask(handler, DATABASE_URL=url), {"db": db}, "create table if not exists orders (total int);" + then
    )


def change(before: Program, after: Program, cause: str, has_traffic: bool = True) -> Broken:
    return Broken(Release(before), Release(after), cause, has_traffic)


def in_flask(handler: str, cause: str, flags: str = "--access-logfile -", more: str = "") -> Broken:
    return change(flask("", flags, more), flask(handler, flags, more), cause)


def in_node(handler: str, cause: str, log: str = MORGAN) -> Broken:
    return change(node("", log), node(handler, log), cause)


def in_nginx(handler: str, cause: str) -> Broken:
    return change(nginx(), nginx(handler), cause)


def liveness(program: Program, **probe: object) -> Program:
    return replace(program, container={"livenessProbe": {**probe, "periodSeconds": 3, "initialDelaySeconds": 8}})


def rerouted(cause: str, service: Object | None = None, backend: Object | None = None) -> Broken:
    return Broken(Release(nginx()), Release(nginx(), service=service or {}, backend=backend or {}), cause, False)


def on_loopback() -> Program:
    good = flask()
    probe = {"exec": {"command": ["wget", "-qO-", "http://127.0.0.1:8000/healthz"]}, "periodSeconds": 1}
    command = [word.replace("0.0.0.0", "127.0.0.1") for word in good.command]
    return replace(good, command=command, container={"readinessProbe": {**probe, "timeoutSeconds": 5}})


def development_server(handler: str) -> Program:
    return replace(
        flask(handler), command=["python3", "-m", "flask", "--app", "/code/app.py", "run", "-h0.0.0.0", "-p8000"]
    )


def behind_a_proxy(api: Program) -> Release:
    return Release(nginx("proxy_pass http://api:8000;"), {"api": api})


def calling(api: Program) -> Release:
    call = 'import urllib.request; urllib.request.urlopen("http://api:8000/orders", timeout=2).read()'
    return Release(flask(call), {"api": api})


def checked(program: Program, check: str) -> Program:
    return replace(program, annotations={"ashore.dev/check": check})


BROKEN = {
    "key-error": in_flask('PRICES["currency"]', "KeyError: 'currency'"),
    "one-route": in_flask('if path == "search": PRICES[request.args["q"].upper()]', "KeyError: 'ROPE'"),
    "one-in-ten": in_flask("1 / random.randrange(10)", "ZeroDivisionError"),
    "only-posts": in_flask('if request.method == "POST": int("total")', "ValueError"),
    "unset-variable": in_flask('os.environ["PAYMENTS_URL"]', "PAYMENTS_URL"),
    "late-import": in_flask("import stripe", "No module named 'stripe'"),
    "missing-template": in_flask('render_template("page.html")', "TemplateNotFound"),
    "missing-file": in_flask('open("/etc/shop/rates.csv")', "/etc/shop/rates.csv"),
    "read-only-folder": in_flask('open("/code/sessions", "w")', "Read-only file system"),
    "no-return": in_flask("return None", "did not return a valid response"),
    "maintenance-left-on": in_flask("abort(503)", "got 503"),
    "login-for-all": in_flask("abort(401)", "got 401"),
    "moved-routes": change(flask(), flask(prefix="/v2"), "got 404"),
    "after-forty-requests": in_flask("held.append(1); assert len(held) < 40, 'pool exhausted'", "pool exhausted"),
    "no-access-log": in_flask('PRICES["currency"]', "KeyError: 'currency'", flags=""),
    "json-log": in_flask('PRICES["currency"]', "KeyError: 'currency'", flags="", more=JSON_LOG),
    "logfmt-log": in_flask('PRICES["currency"]', "KeyError: 'currency'", flags="", more=LOGFMT),
    "segfault-in-a-worker": in_flask('if path == "search": __import__("ctypes").string_at(0)', "signal 11"),
    "development-server": change(development_server(""), development_server("None.strip()"), "AttributeError"),
    "cache-host": Broken(with_cache(), with_cache("redis://chache"), "chache"),
    "cache-port": Broken(with_cache(), with_cache("redis://localhost"), "localhost"),
    "cache-password": Broken(with_cache(), with_cache(flags=("--requirepass", "sesame-street")), "uthentication"),
    "cache-memory": Broken(with_cache(), with_cache(flags=("--maxmemory", "100kb")), "maxmemory"),
    "database-password": Broken(with_database(), with_database(url=DATABASE.replace("sesame", "elm")), "password"),
    "database-name": Broken(with_database(), with_database(url=DATABASE + "_prod"), "shop_prod"),
    "missing-table": Broken(with_database(), with_database('query("select * from invoices")'), "invoices"),
    "leaked-connections": Broken(with_database(), with_database("held.append(database())"), "too many clients"),
    "dropped-column": Broken(
        with_database(),
        with_database(then="alter table orders drop column total"),
        '"total" does not exist',
        stays=True,
    ),
    "renamed-api": Broken(calling(node()), calling(node("reply.statusCode = 404", log="")), "404"),
    "quiet-api-behind-nginx": Broken(
        behind_a_proxy(node(log="")), behind_a_proxy(node("reply.statusCode = 500", "")), "500"
    ),
    "type-error": in_node("prices.anchor.cents", "TypeError"),
    "type-error-json": in_node("prices.anchor.cents", "TypeError", PINO),
    "type-error-no-access-log": in_node("prices.anchor.cents", "TypeError", ""),
    "crash-on-a-request": in_node('if (request.method == "POST") setTimeout(() => prices.anchor.cents)', "TypeError"),
    "bad-json": in_node('JSON.parse("{rope}")', "SyntaxError"),
    "refused-call": in_node('await fetch("http://127.0.0.1:9999")', "fetch failed"),
    "null-pointer": change(java(), java('prices.get("anchor").intValue();'), "NullPointerException"),
    "upstream-port": in_nginx("proxy_pass http://127.0.0.1:3000;", "127.0.0.1:3000"),
    "document-root": in_nginx("root /srv/www;", "/srv/www"),
    "denied-to-all": in_nginx("deny all;", "access forbidden"),
    "rewrite-cycle": in_nginx("try_files $uri /missing.html;", "redirection cycle"),
    "loopback": change(flask(), on_loopback(), "localhost only", False),
    "liveness-path": change(
        flask(prefix="/a"), liveness(flask(prefix="/a"), httpGet={"port": 8000, "path": "/live"}), "liveness", False
    ),
    "liveness-port": change(nginx(), liveness(nginx(), tcpSocket={"port": 8080}), "liveness", False),
    "ingress-service": rerouted("Service wbe", backend={"name": "wbe"}),
    "ingress-port": rerouted("port 80 ", backend={"port": {"number": 80}}),
    "service-selector": rerouted("app=wbe", service={"selector": {"app": "wbe"}}),
    "service-target-port": rerouted("targetPort www", service={"ports": [{"port": 8000, "targetPort": "www"}]}),
    "check-status": change(node(), checked(node("prices.anchor.cents"), "/orders"), "TypeError", False),
    "check-text": change(node(), checked(node(), "{path: /orders, text: rope}"), "without the text", False),
    "unknown-service-of-a-router": change(traefik("shop"), traefik("shpo"), "shpo", False),
}

# Where a GET shows the fault, and the workload can run twice.
FOR_CANARIES = ["key-error", "one-route", "type-error", "upstream-port"]

STARTUP_ERRORS = 'for n in range(5): logging.error("cannot reach the tracing agent, attempt %d", n)\n'
CHATTER = 'if random.random() < 0.3: app.logger.error("card %d was declined", random.randrange(9999))'
NEW_CHATTER = 'app.logger.error("flag %s is unknown", "abcdefghijklmnop"[int(os.environ["VERSION"]) % 16])'
NOISY = {
    "five-in-a-hundred": Release(replace(flask("1 / random.randrange(20)"), replicas=2)),
    "a-broken-route": Release(flask('if path == "search": PRICES["legacy"]')),
    "mostly-not-found": Release(node("if (Math.random() < 0.6) reply.statusCode = 404")),
    "slow-warm-up": Release(flask("held.append(time.time())\n    if time.time() - held[0] < 4: abort(503)")),
    "errors-at-the-start": Release(flask(CHATTER, more=STARTUP_ERRORS)),
    "a-new-harmless-error": Release(flask(NEW_CHATTER)),
    "an-outage-every-twenty-seconds": Release(node("if (Date.now() % 20000 < 2500) reply.statusCode = 503", PINO)),
    "a-third-fails": Release(replace(node("if (Math.random() < 0.3) prices.anchor.cents"), replicas=2)),
    "rare-exceptions-and-no-access-log": Release(flask("1 / random.randrange(30)", flags="")),
    "no-pre-stop-behind-nginx": behind_a_proxy(replace(node(), container={"lifecycle": {}})),
}


def at_version(release: Release, version: int) -> Release:
    """Gives its API, or else its web server, new pods."""
    stamp = {"VERSION": str(version)}
    if "api" in release.others:
        return replace(release, others={"api": replace(release.others["api"], env=stamp)})
    return replace(release, web=replace(release.web, env={**release.web.env, **stamp}))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:8]


def objects_of(name: str, program: Program, service: Object) -> list[Object]:
    container = {
        "name": name,
        "image": f"{REGISTRY}/{program.image}",
        "command": program.command,
        "env": [{"name": key, "value": value} for key, value in program.env.items()],
        "ports": [{"containerPort": program.port}],
        "volumeMounts": [{"name": "code", "mountPath": "/code"}],
        "readinessProbe": {"httpGet": {"port": 8000, "path": "/healthz"}, "periodSeconds": 1, "timeoutSeconds": 5},
        "lifecycle": {"preStop": {"sleep": {"seconds": 3}}},
        **program.container,
    }
    # The code is named after its content, so that a change of it is a new template, as a new image would be.
    code = f"{name}-{digest(program.files)}"
    pod = {"containers": [container], "volumes": [{"name": "code", "configMap": {"name": code}}]}
    workload = deployment(name, program.replicas, {**pod, "terminationGracePeriodSeconds": 5})
    workload["metadata"]["annotations"] = program.annotations
    spec = {"selector": {"app": name}, "ports": [{"port": program.port}], **service}
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": code}, "data": program.files},
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec},
        workload,
    ]


def manifests(release: Release, host: str) -> list[Object]:
    objects = objects_of("web", release.web, release.service)
    for name, program in release.others.items():
        objects += objects_of(name, program, {})
    backend = {"service": {"name": "web", "port": {"number": 8000}, **release.backend}}
    rule = {"host": host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
    spec = {"ingressClassName": "traefik", "rules": [rule]}
    objects.append({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "web"}, "spec": spec})
    if release.migration:
        script = 'until psql "$0" -c "select 1"; do sleep 1; done; psql "$0" -c "$1"'
        command = ["sh", "-c", script, DATABASE, release.migration]
        container = {"name": "migrate", "image": f"{REGISTRY}/postgres:15", "command": command}
        job = {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
        name = f"migrate-{digest(release.migration)}"
        objects.append({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": job})
    return objects
