import { deferred, type Deferred } from '../clock.js';

/** Under half of what a source may have under way, so that the next group is ready when the disk has taken this one. */
const GROUP_BYTES = 8 << 20;

/** Entries that share one sync, and one promise. */
interface Group<T> {
  entries: T[];
  bytes: number;
  done: Deferred;
}

/** What waits for the committer, in groups. */
export class Waiting<T> {
  readonly groups: Group<T>[] = [];

  get isEmpty(): boolean {
    return this.groups.length === 0;
  }

  /** In the groups before the one that the next entry will join. */
  get bytesAhead(): number {
    return this.groups.reduce((sum, { bytes }) => sum + (bytes >= GROUP_BYTES ? bytes : 0), 0);
  }

  add(entry: T, bytes: number): Promise<void> {
    let group = this.groups.at(-1);
    if (!group || group.bytes >= GROUP_BYTES) this.groups.push((group = { entries: [], bytes: 0, done: deferred() }));
    group.entries.push(entry);
    group.bytes += bytes;
    return group.done.promise;
  }
}
