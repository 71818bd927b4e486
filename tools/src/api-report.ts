// Compares the packages' public API with api-report.md. `--write` brings that file up to date instead.
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { $, argv } from "zx";
import { PACKAGES, SCOPE } from "./release/packages.js";
import { ROOT } from "./workspace.js";

const REPORT = join(ROOT, "tools", "api-report.md");
const HEADING = `# API report

What the packages' main entries export, and every type that those lead to. Each namespace is a package.
A member or a parameter's type that is not listed here is internal.
\`pnpm format\` writes this file, and \`pnpm lint\` fails if it is out of date. A release may add to it, but not take away.
`;

/** One entry for all the packages, so that a type which several of them use is listed once. */
async function extract(folder: string): Promise<string> {
  const entry = join(folder, "index.d.ts");
  const lines = PACKAGES.filter(({ manifest }) => manifest.exports?.["."]).map(({ name, folder: source }) => {
    const identifier = name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
    return `export * as ${identifier} from ${JSON.stringify(join(source, "dist", "index.js"))};`;
  });
  await writeFile(entry, lines.join("\n"));
  const compilerOptions = { module: "nodenext", target: "es2023", types: ["node"], strict: true, skipLibCheck: true };
  const config = ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(ROOT, "tools", "package.json"),
    configObject: {
      projectFolder: folder,
      mainEntryPointFilePath: entry,
      bundledPackages: PACKAGES.map(({ name }) => SCOPE + name),
      compiler: { overrideTsconfig: { compilerOptions, files: [entry] } },
      apiReport: {
        ...{ enabled: true, reportFileName: "offramp", reportFolder: folder, reportTempFolder: join(folder, "draft") },
        ...{ includeForgottenExports: true, reportVariants: ["public"] },
      },
    },
  });
  Extractor.invoke(config, {
    localBuild: true,
    messageCallback: (message) => Object.assign(message, { handled: true }),
  });
  const report = (await readFile(join(folder, "offramp.public.api.md"), "utf8")).replaceAll("\r\n", "\n");
  // Its comments only say what lacks a comment.
  const code = report.slice(report.indexOf("```ts") + 5, report.lastIndexOf("```")).replace(/^ *\/\/.*\n/gm, "");
  return `\`\`\`ts\n${reachable(code.trim().split(/\n\n+/)).join("\n\n")}\n\`\`\`\n`;
}

/** The extractor drops internal members, but keeps the types that only they lead to. */
function reachable(declarations: readonly string[]): string[] {
  const nameOf = (text: string): string | undefined => /^(?:class|const|function|interface|type) (\w+)/.exec(text)?.[1];
  const kept = new Set(declarations.filter((text) => nameOf(text) === undefined));
  for (const text of kept) {
    const words = new Set(text.replace(/\/\*.*?\*\//gs, "").match(/\w+/g));
    for (const other of declarations) if (words.has(nameOf(other) ?? "")) kept.add(other);
  }
  return declarations.filter((text) => kept.has(text));
}

const scratch: string = join(ROOT, "tools", "build", "api");
await mkdir(scratch, { recursive: true });
const current: string = `${HEADING}\n${await extract(scratch)}`;
await rm(scratch, { recursive: true });
if (argv.write) {
  await writeFile(REPORT, current);
} else if (current !== (await readFile(REPORT, "utf8"))) {
  await $({ input: current, nothrow: true, verbose: true })`diff --unified ${REPORT} -`;
  console.error("The public API has changed. If that is meant, and breaks no program, run `pnpm format`.");
  process.exitCode = 1;
}
