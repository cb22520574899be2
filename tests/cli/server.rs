//! The server's answers, who gets them, and what they cost.

use std::collections::HashSet;
use std::process::Command;

use crate::exome::{TWO_TIERS, with_exomes};
use crate::server_support::{eventually, sets_of};
use crate::study::CASES;
use crate::support::Folder;
use tessera::simulate::study::Cohort;

#[test]
fn the_served_result_is_that_of_the_pool_and_is_charged_once() {
    let folder = Folder::with_controls();
    let (token, server) = (folder.add_token("a"), folder.serve(""));
    assert_eq!(server.get("/v1/basis", "").body, folder.bytes("pool/basis.tsv"));
    assert_eq!(server.get("/v1/pool", "").json(200)["people"], 600);
    folder.match_at(&server.url, "cases.yaml").succeeds();
    assert_eq!(folder.bytes("served.zip"), folder.bytes("controls.zip"));

    let job = server
        .submit(&token, format!("\u{feff}# Again\n{}", folder.read("cases.yaml")).replace('\n', "\r\n"));
    assert_eq!(server.controls(&job, &token), folder.bytes("controls.zip"));
    let sets = sets_of(&server.outcome(&job, &token));
    assert!(sets > 0 && server.spent(&token) == sets);
    assert_eq!(folder.token_table("list")[0]["SPENT"], sets.to_string());
    let audit = folder.token_table("audit a");
    let events: Vec<_> =
        audit.iter().map(|line| (&*line["EVENT"], line["CHARGED"].parse().unwrap())).collect();
    assert_eq!(events, [("added", 0), ("accepted", 0), ("released", sets), ("repeated", 0)]);
    assert!(job.ends_with(&audit[1]["JOB"]) && audit[1]["DETAIL"].contains("DP 10, GQ 20"));
    assert!(server.get("/metrics", "").text().contains("tessera_jobs_total{status=\"done\"} 1\n"));

    let from_variable = Command::new(env!("CARGO_BIN_EXE_tessera"))
        .args(["match", "--summary=cases.yaml", "--out=again.zip", "--server", &format!("{}/", server.url)])
        .env("TESSERA_TOKEN", &token)
        .current_dir(folder.path(""))
        .output();
    assert!(from_variable.unwrap().status.success());
    assert_eq!(folder.bytes("again.zip"), folder.bytes("controls.zip"));
}

#[test]
fn only_a_valid_token_gets_anything_and_only_its_own() {
    let folder = Folder::with_controls();
    let (server, summary) = (folder.serve(""), folder.read("cases.yaml"));
    let [own, other, brief] = ["a", "b", "c --expires 1s"].map(|words| folder.add_token(words));
    let job = server.submit(&own, &summary);
    server.controls(&job, &own);
    let routes = [job.clone(), format!("{job}/controls.zip")];
    let unknown = server.get(&format!("/v1/matches/{own}"), &other);
    unknown.refuses(404, "no such job");
    for route in &routes {
        let reply = server.get(route, &other);
        assert_eq!((reply.status, &reply.body), (404, &unknown.body));
    }
    assert_ne!(server.submit(&other, &summary), job);

    folder.tessera("token revoke a --state state").succeeds();
    eventually(|| (server.get("/v1/account", &brief).status == 401).then_some(()));
    for (token, message) in
        [("", "needs a token"), ("tessera_0", "not know"), (&own, "revoked"), (&brief, "expired")]
    {
        server.post(token, &summary).refuses(401, message);
        routes.iter().for_each(|route| server.get(route, token).refuses(401, message));
    }
    folder.match_at(&server.url, "cases.yaml").fails(1, "this token has been revoked");
    let states: Vec<_> = folder.token_table("list").iter().map(|row| row["STATE"].clone()).collect();
    assert_eq!(states, ["revoked", "valid", "expired"]);
    folder.tessera("token update c --expires 1h --state state").succeeds();
    server.submit(&brief, &summary);

    for file in ["server.log", "state/state.db", "state/state.db-wal"] {
        let text = String::from_utf8_lossy(&folder.bytes(file)).into_owned();
        assert!([&own, &other, &brief].iter().all(|token| !text.contains(&token[8..])), "{file}");
    }
    #[cfg(unix)]
    for name in ["state", "state/state.db", "state/state.db-wal", "state/results"] {
        let permissions = folder.path(name).metadata().unwrap().permissions();
        assert_eq!(std::os::unix::fs::PermissionsExt::mode(&permissions) & 0o077, 0, "{name}");
    }
}

