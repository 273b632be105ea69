// Numbers and times as an operator reads them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const number = (value) => whole.format(value);
export const roughly = (value) => (value >= 100 ? whole.format(value) : rough.format(Number(value.toFixed(2))));
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const megabytes = (bytes) => `${number(bytes / 1e6)} MB`;
export const percent = (share) => `${number(share * 100)}%`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => `${capital(text)}.`;
export const latency = (seconds) => (seconds < 1 ? `${roughly(seconds * 1000)} ms` : `${roughly(seconds)} s`);

export const ago = (seconds) => (seconds < 1 ? "just now" : `${duration(seconds, 1)} ago`);

const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];

/** In its two largest units, or with `units` 1 in the largest. */
export function duration(seconds, units = 2) {
  let left = Math.max(Math.round(seconds), 0);
  const first = UNITS.findIndex(([, size]) => left >= size);
  if (first < 0) return "0 s";
  const parts = UNITS.slice(first, first + units).map(([name, size]) => {
    const amount = Math.floor(left / size);
    left -= amount * size;
    return amount ? `${amount} ${name}` : "";
  });
  return parts.join(" ").trim();
}
