// A set-up file for AddressSanitizer. Pools and alignment leave slack around the addon's arrays, in which a stray access
// would go unseen, so this hands it copies that fill their allocations.
import { loadAddon } from "../src/native/addon.js";

const addon = await loadAddon();
const bytesOf = (view) => Buffer.from(view.buffer, view.byteOffset, view.byteLength);

for (const [name, kernel] of Object.entries(addon)) {
  addon[name] = (...args) => {
    const copies = [];
    const exact = (value) => {
      if (Array.isArray(value)) return value.map(exact);
      if (!ArrayBuffer.isView(value)) return value;
      const same = ({ view }) => ["buffer", "byteOffset", "length"].every((key) => view[key] === value[key]);
      if (!copies.some(same)) copies.push({ view: value, copy: value.slice() });
      return copies.find(same).copy;
    };
    const result = kernel(...args.map(exact));
    // Views can overlap, so only those that were written go back.
    const written = copies.filter(({ view, copy }) => !bytesOf(view).equals(bytesOf(copy)));
    for (const { view, copy } of written) view.set(copy);
    return result;
  };
}
