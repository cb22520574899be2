// Drives the page's whole path in Firefox from a file:// URL, and fails unless it gives the command line's results.
//
// Usage: node benches/page_firefox.mjs FOLDER [FIREFOX], where FOLDER is the matching folder of `tessera demo`.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";

// Playwright needs a Firefox of its own making.
import puppeteer from "puppeteer-core";

import { assertSame } from "../tests/browser/page.mjs";

const [folder, executablePath = "/usr/bin/firefox-esr"] = process.argv.slice(2);
const [path, downloads] = [(name) => resolve(folder, name), mkdtempSync(join(tmpdir(), "tessera-"))];
const extraPrefsFirefox = { "browser.download.folderList": 2, "browser.download.dir": downloads };
const browser = await puppeteer.launch({ browser: "firefox", executablePath, extraPrefsFirefox });
const [page, faults] = [await browser.newPage(), []];
page.on("pageerror", (error) => faults.push(error.message));

/** In a fresh page, picks `files` by input id, presses `button` and waits for `outcome` to show. */
async function submit(files, button, outcome) {
  await page.goto(pathToFileURL(path("page/index.html")).href);
  for (const [id, name] of Object.entries(files)) await (await page.$(`#${id}`)).uploadFile(path(name));
  await page.click(button);
  await page.waitForSelector(outcome, { visible: true });
}

async function compare(link, name) {
  const saved = join(downloads, basename(name));
  await page.click(link);
  for (let waits = 0; !existsSync(saved) || statSync(saved).size === 0; waits++) {
    assert.ok(waits < 100, `${name} was not saved`);
    await setTimeout(100);
  }
  return assertSame(readFileSync(saved, "utf8"), readFileSync(path(name), "utf8"));
}

try {
  await submit({ "cases-vcf": "cases.vcf", basis: "pool/basis.tsv" }, "#prepare", "#prepared");
  const differences = [await compare("#download-summary", "cases.yaml"), await compare("#download-local", "local.json")];
  await submit({ controls: "controls.zip", local: "local.json", "test-vcf": "cases.vcf" }, "#associate", "#associated");
  differences.push(await compare("#download-result", "results/result.json"));
  differences.push(await compare("#download-variants", "results/variants.tsv"));
  await submit({}, "#example", "#associated");
  assert.deepEqual(faults, []);
  console.log(`${await browser.version()}: largest difference from the command line ${Math.max(...differences)}`);
} finally {
  await browser.close();
  rmSync(downloads, { recursive: true });
}
