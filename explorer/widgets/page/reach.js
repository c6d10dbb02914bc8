// The reach table at one step, on a canvas.
import { Areas } from "./areas.js";
import { counted, h, put, select } from "./dom.js";

const LABELLED = 14;
const MOST_DRAWN = 4000;
const [LEFT, TOP] = [132, 22];
const MEANINGS = {
  set: "row reaches column",
  new: "this step sets",
  gone: "this step removes",
  circle: "circle",
};
const MARKS = { new: "+", circle: "✕" };

/** kind(from, to) is a key of MEANINGS, or "unset"; kinds are those that can occur at this step. */
function cellsOf({ cluster, areas, position, account }, ids) {
  const before = areas.reach(ids);
  const changes = account && cluster.changes.some(([step]) => step === position);
  const later = changes ? new Areas(cluster).seek(position + 1) : null;
  const after = later?.reach(ids.filter((id) => later.byId.has(id)));
  const isSetAfter = (from, to) => later.byId.has(from) && later.byId.has(to) && after.has(from, to);
  const blamed = new Set(account?.circles.map((path) => `${path[0]}>${path.at(-2)}`));
  function kind(from, to) {
    if (!before.has(from, to)) return later && isSetAfter(from, to) ? "new" : "unset";
    if (blamed.size && blamed.has(`${from}>${to}`)) return "circle";
    return later && !isSetAfter(from, to) ? "gone" : "set";
  }
  return { kind, kinds: ["set", ...(later ? ["new", "gone"] : []), ...(blamed.size ? ["circle"] : [])] };
}

