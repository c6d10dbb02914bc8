// The page as a file of its own: every answer was worked out when the report was written.
import { App } from "./app.js";

const keyOf = (question, details) => question + JSON.stringify(Object.entries(details).sort());

const packed = Uint8Array.from(atob(document.getElementById("fx-content").textContent), (c) =>
  c.charCodeAt(0),
);
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
const { run, answers } = await new Response(unpacked).json();
const stored = new Map(answers.map(([question, details, answer]) => [keyOf(question, details), answer]));

const backend = {
  isLive: false,
  async ask(question, details) {
    const answer = stored.get(keyOf(question, details));
    if (answer === undefined)
      throw new Error("The report does not hold this. Open the model in Fusion Explorer.");
    return answer;
  },
};

const state = { cluster: run.largest, step: 0, selected: "", tab: "overview", predict: false, options: {} };
document.body.append(new App(backend, { run, state, fillsWindow: true }).element);

export default undefined;
