/** The folder of some exits, and that of the model which they belong on. */
export interface ModelFolders {
  readonly exits: string;
  readonly base: string;
}

/** Where a model's files are: one folder or, for tuned exits, two. It can be posted to a worker. */
export type LocatedModel = string | ModelFolders;

export function foldersOf(located: LocatedModel): ModelFolders {
  return typeof located === "string" ? { exits: located, base: located } : located;
}
