import { Api, type ListedModel, type ModelCard } from "./api.js";
import { Connection } from "./connection.js";
import { Conversation } from "./conversation.js";
import { byId } from "./dom.js";
import { Legend } from "./legend.js";
import { showModelList } from "./model-list.js";
import { loadSession, type Session, saveSession } from "./session.js";
import { settingValues, showSettings, watchSettings } from "./settings.js";

const session: Session = loadSession();
const legend: Legend = new Legend();
const connection: Connection = new Connection(new Api(), showModels);
const conversation: Conversation = new Conversation(session, connection, legend, save);

function save(): void {
  byId("unsaved").hidden = saveSession(session);
}

function showModels(models: readonly ListedModel[]): ModelCard | undefined {
  const card = showModelList(models, session.picked, (name) => {
    session.picked = name;
    showModels(models);
  });
  if (card) showModel(card);
  else byId("workspace").hidden = true;
  return card;
}

/** Another model brings its own mode, threshold and temperature. */
function showModel(card: ModelCard): void {
  const [json, isFirst] = [JSON.stringify(card), byId("workspace").hidden];
  if (json === session.card && !isFirst) return;
  const { mode, threshold, temperature, ...others } = session.settings;
  const { turns, draft } = session.chat;
  showSettings(card, json === session.card ? session.settings : others, turns.length > 0 || draft !== "");
  Object.assign(session, { card: json, settings: settingValues() });
  legend.show(card);
  byId("workspace").hidden = false;
  conversation.refresh();
  if (isFirst) byId("prompt").focus({ preventScroll: true });
}

watchSettings(() => {
  session.settings = settingValues();
  conversation.refresh();
});
// A reload hides the page first, and so does a phone before it discards a tab.
document.addEventListener("visibilitychange", save);
addEventListener("pagehide", save);
history.scrollRestoration = "manual";
connection.look();
