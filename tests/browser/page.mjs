// Drives the clinic's page in the system's Chromium, offline from a file:// URL or from a loopback server.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const FIND_CHROMIUM = "command -v chromium || command -v chromium-browser || command -v google-chrome";

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", FIND_CHROMIUM], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath });
}

/** `faults` collects each request beyond the page and its own blobs, and each error or CSP violation. */
export async function open(browser, place) {
  const url = place.startsWith("http:") ? place : pathToFileURL(place).href;
  const context = await browser.newContext({ viewport: { width: 1280, height: 720 } });
  const [page, faults] = [await context.newPage(), []];
  context.on("request", (request) => {
    if (request.url() !== url && !request.url().startsWith("blob:")) faults.push(`request: ${request.url()}`);
  });
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  await page.goto(url);
  await context.setOffline(true);
  return { page, faults };
}

/** Picks `files` by input id and presses `button`. Returns the alert's text, which is empty on success. */
export async function submit(page, files, button) {
  for (const [id, file] of Object.entries(files)) await page.setInputFiles(`#${id}`, file);
  await page.click(button);
  await page.waitForSelector("#working", { state: "hidden", timeout: 600_000 });
  return page.getByRole("alert", { includeHidden: true }).textContent();
}

export async function download(page, link) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.click(link)]);
  return readFileSync(await file.path(), "utf8");
}

/** Asserts that all words are equal and all numbers within 1e-6. Returns the largest difference. */
export function assertSame(found, expected) {
  const [left, right] = [found, expected].map((text) => text.split(/[\s,]+/));
  assert.equal(left.length, right.length);
  return left.reduce((largest, word, index) => {
    const difference = word === right[index] ? 0 : Math.abs(Number(word) - Number(right[index]));
    assert.ok(difference <= 1e-6, `${word} differs from ${right[index]}`);
    return Math.max(largest, difference);
  }, 0);
}

/** Asserts that axe-core finds nothing and that nothing is wider than the window. With SCREENSHOTS set to a folder, saves one. */
export async function audit(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
  await page.evaluate(readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8"));
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
  assert.deepEqual(violations.map(({ id, nodes }) => `${name}: ${id}: ${nodes[0].html}`), []);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
}
