// A Next.js route that calls the provider, installed from the tarballs: in development and built, with each bundler.
import assert from "node:assert/strict";
import { cp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pretrain } from "@offramp/trainer";
import { argv } from "zx";
import { installWithPnpm } from "../release/installs.js";
import { pack } from "../release/pack.js";
import { knownRanges, packageNamed } from "../release/packages.js";
import type { Project } from "../release/project.js";
import { documentedSetting } from "../release/real-projects.js";
import { ROOT } from "../workspace.js";

const NEXT = { next: "16.5.3", react: "19.3.1", "react-dom": "19.3.1" };
/** `--bundler` names one. */
const BUNDLERS: readonly string[] = argv.bundler ? [argv.bundler] : ["turbopack", "webpack"];

/** Starts a server on a port of the system's choosing, and gives the route's answer. */
async function answerOf({ run }: Project, command: readonly string[]): Promise<{ output?: string; error?: string }> {
  const server = run({ nothrow: true })`${command} --hostname 127.0.0.1 --port 0`;
  try {
    const url = await new Promise<string>((resolve, reject) => {
      let printed = "";
      server.stdout.on("data", (chunk) => {
        printed += chunk;
        const [, found] = /(http:\/\/127\.0\.0\.1:\d+).*Ready/s.exec(printed) ?? [];
        if (found) resolve(found);
      });
      void server.then(({ stderr }) => reject(new Error(`Next.js ended early: ${stderr}`)));
    });
    const response = await fetch(`${url}/api/reply`, { method: "POST" });
    assert(response.ok, `The route gave ${response.status}: ${(await response.clone().text()).slice(0, 2000)}`);
    return (await response.json()) as object;
  } finally {
    if (!server.output) await server.kill();
    await server;
  }
}

export async function checkNext(scratch: string): Promise<void> {
  const folder = join(scratch, "app");
  const dependencies = { ...knownRanges(packageNamed("ai-sdk"), ["@offramp/ai-sdk", "ai", "zod"]), ...NEXT };
  const project = await installWithPnpm(folder, await pack(join(scratch, "tarballs")), dependencies);
  await cp(join(ROOT, "tools", "fixtures", "next"), folder, { recursive: true });
  const { folder: model } = await pretrain({
    ...{ data: [join(ROOT, "LICENSE")], out: join(scratch, "run"), cacheDir: scratch, valTokens: 256 },
    model: { layers: 2, hidden: 32, heads: 2, vocabSize: 300 },
    training: { steps: 1, batchSize: 1, seqLength: 64 },
    calibration: { measureSeconds: 0, tokens: 256 },
  });
  await writeFile(join(folder, ".env"), `MODEL=${model}\n`);

  const next = [process.execPath, join(folder, "node_modules", "next", "dist", "bin", "next")];
  const setting = await documentedSetting("serverExternalPackages");
  const configure = async (line: string): Promise<void> => {
    await rm(join(folder, ".next"), { recursive: true, force: true });
    await writeFile(join(folder, "next.config.js"), `export default { ${line} };\n`);
  };
  const expectReply = async (label: string, args: readonly string[]): Promise<void> => {
    const { output, error } = await answerOf(project, [...next, ...args]);
    console.log(`${label}: ${output ?? error}`);
    assert.match(output ?? "", /^(yes|no)$/);
  };
  for (const bundler of BUNDLERS) {
    await configure(setting);
    await expectReply(`${bundler}, in development`, ["dev", `--${bundler}`]);
    await project.run`${next} build --${bundler}`;
    await expectReply(`${bundler}, built`, ["start"]);

    await configure("");
    await project.run`${next} build --${bundler}`;
    const { output, error } = await answerOf(project, [...next, "start"]);
    console.log(`${bundler}, built without the setting: ${output ?? error}`);
    assert(output ?? error?.includes(setting), "Without the setting, the route must work or name it");
  }
}
