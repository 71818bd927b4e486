// What each token's colour means.
import type { ModelCard, Token } from "./api.js";
import { byId, element } from "./dom.js";

type Origin = Pick<Token, "source" | "exit">;

/** From the shallowest exit to the deepest. Unchecked tokens are warm, and checked ones cool. */
const HUES = { draft: [135, 175], lookup: [215, 215], early: [48, -25] } as const;

export function describeOrigin({ source, exit }: Origin): string {
  return {
    full: "full model",
    draft: `drafted at layer ${exit}, checked`,
    lookup: "guessed from earlier text, checked",
    early: `left at layer ${exit}, unchecked`,
  }[source];
}

export class Legend {
  #layers: Readonly<Record<keyof typeof HUES, readonly (number | null)[]>> = { draft: [], lookup: [], early: [] };

  show({ exit: { layers, drafter } }: ModelCard): void {
    this.#layers = { draft: layers.slice(0, 1), lookup: [null], early: layers.filter((layer) => layer !== drafter) };
    const origins = (["draft", "lookup", "early"] as const).flatMap((source) =>
      this.#layers[source].map((exit) => ({ source, exit })),
    );
    const keys = [{ source: "full", exit: null } as const, ...origins].map((one) =>
      this.span(one, describeOrigin(one)),
    );
    keys.push(element("span", "differs", "differs in a comparison"));
    byId("sources").replaceChildren(...keys.map((key) => element("li", "", key)));
  }

  span({ source, exit }: Origin, ...content: (Node | string)[]): HTMLElement {
    const span = element("span", source, ...content);
    if (source === "full") return span;
    const [[first, last], layers] = [HUES[source], this.#layers[source]];
    span.style.setProperty(
      "--hue",
      `${first + ((last - first) * Math.max(0, layers.indexOf(exit))) / Math.max(1, layers.length - 1)}`,
    );
    return span;
  }
}
