// The server's models: a menu of those that write text, and a note on how to call the others.
import type { ListedModel, ModelCard } from "./api.js";
import { byId, element } from "./dom.js";

const CALLS: Readonly<Record<string, { readonly path: string; readonly body: object }>> = {
  embedder: { path: "v1/embeddings", body: { input: ["Some text"] } },
  reranker: { path: "v1/rerank", body: { query: "A question", documents: ["Some text"] } },
  classifier: { path: "classify", body: { prompt: "Some text" } },
};

const picker: HTMLSelectElement = byId<HTMLSelectElement>("picker");
/** As JSON. Drawing the same list again would close an open menu, and drop a selection. */
let shown: string = "";

function noteOn({ id, kind }: ListedModel): HTMLElement {
  const { path, body } = CALLS[kind] as (typeof CALLS)[string];
  const call = `POST ${new URL(path, location.href).pathname} ${JSON.stringify({ model: id, ...body })}`;
  return element("li", "", element("bdi", "", id), ` (${kind}): `, element("code", "", call));
}

/** Gives the generator that was `picked` or, if the server has none such, the first that can chat, or the first. */
export function showModelList(
  models: readonly ListedModel[],
  picked: string | undefined,
  onPick: (name: string) => void,
): ModelCard | undefined {
  const generators = models.filter((model): model is ModelCard => model.kind === "generator");
  const card = generators.find(({ id }) => id === picked) ?? generators.find(({ chat }) => chat) ?? generators[0];
  if (shown !== JSON.stringify(models)) {
    shown = JSON.stringify(models);
    picker.replaceChildren(...generators.map(({ id }) => new Option(id, id)));
    byId("other-models").replaceChildren(...models.filter(({ kind }) => kind !== "generator").map(noteOn));
  }
  byId("others").hidden = generators.length === models.length;
  picker.hidden = generators.length < 2;
  if (card && picker.value !== card.id) picker.value = card.id;
  picker.onchange = () => onPick(picker.value);
  Object.assign(byId("model"), { textContent: card?.id ?? "", hidden: generators.length !== 1 });
  return card;
}
