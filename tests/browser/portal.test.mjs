import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { gzipSync } from "node:zlib";

import { launch } from "./page.mjs";

const NAME = "<b>North</b> & South";
const tessera = process.env.TESSERA ?? "target/release/tessera";
const folder = mkdtempSync(join(tmpdir(), "tessera-"));
const path = (name) => join(folder, "matching", name);
const run = (...words) => execFileSync(tessera, words, { stdio: "pipe", encoding: "utf8" }).trim();
const upload = (name, buffer) => ({ name, buffer, mimeType: "application/octet-stream" });
let browser, server, url;

before(async () => {
  run("demo", "--out", folder);
  const flags = ["--pool", path("pool"), "--state", path("state"), "--listen", "127.0.0.1:0", "--name", NAME];
  server = spawn(tessera, ["serve", ...flags], { stdio: ["ignore", "ignore", "pipe"] });
  const [line] = await once(createInterface(server.stderr), "line");
  url = line.match(/Listening on (\S+)/)[1];
  browser = await launch();
});

after(async () => {
  await browser?.close();
  if (server?.kill()) await once(server, "exit");
  rmSync(folder, { recursive: true });
});

/** `requests` collects those made after the page has loaded. */
async function open() {
  const [page, faults, requests] = [await browser.newPage(), [], []];
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  await page.goto(url);
  await page.waitForSelector("#facts dd");
  page.on("request", (request) => requests.push(request.url()));
  return { page, faults, requests };
}

/** Returns the alert's text, which is empty on success. */
async function send(page, token) {
  await page.fill("#token", token);
  await page.click("#send");
  await page.waitForSelector("#send:enabled", { timeout: 120_000 });
  return page.textContent("[role=alert]");
}

async function download(page, link) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.click(link)]);
  return readFileSync(await file.path());
}

test("it describes the pool as text, and offers the basis and the clinic's page", async () => {
  const { page, faults } = await open();
  assert.equal(await page.textContent("h1"), NAME);
  assert.match(await page.textContent("#facts"), /People[\d,]+Genome build.*Results kept for7 days/);
  assert.ok((await download(page, "#download-basis")).equals(readFileSync(path("pool/basis.tsv"))));
  run("page", "--basis", path("pool/basis.tsv"), "--out", path("own"));
  assert.ok((await download(page, "#download-page")).equals(readFileSync(path("own/index.html"))));
  assert.deepEqual(faults, []);
});

test("a summary gives the command line's controls, until the token is revoked", async () => {
  const { page, faults } = await open();
  const token = run("token", "add", "clinic", "--state", path("state"));
  await page.setInputFiles("#summary", path("cases.yaml"));
  assert.match(await send(page, ""), /Enter your token/);
  assert.equal(await send(page, ` ${token} `), "");
  assert.ok((await download(page, "#download-controls")).equals(readFileSync(path("controls.zip"))));
  assert.match(await page.textContent("#notes"), /has used [1-9]\d* of its 80 sets/);
  assert.deepEqual(faults, []);

  run("token", "revoke", "clinic", "--state", path("state"));
  assert.equal(await send(page, token), "This token has been revoked.");
  assert.equal(await page.isVisible("#download-controls"), false);
});

test("a VCF, a local record or any other file is refused when picked, and nothing is sent", async () => {
  const { page, requests } = await open();
  const token = run("token", "add", "careless", "--state", path("state"));
  const vcf = readFileSync(path("cases.vcf")).subarray(0, 100_000);
  for (const [file, message] of [
    [path("cases.vcf"), "cases.vcf is a VCF"],
    [upload("cases.vcf.gz", gzipSync(vcf)), "cases.vcf.gz is a VCF"],
    [upload("renamed.yaml", vcf), "renamed.yaml is a VCF"],
    [upload("cases.yaml", readFileSync(path("local.json"))), "cases.yaml is your local record"],
    [upload("<i>packed.yaml", gzipSync(vcf)), "<i>packed.yaml is not a summary"],
  ]) {
    await page.setInputFiles("#summary", file);
    await page.getByRole("alert").getByText(message).waitFor();
    assert.match(await send(page, token), /Choose the summary/);
  }
  assert.deepEqual(requests, []);
});
