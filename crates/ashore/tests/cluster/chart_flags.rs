//! Helm's flags for a login, a signature and a schema.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::PathBuf,
};

use crate::support::{Running, lab::*};

/// Serves the files of `folder` to user `deploy` with password `Kq7x-open-sesame`, and returns its address.
fn private_server(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().trim_start_matches('/');
            let is_known = head.iter().any(|line| line.ends_with("Basic ZGVwbG95OktxN3gtb3Blbi1zZXNhbWU="));
            let (status, body) = match (is_known, std::fs::read(folder.join(path))) {
                (false, _) => ("401 Unauthorized", Vec::new()),
                (true, Err(_)) => ("404 Not Found", Vec::new()),
                (true, Ok(body)) => ("200 OK", body),
            };
            let head = format!(
                "HTTP/1.1 {status}\r\nWWW-Authenticate: Basic realm=\"charts\"\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            drop(stream.write_all(&[head.as_bytes(), &body].concat()));
        }
    });
    address
}

#[test]
fn a_password_from_standard_input_opens_a_repository_or_a_registry_and_is_never_shown() {
    let lab = Lab::new();
    lab.site_chart();
    lab.helm("package charts/site --destination served");
    lab.helm("repo index served");
    let address = private_server(lab.path("served"));
    let plan = |source: &str, password: &str| {
        let line = format!("plan {source} --app web --username deploy --password-stdin --out saved.plan -v");
        Running::start(&mut lab.command(&line), format!("{password}\n").as_bytes()).finish().never_says("Kq7x")
    };
    let in_the_repository = format!("site --repo http://{address}");
    plan(&in_the_repository, "Kq7x-wrong").exits(2).says("401");
    plan(&in_the_repository, "").exits(2).says("found no password");
    plan(&in_the_repository, "Kq7x-open-sesame").ok();
    lab.ashore("apply --plan saved.plan").ok();
    assert_eq!(lab.get("configmap/web")["data"]["colour"], "grey");

    // The server is no registry, so the most that a login can get there is a 404.
    let in_the_registry = format!("oci://{address}/site --version 1.2.0 --plain-http");
    plan(&in_the_registry, "Kq7x-wrong").exits(2).says("401");
    plan(&in_the_registry, "Kq7x-open-sesame").exits(2).says("not found");
}

#[test]
fn an_unsigned_chart_is_refused_when_asked_and_a_schema_can_be_skipped() {
    let lab = Lab::new();
    lab.site_chart();
    lab.write("charts/site/values.schema.json", r#"{"properties": {"size": {"enum": ["small"]}}}"#);
    lab.helm("package charts/site");
    lab.ashore("plan site-1.2.0.tgz --app web --verify").exits(2).says("could not verify the chart");
    lab.ashore("plan charts/site --app web --set size=huge").exits(2).says("size");
    lab.ashore("apply charts/site --app web --set size=huge --skip-schema-validation").ok();
    assert_eq!(lab.get("configmap/web")["data"]["size"], "huge");
}