#[test]
fn a_budget_holds_under_concurrent_requests_and_across_restarts() {
    let folder = Folder::with_controls();
    let (scout, server) = (folder.add_token("scout"), folder.serve(""));
    let sets = sets_of(&server.outcome(&server.submit(&scout, folder.nudged_summary(0)), &scout));
    let token = folder.add_token(&format!("a --budget {}", 3 * sets - 1));
    let summaries: Vec<_> = (0..12).map(|number| folder.nudged_summary(number % 6)).collect();
    let jobs: Vec<_> = std::thread::scope(|scope| {
        let senders: Vec<_> =
            summaries.iter().map(|yaml| scope.spawn(|| server.post(&token, &**yaml))).collect();
        senders.into_iter().map(|sender| sender.join().unwrap().job_path()).collect()
    });
    let (done, refused): (Vec<_>, Vec<_>) =
        jobs.iter().partition(|job| server.outcome(job, &token)["status"] == "done");
    assert_eq!((done.iter().collect::<HashSet<_>>().len(), done.len()), (2, 4));
    for job in refused {
        assert_eq!(server.outcome(job, &token)["problem"]["cause"], "budget");
        server.get(&format!("{job}/controls.zip"), &token).refuses(409, "no result");
    }

    drop(server);
    let server = folder.serve("");
    assert_eq!(server.spent(&token), 2 * sets);
    folder.match_at(&server.url, "cases.yaml").fails(1, "left in this token's budget");
    folder.tessera(&format!("token update a --budget {} --state state", 3 * sets)).succeeds();
    folder.match_at(&server.url, "cases.yaml").succeeds();
    server.post(&token, folder.nudged_summary(7)).refuses(403, "sets is spent");
    folder.match_at(&server.url, "cases.yaml").succeeds();
}

#[test]
fn a_token_keeps_to_one_tier() {
    let folder = with_exomes(100, 0);
    folder.tessera(TWO_TIERS).succeeds();
    folder.prepare("cases.vcf").succeeds();
    let (token, server) = (folder.add_token("a"), folder.serve(""));
    let stricter =
        folder.edited_summary(|summary| (summary.filters.min_dp, summary.filters.min_gq) = (20, 30));
    let job = server.submit(&token, folder.read("cases.yaml"));
    server.post(&token, &stricter).refuses(403, "this one's is DP 10, GQ 20");
    server.controls(&job, &token);
    server.post(&token, &stricter).refuses(403, "the summary's is DP 20, GQ 30");
}

#[test]
fn finished_calls_hold_a_token_to_no_tier() {
    let folder = Folder::with_controls();
    let (token, server) = (folder.add_token("a"), folder.serve(""));
    for min_dp in [10, 20] {
        let job = server.submit(&token, folder.edited_summary(|summary| summary.filters.min_dp = min_dp));
        server.controls(&job, &token);
    }
}

#[test]
fn an_ancestry_that_the_pool_lacks_is_refused_free_of_charge() {
    let folder = Folder::with_study(Cohort { population: 3, ..CASES });
    folder.prepare("cases.vcf").succeeds();
    let (token, server) = (folder.add_token("a"), folder.serve(""));
    let before = folder.entries();
    folder.match_at(&server.url, "cases.yaml").fails(3, "no acceptable controls");
    assert_eq!((folder.entries(), server.spent(&token)), (before, 0));
    assert_eq!(folder.token_table("audit").last().unwrap()["EVENT"], "refused");
}

