// What a thread or an MPI process runs, as one rank of a run.

import { crewMain, type RankMain } from "@offramp/core-parallel";
import { createRank } from "./rank.js";

export default crewMain(createRank) as RankMain;
