import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Event } from './batch.js';
import type { Context } from './context.js';
import { readWholeFile, withFile, type Disk } from './disk.js';

/** An event that a source's interceptors or a sink could never handle. */
export interface SetAsideEvent extends Event {
  kind: 'source' | 'sink';
  component: string;
  reason: string;
  at: number;
}

const SET_ASIDE_LIMIT_BYTES = 256 << 20;
const FILE_BYTES = 4 << 20;

export const setAsideFolder = (channelFolder: string) => join(channelFolder, 'set-aside');

/** While this file exists, the agent that owns the channel is asked to send the set-aside events again. */
export const replayRequest = (channelFolder: string) => join(setAsideFolder(channelFolder), 'replay');

/** Oldest first. */
export async function setAsideFiles(disk: Disk, channelFolder: string): Promise<string[]> {
  const folder = setAsideFolder(channelFolder);
  const names = (await disk.list(folder)).map(({ name }) => name);
  return names
    .filter((name) => /^v1-.*\.jsonl$/.test(name))
    .sort()
    .map((name) => join(folder, name));
}

/** An unreadable last line is a write that was never acknowledged; any other throws. */
export async function readSetAside(disk: Disk, path: string): Promise<SetAsideEvent[]> {
  const [written = ''] = (await readWholeFile(disk, path)).toString().split('\0', 1);
  return written
    .split('\n')
    .slice(0, -1)
    .map((line) => {
      const stored = JSON.parse(line) as Omit<SetAsideEvent, 'body'> & { body: string };
      return { ...stored, body: Buffer.from(stored.body, 'base64') };
    });
}

/** JSON lines beside a channel's events. When it is full, writers wait. */
export class SetAsideStore {
  private current: { path: string; length: number } | undefined;
  private usedBytes: number | undefined;
  /** Files on their way back do not count, or a full store and a full channel would wait for each other. */
  private leaving = new Set<string>();
  private turn: Promise<unknown> = Promise.resolve();
  /** What waits for the next write, and shares its sync. */
  private group: { parts: Buffer[]; written: Promise<void> } | undefined;

  constructor(
    readonly channelFolder: string,
    private readonly disk: Disk,
    private readonly limitBytes = SET_ASIDE_LIMIT_BYTES,
  ) {}

  /** Resolves once the events are synced, counting and reporting them for `owner`. It rejects only if that stops. */
  async add(owner: Context, kind: SetAsideEvent['kind'], events: (Event & { reason: string })[]): Promise<void> {
    const common = { kind, component: owner.name, at: owner.clock.now() };
    const lines = events.map(({ reason, headers, body }) =>
      Buffer.from(`${JSON.stringify({ ...common, reason, headers, body: body.toString('base64') })}\n`),
    );
    await owner.retry(() => this.appendInGroup(Buffer.concat(lines), common.at), 'set-aside');
    owner.counters.add('EventSetAsideCount', events.length);
    const where = setAsideFolder(this.channelFolder);
    owner.health.warn(
      'set-aside',
      `${events.length} set aside in ${where} (more are counted): ${events[0]?.reason ?? ''}`,
    );
  }

  /** The files written so far, which nothing appends to any more. */
  release(): Promise<string[]> {
    return this.inTurn(async () => {
      const files = await setAsideFiles(this.disk, this.channelFolder);
      [this.current, this.usedBytes, this.leaving] = [undefined, undefined, new Set(files)];
      return files;
    });
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.turn.then(work);
    this.turn = result.catch(() => undefined);
    return result;
  }

  private appendInGroup(bytes: Buffer, now: number): Promise<void> {
    if (!this.group) {
      const parts: Buffer[] = [];
      const written = this.inTurn(() => {
        this.group = undefined;
        return this.append(Buffer.concat(parts), now);
      });
      this.group = { parts, written };
    }
    this.group.parts.push(bytes);
    return this.group.written;
  }

  private async append(bytes: Buffer, now: number): Promise<void> {
    const folder = setAsideFolder(this.channelFolder);
    // Counted afresh when full, as an operator may have deleted files.
    if (this.usedBytes === undefined || this.usedBytes >= this.limitBytes) this.usedBytes = await this.countBytes();
    if (this.usedBytes >= this.limitBytes) {
      throw new Error(`${folder} is full: mend the cause and run "flume-ng channel replay", or move its files away`);
    }
    const known = this.current && this.current.length < FILE_BYTES ? this.current : undefined;
    const target = known ?? { path: join(folder, `v1-${now}-${randomBytes(4).toString('hex')}.jsonl`), length: 0 };
    // A file whose write failed is not appended to again.
    this.current = undefined;
    if (!known) await this.disk.makeFolder(folder);
    try {
      await withFile(this.disk, target.path, known ? 'update' : 'create-private', async (file) => {
        await file.write([bytes], target.length);
        await file.sync();
      });
      if (!known) await this.disk.syncFolder(folder);
    } catch (error) {
      if (!known) await this.disk.remove(target.path);
      throw error;
    }
    this.current = { path: target.path, length: target.length + bytes.length };
    this.usedBytes += bytes.length;
  }

  private async countBytes(): Promise<number> {
    let bytes = 0;
    for (const path of await setAsideFiles(this.disk, this.channelFolder)) {
      if (!this.leaving.has(path)) bytes += (await this.disk.stat(path))?.size ?? 0;
    }
    return bytes;
  }
}
