// Sends a summary and offers the controls. Addresses are relative, so a proxy may serve this under any path.

/** @typedef {{ cause: string, message: string }} Problem */
/** @typedef {{ clusters: { id: number, sets: number[] }[], variants: number }} Release */
/** @typedef {{ id: string, status: string, ahead?: number, problem?: Problem, release?: Release }} Job */

const MAX_SUMMARY_BYTES = 8 << 20;
const PATIENCE_MS = 300_000;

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

const token = element("token", HTMLInputElement);
const summary = element("summary", HTMLInputElement);
const send = element("send", HTMLButtonElement);
const link = element("download-controls", HTMLAnchorElement);
const [alert, status, result] = ["error", "status", "result"].map((id) => element(id, HTMLElement));

/** @type {(tag: string, text: string) => HTMLElement} */
const textElement = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });
/** @type {(milliseconds: number) => Promise<void>} */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
/** @type {(text: string) => string} */
const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

/** @param {number} seconds */
function duration(seconds) {
  const units = Object.entries({ day: 86_400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => seconds >= length) ?? ["second", 1];
  return (seconds / length).toLocaleString("en", { style: "unit", unit, unitDisplay: "long", maximumFractionDigits: 1 });
}

/** @param {unknown} error */
function showError(error) {
  status.textContent = "";
  alert.textContent = error instanceof Error ? error.message : String(error);
}

/**
 * Returns the chosen file's text only if it looks like a summary: whatever else it is, it may name people.
 * @returns {Promise<string>}
 */
async function readSummary() {
  const file = summary.files?.[0];
  if (!file) throw new Error("Choose the summary, cases.yaml.");
  const text = await file.slice(0, MAX_SUMMARY_BYTES).text();
  let fault;
  if (/^(##fileformat=|#CHROM\s)/m.test(text) || /\.(g?vcf|bcf)(\.b?gz)?$/i.test(file.name)) {
    fault = "is a VCF, which holds your cases' genotypes";
  } else if (/"format":\s*"tessera-local"/.test(text)) {
    fault = "is your local record, which names your cases";
  } else if (!/^format: ["']?tessera-summary/m.test(text) && !(/^hierarchy:/m.test(text) && /^population:/m.test(text))) {
    fault = "is not a summary";
  } else if (file.size > MAX_SUMMARY_BYTES) {
    fault = `is over ${MAX_SUMMARY_BYTES >> 20} MiB, the limit for a summary`;
  } else {
    return text;
  }
  summary.value = "";
  throw new Error(`${file.name} ${fault}. Nothing was sent. Choose the cases.yaml from step 1.`);
}

/**
 * Returns the reply's body. Every request can be repeated safely, so each is retried through an outage.
 * @param {string} route
 * @param {RequestInit} [request]
 * @returns {Promise<Blob>}
 */
async function call(route, request) {
  const deadline = Date.now() + PATIENCE_MS;
  for (let pause = 500; ; pause = Math.min(2 * pause, 10_000)) {
    let [message, wait, isPassing] = ["The server cannot be reached.", pause, true];
    try {
      const reply = await fetch(`v1/${route}`, { ...request, redirect: "error" });
      if (reply.ok) return await reply.blob();
      isPassing = reply.status === 408 || reply.status === 429 || reply.status >= 500;
      wait = Math.max(pause, 1000 * Number(reply.headers.get("Retry-After")) || 0);
      message = `The server's reply was ${reply.status}.`;
      message = sentence((await reply.json()).message);
    } catch {
      // The message already says all that is known.
    }
    if (!isPassing || Date.now() + wait > deadline) throw new Error(message);
    status.textContent = `${message} Trying again.`;
    await sleep(wait);
  }
}

/** @type {(route: string, request?: RequestInit) => Promise<any>} */
const callForJson = async (route, request) => JSON.parse(await (await call(route, request)).text());

async function getControls() {
  const body = await readSummary();
  if (!/^tessera_\w+$/.test(token.value.trim())) throw new Error("Enter your token, which starts with tessera_.");
  const headers = { Authorization: `Bearer ${token.value.trim()}` };
  status.textContent = "Sending the summary.";
  /** @type {Job} */
  let job = await callForJson("matches", { method: "POST", headers: { ...headers, "Content-Type": "application/yaml" }, body });
  const route = `matches/${job.id}`;
  for (let pause = 100; job.status === "queued" || job.status === "running"; pause = Math.min(1.3 * pause, 3000)) {
    const progress = job.status === "running" ? "Selecting controls." : `Queued, with ${job.ahead} before it.`;
    status.textContent = job.problem ? sentence(job.problem.message) : progress;
    await sleep(pause);
    job = await callForJson(route, { headers });
  }
  if (!job.release) throw new Error(sentence(job.problem?.message ?? "the job failed"));

  status.textContent = "Fetching the controls.";
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(await call(`${route}/controls.zip`, { headers }));
  const { spent, budget } = await callForJson("account", { headers });
  const notes = job.release.clusters.map(({ id, sets }) =>
    sets.length ? `Cluster ${id}: nested sets of ${sets.join(", ")} controls.` : `Cluster ${id}: too few controls are near it.`,
  );
  notes.push(`Your token has used ${spent} of its ${budget} sets.`);
  element("notes", HTMLElement).replaceChildren(...notes.map((note) => textElement("li", note)));
  status.textContent = `Done: counts at ${job.release.variants.toLocaleString("en")} variants.`;
  result.hidden = false;
}

async function describePool() {
  const pool = await callForJson("pool");
  document.title = element("name", HTMLElement).textContent = pool.name;
  element("about", HTMLElement).textContent = pool.about;
  const facts = {
    People: pool.people.toLocaleString("en"),
    "Genome build": pool.build ?? "not stated",
    "Matching sites": pool.sites.toLocaleString("en"),
    Released: `counts in groups of ${pool.cell_size} or more, for variants with ${pool.min_count} or more carriers`,
    "Results kept for": duration(pool.results_kept_seconds),
    Basis: pool.basis,
  };
  const entries = Object.entries(facts).flatMap(([term, value]) => [textElement("dt", term), textElement("dd", value)]);
  element("facts", HTMLElement).replaceChildren(...entries);
}

function clearOutcome() {
  alert.textContent = status.textContent = "";
  result.hidden = true;
}

summary.addEventListener("change", () => {
  clearOutcome();
  if (summary.files?.length) readSummary().catch(showError);
});

element("request", HTMLFormElement).addEventListener("submit", async (event) => {
  event.preventDefault();
  clearOutcome();
  send.disabled = summary.disabled = true;
  await getControls().catch(showError);
  send.disabled = summary.disabled = false;
});

describePool().catch(showError);
