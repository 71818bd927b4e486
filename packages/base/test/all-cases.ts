/**
 * Whether to run whole matrices of cases, at full length, as `pnpm soak all-cases` does. Otherwise a test whose cases
 * repeat the same code takes a set that covers it.
 */
export const ALL_CASES = Boolean(process.env.OFFRAMP_ALL_CASES);
