// How the graph shows one step: a colour per area, the visited area, its candidates, and any circle.
import { SIGNS } from "./blocks.js";

const MOST_TAGS = 40;

export function marksOf({ cluster, areas, visited, account }) {
  const outcomes = account?.outcomes ?? [];
  const states = new Map([...outcomes.map(({ area, status }) => [area, status]), [visited, "visited"]]);
  const copiedInto = new Map();
  for (const { id, copies } of areas.byId.values()) {
    for (const op of copies)
      if (areas.home[op] !== id) copiedInto.set(op, new Set(copiedInto.get(op)).add(id));
  }
  const groups = [...areas.byId.values()].map(({ id, ops, mode }) => ({
    nodes: ops,
    badge: String(id),
    colour: cluster.colours[id],
    state: states.get(id),
    isBasic: mode === "basic",
  }));
  const tags = new Map(
    [...copiedInto].map(([node, ids]) => [
      node,
      { node, state: "copied", text: `also in ${[...ids].join(", ")}` },
    ]),
  );
  if (visited === undefined) return { groups, tags: [...tags.values()], focus: [], caption: "The result of the split." };

  const anyOp = (id) => areas.byId.get(id).ops[0] ?? areas.byId.get(id).copies[0];
  const length = (ends) =>
    Math.abs(cluster.scene.nodes[ends[0]].box[1] - cluster.scene.nodes[ends[1]].box[1]);
  const focus = [];
  const telling = outcomes.toSorted((a, b) => (a.status === "refused") - (b.status === "refused"));
  for (const { area, side, status, code } of telling.slice(0, MOST_TAGS)) {
    const edges = side === "producer" ? areas.between(area, visited) : areas.between(visited, area);
    const [producer, reader] = edges.toSorted((a, b) => length(a) - length(b))[0] ?? [];
    const [theirs, ours] = side === "producer" ? [producer, reader] : [reader, producer];
    const node = theirs ?? anyOp(area);
    tags.set(node, {
      node,
      state: status,
      text: `${SIGNS[status]} ${code === "circle" ? "circle" : status}`,
    });
    focus.push(ours ?? anyOp(visited), node);
  }
  if (!focus.length) focus.push(anyOp(visited));
  tags.set(focus[0], { node: focus[0], state: "visited", text: `${SIGNS.visited} visited` });
  const hot = (account?.circles ?? []).flatMap((path) =>
    path.slice(1).flatMap((to, hop) => areas.between(path[hop], to)),
  );
  return {
    groups,
    tags: [...tags.values()],
    hot,
    focus: [...new Set(focus)],
    caption: account?.sentence ?? "",
  };
}
