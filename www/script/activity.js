// The one progress bar and the one error box, which move to wherever the user is working.

const START_BUTTONS = ["prepare", "example", "associate"];

/**
 * Shows what `work` fails with.
 * @param {string} place The id of the element to show it in.
 * @param {string} title What could not be done.
 * @param {() => Promise<unknown>} work
 */
async function attempt(place, title, work) {
  element("error").replaceChildren();
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Stopped)) showError(place, title, error instanceof Error ? error.message : String(error));
  }
}

/**
 * @param {string} place
 * @param {string} title
 * @param {string} cause
 */
function showError(place, title, cause) {
  element(place).append(element("error"));
  element("error").replaceChildren(make("strong", {}, `${title} `), cause);
  element("error").scrollIntoView({ block: "nearest" });
}

/**
 * Shows progress while `work` runs.
 * @template T
 * @param {object} task
 * @param {string} task.place
 * @param {string} task.stage What happens once any files are read.
 * @param {() => void} [task.cancel]
 * @param {() => Promise<T>} work
 */
async function whileBusy({ place, stage, cancel }, work) {
  const [working, origin] = [element("working"), document.activeElement];
  element(place).append(working);
  showStage(stage);
  working.hidden = false;
  for (const id of START_BUTTONS) element(id).toggleAttribute("disabled", true);
  Object.assign(element("cancel"), { onclick: cancel, hidden: !cancel });
  element("cancel").focus();
  try {
    return await work();
  } finally {
    for (const id of START_BUTTONS) element(id).toggleAttribute("disabled", false);
    if (working.contains(document.activeElement) && origin instanceof HTMLElement) origin.focus();
    working.hidden = true;
  }
}

/** @param {string} stage One of unknown length. */
function showStage(stage) {
  element("progress").removeAttribute("value");
  element("stage").textContent = stage;
  element("time-left").textContent = "";
}

/**
 * Returns what to call with the size of each read.
 * @param {File[]} files
 * @param {string} nextStage
 */
function readingMeter(files, nextStage) {
  const [total, start] = [files.reduce((sum, file) => sum + file.size, 0), performance.now()];
  let done = 0;
  showStage(`Reading ${files.length === 1 ? files[0].name : `${files.length} files`}`);
  return (/** @type {number} */ bytes) => {
    done += bytes;
    if (done >= total) return showStage(nextStage);
    const seconds = (performance.now() - start) / 1000;
    const estimate = seconds > 1 ? `, about ${duration((seconds * (total - done)) / done)} left` : "";
    elementOf("progress", HTMLProgressElement).value = done / total;
    element("time-left").textContent = `${Math.floor((100 * done) / total)}%${estimate}`;
  };
}

/** @param {number} seconds */
function duration(seconds) {
  return seconds < 90 ? `${Math.max(2, Math.ceil(seconds))} seconds` : `${Math.round(seconds / 60)} minutes`;
}
