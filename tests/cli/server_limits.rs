//! Each limit refuses with a 4xx that names it.

use std::io::Write;

use tessera::formats::stamp::Fingerprint;
use tessera::formats::summary::Summary;

use crate::server_support::{Reply, head};
use crate::support::Folder;

#[test]
fn a_bad_summary_is_refused_by_name_and_never_quoted() {
    let folder = Folder::with_controls();
    let (token, server) = (folder.add_token("a"), folder.serve(""));
    let text = folder.read("cases.yaml");
    let edited = |edit: fn(&mut Summary)| folder.edited_summary(edit);
    for (body, cause) in [
        (String::new(), "not a summary"),
        ("[".repeat(1_000_000), "nested more than 100 deep"),
        ("- 1\n".repeat(1_100_000), "more than 1000000 values"),
        (text.replace("variants:", "variants: &all"), "anchors"),
        (text[..text.rfind("- ").unwrap()].to_owned(), "truncated"),
        (edited(|summary| summary.clusters = vec![summary.clusters[0].clone(); 65]), "1 to 64 clusters"),
        (edited(|summary| summary.clusters[0].mean[0] = f64::NAN), "a number that is not"),
        (edited(|summary| summary.clusters[0].factor[0][0] = f64::INFINITY), "a number that is not"),
        (edited(|summary| summary.clusters[0].factor[9] = [0.0; 10]), "too narrow"),
        (edited(|summary| summary.variants.push("chr1:7\tA\tC".parse().unwrap())), "the basis"),
    ] {
        server.post(&token, body).refuses(422, cause);
    }
    let basis = server.get("/v1/pool", "").json(200)["basis"].as_str().unwrap().to_owned();
    server
        .post(&token, text.replace(&basis, &Fingerprint::of(["other"]).to_string()))
        .refuses(422, "another basis");

    let small_vcf = "##fileformat=VCFv4.2\n#CHROM\tPOS\tJaneDoe\n1\t5\tJaneDoe\t0/1\n".to_owned();
    let local = folder.read("local.json").replace("tessera-local", "JaneDoe");
    for body in [small_vcf, local, text.replace("version: 1", "version: JaneDoe")] {
        let reply = server.post(&token, body);
        assert!(reply.status == 422 && !reply.text().contains("JaneDoe"), "{}", reply.text());
    }
    let audit = folder.token_table("audit");
    assert!(audit.len() == 15 && audit[1..].iter().all(|line| line["DETAIL"] == "summary"));
    assert!(!folder.read("server.log").contains("JaneDoe"));
}

#[test]
fn large_and_slow_requests_are_refused() {
    let folder = Folder::with_controls();
    let (token, server) = (folder.add_token("a"), folder.serve("--client-timeout 1s"));
    let post = |headers: &str| head("POST /v1/matches", &token, headers);
    server.send(post("Content-Length: 99999999999\r\n").as_bytes()).refuses(413, "at most 8 MiB");
    server.post(&token, vec![b'#'; 9 << 20]).refuses(413, "at most 8 MiB");
    let chunks = format!("10000\r\n{}\r\n", "#".repeat(1 << 16)).repeat(130);
    server.send((post("Transfer-Encoding: chunked\r\n") + &chunks).as_bytes()).refuses(413, "at most 8 MiB");
    assert_eq!(server.send(post(&format!("Filler: {}\r\n", "x".repeat(40_000))).as_bytes()).status, 431);

    let mut stalled = server.connect();
    stalled.write_all((post("Content-Length: 100\r\n") + "format").as_bytes()).unwrap();
    server.send(b"GET /health HT").refuses(408, "headers must arrive within 1s");
    Reply::read(stalled).refuses(408, "may pause for 1s");
}

#[test]
fn rates_are_limited_for_each_sender_apart() {
    let folder = Folder::with_controls();
    let [first, second] = ["a", "b"].map(|name| folder.add_token(name));
    let server = folder.serve("--requests-per-second 3 --jobs-per-hour 1");
    for token in ["", &first] {
        let refusal =
            (0..200).map(|_| server.get("/v1/pool", token)).find(|reply| reply.status != 200).unwrap();
        refusal.refuses(429, "3 a second");
        assert!(refusal.head.contains("retry-after: "));
    }
    server.submit(&second, folder.nudged_summary(0));
    server.post(&second, folder.nudged_summary(1)).refuses(429, "1 new summaries an hour");
    // The client waits as long as it is told to, and gets through.
    folder.match_at(&server.url, "cases.yaml").succeeds();
}

#[test]
fn one_address_cannot_take_every_connection() {
    let folder = Folder::with_controls();
    let server = folder.serve("");
    let _idle: Vec<_> = (0..160).map(|_| server.connect()).collect();
    server.send(b"").refuses(429, "too many connections");
}
