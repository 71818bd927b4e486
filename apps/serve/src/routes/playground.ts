import { readdir, readFile } from "node:fs/promises";
import { extname } from "node:path";
import { defineRoute, type Route } from "../route.js";

/** Spelt so that the scripts are the compiled ones when this file runs from source too. */
const FOLDERS: readonly URL[] = ["../../static/", "../../dist/playground/"].map(
  (path) => new URL(path, import.meta.url),
);
const TYPES: Readonly<Record<string, string>> = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript" };
/** Should text ever reach the page as markup, it can run nothing and send nothing away. */
const POLICY: string = [
  "default-src 'none'",
  ...["script", "style", "connect"].map((kind) => `${kind}-src 'self'`),
  "img-src data:",
  ...["base-uri", "form-action", "frame-ancestors"].map((name) => `${name} 'none'`),
].join("; ");

/** A route for each file, which is read now, so that no request names a path. */
export async function playgroundRoutes(): Promise<Route[]> {
  const routes: Route[] = [];
  for (const folder of FOLDERS) {
    for (const name of await readdir(folder)) {
      const type = TYPES[extname(name)];
      if (!type) continue;
      const content = await readFile(new URL(name, folder));
      routes.push(
        defineRoute({
          method: "GET",
          url: name === "index.html" ? "/" : `/playground/${name}`,
          isPublic: true,
          isQuiet: true,
          handle({ exchange: { reply } }) {
            reply
              .type(`${type}; charset=utf-8`)
              .headers({ "content-security-policy": POLICY, "cache-control": "no-cache" });
            return content;
          },
        }),
      );
    }
  }
  return routes;
}
