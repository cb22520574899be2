// Carries files to the worker and its results to download links. All else happens in WASM.
"use strict";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The page lacks #${id}.`);
  return found;
}

/**
 * The bytes that `tessera page` put in an element.
 * @param {string} id
 */
function embedded(id) {
  const text = atob(element(id, HTMLScriptElement).text);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

/**
 * @param {string} id
 * @param {string} description
 * @param {File} [fallback]
 */
function chosenFile(id, description, fallback) {
  const file = element(id, HTMLInputElement).files?.[0] ?? fallback;
  if (!file) throw new Error(`Choose ${description} first.`);
  return file;
}

const errorBox = element("error", HTMLElement);
const progressBar = element("progress", HTMLProgressElement);
// From a file:// URL, only a classic worker made from a blob can start.
const workerUrl = URL.createObjectURL(new Blob([embedded("worker-source")], { type: "text/javascript" }));
const basisBytes = embedded("built-in-basis");
const builtInBasis = basisBytes.length > 0 ? new File([basisBytes], "the built-in basis") : undefined;

/**
 * Each job gets a fresh worker, so no genotypes stay in memory after it.
 * @param {Job} job
 * @returns {Promise<Outcome>}
 */
async function runInWorker(job) {
  const worker = new Worker(workerUrl);
  try {
    return await new Promise((resolve, reject) => {
      worker.onerror = () => reject(new Error("This browser could not start the analysis. Try a newer one."));
      worker.onmessage = (/** @type {MessageEvent<Reply>} */ { data }) => {
        if ("progress" in data) progressBar.value = data.progress;
        else if ("outcome" in data) resolve(data.outcome);
        else reject(new Error(data.error));
      };
      worker.postMessage({ module: embedded("wasm-module"), job });
    });
  } finally {
    worker.terminate();
  }
}

/** @param {boolean} isBusy */
function setBusy(isBusy) {
  for (const control of document.querySelectorAll("button, input")) control.toggleAttribute("disabled", isBusy);
  progressBar.hidden = !isBusy;
  progressBar.value = 0;
}

/** @param {HTMLElement} panel */
function withdraw(panel) {
  panel.hidden = true;
  for (const link of panel.querySelectorAll("a")) {
    URL.revokeObjectURL(link.href);
    link.removeAttribute("href");
  }
}

/**
 * @param {object} step
 * @param {string} step.button
 * @param {string} step.panel Shows the results, until one of `inputs` changes.
 * @param {string[]} step.inputs
 * @param {() => Job} step.job
 * @param {(notes: string[]) => void} step.show
 */
function connect(step) {
  const panel = element(step.panel, HTMLElement);
  for (const id of step.inputs) element(id, HTMLInputElement).addEventListener("change", () => withdraw(panel));
  element(step.button, HTMLButtonElement).addEventListener("click", async () => {
    withdraw(panel);
    errorBox.textContent = "";
    setBusy(true);
    try {
      const { downloads, notes } = await runInWorker(step.job());
      for (const [id, text] of Object.entries(downloads)) {
        element(id, HTMLAnchorElement).href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
      }
      step.show(notes);
      panel.hidden = false;
    } catch (error) {
      errorBox.textContent = error instanceof Error ? error.message : String(error);
    } finally {
      setBusy(false);
    }
  });
}

if (builtInBasis) element("basis-hint", HTMLElement).textContent = "built in; choose a file only to use another";

connect({
  button: "prepare",
  panel: "prepared",
  inputs: ["cases-vcf", "basis", "missing-as-reference"],
  job: () => ({
    kind: "prepare",
    vcf: chosenFile("cases-vcf", "the cases' VCF"),
    basis: chosenFile("basis", "the pool's basis", builtInBasis),
    missingAsReference: element("missing-as-reference", HTMLInputElement).checked,
  }),
  show: (notes) => {
    const items = notes.map((note) => Object.assign(document.createElement("li"), { textContent: note }));
    element("notes", HTMLElement).replaceChildren(...items);
  },
});

connect({
  button: "associate",
  panel: "associated",
  inputs: ["cases-vcf", "local", "controls"],
  job: () => ({
    kind: "associate",
    vcf: chosenFile("cases-vcf", "the cases' VCF"),
    local: chosenFile("local", "your local record"),
    controls: chosenFile("controls", "the controls file"),
  }),
  show: (notes) => {
    element("verdict", HTMLElement).textContent = notes.join(" ");
  },
});
