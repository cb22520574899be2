// Drives the clinic's page in the system's Chromium, offline, from a file:// URL.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const FIND_CHROMIUM = "command -v chromium || command -v chromium-browser || command -v google-chrome";

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", FIND_CHROMIUM], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath });
}

/** `faults` collects each request beyond the page and its own blobs, and each error or CSP violation. */
export async function open(browser, file) {
  const context = await browser.newContext({ offline: true });
  const [page, url, faults] = [await context.newPage(), pathToFileURL(file).href, []];
  context.on("request", (request) => {
    if (request.url() !== url && !request.url().startsWith("blob:")) faults.push(`request: ${request.url()}`);
  });
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  await page.goto(url);
  return { page, faults };
}

/** Picks `files` by input id and presses `button`. Returns the alert's text, which is empty on success. */
export async function submit(page, files, button) {
  for (const [id, file] of Object.entries(files)) await page.setInputFiles(`#${id}`, file);
  await page.click(button);
  await page.waitForSelector(`${button}:enabled`, { timeout: 120_000 });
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
