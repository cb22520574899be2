// Answers the page's requests in order. `tessera page` puts pkg/tessera.js before this file.

/** @type {wasm_bindgen.Preparation} */
let preparation;
/** @type {wasm_bindgen.Results} */
let results;
/** @type {Promise<unknown>} */
let started;

/** @param {Reply} reply */
function send(reply) {
  self.postMessage(reply);
}

/** @param {number} bytesRead */
function report(bytesRead) {
  send({ bytesRead });
}

/** @type {Methods} */
const methods = {
  read({ cases, basis, regions, missingAsReference, platform }) {
    preparation = new wasm_bindgen.Preparation(cases, basis, regions, missingAsReference, platform, report);
    return JSON.parse(preparation.first_thresholds());
  },
  review(thresholds) {
    preparation.review(JSON.stringify(thresholds));
    return JSON.parse(preparation.state());
  },
  edit(edit) {
    preparation.edit(JSON.stringify(edit));
    return JSON.parse(preparation.state());
  },
  people: (query) => JSON.parse(preparation.people(JSON.stringify(query))),
  associate({ cases, local, controls }) {
    results = new wasm_bindgen.Results(cases, local, controls, report);
    return JSON.parse(results.overview());
  },
  variants: (query) => JSON.parse(results.variants(JSON.stringify(query))),
  genes: (query) => JSON.parse(results.genes(JSON.stringify(query))),
  file: (name) => results.file(name),
};

/** @type {string | undefined} After a trap, the module can answer nothing more. */
let fault;

/* exported noteFault */
/** @param {string} message */
function noteFault(message) {
  fault = `This is a fault in tessera, not in your files. Please report it: ${message}`;
}

/** @param {unknown} error */
function describe(error) {
  if (error instanceof WebAssembly.RuntimeError) {
    fault ??= `The analysis stopped (${error.message}), most likely for lack of memory. Use the tessera command instead.`;
  }
  return fault ?? (error instanceof Error ? error.message : String(error));
}

self.onmessage = async (/** @type {MessageEvent<Call>} */ { data }) => {
  if ("module" in data) {
    const module = new Blob([data.module]).stream().pipeThrough(new DecompressionStream("gzip"));
    started = wasm_bindgen({ module_or_path: new Response(module).arrayBuffer() });
    return;
  }
  try {
    await started;
    if (fault) throw new Error(fault);
    send({ value: methods[data.method](data.argument) });
  } catch (error) {
    send({ error: describe(error) });
  }
};
