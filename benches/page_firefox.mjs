// Drives the page's whole path in Firefox from a file:// URL, and fails unless it gives the command line's results.
//
// Usage: node benches/page_firefox.mjs FOLDER [FIREFOX], where FOLDER is the matching folder of `tessera demo`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

import { firefox } from "playwright-core";

import { assertSame, download, submit } from "../tests/browser/page.mjs";

const [folder, executablePath = "/usr/bin/firefox-esr"] = process.argv.slice(2);
const path = (name) => resolve(folder, name);
// This channel speaks WebDriver BiDi to an ordinary Firefox.
const browser = await firefox.launch({ channel: "moz-firefox", executablePath });
try {
  const [page, faults] = [await browser.newPage(), []];
  page.on("pageerror", (error) => faults.push(error.message));
  const load = () => page.goto(pathToFileURL(path("page/index.html")).href);
  const compare = async (link, name) => assertSame(await download(page, link), readFileSync(path(name), "utf8"));

  await load();
  assert.equal(await submit(page, { "cases-vcf": path("cases.vcf"), basis: path("pool/basis.tsv") }, "#prepare"), "");
  const differences = [await compare("#download-summary", "cases.yaml"), await compare("#download-local", "local.json")];
  await load();
  const answer = { controls: path("controls.zip"), local: path("local.json"), "test-vcf": path("cases.vcf") };
  assert.equal(await submit(page, answer, "#associate"), "");
  differences.push(await compare("#download-result", "results/result.json"));
  differences.push(await compare("#download-variants", "results/variants.tsv"));
  await load();
  await page.click("#example");
  await page.waitForSelector("#associated");
  assert.deepEqual(faults, []);
  console.log(`Firefox ${browser.version()}: largest difference from the command line ${Math.max(...differences)}`);
} finally {
  await browser.close();
}
