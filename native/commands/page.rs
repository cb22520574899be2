mod example;

use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzEncoder;
use sha2::{Digest, Sha256};
use tessera::formats::basis::Basis;
use tessera::formats::text::Lines;

use crate::output::{Staging, ensure_not_input, unwritable};
use crate::server::hex;
use crate::terminal::Runtime;

const TEMPLATE: &str = include_str!("../../www/index.html");
const STYLE: &str = include_str!("../../www/style.css");
/// They share one scope, and the last starts the page.
const SCRIPTS: [&str; 10] = [
    include_str!("../../www/script/dom.js"),
    include_str!("../../www/script/engine.js"),
    include_str!("../../www/script/activity.js"),
    include_str!("../../www/script/files.js"),
    include_str!("../../www/script/table.js"),
    include_str!("../../www/script/scatter.js"),
    include_str!("../../www/script/review.js"),
    include_str!("../../www/script/summary.js"),
    include_str!("../../www/script/results.js"),
    include_str!("../../www/script/main.js"),
];
const WORKER: &str = concat!(include_str!("../../pkg/tessera.js"), "\n", include_str!("../../www/worker.js"));
const MODULE: &[u8] = include_bytes!("../../pkg/tessera_bg.wasm");

/// Write the clinic's page: one HTML file that works offline
#[derive(clap::Args)]
#[command(after_help = "Example: tessera page --basis pool/basis.tsv --out site")]
pub struct Args {
    /// The folder for index.html
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Build this basis in, so that the clinic needs only its VCF
    #[arg(long, value_name = "FILE")]
    basis: Option<PathBuf>,
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        let page = self.out.join("index.html");
        ensure_not_input(&page, self.basis.as_deref())?;
        let mut basis = Vec::new();
        if let Some(path) = &self.basis {
            Basis::read(Lines::open(path)?)?.write(&mut basis)?;
        }
        let staging = Staging::for_folder(&self.out)?;
        let html = assemble(&basis, runtime)?;
        std::fs::write(staging.path().join("index.html"), &html).with_context(|| unwritable(&page))?;
        staging.publish()?;
        tracing::info!("Open {} in a browser", page.display());
        tracing::info!("The file's SHA-256 is {}", sha256(&[html.as_bytes()]));
        Ok(())
    }
}

pub(super) fn assemble(basis: &[u8], runtime: &Runtime) -> Result<String> {
    let mut example = String::new();
    for (name, bytes) in example::files(runtime).context("the page's example cannot be made")? {
        example +=
            &format!("<script type=\"text/plain\" id=\"example-{name}\">{}</script>\n", packed(&bytes)?);
    }
    // A browser hashes inline text after turning its line ends into line feeds.
    let [script, style] = [&SCRIPTS.concat(), STYLE].map(|text| text.replace("\r\n", "\n"));
    let hash = |text: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(text)));
    let policy = format!(
        "default-src 'none'; script-src {} 'wasm-unsafe-eval'; style-src {}; worker-src blob:; \
         connect-src 'none'; base-uri 'none'; form-action 'none'",
        hash(&script),
        hash(&style)
    );
    let parts = [
        ("{{policy}}", policy),
        ("{{version}}", env!("CARGO_PKG_VERSION").to_owned()),
        (
            "{{hash}}",
            sha256(&[TEMPLATE.as_bytes(), style.as_bytes(), script.as_bytes(), WORKER.as_bytes(), MODULE]),
        ),
        ("{{style}}", style),
        ("{{script}}", script),
        ("{{worker}}", BASE64_STANDARD.encode(WORKER)),
        ("{{basis}}", if basis.is_empty() { String::new() } else { packed(basis)? }),
        ("{{example}}", example),
        ("{{module}}", packed(MODULE)?),
    ];
    Ok(parts.iter().fold(TEMPLATE.to_owned(), |page, (mark, part)| page.replacen(mark, part, 1)))
}

/// In gzip, then base64.
fn packed(bytes: &[u8]) -> Result<String> {
    let mut packed = Vec::new();
    GzEncoder::new(bytes, Compression::new(4)).read_to_end(&mut packed)?;
    Ok(BASE64_STANDARD.encode(packed))
}

fn sha256(parts: &[&[u8]]) -> String {
    hex(&parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize())
}
