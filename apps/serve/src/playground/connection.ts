// The form for the key, and finding out which models the server has now.
import type { Api, ApiError, ListedModel, ModelCard } from "./api.js";
import { byId } from "./dom.js";

const RETRY_MS = 1000;

const form: HTMLFormElement = byId<HTMLFormElement>("unlock");

export class Connection {
  #retry: number | undefined;
  #isKeyNew: boolean = false;

  /** `onModels` hears each list that the server gives, and gives the generator that is chosen, if there is one. */
  constructor(
    readonly api: Api,
    private readonly onModels: (models: readonly ListedModel[]) => ModelCard | undefined,
  ) {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      // Anything else is not a key, and could not be sent in a header.
      api.key = byId("key")
        .value.trim()
        .replace(/[^!-~]/g, "?");
      this.#isKeyNew = true;
      this.look();
    });
    // Someone who restarts the server does so in another window.
    addEventListener("focus", () => this.look());
  }

  /** As `model`, for a caller that needs only what it shows on the page. */
  look(): void {
    this.model().catch(() => {});
  }

  /** If this fails, the page asks for the key or keeps trying, until the server answers. */
  async model(signal?: AbortSignal): Promise<ModelCard | undefined> {
    const { key } = this.api;
    const models = await this.api.models(signal).catch((error: ApiError) => {
      if (!signal?.aborted && key === this.api.key) this.#showFailure(error);
      throw error;
    });
    const wasLocked = !form.hidden;
    [form.hidden, this.#isKeyNew, byId("key").value, byId("status").textContent] = [true, false, "", ""];
    const card = this.onModels(models);
    if (wasLocked) byId("prompt").focus({ preventScroll: true });
    return card;
  }

  #showFailure({ code, message }: ApiError): void {
    const needsKey = code === "invalid_api_key";
    byId("status").textContent = needsKey ? "" : message;
    clearTimeout(this.#retry);
    if (!needsKey) this.#retry = setTimeout(() => this.look(), RETRY_MS);
    if (!needsKey || !(form.hidden || this.#isKeyNew)) return;
    byId("key-problem").textContent = this.#isKeyNew ? "That key is wrong." : this.api.key && "The key has changed.";
    [form.hidden, this.#isKeyNew] = [false, false];
    // The rest of a message that is being typed must not go into the key's box.
    if (document.activeElement === byId("prompt") && byId("prompt").value !== "") return;
    byId("key").focus({ preventScroll: true });
    byId("key").select();
  }
}
