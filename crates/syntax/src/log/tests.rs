use super::*;

#[test]
fn the_error_is_found_under_the_trace_of_each_runtime() {
    let deep = |frame: &str| frame.repeat(70);
    let cases = [
        (
            format!("up\npanic: nil map\n\ngoroutine 1 [running]:\n{}exit status 2", deep("main.(*S).run(0x1)\n\t/a/m.go:9 +0x1d\n")),
            "panic: nil map",
        ),
        (
            format!(
                "Exception in thread \"main\" a.BeanException: no bean\n{0}Caused by: a.SqlException: no table\n{0}\t... 9 more",
                deep("\tat a.B.c(B.java:1)\n")
            ),
            "Caused by: a.SqlException: no table",
        ),
        (
            format!("Traceback (most recent call last):\n{}KeyError: 'A_B'\nbye", deep("  File \"a.py\", line 1, in b\n    raise Error(x)\n")),
            "KeyError: 'A_B'",
        ),
        (
            format!("/a/i.js:3\n  throw e;\n  ^\n\nTypeError: x is null\n{}  code: 'E'\n}}\n\nNode.js v20.1.0", deep("    at f (/a/i.js:3:1)\n")),
            "TypeError: x is null",
        ),
        (
            format!("Unhandled exception. A.BException: outer\n ---> A.CException (5): inner\n{}", deep("   at A.B() in /a.cs:line 1\n")),
            "---> A.CException (5): inner",
        ),
        (
            format!("a.rb:3:in 'fetch': no key (KeyError)\n{}", deep("\tfrom a.rb:9:in 'run'\n")),
            "a.rb:3:in 'fetch': no key (KeyError)",
        ),
        (
            format!("thread 'main' panicked at a.rs:2:5:\nno shard\nstack backtrace:\n{}", deep("   1: core::fmt\n      at ./a.rs:1\n")),
            "thread 'main' panicked at a.rs:2:5: no shard",
        ),
        (
            "2026/01/02 10:00:00 [emerg] 1#1: unknown directive\n2026/01/02 10:00:00 [notice] exit".into(),
            "[emerg] 1#1: unknown directive",
        ),
        (
            "{\"level\":60,\"time\":1,\"msg\":\"no start\",\"err\":{\"text\":\"bad\",\"stack\":\"at x\"}}\n{\"level\":30,\"msg\":\"bye\"}".into(),
            "FATAL no start text=bad",
        ),
        (format!("ERROR it broke\n{}", "closing\n".repeat(20)), "ERROR it broke"),
    ];
    for (text, error) in cases {
        let log = Log::read(&text);
        assert_eq!(log.headline(), Some(error), "{text}");
        assert!(log.excerpt().len() <= 4, "{:?}", log.excerpt());
    }
    assert_eq!(Log::read("starting\nready").error(), None);
}

#[test]
fn a_failed_call_gives_its_other_end() {
    use CallFailure::*;
    let cases = [
        ("dial tcp: lookup dbb on 10.96.0.10:53: no such host", Lookup, "dbb"),
        ("dial tcp: lookup db on 10.96.0.10:53: read udp: i/o timeout", Resolver, "db"),
        ("Get \"http://api/v1\": dial tcp 10.96.1.2:80: connect: connection refused", Refused, "api:80 10.96.1.2:80"),
        ("Error: getaddrinfo ENOTFOUND cache.data", Lookup, "cache.data"),
        ("java.net.UnknownHostException: orders-db", Lookup, "orders-db"),
        ("could not translate host name \"pg\" to address", Lookup, "pg"),
        ("connection to server at \"pg\" (10.0.0.1), port 5432 failed: Connection refused", Refused, "pg:5432"),
        ("HTTPConnectionPool(host='api', port=81): Read timed out.", Timeout, "api:81"),
        ("wget: bad address 'api:8080'", Lookup, "api:8080"),
        ("[emerg] host not found in upstream \"back:80\" in /etc/a.conf:12", Lookup, "back:80"),
        ("main.go:42: GET http://api:81/x returned 503", Answer, "api:81"),
        ("10:22:33 connect ECONNREFUSED 127.0.0.1:6379", Refused, "127.0.0.1:6379"),
        ("waiting for the database", Other, ""),
        ("FATAL: write to db:5432 failed", Named, "db:5432"),
    ];
    for (line, failure, hosts) in cases {
        let log = Log::read(line);
        let call = &log.failed_calls()[0];
        let found: Vec<_> = call.addresses.iter().map(Address::to_string).collect();
        assert_eq!((call.failure, found.join(" ").as_str()), (failure, hosts), "{line}");
    }
    assert_eq!(Log::read("connected to db:5432 with timeout=5s").failed_calls(), []);
}

