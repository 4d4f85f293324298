/** Rounds to `significantDigits`, but never rounds the integer part. */
export function formatNumber(value: number, significantDigits = 3): string {
  return value.toLocaleString("en", {
    maximumSignificantDigits: significantDigits,
    maximumFractionDigits: 0,
    roundingPriority: "morePrecision",
  });
}

/** Returns an empty string if `fraction` is not finite. */
export function formatPercent(fraction: number): string {
  return Number.isFinite(fraction) ? `${Math.round(100 * fraction)}%` : "";
}

export function formatTimestamp(epochMilliseconds: number): string {
  const isoText = new Date(epochMilliseconds).toISOString();
  return isoText.replace("T", " ").replace(/(:00)?\.000Z|Z/, "");
}
