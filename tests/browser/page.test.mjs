import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { gzipSync } from "node:zlib";

import { assertSame, download, launch, open, submit } from "./page.mjs";

const tessera = process.env.TESSERA ?? "target/release/tessera";
const folder = mkdtempSync(join(tmpdir(), "tessera-"));
const path = (name) => join(folder, "matching", name);
const text = (name) => readFileSync(path(name), "utf8");
const upload = (name, buffer) => ({ name, buffer, mimeType: "application/octet-stream" });
let browser;

before(async () => {
  execFileSync(tessera, ["demo", "--out", folder], { stdio: "pipe" });
  browser = await launch();
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

test("both steps give the command line's results, without a request", async () => {
  const { page, faults } = await open(browser, path("page/index.html"));
  assert.equal(await submit(page, { "cases-vcf": path("cases.vcf"), basis: path("pool/basis.tsv") }, "#prepare"), "");
  assertSame(await download(page, "#download-summary"), text("cases.yaml"));
  const local = upload("local.json", Buffer.from(await download(page, "#download-local")));

  assert.equal(await submit(page, { local, controls: path("controls.zip") }, "#associate"), "");
  assertSame(await download(page, "#download-result"), text("results/result.json"));
  assertSame(await download(page, "#download-variants"), text("results/variants.tsv"));
  assert.match(await download(page, "#download-report"), /<svg/);
  assert.deepEqual(faults, []);
});

test("a built-in basis and a gzip of several members give the same summary", async () => {
  execFileSync(tessera, ["page", "--basis", path("pool/basis.tsv"), "--out", path("own")], { stdio: "pipe" });
  const { page } = await open(browser, path("own/index.html"));
  const vcf = readFileSync(path("cases.vcf"));
  const members = [vcf.subarray(0, 100_000), vcf.subarray(100_000)].map((part) => gzipSync(part, { level: 1 }));
  assert.equal(await submit(page, { "cases-vcf": upload("cases.vcf.gz", Buffer.concat(members)) }, "#prepare"), "");
  assertSame(await download(page, "#download-summary"), text("cases.yaml"));
});

test("a bad file is named as text, withdraws the summary, and the user goes on", async () => {
  const { page } = await open(browser, path("page/index.html"));
  assert.match(await submit(page, {}, "#prepare"), /Choose the cases' VCF/);
  const good = { "cases-vcf": path("cases.vcf"), basis: path("pool/basis.tsv") };
  assert.equal(await submit(page, good, "#prepare"), "");

  const cut = upload("<b>cut.vcf", readFileSync(path("cases.vcf")).subarray(0, 1_000_000));
  assert.match(await submit(page, { "cases-vcf": cut }, "#prepare"), /^<b>cut\.vcf, line \d+: the file is truncated/);
  assert.equal(await page.isVisible("#download-summary"), false);

  assert.equal(await submit(page, good, "#prepare"), "");
  assert.equal(await page.isVisible("#download-summary"), true);
});

test("the page's policy forbids connections", async () => {
  const { page } = await open(browser, path("page/index.html"));
  const violated = await page.evaluate(() => {
    const violation = new Promise((resolve) => {
      document.addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
    });
    return fetch("data:,").then(() => "nothing", () => violation);
  });
  assert.equal(violated, "connect-src");
});
