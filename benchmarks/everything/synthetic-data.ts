// Generates seeded sensor data with gaps, one row at a time, so that memory use does not depend on the row count.

export interface Shape {
  /** The number of rows in each series. */
  rowCount: number;
  channelCount: number;
  seriesCount?: number;
  stepMinutes: number;
}

/** The generator reuses the arrays for every row. */
export interface Row {
  seriesIndex: number;
  time: number;
  groundTruth: Float64Array;
  isMasked: Uint8Array;
  /** Whether the whole row is missing from the file. */
  isOmitted: boolean;
}

export const DAY_MS = 86_400_000;
/** The row count under `--quick`. */
export const QUICK_ROW_COUNT = 200;
const START_TIME = Date.UTC(2000, 0, 1);
const GLOBAL_FACTOR_COUNT = 3;
const CHANNELS_PER_LOCAL_FACTOR = 5;

export function createHourlyShape(rowCount: number, channelCount: number): Shape {
  return { rowCount, channelCount, stepMinutes: 60 };
}

export function listChannelNames({ channelCount }: Shape): string[] {
  return Array.from({ length: channelCount }, (_, channel) => `c${channel}`);
}

/** Returns a xorshift generator of uniform samples in [0, 1). */
function createUniformSampler(seed: number): () => number {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

/**
 * Each channel is the sum of a daily cycle, global factors, a factor shared with its neighbors, and its own AR(1) noise.
 * About 4% of the cells are masked as points, 4% in single-channel outages and 2% in blackouts of all channels. Half of
 * the blackouts are omitted rows.
 */
export function* generateRows({ rowCount, channelCount, seriesCount = 1, stepMinutes }: Shape): Generator<Row> {
  const sampleUniform = createUniformSampler(channelCount);
  const sampleNoise = (): number => 2 * (sampleUniform() + sampleUniform() + sampleUniform() - 1.5);
  const loadings = Float64Array.from({ length: channelCount * GLOBAL_FACTOR_COUNT }, () => 0.5 * sampleNoise());
  const phases = Array.from({ length: channelCount }, () => 2 * Math.PI * sampleUniform());
  const phaseCosines = phases.map(Math.cos);
  const phaseSines = phases.map(Math.sin);
  const factors = new Float64Array(GLOBAL_FACTOR_COUNT + Math.ceil(channelCount / CHANNELS_PER_LOCAL_FACTOR));
  const channelNoise = new Float64Array(channelCount);
  const outageEndRows = new Float64Array(channelCount);
  const groundTruth = new Float64Array(channelCount);
  const isMasked = new Uint8Array(channelCount);

  for (let seriesIndex = 0; seriesIndex < seriesCount; seriesIndex++) {
    let blackoutEndRow = 0;
    let blackoutOmitsRows = false;
    outageEndRows.fill(0);
    for (let row = 0; row < rowCount; row++) {
      const time = START_TIME + row * stepMinutes * 60_000;
      const dayAngle = (2 * Math.PI * (time % DAY_MS)) / DAY_MS;
      const daySine = Math.sin(dayAngle);
      const dayCosine = Math.cos(dayAngle);
      for (let index = 0; index < factors.length; index++)
        factors[index] = 0.95 * factors[index]! + 0.3 * sampleNoise();
      if (sampleUniform() < 0.0016) {
        blackoutEndRow = row + 24 * sampleUniform();
        blackoutOmitsRows = sampleUniform() < 0.5;
      }
      // The first and last rows are complete, so that linear interpolation is defined in every gap.
      const isInterior = row > 0 && row < rowCount - 1;
      const isBlackout = row < blackoutEndRow;
      for (let channel = 0; channel < channelCount; channel++) {
        channelNoise[channel] = 0.7 * channelNoise[channel]! + 0.15 * sampleNoise();
        let value = channelNoise[channel]! + daySine * phaseCosines[channel]! + dayCosine * phaseSines[channel]!;
        value += factors[GLOBAL_FACTOR_COUNT + Math.floor(channel / CHANNELS_PER_LOCAL_FACTOR)]!;
        for (let factor = 0; factor < GLOBAL_FACTOR_COUNT; factor++) {
          value += loadings[channel * GLOBAL_FACTOR_COUNT + factor]! * factors[factor]!;
        }
        groundTruth[channel] = Math.round(5000 + 300 * value) / 100;
        if (sampleUniform() < 0.0018) outageEndRows[channel] = row + 48 * sampleUniform();
        isMasked[channel] = Number(
          isInterior && (isBlackout || row < outageEndRows[channel]! || sampleUniform() < 0.04),
        );
      }
      yield { seriesIndex, time, groundTruth, isMasked, isOmitted: isInterior && isBlackout && blackoutOmitsRows };
    }
  }
}
