// The page inside Jupyter: questions go to the kernel, and the page's state is kept in the widget's traits.
import { App } from "./app.js";
import { Connection } from "./connection.js";
import { h } from "./dom.js";

const SHARED = ["cluster", "step", "selected", "tab", "predict", "options"];

/** @param {{ model: any, el: HTMLElement }} view */
async function render({ model, el }) {
  const channelId = model.get("_channel").replace("IPY_MODEL_", "");
  /** @type {import("./connection.js").Channel} */
  const channel = await model.widget_manager.get_model(channelId);
  const connection = new Connection(channel, (isLost) => app.showLoss(isLost));
  const shared = () =>
    /** @type {import("./app.js").State} */ ({
      ...Object.fromEntries(SHARED.map((key) => [key, channel.get(key)])),
      cluster: channel.get("cluster") - 1, // the trait counts from 1
    });
  const bookmark = model.get("_bookmark");
  if (bookmark) history.replaceState(null, "", `?view=${bookmark}`);

  let isSaving = false;
  const app = new App(connection, {
    run: channel.get("run"),
    state: shared(),
    fillsWindow: Boolean(bookmark),
    // At once: sent late, it would undo what Python has set since. The model itself merges bursts.
    onChange(state) {
      isSaving = true;
      channel.set({ ...state, cluster: state.cluster + 1 });
      channel.save_changes();
      isSaving = false;
    },
  });
  // Another view may hear of a new run first; its position means nothing in the run still shown here.
  const follow = () => !isSaving && app.run.serial === channel.get("run").serial && app.set(shared());
  channel.on("change:run", () => app.showRun(channel.get("run")), connection);
  channel.on(SHARED.map((key) => `change:${key}`).join(" "), follow, connection);
  // The output after this one is a picture for when the notebook is opened without its kernel.
  const saved = `[data-fx-saved="${channelId}"]`;
  const hiding = h("style", null, `${saved}, .jp-OutputArea-child:has(${saved}) { display: none !important; }`);
  app.element.append(hiding);
  el.append(app.element);
  return () => {
    app.close();
    connection.close();
  };
}

export default { render };
