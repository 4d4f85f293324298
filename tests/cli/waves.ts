// A synthetic data set of noisy sine waves in the UEA `.ts` format, and a model that is trained on it.
import { createTempFile, runTrainer } from "../trainer.ts";

export const WAVES_HEADER = "# Waves\r\n@problemName Waves\r\n@timeStamps false\r\n@classLabel true a b\r\n@data\r\n";

export function generateWave(seriesIndex: number, channelIndex: number): string[] {
  return Array.from({ length: 12 + (seriesIndex % 5) }, (_, step) => {
    const noise = Math.sin(step * seriesIndex * (channelIndex + 2)) / 9;
    return (Math.sin(step / 2 + seriesIndex + channelIndex) + noise).toFixed(3);
  });
}

export const waveLines = Array.from({ length: 60 }, (_, seriesIndex) => {
  const channels = [0, 1, 2].map((channelIndex) => generateWave(seriesIndex, channelIndex));
  return `${channels.join(":")}:${"ab"[seriesIndex % 2]}\r\n`;
});

export const wavesPath = createTempFile("waves.ts", WAVES_HEADER + waveLines.join(""));

/** Trains a GBN mixture with LSTM cells, and returns the path of its file. */
export function trainWavesModel(fileName = "waves.safetensors"): string {
  const modelPath = createTempFile(fileName);
  const flags = ["--preset", "paper", "--family", "gbn-mixture", "--cell", "lstm", "--epochs", "40"];
  runTrainer("train", wavesPath, "-o", modelPath, ...flags);
  return modelPath;
}
