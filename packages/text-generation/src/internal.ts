// For Offramp's other packages, which pin this one's version. It may change in any release.

export * from "./index.js";
export { engineSettings, generationSettings } from "./settings.js";
