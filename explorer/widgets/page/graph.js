// The graph pane: pan, zoom, fit, find, click, and export.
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
  #selected = "";
  #needsFit = false;
  #found = h("span.found");

  /** onPick(name, group) is called for a click on an op, and with "" for a click on nothing. */
  constructor(app, { onPick, lead = null, legend = [] }) {
    const frame = h(".canvas", null, svg("svg", { role: "img", "aria-label": "graph" }, this.#world));
    this.onPick = onPick;
    this.#camera = new Camera(frame, this.#world, {
      onMove: () => this.#showView(),
      onClick: (target) => this.#click(target.closest("[data-node]")),
      takesWheel: () => app.fillsWindow || app.element.contains(document.activeElement),
    });
    const find = h("input.find", {
      type: "search",
      placeholder: "find an op",
      "aria-label": "find an op",
      oninput: () => (this.#found.textContent = ""),
      onkeydown: (event) => event.key === "Enter" && this.#find(find.value),
    });
    const save = (ending, write) => () => {
      this.#drawing.showWithin();
      download(`${app.run.name}.${ending}`, write(this.#drawing, this.#caption));
      this.#showView();
    };
    this.element = h(
      ".graph",
      null,
      h(".graph-bar", null, lead, h("span.spring"), this.#found, find),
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
        h("button.quiet", { title: "Save this picture", onclick: save("svg", asSvg) }, "SVG"),
        h("button.quiet", { title: "Save this graph for Graphviz", onclick: save("dot", asDot) }, "DOT"),
        iconButton("minus", "Zoom out", () => this.#camera.zoom(1 / 1.3)),
        iconButton("plus", "Zoom in", () => this.#camera.zoom(1.3)),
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
    [this.#needsFit, this.#focus, this.#selected] = [true, [], ""];
    this.#camera.isMoved = false;
  }

  /** Nodes are given by index or by name. The camera keeps `focus`, or else the tagged nodes, in view. */
  paint({ groups = [], tags = [], hot = [], focus, caption = "" }) {
    const index = (node) => (typeof node === "number" ? node : this.#indexOf.get(node));
    const isDrawn = (node) => node !== undefined;
    const placed = tags.map((tag) => ({ ...tag, node: index(tag.node) })).filter((tag) => isDrawn(tag.node));
    const resolved = groups.map((group) =>
      typeof group.nodes[0] === "number"
        ? group
        : { ...group, nodes: group.nodes.map(index).filter(isDrawn) },
    );
    this.#drawing.paint({ groups: resolved, tags: placed, hot });
    this.#caption = caption;
    const wanted = focus ?? placed.map((tag) => tag.node);
    if (String(wanted) === String(this.#focus) && !this.#needsFit) return;
    this.#focus = wanted;
    this.#aim();
  }

  select(name) {
    if (!this.#drawing || name === this.#selected) return;
    this.#selected = name;
    const index = this.#indexOf.get(name) ?? -1;
    this.#drawing.select(index);
    if (index >= 0) this.#aim([index]);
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
  #aim(focus = this.#focus) {
    const camera = this.#camera;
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

  #click(element) {
    if (!element) return this.onPick("");
    const index = this.#drawing.originOf(Number(element.dataset.node));
    const { name } = this.#drawing.scene.nodes[index];
    if (name != null) this.onPick(name, this.#drawing.groupOf(index));
  }

  /** Go to the next op whose name, type or source line holds the text. */
  #find(text) {
    const wanted = text.trim().toLowerCase();
    if (!wanted || !this.#drawing) return;
    const matches = this.#drawing.scene.nodes.filter(
      (node) =>
        node.name != null &&
        [node.name, node.label, node.source ?? "", ...(node.holds ?? [])].some((part) =>
          part.toLowerCase().includes(wanted),
        ),
    );
    const next = (matches.findIndex((node) => node.name === this.#selected) + 1) % matches.length;
    this.#found.textContent = matches.length ? `${next + 1} of ${matches.length}` : "no match";
    if (!matches.length) return;
    const { name } = matches[next];
    if (this.#camera.scale < READABLE)
      this.#camera.centre(this.#boxOf([this.#indexOf.get(name)]), this.#whole, COMFORTABLE);
    this.onPick(name, undefined, { isFound: true });
  }
}
