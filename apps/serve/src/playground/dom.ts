export const byId = <Element extends HTMLElement = HTMLInputElement>(id: string): Element =>
  document.getElementById(id) as Element;

/** Strings become text nodes. Nothing on this page is ever parsed as HTML. */
export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}
