use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::redact::{MASK, needles::masked};

fn shown(text: &str, kind: Text) -> String {
    masked(text, find(text, kind))
}

#[test]
fn a_secret_in_a_line_is_masked_and_the_rest_is_kept() {
    for line in [
        "postgres://app:%@db:5432/shop",
        "dial redis://:%@cache failed",
        "amqp://a:%@one,amqp://b:%@two",
        "app:%@tcp(db:3306)/shop",
        "dial app:%@db:5432 failed",
        "jdbc:oracle:thin:scott/%@db:1521:shop",
        "jdbc:postgresql://db/shop?password=%&ssl=true",
        "Server=db;Password=%;Database=shop",
        "host=db password=% dbname=shop",
        "DB_PASSWORD=%",
        "password= %",
        "db.password:%",
        "export API_KEY='%'",
        "  clientSecret: %",
        "db: {password: %, port: 1}",
        r#"password = """%""""#,
        r#"{"user": "a", "apiKey": "%", "b": 1}"#,
        r#"{"apiKeys": ["%"], "b": "c"}"#,
        r#"body={\"token\":\"%\"}"#,
        r#"{"name":"DB_PASSWORD","value":"%"}"#,
        "config {User:app Password:%}",
        "serve --db-password % --port 80",
        "serve -password % -port 80",
        "serve --token=% --port 80",
        "Authorization: Bearer %",
        "Authorization: token %",
        "-H X-Api-Key:%",
        "map[Authorization:[Bearer %]]",
        r#"proxy_set_header Authorization "Bearer %";"#,
        "secret_key = %",
        "<user>a</user><password>%</password>",
        r#"<property name="db.password" value="%"/>"#,
        "'password' => '%',",
        "define( 'DB_PASSWORD', '%' );",
        "CREATE USER app WITH PASSWORD '%';",
        "ALTER USER app IDENTIFIED BY '%';",
        "curl -fsS -u app:% http://api/",
        "mysqladmin ping -uroot -p%",
        "redis-cli -a % ping",
    ] {
        for secret in ["Zq7x", "z@q/7+x"] {
            for kind in [Text::Field, Text::Prose] {
                assert_eq!(shown(&line.replace('%', secret), kind), line.replace('%', MASK));
            }
        }
    }
}

#[test]
fn an_odd_password_is_masked_whole() {
    for (line, secret) in [
        ("  password: %", "changeme"),
        ("Generated admin password: %", "changeme"),
        ("db: {password: %, port: 1}", "changeme"),
        (r#"{"password":%,"b":1}"#, "123456"),
        ("DB_PASSWORD=%", "[Zq7x"),
        ("DB_PASSWORD=%", "|Zq7x}"),
        ("post to https://hooks.slack.com/services/% failed", "T01/B02/Zq7x"),
    ] {
        assert_eq!(shown(&line.replace('%', secret), Text::Prose), line.replace('%', MASK));
    }
}

#[test]
fn a_secret_in_a_file_is_masked_and_the_rest_is_kept() {
    for (file, secret) in [
        ("a: 1\npassword: %\nb: 2", "two words"),
        ("port 1\nrequirepass %", "x"),
        ("db:\n  password: >-\n    %\n  host: db\n", "Zq7x"),
        ("api_keys:\n- %\n- %\nhosts:\n- db\n", "Zq7x"),
        ("env:\n- name: DB_PASSWORD\n  value: %\n- name: HOST\n  value: db\n", "Zq7x"),
        ("<name>fs.secret.key</name>\n<value>%</value>", "Zq7x"),
        ("-----BEGIN EC PRIVATE KEY-----\n%\n-----END EC PRIVATE KEY-----\n", "Zq7x\nAb=="),
    ] {
        assert_eq!(shown(&file.replace('%', secret), Text::Field), file.replace('%', MASK));
    }
}

#[test]
fn what_only_speaks_of_a_secret_is_kept() {
    for line in [
        "password authentication failed for user \"app\"",
        "invalid token: expired",
        "check the password: mismatch",
        "cannot fetch token: 401 Unauthorized",
        "cannot fetch token: x509: certificate has expired",
        "Access denied for user 'app'@'10.0.0.1' (using password: YES)",
        "Missing required key: \"Region\"",
        "SyntaxError: Unexpected token: 'x1'",
        "requeue key=\"default/web-7d9a1\"",
        "pass=3 fail=1",
        "sh: DB_PASSWORD: parameter not set",
        "KeyError: 'DB_PASSWORD'",
        "open /var/run/secrets/token: permission denied",
        "--password is required",
        "--auth=oauth2",
        "dial tcp auth:8080",
        "dial tcp token:8080",
        "pull registry/token:v2",
        "pull app:v1@sha256:0123",
        "oci://registry:5000/app@sha256:0a1b",
        "ssh://deploy@host:22/path",
        "postgres://app:$(DB_PASSWORD)@db",
        "DB_PASSWORD= DB_HOST=db",
        "existingSecret: db-login",
        "Access-Control-Allow-Credentials: True",
        "mysql -h db -p -e 'select 1'",
    ] {
        assert_eq!(shown(line, Text::Prose), line);
    }
    for file in ["proxy_pass http://api;", "fastcgi_pass php:9000;", "secrets:\n- name: Odd1\n", "auth:\n  mode: x1\n"]
    {
        assert_eq!(shown(file, Text::Field), file);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn every_range_can_be_cut_out(
        text in r#"(password|--token|://|@tcp\(|Bearer |</|=>|- |[é=:@/ "'\\;\n1a<>|\[\]\u{a0}]){0,16}"#
    ) {
        for range in [Text::Field, Text::Prose].into_iter().flat_map(|kind| find(&text, kind)) {
            prop_assert!(text.get(range).is_some());
        }
    }
}
