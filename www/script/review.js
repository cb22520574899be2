// Step 2: one reading of the cases, and the user's changes to it.

class Review {
  #engine = new Engine();
  #people = new Table("people", "Find a person or a reason", (query) => this.#engine.call("people", query));
  /** @type {ReviewState | undefined} */
  #state;
  #openChanges = 0;
  #layout = "";
  #onSummary;

  /** @param {(summary?: Summary) => void} onSummary Gets none while the last one is out of date. */
  constructor(onSummary) {
    this.#onSummary = onSummary;
    for (const id of ["axis-x", "axis-y", "show-dropped"]) element(id).onchange = () => this.#showPlot();
    element("thresholds").onsubmit = (event) => {
      event.preventDefault();
      if (element("working").hidden) this.#apply(enteredThresholds());
    };
  }

  /**
   * @param {PrepareInputs} inputs
   * @param {() => void} cancel
   */
  async start(inputs, cancel) {
    const task = { place: "choose-messages", stage: "Checking quality and finding clusters", cancel };
    await whileBusy(task, async () => {
      this.#engine.onRead = readingMeter(inputs.cases, task.stage);
      const thresholds = await this.#engine.call("read", inputs);
      showThresholds(thresholds);
      // Looser limits may help where the defaults fail, so they are offered even then.
      element("limits").hidden = false;
      await this.#change("choose-messages", () => this.#engine.call("review", thresholds));
    });
    goTo("review-title");
  }

  close() {
    this.#engine.stop();
    for (const id of ["limits", "reviewed"]) element(id).hidden = true;
    for (const id of ["headline", "scatter", "clusters", "people", "notes"]) element(id).replaceChildren();
  }

