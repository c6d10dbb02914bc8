// A scene as SVG. Nodes get elements, and new colours, only when they are in view.
import { svg } from "./dom.js";

const HALO = 8;
const AROUND = 300;
const EVERYWHERE = [-Infinity, -Infinity, Infinity, Infinity];
const PLAIN = {};
const ruler = document.createElement("canvas").getContext("2d");

export function boxOf(node, margin = 0) {
  const [x, y, width, height] = node.box;
  return [x - width / 2 - margin, y - height / 2 - margin, x + width / 2 + margin, y + height / 2 + margin];
}

function rectangle(node, margin, radius, className) {
  const [x, y, right, bottom] = boxOf(node, margin);
  return svg("rect", { x, y, width: right - x, height: bottom - y, rx: radius, class: className });
}

/** Of bold text. Measured on a canvas, since asking the SVG would force a layout for every label. */
function textWidth(text, size) {
  ruler.font =
    '700 100px -apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, "Liberation Sans", Arial, sans-serif';
  return (ruler.measureText(text).width * size) / 100;
}

function setClass(element, ...classes) {
  const value = classes.filter(Boolean).join(" ");
  if (element.classes !== value) element.setAttribute("class", (element.classes = value));
}

export class Drawing {
  #layers = Object.fromEntries(
    ["bands", "halos", "edges", "links", "nodes", "tags"].map((name) => [name, svg("g")]),
  );
  #arrow = `fx-arrow-${Math.random().toString(36).slice(2)}`;
  #mounted = new Map();
  #mountedEdges = new Map();
  #touching;
  #looks = [];
  #hot = new Set();
  #tags = [];
  #selected = new Set();
  #box = null;
  #isFar = false;

  constructor(scene) {
    this.scene = scene;
    this.#touching = scene.nodes.map(() => []);
    scene.edges.forEach(([tail, head, origin], edge) =>
      new Set([tail, head, origin]).forEach((node) => this.#touching[node].push(edge)),
    );
    const marker = svg(
      "marker",
      {
        id: this.#arrow,
        viewBox: "0 0 8 8",
        refX: 8,
        refY: 4,
        markerWidth: 7,
        markerHeight: 7,
        markerUnits: "userSpaceOnUse",
        orient: "auto",
      },
      svg("path", { d: "M0 0.5L8 4L0 7.5z", class: "fx-arrow" }),
    );
    this.element = svg("g", null, svg("defs", null, marker), Object.values(this.#layers));
  }

  /** Bring the nodes within a box, or all, up to date. From afar, text cannot be read and is left out. */
  showWithin(box = EVERYWHERE, isFar = false) {
    [this.#box, this.#isFar] = [box, isFar];
    setClass(this.element, isFar && "fx-far");
    const [left, top, right, bottom] = box;
    this.scene.nodes.forEach(({ box: [x, y] }, index) => {
      if (x < left - AROUND || x > right + AROUND || y < top - AROUND || y > bottom + AROUND) return;
      if (!this.#mounted.has(index)) this.#mountNode(index);
      this.#paintNode(index);
      for (const edge of this.#touching[index]) this.#paintEdge(edge);
    });
  }

  /** groups, tags and hot (pairs of nodes) name nodes by index. */
  paint({ groups, tags, hot }) {
    this.#looks = [];
    for (const group of groups) for (const node of group.nodes) this.#looks[node] = group;
    this.#hot = new Set(hot.map(([tail, head]) => `${tail}>${head}`));
    if (this.#box) this.showWithin(this.#box, this.#isFar);
    this.#tags = tags;
    this.#layers.tags.replaceChildren(...tags.map((tag) => this.#tag(tag)));
    this.#drawLinks();
  }

  select(indices) {
    const previous = this.#selected;
    this.#selected = new Set(indices);
    for (const node of [...previous, ...indices]) if (this.#mounted.has(node)) this.#paintNode(node);
    this.#drawLinks();
  }

  groupOf(index) {
    return this.#looks[index];
  }

  /** The marks that lie over the graph, for a file that is to show the same. */
  get marks() {
    return { tags: this.#tags, hot: this.#hot, selected: this.#selected };
  }

  /** The node that a stub stands for. */
  originOf(index) {
    return this.scene.nodes[index].kind === "stub" ? this.scene.edges[this.#touching[index][0]][2] : index;
  }

  #mountNode(index) {
    const node = this.scene.nodes[index];
    const [x, y] = node.box;
    const [left, top] = boxOf(node);
    const parts = {};
    if (node.name == null) {
      parts.card = svg(
        "g",
        { "data-node": index },
        rectangle(node, 0, 10, "fx-card"),
        svg("text", { x, y: y + 3.5 }, node.label),
      );
    } else {
      parts.halo = this.#layers.halos.appendChild(rectangle(node, HALO, 13));
      parts.badgeText = svg("text", { x: left + 1, y: top + 2.5 });
      parts.badgeBox = svg("rect", { x: left - 4, y: top - 7, height: 13, rx: 6.5 });
      parts.badge = svg("g", { class: "fx-badge" }, parts.badgeBox, parts.badgeText);
      parts.card = svg(
        "g",
        { "data-node": index, "data-name": node.name },
        svg("title", null, [node.name, node.source].filter(Boolean).join("\n")),
        rectangle(node, 4, 10, "fx-ring"),
        rectangle(node, 0, 7, "fx-card"),
        svg("text", { x, y: y - 0.5, class: "fx-label" }, node.label),
        svg("text", { x, y: y + 13, class: "fx-detail" }, node.detail + (node.result ? " ⇥" : "")),
        parts.badge,
      );
    }
    this.#layers.nodes.append(parts.card);
    this.#mounted.set(index, parts);
    for (const edge of this.#touching[index]) if (!this.#mountedEdges.has(edge)) this.#mountEdge(edge);
  }

  #mountEdge(index) {
    const d = this.scene.edges[index][4];
    const line = this.#layers.edges.appendChild(svg("path", { d, "marker-end": `url(#${this.#arrow})` }));
    this.#mountedEdges.set(index, { line, band: this.#layers.bands.appendChild(svg("path", { d })) });
  }

  #paintNode(index) {
    const parts = this.#mounted.get(index);
    const { colour, state, badge = "", nodes, isBasic } = this.#looks[index] ?? PLAIN;
    const tint = colour != null && `fx-c${colour}`;
    setClass(
      parts.card,
      `fx-node fx-${this.scene.nodes[index].kind}`,
      tint,
      state && `fx-${state}`,
      isBasic && "fx-basic",
      this.#selected.has(index) && "fx-selected",
    );
    if (!parts.halo) return;
    setClass(
      parts.halo,
      "fx-halo",
      tint && (nodes.length > 1 || this.scene.nodes[index].kind === "kernel") && `${tint} fx-on`,
    );
    if (this.#isFar || parts.shown === badge) return;
    parts.badgeText.textContent = parts.shown = badge;
    parts.badgeBox.setAttribute("width", badge ? 10 + textWidth(badge, 9.5) : 0);
  }

  #paintEdge(index) {
    const [tail, head, origin, isBroadcast] = this.scene.edges[index];
    const { line, band } = this.#mountedEdges.get(index);
    const group = this.#looks[head];
    setClass(line, "fx-edge", isBroadcast && "fx-broadcast", this.#hot.has(`${origin}>${head}`) && "fx-hot");
    setClass(
      band,
      "fx-band",
      group?.colour != null && group === this.#looks[tail] && `fx-c${group.colour} fx-on`,
    );
  }

  /** Edges that were cut into stubs are drawn whole while they matter: at the selection, and along a circle. */
  #drawLinks() {
    const { nodes, edges } = this.scene;
    const wanted = edges.filter(
      ([tail, head, origin]) =>
        tail !== origin &&
        (this.#selected.has(head) || this.#selected.has(origin) || this.#hot.has(`${origin}>${head}`)),
    );
    this.#layers.links.replaceChildren(
      ...wanted.map(([stub, head, origin]) => {
        const [[x0, y0], [x1, y1]] = [nodes[origin].box, nodes[stub].box];
        const className = this.#hot.has(`${origin}>${head}`) ? "fx-edge fx-hot" : "fx-edge fx-link";
        return svg("path", {
          d: `M${x0},${y0}C${x0},${y0 + 120} ${x1},${y1 - 120} ${x1},${y1}`,
          class: className,
        });
      }),
    );
  }

  #tag({ node, state, text }) {
    const [, top, right] = boxOf(this.scene.nodes[node]);
    const width = 14 + textWidth(text, 10.5);
    return svg(
      "g",
      { class: `fx-tag fx-${state}` },
      svg("rect", { x: right - 22, y: top - 11, width, height: 17, rx: 8.5 }),
      svg("text", { x: right - 22 + width / 2, y: top + 1.5 }, text),
    );
  }
}
