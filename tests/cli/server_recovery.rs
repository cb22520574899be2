//! Accepted jobs outlive kills, faults and a change of pool. `benches/server_faults.py` does this at length.

use std::fs;
use std::process::Command;

use crate::server_support::{Server, eventually, sets_of};
use crate::study::{MATCH, study};
use crate::support::Folder;

/// A server whose jobs stay queued, since its pool has been moved to `away`.
fn stalled(folder: &Folder, flags: &str) -> Server {
    let server = folder.serve(flags);
    fs::rename(folder.path("pool"), folder.path("away")).unwrap();
    server
}

fn unstall(folder: &Folder) {
    fs::rename(folder.path("away"), folder.path("pool")).unwrap();
}

#[test]
fn killed_again_and_again_it_ends_each_job_and_charges_it_once() {
    let folder = Folder::with_controls();
    let (token, mut jobs) = (folder.add_token("a --budget 1000"), Vec::new());
    for round in 0..5 {
        let server = folder.serve("");
        jobs.extend((0..3).map(|number| server.submit(&token, folder.nudged_summary(3 * round + number))));
    }
    let server = folder.serve("");
    let sets: usize = jobs.iter().map(|job| sets_of(&server.outcome(job, &token))).sum();
    assert_eq!(server.spent(&token), sets);
    let audit = folder.token_table("audit");
    assert_eq!(audit.iter().filter(|line| line["EVENT"] == "released").count(), 15);
    folder
        .tessera("serve --pool pool --state state --listen 127.0.0.1:0")
        .fails(1, "another server is using it");
}

#[test]
fn a_fault_holds_a_bounded_queue_until_it_passes() {
    let folder = Folder::with_controls();
    let tokens = ["a", "b", "c", "d", "e"].map(|name| folder.add_token(name));
    let (server, summary) = (stalled(&folder, "--queue 4"), folder.read("cases.yaml"));
    let mut jobs = vec![server.submit(&tokens[0], &summary)];
    server.post(&tokens[0], folder.nudged_summary(0)).refuses(429, "1 of one token");
    jobs.extend(tokens[1..4].iter().map(|token| server.submit(token, &summary)));
    server.post(&tokens[4], &summary).refuses(429, "holds 4 jobs");
    eventually(|| Some(server.get("/health", "")).filter(|reply| reply.status != 200))
        .refuses(503, "its pool");
    let last = server.get(&jobs[3], &tokens[3]).json(200);
    assert!(last["status"] == "queued" && last["ahead"] == 3 && last["problem"]["cause"] == "pool", "{last}");

    folder.tessera("token revoke a --state state").succeeds();
    unstall(&folder);
    assert_eq!(server.controls(&jobs[3], &tokens[3]), folder.bytes("controls.zip"));
    assert_eq!(server.get("/health", "").status, 200);
    assert_eq!(folder.token_table("list")[0]["SPENT"], "0");
    assert_eq!(folder.path("state/results").read_dir().unwrap().count(), 3);
}

#[cfg(unix)]
#[test]
fn a_waiting_client_rides_out_a_graceful_restart() {
    let folder = Folder::with_controls();
    let (_, mut server) = (folder.add_token("a"), stalled(&folder, ""));
    let url = server.url.clone();
    std::thread::scope(|scope| {
        let client = scope.spawn(|| folder.match_at(&url, "cases.yaml"));
        eventually(|| folder.read("server.log").contains("/v1/matches/{id}: 200").then_some(()));
        let _idle = server.connect();
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill {}", server.process.id())])
                .status()
                .unwrap()
                .success()
        );
        assert!(server.process.wait().unwrap().success());
        assert!(!folder.read("server.log").contains("Stopped before"));
        unstall(&folder);
        let _server = folder.serve(&format!("--listen {}", server.address()));
        assert!(client.join().unwrap().succeeds().stderr.contains("trying again"));
    });
    assert_eq!(folder.bytes("served.zip"), folder.bytes("controls.zip"));
}

