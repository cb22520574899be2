// Step 3: the whole text of the summary, each field beside its meaning.

/** @type {Record<string, (summary: Summary) => string>} */
const MEANINGS = {
  format: () => "What kind of file this is.",
  version: () => "Which version of that kind.",
  basis: () => "A fingerprint of the pool's own public file. It says nothing about you.",
  filters: () => "The quality limits that you used, so that the controls can be held to the same.",
  clusters: () =>
    "For each cluster: a number (id), how many cases it has (size), their average position on ten axes of " +
    "ancestry (mean) and how widely they spread (US). No number describes one person, but someone who " +
    "already has a person's genotypes could draw weak evidence from them that this person is a case.",
  platform: () =>
    "You asked for this in step 1: where the cases have calls, on average, in regions that the pool named. " +
    "It shows how they were sequenced, so that the controls can be chosen alike.",
  variants: ({ sites }) =>
    `The ${grouped(sites)} of the pool's own sites that were read well enough to use. ` +
    "The list shows where the cases were sequenced, not what they carry.",
};

/** @param {Summary} [summary] Without one, the downloads are withdrawn. */
function showSummary(summary) {
  const yaml = summary?.fields.map(([, text]) => text).join("");
  offer(elementOf("download-summary", HTMLAnchorElement), "cases.yaml", yaml);
  offer(elementOf("download-local", HTMLAnchorElement), "local.json", summary?.local);
  offer(elementOf("download-review", HTMLAnchorElement), "review.html", summary?.report);
  element("prepared").hidden = !summary;
  const rows = summary?.fields.map(([key, text]) => {
    const meaning = make("p", {}, make("strong", {}, `${key}: `), MEANINGS[key]?.(summary) ?? "");
    const content = make("pre", {}, text);
    // A long field scrolls, which the keyboard must be able to do too.
    if (text.split("\n", 6).length > 5) Object.assign(content, { tabIndex: 0, role: "group", ariaLabel: key });
    return make("div", { className: "field" }, meaning, content);
  });
  element("fields").replaceChildren(...(rows ?? []));
}
