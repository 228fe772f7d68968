// Output is written before the call returns, so none is lost at exit, and a slow reader slows the writer instead of
// filling its memory.
import { isUtf8 } from 'node:buffer';
import { writeSync } from 'node:fs';
import { codeOf } from '../core/api.js';

export const [STDOUT, STDERR] = [1, 2];

/** The pipe was closed, as after `| head`. The command then ends quietly. */
export class ReaderGone extends Error {}

const pause = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

export function writeAll(descriptor: number, content: string | Uint8Array): void {
  const bytes = typeof content === 'string' ? Buffer.from(content) : content;
  for (let written = 0; written < bytes.length;) {
    try {
      written += writeSync(descriptor, bytes, written);
    } catch (error) {
      if (codeOf(error) === 'EPIPE') throw new ReaderGone();
      if (codeOf(error) !== 'EAGAIN') throw error;
      pause(1);
    }
  }
}

/** Prints a line of a command's result. */
export function print(line: string): void {
  writeAll(STDOUT, `${line}\n`);
}

const ESCAPES: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\t' };

/** Keeps text from events, files and peers from forging a line or steering the terminal. */
export function escapeControls(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (character) => ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** How JSON output holds an event's body. */
export function bodyField(body: Buffer): { body: string } | { bodyBase64: string } {
  return isUtf8(body) ? { body: body.toString() } : { bodyBase64: body.toString('base64') };
}

/** Rows as aligned columns. */
export function columns(rows: readonly (readonly string[])[], indent = '  '): string {
  const widthOf = (column: number) => rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0);
  const widths = rows[0]?.map((_, column) => widthOf(column)) ?? [];
  return rows
    .map((row) => (indent + row.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join('  ')).trimEnd())
    .join('\n');
}
