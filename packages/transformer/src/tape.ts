import type { Ops, Tensor } from "@offramp/kernels";
import { consume, disposeAll } from "./tensors.js";

interface Step {
  readonly output: Tensor;
  /** What else it keeps for `backward`. */
  readonly saved: readonly Tensor[];
  /** Owns the output's gradient, and hands on those of its inputs with `addGradient`. */
  readonly backward: (outputGradient: Tensor) => void;
}

/** The steps of a forward pass, to be walked back. It owns their tensors, and frees each as soon as the walk has passed it. */
export class Tape {
  readonly #steps: Step[] = [];
  readonly #gradients: Map<Tensor, Tensor> = new Map();
  readonly #remakes: Map<Tensor, () => Tensor> = new Map();
  readonly #remade: Map<Tensor, Tensor> = new Map();

  constructor(private readonly ops: Ops) {}

  record(output: Tensor, backward: Step["backward"], saved: readonly Tensor[] = []): Tensor {
    this.#steps.push({ output, saved, backward });
    return output;
  }

  /** Frees a tensor now that no backward step will read, unless it is not the tape's own. */
  release(tensor: Tensor): void {
    if (this.#steps.some(({ output }) => output === tensor)) tensor.dispose();
  }

  /** On a tape that will be shrunk: says that a step's output is cheap to make again, and that the walk reads it only through `valuesOf`. */
  canRemake(output: Tensor, remake: () => Tensor): void {
    this.#remakes.set(output, remake);
  }

  /** Until the walk, frees what it can remake, and holds the other outputs in bf16 where the backend can. `output` stays as it is. */
  shrink(output: Tensor): void {
    this.#remakes.delete(output);
    for (const step of this.#steps) {
      if (this.#remakes.has(step.output)) step.output.dispose();
      else if (step.output !== output) this.ops.narrow?.shrink(step.output);
    }
  }

  /** A tensor's values during the walk, which the tape still owns. */
  valuesOf(tensor: Tensor): Tensor {
    const remake = this.#remakes.get(tensor);
    if (!remake) return tensor;
    const values = this.#remade.get(tensor) ?? remake();
    this.#remade.set(tensor, values);
    return values;
  }

  /** Consumes a term of a tensor's gradient. */
  addGradient(tensor: Tensor, term: Tensor): void {
    const sum = this.#gradients.get(tensor);
    this.#gradients.set(tensor, sum ? consume(term, () => this.ops.add(sum, term)) : term);
  }

  /** The caller owns the sum of the terms so far. */
  takeGradient(tensor: Tensor): Tensor | undefined {
    const gradient = this.#gradients.get(tensor);
    this.#gradients.delete(tensor);
    return gradient;
  }

  /** Consumes the gradient of `output`, adds to those of the parameters, frees everything, and gives that of `input`. */
  backward(output: Tensor, outputGradient: Tensor, input?: Tensor): Tensor | undefined {
    this.addGradient(output, outputGradient);
    for (const step of this.#steps) this.ops.narrow?.restore(step.output);
    for (const step of this.#steps.splice(0).reverse()) {
      const gradient = this.takeGradient(step.output);
      if (gradient) step.backward(gradient);
      disposeAll([step.output, ...step.saved]);
      this.#remade.get(step.output)?.dispose();
    }
    const inputGradient = input && this.takeGradient(input);
    disposeAll([...this.#gradients.values()]);
    return inputGradient;
  }

  /** In place of `backward`: frees all but `output`, which the caller then owns. If it is not the tape's, that is a copy. */
  keepOnly(output: Tensor): Tensor {
    const own = this.#steps.splice(0).flatMap((step) => [step.output, ...step.saved]);
    disposeAll(own.filter((tensor) => tensor !== output));
    return own.includes(output) ? output : this.ops.scale(output, 1);
  }
}
