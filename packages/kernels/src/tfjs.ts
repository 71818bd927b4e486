// Required, not imported: to import CommonJS, Node first scans all of it for its exports, in every process and thread.
import cpuBackend = require("@tensorflow/tfjs-backend-cpu");
import tf = require("@tensorflow/tfjs-core");

export { cpuBackend, tf };
