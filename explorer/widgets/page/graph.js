// The graph pane: pan, zoom, fit, click, and export.
import { Camera } from "./camera.js";
import { download, h, iconButton, svg } from "./dom.js";
import { boxOf, Drawing } from "./drawing.js";
import { asDot, asSvg } from "./export.js";

const [LEGIBLE, READABLE, COMFORTABLE, LARGEST_FIT] = [0.25, 0.55, 0.85, 1.2];

function bounds(boxes) {
  return boxes.reduce(
    (all, box) => [
      Math.min(all[0], box[0]),
      Math.min(all[1], box[1]),
      Math.max(all[2], box[2]),
      Math.max(all[3], box[3]),
    ],
    [Infinity, Infinity, -Infinity, -Infinity],
  );
}

export class GraphPane {
  #drawing = null;
  #world = svg("g");
  #camera;
  #whole;
  #indexOf = new Map();
  #focus = [];
  #caption = "";
  #name = "graph";
  #selected = "";
  #needsFit = false;
  #app;
  #aims = 0;
  #aimedAt = [];

  /** onPick(name, group) is called for a click on an op, and with "" for a click on nothing. */
  constructor(app, { onPick, lead = null, legend = [] }) {
    const frame = h(
      ".canvas",
      { tabindex: 0, "aria-label": "graph: ↑ and ↓ select an op, Enter clicks it", onkeydown: this.#walk },
      svg("svg", { role: "img", "aria-label": "graph" }, this.#world),
    );
    this.#app = app;
    this.onPick = onPick;
    this.#camera = new Camera(frame, this.#world, {
      onMove: () => this.#showView(),
      onClick: (target) => this.#click(target.closest("[data-node]")?.dataset.node),
      takesWheel: () => app.fillsWindow || app.element.contains(document.activeElement),
    });
    const save = (ending, write) => () => {
      this.#drawing.showWithin();
      download(app.fileName(`${this.#name}.${ending}`), write(this.#drawing, this.#caption));
      this.#showView();
    };
    this.element = h(
      ".graph",
      null,
      lead && h(".graph-bar", null, lead),
      frame,
      h(
        ".graph-bar.graph-foot",
        null,
        h(
          ".legend",
          null,
          legend.map(([kind, text]) => h("span", null, h(`i.key-${kind}`), text)),
        ),
        h("span.spring"),
        h("button.quiet.save", { title: "Save this picture", onclick: save("svg", asSvg) }, "SVG"),
        h("button.quiet.save", { title: "Save this graph for Graphviz", onclick: save("dot", asDot) }, "DOT"),
        iconButton("minus", "Zoom out (-)", () => this.#camera.zoom(1 / 1.3)),
        iconButton("plus", "Zoom in (+)", () => this.#camera.zoom(1.3)),
        iconButton("fit", "Fit the whole graph (F)", () => this.fit()),
      ),
    );
    new ResizeObserver(() => {
      this.#camera.measure();
      this.#needsFit ||= !this.#camera.isMoved;
      this.#aim();
    }).observe(frame);
  }

  show(scene) {
    if (this.#drawing?.scene.id === scene.id) return;
    this.#drawing = new Drawing(scene);
    this.#whole = this.#boxOf(scene.nodes.keys());
    this.#world.replaceChildren(this.#drawing.element);
    this.#indexOf = new Map(
      scene.nodes.flatMap((node, index) =>
        node.name == null ? [] : [node.name, ...(node.holds ?? [])].map((name) => [name, index]),
      ),
    );
    [this.#needsFit, this.#focus, this.#aimedAt, this.#selected] = [true, [], [], ""];
    this.#camera.isMoved = false;
  }

  /** Nodes are given by index or by name. The camera keeps `focus`, or else the tagged nodes, in view.
   * `caption` and `name` are for a saved picture. */
  paint({ groups = [], tags = [], hot = [], focus, caption = "", name }) {
    const index = (node) => (typeof node === "number" ? node : this.#indexOf.get(node));
    const isDrawn = (node) => node !== undefined;
    const placed = tags.map((tag) => ({ ...tag, node: index(tag.node) })).filter((tag) => isDrawn(tag.node));
    const resolved = groups.map((group) =>
      typeof group.nodes[0] === "number"
        ? group
        : { ...group, nodes: group.nodes.map(index).filter(isDrawn) },
    );
    this.#drawing.paint({ groups: resolved, tags: placed, hot });
    [this.#caption, this.#name] = [caption, name];
    const wanted = focus ?? placed.map((tag) => tag.node);
    if (String(wanted) === String(this.#focus) && !this.#needsFit) return;
    this.#focus = wanted;
    this.#aim(wanted);
  }

  has(name) {
    return this.#indexOf.has(name);
  }

  /** After a link or Find, the op is brought into view, and near enough to be read, even if it was selected. */
  select(...names) {
    const isSought = this.#aims !== this.#app.aims;
    if (!this.#drawing || (String(names) === this.#selected && !isSought)) return;
    [this.#selected, this.#aims] = [String(names), this.#app.aims];
    const indices = names.filter((name) => this.has(name)).map((name) => this.#indexOf.get(name));
    this.#drawing.select(indices);
    if (!indices.length) return;
    if (isSought && this.#camera.width && this.#camera.scale < READABLE)
      this.#camera.centre(this.#boxOf(indices.slice(0, 1)), this.#whole, COMFORTABLE);
    this.#aim(indices);
  }

  /** Returns whether the key was one of the graph's. */
  onKey(key) {
    const factor = { "+": 1.3, "=": 1.3, "-": 1 / 1.3 }[key];
    if (factor) this.#camera.zoom(factor);
    if (key === "f") this.fit();
    return key === "f" || Boolean(factor);
  }

  fit() {
    if (!this.#drawing?.scene.nodes.length || !this.#camera.width) return;
    this.#camera.centre(
      this.#whole,
      this.#whole,
      Math.min(LARGEST_FIT, this.#camera.scaleToFit(this.#whole)),
    );
  }

  #showView() {
    this.#drawing?.showWithin(this.#camera.view, this.#camera.scale < LEGIBLE);
  }

  #boxOf(indices) {
    return bounds([...indices].map((index) => boxOf(this.#drawing.scene.nodes[index], 12)));
  }

  /** Show the whole graph if it can be read that way; else follow the nodes that matter. */
  #aim(focus = this.#aimedAt) {
    const camera = this.#camera;
    this.#aimedAt = focus;
    if (!this.#drawing?.scene.nodes.length || !camera.width) return;
    if (this.#needsFit) {
      this.#needsFit = false;
      this.fit();
      if (camera.scale >= READABLE) return;
      camera.centre(this.#boxOf(focus.length ? focus.slice(0, 1) : [0]), this.#whole, COMFORTABLE);
    }
    const near = focus.slice(0, 1);
    for (const node of focus.slice(1, 30))
      if (camera.scaleToFit(this.#boxOf([...near, node])) >= camera.scale) near.push(node);
    if (near.length && !camera.sees(this.#boxOf(near))) camera.centre(this.#boxOf(near), this.#whole);
    this.#showView();
  }

  #click(node) {
    if (node === undefined) return this.onPick("");
    const index = this.#drawing.originOf(Number(node));
    const { name } = this.#drawing.scene.nodes[index];
    if (name != null) this.onPick(name, this.#drawing.groupOf(index));
  }

  /** Ops come first among the nodes, in their order. */
  #walk = (event) => {
    const index = this.#indexOf.get(this.#app.state.selected);
    if (event.key === "Enter" && !event.shiftKey && index !== undefined) return this.#click(index);
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const name = this.#drawing.scene.nodes[index === undefined ? 0 : index + by]?.name;
    if (name != null) this.#app.select(name);
  };
}
