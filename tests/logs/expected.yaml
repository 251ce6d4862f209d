# What is to be read from each log of this folder. scripts/record-logs.py records them from the real programs.
# The expected readings are model-labelled. A text must be a part of what is read.
#
#   code, cause, fix   the first finding, for a container that is Ready. With no `code` and no `exit`, there must be none
#   note               what is noted in place of a finding
#   exit, fix          for a program that has stopped: what follows its exit code in the cause
#   server             the topic of the error that a server sent, and that server's usual port
#   call               the address of the failed call

psycopg2-refused: {code: requests-fail, cause: 'failed 6 of its last 6 requests: psycopg2.OperationalError', call: 'db:5432', fix: 'db:5432'}
psycopg2-missing-table: {code: requests-fail, cause: relation "orders" does not exist, server: Schema 5432, fix: migration}
psycopg2-no-grant: {code: requests-fail, cause: permission denied for table orders, server: NoGrant 5432, fix: grant}
psycopg2-wrong-password: {code: requests-fail, cause: password authentication failed, server: Login 5432, fix: that db expects}
psycopg2-missing-database: {code: requests-fail, cause: database "shopp" does not exist, server: NoDatabase 5432, fix: create it in db}
psycopg2-too-many-clients: {code: requests-fail, cause: too many clients, server: NoConnections 5432, fix: max_connections}
postgres-missing-table: {note: 'has logged an error 6 times'}
postgres-too-many-clients: {note: has no access log}
postgres-misspelt-setting: {exit: unrecognized configuration parameter "shared_bufers", fix: the setting}

redis-py-refused: {code: requests-fail, cause: 'redis.exceptions.ConnectionError', call: 'cache:6379'}
redis-py-no-password: {code: requests-fail, cause: Authentication required, server: Login 6379, fix: password}
redis-py-wrong-password: {code: requests-fail, cause: invalid username-password pair, server: Login 6379}
redis-py-out-of-memory: {code: requests-fail, cause: got the same error from a server 4 times, server: NoMemory 6379, fix: maxmemory}
redis-py-read-only: {code: requests-fail, cause: read only replica, server: Replica 6379, fix: primary}
redis-py-max-clients: {code: requests-fail, cause: max number of clients, server: NoConnections 6379, fix: maxclients}
redis-py-protected-mode: {code: requests-fail, cause: protected mode, server: NotAdmitted 6379, fix: protected-mode}
redis-misspelt-setting: {exit: maxmemroy, fix: the setting}

flask-one-route: {code: requests-fail, cause: "KeyError: 'total'", fix: 'File "/app/flaky.py", line 9, in cart'}
flask-few-percent: {note: "4 of its last 130 requests failed"}
flask-burst-over: {note: 8 of its last 16 requests failed}
flask-no-access-log: {note: has no access log}
gunicorn-worker-killed: {code: out-of-memory, cause: lost 3 workers to SIGKILL}
gunicorn-worker-timeout: {code: requests-fail, cause: ended 3 workers whose requests took too long, fix: timeout}
gunicorn-missing-module: {exit: No module named 'shoop', fix: has no shoop}

nginx-upstream-refused: {code: requests-fail, cause: Connection refused, call: '10.96.0.7:8000'}
nginx-worker-killed: {code: out-of-memory, cause: exited on signal 9}
nginx-not-found: {note: 0 of its last 20 requests failed}
traefik-unknown-service: {code: invalid-configuration, cause: apii@file}
traefik-backend-down: {code: requests-fail, cause: failed 6 of its last 6 requests, call: 'api:8000'}

prometheus-misspelt-key: {exit: field evaluation_intervall not found, fix: the setting}
node-refused: {exit: connect ECONNREFUSED, call: '10.96.0.5:5432', fix: something listens there}
java-unknown-option: {exit: Unrecognized VM option 'UseG2GC'}
java-small-heap: {exit: Too small maximum heap}
