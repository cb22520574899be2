// Times the page in Chromium beside plink2 and the command line, and prints the table of docs/performance.md.
//
// Usage: node benches/page_speed.mjs PREFIX [large]
// The workload is PREFIX.pool.{bed,bim,fam}, PREFIX.sites.txt and PREFIX.cases.vcf.gz. With `large`, it measures
// instead the memory for a bgzipped VCF over 4 GiB, which it writes to the temporary folder. Needs Linux.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

import { assertSame, download, launch, open } from "../tests/browser/page.mjs";

const RUNS = 5;
const [prefix, mode] = [resolve(process.argv[2]), process.argv[3]];
const [tessera, vcf] = [resolve(process.env.TESSERA ?? "target/release/tessera"), `${prefix}.cases.vcf.gz`];
const folder = mkdtempSync(join(tmpdir(), "tessera-"));
const path = (name) => join(folder, name);
const run = (...words) => execFileSync(words[0], words.slice(1), { cwd: folder, stdio: "pipe", maxBuffer: 2 ** 30 });
const prepare = () =>
  run(tessera, "--threads=1", "cases", "prepare", "--vcf", vcf, "--basis=basis.tsv", "--out=c.yaml", "--local=l.json");

async function seconds(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/** The peak resident memory of the tab's process, which holds the workers, in MB. */
async function peakMemory(browser) {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const peak = ({ id }) => readFileSync(`/proc/${id}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1] * 1.024e-3;
  return Math.max(...processInfo.filter(({ type }) => type === "renderer").map(peak));
}

/** Runs in the page, since Playwright's own waits poll only twice a second. */
function secondsToPrepare() {
  const [button, start] = [document.getElementById("prepare"), performance.now()];
  return new Promise((resolve) => {
    const look = () => button.disabled || resolve((performance.now() - start) / 1000);
    new MutationObserver(look).observe(button, { attributes: true });
    button.click();
  });
}

async function inPage(file) {
  const browser = await launch();
  try {
    const { page, faults } = await open(browser, path("index.html"));
    const ready = await page.evaluate(() => performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd / 1000);
    await page.setInputFiles("#cases-vcf", file);
    const prepared = await page.evaluate(secondsToPrepare);
    assert.equal(await page.textContent("#error"), "");
    assertSame(await download(page, "#download-summary"), readFileSync(path("c.yaml"), "utf8"));
    assert.deepEqual(faults, []);
    return { ready, prepared, megabytes: await peakMemory(browser) };
  } finally {
    await browser.close();
  }
}

/** The workload's records come last, beyond 4 GiB of copies of some of them on a chromosome that matching ignores. */
function writeLarge(file) {
  const packed = (filter) => run("sh", "-c", `bgzip -dc "$0" | ${filter} | bgzip -l 1`, vcf);
  appendFileSync(file, packed("sed -n '/^#/!q; p'"));
  const filler = packed("grep -v '^#' | head -n 5000 | sed 's/^[^\t]*/X/'");
  while (statSync(file).size <= 2 ** 32) appendFileSync(file, filler);
  appendFileSync(file, packed("grep -v '^#'"));
}

try {
  run(tessera, "pool", "build", "--plink", `${prefix}.pool`, "--sites", `${prefix}.sites.txt`, "--out=.");
  run(tessera, "page", "--basis=basis.tsv", "--out=.");
  if (mode === "large") {
    const file = path("large.vcf.gz");
    prepare();
    writeLarge(file);
    const { prepared, megabytes } = await inPage(file);
    console.log(`${(statSync(file).size / 2 ** 30).toFixed(2)} GiB: ${prepared.toFixed(0)} s, ${megabytes.toFixed(0)} MB`);
  } else {
    const runs = [];
    for (let count = 0; count < RUNS; count++) {
      const plink2 = await seconds(() => run("plink2", "--threads", "2", "--vcf", vcf));
      runs.push({ plink2, native: await seconds(prepare), ...(await inPage(vcf)) });
    }
    const median = (name) => runs.map((figures) => figures[name]).sort((a, b) => a - b)[RUNS >> 1];
    console.log(`| Measure | Median of ${RUNS} |\n|---|---|
| The page prepares the workload | ${median("prepared").toFixed(2)} s, ${median("megabytes").toFixed(0)} MB |
| \`plink2 --vcf\` imports it, on two threads | ${median("plink2").toFixed(2)} s |
| \`tessera cases prepare\`, on one thread | ${median("native").toFixed(2)} s |
| The page is ready | ${median("ready").toFixed(2)} s |
| Its size, with the basis | ${(statSync(path("index.html")).size / 1e6).toFixed(2)} MB |`);
  }
} finally {
  rmSync(folder, { recursive: true });
}
