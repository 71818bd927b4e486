// Each thread or process that a test starts imports some 300 modules, which takes longer than most tests' own work.
const { promises, readFileSync } = require("node:fs");

const { readFile } = promises;
const ENGLISH_ONLY = 'export { default as en } from "./en.js";';

// Node 20's loader reads a module through this function, by URL, in four trips to the thread pool.
promises.readFile = async (file, ...options) => {
  if (!(file instanceof URL && /\.m?js$/.test(file.pathname)) || options.length > 0) return readFile(file, ...options);
  // A fifth of the modules are zod's translations, which nothing here uses.
  return file.pathname.endsWith("/zod/v4/locales/index.js") ? Buffer.from(ENGLISH_ONLY) : readFileSync(file);
};
