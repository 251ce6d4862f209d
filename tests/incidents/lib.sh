# shellcheck shell=bash
# What a case's setup.sh can call. Everything acts on the namespace $NS; `NS=$NS-x app db` acts on another.

INCIDENTS=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
INCIDENT=$NS
DEADLINE_S=120
declare -A KIND_OF HAS_SERVICE

k() { kubectl -n "$NS" "$@"; }

die() {
  echo "$*" >&2
  k get pods -o wide >&2
  exit 1
}

# Making things

apply() { # apply <YAML: with $NS filled in
  sed "s/\\\$NS/$NS/g" | k apply --server-side --force-conflicts --field-manager deployer -f -
}

object() { # object API_VERSION KIND NAME FIELD...: each field is a line of YAML
  printf '%s\n' "apiVersion: $1" "kind: $2" "metadata: {name: $3, labels: {incident: $INCIDENT}}" "${@:4}" | apply
}

namespace() { # namespace [LABEL=VALUE]: makes $NS-x
  object v1 Namespace "$NS-x"
  (($# == 0)) || kubectl label namespace "$NS-x" "$1"
}

secret() { k create secret generic "$1" --field-manager deployer "${@:2}"; }
config() { k create configmap "$1" --field-manager deployer "${@:2}"; }
service() { object v1 Service "$1" "spec: {$2}"; }
policy() { object networking.k8s.io/v1 NetworkPolicy "$1" "spec: {$2}"; }
quoted() { printf "'%s'" "${1//\'/\'\'}"; }

claim() { # the scheduler can miss that a claim was bound just after it had turned the pod away
  object v1 PersistentVolumeClaim "$1" 'spec: {storageClassName: lab, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Mi}}}'
  named persistentvolumeclaim "$1" '.status.phase == "Bound"'
}

# app NAME [OPTION]... [<PROGRAM]: a workload labelled app=NAME. With no program, it serves its port or idles.
#
#   --kind KIND             StatefulSet, Job or CronJob, in place of Deployment
#   --port PORT             declare the port, and make a Service of the same name for it (headless for a StatefulSet)
#   --declare PORT          only declare it, under the name `main`
#   --probe PORT            a readiness probe
#   --env NAME=VALUE        also --secret NAME=SECRET/KEY and --config NAME=CONFIGMAP/KEY
#   --mount CONFIGMAP       at /etc/app
#   --volume 'SOURCE: {…}'  at /data
#   --init NAME PROGRAM     also --sidecar (a restartable init container) and --beside (a second container)
#   --arg WORD, --label KEY=VALUE, --replicas N, --tag TAG, --grace SECONDS
#   --spec, --pod, --container 'FIELD: VALUE'
#
# A program stands for the code in an image. It is kept encoded in an annotation, so that what it calls
# and prints cannot be read from the pod's spec. pod.sh has the functions that it can use.
app() {
  local name=$1 kind=Deployment replicas=1 grace=1 tag=v1 port='' serviced='' program='' labels="app: $1"
  local env='' args='' spec='' pod='' container='' inits='' others='' programs='' group=apps headless='' source template
  shift
  while (($#)); do
    case $1 in
      --kind) kind=$2 ;;
      --replicas) replicas=$2 ;;
      --tag) tag=$2 ;;
      --grace) grace=$2 ;;
      --port) port=$2 serviced=yes ;;
      --declare) port=$2 ;;
      --probe) container+="readinessProbe: {httpGet: {port: $2}, periodSeconds: 1, timeoutSeconds: 5}, " ;;
      --env) env+="{name: ${2%%=*}, value: $(quoted "${2#*=}")}, " ;;
      --secret | --config)
        [[ $1 == --secret ]] && source=secretKeyRef || source=configMapKeyRef
        [[ $2 =~ (.*)=(.*)/(.*) ]]
        env+="{name: ${BASH_REMATCH[1]}, valueFrom: {$source: {name: ${BASH_REMATCH[2]}, key: ${BASH_REMATCH[3]}}}}, "
        ;;
      --mount)
        pod+="volumes: [{name: config, configMap: {name: $2}}], "
        container+='volumeMounts: [{name: config, mountPath: /etc/app}], '
        ;;
      --volume)
        pod+="volumes: [{name: data, $2}], "
        container+='volumeMounts: [{name: data, mountPath: /data}], '
        ;;
      --arg) args+="$(quoted "$2"), " ;;
      --label) labels+=", ${2%%=*}: $(quoted "${2#*=}")" ;;
      --spec) spec+="$2, " ;;
      --pod) pod+="$2, " ;;
      --container) container+="$2, " ;;
      --init | --sidecar | --beside)
        programs+=$(program_annotation "$2" "$3")
        case $1 in
          --init) inits+="{$(container_fields "$2" v1 "$env")}, " ;; # it gets the variables given before it
          --sidecar) inits+="{restartPolicy: Always, $(container_fields "$2" v1 '')}, " ;;
          --beside) others+="{$(container_fields "$2" v1 '')}, " ;;
        esac
        shift
        ;;
      *) die "app: unknown option $1" ;;
    esac
    shift 2
  done
  [[ -t 0 ]] || program=$(cat)
  : "${program:=${port:+serve $port}}" "${program:=idle}"
  programs+=$(program_annotation "$name" "$program")
  [[ -z $port ]] || container+="ports: [{name: main, containerPort: $port}], "
  [[ -z $inits ]] || pod+="initContainers: [$inits], "
  [[ $kind != *Job ]] || pod+='restartPolicy: Never, '
  template="template: {metadata: {labels: {$labels}, annotations: {$programs}}, spec: {$pod
    terminationGracePeriodSeconds: $grace,
    containers: [{$container args: [$args], $(container_fields "$name" "$tag" "$env")}, $others]}}"
  case $kind in
    Job) group=batch spec+="backoffLimit: 0, $template" ;;
    CronJob) group=batch spec+="jobTemplate: {spec: {backoffLimit: 0, $template}}" ;;
    StatefulSet) headless='clusterIP: None, ' spec+="serviceName: $name, " ;;&
    *) spec+="replicas: $replicas, selector: {matchLabels: {app: $name}}, $template" ;;
  esac
  KIND_OF[$NS/$name]=$kind HAS_SERVICE[$NS/$name]=$serviced
  {
    [[ -z $serviced ]] || printf '%s\n' 'apiVersion: v1' 'kind: Service' "metadata: {name: $name}" \
      "spec: {${headless}selector: {app: $name}, ports: [{name: main, port: $port}]}" ---
    printf '%s\n' "apiVersion: $group/v1" "kind: $kind" "metadata: {name: $name, labels: {$labels}}" "spec: {$spec}"
  } | apply
}

