import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, before, test } from "node:test";
import { gzipSync } from "node:zlib";

import { assertSame, audit, download, launch, open, submit } from "./page.mjs";

const tessera = resolve(process.env.TESSERA ?? "target/release/tessera");
const folder = mkdtempSync(join(tmpdir(), "tessera-"));
const path = (name) => join(folder, "matching", name);
const text = (name) => readFileSync(path(name), "utf8");
const run = (command) => execFileSync(tessera, command.split(" "), { cwd: path(""), stdio: "pipe" });
const upload = (name, content) => ({ name, buffer: Buffer.from(content), mimeType: "application/octet-stream" });
const [site, good] = [path("page/index.html"), { "cases-vcf": path("cases.vcf"), basis: path("pool/basis.tsv") }];
const answer = { controls: path("controls.zip"), local: path("local.json"), "test-vcf": path("cases.vcf") };
const column = (page, table, number) => page.locator(`#${table} td:nth-child(${number})`).allTextContents();
const shows = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
let browser;

before(async () => {
  execFileSync(tessera, ["demo", "--out", folder], { stdio: "pipe" });
  browser = await launch();
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

/** Steps 1 to 3 in one tab, and step 4 in a fresh one. */
async function assertWholePath(place) {
  const first = await open(browser, place);
  assert.equal(await submit(first.page, good, "#prepare"), "");
  assert.equal(await first.page.getAttribute("#download-summary", "download"), "cases.yaml");
  const summary = await download(first.page, "#download-summary");
  assertSame(summary, text("cases.yaml"));
  assert.equal((await first.page.locator("#fields pre").allTextContents()).join(""), summary);
  for (const meaning of await first.page.locator("#fields p").allTextContents()) assert.match(meaning, /^\w+: \w/);
  const local = upload("local.json", await download(first.page, "#download-local"));

  const { page, faults } = await open(browser, place);
  assert.equal(await submit(page, { ...answer, local }, "#associate"), "");
  assertSame(await download(page, "#download-result"), text("results/result.json"));
  assertSame(await download(page, "#download-variants"), text("results/variants.tsv"));
  assert.match(await download(page, "#download-report"), /<svg/);
  assert.match(await download(page, "#save-manhattan"), /^<svg.* xmlns=.*<path/s);
  assert.deepEqual([...first.faults, ...faults], []);
  return [first.page, page];
}

test("from file://, the whole path gives the command line's results without a request", async () => {
  await assertWholePath(site);
  assert.ok(statSync(site).size < 5e6);
});

test("under a server's sub-path too, and nothing is stored", async (context) => {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    response.setHeader("Content-Type", "text/html").end(text("page/index.html"));
  });
  context.after(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  for (const page of await assertWholePath(`http://127.0.0.1:${server.address().port}/tools/clinic/`)) {
    const stored = await page.evaluate(async () => [
      ...[localStorage, sessionStorage, document.cookie].map((store) => store.length),
      (await indexedDB.databases()).length,
      (await caches.keys()).length,
    ]);
    assert.deepEqual(stored, [0, 0, 0, 0, 0]);
  }
  assert.deepEqual(requests, ["/tools/clinic/", "/tools/clinic/"]);
});

test("a built-in basis and files by chromosome, dropped, give the same summary", async () => {
  run("page --basis pool/basis.tsv --out own");
  const { page } = await open(browser, path("own/index.html"));
  const lines = text("cases.vcf").split(/(?<=\n)/);
  const parts = [true, false].map((wanted) => lines.filter((line) => line[0] === "#" || (line[0] === "1") === wanted));
  await page.evaluate(
    (parts) => {
      const dataTransfer = new DataTransfer();
      for (const part of parts) dataTransfer.items.add(new File([Uint8Array.fromBase64(part)], "part.vcf.gz"));
      document.getElementById("cases-vcf-hint").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    },
    parts.map((part) => gzipSync(part.join(""), { level: 1 }).toString("base64")),
  );
  assert.equal(await submit(page, {}, "#prepare"), "");
  assertSame(await download(page, "#download-summary"), text("cases.yaml"));
  assert.equal(await submit(page, { controls: answer.controls }, "#associate"), "");
});

test("limits and edits give the command line's summary, without the file being read again", async () => {
  const { page, faults } = await open(browser, site);
  writeFileSync(path("copy.vcf"), text("cases.vcf"));
  await submit(page, { ...good, "cases-vcf": path("copy.vcf") }, "#prepare");
  rmSync(path("copy.vcf"));
  await page.click("#limits summary");
  await page.fill("#min-dp", "200");
  assert.match(await submit(page, {}, "#apply"), /not applied.*only 0 sites are usable/);
  assert.equal(await page.inputValue("#min-dp"), "10");
  await audit(page, "error-limits");
  await page.fill("#min-dp", "11");
  const focusWhileApplying = await page.locator("#apply").evaluate((button) => {
    button.focus();
    button.click();
    return document.activeElement.id;
  });
  assert.equal(focusWhileApplying, "apply", "a second Enter must not cancel the review");
  await page.waitForSelector("#working", { state: "hidden" });
  assert.equal(await submit(page, {}, "#apply"), "");

  for (const id of ["split-1", "split-2", "split-1"]) await page.click(`#${id}`).then(() => page.waitForSelector("#prepared"));
  await page.selectOption("#partner-1", "3");
  await page.click("#merge-1");
  await shows(page, "#headline", "3 clusters");
  await page.fill("#name-1", "<i>=North");
  await page.uncheck("#include-2");
  await shows(page, "#headline", "2 clusters");
  run(
    "cases prepare --vcf cases.vcf --basis pool/basis.tsv --out edited.yaml --local edited.json --min-dp 11 " +
      "--split 1 --split 2 --split 1 --merge 1 3 --name 1=<i>=North --exclude 2",
  );
  assertSame(await download(page, "#download-summary"), text("edited.yaml"));
  assertSame(await download(page, "#download-local"), text("edited.json"));
  await page.fill("#people input", "north");
  await shows(page, "#people td", "Used, in <i>=North");
  assert.doesNotMatch(await download(page, "#save-scatter"), /case\d|<i>/);
  await audit(page, "edited");

  for (const id of [1, 4]) await page.uncheck(`#include-${id}`);
  await shows(page, "#error", "every cluster is excluded");
  assert.equal(await page.getAttribute("#download-summary", "href"), null);
  await audit(page, "error-excluded");
  assert.deepEqual(faults, []);
});

test("the table of variants is sorted, searched and paged", async () => {
  const { page } = await open(browser, site);
  assert.equal(await submit(page, answer, "#associate"), "");
  const rows = text("results/variants.tsv").trim().split("\n").map((line) => line.split("\t"));
  const sorted = (title, sign) => {
    const index = rows[0].indexOf(title);
    return rows.slice(1).sort((a, b) => sign * (a[index] - b[index])).map((row) => row.slice(0, 2).join(":"));
  };
  const startsWith = (place) => shows(page, "#variants tr:first-child td", new RegExp(`^(chr)?${place}\\D`));
  await startsWith(sorted("P", 1)[0]);
  await page.click("#variants >> text=Next");
  await startsWith(sorted("P", 1)[10]);
  await page.dblclick("#variants >> text=Frequency in controls");
  await startsWith(sorted("AF_CONTROLS", -1)[0]);
  await page.fill("#variants input", ` CHR${sorted("P", 1)[500]}`);
  await startsWith(sorted("P", 1)[500]);
  await page.fill("#variants input", "nothing");
  await shows(page, "#variants", "None found");
});

/** A gene of ten variants every kilobase: six common, and four rare and truncating. Cases often have those of the first. */
function exomes(name, people) {
  let state = people;
  const random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  const lines = [
    "##fileformat=VCFv4.3",
    '##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|Consequence|SYMBOL|gnomADe_AF">',
    `#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT${Array.from(Array(people), (_, n) => `\t${name}${n}`).join("")}`,
  ];
  for (let site = 0; site < 1_500; site++) {
    const [gene, isRare] = [Math.floor(site / 10), site % 10 > 5];
    const frequency = isRare ? (gene === 0 && name === "case" ? 0.04 : 0.002) : 0.3;
    const call = () => `\t${["0/0", "0/1", "1/1"][(random() < frequency) + (random() < frequency)]}:30:90`;
    const info = `CSQ=G|${isRare ? "stop_gained" : "synonymous_variant"}|${gene ? `G${gene}` : "@<b>G"}|${isRare ? 5e-4 : 0.3}`;
    lines.push(`1\t${1000 * gene + 1 + 10 * (site % 10)}\t.\tA\tG\t.\tPASS\t${info}\tGT:DP:GQ${Array.from(Array(people), call).join("")}`);
  }
  return `${lines.join("\n")}\n`;
}

test("with regions and annotations, genes are tested as on the command line, and their names stay text", async () => {
  writeFileSync(path("x-pool.vcf"), exomes("control", 500));
  writeFileSync(path("x.vcf"), exomes("case", 120));
  writeFileSync(path("x.bed"), Array.from(Array(150), (_, gene) => `1\t${1000 * gene}\t${1000 * gene + 100}\n`).join(""));
  run("pool build --vcf x-pool.vcf --regions x.bed --out x-pool");
  run("cases prepare --vcf x.vcf --regions x.bed --basis x-pool/basis.tsv --out x.yaml --local x.json");
  run("match --pool x-pool --summary x.yaml --out x.zip");
  run("cases associate --vcf x.vcf --local x.json --controls x.zip --out x");

  const { page, faults } = await open(browser, site);
  const files = { "cases-vcf": path("x.vcf"), basis: path("x-pool/basis.tsv"), regions: path("x.bed") };
  assert.equal(await submit(page, files, "#prepare"), "");
  assert.equal(await submit(page, { controls: path("x.zip") }, "#associate"), "");
  assert.equal((await column(page, "genes", 1))[0], "@<b>G");
  const genes = await download(page, "#download-genes");
  assertSame(genes, text("x/genes.tsv"));
  assert.match(genes, /^'@<b>G\t/m);
  const { chances } = JSON.parse(text("x/result.json")).power;
  assert.deepEqual(await column(page, "power", 4), chances.map((row) => `${Math.round(100 * row[2])}%`));
  await page.fill("#genes input", "g149");
  await shows(page, "#genes tr:first-child td", "G149");
  await audit(page, "4-genes");
  assert.deepEqual(faults, []);
});

test("the example runs to its results by keyboard alone, and every step passes axe-core", async () => {
  const { page, faults } = await open(browser, site);
  const press = async (id, key = "Enter") => {
    for (let tabs = 0; (await page.evaluate(() => document.activeElement.id)) !== id; tabs++) {
      assert.ok(tabs < 80, `Tab never reaches #${id}`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press(key);
  };
  const saved = async (id) => (await Promise.all([page.waitForEvent("download"), press(id)]))[0].suggestedFilename();
  assert.match(await page.textContent("footer"), /tessera \d+\.\d+.* [0-9a-f]{64}$/);
  await audit(page, "1-choose");
  await Promise.all([page.waitForEvent("filechooser"), press("cases-vcf", "Space")]);
  await press("example");
  await page.waitForSelector("#associated");
  assert.equal(await page.textContent("#headline"), "180 of 182 cases are included, in 2 clusters.");
  assert.match((await column(page, "people", 2))[1], /^Left out: ancestry far/);
  await audit(page, "2-review");
  await page.hover("#scatter path:last-child");
  assert.match(await page.textContent("#pointed"), /^case18\d: ancestry far/);

  await press("include-2", "Space");
  await shows(page, "#headline", "130 of 182");
  assert.equal(await page.evaluate(() => document.activeElement.id), "include-2");
  assert.equal(await saved("download-summary"), "example-cases.yaml");
  await page.evaluate(() => document.getElementById("share").scrollIntoView());
  await audit(page, "3-share");
  await press("associate");
  await page.waitForSelector("#associated");
  assert.match(await page.textContent("#verdict"), /^Yes.*180 cases/);
  await audit(page, "4-results");
  assert.equal(await saved("download-report"), "example-report.html");
  await audit(page, "4-tables");
  assert.deepEqual(faults, []);
});

test("a second study, or one's own files after the example, inherits nothing", async () => {
  const { page } = await open(browser, site);
  assert.equal(await submit(page, answer, "#associate"), "");
  await page.setInputFiles("#cases-vcf", good["cases-vcf"]);
  assert.ok(await page.isHidden("#associated"));
  assert.match(await submit(page, {}, "#associate"), /Choose the holder's answer/);

  await page.click("#example");
  await page.waitForSelector("#associated");
  await page.setInputFiles("#controls", answer.controls);
  assert.ok((await page.isHidden("#example-notice")) && (await page.isHidden("#reviewed")));
  assert.match(await submit(page, {}, "#associate"), /Choose your local record/);
});

test("a bad file is named as text with its cause, and the user goes on", async () => {
  const { page } = await open(browser, site);
  assert.match(await submit(page, {}, "#prepare"), /Choose the cases' VCF/);
  assert.equal(await submit(page, good, "#prepare"), "");
  const vcf = text("cases.vcf");
  for (const [name, content, cause] of [
    ["<b>cut.vcf", vcf.slice(0, 1_000_000), /<b>cut\.vcf, line \d+: the file is truncated/],
    ["old.vcf", vcf.replace("248956422", "249250621"), /old\.vcf: its genome build is GRCh37/],
    ["letter.pdf", "%PDF-1.7 and so on", /letter\.pdf: this is not a VCF/],
  ]) {
    assert.match(await submit(page, { "cases-vcf": upload(name, content) }, "#prepare"), cause);
    assert.equal(await page.isVisible("#download-summary"), false);
    await audit(page, `error-${name.replace(/\W/g, "")}`);
  }
  assert.equal(await submit(page, good, "#prepare"), "");
  assert.equal(await page.isVisible("#download-summary"), true);

  assert.match(await submit(page, { controls: path("cases.yaml") }, "#associate"), /cases\.yaml: /);
  await audit(page, "error-controls");
  assert.equal(await submit(page, { controls: answer.controls }, "#associate"), "");
  await page.setInputFiles("#local", answer.local);
  assert.equal(await page.isVisible("#associated"), false);
});

test("a long read shows the time left and can be cancelled", async () => {
  const { page, faults } = await open(browser, site);
  const header = text("cases.vcf").match(/^(#.*\n)+/)[0];
  // Members of 60 MB of text each, which take far longer to read than to make.
  const filler = gzipSync(`22\t1\t.\tA\tC\t.\t.\t.\tGT${"\t0/0".repeat(300)}\n`.repeat(50_000));
  writeFileSync(path("long.vcf.gz"), Buffer.concat([gzipSync(header), ...Array(200).fill(filler)]));
  await page.setInputFiles("#cases-vcf", path("long.vcf.gz"));
  await page.setInputFiles("#basis", good.basis);
  await page.click("#prepare");
  await shows(page, "#time-left", /^\d+%, about \d+ \w+ left$/);
  await audit(page, "reading");
  await page.keyboard.press("Enter");
  await page.waitForSelector("#prepare:enabled:focus");
  assert.equal(await page.isVisible("#reviewed"), false);
  assert.equal(await submit(page, good, "#prepare"), "");
  assert.deepEqual(faults, []);
});

test("the page's policy forbids connections", async () => {
  const { page } = await open(browser, site);
  const violated = await page.evaluate(() => {
    const violation = new Promise((resolve) => {
      document.addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
    });
    return fetch("data:,").then(() => "nothing", () => violation);
  });
  assert.equal(violated, "connect-src");
});
