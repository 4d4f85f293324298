// Loads a file's bytes from a buffer, a blob, a URL or a path.
import { raceWithAbort } from "./abort.ts";
import { GapweaveError } from "./errors.ts";
import { platform } from "./platform.ts";

export type Bytes = ArrayBuffer | ArrayBufferView | Blob;

export function isBytes(value: unknown): value is Bytes {
  return value instanceof ArrayBuffer || ArrayBuffer.isView(value) || value instanceof Blob;
}

/** Copies a buffer synchronously, so that the caller can reuse it without awaiting the result. */
export async function copyBytes(bytes: Bytes): Promise<Uint8Array<ArrayBuffer>> {
  try {
    if (bytes instanceof Blob) return new Uint8Array(await bytes.arrayBuffer());
    const view = ArrayBuffer.isView(bytes) && new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    return (view || new Uint8Array(bytes as ArrayBuffer)).slice();
  } catch (cause) {
    throw new GapweaveError("download", `cannot read the file (${String(cause)})`, { cause });
  }
}

/** `errorHint` ends the error message if `source` is a URL or a path that does not load. */
export async function loadBytes(
  source: string | URL | Bytes,
  errorHint: string,
  signal?: AbortSignal,
): Promise<Uint8Array<ArrayBuffer>> {
  if (isBytes(source)) return copyBytes(source);
  const createError = (reason: string, cause?: unknown): GapweaveError =>
    new GapweaveError("download", `cannot load ${String(source)}: ${reason}; ${errorHint}`, { cause });
  const download = platform
    .readBytes(source, signal)
    .catch((cause: Error) => Promise.reject(createError(cause.message, cause)));
  const bytes = await raceWithAbort(download, signal);
  if (isHtml(bytes)) throw createError("the server responded with an HTML page");
  return bytes;
}

function isHtml(bytes: Uint8Array): boolean {
  return /^\s*<(!doctype|html|head|body|!--)/i.test(new TextDecoder().decode(bytes.subarray(0, 256)));
}
