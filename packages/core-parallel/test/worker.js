// A rank that runs whatever function it is sent, as source, and gives every rank's result.
import { InputError } from "@offramp/base";
import { crewMain } from "../dist/index.js";

export default crewMain(({ world, ...place }) => ({
  run: (source, argument) =>
    world.gatherValues(new Function(`return ${source}`)()(world, argument, { ...place, InputError })),
}));
