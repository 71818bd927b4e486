/** The weight types that can be calibrated. */
export const CALIBRATED_TYPES = ["int4", "int5", "int6", "int8"] as const;
export type CalibratedType = (typeof CALIBRATED_TYPES)[number];