#[test]
fn an_expired_result_is_deleted_and_made_again_for_nothing() {
    let folder = Folder::with_controls();
    let (token, server) = (folder.add_token("a"), folder.serve("--keep 1s"));
    let job = server.submit(&token, folder.read("cases.yaml"));
    let spent = eventually(|| Some(server.spent(&token)).filter(|&spent| spent > 0));
    folder.tessera(&format!("token update a --budget {spent} --state state")).succeeds();
    let holds_summary = |file| folder.bytes(file).windows(9).any(|word| word == b"variants:");
    eventually(|| {
        let results = folder.path("state/results").read_dir().unwrap().count();
        (results == 0 && !holds_summary("state/state.db") && !holds_summary("state/state.db-wal"))
            .then_some(())
    });
    server.get(&job, &token).refuses(404, "expired");

    drop(server);
    let server = folder.serve("");
    folder.match_at(&server.url, "cases.yaml").succeeds();
    assert_eq!((folder.bytes("served.zip"), server.spent(&token)), (folder.bytes("controls.zip"), spent));
}

#[test]
fn nothing_starts_or_is_sent_that_would_expose_a_token_or_a_person() {
    let folder = Folder::with_controls();
    // No pool is named, so even a broken guard would open no socket.
    for address in ["0.0.0.0:0", "[::]:0"] {
        folder
            .tessera(&format!("serve --pool absent --state state --listen {address}"))
            .fails(1, "not a loopback");
    }
    assert!(!folder.path("state").exists());
    let (_, server) = (folder.add_token("a"), folder.serve(""));
    folder.match_at(&server.url, "cases.vcf").fails(1, "cases.vcf");
    folder.match_at(&server.url, "local.json").fails(1, "this is not a summary");
    folder.write("a.token", folder.bytes("local.json"));
    folder.match_at(&server.url, "cases.yaml").fails(1, "a.token: this is not a token");
    assert!(!server.get("/metrics", "").text().contains("route="));
}

#[test]
fn https_works_with_a_trusted_certificate_only() {
    let folder = Folder::with_controls();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let made = Command::new("openssl").args(request.split_whitespace()).current_dir(folder.path("")).output();
    assert!(made.unwrap().status.success());
    let swapped = "serve --pool pool --state state --tls-cert key.pem --tls-key cert.pem";
    folder.tessera(swapped).fails(1, "key.pem: cannot read a certificate");

    let (_, server) = (folder.add_token("a"), folder.serve("--tls-cert cert.pem --tls-key key.pem"));
    folder.match_at(&server.url, "cases.yaml").fails(1, "certificate");
    let trusting = Command::new(env!("CARGO_BIN_EXE_tessera"))
        .args([
            "match",
            "--summary=cases.yaml",
            "--out=served.zip",
            "--token-file=a.token",
            "--server",
            &server.url,
        ])
        .env("SSL_CERT_FILE", "cert.pem")
        .current_dir(folder.path(""))
        .output();
    assert!(trusting.as_ref().unwrap().status.success(), "{trusting:?}");
    assert_eq!(folder.bytes("served.zip"), folder.bytes("controls.zip"));
}

#[test]
fn every_route_of_the_openapi_document_answers_as_it_says() {
    let folder = Folder::with_controls();
    let server = folder.serve("");
    let document = server.get("/openapi.json", "").json(200);
    let paths = document["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 9);
    for (path, methods) in paths {
        let (reply, operation) = match methods.get("post") {
            Some(operation) => (server.post("", ""), operation),
            None => (server.get(&path.replace("{id}", "0"), ""), &methods["get"]),
        };
        assert_eq!(reply.status, if operation.get("security").is_some() { 401 } else { 200 }, "{path}");
        let kinds = operation["responses"][reply.status.to_string()]["content"].as_object().unwrap();
        assert!(kinds.keys().any(|kind| reply.head.contains(kind)), "{path}");
    }
}

#[test]
fn token_commands_refuse_what_is_unclear() {
    let folder = Folder::new();
    folder.tessera("token list --state state").fails(1, "holds no server's state");
    let first = folder.add_token("a");
    folder.tessera("token add a --state state").fails(1, "already named");
    folder.tessera("token add =sum --state state").fails(2, "starts with a letter");
    folder.tessera("token add b --expires 90 --state state").fails(2, "like 30s");
    folder.tessera("token revoke b --state state").fails(1, "no token in use is named");
    folder.tessera("token revoke a --state state").succeeds();
    assert_ne!(folder.add_token("a"), first);

    let database = rusqlite::Connection::open(folder.path("state/state.db")).unwrap();
    database.pragma_update(None, "user_version", 2).unwrap();
    folder.tessera("token list --state state").fails(1, "its format version is 2");
}
