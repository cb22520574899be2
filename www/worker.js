// Runs one job. `tessera page` puts pkg/tessera.js before this file.

/** @param {Reply} reply */
function send(reply) {
  self.postMessage(reply);
}

/**
 * @param {Job} job
 * @returns {Outcome}
 */
function run(job) {
  const progress = (/** @type {number} */ share) => send({ progress: share });
  if (job.kind === "prepare") {
    const { summary, local, notes } = wasm_bindgen.prepare(job.vcf, job.basis, job.missingAsReference, progress);
    return { downloads: { "download-summary": summary, "download-local": local }, notes };
  }
  const { report, variants, result, verdict } = wasm_bindgen.associate(job.vcf, job.local, job.controls, progress);
  return {
    downloads: { "download-report": report, "download-variants": variants, "download-result": result },
    notes: [verdict],
  };
}

self.onmessage = async (/** @type {MessageEvent<{module: BufferSource, job: Job}>} */ { data }) => {
  try {
    await wasm_bindgen({ module_or_path: data.module });
    send({ outcome: run(data.job) });
  } catch (error) {
    send({ error: error instanceof Error ? error.message : String(error) });
  }
};