program_annotation() { # program_annotation CONTAINER PROGRAM
  printf 'program.lab/%s: %s, ' "$1" "$(printf '%s\n' "NS=$NS" "$(<"$INCIDENTS/pod.sh")" "$2" | gzip -n | base64 -w0)"
}

container_fields() { # container_fields NAME TAG ENV
  # shellcheck disable=SC2016 # the pod's shell expands it
  printf 'name: %s, image: "registry.lab:5000/app:%s", command: [sh, -c, %s, %s], env: [%s %s]' "$1" "$2" \
    "$(quoted 'eval "`echo $PROGRAM | base64 -d | zcat`"')" "$1" "$3" \
    "{name: PROGRAM, valueFrom: {fieldRef: {fieldPath: \"metadata.annotations['program.lab/$1']\"}}}"
}

shop() { # shop HELM_FLAG...: the real shop, once its API is rolled out
  helm install shop "$INCIDENTS/../../examples/shop/chart" -n "$NS" --set "ingress.host=$NS.test,replicas=1" --timeout 5m "$@" >/dev/null
  KIND_OF[$NS/shop-api]=Deployment HAS_SERVICE[$NS/shop-api]=yes
  ready shop-api
}

real() { # real NAME IMAGE CONTAINER_FIELDS [POD_FIELDS]: a Deployment that runs a real program
  KIND_OF[$NS/$1]=Deployment HAS_SERVICE[$NS/$1]=''
  object apps/v1 Deployment "$1" "spec: {selector: {matchLabels: {app: $1}}, template: {metadata: {labels: {app: $1}},
    spec: {terminationGracePeriodSeconds: 1, containers: [{name: $1, image: 'registry.lab:5000/$2', $3}], ${4:-}}}}"
}

