# What the lines of a log mean. Each pattern is a regular expression, in which {host} stands for a host name or an IPv4 address.

# Lines of a stack trace, which are never quoted. An indented line that follows one is part of it.
frames:
  - '^\s+at \S'                                          # Java, .NET, Node, Rust
  - '^\s+\.\.\. \d+ (more|common frames omitted)'        # Java
  - '^\s*--- End of .* ---'                              # .NET
  - '^\s+File ".*", line \d+'                            # Python
  - '^(Traceback \(most recent call|During handling of the above|The above exception was)'
  - '^goroutine \d+ .*\[.*\]:$'                          # Go
  - '^(created by \S+|panic\(.*\)$|[\w./@-]+\.[\w.()*\[\]]+\(.*\)$)'
  - '^\s+\S+\.(go|s):\d+'
  - '^(exit status \d+|\[signal SIG.*\])$'
  - '^\s+from \S+:\d+'                                   # Ruby
  - '^\s*\S+:\d+:in [`''][^'']*''$'
  - '^\s+\d+: +(0x[0-9a-f]+|<?\w+::|main$|_+\w+$|rust_\w+$|<unknown>)'   # Rust
  - '^([Ss]tack backtrace:|note: (run with `RUST_BACKTRACE|Some details are omitted))'
  - '^(Node\.js v\d+|node:[\w/]+:\d+$|/\S+\.[cm]?js:\d+$|\s*\^+$|\}$)'   # Node

# Frames that are not in the program's own code.
library_frames:
  - '(site|dist)-packages|/lib/python\d|node_modules|node:[a-z]|/gems/|/rustc/|/\.?cargo/|^(goroutine \d|\[signal |stack backtrace:|exit status \d|Node\.js v)|/go/(pkg|src)/|^(net/http|runtime)\b|^at (java|jdk|sun|org\.(apache|springframework)|System|Microsoft)\.'

# A running program rejects a part of its configuration.
invalid_configuration:
  - '(?i)\b(invalid|bad|malformed|unknown|unrecognized|unsupported) (configuration|config|directive|setting)\b'
  - '(?i)\b(error|failed|unable|cannot|could not|couldn.t)( \w+){0,3} (re)?(load|pars|build|apply|read)\w* (\w+ ){0,2}config(uration)?\b'
  - '(?i)\b(service|middleware|entry ?point|resolver|upstream|backend) \\?"[^"]+" (does not|doesn.t) exist|entryPoint doesn.t exist'
  - '(?i)\bconflicting server name\b|\bconfig(uration)? (is invalid|error)\b|\bfield \S+ not found in type\b'
  - '\bunrecognized configuration parameter\b|FATAL CONFIG FILE ERROR'

# Lines that state an error, the weightiest first.
errors:
  # The innermost cause of an exception.
  - - '^\s*Caused by: \S'
    - '^\s*---> \S'
    - '^\s+\[?cause\]?: \[?\w*Error\b'
    - '\bLOG:  (unrecognized configuration parameter|invalid value for parameter|syntax error in file)'
  # What ends a program.
  - - '^(panic|fatal error): '
    - '^thread .* panicked at '
    - '^Exception in thread '
    - '^Unhandled [Ee]xception'
    - '^\s*(Uncaught )?[\w.$]*(Error|Exception|Exit|Interrupt|gaierror)( \[\w+\])?( \([^)]*\))?(:|$)'
    - '^[a-z_]\w*(\.\w+)*\.[A-Z][a-z]\w+: '
    - '^\S+:\d+:in .*\([A-Z][\w:]+\)$'
    - '\[(emerg|alert|crit)\]'
    - '\b(FATAL|CRITICAL|PANIC|EMERG)\b|\b[Ff]atal:| FTL |level="?(fatal|panic)|^crit: |^F\d{4} '
  # What calls itself an error.
  - - '\b(ERROR|ERR|SEVERE)\b|\[error\]|level="?error|^fail: |^E\d{4} '
    - '(?i)(^|[\s\[])(error|exception)(\]|:| -)|^Error occurred during'
  # What reads like one.
  - - '(?i)\b(failed|cannot|can''t|could not|couldn''t|unable to|denied|refused|forbidden|timed out|not found|no such|bad address|not set|not defined|does not exist|invalid|unreachable|unrecognized|unknown (flag|option|command|argument))\b'

# Errors that only say that the program stops, after another line has said why.
closing:
  - '^Error: (Could not create the Java Virtual Machine|A fatal exception has occurred)'
  - 'Worker failed to boot|HaltServer|Worker \(pid:\d+\) exited with code|Shutting down: Master'
  - '^(npm (ERR!|error) (code|path|command|A complete log|Lifecycle|errno)|error Command failed with exit code|make: \*\*\*)'

