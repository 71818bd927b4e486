import { cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Shell } from "zx";
import { shellIn } from "./shell.js";

/** A new user's folder, outside the checkout. */
export interface Project {
  readonly folder: string;
  /** For package managers, which keep their caches. */
  readonly install: Shell;
  /** For Offramp, with empty caches and no Hub. */
  readonly run: Shell;
}

export interface ProjectOptions {
  /** Fields of its package.json. */
  readonly manifest?: object;
  readonly hasCompiler?: boolean;
}

const OFFLINE = { HF_HUB_OFFLINE: "1", NEXT_TELEMETRY_DISABLED: "1" };

export async function createProject(folder: string, { manifest, hasCompiler }: ProjectOptions = {}): Promise<Project> {
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "package.json"), JSON.stringify({ private: true, type: "module", ...manifest }));
  const compiler = hasCompiler ? {} : { CXX: join(folder, "no-compiler") };
  return {
    folder,
    install: shellIn(folder, compiler),
    run: shellIn(folder, { ...compiler, XDG_CACHE_HOME: join(folder, "cache"), ...OFFLINE }),
  };
}

/** Copies the files that the READMEs speak of, notes.txt and runs/notes, from the project that has made the run. */
export async function copyNotes(from: string, to: string): Promise<void> {
  for (const path of ["notes.txt", "runs/notes"]) await cp(join(from, path), join(to, path), { recursive: true });
}