#[test]
fn a_new_pool_keeps_results_and_fails_queued_summaries_by_name() {
    let folder = Folder::with_controls();
    let (token, server) = (folder.add_token("a"), folder.serve(""));
    let done = server.submit(&token, folder.read("cases.yaml"));
    let sets = sets_of(&server.outcome(&done, &token));
    drop(server);
    let queued = stalled(&folder, "").submit(&token, folder.nudged_summary(0));
    study().write_pool(&folder.path("larger"), 700).unwrap();
    folder.tessera("pool build --plink larger --out pool").succeeds();

    let server = folder.serve("");
    let job = server.outcome(&queued, &token);
    assert!(job["status"] == "failed" && job["problem"].to_string().contains("another basis"), "{job}");
    folder.match_at(&server.url, "cases.yaml").succeeds();
    assert_eq!((folder.bytes("served.zip"), server.spent(&token)), (folder.bytes("controls.zip"), sets));
}

#[test]
fn a_pool_that_is_rebuilt_on_the_same_basis_is_never_taken_for_the_old_one() {
    let folder = Folder::with_controls();
    let (token, server) = (folder.add_token("a"), folder.serve(""));
    folder.match_at(&server.url, "cases.yaml").succeeds();
    folder.write("biobank.pvar", folder.read("biobank.pvar").replace("\tsnp4\tA\tG", "\tsnp4\tA\tC"));
    let basis = folder.read("pool/basis.tsv");
    folder.tessera("pool build --plink biobank --out pool").succeeds();
    assert!(folder.read("pool/basis.tsv") == basis);
    let job = server.submit(&token, folder.nudged_summary(0));
    eventually(|| (server.get(&job, &token).json(200)["problem"]["cause"] == "pool").then_some(()));
    drop(server);
    let database = rusqlite::Connection::open(folder.path("state/state.db")).unwrap();
    let starts = database.query_row("SELECT starts FROM jobs WHERE status = 'queued'", [], |row| row.get(0));
    assert_eq!(starts, Ok(0));

    let server = folder.serve("");
    folder.tessera(MATCH).succeeds();
    folder.match_at(&server.url, "cases.yaml").succeeds();
    assert_eq!(folder.bytes("served.zip"), folder.bytes("controls.zip"));
    let events = folder.token_table("audit");
    assert!(events.iter().all(|row| row["EVENT"] != "repeated"));
}

#[test]
fn a_result_that_a_backup_lacks_is_made_again_for_nothing() {
    let folder = Folder::with_controls();
    let (token, server) = (folder.add_token("a"), folder.serve(""));
    let job = server.submit(&token, folder.read("cases.yaml"));
    let sets = sets_of(&server.outcome(&job, &token));
    drop(server);
    fs::remove_dir_all(folder.path("state/results")).unwrap();
    let database = folder.path("state/state.db");
    let private = fs::metadata(&database).unwrap().permissions();
    fs::set_permissions(&database, fs::metadata(folder.path("cases.vcf")).unwrap().permissions()).unwrap();

    let server = folder.serve("");
    assert_eq!(fs::metadata(&database).unwrap().permissions(), private);
    server.get(&format!("{job}/controls.zip"), &token).refuses(410, "send the summary again");
    folder.match_at(&server.url, "cases.yaml").succeeds();
    assert_eq!((folder.bytes("served.zip"), server.spent(&token)), (folder.bytes("controls.zip"), sets));
}

#[test]
fn a_job_that_keeps_killing_the_server_is_given_up() {
    let folder = Folder::with_controls();
    let token = folder.add_token("a");
    let job = stalled(&folder, "").submit(&token, folder.read("cases.yaml"));
    unstall(&folder);
    let database = rusqlite::Connection::open(folder.path("state/state.db")).unwrap();
    database.execute("UPDATE jobs SET starts = 25", []).unwrap();

    let server = folder.serve("");
    assert_eq!((&server.outcome(&job, &token)["status"], server.spent(&token)), (&"failed".into(), 0));
    folder.match_at(&server.url, "cases.yaml").succeeds();
}