  /** @param {Thresholds} thresholds */
  #apply(thresholds) {
    // Cancelling would discard the files' long reading for the sake of a short wait.
    const task = { place: "review-messages", stage: "Checking quality and finding clusters" };
    const work = () => this.#change(task.place, () => this.#engine.call("review", thresholds));
    attempt(task.place, "These limits were not applied.", () => whileBusy(task, work));
  }

  /** @param {Edit} edit */
  #edit(edit) {
    const place = "cluster-messages";
    attempt(place, "The clusters were not changed.", () => this.#change(place, () => this.#engine.call("edit", edit)));
  }

  /**
   * @param {string} place
   * @param {() => Promise<ReviewState>} request
   */
  async #change(place, request) {
    this.#onSummary();
    this.#openChanges++;
    try {
      this.#state = await request();
    } catch (error) {
      if (error instanceof Stopped) this.#state = undefined;
      throw error;
    } finally {
      if (--this.#openChanges === 0 && this.#state) await this.#show(this.#state, place);
    }
  }

  /**
   * @param {ReviewState} state
   * @param {string} place
   */
  async #show({ review, summary, min_cluster_size }, place) {
    const clusters = review.clusters.list;
    const used = clusters.filter((cluster) => !cluster.is_excluded);
    const cases = used.reduce((sum, cluster) => sum + cluster.members.length, 0);
    const groups = used.length === 1 ? "one cluster" : `${used.length} clusters`;
    element("headline").textContent = `${grouped(cases)} of ${grouped(review.people.length)} cases are included, in ${groups}.`;
    element("notes").replaceChildren(...listItems("notes" in summary ? summary.notes : review.notes));
    showThresholds(review.thresholds);

    this.#showClusters(clusters, min_cluster_size);
    this.#showPlot();
    element("reviewed").hidden = false;
    if ("refusal" in summary) showError(place, "No summary can be made as things stand.", summary.refusal);
    else this.#onSummary(summary);
    await this.#people.refresh();
  }

  /**
   * @param {Cluster[]} clusters
   * @param {number} minSize
   */
  #showClusters(clusters, minSize) {
    const list = element("clusters");
    const layout = JSON.stringify(clusters.map(({ id, members, is_excluded }) => [id, members.length, is_excluded]));
    // A name is sent when the user clicks elsewhere, and replacing the rows would swallow that click.
    if (layout !== this.#layout) {
      const focused = list.contains(document.activeElement) ? document.activeElement?.id : undefined;
      list.replaceChildren(...clusters.map((cluster) => this.#clusterRow(cluster, clusters, minSize)));
      if (focused) element(list.querySelector(`#${focused}:enabled`) ? focused : "clusters-title").focus();
      this.#layout = layout;
    }
    for (const { id, name } of clusters) {
      if (input(`name-${id}`) !== document.activeElement) input(`name-${id}`).value = name;
      list.querySelectorAll(`option[value="${id}"]`).forEach((option) => (option.textContent = name));
    }
  }

  /**
   * @param {Cluster} cluster
   * @param {Cluster[]} all
   * @param {number} minSize
   */
  #clusterRow(cluster, all, minSize) {
    const { id, name, members, is_excluded } = cluster;
    const key = svg("svg", { viewBox: "-6 -6 12 12", width: 16, "aria-hidden": "true" }, drawMark(markOf(cluster), 0, 0));
    const naming = make("input", { id: `name-${id}`, type: "text", value: name, ariaLabel: `Name of cluster ${id}` });
    Object.assign(naming, { maxLength: 60, autocomplete: "off", spellcheck: false });
    naming.onchange = () => this.#edit({ kind: "rename", id, name: naming.value.trim() || `cluster ${id}` });
    const include = make("input", { id: `include-${id}`, type: "checkbox", checked: !is_excluded });
    include.onchange = () => this.#edit({ kind: "exclude", id, is_excluded: !include.checked });
    const split = make("button", { id: `split-${id}`, onclick: () => this.#edit({ kind: "split", id }) }, "Split");
    if (members.length < 2 * minSize) Object.assign(split, { disabled: true, title: `Each half needs ${minSize} cases` });
    const row = make("li", {}, key, naming);
    row.append(make("span", { className: "size" }, `${members.length} cases`), make("label", {}, include, " Include"), split);

    const others = all.filter((other) => other !== cluster).map((other) => new Option(other.name, String(other.id)));
    if (others.length > 0) {
      const partner = make("select", { id: `partner-${id}`, ariaLabel: `Cluster to merge cluster ${id} with` }, ...others);
      // The lower id stays, so that undoing a split gives the same summary again.
      const other = () => Number(partner.value);
      const onclick = () => this.#edit({ kind: "merge", id: Math.min(id, other()), other: Math.max(id, other()) });
      row.append(make("span", {}, make("button", { id: `merge-${id}`, onclick }, "Merge with"), " ", partner));
    }
    return row;
  }

  #showPlot() {
    if (!this.#state) return;
    const { review, reasons } = this.#state;
    const point = (/** @type {number} */ person, /** @type {string} */ outcome) => {
      return { at: review.people[person].coordinates, label: `${review.people[person].name}: ${outcome}` };
    };
    /** @type {Series[]} */
    const series = review.clusters.list.map((cluster) => {
      const name = cluster.is_excluded ? `(${cluster.name})` : cluster.name;
      return { name, mark: markOf(cluster), points: cluster.members.map((person) => point(person, name)) };
    });
    const dropped = reasons.flatMap((reason, person) => (reason ? [point(person, reason)] : []));
    if (dropped.length > 0 && input("show-dropped").checked) series.push({ name: "left out", mark: DROPPED_MARK, points: dropped });

    const axes = ["axis-x", "axis-y"].map((id, first) => {
      const menu = elementOf(id, HTMLSelectElement);
      if (menu.length === 0) {
        menu.append(...review.people[0].coordinates.map((_, axis) => new Option(String(axis + 1))));
        menu.selectedIndex = first;
      }
      return menu.selectedIndex;
    });
    const onPoint = (label = "Each mark is a person. Point at one to see who.") => (element("pointed").textContent = label);
    element("scatter").replaceChildren(drawScatter(series, axes, onPoint));
    onPoint();
  }
}

/** @returns {Thresholds} */
function enteredThresholds() {
  const number = (/** @type {string} */ id) => input(id).valueAsNumber;
  return {
    filters: { min_dp: number("min-dp"), min_gq: number("min-gq"), min_call_rate: number("min-call-rate") },
    max_kinship: number("max-kinship"),
    outlier_sd: number("outlier-sd"),
  };
}

/** @param {Thresholds} thresholds */
function showThresholds({ filters, ...others }) {
  for (const [name, value] of Object.entries({ ...filters, ...others })) input(name.replaceAll("_", "-")).valueAsNumber = value;
}
