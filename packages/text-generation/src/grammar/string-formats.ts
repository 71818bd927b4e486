// A pattern for each `format` of strings. Each takes the usual spellings, and nothing that a validator would refuse.

const LEAP_YEAR = String.raw`(\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)`;
const MONTH_AND_DAY = String.raw`((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`;
const DATE = String.raw`(?!0000)(\d{4}-${MONTH_AND_DAY}|${LEAP_YEAR}-02-29)`;
const HOUR_AND_MINUTE = String.raw`([01]\d|2[0-3]):[0-5]\d`;
const TIME = String.raw`${HOUR_AND_MINUTE}:[0-5]\d(\.\d{1,9})?(Z|[+-]${HOUR_AND_MINUTE})`;
const units = (first: string, second: string, third: string): string =>
  `(#${first}(#${second}(#${third})?)?|#${second}(#${third})?|#${third})`.replaceAll("#", String.raw`\d{1,9}`);
const CLOCK_DURATION = `T${units("H", "M", "S")}`;

const LABEL = "[A-Za-z0-9](-?[A-Za-z0-9]){0,30}";
const DOMAIN = String.raw`(${LABEL}\.){1,3}[A-Za-z]{2,24}`;
const OCTET = String.raw`(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const IPV4 = String.raw`${OCTET}(\.${OCTET}){3}`;
const GROUP = "[0-9a-fA-F]{1,4}";
const groups = (least: number, most: number): string =>
  most > 0 ? `${GROUP}(:${GROUP}){${least - 1},${most - 1}}` : "";
const SHORT_IPV6 = Array.from({ length: 8 }, (_, before) => `${groups(before, before)}::(${groups(1, 7 - before)})?`);
const URL_CHARACTER = String.raw`([\w.~!$&'()*+,;=:@/-]|%[0-9a-fA-F]{2})`;
const URL_HOST = String.raw`(${DOMAIN}|localhost|${IPV4})(:[1-9]\d{0,3})?`;
const URL = String.raw`https?://${URL_HOST}(/${URL_CHARACTER}*)?(\?${URL_CHARACTER}*)?(#${URL_CHARACTER}*)?`;
const uuid = (version: string, variant: string): string =>
  `#{8}-#{4}-${version}#{3}-${variant}#{3}-#{12}`.replaceAll("#", "[0-9a-fA-F]");

const BODIES: Readonly<Record<string, string>> = {
  date: DATE,
  time: TIME,
  "date-time": `${DATE}T${TIME}`,
  duration: String.raw`P(${units("Y", "M", "D")}(${CLOCK_DURATION})?|${CLOCK_DURATION}|\d{1,9}W)`,
  email: String.raw`[\w+'-]{1,20}(\.[\w+'-]{1,20}){0,2}@${DOMAIN}`,
  hostname: String.raw`${LABEL}(\.${LABEL}){0,3}`,
  ipv4: IPV4,
  ipv6: [groups(8, 8), ...SHORT_IPV6].join("|"),
  uri: URL,
  uuid: uuid("#", "#"),
  // pydantic's.
  uuid4: uuid("4", "[89abAB]"),
};

export const FORMAT_PATTERNS: ReadonlyMap<string, string> = new Map(
  Object.entries(BODIES).map(([name, body]) => [name, `^(${body})$`]),
);

/** OpenAPI's and pydantic's, which any string meets. */
export const FREE_FORMATS: readonly string[] = ["password", "binary", "path"];
