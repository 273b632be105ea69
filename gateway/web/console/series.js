// Turns the host's samples into the points of the charts.

/** One point for each `size` samples in a row. A point after a restart or a silence is marked `isFirst`. */
export function points(samples, size, bounds) {
  const groups = [];
  let previous = null;
  for (const sample of samples) {
    const isFirst = previous?.run !== sample.run || previous.number + 1 !== sample.number;
    // By their numbers, so that a sample stays in the same point as the window slides.
    if (isFirst || sample.number % size === 0) groups.push({ isFirst, members: [] });
    groups.at(-1).members.push(sample);
    previous = sample;
  }
  return groups.map(({ isFirst, members }) => ({ isFirst, ...merge(members, bounds) }));
}

export function merge(samples, bounds) {
  const sum = (read) => samples.reduce((total, sample) => total + read(sample), 0);
  const counts = [...bounds, Infinity].map((_, index) => sum(({ latencies }) => latencies[index] ?? 0));
  const { time, rooms, players } = samples.at(-1);
  const moves = sum((sample) => sample.moves) / sum((sample) => sample.seconds);
  return { time, rooms, players, moves, median: quantile(0.5, counts, bounds), p99: quantile(0.99, counts, bounds) };
}

/** Estimated within its bucket, as Prometheus does. Null if nothing was counted. */
function quantile(share, counts, bounds) {
  let rank = share * counts.reduce((a, b) => a + b);
  if (rank === 0) return null;
  for (const [index, upper] of bounds.entries()) {
    const lower = bounds[index - 1] ?? 0;
    if (rank <= counts[index]) return lower + ((upper - lower) * rank) / counts[index];
    rank -= counts[index];
  }
  return bounds.at(-1);
}
