// Escaping is one line here. A library for it would still need this template around it.

/** HTML that is safe to put in a page as it is. */
export class Markup {
  constructor(readonly source: string) {}
}

/** `false` and `undefined` add nothing, so that `condition && html`…`` works. */
export type Content = Markup | string | number | false | undefined | readonly Content[];

/** A template whose values are escaped unless they are `Markup`, so that text stays text by default. */
export function html(literals: TemplateStringsArray, ...values: readonly Content[]): Markup {
  return new Markup(literals.map((literal, index) => literal + render(values[index])).join(""));
}

function render(content: Content): string {
  if (content === false || content === undefined) return "";
  if (content instanceof Markup) return content.source;
  if (Array.isArray(content)) return content.map(render).join("");
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
