// Required, not imported: to import CommonJS, Node first scans all of it for its exports, in every process and thread.
import tf = require("@tensorflow/tfjs-core");

export { tf };
