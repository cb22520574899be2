// Step 4: one comparison of the cases with their controls.

const VERDICTS = {
  calibrated: "Yes. Cases and controls are well matched.",
  unverified: "Probably, but there were too few variants to check it independently.",
  inflated: "Only with caution. Chance findings will look stronger than they are.",
};

class Comparison {
  #engine = new Engine();

  /** @param {TestInputs} inputs */
  async start(inputs) {
    const task = { place: "test-messages", stage: "Testing the variants", cancel: () => this.close() };
    await whileBusy(task, async () => {
      this.#engine.onRead = readingMeter(inputs.cases, task.stage);
      const overview = await this.#engine.call("associate", inputs);
      await new Table("variants", "Find a position, such as 7:1175", (query) => this.#engine.call("variants", query)).refresh();
      await new Table("genes", "Find a gene or a class", (query) => this.#engine.call("genes", query)).refresh();
      this.#show(overview);
    });
    goTo("results-title");
  }

  close() {
    this.#engine.stop();
    element("associated").hidden = true;
  }

  /** @param {Overview} overview */
  #show({ verdict, explanation, clusters, notes, genes, power, qq, manhattan }) {
    element("verdict").className = verdict === "calibrated" ? "good" : "caution";
    element("verdict").replaceChildren(
      make("p", {}, make("strong", {}, VERDICTS[verdict])),
      make("p", {}, `${explanation} λ (lambda) is 1 for a perfect match.`),
      make("ul", { className: "notes" }, ...listItems(clusters)),
    );
    showPlot("qq", qq, "QQ plot of observed against expected p-values");
    showPlot("manhattan", manhattan, "Manhattan plot of p-values along the genome. The table lists them.");
    element("gene-verdict").className = genes.are_calibrated ? "good" : "caution";
    element("gene-verdict").textContent = genes.explanation;
    for (const id of ["gene-tests", "download-genes"]) element(id).hidden = !genes.are_tested;
    showPower(power);
    element("testing-notes").replaceChildren(...listItems(notes));
    for (const button of element("result-files").querySelectorAll("button")) {
      const download = async () => save(button.value, /** @type {BlobPart} */ (await this.#engine.call("file", button.value)));
      button.onclick = () => attempt("test-messages", "The file was not saved.", download);
    }
    element("associated").hidden = false;
  }
}

/**
 * @param {string} id
 * @param {string} source SVG from the engine, which holds no text of the user's.
 * @param {string} description
 */
function showPlot(id, source, description) {
  const plot = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
  element(id).replaceChildren(Object.assign(plot, { role: "img", ariaLabel: description }));
}

/** @param {Overview["power"]} power */
function showPower({ frequencies, odds_ratios, chances }) {
  const titles = ["Frequency in controls", ...odds_ratios.map((ratio) => `Odds ratio ${ratio}`)];
  const rows = frequencies.map((frequency, row) => {
    const cells = chances[row].map((chance) => make("td", {}, chance.toLocaleString("en", { style: "percent" })));
    const title = frequency.toLocaleString("en", { style: "percent", maximumFractionDigits: 3 });
    return make("tr", {}, make("th", { scope: "row" }, title), ...cells);
  });
  const header = make("tr", {}, ...titles.map((title) => make("th", { scope: "col" }, title)));
  element("power").replaceChildren(make("thead", {}, header), make("tbody", {}, ...rows));
}