real_server() { # real_server NAME IMAGE PORT CONTAINER_FIELDS [POD_FIELDS]: the same behind a Service, once it is Ready
  real "$1" "$2" "ports: [{containerPort: $3}], readinessProbe: {tcpSocket: {port: $3}, periodSeconds: 1}, $4" "${5:-}"
  service "$1" "selector: {app: $1}, ports: [{port: $3}]"
  HAS_SERVICE[$NS/$1]=yes
  ready "$1"
}

real_postgres() { # the Deployment db, and the Secret db-login with its DATABASE_URL
  secret db-login --from-literal POSTGRES_PASSWORD=Vq8sLm2xTr --from-literal DATABASE_URL=postgres://postgres:Vq8sLm2xTr@db/postgres
  real_server db postgres:15 5432 'envFrom: [{secretRef: {name: db-login}}]'
  await sql 'select 1'
}

sql() { k exec deployment/db -- psql -U postgres -c "$1"; }

real_api() { # the shop's API, without its migration
  real_server api shop:1 8000 'envFrom: [{secretRef: {name: db-login}}], env: [{name: CACHE_URL, value: "redis://cache"}]'
}

visitor() { app visitor <<<"while tick; do timeout 5 wget -qO /dev/null $1 2>/dev/null; done"; } # visitor URL: a request a second

autoscaler() { # autoscaler NAME DEPLOYMENT: by its use of CPU
  object autoscaling/v2 HorizontalPodAutoscaler "$1" "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: $2},
    maxReplicas: 4, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]}"
}

certificate() { # certificate SECRET HOST [END]: a TLS Secret, valid from 2020 until END
  local folder
  folder=$(mktemp -d)
  (
    cd "$folder" || exit
    : >index
    printf '%s\n' '[ca]' default_ca=own '[own]' database=index serial=serial new_certs_dir=. default_md=sha256 \
      copy_extensions=copy policy=any '[any]' commonName=supplied >ca.conf
    openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out request \
      -subj "/CN=$2" -addext "subjectAltName=DNS:$2"
    openssl ca -batch -notext -config ca.conf -selfsign -rand_serial -keyfile key -in request -out cert \
      -startdate 20200101000000Z -enddate "${3:-20990101000000Z}"
  )
  k create secret tls "$1" --cert "$folder/cert" --key "$folder/key"
  rm -r "$folder"
}

# These play an ingress or gateway controller other than the dev cluster's Traefik, and write the status that it would.

status() { k patch "$1" --subresource status --type merge --field-manager controller -p "status: {$2}"; }
ingress_class() { object networking.k8s.io/v1 IngressClass "nginx-$NS" 'spec: {controller: k8s.io/ingress-nginx}'; }

ingress() { # ingress NAME HOST SERVICE PORT [TLS_SECRET]: of the class $CLASS, or else of one that exists
  local port="name: $4"
  [[ $4 == *[a-z]* ]] || port="number: $4"
  ingress_class
  object networking.k8s.io/v1 Ingress "$1" "spec: {ingressClassName: ${CLASS:-nginx-$NS}, ${5:+"tls: [{hosts: [$2], secretName: $5}],"}
    rules: [{host: $2, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: $3, port: {$port}}}}]}}]}"
  [[ -n ${CLASS:-} ]] || status "ingress/$1" 'loadBalancer: {ingress: [{ip: 192.0.2.10}]}'
}

condition() { # condition TYPE STATUS REASON [MESSAGE]
  echo "{type: $1, status: '$2', reason: $3, message: $(quoted "${4:-}"), observedGeneration: 1, lastTransitionTime: '$(date -u +%FT%TZ)'}"
}

