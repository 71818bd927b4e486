import { Communicator, evenSpans, type Span } from "@offramp/core-parallel";
import type { Ops, Tensor, VocabularyShard } from "@offramp/kernels";
import type { Parameter } from "./parameter.js";
import { consume, KEEP_ALL } from "./tensors.js";

/**
 * The ranks that share each layer, as one pass sees them. Between a sublayer's projections each has its own features
 * of every row. Elsewhere each has the residual stream: all of its rows or, with sequence parallelism, its own.
 */
export class TensorGroup {
  /** With sequence parallelism. */
  readonly ownRows: Span | undefined;
  readonly #rowSpans: readonly Span[] | undefined;

  constructor(
    private readonly ops: Ops,
    readonly ranks: Communicator = Communicator.alone(),
    /** The rows of the pass, if they are shared out. */
    private readonly rows?: number,
  ) {
    this.#rowSpans = rows === undefined ? undefined : evenSpans(rows, ranks.size);
    this.ownRows = this.#rowSpans?.[ranks.rank];
  }

  #sharesOf(values: Float32Array): Float32Array[] {
    const width = values.length / (this.rows as number);
    return this.#rowSpans?.map(({ first, count }) => values.subarray(first * width, (first + count) * width)) ?? [];
  }

  /** Consumes this rank's term, and gives all the rows of the sum. */
  #sumAll(term: Tensor): Tensor {
    if (this.ranks.size === 1) return term;
    return consume(term, () =>
      this.ops.build(term.shape, (sum) => {
        sum.set(this.ops.view(term));
        this.ranks.allReduce(sum);
      }),
    );
  }

  /** Consumes this rank's term, and gives the sum as the residual stream is held. */
  sum(term: Tensor): Tensor {
    if (!this.ownRows) return this.#sumAll(term);
    const shape = [this.ownRows.count, term.shape[1] as number];
    const shares = this.#sharesOf(this.ops.view(term));
    const sum = this.ops.build(shape, (own) => {
      own.set(shares[this.ranks.rank] as Float32Array);
      this.ranks.reduceScatter(shares.with(this.ranks.rank, own));
    });
    term.dispose();
    return sum;
  }

  /** Lends `use` all the rows of what is held as the residual stream is. */
  withAllRows<Result>(own: Tensor, use: (all: Tensor) => Result): Result {
    if (!this.ownRows) return use(own);
    const all = this.ops.build([this.rows as number, own.shape[1] as number], (values) => {
      const shares = this.#sharesOf(values);
      shares[this.ranks.rank]?.set(this.ops.view(own));
      this.ranks.allGather(shares);
    });
    return consume(all, use);
  }

  /** Consumes all the rows, and gives those that this rank holds. */
  keepOwnRows(all: Tensor): Tensor {
    const { ownRows } = this;
    return ownRows ? consume(all, () => this.ops.sliceRows(all, ownRows.first, ownRows.count)) : all;
  }

  /** Of scales for equal runs of the rows, those for the rows that this rank holds. */
  ownScales(scales: Float32Array): Float32Array {
    if (!this.ownRows) return scales;
    const [{ first, count }, run] = [this.ownRows, (this.rows as number) / scales.length];
    return Float32Array.from({ length: count }, (_, row) => scales[Math.floor((first + row) / run)] as number);
  }

  #idsIn({ split }: Parameter): Span | undefined {
    return split?.tiles[this.ranks.rank]?.[0]?.rows;
  }

  /** What a loss needs to know of an output matrix that is split. */
  shardOf(output: Parameter): VocabularyShard | undefined {
    const gather = (values: Float32Array): Float32Array[] => {
      const all = Array.from({ length: this.ranks.size }, (_, rank) =>
        rank === this.ranks.rank ? values : values.slice(),
      );
      this.ranks.allGather(all);
      return all;
    };
    const ids = this.#idsIn(output);
    return ids && { firstId: ids.first, gather };
  }

  /** Consumes this rank's logits, for its rows of an output matrix that is split, and gives those of every token. */
  gatherLogits(own: Tensor, { split, whole }: Parameter): Tensor {
    const [rows, count] = own.shape as [number, number];
    const vocabulary = whole.shape[0] as number;
    const spans = split?.tiles.map(([tile]) => tile?.rows as Span) ?? [];
    return consume(own, () =>
      this.ops.build([rows, vocabulary], (all) => {
        const shares = spans.map((span) =>
          Array.from({ length: rows }, (_, row) => all.subarray(row * vocabulary + span.first).subarray(0, span.count)),
        );
        const values = this.ops.view(own);
        for (const [row, share] of shares[this.ranks.rank]?.entries() ?? [])
          share.set(values.subarray(row * count, (row + 1) * count));
        this.ranks.allGather(shares);
      }),
    );
  }

  /** Another rank's id is looked up as this one's first, and its row multiplied by zero. */
  #placesOf(ids: Int32Array, { first, count }: Span): { places: Int32Array; ownOnly(rows: Tensor): Tensor } {
    const isOwn = Float32Array.from(ids, (id) => (id >= first && id < first + count ? 1 : 0));
    return {
      places: ids.map((id, row) => (isOwn[row] ? id - first : 0)),
      ownOnly: (rows) => this.ops.dropout(rows, KEEP_ALL, isOwn),
    };
  }

  /** As `ops.embedding`, for a table that may be split or packed. Every rank gets every row. */
  lookUp(table: Parameter, ids: Int32Array): Tensor {
    const rowsAt = (places: Int32Array): Tensor => table.packed?.lookUp(places) ?? this.ops.embedding(table, places);
    const own = this.#idsIn(table);
    if (!own) return rowsAt(ids);
    const { places, ownOnly } = this.#placesOf(ids, own);
    return this.#sumAll(consume(rowsAt(places), ownOnly));
  }

  lookUpBackward(gradient: Tensor, table: Parameter, ids: Int32Array): void {
    const own = this.#idsIn(table);
    if (own) {
      const { places, ownOnly } = this.#placesOf(ids, own);
      consume(ownOnly(gradient), (rows) => this.ops.embeddingBackward(rows, table, places));
    } else {
      this.ops.embeddingBackward(gradient, table, ids);
    }
  }
}
