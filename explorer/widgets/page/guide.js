// The Guide tab of the stepper: what a step shows, and the words that its sentences use.
import { h } from "./dom.js";

const INTRODUCTION =
  "Each op starts in an area of its own, and each area that is left at the end becomes one kernel. " +
  "MindSpore's rules, called patterns, take turns. In one step, a pattern visits one area (●), and takes (✓) " +
  "or refuses (✕) each neighbour. Press → for the next step.";

const WORDS = [
  [
    "class",
    "How hard an area's work is to fuse. From easiest to hardest: RESHAPE, ELEMWISE (element by element), " +
      "BROADCAST (stretches a tensor), REDUCE (such as a sum) and OPAQUE (such as a MatMul).",
  ],
  ["light", "An area whose class is BROADCAST or easier."],
  ["producer, user", "An area whose result this one reads, and an area that reads this one's result."],
  ["injective", "An edge over which each element is read once. A broadcast edge, drawn dashed, is the other kind."],
  ["volume", "The number of elements that an area computes."],
  [
    "circle",
    "Two areas cannot merge if data also flows between them through a third: the kernel would wait for itself. " +
      "The reach table records which areas lead to which.",
  ],
  ["trimmed", "A neighbour that fits the pattern, but is dropped since the area would pass the size limit."],
  ["basic mode", "An area in basic mode gets no kernel: its op runs as MindSpore's own operator."],
];

export const guide = () =>
  h(
    ".guide",
    null,
    h("p.text", null, INTRODUCTION),
    h(
      "dl.facts",
      null,
      WORDS.map(([word, meaning]) => [h("dt", null, word), h("dd", null, meaning)]),
    ),
  );
