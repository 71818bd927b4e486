// The panel of settings.
import type { ModelCard } from "./api.js";
import { byId } from "./dom.js";

const UNCALIBRATED_THRESHOLD = 0.8;
const MODE_NOTES: Readonly<Record<string, string>> = {
  full: "Every token passes every layer.",
  speculative: "Guesses are checked, so the text is that of full.",
  "early-exit": "An exit that is confident enough has the last word, so the text may differ.",
};

const form: HTMLFormElement = byId<HTMLFormElement>("settings");
const radios = (name: string): RadioNodeList => form.elements.namedItem(name) as RadioNodeList;
const radio = (value: string): HTMLInputElement => form.querySelector(`[value="${value}"]`) as HTMLInputElement;

export const isChat = (): boolean => radios("task").value === "chat";
export const chosenMode = (): string => radios("mode").value;
export const settingsAreValid = (): boolean => form.reportValidity();

function refresh(): void {
  byId("threshold").disabled = chosenMode() !== "early-exit";
  byId("threshold-value").textContent = byId("threshold").valueAsNumber.toFixed(3);
  byId("temperature-value").textContent = byId("temperature").valueAsNumber.toFixed(2);
  byId("mode-note").textContent = MODE_NOTES[chosenMode()] ?? "";
}

/** Offers only what this model can do. `onChange` hears the name of the group or control that changed. */
export function setUpSettings({ chat, exit, max_model_len }: ModelCard, onChange: (name: string) => void): void {
  radio("chat").disabled = !chat;
  byId("no-chat").hidden = chat;
  radios("task").value = chat ? "chat" : "completion";
  radio("early-exit").disabled = exit.layers.every((layer) => layer === exit.drafter);
  radios("mode").value = exit.mode;
  byId("threshold").valueAsNumber = exit.threshold ?? UNCALIBRATED_THRESHOLD;
  const limit = byId("max-tokens");
  limit.max = `${max_model_len}`;
  limit.valueAsNumber = Math.min(limit.valueAsNumber, Math.ceil(max_model_len / 2));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    refresh();
    onChange((target as HTMLInputElement).name);
  });
  refresh();
}

/** With a seed in any case, so that two modes can be given the same one. */
export function sampling(): object {
  const seed = byId("seed").value === "" ? Math.floor(Math.random() * 2 ** 31) : byId("seed").valueAsNumber;
  return { seed, temperature: byId("temperature").valueAsNumber, max_tokens: byId("max-tokens").valueAsNumber };
}

export function exitSettings(mode: string): { mode: string; threshold?: number } {
  return mode === "early-exit" ? { mode, threshold: byId("threshold").valueAsNumber } : { mode };
}