# A line whose message is on the next one.
continued:
  - '^(\*\*\* FATAL CONFIG FILE ERROR|Reading the configuration file, at line|>>> '')'   # Redis
  - '^Error occurred during initialization of (VM|boot layer)$'
  - '\b\d+ validation errors? for \w+$'
  - '^thread .* panicked at \S+:$'
  - '^Caused by:$'
  - '^(fail|crit): \S+\[\d+\]$'

# The time at the start of a line, which is left out of a cause.
stamp: '^(\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d[\d.,]*(Z| ?[+-]\d\d:?\d\d| UTC)?\]?|time="[^"]*"|ts=\S+)\s+'

# Why a call failed. The first that matches wins.
calls:
  - [resolver, '(?i)lookup \S+( on \S+)?: .*(i/o timeout|:53: .*refused|server misbehaving)|EAI_AGAIN|temporary failure in name resolution|no servers could be reached']
  - [lookup, '(?i)no such host|ENOTFOUND|UnknownHost|Unresolved ?Address|bad address|name or service not known|name does not resolve|nodename nor servname|NXDOMAIN|getaddrinfo|gaierror|host not found|(could not|couldn''t|can''t|cannot|unable to|failed to) (resolve|translate host name|lookup address)|unknown (\w+ )?(server )?host|could not be resolved|NameResolution|dns error|name resolver error|produced zero addresses|no resolvable']
  - [plaintext, '(?i)HTTP response to HTTPS client|wrong.version.number|first record does not look like a TLS handshake|plaintext connection']
  - [tls-only, '(?i)HTTP request to an HTTPS server|plain HTTP request was sent to HTTPS port|malformed HTTP response "\\+x15']
  - [refused, '(?i)connection ?refused|ECONNREFUSED|actively refused|refused (the )?connection|:\d+ refused|no route to host|EHOSTUNREACH|host is unreachable']
  - [timeout, '(?i)i/o timeout|timed ?out|ETIMEDOUT|deadline exceeded|Connect\w*Timeout|timeout (expired|exceeded|after|while|connecting|calling)|connect(ion)? timeout|PoolTimeout|(Open|Read|Socket)Timeout|execution expired|DeadlineExceeded|DEADLINE_EXCEEDED']
  - [answer, '(?i)\b(HTTP(/[\d.]+)?"?|status(_? ?code)?"?[:=]?|returned( error:| HTTP| status)?|responded( with)?|answered|got|code[:=]?|->) ?50[0234]\b|\b50[0234] Server Error|code = (Internal|Unknown)\b|gateway time-?out|bad gateway|service unavailable|no (healthy|live) upstream|internal server error']
  - [other, '(?i)(could not|couldn''t|can''t|cannot|unable to|failed to|error) (connect|reach|dial|call)|connection (reset|failed|failure|error|closed|lost|attempt failed)|communications link failure|ECONNRESET|unreachable|not reachable|\bunavailable\b|waiting (for|on)|not (ready|up|available) yet|is (down|not ready)|fetch failed|network-related|Connect(ion)?(Error|Exception)|upstream connect error|socket hang up|dial tcp|could not be established|bad connection|no (\w+ )?(servers?|brokers?|nodes?|hosts?) (are |is )?available|NoBrokersAvailable|ServerSelection|lost connection|(could not|cannot|unable to|failed to) (establish|open) (\w+ ){0,2}connection']

# A Ready program that says one of these can do without what it complains of.
tolerated:
  - '(?i)\b(optional|fall(ing)? ?back|disabled|disabling|continuing|ignor(ed|ing)|skipping|non-fatal)\b'
  - '\b(INFO|DEBUG|TRACE)\b|\[(info|debug)\]|level="?(info|debug)|^I\d{4} '

# Errors that are a program's own, whatever else is down.
bugs:
  - 'NullPointer|NullReference|nil pointer|nil map|index out of (range|bounds)|IndexOutOf|ClassNotFound|NoClassDef|NoSuchMethod|NoMethodError|(Syntax|Import|ModuleNotFound|Attribute|Name|Key|Index|Reference|Range|ZeroDivision|Assertion|Value|Type|Load)Error|Cannot find module|divide by zero|`None` value'
  - '(?i)\b(yaml|json|toml)\b.*\b(line|pars\w+|unmarshal)|unknown (flag|directive|option|field)|invalid (config|value|argument|option)|flag provided but'

