// `node:vm` is here for its timeout alone, which is the only way to interrupt synchronous code.

import { type Context, createContext, Script } from "node:vm";

/** For what a template's count of work cannot see, such as the inside of one filter. */
export const TIME_LIMIT_SECONDS = 3;

class OutOfTime extends Error {}

let runner: { readonly context: Context; readonly script: Script } | undefined;
let isTimed = false;

/** Inside another limit, that one holds. */
export function withinTimeLimit<Result>(seconds: number, task: () => Result): Result {
  if (isTimed) return task();
  runner ??= { context: createContext(), script: new Script("task()") };
  isTimed = true;
  try {
    return runner.script.runInContext(Object.assign(runner.context, { task }), { timeout: 1000 * seconds });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new OutOfTime(`it runs for more than ${seconds} seconds`);
  } finally {
    isTimed = false;
    runner.context.task = undefined;
  }
}

/**
 * For a task that renders many chats. Each limit starts a thread, which costs more than most renderings do, so they all
 * share one. If that runs out, the task runs again with a limit for each. So it must be safe to stop anywhere, and to repeat.
 */
export function sharingTimeLimit<Result>(task: () => Result, seconds: number = TIME_LIMIT_SECONDS): Result {
  try {
    return withinTimeLimit(seconds, task);
  } catch (error) {
    if (error instanceof OutOfTime) return task();
    throw error;
  }
}
