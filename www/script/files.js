// The places where files are chosen or dropped.

class FileField {
  #input;
  #zone;
  #hint;
  #ownHint;
  #description;
  /** @type {File[]} */
  #standIns = [];

  /**
   * @param {string} id
   * @param {string} description Completes "Choose ... first".
   * @param {() => void} onChange
   */
  constructor(id, description, onChange) {
    this.#input = input(id);
    this.#zone = /** @type {HTMLElement} */ (this.#input.parentElement);
    this.#hint = element(`${id}-hint`);
    this.#ownHint = this.#hint.textContent;
    this.#description = description;
    const changed = () => {
      this.#show();
      onChange();
    };
    this.#input.onchange = changed;
    this.#zone.ondragover = () => this.#zone.classList.add("target");
    this.#zone.ondragleave = () => this.#zone.classList.remove("target");
    this.#zone.ondrop = ({ dataTransfer }) => {
      this.#zone.classList.remove("target");
      if (!dataTransfer?.files.length) return;
      this.#input.files = dataTransfer.files;
      changed();
    };
    // Some browsers would bring back the last visit's choice.
    this.clear();
  }

  get chosen() {
    return [...(this.#input.files ?? [])];
  }

  /** The user's choice, else the stand-ins. */
  required() {
    const files = this.chosen.length > 0 ? this.chosen : this.#standIns;
    if (files.length === 0) throw new Error(`Choose ${this.#description} first.`);
    if (files.length > 1 && !this.#input.multiple) throw new Error(`Choose only one file as ${this.#description}.`);
    return files;
  }

  /**
   * @param {File[]} files To use while the user chooses none.
   * @param {string} [origin] Completes "Using ...".
   */
  standIn(files, origin) {
    this.#standIns = files;
    this.#hint.dataset.standIn = `Using ${origin}, unless you choose otherwise.`;
    this.#show();
  }

  clear() {
    this.#input.value = "";
    this.#show();
  }

  #show() {
    const standsIn = this.chosen.length === 0 && this.#standIns.length > 0;
    this.#hint.textContent = (standsIn && this.#hint.dataset.standIn) || this.#ownHint;
    this.#zone.classList.toggle("ready", standsIn || this.chosen.length > 0);
  }
}

/** @param {string} name */
async function exampleFile(name) {
  const stream = new Blob([embedded(`example-${name}`)]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new File([await new Response(stream).arrayBuffer()], `example-${name}`);
}

// Otherwise the browser leaves the page to show a file that is dropped on it.
for (const type of ["dragover", "drop"]) window.addEventListener(type, (event) => event.preventDefault());