gateway() { # gateway NAME [LISTENER_FIELDS]
  local api=gateway.networking.k8s.io
  # Another case may be making them at this moment.
  kubectl get -f "$INCIDENTS/gateway-api.yaml" || await kubectl apply --server-side -f "$INCIDENTS/gateway-api.yaml"
  await kubectl wait -f "$INCIDENTS/gateway-api.yaml" --for condition=Established
  await object "$api/v1" GatewayClass "envoy-$NS" 'spec: {controllerName: example.com/gateway}'
  status "gatewayclass/envoy-$NS" "conditions: [$(condition Accepted True Accepted)]"
  object "$api/v1" Gateway "$1" "spec: {gatewayClassName: envoy-$NS, listeners: [{name: http, port: 80, protocol: HTTP, ${2:-}}]}"
  status "gateway/$1" "addresses: [{type: IPAddress, value: 192.0.2.20}],
    conditions: [$(condition Accepted True Accepted), $(condition Programmed True Programmed)]"
}

route() { # route NAME PARENT_FIELDS HOST BACKEND_FIELDS [CONDITION...]
  object gateway.networking.k8s.io/v1 HTTPRoute "$1" "spec: {parentRefs: [{$2}], hostnames: [$3], rules: [{backendRefs: [{$4}]}]}"
  local conditions
  printf -v conditions '%s, ' "${@:5}"
  (($# == 4)) || status "httproute/$1" "parents: [{parentRef: {$2}, controllerName: example.com/gateway, conditions: [$conditions]}]"
}

webhook() { # webhook Validating|Mutating NAME SERVICE FAILURE_POLICY: for new pods of $NS alone
  object admissionregistration.k8s.io/v1 "$1WebhookConfiguration" "$2-$NS" "webhooks: [{name: $2.example.com,
    admissionReviewVersions: [v1], sideEffects: None, failurePolicy: $4, timeoutSeconds: 1,
    clientConfig: {service: {namespace: $NS, name: $3, port: 443}},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
    rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]"
}

refuses_pods() { [[ $(k run trial --image registry.lab:5000/app:v1 --dry-run=server 2>&1) == *'failed calling webhook'* ]]; }

node() { # a node named $NS-node, labelled and tainted lab/only=$NS, which leaves when the namespace is deleted
  # Descriptor 3 holds the node's standard input open.
  kubectl wait "namespace/$NS" --for 'jsonpath={.status.phase}=Terminating' --timeout 1h 3>&1 >/dev/null 2>&1 |
    "$INCIDENTS/../../scripts/dev-cluster" node "$NS-node" "$NS" >/dev/null &
  named node "$NS-node" '(.spec.taints | length == 1) and (.status.conditions[]? | .type == "Ready" and .status == "True")'
}

# Waiting

await() { # await COMMAND...: until it succeeds
  local deadline=$((SECONDS + DEADLINE_S))
  until "$@"; do
    ((SECONDS < deadline)) || die "gave up waiting for: $*"
    sleep 1
  done
}

sees() { # sees COUNT CONDITION WHAT...: watches `kubectl get WHAT` until the jq condition holds for that many objects
  local events watcher seen=yes
  exec {events}< <(exec kubectl -n "$NS" get "${@:3}" --watch -o json)
  watcher=$!
  timeout "$DEADLINE_S" jq -en "first(foreach inputs as \$it ({};
    .[\$it.metadata.name] = (\$it | .metadata.deletionTimestamp == null and any($2; .));
    select(map(select(.)) | length >= $1))) | true" <&"$events" >/dev/null || seen=
  kill "$watcher" 2>/dev/null || true
  exec {events}<&-
  [[ -n $seen ]] || die "gave up waiting for ${*:3}: $2"
}