#[test]
fn a_remark_gives_its_parts() {
    let denial = r#"pods is forbidden: User \"system:serviceaccount:a:b\" cannot list resource \"pods\" in API group \"\" in the namespace \"a\""#;
    let cases = [
        (denial, Topic::Denied, "namespace", "a"),
        ("listen tcp :8080: bind: address already in use", Topic::PortTaken, "port", "8080"),
        ("10:22:33 listen EADDRINUSE: address already in use :::3000", Topic::PortTaken, "port", "3000"),
        ("FATAL: DATABASE_URL is not set", Topic::Variable, "name", "DATABASE_URL"),
        ("Uvicorn running on http://127.0.0.1:8000 (Press CTRL+C)", Topic::Listening, "host", "127.0.0.1"),
        ("Tomcat started on port(s): 8081 (http)", Topic::Listening, "port", "8081"),
        ("listening on :9000", Topic::Listening, "port", "9000"),
    ];
    for (line, topic, name, value) in cases {
        let found = remark(line).unwrap();
        assert_eq!((found.topic, found.part(name)), (topic, value), "{line}");
    }
    assert_eq!(remark("open /etc/a/b.yaml: no such file or directory").unwrap().path(), Some("/etc/a/b.yaml"));
}

#[test]
fn only_a_line_that_says_so_states_an_error() {
    assert!(
        ["ERROR x", "panic: x", r#"{"level":"error","msg":"x"}"#, "ValueError: x"].into_iter().all(states_an_error)
    );
    assert!(
        !["0 errors", "GET /error 200", r#"{"level":"info","msg":"error: none"}"#].into_iter().any(states_an_error)
    );
    assert!(!states_an_error("    lambda error: self.disconnect(error),"));
    assert!(states_an_error("    error: no space left") && states_an_error("    socket.gaierror: unknown name"));
}

#[test]
fn a_complaint_ends_with_time_or_with_a_success() {
    let since = "2026-01-01T10:00:00Z".parse().unwrap();
    let holds = |text| Log::read(text).still_says("db is down", since);
    assert!(holds("2026-01-01T10:00:01.5Z db is down\n2026-01-01T10:00:02Z GET / 200"));
    assert!(!holds("2026-01-01T09:00:00Z db is down"));
    assert!(!holds("db is down\nconnected to db"));
}

#[test]
fn a_longer_tail_is_read_only_where_traces_fill_it() {
    let tail = |frames: usize| {
        let failure =
            "2026-01-01T10:00:00Z a.BException\n".to_owned() + &"2026-01-01T10:00:00Z \tat a.B.c()\n".repeat(frames);
        failure.repeat(TAIL.div_ceil(frames + 1))
    };
    assert_eq!([0, 5, 120].map(|frames| needs_a_longer_tail(&tail(frames))), [false, false, true]);
}

#[test]
fn a_cause_has_the_key_fact_wherever_that_stands() {
    let reason = |text: &str| Log::read(text).exit_reason().unwrap();
    assert!(reason(&format!("FATAL {}: no shard 7", "cannot start: ".repeat(30))).ends_with("no shard 7"));
    assert_eq!(reason("Error: bad settings:\nport is missing"), ": Error: bad settings: port is missing");
    assert_eq!(reason("starting\nthe licence ran out"), ", after it logged: the licence ran out");
}

#[test]
fn errors_are_new_only_if_none_came_before() {
    let change = "2026-01-01T10:00:00Z".parse().unwrap();
    let after = "2026-01-01T10:00:05Z ERROR a\n2026-01-01T10:00:06Z ERROR b";
    assert_eq!(Log::read(&format!("2026-01-01T09:00:00Z up\n{after}")).errs_since(change), Some("ERROR b"));
    assert_eq!(Log::read(&format!("2026-01-01T09:00:00Z ERROR old\n{after}")).errs_since(change), None);
}
