import { Api, ApiError, type ModelCard } from "./api.js";
import { Conversation } from "./conversation.js";
import { byId } from "./dom.js";
import { Legend } from "./legend.js";
import { setUpSettings } from "./settings.js";

const RETRY_MS = 1000;

const api: Api = new Api();

function askForKey(): Promise<string> {
  const form = byId<HTMLFormElement>("unlock");
  form.hidden = false;
  byId("key").select();
  byId("key").focus();
  return new Promise((resolve) => {
    form.onsubmit = (event): void => {
      event.preventDefault();
      // Anything else is not a key, and could not be sent in a header.
      resolve(
        byId("key")
          .value.trim()
          .replace(/[^!-~]/g, "?"),
      );
    };
  });
}

/** Waits for the key if one is needed, and for the model if it is loading. */
async function connect(): Promise<ModelCard> {
  for (;;) {
    try {
      return await api.model();
    } catch (error) {
      const needsKey = error instanceof ApiError && error.status === 401;
      byId("problem").textContent = needsKey ? api.key && "That key is wrong." : (error as Error).message;
      if (needsKey) api.key = await askForKey();
      else await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

const model: ModelCard = await connect();
const conversation: Conversation = new Conversation(api, new Legend(model));
setUpSettings(model, (name) => {
  if (name === "task") conversation.clear();
  conversation.refresh();
});
conversation.refresh();
byId("model").textContent = model.id;
byId("problem").textContent = "";
byId("unlock").hidden = true;
byId("workspace").hidden = false;
byId("prompt").focus();
