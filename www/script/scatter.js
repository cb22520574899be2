// The plot of the cases' components. Clusters differ in shape as well as in colour.

/** Okabe and Ito's, without the yellow, which is faint on white. */
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const SHAPES = ["m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m0-5l5 9h-10z", "m-4-4h8v8h-8z", "m0-5l5 5-5 5-5-5z", "m0 5l5-9h-10z"];
const DROPPED_MARK = { shape: "m-4-4l8 8m0-8l-8 8", paint: { stroke: "#1b1f23", "stroke-width": 1.8 } };
const FRAME = { width: 540, height: 400, left: 52, right: 530, top: 30, bottom: 356 };

/**
 * @typedef {{shape: string, paint: Record<string, string | number>}} Mark
 * @typedef {{name: string, mark: Mark, points: {at: number[], label: string}[]}} Series
 */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @param {Cluster} cluster
 * @returns {Mark}
 */
function markOf({ id, is_excluded }) {
  const colour = COLOURS[(id - 1) % COLOURS.length];
  const paint = { fill: is_excluded ? "#fff" : colour, "fill-opacity": 0.7, stroke: is_excluded ? "#8c959f" : colour };
  return { shape: SHAPES[(id - 1) % SHAPES.length], paint };
}

/**
 * @param {Mark} mark
 * @param {number} x
 * @param {number} y
 */
function drawMark({ shape, paint }, x, y) {
  return svg("path", { d: `M${x.toFixed(1)} ${y.toFixed(1)}${shape}`, ...paint });
}

/**
 * Maps `values` to the pixels between `from` and `to`, with round ticks.
 * @param {number[]} values
 * @param {number} from
 * @param {number} to
 */
function scale(values, from, to) {
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const margin = (most - least) * 0.05 || 1;
  const [low, span] = [least - margin, most - least + 2 * margin];
  const power = 10 ** Math.floor(Math.log10(span / 7));
  const step = power * ([1, 2, 5].find((factor) => span / (factor * power) <= 7) ?? 10);
  const ticks = [];
  for (let tick = Math.ceil(low / step); tick * step <= low + span; tick++) ticks.push(Number((tick * step).toPrecision(6)));
  return { ticks, place: (/** @type {number} */ value) => from + ((value - low) / span) * (to - from) };
}

/**
 * @param {Series[]} series
 * @param {number[]} axes Two components, counted from 0.
 * @param {(label?: string) => void} onPoint Told whom the pointer is on.
 */
function drawScatter(series, axes, onPoint) {
  const { width, height, left, right, top, bottom } = FRAME;
  const values = axes.map((axis) => series.flatMap(({ points }) => points.map(({ at }) => at[axis])));
  const [x, y] = [scale(values[0], left, right), scale(values[1], bottom, top)];
  const [across, up] = axes.map((axis) => `ancestry component ${axis + 1}`);
  const description = `The cases by ${across} and ${up}. The table of people lists each one's cluster.`;
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "aria-label": description },
    svg("rect", { width, height, fill: "#fff" }),
    svg("rect", { x: left, y: top, width: right - left, height: bottom - top, fill: "none", stroke: "#8c959f" }),
    svg(
      "g",
      { "font-family": "sans-serif", "font-size": 13, "text-anchor": "middle" },
      ...x.ticks.map((tick) => svg("text", { x: x.place(tick), y: bottom + 17 }, String(tick))),
      ...y.ticks.map((tick) => svg("text", { x: left - 6, y: y.place(tick) + 4, "text-anchor": "end" }, String(tick))),
      svg("text", { x: (left + right) / 2, y: height - 6 }, across),
      svg("text", { transform: `translate(13 ${(top + bottom) / 2}) rotate(-90)` }, up),
    ),
  );
  const slot = Math.min(130, (right - left) / series.length);
  series.forEach(({ name, mark, points }, index) => {
    const room = Math.max(1, Math.floor((slot - 24) / 7));
    const shortened = name.length > room ? `${name.slice(0, room - 1)}…` : name;
    const key = { x: left + 16 + index * slot, y: 18, "font-family": "sans-serif", "font-size": 13 };
    plot.append(drawMark(mark, key.x - 10, key.y - 4), svg("text", key, shortened));
    for (const { at, label } of points) {
      // A listener, not a title, so that a saved plot names nobody.
      const point = plot.appendChild(drawMark(mark, x.place(at[axes[0]]), y.place(at[axes[1]])));
      point.onpointerenter = () => onPoint(label);
      point.onpointerleave = () => onPoint();
    }
  });
  return plot;
}
