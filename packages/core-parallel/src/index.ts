export { Communicator } from "./communicator.js";
export { type Crew, crewMain, Followed, withCrew } from "./crew.js";
export { RankError } from "./errors.js";
export type { RankContext } from "./job.js";
export { type Layout, Mesh } from "./mesh.js";
export { type PipelineStep, pipelineSchedule, type Route, wholeRoutes } from "./schedule.js";
export { chooseVenue, type Venue } from "./settings.js";
