/** A binary heap. `pop` returns the item that precedes all the others. */
export class Heap<T> {
  private readonly items: T[] = [];

  constructor(private readonly precedes: (a: T, b: T) => boolean) {}

  push(item: T): void {
    const { items } = this;
    let at = items.length;
    while (at > 0) {
      const parent = (at - 1) >> 1;
      if (!this.precedes(item, items[parent] as T)) break;
      items[at] = items[parent] as T;
      at = parent;
    }
    items[at] = item;
  }

  pop(): T | undefined {
    const { items } = this;
    const first = items[0];
    const moved = items.pop() as T;
    if (items.length === 0) return first;
    let at = 0;
    for (let child = 1; child < items.length; child = 2 * at + 1) {
      if (child + 1 < items.length && this.precedes(items[child + 1] as T, items[child] as T)) child++;
      if (!this.precedes(items[child] as T, moved)) break;
      items[at] = items[child] as T;
      at = child;
    }
    items[at] = moved;
    return first;
  }
}
