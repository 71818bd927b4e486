import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "zx";
import { OFFRAMP } from "../workspace.js";
import { assertSameOutcome, type Command, finish, hashesIn, newPlace, pretraining, tuning } from "./faulty-run.js";

const NOBODY = 65_534;
const attempt = $({ quiet: true, nothrow: true });

/** Runs a command that has to fail for the user to put right, and prints what it said. */
function expectRefusal(label: string, command: readonly string[], place: string, cause: RegExp, uid?: number): void {
  const [program, ...args] = command as [string, ...string[]];
  const options = { uid, gid: uid, encoding: "utf8", timeout: 300_000, killSignal: "SIGKILL" } as const;
  const { status, stderr } = spawnSync(program, args, options);
  const message = stderr.trimEnd().split("\n").at(-1) ?? "";
  assert.equal(status, 2, `${label}:\n${stderr}`);
  assert.match(message, cause);
  assert.ok(message.includes(place), `${label} names no path: ${message}`);
  console.log(`${label}: ${message.replaceAll(place, "…")}`);
}

/** A run of 8 steps that is to be extended, and what it becomes when nothing goes wrong. */
class Extension {
  private constructor(
    private readonly command: Command,
    private readonly saved: string,
    readonly unbroken: string,
  ) {}

  static async prepare(scratch: string, command: Command): Promise<Extension> {
    const [saved, unbroken] = [newPlace(scratch, "saved"), join(scratch, "unbroken")];
    await finish([...command(saved), "--steps", "8"]);
    cpSync(saved, unbroken, { recursive: true });
    const extend: Command = (place) => [...command(place), "--steps", "12"];
    await finish(extend(unbroken));
    return new Extension(extend, saved, unbroken);
  }

  /** `fail` breaks the extension of a copy in `place`, and then lifts the fault. */
  async survive(place: string, fail: (command: string[]) => void | Promise<void>): Promise<void> {
    cpSync(this.saved, place, { recursive: true });
    await fail(this.command(place));
    const now = hashesIn(place);
    for (const [path, hash] of Object.entries(hashesIn(this.saved))) {
      if (/^run\/(checkpoints|model)\//.test(path)) assert.equal(now[path], hash, `${path} was lost`);
    }
    await finish(this.command(place));
    assertSameOutcome(place, this.unbroken);
    rmSync(place, { recursive: true });
  }
}

function leaving(bytes: number, disk: string, work: () => void): void {
  const { bavail, bsize } = statfsSync(disk);
  writeFileSync(join(disk, "filler"), Buffer.alloc(bavail * bsize - bytes));
  work();
  rmSync(join(disk, "filler"));
}

async function checkRealDisk(scratch: string, extension: Extension, pretrain: Command): Promise<void> {
  const disk = newPlace(scratch, "disk");
  if (!(await attempt`mount -t tmpfs -o size=32m tmpfs ${disk}`).ok) {
    return console.log("SKIPPED a full and a read-only disk: no tmpfs can be mounted");
  }
  const place = join(disk, "place");
  try {
    // Too little for the lock, for run.json, for the tokenizer, for the weights and for the optimizer's state.
    for (const kilobytes of [0, 4, 24, 400, 1200]) {
      await extension.survive(place, (command) =>
        leaving(1024 * kilobytes, disk, () => expectRefusal(`${kilobytes} KiB free`, command, place, /full|space/)),
      );
    }
    await extension.survive(place, async (command) => {
      await $`mount -o remount,ro ${disk}`;
      expectRefusal("read-only disk", command, place, /read-only/);
      await $`mount -o remount,rw ${disk}`;
    });
    const [tokens, states] = [pretrain(place), tuning(scratch, extension.unbroken)(place)];
    leaving(200 * 1024, disk, () => expectRefusal("no room for tokens", tokens, place, /space/));
    leaving(200 * 1024, disk, () => expectRefusal("no room for states", states, place, /full/));
  } finally {
    await attempt`umount ${disk}`;
  }
}

/** A full disk, a limit on files' size and a read-only folder must each be named, and lose nothing that was saved. */
export async function checkDisk(scratch: string): Promise<void> {
  const pretrain = await pretraining(scratch);
  const extension = await Extension.prepare(scratch, pretrain);
  await checkRealDisk(scratch, extension, pretrain);

  const place = join(scratch, "place");
  if ((await attempt`prlimit --version`).ok) {
    await extension.survive(place, (command) =>
      expectRefusal("size limit", ["prlimit", "--fsize=100000", ...command], place, /larger than/),
    );
  } else console.log("SKIPPED a limit on files' size: prlimit is missing");

  // Permissions do not bind root.
  const uid = process.getuid?.() === 0 ? NOBODY : undefined;
  if (
    process.platform === "win32" ||
    spawnSync(process.execPath, [OFFRAMP, "--help"], { uid, gid: uid }).status !== 0
  ) {
    return console.log("SKIPPED a read-only folder: no user whom permissions bind can run the command");
  }
  chmodSync(scratch, 0o755);
  await extension.survive(place, (command) => {
    chmodSync(join(place, "run"), 0o555);
    expectRefusal("read-only folder", command, place, /permission was denied/, uid);
    chmodSync(join(place, "run"), 0o755);
  });
}
