// Usage: node compare.mjs index.html cases.vcf basis.tsv cases.yaml
// Fails unless the page turns the VCF into that summary without a request. For checks on real data.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { assertSame, download, launch, open, submit } from "./page.mjs";

const [site, vcf, basis, summary] = process.argv.slice(2);
const browser = await launch();
try {
  const { page, faults } = await open(browser, site);
  const start = performance.now();
  assert.equal(await submit(page, { "cases-vcf": vcf, basis }, "#prepare"), "");
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  const difference = assertSame(await download(page, "#download-summary"), readFileSync(summary, "utf8"));
  assert.deepEqual(faults, []);
  console.log(`largest difference from the command line ${difference}, no request, ${seconds} s`);
} finally {
  await browser.close();
}