named() { sees 1 "$3" "$1" --field-selector "metadata.name=$2"; } # named KIND NAME CONDITION
endpoints() { sees 1 "[.endpoints[]? | select(.conditions.ready)] | length >= ${2:-1}" endpointslices -l "kubernetes.io/service-name=$1"; }
event() { sees 1 true events --field-selector "reason=$1"; }
job_is() { named job "$1" ".status.conditions[]? | .type == \"$2\" and .status == \"True\""; }
later() { sleep 2; } # managed fields and start times are in whole seconds

CONTAINERS='.status | (.initContainerStatuses[]?, .containerStatuses[]?)'
CRASHED="$CONTAINERS | .restartCount > 0 and .lastState.terminated != null and .state.running == null"

waiting() { sees 1 "$CONTAINERS | .state.waiting.reason // \"\" | test(\"$2\")" pods -l "app=$1"; } # waiting APP REASON
unscheduled() { sees 1 '.status.conditions[]? | .reason == "Unschedulable"' pods -l "app=$1"; }

ready() { # ready APP...: rolled out, and behind its Service
  local name
  for name; do
    named "${KIND_OF[$NS/$name]}" "$name" '.status.observedGeneration == .metadata.generation and
      ([.spec.replicas, (.status | .replicas, .updatedReplicas, .availableReplicas) | . // 0] | unique | length == 1)'
    [[ -z ${HAS_SERVICE[$NS/$name]} ]] || endpoints "$name"
  done
}

crashed() { # crashed APP...: a pod of each has been restarted, and is down again
  local names=$*
  sees $# "$CRASHED" pods -l "app in (${names// /,})"
}

has_logged() { (($(k logs -l "app=$1" --all-containers --ignore-errors --tail 200 2>/dev/null | grep -cF -- "$2") >= $3)); }

logged() { # logged APP TEXT [TIMES]
  await has_logged "$1" "$2" "${3:-3}"
  # A busy kubelet serves a container's log seconds before it reports that the container has started.
  sees 1 "$CONTAINERS | .state.waiting == null or .lastState.terminated != null" pods -l "app=$1"
}

# A busy controller makes a workload's pods well before it reports having seen the workload.
are_observed() { k get deployments,statefulsets,daemonsets -o json | jq -e 'all(.items[]; .status.observedGeneration == .metadata.generation)'; }

has_no_pods() { [[ -z $(k get pods -l "app=$1" -o name) ]]; }
gone() { await has_no_pods "$1"; }

aged() { k get "$1" -o json | jq -e "any(.items[] | $2; now - fromdate >= $3)"; } # aged KIND TIME_FIELD SECONDS

real_connection_holder() { # real_connection_holder MOST: an API under traffic, and a program that keeps connections to its database
  real_postgres
  sql 'create table orders (id int)'
  real_api
  config reports --from-literal 'main.py=import os, time, psycopg2
held = []
while True:
    try:
        if len(held) < '"$1"':
            held.append(psycopg2.connect(os.environ["DATABASE_URL"]))
            continue
    except psycopg2.OperationalError:
        pass
    print("waiting", flush=True)
    time.sleep(0.5)'
  real reports python:3 'command: [python3, /app/main.py], envFrom: [{secretRef: {name: db-login}}],
    volumeMounts: [{name: app, mountPath: /app}]' 'volumes: [{name: app, configMap: {name: reports}}]'
  ready reports
  logged reports waiting 1
  visitor http://api:8000/orders
}

real_traefik() { # real_traefik SERVICE: Traefik in front of catalog, with a router that names SERVICE
  app catalog --port 8080
  # shellcheck disable=SC2016 # the backticks are Traefik's
  config routes --from-literal 'routes.yaml=http:
  routers: {shop: {rule: "PathPrefix(`/`)", service: '"$1"'}}
  services: {catalog: {loadBalancer: {servers: [{url: "http://catalog:8080"}]}}}'
  ready catalog
  real_server edge traefik:3 8000 'args: ["--entrypoints.web.address=:8000", --providers.file.filename=/routes/routes.yaml, --accesslog,
    --global.checknewversion=false], volumeMounts: [{name: routes, mountPath: /routes}]' 'volumes: [{name: routes, configMap: {name: routes}}]'
}