# The image lacks a part of the program.
missing_code:
  - '(No module named|Cannot find (module|package)|cannot load such file --) [''"]?(?<name>[^''"\s]+)'
  - '(ClassNotFoundException:|NoClassDefFoundError:|Could not find or load main class|Unable to access jarfile|error while loading shared libraries:) (?<name>[^:\s]+)'

# A process manager has lost a worker, while the container lives on.
workers:
  - [timed-out, '\bWORKER TIMEOUT\b|\bHARAKIRI ON WORKER\b|execution timed out .*terminating']
  - [killed, '(?i)\b(worker|child|process|exited:)\b.*\b(on|by|to|with|sent|exit|died) [(''"]?(signal:? )?(9|SIGKILL)\b']
  - [crashed, '(?i)\b(worker|child|process|exited:)\b.*\b(on|by|to|with|sent|exit|died) [(''"]?(signal:? (7|11)|(signal:? )?(SIGSEGV|SIGBUS|Segmentation fault))\b']

# The usual port of the server that an error comes from, by its wording or by the client library.
servers:
  - [6379, '(?i)redis|jedis|lettuce|maxmemory|number of clients|read only (replica|slave)|MISCONF|NOAUTH|WRONGPASS']
  - [5432, '(?i)psycopg|asyncpg|postgres|PSQL|\bpq: |PG::|Npgsql|pg_hba|too many clients|connection slots|\brelation "|could not extend file|read-only transaction']
  - [3306, '(?i)mysql|mariadb|\bER_[A-Z]|Too many connections|Access denied for user|Unknown (column|database)|doesn''t exist']
  - [27017, '(?i)mongo|NotWritablePrimary']

# A line in a server's own log, as against a client's that quotes it.
servers_own:
  - '^(\[\d+\] )?(\S*@\S* )?(FATAL|ERROR|PANIC|LOG|WARNING):  '   # PostgreSQL
  - '^\d+:[MSCX] \d'                                              # Redis
  - '\[MY-\d+\]|^\d+ \[(Warning|ERROR|Note)\] '                    # MySQL, MariaDB

# What a value does that has a line break or a space too many.
padding:
  - '(?i)invalid (header|control char|URL|character)|illegal (header|character)|ERR_INVALID_CHAR|InvalidHeader|\b401\b|unauthori[sz]ed|unauthenticated|signature.*(match|invalid)|invalid (token|signature)|\\[nr]\\?["'':@]|%0[AD]'

# After one of these, an earlier failure is over.
recoveries:
  - '(?i)\b((re)?connected|recovered|established|succeeded|successful(ly)?|is (up|ready|back)|back (up|online)|listening on|completed loading)\b'

# Where a line about a failed call names its other end.
hosts:
  - '(?i)lookup (?<host>{host})(:| on )'
  - '(ENOTFOUND|EAI_AGAIN|UnknownHostException:) (?<host>{host})'
  - '(?i)(bad address|host name|resolve host(name)?:?|resolve|in upstream|server host|unknown host:?|can''t find) [''"]?(?<host>{host})(:(?<port>\d{2,5}))?([''":,]|$| \()'
  - 'host=[''"]?(?<host>{host})[''"]?,? port=(?<port>\d{2,5})'
  - 'server (at|on) [''"](?<host>{host})[''"]( \([^)]*\))?(, port (?<port>\d{2,5}))?'
  - '(?i)connect(ing)? to (host )?(?<host>{host}) port (?<port>\d{2,5})'
  - 'remote host \((?<host>{host})\)'
  - '[ :(](?<host>{host})/[\d.]+:(?<port>\d{2,5})'

