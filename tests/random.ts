// Seeded random numbers for the tests.

/** Returns a function that samples the standard normal distribution, as a sum of twelve uniform samples. */
export function createNormalSampler(seed: number): () => number {
  let state = seed;
  // The Park-Miller generator, whose products are exact in a double.
  const sampleUniform = (): number => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  return () => Array.from({ length: 12 }, sampleUniform).reduce((sum, value) => sum + value, -6);
}
