import { present } from '../core/api.js';
import { byteLengthOf, readable } from '../filesystems/file-system.js';
import type { Write } from './lane.js';
import type { Output } from './output.js';
import { trailerToStore } from './receipt.js';

/**
 * Encodes a write's events, appends them to its file and, once they are durable, gives it its `result`.
 * @param written may be called before that, when the file can take the next write
 */
export async function append({ fs, format }: Output, write: Write, written?: () => void): Promise<void> {
  const file = present(write.file);
  const { encoder, record } = file;
  const known = { path: record.path, id: present(record.id), length: file.length };
  const batches = write.portion.batches();
  const rejected: { index: number; reason: string }[] = [];
  let places: { indexes: number[]; starts: number[] } | undefined;
  const buffers = await encoder.encode(batches, (batch, index, reason) => {
    let start = 0;
    places ??= { indexes: write.portion.indexes(), starts: batches.map(({ length }) => (start += length) - length) };
    rejected.push({ index: present(places.indexes[present(places.starts[batch]) + index]), reason });
  });
  const length = (file.length += byteLengthOf(buffers));
  // The encoder may go on before this is committed.
  const state = structuredClone(encoder.state?.());
  await fs.append(known, buffers, written);
  const trailer = await trailerToStore(format, readable(fs, record.path, length), state);
  write.result = { record: { ...record, length, state, trailer }, rejected };
}
