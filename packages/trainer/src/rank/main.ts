// What a thread or an MPI process runs, as one rank of a run.
import { crewMain, type RankMain } from "@offramp/core-parallel";
import { Member } from "./member.js";

export default crewMain((context) => new Member(context)) as RankMain;
