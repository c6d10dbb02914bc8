// What is on the page, as files: SVG and DOT of a graph, CSV of a table.
import { svg } from "./dom.js";

const STYLES = [
  "display",
  "fill",
  "stroke",
  "stroke-width",
  "stroke-dasharray",
  "stroke-linecap",
  "stroke-linejoin",
  "opacity",
  "font-family",
  "font-size",
  "font-weight",
  "font-style",
  "text-anchor",
];
const HUES = [212, 32, 152, 278, 52, 186, 334, 96];
const OUTLINES = { visited: "#1c2330", taken: "#15803d", refused: "#c62828", trimmed: "#b45309" };
const SELECTED = "#2257d6";

const linesOf = (caption) => caption.match(/\S.{0,70}(?=\s|$)|\S+/g) ?? [];

/** The drawing in the colours on show, with its styles written into it. */
export function asSvg(drawing, caption) {
  const copy = drawing.element.cloneNode(true);
  const copies = copy.querySelectorAll("*");
  drawing.element.querySelectorAll("*").forEach((original, index) => {
    const style = getComputedStyle(original);
    if (original.matches("rect, path, text"))
      for (const name of STYLES) copies[index].setAttribute(name, style.getPropertyValue(name));
    copies[index].removeAttribute("class");
  });
  const box = drawing.element.getBBox();
  const lines = linesOf(caption);
  const width = Math.max(box.width + 40, lines.length ? 500 : 0);
  const [x, y, height] = [box.x + (box.width - width) / 2, box.y - 20, box.height + 50 + lines.length * 18];
  const pane = getComputedStyle(drawing.element.closest(".fx-graph"));
  const words = lines.map((line, row) =>
    svg(
      "text",
      {
        x: x + 20,
        y: box.y + box.height + 30 + row * 18,
        fill: pane.color,
        "font-family": pane.fontFamily,
        "font-size": 13,
      },
      line,
    ),
  );
  const background = svg("rect", { x, y, width, height, fill: pane.backgroundColor });
  return new XMLSerializer().serializeToString(
    svg("svg", { viewBox: `${x} ${y} ${width} ${height}`, width, height }, background, copy, words),
  );
}

const quoted = (text) =>
  `"${text.replace(/[\\"]/g, "\\$&").replaceAll("&", "&amp;").replaceAll("\n", "\\n")}"`;

export function asDot(drawing, caption) {
  const { nodes, edges } = drawing.scene;
  const drawn = [...nodes.keys()].filter((index) => nodes[index].kind !== "stub");
  const { tags, hot, selected } = drawing.marks;
  const tagOf = new Map(tags.map((tag) => [tag.node, tag]));
  const statement = (index) => {
    const [{ label, detail, name, result }, tag] = [nodes[index], tagOf.get(index)];
    const outline = selected.has(index) ? SELECTED : OUTLINES[tag?.state];
    const look = [
      `label=${quoted([label, detail && detail + (result ? " ⇥" : ""), tag?.text].filter(Boolean).join("\n"))}`,
      name == null && 'shape=plain style=""',
      drawing.groupOf(index)?.isBasic && 'style="rounded,filled,dotted"',
      outline && `color="${outline}" penwidth=2`,
    ];
    return `n${index} [${look.filter(Boolean).join(" ")}]`;
  };
  const parts = [...Map.groupBy(drawn, (index) => drawing.groupOf(index))].flatMap(
    ([group, members], number) => {
      if (!group) return members.map(statement);
      const look = [
        `label=${quoted([group.badge, group.state].filter(Boolean).join(", "))}`,
        'style="rounded,filled"',
        `fillcolor="${group.colour == null ? "white" : `${(HUES[group.colour] / 360).toFixed(3)} 0.15 0.98`}"`,
        `color="${OUTLINES[group.state] ?? "#c5cbd6"}"`,
      ];
      return [
        `subgraph cluster_${number} {`,
        ...[...look, ...members.map(statement)].map((line) => `  ${line}`),
        "}",
      ];
    },
  );
  const arrows = edges.map(([, head, origin, isBroadcast]) => {
    const look = [isBroadcast && "style=dashed", hot.has(`${origin}>${head}`) && `color="${OUTLINES.refused}" penwidth=3`];
    return `n${origin} -> n${head} [${look.filter(Boolean).join(" ")}]`;
  });
  const settings = [
    `label=${quoted(linesOf(caption).join("\n"))}`,
    'node [shape=box style="rounded,filled" fillcolor=white]',
  ];
  return `digraph {\n${[...settings, ...parts, ...arrows].map((line) => `  ${line}\n`).join("")}}\n`;
}

/** No name can turn into a spreadsheet formula. */
export function asCsv(columns, rows) {
  const cell = (value) => {
    if (typeof value !== "string") return value ?? "";
    return `"${(/^[=+\-@\t\r]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
  };
  return [columns, ...rows].map((row) => `${row.map(cell).join(",")}\n`).join("");
}
