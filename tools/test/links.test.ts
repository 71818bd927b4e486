import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { ROOT } from "../src/workspace.js";

const PAGES = globSync(["*.md", "{.changeset,docs,examples,apps,packages,tools}/**/*.md"], {
  cwd: ROOT,
  ignore: ["**/{node_modules,dist,build,fixtures}/**"],
});

const proseOf = (path) => readFileSync(path, "utf8").replace(/^ *```.*?^ *```$/gms, "");

/** As GitHub makes them from headings. */
const anchorsOf = (path) =>
  [...proseOf(path).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );

function isSound(page, link) {
  const [file, anchor] = link.split("#");
  const path = join(ROOT, file ? join(dirname(page), file) : page);
  if (!existsSync(path)) return false;
  return anchor === undefined || anchorsOf(path.endsWith(".md") ? path : join(path, "README.md")).includes(anchor);
}

/** Those with no scheme, inline or in a definition. */
const linksOf = (page) =>
  [...proseOf(join(ROOT, page)).matchAll(/(?:\]\(|^\[[^\]\n]+\]: +)(?!\w+:)([^)\s]+)/gm)].map(([, link]) => link);

test("every relative link in a Markdown file leads to a file, and to a heading if it names one", () => {
  const links = PAGES.flatMap((page) => linksOf(page).map((link) => [page, link]));
  expect(links).toContainEqual(["README.md", "docs/installing.md#platforms"]);
  expect(links.filter(([page, link]) => !isSound(page, link)).map((pair) => pair.join(": "))).toEqual([]);
});

test("the README lists every page of the manual", () => {
  expect(linksOf("README.md")).toEqual(expect.arrayContaining(PAGES.filter((page) => page.startsWith("docs/"))));
});
