# How programs log the requests that they answer. Each pattern is a regular expression, in which {method} stands for
# an HTTP method, {path} for a path, and {status} for a status code.

# One line for each request. The first that matches wins.
lines:
  # The common and combined formats: nginx, Apache, Traefik, Envoy, gunicorn, uvicorn, Werkzeug, Django, Tomcat, php-fpm.
  - '"{method} {path}( HTTP/[\d.]+)?\\?" {status}\b'
  - '"{method} https?://[^/\s]+{path} HTTP/[\d.]+" from \S+ - {status}\b'          # chi
  - ' [\d/+-]{9,} {status} \+?\d+ .*"{method} {path} HTTP/'                        # HAProxy
  - '\| *{status} *\|.*\| *{method}[ |]+"?{path}'                                  # Gin, Fiber
  - 'Request finished HTTP/\S+ {method} https?://[^/\s]+{path} (\S+ )*?- {status}\b' # ASP.NET Core
  - '\b{method} {path} => generated .*\(HTTP/\S+ {status}\)'                       # uWSGI
  - '(^|\s)\[?{status}(\]:)? {method} {path}'                                      # Tornado, PHP's own server
  - '(^|[\s\]]){method} {path} (HTTP/[\d.]+ )?(- |-> |=> |responded )?{status}(\s|$)' # morgan, Koa, Next.js, Serilog

# Two lines for each request: Rails.
started: '\bStarted {method} "{path}" for '
completed: '\bCompleted {status} .* in [\d.]+ms'

# The same as the fields of a JSON or logfmt record. A request needs a status and a path.
status: '(?i)\b(status(_?code)?|response_?(code|status)|DownstreamStatus|http_?status|code)"?[=:] ?"?{status}\b'
path: '(?i)\b(path|uri|url|target|route|request_?(uri|path)?)"?[=:] ?"?([A-Z]{3,7} )?{path}'
method: '(?i:\b((http_|request_?)?method|request))"?[=:] ?"?{method}\b'

# Those who ask only to see whether it is up.
monitors: 'kube-probe/|ELB-HealthChecker/|GoogleHC/|Envoy/HC|Prometheus/|Blackbox.Exporter|Consul Health|ashore-check/'

# What a framework says when a request ends in an exception, with or without an access log.
unhandled:
  - '\bException on {path} \[{method}\]'                   # Flask
  - '\bError handling request {path}'                      # gunicorn
  - '\bInternal Server Error: {path}'                      # Django
  - '\bException in ASGI application'                      # uvicorn
  - '\bException occurred during processing of request'    # Python's own server
  - '\bhttp: panic serving |\[Recovery\] .* panic recovered' # Go
  - '\bServlet\.service\(\) for servlet .* threw exception' # Tomcat
  - '\bRequest processing failed\b'                       # Spring
  - '\bTask \S+ raised unexpected: '                      # Celery, whose requests are tasks
  - '\bCompleted 5\d\d [A-Z]'                              # Rails
  - '\bAn unhandled exception (has occurred|was thrown)'   # ASP.NET Core
  - '\[ExceptionsHandler\] '                               # NestJS
