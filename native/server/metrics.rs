//! Totals since the start, in Prometheus's text format. They name no token and no job.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use super::api::Status;
use super::lock;

#[derive(Default)]
pub struct Metrics(Mutex<Totals>);

#[derive(Default)]
struct Totals {
    replies: BTreeMap<(String, u16), u64>,
    jobs: BTreeMap<String, u64>,
    job_time: Duration,
}

impl Metrics {
    pub fn count_reply(&self, route: String, status: u16) {
        *lock(&self.0).replies.entry((route, status)).or_default() += 1;
    }

    pub fn count_job(&self, status: Status, time: Duration) {
        let mut totals = lock(&self.0);
        *totals.jobs.entry(format!("{status:?}").to_lowercase()).or_default() += 1;
        totals.job_time += time;
    }

    pub fn render(&self, unfinished_jobs: u32, is_healthy: bool) -> String {
        let Totals { replies, jobs, job_time } = &*lock(&self.0);
        let replies =
            replies.iter().map(|((route, code), n)| format!("{{route=\"{route}\",code=\"{code}\"}} {n}"));
        let jobs = jobs.iter().map(|(status, n)| format!("{{status=\"{status}\"}} {n}"));
        [
            family(
                "healthy",
                "gauge",
                "Whether summaries are taken and answered",
                [format!(" {}", u8::from(is_healthy))],
            ),
            family("unfinished_jobs", "gauge", "Jobs queued or running", [format!(" {unfinished_jobs}")]),
            family("jobs_total", "counter", "Jobs ended", jobs),
            family(
                "job_seconds_total",
                "counter",
                "Time spent on them",
                [format!(" {}", job_time.as_secs_f64())],
            ),
            family("replies_total", "counter", "HTTP replies", replies),
        ]
        .concat()
    }
}

fn family(name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = String>) -> String {
    let samples: String = samples.into_iter().map(|sample| format!("tessera_{name}{sample}\n")).collect();
    format!("# HELP tessera_{name} {help}\n# TYPE tessera_{name} {kind}\n{samples}")
}
