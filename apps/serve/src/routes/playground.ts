import { readdirSync, readFileSync } from "node:fs";
import { extname } from "node:path";
import { defineSiteRoute, type Route } from "../route.js";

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

/** The file is read now, so that no request names a path. */
function routeFor(folder: URL, name: string): Route {
  const content = readFileSync(new URL(name, folder));
  const headers = { "content-security-policy": POLICY, "cache-control": "no-cache" };
  return defineSiteRoute({
    method: "GET",
    url: name === "index.html" ? "/" : `/playground/${name}`,
    isPublic: true,
    isQuiet: true,
    handle({ exchange: { reply } }) {
      reply.type(`${TYPES[extname(name)]}; charset=utf-8`).headers(headers);
      return content;
    },
  });
}

export const playgroundRoutes: readonly Route[] = FOLDERS.flatMap((folder) =>
  readdirSync(folder).flatMap((name) => (extname(name) in TYPES ? routeFor(folder, name) : [])),
);