export class ReachTable {
  #canvas = h("canvas.reach", { role: "img", "aria-label": "reach table" });
  #readout = h("p.text.muted.readout");
  #scope = select(
    [
      ["near", "around this step"],
      ["all", "all areas"],
    ],
    "near",
    { "aria-label": "areas shown", onchange: () => this.#draw() },
  );
  #legend = h(".legend");
  #moment = null;
  #colours = {};
  element = h(
    ".reach-pane",
    null,
    h(".caption", null, this.#legend, h("span.spring"), this.#scope),
    this.#canvas,
    this.#readout,
  );

  constructor() {
    // Canvas colours do not follow the stylesheet, so a change of theme is noticed through this transition.
    this.#canvas.addEventListener("transitionend", () => this.#draw());
  }

  /** moment holds cluster, areas, position, visited, and the step's account (null while it is hidden). */
  show(moment) {
    this.#moment = moment;
    this.#draw();
  }

  #draw() {
    if (!this.element.isConnected) return;
    const all = [...this.#moment.areas.byId.keys()].sort((a, b) => a - b);
    this.#scope.hidden = all.length <= LABELLED;
    const ids = this.#choose(all, this.#scope.value === "all" ? MOST_DRAWN : LABELLED);
    const { kind, kinds } = cellsOf(this.#moment, ids);
    const theme =
      getComputedStyle(this.#canvas).colorScheme + matchMedia("(prefers-color-scheme: dark)").matches;
    const colours = (this.#colours[theme] ??= this.#readColours());
    const grid =
      ids.length <= LABELLED ? this.#drawLabelled(ids, kind, colours) : this.#drawMap(ids, kind, colours);
    const key = (each) => h("span", null, h(`i.cell-${each}`, null, MARKS[each]), MEANINGS[each]);
    put(this.#legend, kinds.map(key));
    const share = ids.length < all.length ? `${ids.length} of ` : "";
    this.#followPointer(ids, kind, grid, `${share}${counted(all.length, "area")}.`);
    this.#canvas.table = { ids, kind }; // for tests: a canvas has no cells to read
  }

  /** Put the cell under the pointer into words. */
  #followPointer(ids, kind, grid, otherwise) {
    this.#readout.textContent = otherwise;
    this.#canvas.onpointerleave = () => (this.#readout.textContent = otherwise);
    this.#canvas.onpointermove = ({ offsetX, offsetY }) => {
      const from = ids[Math.floor((offsetY - grid.top) / grid.high)];
      const to = ids[Math.floor((offsetX - grid.left) / grid.wide)];
      if (from === undefined || to === undefined) return;
      const verb = { unset: "does not reach", new: "will reach" }[kind(from, to)] ?? "reaches";
      this.#readout.textContent = `Area ${this.#label(from)} ${verb} area ${this.#label(to)}.`;
    };
  }

  /** Once for each theme, since every probe makes the browser work out styles again. */
  #readColours() {
    const names = {
      set: "reach",
      gone: "line",
      new: "good",
      circle: "bad",
      unset: "sunken",
      text: "text",
      muted: "muted",
      paper: "paper",
    };
    const probe = this.element.appendChild(h("i", { hidden: true }));
    const colours = { font: getComputedStyle(this.#canvas).fontFamily };
    for (const [key, name] of Object.entries(names)) {
      probe.style.color = `var(--fx-${name})`;
      colours[key] = getComputedStyle(probe).color;
    }
    probe.remove();
    return colours;
  }

  /** The areas that the step concerns, filled up with those of the nearest ids. */
  #choose(all, count) {
    const { visited = all[0], account } = this.#moment;
    if (all.length <= count) return all;
    const concerned = [
      visited,
      ...(account?.circles.flatMap((path) => [path[0], path.at(-2)]) ?? []),
      ...(account?.outcomes.map(({ area }) => area) ?? []),
    ];
    const nearest = all.toSorted((a, b) => Math.abs(a - visited) - Math.abs(b - visited));
    return [...new Set([...concerned, ...nearest])].slice(0, count).sort((a, b) => a - b);
  }

  #label(id) {
    const { ops, copies } = this.#moment.areas.byId.get(id);
    const more = ops.length + copies.length - 1;
    return `${id} ${this.#moment.cluster.scene.nodes[ops[0] ?? copies[0]].label.slice(0, 12)}${more ? ` +${more}` : ""}`;
  }

  #context(width, height) {
    const ratio = devicePixelRatio;
    Object.assign(this.#canvas, { width: width * ratio, height: height * ratio });
    Object.assign(this.#canvas.style, { width: `${width}px`, height: `${height}px` });
    const context = this.#canvas.getContext("2d");
    context.scale(ratio, ratio);
    context.textBaseline = "middle";
    return context;
  }

  #drawLabelled(ids, kind, colours) {
    const [wide, high] = [ids.at(-1) > 999 ? 27 : 23, ids.length > 8 ? 16 : 22];
    const context = this.#context(LEFT + ids.length * wide, TOP + ids.length * high);
    const write = (text, x, y, align, fill, weight = 400, size = 11) => {
      Object.assign(context, {
        textAlign: align,
        fillStyle: fill,
        font: `${weight} ${size}px ${colours.font}`,
      });
      context.fillText(text, x, y);
    };
    ids.forEach((from, row) => {
      const isVisited = from === this.#moment.visited;
      const look = [isVisited ? colours.text : colours.muted, isVisited ? 700 : 400];
      write(
        `${isVisited ? "● " : ""}${this.#label(from)}`,
        LEFT - 8,
        TOP + (row + 0.5) * high,
        "right",
        ...look,
      );
      write(String(from), LEFT + (row + 0.5) * wide, TOP / 2, "center", ...look, 10);
      ids.forEach((to, column) => {
        const [x, y, cell] = [LEFT + column * wide, TOP + row * high, kind(from, to)];
        context.fillStyle = colours[cell];
        context.beginPath();
        context.roundRect(x + 1, y + 1, wide - 2, high - 2, 3);
        context.fill();
        const sign = { set: "1", gone: "1", new: "+", circle: "✕" }[cell];
        if (sign)
          write(
            sign,
            x + wide / 2,
            y + high / 2 + 0.5,
            "center",
            { set: colours.text, gone: colours.muted }[cell] ?? colours.paper,
            cell === "set" ? 400 : 700,
          );
      });
    });
    return { left: LEFT, top: TOP, wide, high };
  }

  /** With more areas than pixels the plain cells are sampled; the marked ones are all drawn, and larger. */
  #drawMap(ids, kind, colours) {
    const pane = this.element.parentElement;
    const side = Math.max(180, Math.min(pane.clientHeight - 96, pane.clientWidth - 80));
    const [left, cell] = [40, side / ids.length];
    const context = this.#context(left + side, TOP + side);
    const samples = Math.min(ids.length, side);
    const [sampled, size] = [
      Array.from({ length: samples }, (_, n) => ids[Math.floor((n * ids.length) / samples)]),
      side / samples,
    ];
    context.fillStyle = colours.unset;
    context.fillRect(left, TOP, side, side);
    context.fillStyle = colours.set;
    sampled.forEach((from, row) => {
      let start = null;
      for (let column = 0; column <= samples; column++) {
        const isSet = column < samples && kind(from, sampled[column]) !== "unset";
        if (isSet) start ??= column;
        if (isSet || start === null) continue;
        context.fillRect(left + start * size, TOP + row * size, (column - start) * size, size);
        start = null;
      }
    });
    const { visited, account } = this.#moment;
    const middle = (ids.indexOf(visited) + 0.5) * cell;
    context.fillStyle = colours.muted;
    if (middle > 0)
      for (const box of [
        [0, middle, side, 1],
        [middle, 0, 1, side],
      ])
        context.fillRect(left + box[0], TOP + box[1], box[2], box[3]);
    const mark = (row, column) => {
      const found = kind(ids[row], ids[column]);
      if (found !== "new" && found !== "circle") return;
      context.fillStyle = colours[found];
      const dot = Math.max(cell, found === "circle" ? 6 : 2);
      context.fillRect(left + (column + 0.5) * cell - dot / 2, TOP + (row + 0.5) * cell - dot / 2, dot, dot);
    };
    sampled.forEach((_, row) =>
      sampled.forEach((_, column) =>
        mark(Math.floor((row * ids.length) / samples), Math.floor((column * ids.length) / samples)),
      ),
    );
    for (const id of [visited, ...(account?.outcomes.map(({ area }) => area) ?? [])]) {
      const place = ids.indexOf(id);
      if (place >= 0) ids.forEach((_, other) => (mark(place, other), mark(other, place)));
    }
    Object.assign(context, { fillStyle: colours.muted, font: `10px ${colours.font}` });
    for (let place = 0; place < ids.length; place += Math.ceil(ids.length / 6)) {
      context.textAlign = "right";
      context.fillText(ids[place], left - 5, TOP + (place + 0.5) * cell + 3);
      context.textAlign = "left";
      context.fillText(ids[place], left + place * cell, TOP / 2);
    }
    return { left, top: TOP, wide: cell, high: cell };
  }
}
