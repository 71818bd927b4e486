export { Communicator } from "./collectives/communicator.js";
export { type Crew, crewMain, Followed, withCrew } from "./crew.js";
export { HungRankError, RankError } from "./job/errors.js";
export type { Job, JobEvents, Port, RankContext, RankMain, Venue } from "./job/job.js";
export { type Layout, Mesh, ranksIn } from "./mesh.js";
export { fillingRoutes, type PipelineStep, pipelineSchedule, type Route, wholeRoutes } from "./schedule.js";
export { balancedSpans, evenSpans, type Span } from "./shares.js";
export { cutTiles, pasteTiles, type Split, sizeOfTiles, type Tile, tilesOfRows, wholeTile } from "./tiles.js";
export { chooseVenue, launch, ranksOnHost } from "./venue.js";
