import { Communicator } from "./collectives/communicator.js";

export interface Layout {
  readonly data: number;
  readonly tensor: number;
  readonly pipeline: number;
}

export const ranksIn = ({ data, tensor, pipeline }: Layout): number => data * tensor * pipeline;

/**
 * A rank's three groups. Its number is tensor + T (data + D pipeline), so the ranks that talk most are neighbours, and
 * on one host if they fit. By default it is a mesh of one.
 */
export class Mesh {
  readonly tensor: Communicator;
  readonly data: Communicator;
  readonly pipeline: Communicator;

  constructor(
    readonly world: Communicator = Communicator.alone(),
    layout: Layout = { data: 1, tensor: 1, pipeline: 1 },
  ) {
    if (ranksIn(layout) !== world.size)
      throw new RangeError(`${world.size} ranks do not make a mesh of ${ranksIn(layout)}`);
    const along = (size: number, stride: number): Communicator => {
      const first = world.rank - (Math.floor(world.rank / stride) % size) * stride;
      return world.group(Array.from({ length: size }, (_, place) => first + place * stride));
    };
    this.tensor = along(layout.tensor, 1);
    this.data = along(layout.data, layout.tensor);
    this.pipeline = along(layout.pipeline, layout.tensor * layout.data);
  }
}
