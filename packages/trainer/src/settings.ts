// The jobs' settings, for a front end that must start without loading what trains.
export { dataSettings, exampleSettings } from "./config/data.js";
export { type FinetuningSettings, finetuningSettingsSchema } from "./config/finetuning.js";
export { type PretrainSettings, pretrainSettingsSchema } from "./config/schema.js";
export { type TuningSettings, tuningSettingsSchema } from "./tuning/settings.js";