# What else a line may tell. The first that matches wins.
remarks:
  - [denied, 'User \\*"(?<user>[^"\\]+)\\*" cannot (?<verb>\w+) resource \\*"(?<name>[^"\\]+)\\*" in API group \\*"(?<group>[^"\\]*)\\*"( in the namespace \\*"(?<namespace>[^"\\]+))?']
  - [no-token, 'serviceaccount/token\W.*(?i:no such file)|(?i:no such file).*serviceaccount/token']
  # The part `store` is what only a database or a broker says, and no program says to its own users.
  # Client libraries may drop the code before it: redis-py does so for NOAUTH, READONLY and OOM.
  - [login, '(?<store>password authentication failed for user|Access denied for user .*@|Login failed for user ''|WRONGPASS|NOAUTH|invalid username-password pair|AuthenticationError: Authentication required|no password supplied|AUTH <password> called without|ACCESS_REFUSED|ORA-01017|Mongo\w*(Error|Exception).*[Aa]uthentication failed|SaslAuthenticationException|Authorization Violation)']
  - [login, '(?i)password authentication failed|access denied for user|invalid (username-)?password|authentication failed|login failed for user|bad auth|invalid (credentials|api.?key)']
  - [certificate, '(?i)x509: |certificate.verify.failed|certificate (has expired|expired|is not (yet )?valid)|CERT_HAS_EXPIRED|ERR_TLS_CERT|PKIX path|Certificate\w*Exception|unable to (verify the first|get local issuer) certificate|self.signed certificate|SSL certificate problem|remote certificate is invalid|invalid peer certificate|tls: (bad|expired|unknown) certificate|alert (bad|expired).certificate|alert certificate.expired']
  - [replica, '(?i)(?<store>write against a read only|READONLY You can|in a read-only transaction|running with the --(super-)?read-only|NotWritablePrimary)']
  - [replica, '(?i)\bnot (master|primary)\b']
  - [no-memory, '(?<store>command not allowed when used memory)']
  - [no-connections, '(?i)(?<store>too many clients|max number of clients|remaining connection slots|too many connections for|\b1040\b.*too many connections|ER_CON_COUNT_ERROR|max_client_conn)']
  - [disk-full, '(?<store>could not (extend|write to) file .*No space left|\b1114\b.*is full)']
  - [not-saving, '(?<store>configured to save RDB snapshots|Errors writing to the AOF file|Not enough good replicas to write)']
  - [no-database, '(?<store>(database|role) \\?"[^"]+" does not exist|Unknown database '')']
  - [no-grant, '(?<store>permission denied for (table|relation|schema|database|sequence|view|function)|command denied to user|has no permissions to (run|access))']
  - [not-admitted, '(?<store>no pg_hba\.conf entry|pg_hba\.conf rejects|running in protected mode|is not allowed to connect to this)']
  - [locked, '(?i)database is locked|(could not|cannot|can''t|unable to|failed to) (\w+ ){0,4}locks?\b|lock ?file.*(exists|held|in use|unavailable)|\block\b.*(temporarily unavailable|another process)|locked by another|LockObtainFailed|DBPathInUse']
  - [port-taken, '(?i)(\s|\.\d+|\]|localhost):(?<port>\d{2,5})\b.*(address (already )?in use|EADDRINUSE)']
  - [port-taken, '(?i)(address (already )?in use|EADDRINUSE)(.*?(:|port )(?<port>\d{2,5})\b)?']
  - [port-taken, '(?i)port (?<port>\d{2,5}) (is|was) already in use']
  - [read-only, '(?i)read-only file ?system|EROFS']
  - [disk-full, '(?i)no space left on device|ENOSPC|disk quota exceeded']
  - [no-connections, '(?i)too many (clients|connections|open files)|max(imum)? number of clients|remaining connection slots|worker_connections are not enough']
  - [permission, '(?i)permission denied|EACCES|AccessDeniedException|Access to the path .* is denied']
  - [no-file, '(?i)no such file|ENOENT|FileNotFound|NoSuchFile|could not find file|is a directory|EISDIR|file (\S+ )?(was |is )?(not found|does not exist)']
  - [variable, '(KeyError: |key not found: |resolve placeholder )[''"](?<name>[A-Z][A-Z0-9_]{2,})[''"]']
  - [variable, '\b(?<name>[A-Z][A-Z0-9]*_[A-Z0-9_]+)[''"`]?:? (environment variable |env var )?((is|was) )?(not set|not defined|required|missing|unset|undefined|empty|must be set|parameter not set|unbound variable)']
  - [variable, '(?i:(missing|required|undefined) (required )?(env(ironment)?( var(iable)?)?|variable|setting)|environment variable):? [''"`]?(?<name>[A-Z][A-Z0-9_]{2,})\b']
  - [schema, '(?i)(?<store>(relation|table|column) \S+ (does not|doesn''t) exist|unknown column|Undefined(Table|Column))']
  - [schema, '(?i)no such (table|column)|(pending|unapplied) migration|migrations? (is |are )?pending|schema version']
  - [heap, 'OutOfMemoryError|JavaScript heap out of memory|^MemoryError|OutOfMemoryException']
  - [listening, '(?i)\b(listening|running|serving|started|bound|listen)\b[\w ]{0,24}?\b(on|at|to)\b:? (\w+ address )?"?(\w+://)?(?<host>{host}|\[[:\d]*\]|\*)?(:|", port )(?<port>\d{2,5})\b']
  - [listening, '(?i)\b(listening|running|serving|started)\b[\w ]{0,24}?\b(on|at) port(\(s\))?:? (?<port>\d{2,5})\b']
  - [listening, '(?i)\blistening\b.*\b(addr|address)"?[=:] ?"?(?<host>{host})?:(?<port>\d{2,5})\b']
