// A table with search, sorting and pages. The worker does all three; this shows one page.

class Table {
  /** @type {Query} */
  #query = { search: "", column: 1, descending: false, page: 0 };
  #source;
  #titles = make("tr", {});
  #body = make("tbody", {});
  #count = make("span", { role: "status" });
  #previous = make("button", { onclick: () => this.#turn(-1) }, "Previous");
  #next = make("button", { onclick: () => this.#turn(1) }, "Next");

  /**
   * At first it is sorted by its second column.
   * @param {string} id The element to fill.
   * @param {string} searchLabel
   * @param {(query: Query) => Promise<TablePage>} source
   */
  constructor(id, searchLabel, source) {
    this.#source = source;
    const search = make("input", { type: "search", autocomplete: "off", spellcheck: false });
    search.oninput = () => this.refresh({ search: search.value });
    element(id).replaceChildren(
      make("label", {}, `${searchLabel} `, search),
      make("table", { ariaLabel: id }, make("thead", {}, this.#titles), this.#body),
      make("div", { className: "actions" }, this.#previous, this.#next, this.#count),
    );
  }

  /** @param {Partial<Query>} change */
  async refresh(change = {}) {
    const query = (this.#query = { ...this.#query, page: 0, ...change });
    const page = await this.#source(query).catch((error) => {
      if (!(error instanceof Stopped)) throw error;
    });
    if (page && query === this.#query) this.#show(page);
  }

  /** @param {number} step */
  #turn(step) {
    this.refresh({ page: Math.max(0, this.#query.page + step) });
  }

  /** @param {number} column */
  #sort(column) {
    this.refresh({ column, descending: column === this.#query.column && !this.#query.descending });
  }

  /** @param {TablePage} page */
  #show({ titles, rows, first, found }) {
    if (!this.#titles.hasChildNodes()) {
      const buttons = titles.map((title, column) => make("button", { onclick: () => this.#sort(column) }, title));
      this.#titles.append(...buttons.map((button) => make("th", { scope: "col" }, button)));
    }
    const order = this.#query.descending ? "descending" : "ascending";
    [...this.#titles.cells].forEach((cell, column) => (cell.ariaSort = column === this.#query.column ? order : null));
    this.#body.replaceChildren(...rows.map((row) => make("tr", {}, ...row.map((text) => make("td", {}, text)))));
    const last = first + rows.length;
    this.#count.textContent = found ? `${grouped(first + 1)} to ${grouped(last)} of ${grouped(found)}` : "None found";
    const focused = document.activeElement;
    [this.#previous.disabled, this.#next.disabled] = [first === 0, last >= found];
    if (focused === this.#next && this.#next.disabled) this.#previous.focus();
    if (focused === this.#previous && this.#previous.disabled) this.#next.focus();
  }
}
